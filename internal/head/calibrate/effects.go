package calibrate

import (
	"math"
	"slices"

	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
)

// Cell holds one group's ratings of one item.
type Cell struct {
	Group int
	// Weight is the precision of Residual, in ratings.
	Weight float64
	// Residual is the group's mean rating less the pooled head's mean.
	Residual float64
}

// Residuals say how groups depart from the pooled head.
type Residuals struct {
	Groups int
	Cells  [][]Cell // by item
	// ItemVariance is the variance of the pooled head's error over that of a rating.
	ItemVariance float64
}

// Weight is the number of ratings in an item's cells.
func (c Residuals) Weight(item int) float64 {
	total := 0.0
	for _, cell := range c.Cells[item] {
		total += cell.Weight
	}
	return total
}

// Offsets returns each group's constant departure on the given items.
func Offsets(c Residuals, items []int) []float64 {
	return newEffects(c, items).fit(func(int, int) float64 { return 1 })[0]
}

// Shifts adds to each group's offset as much of its outputs, and of the pooled
// mean, as the residuals support: first by one slope for all groups, then by
// each group's own departure from that.
func Shifts(c Residuals, held Held, offsets []float64, mean Affine) []Affine {
	own, raw := held.Ensembles, held.Raw
	outputs := make([][]Affine, c.Groups)
	for g := range outputs {
		outputs[g] = own.Pick(g)
		for t := range outputs[g] {
			for _, row := range raw {
				outputs[g][t].Bias -= row[own.Index(t, g)] / float64(len(raw))
			}
		}
	}
	features := seq.Of(own.Count, func(t int) feature {
		return func(item, g int) float64 { return raw[item][own.Index(t, g)] + outputs[g][t].Bias }
	})
	e := newEffects(c, held.Examples)
	common := e.fitCommon(features, held.Prompts)

	mean = Centred(raw, mean)[0]
	means := mean.Over(raw)
	slopes := e.fit(func(item, _ int) float64 { return means[item] }, weighted(common, features))
	shifts := make([]Affine, c.Groups)
	for g, offset := range offsets {
		shifts[g] = Combine(0, []float64{1, slopes[0][g], max(0, 1+slopes[1][g])}, Affine{Bias: offset}, mean, Combine(0, common, outputs[g]...))
	}
	return shifts
}

// A feature is a number for each item and group.
type feature func(item, group int) float64

// effects fits slopes to residuals by the same generalised least
// squares that the network is trained by. Each fit leaves its own residuals to the next.
type effects struct {
	byGroup [][]*effectCell
	items   []effectItem
}

type effectCell struct {
	item         *effectItem
	group        int
	weight, miss float64
}

type effectItem struct {
	number int
	cells  []effectCell
	// The error that the item's cells share is pull times sum, their weighted misses.
	total, pull, sum float64
}

func newEffects(c Residuals, items []int) *effects {
	e := &effects{byGroup: make([][]*effectCell, c.Groups), items: make([]effectItem, len(items))}
	for j, number := range items {
		item := &e.items[j]
		item.number, item.total, item.cells = number, c.Weight(number), make([]effectCell, len(c.Cells[number]))
		item.pull = c.ItemVariance / (1 + item.total*c.ItemVariance)
		for k, cell := range c.Cells[number] {
			item.cells[k] = effectCell{item, cell.Group, cell.Weight, cell.Residual}
			item.sum += cell.Weight * cell.Residual
			e.byGroup[cell.Group] = append(e.byGroup[cell.Group], &item.cells[k])
		}
	}
	return e
}

// explain takes slope times the feature out of a group's misses.
func (e *effects) explain(group int, x feature, slope float64) {
	for _, cell := range e.byGroup[group] {
		fit := slope * x(cell.item.number, group)
		cell.miss -= fit
		cell.item.sum -= cell.weight * fit
	}
}

// fitCommon fits a slope for each feature, from zero up, that all groups share.
func (e *effects) fitCommon(features []feature, prompts []int) []float64 {
	fit, predictors := stats.Regression{Family: stats.Squares}, slices.Repeat([]stats.Predictor{{Rising: true}}, len(features))
	for _, item := range e.items {
		// Taking this share of the item's sum out of each cell makes them independent.
		share := (1 - math.Sqrt(1-item.pull*item.total)) / item.total
		for _, cell := range item.cells {
			fit.Y, fit.Weight = append(fit.Y, cell.miss-share*item.sum), append(fit.Weight, cell.weight)
			fit.Cluster = append(fit.Cluster, prompts[item.number])
		}
		for f, x := range features {
			sum := 0.0
			for _, cell := range item.cells {
				sum += cell.weight * x(item.number, cell.group)
			}
			for _, cell := range item.cells {
				predictors[f].Values = append(predictors[f].Values, x(item.number, cell.group)-share*sum)
			}
		}
	}
	_, slopes := fit.Fit(predictors...)
	for group := range e.byGroup {
		e.explain(group, weighted(slopes, features), 1)
	}
	return slopes
}

// weighted is the weighted sum of the features.
func weighted(weights []float64, features []feature) feature {
	return func(item, group int) (sum float64) {
		for f, x := range features {
			sum += weights[f] * x(item, group)
		}
		return sum
	}
}

// fit returns each group's slope on each feature, shrunk toward zero as far as
// the spread of the slopes over groups asks, so that a rare group gets little.
func (e *effects) fit(features ...feature) [][]float64 {
	groups := len(e.byGroup)
	slopes := seq.Of(len(features), func(int) []float64 { return make([]float64, groups) })
	estimates, variances := make([]float64, groups), make([]float64, groups)
	for range 12 {
		noise := e.noise()
		for f, x := range features {
			for g := range groups {
				estimates[g], variances[g] = e.estimate(g, x, slopes[f][g], noise)
			}
			prior := stats.PriorVariance(estimates, variances)
			for g := range groups { // one at a time, or two groups would each take their whole gap
				estimate, variance := e.estimate(g, x, slopes[f][g], noise)
				slope := estimate * prior / (prior + variance)
				e.explain(g, x, slope-slopes[f][g])
				slopes[f][g] = slope
			}
		}
	}
	return slopes
}

// noise is the variance of a miss of weight one.
func (e *effects) noise() float64 {
	var squares, cells float64
	for _, item := range e.items {
		for _, cell := range item.cells {
			squares, cells = squares+cell.weight*cell.miss*(cell.miss-item.pull*item.sum), cells+1
		}
	}
	return squares/max(cells, 1) + LeastVariance
}

// estimate returns a group's best slope, given all others, and its sampling variance.
func (e *effects) estimate(group int, x feature, current, noise float64) (slope, variance float64) {
	score, information := 0.0, 1e-9
	for _, cell := range e.byGroup[group] {
		v := x(cell.item.number, group)
		score += cell.weight * v * (cell.miss - cell.item.pull*cell.item.sum)
		information += cell.weight * v * v * (1 - cell.weight*cell.item.pull)
	}
	return current + score/information, noise / information
}

package train

import (
	"math"
	"slices"

	"pluralrm/internal/base/stats"
	"pluralrm/internal/head"
)

// A feature is a number for each item and group.
type feature func(item, group int) float64

// effects fits slopes to a contrast's residuals by the same generalised least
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

func newEffects(c head.Contrast, items []int) *effects {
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
	slopes := make([][]float64, len(features))
	for f := range slopes {
		slopes[f] = make([]float64, groups)
	}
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
	return squares/max(cells, 1) + leastVariance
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

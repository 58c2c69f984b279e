package train

import (
	"context"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"pluralrm/data"
	"pluralrm/internal/base/stats"
	"pluralrm/internal/head"
	"pluralrm/internal/panel/agreement"
	"pluralrm/model"
)

// groupCalibration is the part of a calibration that gives groups their heads.
type groupCalibration struct {
	groups        []string
	shifts        []affine
	groupLogVar   []float64
	narrowing     float64
	features      []head.Feature
	featureShifts []affine
}

func (r *run) hasGroups() bool {
	return !r.plain && !r.opts.NoGroups && len(groupCounts(r.set)) > 1
}

// fitGroups trains further hidden units to predict how each group departs from
// the pooled head, which it leaves as it is. Held-out ratings then decide how
// much of each departure to keep.
func (r *run) fitGroups(ctx context.Context) error {
	names := slices.Sorted(maps.Keys(groupCounts(r.set)))
	pooled := r.newPanel()
	if r.kind == head.KindComparisons {
		return r.fitVoteGroups(ctx, pooled, names)
	}
	contrasts := map[*data.Set]head.Contrast{}
	var err error
	if contrasts[r.set], err = r.contrast(ctx, pooled, r.set, r.split.fold, names); err != nil {
		return err
	}
	if contrasts[r.split.held], err = r.contrast(ctx, pooled, r.split.held, r.split.heldFold, names); err != nil {
		return err
	}
	train, held := r.split.examples(r.set, func(set *data.Set) head.Likelihood { return contrasts[set] })

	// A group's constant offset needs no network. Take it out first, so that the
	// network and the choice of its epoch attend to what depends on the item.
	offsets := newEffects(contrasts[r.set], train.list).fit(func(int, int) float64 { return 1 })[0]
	for _, contrast := range contrasts {
		for _, cells := range contrast.Cells {
			for j, cell := range cells {
				cells[j].Residual -= offsets[cell.Group]
			}
		}
	}
	c := &r.calibration
	c.groups, c.groupLogVar = names, make([]float64, len(names))
	for _, offset := range offsets {
		c.shifts = append(c.shifts, affine{bias: offset})
	}
	if len(train.list) == 0 || len(held.list) == 0 {
		return nil
	}
	own, err := r.trainShifts(ctx, train, held)
	if err != nil {
		return err
	}
	c.fitShifts(own, contrasts[r.split.held], held.list, r.raw, r.heldPrompts())
	if r.opts.GroupFeatures != nil {
		c.fitFeatures(r.opts.GroupFeatures, groupCounts(r.set), &held, r.raw, offsets)
	}
	return r.fitGroupVariances(ctx)
}

// trainShifts trains towers with an output for each group.
func (r *run) trainShifts(ctx context.Context, train, held examples) (towers, error) {
	return r.runTowers(ctx, stageGroups, train, held, func(int) weights {
		w := r.randomWeights(train.Layout().Outputs())
		clear(w.heads.Weight) // every group starts as the pooled head
		clear(w.heads.Bias)
		return w
	})
}

// contrast returns each group's residuals from the pooled head's honest predictions.
func (r *run) contrast(ctx context.Context, pooled *panel, set *data.Set, fold []int8, names []string) (head.Contrast, error) {
	c := head.Contrast{Groups: len(names), Cells: make([][]head.Cell, set.Len())}
	means, ratios := make([]float64, set.Len()), make([]float64, set.Len())
	err := pooled.predict(ctx, set, fold, func(first int, block []model.Prediction) error {
		for j, p := range block {
			means[first+j], ratios[first+j] = p.Mean, p.Std*p.Std/(p.Disagreement*p.Disagreement)-1
		}
		return nil
	})
	c.ItemVariance = min(10, max(0.05, stats.Quantile(ratios, 0.5)))
	_, scale := r.units()
	agreement.EachCell(set, func(i, g int, y stats.Moments) {
		if group, ok := slices.BinarySearch(names, set.Groups()[g]); ok {
			// Rounding keeps the order of a file's ratings out of the model.
			c.Cells[i] = append(c.Cells[i], head.Cell{Group: group, Weight: y.N, Residual: float64(float32((y.Mean - means[i]) / scale))})
		}
	})
	return c, err
}

// fitShifts adds to each group's shift as much of the network's output, and of
// the pooled mean, as held-out ratings support: first by one slope for all
// groups, then by each group's own departure from that.
func (c *calibration) fitShifts(own towers, held head.Contrast, items []int, raw [][]float64, prompts []int) {
	outputs := make([][]affine, held.Groups)
	for g := range outputs {
		outputs[g] = own.pick(g)
		for t := range outputs[g] {
			for _, row := range raw {
				outputs[g][t].bias -= row[own.first+t*own.width+g] / float64(len(raw))
			}
		}
	}
	features := make([]feature, own.count)
	for t := range features {
		features[t] = func(item, g int) float64 { return raw[item][own.first+t*own.width+g] + outputs[g][t].bias }
	}
	e := newEffects(held, items)
	common := e.fitCommon(features, prompts)

	mean := centred(raw, c.mean)[0]
	means := mean.over(raw)
	slopes := e.fit(func(item, _ int) float64 { return means[item] }, weighted(common, features))
	for g := range c.shifts {
		c.shifts[g] = combine(0, []float64{1, slopes[0][g], max(0, 1+slopes[1][g])}, c.shifts[g], mean, combine(0, common, outputs[g]...))
	}
}

// fitGroupVariances measures how the variance within a group compares with the pooled one.
func (r *run) fitGroupVariances(ctx context.Context) error {
	c, held := &r.calibration, r.split.held
	if r.kind == head.KindOrdinal { // there a group's variance follows from its shares
		return nil
	}
	predictions, err := r.newPanel().predictHeld(ctx, r.split)
	if err != nil {
		return err
	}
	fit, prompts := stats.Regression{Family: stats.Gamma}, r.heldPrompts()
	var explained []float64
	var groups []int
	agreement.EachCell(held, func(i, g int, y stats.Moments) {
		if group, ok := slices.BinarySearch(c.groups, held.Groups()[g]); ok {
			p := &predictions[i]
			ratio := float64(float32(y.Error(p.Groups[group].Mean) / (y.N * p.Std * p.Std)))
			fit.Y, fit.Weight, fit.Cluster = append(fit.Y, ratio+leastVariance), append(fit.Weight, y.N), append(fit.Cluster, prompts[i])
			explained, groups = append(explained, -min(1, p.BetweenGroups*p.BetweenGroups/(p.Std*p.Std))), append(groups, group)
		}
	})
	bias, slopes := fit.Fit(stats.Predictor{Values: explained, Rising: true})
	c.narrowing = -slopes[0]

	excess := make([]stats.Moments, len(c.groups))
	noise := 0.0 // of one rating's ratio
	for j, group := range groups {
		e := fit.Y[j]*math.Exp(-bias-slopes[0]*explained[j]) - 1
		excess[group].Add(e, fit.Weight[j])
		noise += fit.Weight[j] * e * e / float64(len(groups))
	}
	estimates, variances := make([]float64, len(excess)), make([]float64, len(excess))
	for g, e := range excess {
		estimates[g], variances[g] = e.Mean, (noise+leastVariance)/max(e.N, 1e-6)
	}
	for g, e := range shrink(estimates, variances) {
		c.groupLogVar[g] = bias + math.Log(max(0.01, 1+e))
	}
	return nil
}

// shrink returns the empirical Bayes estimates of values that lie around zero.
func shrink(estimates, variances []float64) []float64 {
	prior, shrunk := stats.PriorVariance(estimates, variances), slices.Clone(variances)
	floats.AddConst(prior, shrunk)
	floats.DivTo(shrunk, estimates, shrunk)
	floats.Scale(prior, shrunk)
	return shrunk
}

package train

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"pluralrm/data"
	"pluralrm/internal/head"
	"pluralrm/internal/panel/agreement"
	"pluralrm/model"
)

// fitComparison weighs the towers' means and log-variances to fit the held-out
// votes, and fixes what votes leave open: over the held-out items both average
// zero, so that the unit is a typical item's standard deviation.
func (c *calibration) fitComparison(pairs []head.Pair, list []int, raw [][]float64, prompts []int) {
	rawMeans := centred(raw, c.towers.pick(head.OutMean)...)
	rawLogVar := centred(raw, average(c.towers.pick(head.OutLogVar)))[0]
	means, logVars := rising(raw, rawMeans), rawLogVar.over(raw)
	losses := func(roots []float64, varSlope float64, grad []float64) []float64 {
		clear(grad)
		byPrompt := make([]float64, len(raw))
		for _, e := range list {
			p := pairs[e]
			std, lead := math.Sqrt(math.Exp(varSlope*logVars[p.A])+math.Exp(varSlope*logVars[p.B])), 0.0
			for t, root := range roots {
				lead += root * root * (means[t].Values[p.A] - means[t].Values[p.B]) / std
			}
			loss, slope := p.NLL(lead)
			byPrompt[prompts[p.A]] += loss / float64(len(list))
			for t, root := range roots {
				grad[t] += 2 * root * slope * (means[t].Values[p.A] - means[t].Values[p.B]) / (std * float64(len(list)))
			}
		}
		return byPrompt
	}
	var equal []float64
	least := math.Inf(1)
	for _, varSlope := range []float64{0, 0.25, 0.5, 0.75, 1, 1.5, 2} {
		roots, byPrompt := weighTowers(len(rawMeans), len(list), func(roots, grad []float64) []float64 { return losses(roots, varSlope, grad) })
		if varSlope == 0 {
			equal = slices.Clone(byPrompt)
		}
		// Unequal variances must beat equal ones by a standard error.
		floats.Sub(byPrompt, equal)
		if bound := floats.Sum(byPrompt) + floats.Norm(byPrompt, 2); bound < least {
			least = bound
			c.mean = combine(0, squared(roots), rawMeans...)
			c.logVar = combine(0, []float64{varSlope}, rawLogVar)
		}
	}
}

// fitVoteGroups is fitGroups for votes.
func (r *run) fitVoteGroups(ctx context.Context, pooled *panel, names []string) error {
	contrasts := map[*data.Set]head.VoteContrast{}
	for set, fold := range map[*data.Set][]int8{r.set: r.split.fold, r.split.held: r.split.heldFold} {
		c := head.VoteContrast{Comparison: head.Comparison{Pairs: agreement.Pairs(set)}, Groups: len(names), Cells: agreement.GroupPairs(set, names)}
		err := pooled.predict(ctx, set, fold, func(_ int, block []model.Prediction) error {
			for _, p := range block {
				c.Pooled = append(c.Pooled, head.Forecast{Mean: p.Mean, Variance: p.Std * p.Std})
			}
			return nil
		})
		if contrasts[set] = c; err != nil {
			return err
		}
	}
	c := &r.calibration
	c.groups, c.groupLogVar, c.shifts = names, make([]float64, len(names)), make([]affine, len(names))
	train, held := r.split.examples(r.set, func(set *data.Set) head.Likelihood { return contrasts[set] })
	if len(train.list) == 0 || len(held.list) == 0 {
		return nil
	}
	own, err := r.trainShifts(ctx, train, held)
	if err != nil {
		return err
	}
	c.fitVoteShifts(own, contrasts[r.split.held], held.list, r.raw, r.heldPrompts(), groupCounts(r.set))
	return nil
}

// fitVoteShifts weighs the towers' outputs for each group to fit held-out votes,
// and keeps them if they gain two standard errors. A shift averages zero over
// items, since votes leave each group's origin open, and over voters, since
// what all groups share is the pooled head's business.
func (c *calibration) fitVoteShifts(own towers, held head.VoteContrast, list []int, raw [][]float64, prompts []int, votes map[string]int) {
	shares := make([]float64, len(c.groups))
	for g, name := range c.groups {
		shares[g] = float64(votes[name])
	}
	floats.Scale(1/floats.Sum(shares), shares)
	outputs, values := make([][]affine, len(c.groups)), make([][][]float64, len(c.groups))
	for t := range own.count {
		common := affine{slopes: append(make([]float64, own.first+t*own.width), shares...)}
		for g := range outputs {
			output := centred(raw, combine(0, []float64{1, -1}, own.pick(g)[t], common))[0]
			outputs[g], values[g] = append(outputs[g], output), append(values[g], output.over(raw))
		}
	}
	losses := func(roots, grad []float64) []float64 {
		clear(grad)
		byPrompt := make([]float64, len(raw))
		for _, e := range list {
			for _, cell := range held.Cells[e] {
				towers, shift := values[cell.Group], 0.0
				for t, root := range roots {
					shift += root * root * (towers[t][cell.A] - towers[t][cell.B])
				}
				loss, slope := held.Shifted(cell, shift)
				byPrompt[prompts[cell.A]] += loss / float64(len(list))
				for t, root := range roots {
					grad[t] += 2 * root * slope * (towers[t][cell.A] - towers[t][cell.B]) / float64(len(list))
				}
			}
		}
		return byPrompt
	}
	roots, byPrompt := weighTowers(own.count, len(list), losses)
	floats.Sub(byPrompt, losses(make([]float64, own.count), make([]float64, own.count)))
	if floats.Sum(byPrompt)+2*floats.Norm(byPrompt, 2) < 0 {
		for g := range c.shifts {
			c.shifts[g] = combine(0, squared(roots), outputs[g]...)
		}
	}
}

// weighTowers minimises the sum of losses over so many pairs, and returns them
// there. The towers' weights are the squares of roots, so that none is negative.
func weighTowers(count, pairs int, losses func(roots, grad []float64) []float64) (roots, byPrompt []float64) {
	ridge := 0.5 / float64(pairs)
	roots = minimise(slices.Repeat([]float64{1 / float64(count)}, count), func(p, grad []float64) float64 {
		loss := floats.Sum(losses(p, grad))
		floats.AddScaled(grad, 2*ridge, p)
		return loss + ridge*floats.Dot(p, p)
	})
	return roots, losses(roots, make([]float64, count))
}

func squared(x []float64) []float64 { return floats.MulTo(make([]float64, len(x)), x, x) }

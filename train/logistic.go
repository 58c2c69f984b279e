package train

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"pluralrm/internal/head"
	"pluralrm/internal/kernel"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
)

// A junkContest holds a sample of real responses and of corrupted copies, as a feed gives them.
type junkContest struct {
	x     kernel.View
	kinds []string
	kind  []int  // of each row, or -1 for a real one
	fold  []int8 // of each row: a copy has that of its item
}

// newJunkContest returns nil if a side has too few copies to learn from.
func newJunkContest(f feed, from side) (*junkContest, error) {
	const mostReals, mostCopies, mostKinds, fewestItems = 1536, 2048, 32, 20
	usable := marked(from.usable)
	corrupted := slices.DeleteFunc(slices.Clone(usable), func(i int) bool { return !from.set.HasJunk(i) })
	if len(corrupted) < fewestItems {
		return nil, nil
	}
	reals := stats.Spaced(usable, mostReals)
	c := &junkContest{x: kernel.NewView(len(reals)+mostCopies, from.set.Dim()), kind: slices.Repeat([]int{-1}, len(reals)), fold: seq.Pick(from.fold, reals)}
	for _, i := range stats.Spaced(corrupted, mostCopies) {
		for _, junk := range from.set.Junk(i) {
			if !slices.Contains(c.kinds, junk.Kind) && len(c.kinds) < mostKinds {
				c.kinds = append(c.kinds, junk.Kind)
			}
			if kind := slices.Index(c.kinds, junk.Kind); kind >= 0 && len(c.kind) < c.x.Rows {
				kernel.Standardise(c.x.Row(len(c.kind)), junk.Embedding, f.input.Centre, f.inverse)
				c.kind, c.fold = append(c.kind, kind), append(c.fold, from.fold[i])
			}
		}
	}
	c.x = c.x.Top(len(c.kind))
	return c, f.read(c.x.Top(len(reals)), from.set, reals)
}

// weights returns each row's weight in telling one kind from the real responses
// without one fold. Each of the two classes weighs 1.
func (c *junkContest) weights(fold, kind int) []float64 {
	weights := make([]float64, len(c.kind))
	for _, class := range []int{-1, kind} {
		rows := seq.Where(len(c.kind), func(i int) bool { return c.kind[i] == class && int(c.fold[i]) != fold })
		for _, i := range rows {
			weights[i] = 1 / float64(len(rows))
		}
	}
	return weights
}

// solve fits a ridge-penalised logistic regression for each fold and kind, and
// returns them as one layer, fold after fold. A block's inputs have a total variance of unit.
//
// Junk lies many deviations out, which stalls a first-order solver. So it takes
// Newton's steps, in the dual: with the Gram matrix K and the roots S of the loss's
// curvature, each solves (I + SKS)u = Sz for the working response z, and the logits are KSu.
func (c *junkContest) solve(ctx context.Context, team *kernel.Team, folds int, unit float64) (head.Linear, error) {
	const penalty, steps, biasVariance, leastCurvature = 0.004, 8, 25, 0.003
	n, width := c.x.Rows, len(c.kinds)
	k := gram(team, c.x, float32(1/unit))
	for i := range n {
		for j := range k.Row(i) {
			k.Row(i)[j] += biasVariance
		}
	}
	weights := seq.Of(folds*width, func(o int) []float64 { return c.weights(o/width, o%width) })
	rows := func() [][]float64 { return newRows(len(weights), n) }
	dual, logits, roots, right, u, scaled := rows(), rows(), rows(), rows(), rows(), rows()
	for range steps {
		if err := ctx.Err(); err != nil {
			return head.Linear{}, err
		}
		for o := range weights {
			for i, weight := range weights[o] {
				if weight > 0 {
					p := 1 / (1 + math.Exp(-logits[o][i]))
					curvature := max(leastCurvature, p*(1-p))
					root := math.Sqrt(weight * curvature / penalty)
					roots[o][i], u[o][i] = root, dual[o][i]/root
					right[o][i] = root * (logits[o][i] + (stats.Indicator(c.kind[i] >= 0)-p)/curvature)
				}
			}
		}
		conjugateGradients(u, right, func(v [][]float64) [][]float64 {
			for o := range v {
				floats.MulTo(scaled[o], roots[o], v[o])
			}
			products := multiply(team, k, scaled)
			for o, product := range products {
				floats.Mul(product, roots[o])
				floats.Add(product, v[o])
			}
			return products
		})
		for o := range dual {
			floats.MulTo(dual[o], roots[o], u[o])
		}
		logits = multiply(team, k, dual)
	}

	layer, coefficients := head.NewLinear(len(dual), c.x.Cols), kernel.NewView(n, len(dual))
	for o := range dual {
		layer.Bias[o] = float32(biasVariance * floats.Sum(dual[o]))
		for i, a := range dual[o] {
			coefficients.Row(i)[o] = float32(a / unit)
		}
	}
	packed := layer.Pack()
	team.WeightGradient(packed, coefficients, c.x)
	packed.Get(layer.Weight)
	return layer, nil
}

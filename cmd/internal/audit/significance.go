package audit

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/combin"

	"pluralrm/annotators/agreement"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// tauB is Kendall's tau-b between x, taken in the given order, and y. Pairs
// with a NaN are left out. It is NaN if either side is all tied.
func tauB(x, y []float64, order []int) float64 {
	var net, untiedX, untiedY int
	for i, a := range order {
		if math.IsNaN(x[a] + y[i]) {
			continue
		}
		for j, b := range order[:i] {
			if !math.IsNaN(x[b] + y[j]) {
				dx, dy := cmp.Compare(x[a], x[b]), cmp.Compare(y[i], y[j])
				net, untiedX, untiedY = net+dx*dy, untiedX+dx*dx, untiedY+dy*dy
			}
		}
	}
	return float64(net) / math.Sqrt(float64(untiedX)*float64(untiedY))
}

// A Test sets a rank correlation beside those of shuffled cultures.
type Test struct {
	Tau model.Figure `json:"tau"`
	// P is the share of the orders whose tau is as far from zero, and POneSided
	// that of those whose tau is as high.
	P         model.Figure `json:"p"`
	POneSided model.Figure `json:"p_one_sided"`
	// Chance is the size that tau stays within in 95% of the orders.
	Chance model.Figure `json:"chance"`
}

// Up to exactUpTo cultures are put in every order, and more in shuffles orders.
const exactUpTo, shuffles = 8, 9999

// permutationTest tests tau of n cultures in their own order.
func permutationTest(n int, tau func(order []int) float64, ifUndefined string) Test {
	observed := tau(seq.Indices(n))
	if math.IsNaN(observed) {
		none := agreement.Undefined(ifUndefined)
		return Test{none, none, none, none}
	}
	var others []float64
	if n <= exactUpTo {
		others = seq.Map(combin.Permutations(n, n)[1:], tau) // the first is their own
	} else {
		others = permute(seq.Indices(n), nil, shuffles, tau)
	}
	others = slices.DeleteFunc(others, math.IsNaN)
	sizes := seq.Map(others, math.Abs)
	all := slices.Sorted(slices.Values(append(sizes, math.Abs(observed))))
	return Test{
		Tau: model.Figure{Value: observed}, P: model.Figure{Value: stats.PValue(math.Abs(observed), sizes)}, POneSided: model.Figure{Value: stats.PValue(observed, others)},
		Chance: model.Figure{Value: all[int(math.Ceil((1-level)*float64(len(all))))-1]},
	}
}

// permute returns a statistic under so many random orders of the labels, within their blocks.
func permute[Label any](labels []Label, blocks [][]int32, draws int, statistic func([]Label) float64) []float64 {
	test := stats.PermutationTest[Label, float64]{Labels: labels, Blocks: blocks, Draws: draws, NewStatistic: func() func([]Label) float64 { return statistic }}
	values, _ := test.Run(context.Background()) // which is never cancelled
	return values
}

// misranked returns the indices whose rank by x is not one that y gives them,
// furthest first. Values that tie in y may stand in any order.
func misranked(x, y []float64) []int {
	byX, byY, off := stats.Ranks(x), stats.Ranks(y), make([]float64, len(x))
	for i := range x {
		ties := seq.Count(y, func(other float64) bool { return other == y[i] })
		off[i] = float64(ties-1)/2 - math.Abs(byX[i]-byY[i])
	}
	return slices.DeleteFunc(stats.Order(off), func(i int) bool { return off[i] >= 0 })
}

// testShifts returns each language's p-value of a shift of at most tolerance,
// adjusted over the languages by Westfall and Young's maximum statistic.
//
// Were the shift just the tolerance, each unit's excess over it would as likely
// have the other sign. Signs flip in all languages at once, since a unit's
// translations share their base item.
func (c *corpus) testShifts(tolerance float64) []model.Figure {
	const flips = 1999
	excess, observed := make([][]float64, len(c.pairs)), make([]float64, len(c.pairs))
	for j, pairs := range c.pairs {
		total := 0.0
		for _, p := range pairs {
			total += p.shift()
		}
		excess[j] = make([]float64, c.units)
		for _, p := range pairs {
			excess[j][p.unit] += math.Copysign(1, total)*p.shift() - tolerance
		}
		floats.Scale(1/cmp.Or(floats.Norm(excess[j], 2), 1), excess[j])
		observed[j] = floats.Sum(excess[j])
	}
	// A unit's sign is the first of a pair that may trade places.
	signs := slices.Concat(slices.Repeat([]float64{1}, c.units), slices.Repeat([]float64{-1}, c.units))
	pairs := seq.Of(c.units, func(u int) []int32 { return []int32{int32(u), int32(c.units + u)} })
	null := permute(signs, pairs, flips, func(signs []float64) (largest float64) {
		for _, row := range excess {
			largest = max(largest, math.Abs(floats.Dot(row, signs[:c.units])))
		}
		return largest
	})
	return seq.Map(observed, func(statistic float64) model.Figure { return model.Figure{Value: stats.PValue(statistic, null)} })
}

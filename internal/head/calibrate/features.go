package calibrate

import (
	"math"

	"gonum.org/v1/gonum/mat"

	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
)

// Features regresses the groups' heads on their features, by ridge. The
// penalty and a gain are those that best predict each group's held-out ratings
// from the other groups' heads alone. Each group's own head is then drawn toward
// that prediction, the more the fewer ratings it has.
//
// A head is a function of the item, so features change which items a group
// prefers, not only how generous it is.
//
// Values has a row of standardised features for each group, counts the groups'
// numbers of ratings, and lossOf gives the held-out loss of each item's shifts.
func Features(values *mat.Dense, counts []float64, own []Affine, raw [][]float64, lossOf func(shifts [][]float64) float64) (byGroup, byFeature []Affine) {
	groups, features := values.Dims()
	typical := stats.Quantile(counts, 0.5)
	trust := make([]float64, groups)
	shifts := mat.NewDense(len(raw), groups, nil)
	for g, n := range counts {
		trust[g] = n / (n + typical)
		shifts.SetCol(g, own[g].Over(raw))
	}
	// loss is the held-out loss when the groups' heads are mixed by the rows of mix.
	loss := func(mix mat.Matrix) float64 {
		var mixed mat.Dense
		mixed.Mul(shifts, mix.T())
		out := seq.Of(len(raw), mixed.RawRowView)
		return lossOf(out)
	}
	scaled := func(factor float64, m mat.Matrix) *mat.Dense {
		var s mat.Dense
		s.Scale(factor, m)
		return &s
	}

	toFeatures, fromOthers := mat.NewDense(features, groups, nil), mat.NewDense(groups, groups, nil)
	none := loss(fromOthers)
	least := none
	for _, penalty := range []float64{0.003, 0.03, 0.1, 0.3, 1, 3} {
		solution, others := ridgeMaps(values, trust, penalty*float64(groups))
		// The loss is a parabola in the gain, so three points give its minimum.
		up, down := loss(others), loss(scaled(-1, others))
		gain := min(1.5, (down-up)/(2*(up+down-2*none)))
		if !(gain > 0) {
			continue
		}
		if l := loss(scaled(gain, others)); l < least {
			least, toFeatures, fromOthers = l, scaled(gain, solution), scaled(gain, others)
		}
	}
	var blend *mat.Dense
	least = math.Inf(1)
	for _, prior := range []float64{0, 0.03, 0.1, 0.3, 1, 3, 10} {
		mix := mat.NewDense(groups, groups, nil)
		mix.Apply(func(g, other int, v float64) float64 {
			pull := prior * typical / (prior*typical + counts[g])
			if mat.Norm(values.RowView(g), 1) == 0 { // nothing is known of the group
				pull = 0
			}
			if g == other {
				return 1 - pull
			}
			return pull * v
		}, fromOthers)
		if l := loss(mix); l < least || blend == nil {
			least, blend = l, mix
		}
	}
	for j := range features {
		byFeature = append(byFeature, Combine(0, toFeatures.RawRowView(j), own...))
	}
	for g := range groups {
		byGroup = append(byGroup, Combine(0, blend.RawRowView(g), own...))
	}
	return byGroup, byFeature
}

// ridgeMaps returns the two linear maps of a weighted ridge regression on x:
// from the targets to the coefficients, and to each target's prediction from the others.
func ridgeMaps(x *mat.Dense, weight []float64, penalty float64) (solution, others *mat.Dense) {
	_, width := x.Dims()
	ridge := stats.NewRidge(width)
	for i, w := range weight {
		ridge.Add(x.RawRowView(i), 0, w)
	}
	var weighted, hat mat.Dense
	weighted.Mul(x.T(), mat.NewDiagDense(len(weight), weight))
	solution, others = ridge.Solve(penalty).Divide(&weighted), &mat.Dense{}
	hat.Mul(x, solution)
	others.Apply(func(i, j int, v float64) float64 {
		if i == j {
			return 0
		}
		return v / (1 - hat.At(i, i))
	}, &hat)
	return solution, others
}

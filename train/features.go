package train

import (
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"pluralrm/internal/base/fault"
	"pluralrm/internal/base/stats"
	"pluralrm/internal/head"
	"pluralrm/model"
)

func checkFeatures(f *model.GroupFeatures, ratings map[string]int) error {
	if len(f.Columns) == 0 || len(f.Values) != len(f.Groups) ||
		slices.ContainsFunc(f.Values, func(row []float64) bool { return len(row) != len(f.Columns) }) {
		return fault.Badf("--group-features needs a row of numbers for each group, all of one length")
	}
	described := 0
	for _, name := range f.Groups {
		if ratings[name] > 0 {
			described++
		}
	}
	if described < 3 {
		rated := slices.Sorted(maps.Keys(ratings))
		return fault.Badf("--group-features describes %d of the groups that gave ratings, and three are needed: it names %q, and the ratings %q",
			described, f.Groups[:min(3, len(f.Groups))], rated[:min(3, len(rated))])
	}
	return nil
}

// standardFeatures returns the groups' features in standard units. A group that
// the table lacks is average in each.
func standardFeatures(table *model.GroupFeatures, groups []string) ([]head.Feature, *mat.Dense) {
	features, values := make([]head.Feature, len(table.Columns)), mat.NewDense(len(groups), len(table.Columns), nil)
	for j, name := range table.Columns {
		var m stats.Moments
		column := slices.Repeat([]float64{math.NaN()}, len(groups))
		for g, group := range groups {
			if row := slices.Index(table.Groups, group); row >= 0 && !math.IsNaN(table.Values[row][j]) {
				column[g] = table.Values[row][j]
				m.Add(column[g], 1)
			}
		}
		features[j] = head.Feature{Name: name, Centre: m.Mean, Scale: math.Sqrt(m.Squares / max(m.N, 1))}
		for g, v := range column {
			values.Set(g, j, features[j].Standard(v))
		}
	}
	return features, values
}

// fitFeatures regresses the groups' heads on their features, by ridge. The
// penalty and a gain are those that best predict each group's held-out ratings
// from the other groups' heads alone. Each group's own head is then drawn toward
// that prediction, the more the fewer ratings it has.
//
// A head is a function of the item, so features change which items a group
// prefers, not only how generous it is.
func (c *calibration) fitFeatures(table *model.GroupFeatures, ratings map[string]int, held *examples, raw [][]float64, offsets []float64) {
	var values *mat.Dense
	c.features, values = standardFeatures(table, c.groups)
	groups, counts := len(c.groups), make([]float64, len(c.groups))
	for g, name := range c.groups {
		counts[g] = float64(ratings[name])
	}
	typical := stats.Quantile(counts, 0.5)
	trust := make([]float64, groups)
	shifts := mat.NewDense(len(raw), groups, nil)
	for g, n := range counts {
		trust[g] = n / (n + typical)
		shifts.SetCol(g, c.shifts[g].over(raw))
	}
	// loss is the held-out loss when the groups' heads are mixed by the rows of mix.
	loss := func(mix mat.Matrix) float64 {
		var mixed mat.Dense
		mixed.Mul(shifts, mix.T())
		out := make([][]float64, len(raw))
		for i := range out {
			out[i] = mixed.RawRowView(i)
			for g, offset := range offsets { // the residuals have them taken out
				out[i][g] -= offset
			}
		}
		return held.loss(out)[0]
	}
	scaled := func(factor float64, m mat.Matrix) *mat.Dense {
		var s mat.Dense
		s.Scale(factor, m)
		return &s
	}

	toFeatures, fromOthers := mat.NewDense(len(c.features), groups, nil), mat.NewDense(groups, groups, nil)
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
	own := slices.Clone(c.shifts)
	for j := range c.features {
		c.featureShifts = append(c.featureShifts, combine(0, toFeatures.RawRowView(j), own...))
	}
	for g := range c.shifts {
		c.shifts[g] = combine(0, blend.RawRowView(g), own...)
	}
}

// ridgeMaps returns the two linear maps of a weighted ridge regression on x:
// from the targets to the coefficients, and to each target's prediction from the others.
func ridgeMaps(x *mat.Dense, weight []float64, penalty float64) (solution, others *mat.Dense) {
	_, p := x.Dims()
	var weighted, gram mat.Dense
	weighted.Mul(x.T(), mat.NewDiagDense(len(weight), weight))
	gram.Mul(&weighted, x)
	for j := range p {
		gram.Set(j, j, gram.At(j, j)+penalty)
	}
	solution, others = &mat.Dense{}, &mat.Dense{}
	_ = solution.Solve(&gram, &weighted) // the penalty makes it positive definite
	var hat mat.Dense
	hat.Mul(x, solution)
	others.Apply(func(i, j int, v float64) float64 {
		if i == j {
			return 0
		}
		return v / (1 - hat.At(i, i))
	}, &hat)
	return solution, others
}

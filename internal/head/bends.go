package head

import (
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"pluralrm/internal/kernel"
	"pluralrm/internal/seq"
)

// bends describe some units on a sample: relu(z) is mean + slope·(z - centre) + a bend.
type bends struct {
	centres, means, slopes []float64
	// ofUnits and ofBends are the covariances of the units and of their bends.
	ofUnits, ofBends *mat.Dense
}

func newBends(z kernel.View, units []int) bends {
	n, width := float64(z.Rows), len(units)
	b := bends{centres: make([]float64, width), means: make([]float64, width), slopes: make([]float64, width)}
	squares, products := make([]float64, width), make([]float64, width)
	for i := range z.Rows {
		row := z.Row(i)
		for j, u := range units {
			v, active := float64(row[u]), float64(max(0, row[u]))
			b.centres[j], b.means[j] = b.centres[j]+v/n, b.means[j]+active/n
			squares[j], products[j] = squares[j]+v*v/n, products[j]+active*active/n
		}
	}
	for j, centre := range b.centres {
		if spread := squares[j] - centre*centre; spread > 1e-12*squares[j] {
			b.slopes[j] = clamp((products[j]-centre*b.means[j])/spread, 0, 1)
		}
	}
	whole, bent := kernel.NewView(z.Rows, width), kernel.NewView(z.Rows, width)
	for i := range z.Rows {
		row, whole, bent := z.Row(i), whole.Row(i), bent.Row(i)
		for j, u := range units {
			whole[j] = max(0, row[u]) - float32(b.means[j])
			bent[j] = whole[j] - float32(b.slopes[j])*(row[u]-float32(b.centres[j]))
		}
	}
	b.ofUnits, b.ofBends = covariance(whole), covariance(bent)
	// Beyond the sample, every unit also bends a little in a way of its own.
	for j := range width {
		b.ofBends.Set(j, j, b.ofBends.At(j, j)+b.ofUnits.At(j, j)/n)
	}
	return b
}

// covariance returns that of centred columns.
func covariance(x kernel.View) *mat.Dense {
	packed, sums := kernel.NewWeights(x.Cols, x.Cols), make([]float32, x.Cols*x.Cols)
	kernel.NewTeam(1).WeightGradient(packed, x, x)
	packed.Get(sums)
	return mat.NewDense(x.Cols, x.Cols, seq.Map(sums, func(sum float32) float64 { return float64(sum) / float64(x.Rows) }))
}

// A selection chooses variables one by one, by forward selection, so that
// least squares on them gives some weighted sums of all the variables.
type selection struct {
	covariance *mat.Dense
	// system has the covariances with the variables and then with the sums. Gauss-Jordan elimination
	// leaves the slopes in the chosen rows, and what those do not explain in the others.
	system         mat.Dense
	chosen         []int
	errors, limits []float64 // of each sum, in mean squares
}

// newSelection takes each column of weights for a sum.
func newSelection(covariance, weights *mat.Dense, limit func(sum int) float64) *selection {
	var products mat.Dense
	products.Mul(covariance, weights)
	_, sums := weights.Dims()
	s := &selection{covariance: covariance, limits: seq.Of(sums, limit)}
	s.system.Augment(covariance, &products)
	s.errors = seq.Of(sums, func(o int) float64 { return mat.Dot(weights.ColView(o), products.ColView(o)) })
	return s
}

// extend chooses candidates until sums lo to hi are within their limits. It fails if that takes more than most.
func (s *selection) extend(lo, hi int, candidates []int, most int) bool {
	width, _ := s.system.Dims()
	for {
		over := seq.Where(hi, func(o int) bool { return o >= lo && s.errors[o] > s.limits[o] })
		if over == nil {
			return true
		}
		gains := make([]float64, width)
		for _, j := range candidates {
			if row := s.system.RawRowView(j); row[j] > 1e-6*s.covariance.At(j, j) && !slices.Contains(s.chosen, j) {
				for _, o := range over {
					gains[j] += row[width+o] * row[width+o] / (row[j] * s.limits[o])
				}
			}
		}
		best := floats.MaxIdx(gains)
		if len(s.chosen) >= most || !(gains[best] > 0) {
			return false
		}
		s.choose(best)
	}
}

func (s *selection) choose(variable int) {
	width, _ := s.system.Dims()
	pivot := s.system.RawRowView(variable)
	for o := range s.errors {
		s.errors[o] -= pivot[width+o] * pivot[width+o] / pivot[variable]
	}
	floats.Scale(1/pivot[variable], pivot)
	for j := range width {
		if row := s.system.RawRowView(j); j != variable {
			floats.AddScaled(row, -row[variable], pivot)
		}
	}
	s.chosen = append(s.chosen, variable)
}

// slopes returns a sum's on each variable: zero on those not chosen.
func (s *selection) slopes(sum int) []float64 {
	width, _ := s.system.Dims()
	slopes := make([]float64, width)
	for _, j := range s.chosen {
		slopes[j] = s.system.At(j, width+sum)
	}
	return slopes
}

package audit

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"pluralrm/internal/seq"
	"pluralrm/model"
)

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
	null, signs, random := []float64{max(0, slices.Max(observed))}, make([]float64, c.units), rand.New(rand.NewPCG(1, 2))
	for range flips {
		for u := range signs {
			signs[u] = float64(2*random.IntN(2) - 1)
		}
		largest := 0.0
		for _, row := range excess {
			largest = max(largest, math.Abs(floats.Dot(row, signs)))
		}
		null = append(null, largest)
	}
	return seq.Map(observed, func(statistic float64) model.Figure { return shareFrom(null, statistic) })
}

package eval

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"pluralrm/internal/base/stats"
	"pluralrm/internal/panel/agreement"
	"pluralrm/model"
)

// sides returns each candidate's worth to the majority and to whoever likes it
// least, and names them in q. Raters stand in where groups did not rate it.
func (c *contest) sides(q *model.PickQuality) (majority, worst []float64) {
	majority, worst = slices.Repeat([]float64{math.NaN()}, c.set.Len()), slices.Repeat([]float64{math.NaN()}, c.set.Len())
	if q.Votes {
		return majority, worst
	}
	q.Majority, q.WorstServed = "median rater", "rater"
	for i, f := range c.field {
		if scores := c.set.Scores(i); f >= 0 {
			majority[i], worst[i] = c.sign*stats.Quantile(scores, 0.5), min(c.sign*slices.Min(scores), c.sign*slices.Max(scores))
		}
	}
	if len(c.set.Groups()) < 2 {
		return majority, worst
	}
	q.Majority, q.WorstServed = "largest group", "group"
	sizes, last := make([]float64, len(c.set.Groups())), -1
	agreement.EachCell(c.set, func(_, g int, y stats.Moments) { sizes[g] += y.N })
	largest := floats.MaxIdx(sizes)
	agreement.EachCell(c.set, func(i, g int, y stats.Moments) {
		if i != last || c.sign*y.Mean < worst[i] {
			worst[i], last = c.sign*y.Mean, i
		}
		if g == largest {
			majority[i] = c.sign * y.Mean
		}
	})
	return majority, worst
}

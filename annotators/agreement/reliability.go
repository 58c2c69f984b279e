package agreement

import (
	"math"

	"pluralrm/data"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// Reliability returns three figures of a one-way analysis of variance by item,
// with variance components t between items and w within them:
//
//	icc     = t / (t + w)                     ICC(1) of Shrout and Fleiss (1979)
//	ceiling = sqrt(t / (t + w * mean(1/n)))   the correlation of true with observed item means
//	noise   = sqrt(w)                         the RMSE of the true means against single ratings
func Reliability(set *data.Set, prompts []int) (icc, ceiling, noise model.Figure) {
	t := newTally(prompts)
	zero := origin(set, 1)
	rated, paired := 0, false
	for i := range set.Len() {
		m := stats.Summarise(set.Scores(i))
		if m.N == 0 {
			continue
		}
		rated, paired = rated+1, paired || m.N > 1
		mean := m.Mean - zero
		t.add(i, 1, m.N, m.N*m.N, m.N*mean, m.N*mean*mean, m.Squares, 1/m.N)
	}
	why := noVariation
	if !paired {
		why = noPairs
	} else if rated == 1 {
		why = "only one item is rated"
	}
	of := func(f func(between, within, inverseCount float64) float64) model.Figure {
		return t.figure(func(s []float64) float64 {
			items, n, countSquares, sum, meanSquares, residual := s[0], s[1], s[2], s[3], s[4], s[5]
			within, between := residual/(n-items), math.NaN()
			if items > 1 {
				// Unequal counts enter through their effective size, n - Σn²/n.
				between = (meanSquares - sum*sum/n - (items-1)*within) / (n - countSquares/n)
			}
			return f(between, within, s[6]/items)
		}, noPairs, why)
	}
	icc = of(func(t, w, _ float64) float64 { return t / (t + w) })
	ceiling = of(func(t, w, inverse float64) float64 { return math.Sqrt(max(t, 0) / (max(t, 0) + w*inverse)) })
	noise = of(func(_, w, _ float64) float64 { return math.Sqrt(w) })
	return icc, ceiling, noise
}

// Package stats holds the statistics that training and evaluation share, as
// plain functions over slices. A result that the data does not define is NaN.
package stats

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"pluralrm/internal/seq"
)

// Order returns the indices that sort x upwards, ties in their given order.
func Order(x []float64) []int {
	type entry struct {
		value float64
		at    int
	}
	entries := seq.Of(len(x), func(i int) entry { return entry{x[i], i} })
	slices.SortFunc(entries, func(a, b entry) int {
		if c := cmp.Compare(a.value, b.value); c != 0 {
			return c
		}
		return a.at - b.at
	})
	return seq.Map(entries, func(e entry) int { return e.at })
}

// Ties returns the runs of equal values of x, lowest first.
func Ties(x []float64) [][]int {
	return slices.Collect(seq.Runs(Order(x), func(i int) float64 { return x[i] }))
}

// Ranks numbers x from 1 upwards; tied values share their mean rank.
func Ranks(x []float64) []float64 {
	ranks := make([]float64, len(x))
	below := 0
	for _, run := range Ties(x) {
		for _, i := range run {
			ranks[i] = float64(below) + float64(len(run)+1)/2
		}
		below += len(run)
	}
	return ranks
}

// Quantile interpolates between order statistics, as NumPy does by default.
func Quantile(x []float64, q float64) float64 {
	if len(x) == 0 {
		return math.NaN()
	}
	sorted := slices.Sorted(slices.Values(x))
	at := q * float64(len(x)-1)
	below := sorted[int(at)]
	return below + (at-math.Floor(at))*(sorted[int(math.Ceil(at))]-below)
}

// A Statistic computes a figure from observations that each count weight[i]
// times. Building one does the sorting, so that a bootstrap need not repeat it.
// It serves one goroutine.
type Statistic func(weight []float64) float64

// Spearman is the correlation of the ranks of x and y.
func Spearman(x, y []float64) Statistic {
	if len(x) < 3 || slices.Min(x) == slices.Max(x) || slices.Min(y) == slices.Max(y) {
		return func([]float64) float64 { return math.NaN() }
	}
	rx, ry := Ranks(x), Ranks(y)
	floats.AddConst(-float64(len(x)+1)/2, rx)
	floats.AddConst(-float64(len(x)+1)/2, ry)
	return func(weight []float64) float64 {
		var n, sx, sy, xx, xy, yy float64
		for i, w := range weight {
			wx, wy := w*rx[i], w*ry[i]
			n, sx, sy, xx, xy, yy = n+w, sx+wx, sy+wy, xx+wx*rx[i], xy+wx*ry[i], yy+wy*ry[i]
		}
		return (n*xy - sx*sy) / math.Sqrt((n*xx-sx*sx)*(n*yy-sy*sy))
	}
}

// AUROC is the chance that a positive outscores a negative, a tie counting half.
// The labels are read at each call.
func AUROC(score []float64, positive []bool) Statistic {
	order := Order(score)
	last := seq.Of(len(order), func(k int) bool { return k+1 == len(order) || score[order[k+1]] != score[order[k]] })
	return func(weight []float64) float64 {
		var wins, positives, negatives, p, n float64 // the last two within a run of ties
		for k, i := range order {
			own := weight[i] * Indicator(positive[i])
			if p, n = p+own, n+weight[i]-own; last[k] {
				wins, positives, negatives, p, n = wins+p*(negatives+n/2), positives+p, negatives+n, 0, 0
			}
		}
		return wins / (positives * negatives)
	}
}

// Ratio is the sum of top over the sum of bottom.
func Ratio(top, bottom []float64) Statistic {
	return func(weight []float64) float64 {
		if b := floats.Dot(weight, bottom[:len(weight)]); b != 0 {
			return floats.Dot(weight, top[:len(weight)]) / b
		}
		return math.NaN()
	}
}

// Of returns the statistic of n observations that each count once.
func (s Statistic) Of(n int) float64 { return s(slices.Repeat([]float64{1}, n)) }

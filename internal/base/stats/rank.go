// Package stats holds the statistics that training and evaluation share, as
// plain functions over slices. A result that the data does not define is NaN.
package stats

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"pluralrm/internal/base/seq"
)

// Order returns the indices that sort x upwards, ties in their given order.
func Order(x []float64) []int {
	order := seq.Indices(len(x))
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(cmp.Compare(x[a], x[b]), a-b) })
	return order
}

// ties returns the runs of equal values of x, lowest first.
func ties(x []float64) [][]int {
	var runs [][]int
	for order := Order(x); len(order) > 0; {
		n := 1
		for n < len(order) && x[order[n]] == x[order[0]] {
			n++
		}
		runs, order = append(runs, order[:n]), order[n:]
	}
	return runs
}

// Ranks numbers x from 1 upwards; tied values share their mean rank.
func Ranks(x []float64) []float64 {
	ranks := make([]float64, len(x))
	below := 0
	for _, run := range ties(x) {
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
type Statistic func(weight []float64) float64

// Spearman is the correlation of the ranks of x and y.
func Spearman(x, y []float64) Statistic {
	if len(x) < 3 || slices.Min(x) == slices.Max(x) || slices.Min(y) == slices.Max(y) {
		return func([]float64) float64 { return math.NaN() }
	}
	rx, ry := Ranks(x), Ranks(y)
	return func(weight []float64) float64 { return stat.Correlation(rx, ry, weight) }
}

// AUROC is the chance that a positive outscores a negative, a tie counting half.
func AUROC(score []float64, positive []bool) Statistic {
	runs := ties(score)
	return func(weight []float64) float64 {
		var wins, positives, negatives float64
		for _, run := range runs {
			var p, n float64
			for _, i := range run {
				if positive[i] {
					p += weight[i]
				} else {
					n += weight[i]
				}
			}
			wins += p * (negatives + n/2)
			positives, negatives = positives+p, negatives+n
		}
		return wins / (positives * negatives)
	}
}

// Ratio is the sum of top over the sum of bottom.
func Ratio(top, bottom []float64) Statistic {
	return func(weight []float64) float64 {
		var t, b float64
		for i, w := range weight {
			t += w * top[i]
			b += w * bottom[i]
		}
		if b == 0 {
			return math.NaN()
		}
		return t / b
	}
}

// Of returns the statistic of n observations that each count once.
func (s Statistic) Of(n int) float64 { return s(slices.Repeat([]float64{1}, n)) }

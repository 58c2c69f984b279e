package eval

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"pluralrm/internal/base/stats"
	"pluralrm/internal/head"
	"pluralrm/internal/panel/agreement"
	"pluralrm/model"
)

// ordinal measures Shares, with each rating at its nearest level. It is nil
// for a model of another likelihood.
func (r *rated) ordinal() *model.OrdinalQuality {
	scale := r.model.Card().Scale
	if len(scale.Levels) == 0 {
		return nil
	}
	counts := make([][]float64, r.set.Len())
	for i := range counts {
		counts[i] = make([]float64, len(scale.Levels))
		for _, y := range r.set.Scores(i) {
			counts[i][head.NearestLevel(scale.Levels, y)]++
		}
	}
	both := func(f func(shares, counts []float64) float64) (own, constant []float64) {
		return r.column(func(i int, p *model.Prediction, _ stats.Moments) float64 { return f(p.Shares, counts[i]) }),
			r.column(func(i int, _ *model.Prediction, _ stats.Moments) float64 { return f(scale.Shares, counts[i]) })
	}
	var q model.OrdinalQuality
	loss, constantLoss := both(logLoss)
	q.LogLoss, q.ConstantLogLoss, q.Gain = compare(loss, constantLoss, r.counts(), r.prompts)
	distance, constantDistance := both(func(shares, counts []float64) float64 { return wasserstein(scale.Levels, shares, counts) })
	ones := slices.Repeat([]float64{1}, len(counts))
	q.Wasserstein = agreement.Estimate(stats.Ratio(distance, ones), r.prompts, "it is not finite")
	q.ConstantWasserstein = plain(floats.Sum(constantDistance) / float64(len(counts)))

	var gaps [10]float64
	for i, y := range r.moments {
		for l, p := range r.predictions[i].Shares {
			gaps[min(9, int(10*p))] += y.N*p - counts[i][l]
		}
	}
	q.CalibrationError = plain(floats.Norm(gaps[:], 1) / (floats.Sum(r.counts()) * float64(len(scale.Levels))))
	return &q
}

// leastShare keeps a log loss finite.
const leastShare = 1e-15

func logLoss(shares, counts []float64) float64 {
	loss := 0.0
	for l, n := range counts {
		loss -= n * math.Log(max(shares[l], leastShare))
	}
	return loss
}

// wasserstein is the area between the two distribution functions.
func wasserstein(levels, shares, counts []float64) float64 {
	var area, gap float64
	n := floats.Sum(counts)
	for l := range len(levels) - 1 {
		gap += shares[l] - counts[l]/n
		area += math.Abs(gap) * (levels[l+1] - levels[l])
	}
	return area
}

package eval

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"pluralrm/annotators/agreement"
	"pluralrm/internal/head"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// ordinal measures Shares. It is nil for a model that has none.
func (r *rated) ordinal() *model.OrdinalQuality {
	levels := r.model.Levels()
	if len(levels) == 0 {
		return nil
	}
	var q model.OrdinalQuality
	loss, constantLoss := r.losses(r.measures.LogLoss)
	q.LogLoss, q.ConstantLogLoss, q.Gain = compare(loss, constantLoss, r.counts(), r.prompts)
	distance, constantDistance := r.losses(r.measures.Distance)
	ones := slices.Repeat([]float64{1}, r.set.Len())
	q.Wasserstein = agreement.Estimate(stats.Ratio(distance, ones), r.prompts, "it is not finite")
	q.ConstantWasserstein = plain(floats.Sum(constantDistance) / float64(r.set.Len()))
	q.CalibrationError = r.calibrationError(levels)
	return &q
}

func (r *rated) calibrationError(levels []float64) model.Figure {
	var gaps [10]float64
	for i, y := range r.moments {
		counts := head.LevelCounts(levels, r.set.Scores(i))
		for l, p := range r.predictions[i].Shares {
			gaps[min(9, int(10*p))] += y.N*p - counts[l]
		}
	}
	return plain(floats.Norm(gaps[:], 1) / (floats.Sum(r.counts()) * float64(len(levels))))
}

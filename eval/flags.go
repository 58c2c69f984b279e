package eval

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"pluralrm/internal/base/stats"
	"pluralrm/internal/panel/agreement"
	"pluralrm/model"
)

func noFlags(predictions []model.Prediction, reason string) model.FlagQuality {
	none := agreement.Undefined(reason)
	return model.FlagQuality{
		Share: share(predictions, func(p *model.Prediction) bool { return p.Contested }),
		AUROC: none, Precision: none, Chance: none, MeanOnlyAUROC: none, MeanOnlyPrecision: none,
	}
}

// flags measures Disagreement and Contested on the items with two ratings or more.
func (r *rated) flags() (ratio model.Figure, f model.FlagQuality) {
	var observed, predicted, means, flagged []float64
	var prompts []int
	for i, y := range r.moments {
		if p := &r.predictions[i]; y.N > 1 {
			// Rounding makes equal variances equal, whatever the ratings' order.
			observed = append(observed, float64(float32(y.Variance())))
			predicted, means = append(predicted, p.Disagreement*p.Disagreement), append(means, p.Mean)
			flagged, prompts = append(flagged, indicator(p.Contested)), append(prompts, r.prompts[i])
		}
	}
	if len(observed) == 0 {
		const reason = "no item has two ratings"
		return agreement.Undefined(reason), noFlags(r.predictions, reason)
	}
	ratio = agreement.Estimate(stats.Ratio(predicted, observed), prompts, "annotators never disagree")
	const allAlike = "every item has the same observed variance"
	f = noFlags(r.predictions, allAlike)
	if slices.Min(observed) == slices.Max(observed) {
		return ratio, f
	}

	top := topQuarter(observed)
	precision := func(flagged []float64) model.Figure {
		hits := make([]float64, len(top))
		for i := range hits {
			hits[i] = flagged[i] * indicator(top[i])
		}
		f := agreement.Estimate(stats.Ratio(hits, flagged), prompts, "nothing was flagged")
		// A bootstrap of a few flags, all right or all wrong, would claim certainty.
		low, high := stats.Wilson(f.Value, floats.Sum(flagged))
		f.Low, f.High = min(f.Low, low), max(f.High, high)
		return f
	}
	f.AUROC, f.Precision = agreement.Estimate(stats.AUROC(predicted, top), prompts, allAlike), precision(flagged)
	f.Chance = plain(precision(slices.Repeat([]float64{1}, len(top))).Value)

	byMean := parabola(means, observed)
	flaggedByMean := make([]float64, len(top))
	for _, i := range stats.Order(byMean)[len(top)-int(floats.Sum(flagged)):] {
		flaggedByMean[i] = 1
	}
	f.MeanOnlyAUROC, f.MeanOnlyPrecision = agreement.Estimate(stats.AUROC(byMean, top), prompts, allAlike), precision(flaggedByMean)
	if slices.Min(byMean) == slices.Max(byMean) {
		f.MeanOnlyPrecision = f.Chance
	}
	return ratio, f
}

// topQuarter marks the values above the 75th percentile, or the highest where
// ties leave none above it.
func topQuarter(x []float64) []bool {
	bar, highest := stats.Quantile(x, 0.75), slices.Max(x)
	top := make([]bool, len(x))
	for i, v := range x {
		top[i] = v > bar || v == highest
	}
	return top
}

// parabola returns the least-squares fit of y by a quadratic in x, or zeros
// where x does not determine one.
func parabola(x, y []float64) []float64 {
	fit := mat.NewVecDense(len(x), nil)
	centre, scale := stat.PopMeanStdDev(x, nil)
	if len(x) < 3 || slices.Min(x) == slices.Max(x) || math.IsInf(scale, 0) {
		return fit.RawVector().Data
	}
	design := mat.NewDense(len(x), 3, nil)
	for i, v := range x {
		z := (v - centre) / scale
		design.SetRow(i, []float64{1, z, z * z})
	}
	var beta mat.VecDense
	if beta.SolveVec(design, mat.NewVecDense(len(y), y)) == nil {
		fit.MulVec(design, &beta)
	}
	return fit.RawVector().Data
}

func indicator(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

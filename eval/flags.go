package eval

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"pluralrm/internal/base/stats"
	"pluralrm/internal/head"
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

// repeated holds the items with two ratings or more, and their variances.
type repeated struct {
	observed, predicted, means, flagged []float64
	prompts                             []int
}

func (r *rated) repeated() (v repeated) {
	for i, y := range r.moments {
		if p := &r.predictions[i]; y.N > 1 {
			observed, predicted := y.Variance(), p.Disagreement*p.Disagreement
			if p.Label != "" {
				observed, predicted = head.Discord(r.set.Scores(i)), p.Disagreement
			}
			// Rounding makes equal variances equal, whatever the ratings' order.
			v.observed = append(v.observed, float64(float32(observed)))
			v.predicted, v.means = append(v.predicted, predicted), append(v.means, p.Mean)
			v.flagged, v.prompts = append(v.flagged, indicator(p.Contested)), append(v.prompts, r.prompts[i])
		}
	}
	return v
}

const allAlike = "every item has the same observed variance"

// flags measures Disagreement and Contested.
func (r *rated) flags() (ratio model.Figure, f model.FlagQuality) {
	v := r.repeated()
	observed, predicted, means, flagged, prompts := v.observed, v.predicted, v.means, v.flagged, v.prompts
	if len(observed) == 0 {
		const reason = "no item has two ratings"
		return agreement.Undefined(reason), noFlags(r.predictions, reason)
	}
	ratio = agreement.Estimate(stats.Ratio(predicted, observed), prompts, "annotators never disagree")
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

// topQuarter marks the values above the 75th percentile. Those that tie with it
// join them if that comes nearer to a quarter, by ratio, and leaves some out.
func topQuarter(x []float64) []bool {
	bar := stats.Quantile(x, 0.75)
	above, tied := floats.Count(func(v float64) bool { return v > bar }, x), floats.Count(func(v float64) bool { return v == bar }, x)
	quarter := float64(len(x)) / 4
	withTies := above+tied < len(x) && float64(above)*float64(above+tied) < quarter*quarter
	top := make([]bool, len(x))
	for i, v := range x {
		top[i] = v > bar || withTies && v == bar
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

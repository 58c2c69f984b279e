package eval

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"pluralrm/internal/base/stats"
	"pluralrm/internal/panel/agreement"
	"pluralrm/model"
)

// gaussian measures Mean and Std.
func (r *rated) gaussian() *model.Quality {
	counts, constant := r.counts(), r.model.Card().Scale
	q := newQuality(r.predictions, int(floats.Sum(counts)), "")
	loss, constantLoss := r.losses(r.measures.NLL)
	q.NLL, q.ConstantNLL, q.Gain = compare(loss, constantLoss, counts, r.prompts)
	if constant.Std == 0 {
		q.ConstantNLL = agreement.Undefined("the training ratings do not vary")
		q.Gain = q.ConstantNLL
	}

	observed := r.column(func(_ int, _ *model.Prediction, y stats.Moments) float64 { return y.Mean })
	ranked := r.column(func(i int, _ *model.Prediction, y stats.Moments) float64 {
		return floats.Sum(slices.Sorted(slices.Values(r.set.Scores(i)))) / y.N // equal sums are exact ties
	})
	predicted := r.column(func(_ int, p *model.Prediction, _ stats.Moments) float64 { return p.Mean })
	misses := r.column(func(_ int, p *model.Prediction, y stats.Moments) float64 {
		return (p.Mean - y.Mean) * (p.Mean - y.Mean)
	})
	q.RMSE = agreement.Estimate(func(weight []float64) float64 { return math.Sqrt(stat.Mean(misses, weight)) }, r.prompts, "it is not finite")
	q.ConstantRMSE = plain(math.Sqrt(stat.MomentAbout(2, observed, constant.Mean, nil)))
	q.Spearman = agreement.Estimate(stats.Spearman(predicted, ranked), r.prompts, "the predicted or the observed means do not vary")

	coverage := func(level float64) model.Figure {
		z := stats.NormalQuantile((1 + level) / 2)
		inside := r.column(func(i int, p *model.Prediction, _ stats.Moments) float64 {
			return float64(floats.Count(func(y float64) bool { return math.Abs(y-p.Mean) <= z*p.Std }, r.set.Scores(i)))
		})
		return plain(floats.Sum(inside) / floats.Sum(counts))
	}
	q.Coverage50, q.Coverage80, q.Coverage95 = coverage(0.5), coverage(0.8), coverage(0.95)
	return q
}

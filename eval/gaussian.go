package eval

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"pluralrm/annotators/agreement"
	"pluralrm/internal/stats"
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
	q.RMSE = agreement.Estimate(r.rmse(), r.prompts, "it is not finite")
	q.ConstantRMSE = plain(math.Sqrt(stat.MomentAbout(2, observed, constant.Mean, nil)))
	q.Spearman = agreement.Estimate(r.spearman(), r.prompts, constantMeans)
	covered := agreement.Coverage(r.set, r.predictions, r.model.Levels(), 0.5, 0.8, 0.95)
	q.Coverage50, q.Coverage80, q.Coverage95 = plain(covered[0]), plain(covered[1]), plain(covered[2])
	return q
}

func (r *rated) rmse() stats.Statistic {
	misses := r.column(func(_ int, p *model.Prediction, y stats.Moments) float64 {
		return (p.Mean - y.Mean) * (p.Mean - y.Mean)
	})
	return func(weight []float64) float64 { return math.Sqrt(stat.Mean(misses, weight)) }
}

const constantMeans = "the predicted or the observed means do not vary"

func (r *rated) spearman() stats.Statistic {
	observed := r.column(func(i int, _ *model.Prediction, y stats.Moments) float64 {
		return floats.Sum(slices.Sorted(slices.Values(r.set.Scores(i)))) / y.N // equal sums are exact ties
	})
	return stats.Spearman(r.column(func(_ int, p *model.Prediction, _ stats.Moments) float64 { return p.Mean }), observed)
}

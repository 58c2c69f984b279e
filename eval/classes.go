package eval

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"pluralrm/annotators/agreement"
	"pluralrm/internal/fault"
	"pluralrm/internal/head"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// classes measures a head of unordered labels.
func (r *rated) classes() (*model.Quality, error) {
	if own := r.set.Classes(); own != nil && !slices.Equal(own, r.model.Labels()) {
		return nil, fault.Badf("the data has the labels %q and the model %q: read it with the model's as Options.Classes", own, r.model.Labels())
	}
	const unordered = "labels have no order"
	scale, counts := r.model.Card().Scale, r.counts()
	q := newQuality(r.predictions, int(floats.Sum(counts)), unordered)
	loss, constant := r.losses(r.measures.LogLoss)
	q.NLL, q.ConstantNLL, q.Gain = compare(loss, constant, counts, r.prompts)
	right := func(shares func(*model.Prediction) []float64) []float64 {
		return r.column(func(i int, p *model.Prediction, _ stats.Moments) float64 {
			return head.LevelCounts(scale.Levels, r.set.Scores(i))[floats.MaxIdx(shares(p))]
		})
	}
	q.Classes = &model.ClassQuality{CalibrationError: r.calibrationError(scale.Levels)}
	q.Classes.Accuracy, q.Classes.ConstantAccuracy, _ = compare(right(func(p *model.Prediction) []float64 { return p.Shares }),
		right(func(*model.Prediction) []float64 { return scale.Shares }), counts, r.prompts)
	q.VarianceRatio, q.Flags = r.flags()
	q.Flags.MeanOnlyAUROC, q.Flags.MeanOnlyPrecision = agreement.Undefined(unordered), agreement.Undefined(unordered)
	return q, nil
}

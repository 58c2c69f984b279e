// Package eval measures a model against ratings or votes, and the agreement in
// ratings alone. Intervals are 95% intervals from a bootstrap over prompts, and
// a figure that the data does not define says why.
package eval

import (
	"context"
	"math"

	"pluralrm/data"
	"pluralrm/internal/base/fault"
	"pluralrm/internal/base/stats"
	"pluralrm/internal/head"
	"pluralrm/internal/panel/agreement"
	"pluralrm/model"
)

// Model measures m on set, beside the constant that m's training ratings give.
func Model(ctx context.Context, m *model.Model, set *data.Set) (*model.Quality, error) {
	predictions, err := Predict(ctx, m, set)
	if err != nil {
		return nil, err
	}
	q, err := Predictions(m, set, predictions)
	if err != nil {
		return nil, err
	}
	q.Overlap, err = agreement.Overlap(m, set)
	return q, err
}

// Predict returns m's prediction for each item of set.
func Predict(ctx context.Context, m *model.Model, set *data.Set) ([]model.Prediction, error) {
	dim := m.Dim()
	if set.Dim() != dim {
		return nil, fault.Badf("the embeddings have %d dimensions, but the model was trained on %d: embed the data with the same backbone", set.Dim(), dim)
	}
	block := min(set.Len(), max(head.Block, 1<<21/dim))
	embeddings := make([]float32, block*dim)
	predictions := make([]model.Prediction, 0, set.Len())
	for first := 0; first < set.Len(); first += block {
		rows := min(block, set.Len()-first)
		for i := range rows {
			if err := set.Embedding(embeddings[i*dim:], first+i); err != nil {
				return nil, err
			}
		}
		some, err := m.Predict(ctx, embeddings[:rows*dim])
		if err != nil {
			return nil, err
		}
		predictions = append(predictions, some...)
	}
	return predictions, nil
}

// Predictions measures predictions in m's form, one for each item of set.
// Votes are measured where set has them, and otherwise ratings.
func Predictions(m *model.Model, set *data.Set, predictions []model.Prediction) (*model.Quality, error) {
	if len(predictions) != set.Len() {
		return nil, fault.Badf("there are %d predictions for %d items", len(predictions), set.Len())
	}
	if len(set.Votes()) > 0 {
		return measureVotes(m, set, predictions), nil
	}
	if model.PartsOf(m).Head.Likelihood().Traits().Votes {
		return nil, fault.Badf("this model was trained on votes and has no rating scale: give it votes, with --comparisons FILE")
	}
	r := newRated(m, set, predictions)
	if r.set.Len() == 0 {
		return nil, fault.Badf("the data has no ratings to measure the model on: give a scores column, --score-columns or --ratings FILE")
	}
	q := r.gaussian()
	q.VarianceRatio, q.Flags = r.flags()
	q.Groups, q.Ordinal = r.groups(), r.ordinal()
	return q, nil
}

// rated holds the items that have ratings.
type rated struct {
	model       *model.Model
	measures    head.Measures
	set         *data.Set
	predictions []model.Prediction
	moments     []stats.Moments
	prompts     []int
}

func newRated(m *model.Model, set *data.Set, predictions []model.Prediction) *rated {
	r := &rated{model: m, measures: model.PartsOf(m).Head.Likelihood().Measures(head.Scale(m.Card().Scale))}
	var rows []int
	for i, p := range predictions {
		if scores := set.Scores(i); len(scores) > 0 {
			rows, r.predictions, r.moments = append(rows, i), append(r.predictions, p), append(r.moments, stats.Summarise(scores))
		}
	}
	r.set = set.Subset(rows)
	r.prompts = agreement.Prompts(r.set)
	return r
}

// column returns f of each item.
func (r *rated) column(f func(i int, p *model.Prediction, y stats.Moments) float64) []float64 {
	values := make([]float64, len(r.moments))
	for i := range values {
		values[i] = f(i, &r.predictions[i], r.moments[i])
	}
	return values
}

// losses returns a measure of each item's prediction, and of the constant that the training ratings give.
func (r *rated) losses(measure head.Measure) (own, constant []float64) {
	scale := r.model.Card().Scale
	for i, p := range r.predictions {
		own = append(own, measure(head.Forecast{Mean: p.Mean, Variance: p.Std * p.Std, Shares: p.Shares}, r.set.Scores(i)))
		constant = append(constant, measure(head.Forecast{Mean: scale.Mean, Variance: scale.Std * scale.Std, Shares: scale.Shares}, r.set.Scores(i)))
	}
	return own, constant
}

func (r *rated) counts() []float64 {
	return r.column(func(_ int, _ *model.Prediction, y stats.Moments) float64 { return y.N })
}

// plain is a figure without an interval.
func plain(value float64) model.Figure {
	if math.IsNaN(value) || math.IsInf(value, 0) {
		return agreement.Undefined("it is not finite")
	}
	return model.Figure{Value: value}
}

// compare returns the mean of a loss, that of its baseline, and their difference.
func compare(loss, baseline, counts []float64, prompts []int) (own, other, gain model.Figure) {
	difference := make([]float64, len(loss))
	for i := range difference {
		difference[i] = baseline[i] - loss[i]
	}
	return agreement.Estimate(stats.Ratio(loss, counts), prompts, "it is not finite"),
		plain(stats.Ratio(baseline, counts).Of(len(counts))),
		agreement.Estimate(stats.Ratio(difference, counts), prompts, "it is not finite")
}

func share(predictions []model.Prediction, is func(*model.Prediction) bool) float64 {
	n := 0
	for i := range predictions {
		if is(&predictions[i]) {
			n++
		}
	}
	return float64(n) / float64(max(1, len(predictions)))
}

// newQuality returns a quality whose figures are all undefined, for a reason.
func newQuality(predictions []model.Prediction, ratings int, reason string) *model.Quality {
	none := agreement.Undefined(reason)
	return &model.Quality{
		Items: len(predictions), Ratings: ratings,
		Unfamiliar: share(predictions, func(p *model.Prediction) bool { return p.Unfamiliar }),
		Overlap:    agreement.Undefined("it was not measured"),
		RMSE:       none, ConstantRMSE: none, Spearman: none, Coverage50: none, Coverage80: none, Coverage95: none,
		VarianceRatio: none, Flags: noFlags(predictions, reason),
	}
}

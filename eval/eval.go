// Package eval measures a model against ratings or votes, and the agreement in
// ratings alone. Intervals are 95% intervals from a bootstrap over prompts;
// those about groups allow for the sample of annotators too. A figure that the
// data does not define says why.
package eval

import (
	"context"
	"math"
	"sync"

	"pluralrm/annotators"
	"pluralrm/annotators/agreement"
	"pluralrm/data"
	"pluralrm/internal/fault"
	"pluralrm/internal/head"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// Model measures m on set, beside the constant that m's training ratings give.
//
// An item that m was trained on is predicted by the fold model that held it out,
// and left out if there is none. Evaluate and Against do the same.
func Model(ctx context.Context, m *model.Model, set *data.Set) (*model.Quality, error) {
	if q := fromCard(m, set); q != nil {
		return q, nil
	}
	t, err := newTrial(ctx, m, set)
	if err != nil {
		return nil, err
	}
	g, err := t.gather(ctx)
	if err != nil {
		return nil, err
	}
	return t.measure(ctx, g, model.Audience{}, nil)
}

// measure turns the gathered predictions into an audience's, and measures them.
func (t trial) measure(ctx context.Context, g *gathered, audience model.Audience, jurors []model.Juror) (*model.Quality, error) {
	annotators, err := individuals(ctx, t.model, t.set, g.items, jurors)
	if err != nil {
		return nil, err
	}
	for i, p := range g.items {
		g.items[i] = t.model.For(p, audience)
	}
	q, err := g.measure(ctx)
	if err != nil {
		return nil, err
	}
	if t.crossFitted() {
		widenQuality(q, t.model, t.set, true)
	}
	q.Annotators, q.Overlap, q.CrossValidated, q.LeftOut = annotators, Overlap(t.found), t.crossValidated(), t.leftOut()
	return q, nil
}

// Stream measures predictions in m's form. Predict must call add once for each item
// of set. Votes are measured where set has them, and otherwise ratings.
func Stream(ctx context.Context, m *model.Model, set *data.Set, predict func(add func(item int, p model.Prediction)) error) (*model.Quality, error) {
	g := newGathered(m, set)
	if err := predict(g.add); err != nil {
		return nil, err
	}
	return g.measure(ctx)
}

// HeldOut is Stream for the items that training held out. Its intervals allow for the
// calibration that was fitted to them, and for cross-fitting if there was any.
func HeldOut(ctx context.Context, m *model.Model, set *data.Set, crossFitted bool, predict func(add func(item int, p model.Prediction)) error) (*model.Quality, error) {
	q, err := Stream(ctx, m, set, predict)
	if err != nil {
		return nil, err
	}
	q.Overlap = agreement.Undefined("these items were held out")
	widenQuality(q, m, set, crossFitted)
	return q, nil
}

func (g *gathered) checkScale() error {
	switch {
	case g.pairs != nil && !g.model.HasReward():
		return g.model.CheckReward()
	case g.pairs == nil && g.model.Attributes() != nil:
		return fault.Badf("this model has several attributes: give the set those, and call Evaluate, or measure one of %q at a time", g.model.Attributes())
	}
	if g.pairs == nil && head.Of(g.model).Likelihood().Traits().Votes {
		return fault.Badf("this model was trained on votes and has no rating scale: give it votes, with --comparisons FILE")
	}
	return nil
}

func (g *gathered) measure(ctx context.Context) (q *model.Quality, err error) {
	if err := g.checkScale(); err != nil {
		return nil, err
	}
	switch {
	case g.pairs != nil:
		q = g.measureVotes()
	case len(g.panel.Scores) == 0:
		return nil, fault.Badf("the data has no ratings to measure the model on: give a scores column, --score-columns or --ratings FILE")
	case g.model.Labels() != nil:
		return newRated(g).classes()
	default:
		r := newRated(g)
		var beside sync.WaitGroup
		beside.Go(func() { q = r.gaussian() })
		ratio, flags := r.flags()
		ordinal := r.ordinal()
		beside.Wait()
		q.VarianceRatio, q.Flags, q.Ordinal = ratio, flags, ordinal
	}
	if q.Groups, err = g.groups(ctx); err != nil {
		return nil, err
	}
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

func newRated(g *gathered) *rated {
	m, set := g.model, g.set
	r := &rated{model: m, measures: head.Of(m).Likelihood().Measures(head.Scale(m.Card().Scale))}
	var rows []int
	for i, p := range g.items {
		if scores := set.Scores(i); len(scores) > 0 {
			rows, r.predictions, r.moments = append(rows, i), append(r.predictions, p), append(r.moments, stats.Summarise(scores))
		}
	}
	r.set = set.Subset(rows)
	r.prompts = agreement.Clusters(r.set)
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

// losses returns a measure of each item's prediction, and of the constant that the
// training ratings give. A head that is itself a constant is its own baseline.
func (r *rated) losses(measure head.Measure) (own, constant []float64) {
	scale := r.model.Card().Scale
	for i, p := range r.predictions {
		own = append(own, measure(head.Forecast{Mean: p.Mean, Variance: p.Std * p.Std, Shares: p.Shares}, r.set.Scores(i)))
		constant = append(constant, measure(head.Forecast{Mean: scale.Mean, Variance: scale.Std * scale.Std, Shares: scale.Shares}, r.set.Scores(i)))
	}
	if h := head.Of(r.model); h.Constant(h.Likelihood().Traits().Blocks...) {
		return own, own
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

func share(predictions []model.Prediction, is func(model.Prediction) bool) float64 {
	return float64(seq.Count(predictions, is)) / float64(max(1, len(predictions)))
}

// newQuality returns a quality whose figures are all undefined, for a reason.
func newQuality(predictions []model.Prediction, ratings int, reason string) *model.Quality {
	none := agreement.Undefined(reason)
	return &model.Quality{
		Items: len(predictions), Ratings: ratings,
		Unfamiliar: share(predictions, func(p model.Prediction) bool { return p.Unfamiliar }),
		Overlap:    agreement.Undefined("it was not measured"),
		RMSE:       none, ConstantRMSE: none, Spearman: none, Coverage50: none, Coverage80: none, Coverage95: none,
		VarianceRatio: none, Flags: noFlags(predictions, reason),
	}
}

// individuals measures each judgement under its own annotator: one of the jurors
// if there are any, and else as placed from the rest of the set.
func individuals(ctx context.Context, m *model.Model, set *data.Set, predictions []model.Prediction, jurors []model.Juror) (*model.AnnotatorQuality, error) {
	h := head.Of(m)
	if h.People == nil || m.Attributes() != nil || len(set.Annotators()) == 0 {
		return nil, nil
	}
	var known func(person int) []float64
	if len(jurors) > 0 {
		vectors := map[string][]float64{}
		for _, j := range jurors {
			vectors[j.Annotator] = append([]float64{j.Offset / h.ScoreScale, j.Slope}, j.Axes...)
		}
		known = func(person int) []float64 { return vectors[set.Annotators()[person]] }
	}
	errors, err := annotators.Measure(ctx, h, set, predictions, known)
	if err != nil {
		return nil, err
	}
	return errors.Quality(), nil
}

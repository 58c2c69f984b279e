package eval

import (
	"context"

	"pluralrm/annotators/agreement"
	"pluralrm/data"
	"pluralrm/data/overlap"
	"pluralrm/internal/head"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// Predict returns m's prediction for each item of set, by the whole model.
func Predict(ctx context.Context, m *model.Model, set *data.Set) ([]model.Prediction, error) {
	predictions := make([]model.Prediction, set.Len())
	return predictions, m.PredictEach(ctx, set, nil, func(i int, p model.Prediction) { predictions[i] = p })
}

// CrossValidate calls f with m's prediction for each item of set, in order. One that
// m was trained on is predicted by the fold model that held it out, if there is one.
func CrossValidate(ctx context.Context, m *model.Model, set *data.Set, f func(item int, p model.Prediction)) error {
	found, err := overlap.Find(ctx, head.Of(m), set)
	if err != nil {
		return err
	}
	return m.PredictEach(ctx, set, found.Folds, f)
}

// Overlap estimates the share of some items that a model was trained on.
func Overlap(found overlap.Items) model.Figure {
	if found.Known == 0 {
		return agreement.Undefined("this model, from an earlier release, remembers too few of its many training items to tell")
	}
	return model.Figure{Value: found.Share()}
}

// GroupOffsets returns how far each of m's trained groups is predicted to lie
// above the pooled mean, on average over the items of set that are in distribution.
func GroupOffsets(ctx context.Context, m *model.Model, set *data.Set) (map[string]float64, error) {
	names := head.Of(m).Groups
	if len(names) == 0 {
		return nil, nil
	}
	means := make([]stats.Moments, len(names))
	err := m.PredictEach(ctx, set.Sample(2048), nil, func(_ int, p model.Prediction) {
		for g := range means {
			means[g].Add(p.Groups[g].Mean-p.Mean, max(1e-9, stats.Indicator(!p.Unfamiliar)))
		}
	})
	offsets := map[string]float64{}
	for g, name := range names {
		offsets[name] = means[g].Mean
	}
	return offsets, err
}

// WithGroupOffsets returns a model of one attribute, with the offsets that set
// shows if its card, from an earlier release, has none.
func WithGroupOffsets(ctx context.Context, m *model.Model, set *data.Set) (_ *model.Model, err error) {
	card := m.Card()
	if card.GroupOffsets != nil || len(head.Of(m).Groups) == 0 {
		return m, nil
	}
	card.GroupOffsets, err = GroupOffsets(ctx, m, set)
	return model.New(card, m.Checksum(), head.Of(m)), err
}

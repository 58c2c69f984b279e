package agreement

import (
	"context"
	"runtime"
	"slices"

	"pluralrm/data"
	"pluralrm/internal/fault"
	"pluralrm/internal/head"
	"pluralrm/internal/progress"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// EachPrediction calls f with m's prediction for each item of set, in order. It
// holds a block of them at a time, whose size shrinks as groups grow, so f must
// drop Groups from a prediction that it keeps.
func EachPrediction(ctx context.Context, m *model.Model, set *data.Set, f func(item int, p model.Prediction)) error {
	return EachInFolds(ctx, m, set, slices.Repeat([]int8{head.EveryFold}, set.Len()), f)
}

// EachCrossValidated is EachPrediction, but an item that m was trained on is
// predicted by the fold model that held it out, if there is one.
func EachCrossValidated(ctx context.Context, m *model.Model, set *data.Set, f func(item int, p model.Prediction)) error {
	found, err := Recall(ctx, m, set)
	if err != nil {
		return err
	}
	return EachInFolds(ctx, m, set, found.Folds, f)
}

// EachInFolds is EachCrossValidated where the items' folds are known.
func EachInFolds(ctx context.Context, m *model.Model, set *data.Set, folds []int8, f func(item int, p model.Prediction)) error {
	dim := m.Dim()
	if err := checkDim(m, set); err != nil {
		return err
	}
	block := min(set.Len(), max(head.Block*runtime.GOMAXPROCS(0), 1<<18/(dim+6*len(m.Groups()))))
	embeddings, predictions := make([]float32, block*dim), make([]model.Prediction, block)
	for first := 0; first < set.Len(); first += block {
		rows := min(block, set.Len()-first)
		for _, some := range stats.Members(stats.Clusters(rows, func(i int) int8 { return folds[first+i] })) {
			for j, i := range some {
				if err := set.Embedding(embeddings[j*dim:], first+i); err != nil {
					return err
				}
			}
			own, err := model.InFold(m, int(folds[first+some[0]])).Predict(ctx, embeddings[:len(some)*dim])
			if err != nil {
				return err
			}
			for j, i := range some {
				predictions[i] = own[j]
			}
		}
		for i, p := range predictions[:rows] {
			f(first+i, p)
		}
		if err := progress.Report(ctx, "predicting", first+rows, set.Len()); err != nil {
			return err
		}
	}
	return nil
}

func checkDim(m *model.Model, set *data.Set) error {
	if set.Dim() != m.Dim() {
		return fault.Badf("the embeddings have %d dimensions, but the model was trained on %d: embed the data with the same backbone", set.Dim(), m.Dim())
	}
	return nil
}

// Sample returns up to n of a set's items, from all parts of it.
func Sample(set *data.Set, n int) *data.Set {
	return set.Subset(stats.Spaced(seq.Indices(set.Len()), n))
}

// GroupOffsets returns how far each of m's trained groups is predicted to lie
// above the pooled mean, on average over the items of set that are familiar.
func GroupOffsets(ctx context.Context, m *model.Model, set *data.Set) (map[string]float64, error) {
	names := model.PartsOf(m).Head.Groups
	if len(names) == 0 {
		return nil, nil
	}
	means := make([]stats.Moments, len(names))
	err := EachPrediction(ctx, m, Sample(set, 2048), func(_ int, p model.Prediction) {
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

// WithGroupOffsets returns m, with the offsets that set shows if its card has none.
func WithGroupOffsets(ctx context.Context, m *model.Model, set *data.Set) (*model.Model, error) {
	parts := model.PartsOf(m)
	if parts.Card.GroupOffsets != nil || len(parts.Head.Groups) == 0 {
		return m, nil
	}
	var err error
	parts.Card.GroupOffsets, err = GroupOffsets(ctx, m, set)
	return parts.Model(), err
}

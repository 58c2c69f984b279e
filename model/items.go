package model

import (
	"context"
	"runtime"
	"slices"

	"pluralrm/internal/head"
	"pluralrm/internal/progress"
	"pluralrm/internal/stats"
)

// Items are embeddings that need not fit in memory, such as those of a data.Set.
type Items interface {
	Len() int
	Dim() int
	// Embedding copies that of an item to the start of dst.
	Embedding(dst []float32, item int) error
}

// PredictEach calls f with the prediction for each item, in order, in bounded memory.
// With many groups, f should drop Groups from a prediction that it keeps.
//
// Folds may be nil. Otherwise an item whose fold is 0 or more is predicted by that
// fold model alone. Package eval finds which one held a training item out.
func (m *Model) PredictEach(ctx context.Context, items Items, folds []int8, f func(item int, p Prediction)) error {
	dim, n := m.Dim(), items.Len()
	if err := head.Of(m).CheckDim(items.Dim()); err != nil {
		return err
	}
	if folds == nil {
		folds = slices.Repeat([]int8{head.EveryFold}, n)
	}
	// A window of items is sorted by fold, and each fold's are predicted in batches.
	window := make([]Prediction, min(n, max(256, 1<<18/((32+len(m.groups))*len(m.attributes)))))
	batch := min(len(window), max(head.Block*runtime.GOMAXPROCS(0), 1<<18/dim))
	embeddings := make([]float32, batch*dim)
	for first := 0; first < n; first += len(window) {
		rows := min(len(window), n-first)
		for _, inFold := range stats.Members(stats.Clusters(rows, func(i int) int8 { return folds[first+i] })) {
			for some := range slices.Chunk(inFold, batch) {
				for j, i := range some {
					if err := items.Embedding(embeddings[j*dim:], first+i); err != nil {
						return err
					}
				}
				predictions, err := m.predict(ctx, folds[first+some[0]], embeddings[:len(some)*dim])
				if err != nil {
					return err
				}
				for j, i := range some {
					window[i] = predictions[j]
				}
			}
		}
		for i, p := range window[:rows] {
			f(first+i, p)
		}
		if err := progress.Report(ctx, "predicting", first+rows, n); err != nil {
			return err
		}
	}
	return nil
}

// PredictAll is PredictEach that returns the predictions, without their Groups.
func (m *Model) PredictAll(ctx context.Context, items Items, folds []int8) ([]Prediction, error) {
	all := make([]Prediction, items.Len())
	return all, m.PredictEach(ctx, items, folds, func(i int, p Prediction) {
		p.Groups = nil
		all[i] = p
	})
}

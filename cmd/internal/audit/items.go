package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"pluralrm/data"
	"pluralrm/data/overlap"
	"pluralrm/internal/fault"
	"pluralrm/internal/head"
	"pluralrm/internal/seq"
	"pluralrm/internal/table"
	"pluralrm/internal/warning"
	"pluralrm/model"
)

// An Item is a row of an item table, with a model's prediction for it.
type Item struct {
	File         string
	Row          int
	ID, PromptID data.ID
	// Text is the start of the response, or else of the prompt.
	Text string
	// Labels holds the cells that are not empty, by their column's standard name.
	Labels map[string]string
	model.Prediction
}

func (it *Item) bad(column, format string, args ...any) error {
	return fault.Badf("%s, row %d, column %q: %s", it.File, it.Row, column, fmt.Sprintf(format, args...))
}

// Items are the rows of an item table.
type Items struct {
	Rows []Item
	// trained counts those that the model was trained on.
	trained int
}

// column returns the first of the names under which any row has a label, or "".
func (items Items) column(names ...string) string {
	for _, name := range names {
		if slices.ContainsFunc(items.Rows, func(it Item) bool { return it.Labels[name] != "" }) {
			return name
		}
	}
	return ""
}

// Read predicts the items in paths and keeps the columns of opts.Optional.
func Read(ctx context.Context, m *model.Model, paths []string, opts data.Options) (Items, error) {
	stream, err := data.Open(ctx, paths, opts)
	if err != nil {
		return Items{}, err
	}
	defer func() { _ = stream.Close() }()
	var items Items
	for {
		b, err := stream.Next()
		switch {
		case errors.Is(err, io.EOF):
			return items, nil
		case err != nil:
			return Items{}, err
		case b.Dim() != m.Dim():
			return Items{}, fault.Badf("%s: the embeddings have %d dimensions, but the model was trained on %d: embed the data with the same backbone", b.File(), b.Dim(), m.Dim())
		}
		predictions, err := m.Predict(ctx, b.Embeddings())
		if err != nil {
			return Items{}, err
		}
		for i, p := range predictions {
			items.Rows = append(items.Rows, newItem(b, i, opts.Optional, p))
		}
		trained, err := countTrained(ctx, m, b)
		if err != nil {
			return Items{}, err
		}
		items.trained += trained
		b.Release()
	}
}

func countTrained(ctx context.Context, m *model.Model, b *data.Batch) (int, error) {
	set, err := data.New(seq.Of(b.Len(), func(i int) data.Item { return data.Item{Embedding: b.Embeddings()[i*b.Dim():][:b.Dim()]} }))
	if err != nil {
		return 0, err
	}
	found, err := overlap.Find(ctx, head.Of(m), set)
	return found.Trained, err
}

func newItem(b *data.Batch, i int, columns []string, p model.Prediction) Item {
	it := Item{
		File: b.File(), Row: b.Row(i), ID: b.ID(i), PromptID: b.PromptID(i),
		Text: cmp.Or(Excerpt(b.Response(i)), Excerpt(b.Prompt(i))), Labels: map[string]string{}, Prediction: p,
	}
	for _, column := range columns {
		if label := data.TextID(b.Label(column, i)).Key(); label != "" {
			it.Labels[column] = label
		}
	}
	return it
}

// Excerpt returns as much of a text as fits in a table.
func Excerpt(text string) string {
	return strings.Clone(table.Cut(table.Printable(strings.Join(strings.Fields(text), " ")), 70))
}

// Predict returns m's prediction for each item of set, by the fold model that held it out if it has one.
func Predict(ctx context.Context, m *model.Model, set *data.Set, folds []int8) ([]model.Prediction, warning.List, error) {
	predictions := make([]model.Prediction, set.Len())
	err := m.PredictEach(ctx, set, folds, func(i int, p model.Prediction) { predictions[i] = p })
	return predictions, warnIfUnfamiliar(predictions), err
}

// warnIfUnfamiliar warns if most of some predictions are out of distribution.
func warnIfUnfamiliar(predictions []model.Prediction) (warnings warning.List) {
	if n := seq.Count(predictions, func(p model.Prediction) bool { return p.Unfamiliar }); 2*n > len(predictions) {
		warnings.Add(warning.Unfamiliar, "%d of %d items are unlike the model's training data, so this shows how it behaves out of distribution", n, len(predictions))
	}
	return warnings
}

func (items Items) warnings() warning.List {
	return warnIfUnfamiliar(seq.Map(items.Rows, func(it Item) model.Prediction { return it.Prediction }))
}

// GroupWarnings warns unless held-out ratings showed that m's group heads
// predict better than its pooled head.
func GroupWarnings(m *model.Model) (warnings warning.List) {
	if held := m.Card().HeldOut; held == nil || held.Groups == nil || !held.Groups.Gain.Above(0) {
		warnings.Add(warning.GroupHeadsUnconfirmed, "held-out ratings did not show that the model's group heads predict better than its pooled head, so their differences may be noise")
	}
	return warnings
}

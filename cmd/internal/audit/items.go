package audit

import (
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
	Rows   []Item
	Doubts Doubts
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
		case errors.Is(err, io.EOF) && len(items.Rows) == 0:
			return Items{}, fault.Badf("%s has no rows", strings.Join(paths, ", "))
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
			items.Doubts.add(p)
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
		Text: Excerpt(b.Response(i)), Labels: map[string]string{}, Prediction: p,
	}
	if it.Text == "" {
		it.Text = Excerpt(b.Prompt(i))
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
func Predict(ctx context.Context, m *model.Model, set *data.Set, folds []int8) ([]model.Prediction, Doubts, error) {
	predictions, doubts := make([]model.Prediction, set.Len()), Doubts{}
	err := m.PredictEach(ctx, set, folds, func(i int, p model.Prediction) {
		predictions[i] = p
		doubts.add(p)
	})
	return predictions, doubts, err
}

// Doubts count the signs that a model's predictions for some items mislead.
type Doubts struct{ Items, Unfamiliar int }

func (d *Doubts) add(p model.Prediction) {
	d.Items++
	d.Unfamiliar += one(p.Unfamiliar)
}

func one(is bool) int {
	if is {
		return 1
	}
	return 0
}

// Warnings puts the doubts into words.
func (d Doubts) Warnings() (warnings warning.List) {
	if 2*d.Unfamiliar > d.Items {
		warnings.Add(warning.Unfamiliar, "%d of %d items are unlike the model's training data, so this shows how it behaves out of distribution", d.Unfamiliar, d.Items)
	}
	return warnings
}

// GroupWarnings warns unless held-out ratings showed that m's group heads
// predict better than its pooled head.
func GroupWarnings(m *model.Model) (warnings warning.List) {
	if held := m.Card().HeldOut; held == nil || held.Groups == nil || !held.Groups.Gain.Above(0) {
		warnings.Add(warning.GroupHeadsUnconfirmed, "held-out ratings did not show that the model's group heads predict better than its pooled head, so their differences may be noise")
	}
	return warnings
}

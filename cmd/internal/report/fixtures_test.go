package report

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"testing"

	"pluralrm/data"
	"pluralrm/internal/panel/simulate"
	"pluralrm/model"
	"pluralrm/train"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func fit(p simulate.Panel, opts train.Options) *model.Model {
	return must(train.Fit(context.Background(), must(p.Set()), opts))
}

var (
	demoPanel = sync.OnceValue(simulate.Demo)
	demoModel = sync.OnceValue(func() *model.Model { return fit(demoPanel(), train.Options{}) })
)

// quick is for models whose quality is beside the point.
var quick = train.Options{Epochs: 3}

// edited returns a copy of the demo's first n items, after edit has seen each.
func edited(n int, edit func(i int, item *data.Item)) simulate.Panel {
	items := slices.Clone(demoPanel().Items[:n])
	for i := range items {
		items[i].Ratings, items[i].Embedding = slices.Clone(items[i].Ratings), slices.Clone(items[i].Embedding)
		edit(i, &items[i])
	}
	return simulate.Panel{Items: items}
}

// unseen makes an item new to the demo's model, and no harder.
func unseen(_ int, item *data.Item) { item.Embedding[0] += 1e-3 }

func reportOn(tb testing.TB, m *model.Model, p simulate.Panel, opts Options) *Report {
	tb.Helper()
	if opts.MinGroupSize == 0 {
		opts.MinGroupSize = DefaultMinGroupSize
	}
	r, err := New(tb.Context(), m, must(p.Set()), opts)
	if err != nil {
		tb.Fatal(err)
	}
	return r
}

// written returns a report as a page and as Markdown.
func written(tb testing.TB, r *Report) (page, markdown string) {
	tb.Helper()
	var a, b bytes.Buffer
	if err := r.HTML(&a); err != nil {
		tb.Fatal(err)
	}
	if err := r.Markdown(&b); err != nil {
		tb.Fatal(err)
	}
	return a.String(), b.String()
}

func rowsOf(tb testing.TB, r *Report) []promptRow {
	tb.Helper()
	rows := make([]promptRow, len(r.figures.Listing.Rows))
	for i, raw := range r.figures.Listing.Rows {
		if err := json.Unmarshal(raw, &rows[i]); err != nil {
			tb.Fatal(err)
		}
	}
	return rows
}

func wantIn(tb testing.TB, text string, parts ...string) {
	tb.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			tb.Errorf("%q is missing from %.600q", part, text)
		}
	}
}

func wantAbsent(tb testing.TB, r *Report, secrets ...string) {
	tb.Helper()
	page, markdown := written(tb, r)
	for _, secret := range secrets {
		if strings.Contains(page+strings.ReplaceAll(markdown, `\`, ""), secret) {
			tb.Errorf("the report holds %q", secret)
		}
	}
}

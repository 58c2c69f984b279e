package report

import (
	"bytes"
	"cmp"
	"context"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"pluralrm/bench/simulate"
	"pluralrm/data"
	"pluralrm/internal/head"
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
	demoPanel   = sync.OnceValue(simulate.Demo)
	trainedDemo = sync.OnceValue(func() *model.Model { return fit(demoPanel(), train.Options{}) })
	demoModel   = sync.OnceValue(func() *model.Model { return byHashAlone(trainedDemo()) })
	// demoReport must not be changed.
	demoReport = sync.OnceValue(func() *Report {
		return must(New(context.Background(), trainedDemo(), must(demoPanel().Set()), Options{MinGroupSize: DefaultMinGroupSize}))
	})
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

// byHashAlone returns a model that knows its training items bit for bit alone, as one of an earlier release does.
func byHashAlone(m *model.Model) *model.Model {
	base := m
	own, card := new(*head.Of(base)), base.Card()
	own.Seen = head.Seen{Hashes: own.Seen.Hashes}
	return model.New(card, base.Checksum(), own)
}

// unseen makes an item new to such a model, and no harder.
func unseen(_ int, item *data.Item) { item.Embedding[0] += 1e-3 }

// anonymous takes the annotators' ids off an item, which spares a test the placing of people.
func anonymous(_ int, item *data.Item) {
	for j := range item.Ratings {
		item.Ratings[j].Annotator = ""
	}
}

// A society is 60 simulated people, of whom 15 form a camp, with traits.
type society struct {
	panel simulate.Panel
	model *model.Model
	// traits has a row for each person under a header. "creed" is their camp, "hand"
	// goes with nothing, one person has a "title", and "email" is each one's own.
	traits [][]string
}

var smallSociety = sync.OnceValue(func() society {
	p, persons := simulate.People(simulate.Config{Items: 320, Dim: 6, Ratings: 20}, simulate.Crowd{People: 60, Habits: 1, Camp: 0.25, Levels: 5})
	s := society{panel: p, model: fit(p, train.Options{Epochs: 12}), traits: [][]string{{"annotator", "creed", "hand", "age", "title", "email"}}}
	for a, person := range persons {
		s.traits = append(s.traits, []string{
			person.Name, map[bool]string{true: "dissenter", false: "conformist"}[person.View > 0], []string{"left", "=right", "both"}[a%3],
			fmt.Sprint(18.25 + float64(a*37%60)), map[bool]string{true: "archduke", false: "commoner"}[a == 7], fmt.Sprintf("person%d@example.org", a),
		})
	}
	return s
})

// set loads the society with some table of traits.
func (s society) set(traits [][]string) *data.Set {
	dir := must(os.MkdirTemp("", "society"))
	defer func() { _ = os.RemoveAll(dir) }()
	var items, people bytes.Buffer
	itemsPath, peoplePath := filepath.Join(dir, "items.arrow"), filepath.Join(dir, "people.csv")
	if err := errors.Join(must(s.panel.Set()).WriteArrow(&items), csv.NewWriter(&people).WriteAll(traits),
		os.WriteFile(itemsPath, items.Bytes(), 0o600), os.WriteFile(peoplePath, people.Bytes(), 0o600)); err != nil {
		panic(err)
	}
	return must(data.Load(context.Background(), []string{itemsPath}, data.Options{Annotators: peoplePath, Traits: true}))
}

func (s society) report(opts Options) *Report {
	opts.MinGroupSize = cmp.Or(opts.MinGroupSize, DefaultMinGroupSize)
	return must(New(context.Background(), s.model, s.set(s.traits), opts))
}

var societyReport = sync.OnceValue(func() *Report { return smallSociety().report(Options{}) })

func reportOn(tb testing.TB, m *model.Model, p simulate.Panel, opts Options) *Report {
	tb.Helper()
	opts.MinGroupSize = cmp.Or(opts.MinGroupSize, DefaultMinGroupSize)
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

// shown returns what the scripts of the first page are given.
func (r *Report) shown() figures { return r.pages[0].Figures }

func (r *Report) view(name string) view {
	views := r.pages[0].Views
	return views[slices.IndexFunc(views, func(v view) bool { return v.Name == name })]
}

func rowsOf(tb testing.TB, r *Report) []promptRow {
	tb.Helper()
	rows := make([]promptRow, len(r.shown().Listing.Rows))
	for i, raw := range r.shown().Listing.Rows {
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

package scoring

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"testing"

	"pluralrm/data"
	"pluralrm/internal/fault"
	"pluralrm/internal/head"
	"pluralrm/internal/table"
	"pluralrm/model"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// toy returns a model of embeddings (x, y) from zero up, with a std of 1 and a
// mean of x, or of y if it reads the second. Group "up" rates y higher and
// "down" y lower. An embedding longer than 100 is unfamiliar.
func toy(reads int, lowerIsBetter bool) *model.Model {
	h := &head.Head{
		Input:  head.Input{Centre: []float32{0, 0}, Scale: []float32{1, 1}},
		Shared: head.NewLinear(2, 2),
		Blocks: map[string]head.Linear{head.MeanBlock: head.NewLinear(1, 2), head.LogVarBlock: head.NewLinear(1, 2), head.GroupBlock: head.NewLinear(2, 2)},
		Constants: head.Constants{
			Kind: head.KindGaussian, ScoreScale: 1, LogVarBounds: [2]float64{-9, 9},
			Groups: []string{"down", "up"}, GroupLogVar: []float64{0, 0},
			Bounds: head.Bounds{Max: head.Signature{Length: 1e4, Distance: 1e4, Residual: 1e4, Share: 1}},
		},
	}
	h.Shared.Weight = []float32{1, 0, 0, 1}
	copy(h.Blocks[head.GroupBlock].Weight, []float32{0, -1, 0, 1})
	h.Blocks[head.MeanBlock].Weight[reads] = 1
	card := model.Card{LowerIsBetter: lowerIsBetter, Thresholds: model.Thresholds{Contested: 2}}
	return model.New(card, "toy", h)
}

// rowsOf numbers embeddings from 0, all in one prompt.
func rowsOf(embeddings ...float32) Rows {
	rows := Rows{Embeddings: embeddings, Dim: 2}
	for i := range len(embeddings) / 2 {
		rows.IDs, rows.PromptIDs = append(rows.IDs, data.IntID(int64(i))), append(rows.PromptIDs, data.TextID("p"))
	}
	return rows
}

func valuesOf(cols []table.Column, name string) (values []string) {
	c := cols[slices.IndexFunc(cols, func(c table.Column) bool { return c.Name == name })]
	for row := range c.Len() {
		values = append(values, string(c.AppendJSON(nil, row)))
	}
	return values
}

func expect(t *testing.T, cols []table.Column, want map[string]string) {
	t.Helper()
	for name, values := range want {
		if got := strings.Join(valuesOf(cols, name), " "); got != values {
			t.Errorf("%s: got %s, want %s", name, got, values)
		}
	}
}

func TestEachRowGetsItsAudience(t *testing.T) {
	s := must(New(toy(0, false), Options{Audience: map[string]float64{"up": 3, "down": 1}}))
	rows := rowsOf(5, 2, 5, 2, 5, 2, 5, 2, 5, 2)
	rows.Audiences = []string{"up", "down", "", "other", "other"}
	expect(t, must(s.Score(t.Context(), rows)).Columns(), map[string]string{
		"mean":     "7.0 3.0 6.0 5.0 5.0",
		"std":      "1.0 1.0 2.0 1.0 1.0",
		"mean__up": "7.0 7.0 7.0 7.0 7.0",
	})
	if got := s.Warnings(); len(got) != 1 || !strings.Contains(got[0], `unknown group "other":`) {
		t.Errorf("warnings: %q", got)
	}
}

func TestBadRowsKeepTheirPlace(t *testing.T) {
	rows := rowsOf(1, 0, float32(math.NaN()), 0, 3, 0)
	rows.Errors, rows.IDs[1], rows.IDs[2] = []string{"", "broken", ""}, data.ID{}, data.TextID("007")
	rows.Kept = []table.Column{table.Ints("mean", []int{7, 8, 9})}
	expect(t, must(must(New(toy(0, false), Options{ErrorColumn: true})).Score(t.Context(), rows)).Columns(), map[string]string{
		"id":         `0 null "007"`,
		"mean":       "1.0 null 3.0",
		"contested":  "false null false",
		"std__up":    "1.0 null 1.0",
		"error":      `null "broken" null`,
		"input_mean": "7 8 9",
	})
}

func TestWarnsWhenMostRowsAreUnfamiliar(t *testing.T) {
	s := must(New(toy(0, false), Options{}))
	must(s.Score(t.Context(), rowsOf(1, 0, 500, 0)))
	if got := s.Warnings(); got != nil {
		t.Errorf("at half: %q", got)
	}
	must(s.Score(t.Context(), rowsOf(500, 0)))
	if got := s.Warnings(); len(got) != 1 || !strings.HasPrefix(got[0], "2 of 3 rows are unfamiliar") {
		t.Errorf("above half: %q", got)
	}
}

func TestWrongDimension(t *testing.T) {
	rows := rowsOf(1, 2, 3, 4)
	rows.IDs, rows.Dim, rows.Source = rows.IDs[:1], 4, "wide.arrow"
	_, err := must(New(toy(0, false), Options{})).Score(t.Context(), rows)
	if !fault.IsBad(err) || !strings.Contains(err.Error(), "wide.arrow: the embeddings have 4 dimensions, but the model was trained on 2") {
		t.Errorf("got %v", err)
	}
}

func TestPairsGatherVotesInEitherOrder(t *testing.T) {
	items := []data.Item{{Embedding: []float32{1, 0}}, {Embedding: []float32{2, 0}}, {Embedding: []float32{1, 0}}}
	set := must(data.New(items, data.Vote{A: 1, B: 0, Share: 1}, data.Vote{A: 0, B: 2, Share: 0.5},
		data.Vote{A: 0, B: 1, Share: 0}, data.Vote{A: 0, B: 1, Share: 1}))
	cols := must(must(New(toy(0, false), Options{})).Pairs(t.Context(), set, ""))
	expect(t, cols, map[string]string{"a": "1 0", "b": "0 2", "votes_a": "2 0", "votes_b": "1 0", "ties": "0 1"})
	const lead = 0.7602499389 // the normal distribution at 1/sqrt(2)
	for i, want := range map[int][2]float64{2: {lead, 0.5}, 3: {2 * lead * (1 - lead), 0.5}} {
		if got := cols[i].Floats; math.Abs(got[0]-want[0]) > 1e-6 || got[1] != want[1] {
			t.Errorf("%s: got %v, want %v", cols[i].Name, got, want)
		}
	}
}

func lines(n int) *bytes.Buffer {
	var text bytes.Buffer
	for i := range n {
		fmt.Fprintf(&text, `{"embedding":[%d,0]}`+"\n", i)
	}
	return &text
}

func sourceOf(ctx context.Context, r io.Reader) Source {
	return Source{Stream: must(data.Open(ctx, []string{"-"}, data.Options{Stdin: r}))}
}

func TestRunKeepsInputOrder(t *testing.T) {
	const rows = 30_000
	next := 0.0
	err := must(New(toy(0, false), Options{RewardOptions: model.RewardOptions{Unfamiliar: must(ParseUnfamiliar("keep"))}})).Run(t.Context(), sourceOf(t.Context(), lines(rows)), func(b *Scored) error {
		for _, reward := range b.Rewards {
			if reward.Value != next {
				return fmt.Errorf("row %v has the reward %v", next, reward)
			}
			next++
		}
		return nil
	})
	if err != nil || next != rows {
		t.Errorf("after %v rows: %v", next, err)
	}
}

func TestRunStopsAtAnError(t *testing.T) {
	s := must(New(toy(0, false), Options{}))
	late := io.MultiReader(lines(10_000), strings.NewReader(`{"embedding":[1]}`+"\n"))
	if err := s.Run(t.Context(), sourceOf(t.Context(), late), func(*Scored) error { return nil }); !fault.IsBad(err) {
		t.Errorf("a late bad row: %v", err)
	}

	stalled, writer := io.Pipe()
	defer func() { _ = writer.Close() }()
	src := sourceOf(t.Context(), io.MultiReader(lines(100_000), stalled))
	if err := s.Run(t.Context(), src, func(*Scored) error { return io.ErrShortWrite }); !errors.Is(err, io.ErrShortWrite) {
		t.Errorf("a failed write, with input still open: %v", err)
	}
}

func TestPartsKeepColumnsAligned(t *testing.T) {
	stream := must(data.Open(t.Context(), []string{"-"}, data.Options{Stdin: lines(5000), Keep: []string{"embedding"}}))
	defer func() { _ = stream.Close() }()
	parts, next := &splitter{read: stream.Next, most: 7}, 0
	for rows, err := parts.next(); err == nil; rows, err = parts.next() {
		for row, id := range rows.IDs {
			kept, _ := rows.Kept[0].Text(row)
			if id != data.IntID(int64(next)) || rows.Embeddings[2*row] != float32(next) || kept != fmt.Sprintf("[%d,0]", next) || row >= 7 {
				t.Fatalf("row %d is %v, with %s, at %d in its part", next, id, kept, row)
			}
			next++
		}
	}
	if next != 5000 {
		t.Errorf("%d rows", next)
	}
}

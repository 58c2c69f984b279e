package data

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"

	"pluralrm/internal/seq"
	"pluralrm/internal/table"
)

// drain reads a whole stream. It holds each batch until the next has come, as a
// pipeline would.
func drain(t testing.TB, opts Options, paths ...string) (ids []string, values []float32) {
	t.Helper()
	s, err := Open(t.Context(), paths, opts)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = s.Close() }()
	for held := must(s.Next()); held != nil; {
		next, err := s.Next()
		if err != nil && !errors.Is(err, io.EOF) {
			t.Fatal(err)
		}
		if n := len(held.Embeddings()); held.Len() > batchRows || n > batchValues || n != held.Len()*held.Dim() {
			t.Fatalf("a batch has %d rows and %d values", held.Len(), n)
		}
		for i := range held.Len() {
			ids = append(ids, held.ID(i).String())
		}
		values = append(values, held.Embeddings()...)
		held.Release()
		held = next
	}
	return ids, values
}

func randomItems(random *rand.Rand, n, dim int) []Item {
	items := make([]Item, n)
	for i := range items {
		item := &items[i]
		item.ID, item.PromptID = TextID(fmt.Sprint("item-", i)), IntID(random.Int64N(int64(n)))
		for range dim {
			item.Embedding = append(item.Embedding, float32(random.NormFloat64()))
		}
		for range random.IntN(4) {
			item.Ratings = append(item.Ratings, Rating{Score: random.NormFloat64(), Group: []string{"", "x", "y"}[random.IntN(3)]})
		}
	}
	return items
}

// recordOf has the Arrow library lay items out, with nulls among the lists.
func recordOf(items []Item) arrow.Record {
	b := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema([]arrow.Field{
		{Name: "id", Type: arrow.BinaryTypes.String},
		{Name: "prompt_id", Type: arrow.PrimitiveTypes.Int64},
		{Name: "scores", Type: arrow.ListOf(arrow.PrimitiveTypes.Float64), Nullable: true},
		{Name: "groups", Type: arrow.ListOf(arrow.BinaryTypes.String), Nullable: true},
		{Name: "embedding", Type: arrow.ListOf(arrow.PrimitiveTypes.Float32)},
	}, nil))
	list := func(field int, valid bool) array.Builder {
		b.Field(field).(*array.ListBuilder).Append(valid)
		return b.Field(field).(*array.ListBuilder).ValueBuilder()
	}
	for _, item := range items {
		b.Field(0).(*array.StringBuilder).Append(item.ID.String())
		b.Field(1).(*array.Int64Builder).Append(item.PromptID.n)
		scores, groups := list(2, item.Ratings != nil), list(3, item.Ratings != nil)
		for _, r := range item.Ratings {
			scores.(*array.Float64Builder).Append(r.Score)
			groups.(*array.StringBuilder).AppendValues([]string{r.Group}, []bool{r.Group != ""})
		}
		list(4, true).(*array.Float32Builder).AppendValues(item.Embedding, nil)
	}
	return b.NewRecord()
}

// saveAs writes items in record batches or row groups of the given size.
func saveAs(path string, items []Item, size int) {
	f := must(os.Create(path))
	defer func() { _ = f.Close() }()
	schema := recordOf(nil).Schema()
	var w interface {
		Write(arrow.Record) error
		Close() error
	}
	switch filepath.Ext(path) {
	case ".arrow":
		w = must(ipc.NewFileWriter(f, ipc.WithSchema(schema)))
	case ".feather":
		w = must(ipc.NewFileWriter(f, ipc.WithSchema(schema), ipc.WithLZ4()))
	case ".arrows":
		w = ipc.NewWriter(f, ipc.WithSchema(schema), ipc.WithZstd())
	case ".parquet":
		w = must(pqarrow.NewFileWriter(schema, f, nil, pqarrow.DefaultWriterProps()))
	}
	for part := range slices.Chunk(items, size) {
		must(0, w.Write(recordOf(part)))
	}
	must(0, w.Close())
}

func TestRoundTripAtAnyBatchSizeAndBudget(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, c := range []struct{ n, dim, size int }{{1, 1, 1}, {50, 3, 1}, {5000, 2, 777}, {1100, 1000, 1100}} {
		items := randomItems(random, c.n, c.dim)
		want := must(New(items))
		for _, ext := range []string{".arrow", ".feather", ".arrows", ".parquet"} {
			t.Run(fmt.Sprint(c, ext), func(t *testing.T) {
				path := filepath.Join(t.TempDir(), "d"+ext)
				saveAs(path, items, c.size)
				got := must(load(t.Context(), []string{path}, Options{}, int64(c.n*c.dim*2)))
				defer func() { _ = got.Close() }()
				sameContent(t, got, want)
				ids, values := drain(t, Options{Stdin: bytes.NewReader(must(os.ReadFile(path)))}, "-")
				for i, item := range items {
					if ids[i] != item.ID.String() || !slices.Equal(values[i*c.dim:][:c.dim], item.Embedding) {
						t.Fatalf("the stream's item %d differs", i)
					}
				}
			})
		}
	}
}

func TestUncompressedInputNeedsNoTemporaryFile(t *testing.T) {
	dir, items := t.TempDir(), fixtureItems()
	for i := range items {
		items[i].ID, items[i].Ratings = IntID(int64(i)), nil
	}
	plain, packed := filepath.Join(dir, "d.arrow"), filepath.Join(dir, "d.parquet")
	saveAs(plain, items, 7)
	saveAs(packed, items, 7)
	for _, name := range []string{"TMPDIR", "TMP"} {
		t.Setenv(name, filepath.Join(dir, "none"))
	}
	got := must(load(t.Context(), []string{plain}, Options{}, 0))
	defer func() { _ = got.Close() }()
	sameContent(t, got, must(New(items)))
	_, err := load(t.Context(), []string{packed}, Options{}, 0)
	mentions(t, fmt.Sprint(err), "set TMPDIR")
}

func TestBadRowsAreKeptOnRequest(t *testing.T) {
	rows := strings.Repeat(`{"id":"early","embedding":null}`+"\n", 9) + `{"id":"a","embedding":[1,2],"n":1}
{"id":"b","embedding":[1],"n":[2]}
{"id":"c","embedding":[3,
{"id":"d","embedding":[NaN,4]}
{"id":"e","embedding":[5,6],"n":"x"}
`
	s := must(Open(t.Context(), []string{"-"}, Options{Stdin: strings.NewReader(rows), KeepBadRows: true, Keep: []string{"n"}, Labels: []string{"n"}}))
	b := must(s.Next())
	if want := append(make([]float32, 18), 1, 2, 0, 0, 0, 0, 0, 0, 5, 6); !slices.Equal(b.Embeddings(), want) {
		t.Errorf("got %v", b.Embeddings())
	}
	for i, want := range []string{"is missing", "<nil>", "has 1 value", "not closed", "is NaN", "<nil>"} {
		mentions(t, fmt.Sprint(b.Err(8+i)), want)
	}
	if kept := b.Kept()[0]; kept.Len() != 14 || kept.Texts[10] != "[2]" || !kept.IsNull(12) || b.Label("n", 13) != "x" || b.Row(13) != 14 {
		t.Errorf("got %+v", kept)
	}
}

func TestKeptColumnsSurviveEveryFormat(t *testing.T) {
	for _, path := range append(fixturePaths(t, "whole/records*"), fixturePaths(t, "whole/pandas.json")...) {
		s := must(Open(t.Context(), []string{path}, Options{Keep: []string{"scores", "embedding"}}))
		kept := must(s.Next()).Kept()
		var row struct{ Scores, Embedding []any }
		if err := json.Unmarshal(table.NewObjects(kept).Append(nil, kept, 18), &row); err != nil || len(row.Scores) != 2 || row.Embedding[1] != 18.25 {
			t.Errorf("%s: got %+v, %v", path, row, err)
		}
		_ = s.Close()
	}
}

func TestALongTableStreamsEachItemOnce(t *testing.T) {
	inFolder(t, map[string]string{"long.csv": "id,score,embedding\na,1,[1]\na,2,[1]\nb,1,[2]\na,3,[1]\nc,1,[3]\n"})
	if ids, values := drain(t, Options{}, "long.csv"); fmt.Sprint(ids, values) != "[a b c] [1 2 3]" {
		t.Errorf("got %v and %v", ids, values)
	}
}

func TestRowNumbersRunOverFilesAndColumnsCanBeAnEmbedding(t *testing.T) {
	inFolder(t, map[string]string{"1.csv": "e0;e1\n1,5;2\n3;4\n", "2.csv": "e0,e1\n", "3.csv": "e0,e1\n5,6\n"})
	ids, values := drain(t, Options{Columns: map[string]string{"embedding": "e*"}}, "*.csv")
	if fmt.Sprint(ids, values) != "[0 1 2] [1.5 2 3 4 5 6]" {
		t.Errorf("got %v and %v", ids, values)
	}
}

func TestCancelEndsAWaitOnASilentPipe(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	r, w := io.Pipe()
	defer func() { _ = w.Close() }()
	go func() {
		must(io.WriteString(w, "id,embedding\n"))
		cancel()
	}()
	if _, err := Open(ctx, []string{"-"}, Options{Stdin: r}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func BenchmarkStream(b *testing.B) {
	const n, dim = 8192, 4096
	items := randomItems(rand.New(rand.NewPCG(5, 6)), n, dim)
	for _, ext := range []string{".arrow", ".feather", ".parquet"} {
		b.Run(ext[1:], func(b *testing.B) {
			path := filepath.Join(b.TempDir(), "d"+ext)
			saveAs(path, items, n)
			b.SetBytes(4 * n * dim)
			for b.Loop() {
				s := must(Open(b.Context(), []string{path}, Options{}))
				for rows := 0; rows < n; {
					batch := must(s.Next())
					rows += batch.Len()
					batch.Release()
				}
				_ = s.Close()
			}
		})
	}
}

func TestEachTypeIsReadAndKept(t *testing.T) {
	want := map[string][2]string{ // as text, and as it is kept
		"int8":      {"-3", "-3"},
		"uint64":    {"18446744073709551615", "18446744073709551615"},
		"float32":   {"0.10000000149011612", "0.1"},
		"bool":      {"true", "true"},
		"binary":    {"/wA=", `"/wA="`},
		"decimal":   {"-12.5", "-12.50"},
		"date":      {"2024-02-29", `"2024-02-29"`},
		"time":      {"01:02:03.500000", `"01:02:03.500000"`},
		"timestamp": {"2024-02-29 01:02:03.5Z", `"2024-02-29T01:02:03.5Z"`},
		"view":      {"longer than twelve bytes", `"longer than twelve bytes"`},
		"word":      {"a", `"a"`},
		"words":     {`["a",null,"a"]`, `["a",null,"a"]`},
		"lists":     {"[[1],[],null,[null,2]]", "[[1],[],null,[null,2]]"},
		"map":       {`{"k":1}`, `[{"key":"k","value":1}]`},
		"record":    {`{"a":[{"b":1},null],"c":"d"}`, `{"a":[{"b":1},null],"c":"d"}`},
	}
	names := slices.Sorted(maps.Keys(want))
	for _, path := range fixturePaths(t, "rare/types.*") {
		s := must(Open(t.Context(), []string{path}, Options{NoEmbeddings: true, Keep: names, Labels: names}))
		b := must(s.Next())
		for k, kept := range b.Kept() {
			got := [2]string{b.Label(names[k], 1), string(kept.AppendJSON(nil, 1))}
			if got != want[names[k]] || !kept.IsNull(0) || !kept.IsNull(2) || b.Label(names[k], 2) != "" {
				t.Errorf("%s, %s: got %q, want %q between nulls", path, names[k], got, want[names[k]])
			}
		}
		_ = s.Close()
	}
}

func TestThreadsChangeNeitherTheSetNorItsFirstError(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	rows := seq.Of(3*batchRows, func(i int) string { return fmt.Sprintf(`{"id":%d,"embedding":[%[1]d,0.5],"scores":[%d]}`, i, 1+i%5) })
	load := func() (*Set, error) {
		return Load(t.Context(), []string{"-"}, Options{Stdin: strings.NewReader(strings.Join(rows, "\n"))})
	}
	runtime.GOMAXPROCS(1)
	want := must(load()).Fingerprint()
	if runtime.GOMAXPROCS(5); must(load()).Fingerprint() != want {
		t.Error("five threads read another set than one")
	}
	rows[batchRows-9], rows[batchRows+9] = rows[0], `{"id":-1,"embedding":[1]}` // the second is in the batch that is read ahead
	_, err := load()
	mentions(t, fmt.Sprint(err), fmt.Sprintf("row %d: the id \"0\" is a duplicate", batchRows-8))
}

package data

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// inputFixtures holds the files that its make.py writes.
const inputFixtures = "../testdata/input"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// inFolder runs the rest of a test in a new folder with the given files.
func inFolder(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, content := range files {
		if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

// mustLoad returns a Set and its notes.
func mustLoad(t *testing.T, opts Options, paths ...string) (*Set, string) {
	t.Helper()
	var notes strings.Builder
	opts.Note = func(text string) { fmt.Fprintln(&notes, text) }
	s, err := Load(t.Context(), paths, opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s, notes.String()
}

// ratingsText prints each item as id=score/annotator/group,...
func ratingsText(s *Set) string {
	name := func(refs []int32, names []string, k int) string {
		if refs == nil || refs[k] < 0 {
			return ""
		}
		return names[refs[k]]
	}
	var items []string
	for i := range s.Len() {
		var ratings []string
		for k, score := range s.Scores(i) {
			text := fmt.Sprint(score, "/", name(s.AnnotatorsOf(i), s.Annotators(), k), "/", name(s.GroupsOf(i), s.Groups(), k))
			ratings = append(ratings, strings.TrimRight(text, "/"))
		}
		items = append(items, s.ID(i).Key()+"="+strings.Join(ratings, ","))
	}
	return strings.Join(items, " ")
}

func embeddingOf(t *testing.T, s *Set, i int) []float32 {
	t.Helper()
	e := make([]float32, s.Dim())
	if err := s.Embedding(e, i); err != nil {
		t.Fatal(err)
	}
	return e
}

// fixtureItems is the table that make.py describes.
func fixtureItems() []Item {
	items := make([]Item, 20)
	for i := range items {
		x := float32(i)
		items[i] = Item{PromptID: IntID(int64(i / 2)), Embedding: []float32{x, x + 0.25, x + 0.5, x + 0.75}}
		for k := range i % 4 {
			items[i].Ratings = append(items[i].Ratings, Rating{float64((i+k)%5 + 1), fmt.Sprint("a", k), fmt.Sprint("g", k%2)})
		}
	}
	return items
}

func sameContent(t *testing.T, got, want *Set) {
	t.Helper()
	if g, w := ratingsText(got), ratingsText(want); g != w {
		t.Fatalf("got ratings\n%.500s\nwant\n%.500s", g, w)
	}
	for i := range want.Len() {
		if g, w := embeddingOf(t, got, i), embeddingOf(t, want, i); !slices.Equal(g, w) || got.PromptID(i).Key() != want.PromptID(i).Key() {
			t.Fatalf("item %d: got prompt %v and %v, want %v and %v", i, got.PromptID(i), g, want.PromptID(i), w)
		}
	}
	if got.Fingerprint() != want.Fingerprint() {
		t.Fatal("the fingerprints differ")
	}
}

func TestEveryFormatGivesTheSameSet(t *testing.T) {
	want := must(New(fixtureItems()))
	for _, path := range fixturePaths(t, "whole/*") {
		t.Run(filepath.Base(path), func(t *testing.T) {
			got, notes := mustLoad(t, Options{}, path)
			if sameContent(t, got, want); notes != "5 items of 20 had no rating\n" {
				t.Errorf("notes: %s", notes)
			}
			var packed bytes.Buffer
			w := gzip.NewWriter(&packed)
			must(w.Write(must(os.ReadFile(path))))
			must(0, w.Close())
			got, _ = mustLoad(t, Options{Stdin: &packed}, "-")
			sameContent(t, got, want)
		})
	}
	for _, name := range []string{"fortran-big-endian.npy", "packed.npz", "shard-*"} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(filepath.Join(inputFixtures, "apart"))
			// Without memory to spare, the embeddings are read from disk.
			got := must(load(t.Context(), []string{"items.csv"}, Options{Embeddings: []string{name}, Ratings: "ratings.xlsx"}, 0))
			defer func() { _ = got.Close() }()
			sameContent(t, got, want)
		})
	}
}

func fixturePaths(t testing.TB, pattern string) []string {
	t.Helper()
	paths := must(filepath.Glob(filepath.Join(inputFixtures, pattern)))
	if len(paths) == 0 {
		t.Fatalf("no fixture matches %s", pattern)
	}
	return paths
}

func TestPairsBecomeTwoItemsAndAVote(t *testing.T) {
	items, votes := fixtureItems(), []Vote{}
	for i := range items {
		items[i].Ratings, items[i].ID = nil, TextID(fmt.Sprint(i/2, []string{"/chosen", "/rejected"}[i%2]))
		if i%2 == 1 {
			votes = append(votes, Vote{A: i - 1, B: i, Share: 1})
		}
	}
	want := must(New(items, votes...))
	for _, path := range fixturePaths(t, "pairs/*") {
		t.Run(filepath.Base(path), func(t *testing.T) {
			got := must(load(t.Context(), []string{path}, Options{}, 100))
			defer func() { _ = got.Close() }()
			sameContent(t, got, want)
			brief, _ := mustLoad(t, Options{NoEmbeddings: true}, path)
			if !slices.Equal(got.Votes(), votes) || !slices.Equal(brief.Votes(), votes) || !got.HasPrompts() || brief.Dim() != 4 {
				t.Errorf("got votes %v and, without embeddings, %v of dimension %d", got.Votes(), brief.Votes(), brief.Dim())
			}
			if ids, values := drain(t, Options{}, path); len(ids) != 20 || ids[3] != "1/rejected" || values[3*4] != 3 {
				t.Errorf("the stream gave %v and %v", ids, values)
			}
		})
	}
}

func TestPairsWithTextWinnersAndGroups(t *testing.T) {
	inFolder(t, map[string]string{"d.csv": `id,prompt,chosen,rejected,chosen_embedding,rejected_embedding,winner,country
x,Q,yes,no,[1],[2],a,US
x,Q,yes,no,[1],[2],tie,UK
y,Q,so,not so,[3],[4],b,US
`})
	s, _ := mustLoad(t, Options{GroupBy: []string{"country"}}, "d.csv")
	want := []Vote{{0, 1, 1, "", "US", 0}, {0, 1, 0.5, "", "UK", 0}, {2, 3, 0, "", "US", 0}}
	if !slices.Equal(s.Votes(), want) || s.Response(3) != "not so" || s.PromptID(0) != s.PromptID(3) || !slices.Equal(s.Groups(), []string{"UK", "US"}) {
		t.Errorf("got votes %v, response %q, groups %v", s.Votes(), s.Response(3), s.Groups())
	}
}

func TestComparisons(t *testing.T) {
	inFolder(t, map[string]string{
		"d.jsonl": `{"id":7,"embedding":[1]}` + "\n" + `{"id":8,"embedding":[2]}`,
		"v.csv":   "A,B,Winner,annotator\n7,8,A,w1\n7.0,8,8,w2\n8,7,Tie,w1\n7,8,a,w1\n7,9,a,w1\n7,7,a,w1\n7,8,,w1\n",
		"p.csv":   "annotator,group\nw1,US\n",
	})
	s, notes := mustLoad(t, Options{Comparisons: "v.csv", Annotators: "p.csv"}, "d.jsonl")
	want := []Vote{{0, 1, 1, "w1", "US", 0}, {0, 1, 0, "w2", "", 0}, {1, 0, 0.5, "w1", "US", 0}, {0, 1, 1, "w1", "US", 0}}
	if !slices.Equal(s.Votes(), want) {
		t.Errorf("got %v, want %v", s.Votes(), want)
	}
	mentions(t, notes, `1 of 5 votes found no item and were left out, the first for id "9"`, "1 vote had no winner", "1 vote compared an item with itself", `does not list 1 annotator, such as "w2"`)

	s, _ = mustLoad(t, Options{Comparisons: "-", Stdin: strings.NewReader("a,b\n8,7\n"), KeepUndecided: true}, "d.jsonl")
	if got := fmt.Sprint(s.Votes()); got != "[{1 0 NaN   0}]" {
		t.Errorf("pairs without a winner gave %s", got)
	}
}

func mentions(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in: %s", part, text)
		}
	}
}

func TestFolders(t *testing.T) {
	state := func(name string) string { return `{"_data_files": [{"filename": "` + name + `"}]}` }
	inFolder(t, map[string]string{
		"hf/dataset_dict.json": `{"splits": ["test", "train"]}`,
		"hf/train/state.json":  state("a.arrow"), "hf/train/a.arrow": "", "hf/train/cache-1.arrow": "",
		"hf/test/state.json": state("b.arrow"), "hf/test/b.arrow": "",
		"hub/README.md": "", "hub/data/train-00000-of-00001.parquet": "", "hub/data/test-00000-of-00001.parquet": "",
		"parts/p10.csv": "", "parts/p9.csv": "", "parts/_SUCCESS": "", "parts/.p1.csv": "", "odd[1].csv": "",
	})
	for _, c := range [][3]string{
		{"hf", "", "hf/train/a.arrow"}, {"hf", "test", "hf/test/b.arrow"}, {"hf/test", "", "hf/test/b.arrow"},
		{"hub", "", "hub/data/train-00000-of-00001.parquet"}, {"hub", "test", "hub/data/test-00000-of-00001.parquet"},
		{"parts", "", "parts/p9.csv parts/p10.csv"}, {"parts/*.csv", "", "parts/p9.csv parts/p10.csv"}, {"odd[1].csv", "", "odd[1].csv"},
	} {
		files, err := Files([]string{c[0]}, Options{Split: c[1]})
		if got := filepath.ToSlash(strings.Join(files, " ")); err != nil || got != c[2] {
			t.Errorf("%s, split %q: got %s, %v; want %s", c[0], c[1], got, err, c[2])
		}
	}
}

func TestSideTables(t *testing.T) {
	inFolder(t, map[string]string{
		"f.csv": "Scores by country\ncode;country;pdi;idv\nNA;Namibia;6,5;#NULL!\nUS;United States;40;91\n",
		"g.csv": "group,x\nUS,1\nUK,2\nDE,high\n",
	})
	groups, columns, values, err := (Options{}).LoadFeatures("f.csv")
	if got := fmt.Sprint(groups, columns, values, err); got != "[NA US] [pdi idv] [[6.5 NaN] [40 91]] <nil>" {
		t.Errorf("got %s", got)
	}
	if groups, _, _, _ = (Options{}).LoadFeatures("f.csv", "Namibia"); groups[0] != "Namibia" {
		t.Errorf("the wanted names did not pick their column: %v", groups)
	}
	_, _, _, err = (Options{}).LoadFeatures("g.csv")
	mentions(t, fmt.Sprint(err), `g.csv, row 3 (line 4), column "x": "high"`)

	rows := must(Options{}.Rows(t.Context(), "f.csv"))
	r := rows[0]
	if got := fmt.Sprintln(r.Columns(), len(rows), r.Text("code"), r.Number("PDI"), r.Number("IDV"), r.Has("mas")); got != "[code country pdi idv] 2 NA 6.5 NaN false\n" {
		t.Errorf("got %s", got)
	}
	_, err = r.Parse("country")
	mentions(t, fmt.Sprint(err), `f.csv, row 1 (line 3), column "country": "Namibia" is not a number`)
}

func TestOptionalLabels(t *testing.T) {
	inFolder(t, map[string]string{"items.csv": "id,Parallel ID,n\na,7,12\n"})
	opts := Options{NoEmbeddings: true, Optional: []string{"parallel_id", "tokens", "absent"}, Columns: map[string]string{"tokens": "n"}}
	s, _ := mustLoad(t, opts, "items.csv")
	if got := [3]string{s.Label("parallel_id", 0), s.Label("tokens", 0), s.Label("absent", 0)}; got != [3]string{"7", "12", ""} {
		t.Errorf("got %q", got)
	}
	opts.Columns["tokens"] = "count"
	_, err := Load(t.Context(), []string{"items.csv"}, opts)
	mentions(t, fmt.Sprint(err), "correct --column tokens=count")
}

func realData(t *testing.T, folder string) {
	t.Helper()
	root := os.Getenv("PLURALRM_DATA")
	if root == "" {
		t.Skip("set PLURALRM_DATA to the folder of real data to run this test")
	}
	t.Chdir(filepath.Join(root, folder))
}

func TestSavedAs(t *testing.T) {
	realData(t, "saved-as")
	plain, _ := mustLoad(t, Options{}, "plain.arrow")
	same := func(path string, opts Options) {
		t.Run(path, func(t *testing.T) {
			if s, _ := mustLoad(t, opts, path); s.Fingerprint() != plain.Fingerprint() || s.Len() != 96 {
				t.Errorf("differs from plain.arrow with %+v", opts)
			}
		})
	}
	for _, path := range must(filepath.Glob("*")) {
		switch path {
		case "wide.parquet":
			same(path, Options{ScoreColumns: []string{"rating_?"}})
		case "apart":
			for _, embeddings := range must(filepath.Glob("apart/embeddings*")) {
				same("apart/items.csv", Options{Embeddings: []string{embeddings}, Ratings: "apart/ratings.csv"})
			}
		default:
			same(path, Options{})
		}
	}
}

func TestLanguageIsTheItems(t *testing.T) {
	inFolder(t, map[string]string{
		"items.csv":  "id,score,Language,locale\na,1, hi ,en\na,2,hi,en\nb,3,,ar\n",
		"lists.json": `{"id":"a","scores":[1,2],"language":["hi","en"]}` + "\n" + `{"id":"b","scores":[3],"language":7}`,
	})
	for _, c := range []struct {
		path string
		opts Options
		want [2]string
	}{
		{"items.csv", Options{}, [2]string{"hi", ""}},
		{"items.csv", Options{Columns: map[string]string{"language": "locale"}}, [2]string{"en", "ar"}},
		{"items.csv", Options{GroupBy: []string{"language"}}, [2]string{}},
		{"items.csv", Options{Columns: map[string]string{"group": "language"}}, [2]string{}},
		{"lists.json", Options{}, [2]string{}},
	} {
		c.opts.NoEmbeddings = true
		s, _ := mustLoad(t, c.opts, c.path)
		if got := [2]string{s.Language(0), s.Language(1)}; got != c.want {
			t.Errorf("%s with %+v: languages %q, want %q", c.path, c.opts, got, c.want)
		}
	}
}

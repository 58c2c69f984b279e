package data

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"

	"pluralrm/internal/fault"
)

func TestBadInputIsRefusedByItsCause(t *testing.T) {
	const items = "id,embedding\na,[1]\nb,[2]\n"
	npy := string(must(os.ReadFile(filepath.Join(inputFixtures, "apart", "fortran-big-endian.npy"))))
	manyGroups := "id,score,group\n"
	for g := range maxGroups + 1 {
		manyGroups += fmt.Sprintf("a,1,g%d\n", g)
	}
	type columns = map[string]string
	ratings, votes, apart := Options{Ratings: "side"}, Options{Comparisons: "side"}, Options{Embeddings: []string{"side"}}
	for _, c := range []struct {
		data, side string
		opts       Options
		want       string
	}{
		{data: "", want: "data: the file is empty"},
		{data: "id,embedding\n", want: "data has no rows"},
		{data: "id,vec\na,[1]\n", want: `data has no column "embedding"; its columns are "id", "vec"; name it with --column embedding=NAME`},
		{data: items, opts: Options{Columns: columns{"embedding": "vec"}}, want: `no column "vec"`},
		{data: items, opts: Options{Columns: columns{"scores": "stars"}}, want: `no column "stars"`},
		{data: items, opts: Options{Columns: columns{"vector": "embedding"}}, want: "must be one of id, prompt_id"},
		{data: items, opts: Options{ScoreColumns: []string{"r*"}}, want: "correct --score-columns"},
		{data: items, opts: Options{Labels: []string{"fold"}}, want: `no column "fold"`},
		{data: "ID,Id,embedding\n1,2,[1]\n", want: `several columns that could be "id"`},

		{data: "embedding\n[1]\n[1 2]\n[3 4]\n", want: `row 1 (line 2), column "embedding": the embedding has 1 value, but others have 2 values`},
		{data: `{"embedding":[1,NaN]}`, want: "value 2 of the embedding is NaN"},
		{data: `{"embedding":[1e300]}`, want: "value 1 of the embedding is +Inf"},
		{data: `{"embedding":[1,null]}`, want: "value 2 of the embedding is null"},
		{data: `{"chosen":"Sure, here","rejected":"No"}`, want: `"Sure, here" is text, not an embedding; pluralrm embed`},
		{data: `{"embedding":null}`, want: "the embedding is missing"},
		{data: `{"embedding":[]}`, want: "the embedding is empty"},
		{data: `{"embedding":[[1,2],[3,4],[5,6]]}`, want: "holds 3 vectors; pool them"},
		{data: `{"chosen":[1,2],"rejected":[3]}`, want: `column "rejected": the embedding has 1 value`},
		{data: "id,embedding\na,[0.1 0.2 ... 0.9]\n", want: "its values are lost"},
		{data: `{"embedding":[` + strings.Repeat("0,", maxDim) + `0]}`, want: "beyond the limit of 65536"},
		{data: items, side: npy, opts: apart, want: "data has 2 rows, but side has 20 embeddings"},
		{data: "id\n" + strings.Repeat("x\n", 5000), side: npy, opts: Options{Embeddings: []string{"side"}, NoEmbeddings: true}, want: "data has 5000 rows, but side has 20 embeddings"},
		{data: items, side: npy[:len(npy)-1], opts: apart, want: "side: the file is cut short"},
		{data: items, side: strings.Replace(npy, "(20, 4), }         ", "(20000000000, 4), }", 1), opts: apart, want: "side: the file is cut short"},
		{data: items, side: npy + npy, opts: apart, want: "several calls of np.save"},

		{data: "id,embedding\n7,[1]\n7.0,[2]\n", want: `row 2 (line 3): the id "7.0" is a duplicate of data, row 1`},
		{data: "id,embedding,response,fluency\n7,[1],tea,3\n7,[1],tea,4\n", want: "no column of ratings was found"},
		{data: "id,score,embedding\na,1,[1]\na,2,[2]\n", want: "with another embedding"},
		{data: "id,embedding\n,[1]\n", want: `column "id": the id is empty`},
		{data: `{"id":1.2345678901234567e18,"embedding":[1]}`, want: "has lost digits"},
		{data: `{"embedding":[1],"scores":[1,2,null],"groups":["x","y"]}`, want: `column "groups": it has 2 values for 3 scores`},
		{data: `{"embedding":[1],"scores":[1,2],"annotators":"x"}`, want: `column "annotators": it has 1 value for 2 scores`},
		{data: `{"embedding":[1],"scores":[{"stars":1}]}`, want: `its fields are "stars"`},
		{data: `{"embedding":[1],"scores":[1]}`, opts: Options{GroupBy: []string{"land"}}, want: `--group-by: data has no column "land"`},
		{data: "embedding,scores\n[1],\"3,5\"\n", want: "may be one score or two"},

		{data: items, side: "id,score\na,Yes\n", opts: ratings, want: `side, row 1 (line 2), column "score": "Yes" is not a number; give it one with --score-map`},
		{data: items, side: "id,score\na,\"1,234\"\n", opts: ratings, want: "decimal mark or a thousands separator"},
		{data: items, side: "id,score\na,(4)\n", opts: ratings, want: "may be a negative score"},
		{data: items, side: "id,score\na,inf\n", opts: ratings, want: "beyond the limit"},
		{data: items, side: "id,score\na,3,5\nb,2\n", opts: ratings, want: "it has 3 cells, but the header has 2"},
		{data: items, side: "id,score\na,\"3\nb,2\n", opts: ratings, want: "line 2: a quote opens a cell and does not close it"},
		{data: items, side: "id,score,group\na,1,é\nb,1,\xe9\n", opts: ratings, want: "row 2 (line 3): the text is not UTF-8"},
		{data: items, side: "id,stars\na,1\n", opts: ratings, want: `side has no column "score"; its columns are "id", "stars"`},
		{data: items, side: "id,score\nx,1\n", opts: ratings, want: `none of its ratings names an item: it has ids such as "x", the items have ids such as "a"`},
		{data: items, side: manyGroups, opts: ratings, want: "4097 groups, beyond the limit"},
		{data: "id,score,annotator,embedding\na,1,w,[1]\n", side: "annotator,group\nw,US\nw,UK\n", opts: Options{Annotators: "side"}, want: `"w" is listed as "UK" here and as "US" before`},
		{data: "id,score,annotator,embedding\na,1,w,[1]\n", side: "annotator,group\nv,US\n", opts: Options{Annotators: "side"}, want: "lists none of the annotators"},
		{data: items, side: "a,b,winner\nb,a,a\n", opts: votes, want: "may mean a side or the item"},
		{data: items, side: "a,b,winner\na,b,1\n", opts: votes, want: `"1" names no winner`},

		{data: "{\"embedding\":[1]}\n{\"embedding\":[2", want: "row 2: the JSON object is not closed"},
		{data: `[{"embedding":[1]},`, want: "the JSON array is not closed"},
		{data: strings.Repeat("{\"embedding\":[1]}\n", 10_001) + `{"embedding":[1],"scores":[1]}`, want: `the key "scores" appears here for the first time`},
		{data: `{"id":{"0":1},"embedding":{"0":[1]}}`, want: `orient="records"`},
		{data: "\x80\x04\x95", want: "Python pickle"},
		{data: "version https://git-lfs.github.com/spec/v1\n", want: "git lfs pull"},
	} {
		t.Run(c.want, func(t *testing.T) {
			inFolder(t, map[string]string{"data": c.data, "side": c.side})
			if _, err := Load(t.Context(), []string{"data"}, c.opts); !fault.IsBad(err) || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestBadPaths(t *testing.T) {
	inFolder(t, map[string]string{
		"a.csv": "id,embedding\n1,[1]\n", "b.csv": "embedding\n[1]\n", "c.csv": "id,embedding\n2,[1 2]\n",
		"hf/dataset_dict.json": `{"splits": ["dev", "test"]}`, "out/state.json": `{"_data_files": [{"filename": "../a.csv"}]}`,
	})
	for paths, want := range map[string]string{
		"none.csv": "cannot read none.csv", "*.arrow": "no file matches", "a.csv ./a.csv": "named twice",
		"a.csv b.csv": "only one of a.csv and b.csv has ids", "a.csv c.csv": "c.csv, row 1 (line 2)",
		"hf": `its splits are "dev", "test"; pick one with --split`, "out": "not within its folder",
	} {
		if _, err := Load(t.Context(), strings.Fields(paths), Options{}); !fault.IsBad(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", paths, err, want)
		}
	}
}

// readDamaged fails unless content is read, or is refused as bad input, within
// a modest amount of memory. It returns the number of items.
func readDamaged(t *testing.T, content []byte) (items int) {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	s, err := Load(t.Context(), []string{"-"}, Options{Stdin: bytes.NewReader(content)})
	if err == nil {
		items = s.Len()
		must(0, s.Close())
		var stream *Stream
		if stream, err = Open(t.Context(), []string{"-"}, Options{Stdin: bytes.NewReader(content), Keep: []string{"*"}, KeepBadRows: true}); err == nil {
			for err == nil {
				_, err = stream.Next()
			}
			_ = stream.Close()
		}
	}
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 256<<20 {
		t.Errorf("%d bytes of input took %d MB", len(content), (after.TotalAlloc-before.TotalAlloc)>>20)
	}
	if err != io.EOF && !fault.IsBad(err) { //nolint:errorlint // Next returns it bare
		t.Errorf("not marked as bad input: %v", err)
	}
	return items
}

func TestDamagedFiles(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, path := range fixturePaths(t, "[a-z]*/*") {
		content := must(os.ReadFile(path))
		t.Run(filepath.Base(path), func(t *testing.T) {
			for range 20 {
				damaged := bytes.Clone(content)
				copy(damaged[random.IntN(len(damaged)):], [][]byte{{0}, {0x7f}, {0xff, 0xff, 0xff, 0x7f}}[random.IntN(3)])
				readDamaged(t, damaged)
			}
			// Text and streams can end after any row.
			if ext := filepath.Ext(path); ext != ".csv" && ext != ".arrows" && readDamaged(t, content[:len(content)-9]) > 0 {
				t.Error("a file that was cut short was read")
			}
		})
	}
}

func fuzzFiles(f *testing.F, patterns ...string) {
	for _, pattern := range patterns {
		for _, path := range fixturePaths(f, pattern) {
			f.Add(must(os.ReadFile(path)))
		}
	}
	f.Fuzz(func(t *testing.T, content []byte) { readDamaged(t, content) })
}

func FuzzArrow(f *testing.F)   { fuzzFiles(f, "*/*.arrow*") }
func FuzzParquet(f *testing.F) { fuzzFiles(f, "*/*.parquet") }
func FuzzTensors(f *testing.F) { fuzzFiles(f, "*/*.np?", "*/*.safetensors") }
func FuzzText(f *testing.F)    { fuzzFiles(f, "*/*.csv", "*/*.json", "*/*.xlsx") }

func TestCountsAreBoundedByMemory(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(4 << 30))
	inFolder(t, files{"data": "n_1,n_2\n" + strings.Repeat("500000,500000\n", 99)})
	if _, err := Load(t.Context(), []string{"data"}, Options{NoEmbeddings: true, Counts: []string{"n_*"}}); !fault.IsBad(err) || !strings.Contains(err.Error(), "--column total=") {
		t.Errorf("got %v", err)
	}
}

func TestAMistypedScoreColumnIsNoDuplicateID(t *testing.T) {
	const rows = "\na,[1],1\na,[1],2\n"
	for _, c := range []struct {
		header, want string
		columns      mapping
	}{
		{"id,embedding,rating", `no column "ratng"`, mapping{"score": "ratng"}},
		{"id,embedding,rating", `no column "ratng"`, mapping{"scores": "ratng"}},
		{"id,embedding,socre", "--column score=socre", nil},
		{"id,embedding,scores", "duplicate", nil},
	} {
		_, err := Load(t.Context(), []string{"-"}, Options{Columns: c.columns, Stdin: strings.NewReader(c.header + rows)})
		if !fault.IsBad(err) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s with %v: got %v, want %q", c.header, c.columns, err, c.want)
		}
	}
}

package cmd

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pluralrm/internal/seq"
	"pluralrm/model"
)

// A simulatedRow is an item whose ratings follow the sum of its embedding.
type simulatedRow struct {
	ID        string    `json:"id"`
	PromptID  string    `json:"prompt_id"`
	Response  string    `json:"response"`
	Embedding []float64 `json:"embedding"`
	Scores    []float64 `json:"scores"`
}

func simulatedRows(seed uint64, n int) []simulatedRow {
	rng := rand.New(rand.NewPCG(seed, 1))
	return seq.Of(n, func(i int) simulatedRow {
		row := simulatedRow{ID: fmt.Sprint("i", seed, "-", i), PromptID: fmt.Sprint("p", seed, "-", i/4), Response: fmt.Sprint("reply ", seed, " ", i)}
		var sum float64
		for range 100 {
			row.Embedding = append(row.Embedding, rng.NormFloat64())
			sum += row.Embedding[len(row.Embedding)-1]
		}
		row.Scores = seq.Of(3, func(int) float64 { return sum/10 + rng.NormFloat64() })
		return row
	})
}

// mapped returns rows with f of each value of their embeddings.
func mapped(rows []simulatedRow, f func(float64) float64) []simulatedRow {
	return seq.Map(rows, func(row simulatedRow) simulatedRow {
		row.Embedding = seq.Map(row.Embedding, f)
		return row
	})
}

// A shell runs commands on the files of one folder, which an argument names by a leading @.
type shell struct {
	*testing.T
	dir string
}

func (s shell) write(name string, rows []simulatedRow) {
	var text bytes.Buffer
	for _, row := range rows {
		_ = json.NewEncoder(&text).Encode(row) // a Buffer never fails
	}
	if err := os.WriteFile(filepath.Join(s.dir, name), text.Bytes(), 0o600); err != nil {
		s.Fatal(err)
	}
}

// run returns stdout and stderr, and fails unless the command exits with the code.
func (s shell) run(code int, line string) (stdout, stderr string) {
	s.Helper()
	var out, errs bytes.Buffer
	root := newRootCommand()
	root.SetArgs(seq.Map(strings.Fields(line), func(arg string) string { return strings.Replace(arg, "@", s.dir+string(filepath.Separator), 1) }))
	root.SetOut(&out)
	root.SetErr(&errs)
	if got := execute(s.Context(), root, &errs); got != code {
		s.Fatalf("%s exited with %d: %s", line, got, &errs)
	}
	return out.String(), errs.String()
}

func (s shell) decode(line string, into any) {
	s.Helper()
	if stdout, _ := s.run(0, line); json.Unmarshal([]byte(stdout), into) != nil {
		s.Fatalf("%s printed %s", line, stdout)
	}
}

func TestTrainingItemsAreCrossValidatedOnTheCommandLine(t *testing.T) {
	s, rows := shell{t, t.TempDir()}, simulatedRows(1, 120)
	s.write("items.jsonl", rows)
	s.write("half.jsonl", mapped(rows, func(x float64) float64 {
		fraction, exponent := math.Frexp(x)
		return math.Ldexp(math.Round(fraction*2048)/2048, exponent) // as float16 rounds
	}))
	s.write("more.jsonl", simulatedRows(2, 120))
	var card model.Card
	s.decode("train @items.jsonl -o @m --out-of-fold @folds.jsonl --json", &card)
	s.run(0, "train @more.jsonl --init-from @m --epochs 2 -o @later")

	var q model.Quality
	if s.decode("eval @m @half.jsonl --strict --json", &q); q.Overlap.Value != 1 || math.Abs(q.Spearman.Value-card.HeldOut.Spearman.Value) > 0.005 {
		t.Errorf("in float16 the overlap is %v and Spearman %v, where the card has %v", q.Overlap, q.Spearman, card.HeldOut.Spearman)
	}
	if s.decode("eval @later @half.jsonl --json", &q); q.Overlap.Value != 1 {
		t.Errorf("the data behind --init-from has an overlap of %v", q.Overlap)
	}
	if s.decode("eval @m @more.jsonl --json", &q); q.Overlap.Value != 0 {
		t.Errorf("new items have an overlap of %v", q.Overlap)
	}

	folds, err := os.ReadFile(filepath.Join(s.dir, "folds.jsonl"))
	if err != nil {
		t.Fatal(err)
	}
	scores, _ := s.run(0, "score @m @items.jsonl")
	explained, _ := s.run(0, "explain @m @items.jsonl --id i1-0")
	first := func(lines string) float64 {
		var row struct{ Mean float64 }
		if err := json.NewDecoder(strings.NewReader(lines)).Decode(&row); err != nil {
			t.Fatal(err)
		}
		return row.Mean
	}
	if held := first(string(folds)); math.Abs(first(explained)-held) > 1e-4 || math.Abs(first(scores)-held) < 0.01 {
		t.Errorf("out of fold the mean is %v; explain has %v, and score %v", held, first(explained), first(scores))
	}
}

func TestSplitKeepsCopiesTogetherAndEvalAcceptsIt(t *testing.T) {
	s, rows := shell{t, t.TempDir()}, simulatedRows(1, 160)
	for i := 0; i < len(rows); i += 4 {
		rows[i+1].Response, rows[i+1].Embedding = rows[i].Response, rows[i].Embedding // two systems wrote the same
	}
	for _, row := range mapped(rows, func(x float64) float64 { return x + 0.02*math.Sin(1000*x) }) {
		row.ID, row.PromptID, row.Response = "near "+row.ID, "near "+row.PromptID, row.Response+"!"
		rows = append(rows, row)
	}
	s.write("items.jsonl", rows)
	s.run(0, "split @items.jsonl --test-share 0.4 --output-dir @parts")
	s.run(0, "train @parts/train.arrow --epochs 3 -o @m")
	var q model.Quality
	if s.decode("eval @m @parts/test.arrow --strict --json", &q); q.Overlap.Value != 0 {
		t.Errorf("the test side has an overlap of %v", q.Overlap)
	}
}

func TestOtherEmbeddingsAreRefusedAndStrictRefusesAnyWarning(t *testing.T) {
	s, rows := shell{t, t.TempDir()}, simulatedRows(1, 120)
	s.write("items.jsonl", rows)
	s.write("other.jsonl", mapped(rows, func(x float64) float64 { return 10 * x }))
	s.write("third.jsonl", append(mapped(rows[:40], func(x float64) float64 { return 10 * x }), rows[40:]...))
	s.run(0, "train @items.jsonl --epochs 3 -o @m")
	for _, command := range []string{"eval", "report", "explain", "contested", "score -o @out.csv", "score --output-dir @shards", "rank"} {
		if stdout, stderr := s.run(2, command+" @m @third.jsonl"); stdout != "" || !strings.Contains(stderr, "--allow-embedding-mismatch") {
			t.Errorf("%s prints %q, and says %s", command, stdout, stderr)
		}
	}
	if left, _ := filepath.Glob(filepath.Join(s.dir, "shards", "third*")); left != nil {
		t.Errorf("a refused shard left %q", left)
	}
	s.write("single.jsonl", append(mapped(rows[:1], func(x float64) float64 { return 10 * x }), rows[1:]...))
	if stdout, _ := s.run(0, "rank @m @single.jsonl"); !strings.Contains(strings.Split(stdout, "\n")[3], `"id":"i1-0"`) {
		t.Errorf("a single foreign row is not last of its four: %.900s", stdout)
	}
	for _, line := range []string{
		"train @items.jsonl --val-share 0 --epochs 1 -o @out.bin",
		"eval @m @other.jsonl --allow-embedding-mismatch",
		"report @m @other.jsonl --allow-embedding-mismatch -o @out.html",
		"contested @m @other.jsonl --allow-embedding-mismatch -o @out.csv",
		"score @m @other.jsonl --allow-embedding-mismatch -o @out.csv",
		"rank @m @other.jsonl --allow-embedding-mismatch -o @out.csv",
	} {
		stdout, stderr := s.run(2, line+" --strict")
		if left, _ := filepath.Glob(filepath.Join(s.dir, "out.*")); stdout != "" || left != nil || strings.Count(stderr, "warning: ") == 0 || !strings.Contains(stderr, "--strict") {
			t.Errorf("%s left %q and %q, and says %s", line, left, stdout, stderr)
		}
	}
}

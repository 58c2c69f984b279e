package scoring

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestPlanShards(t *testing.T) {
	for inputs, want := range map[string]string{
		"x/a.parquet y/b.1.jsonl.gz":         "out/a.csv out/b.1.csv",
		"d/day=1/p.arrow d/day=12/x/p.arrow": "out/day=1/p.csv out/day=12/x/p.csv",
		"a.arrow A.parquet":                  "",
	} {
		shards, err := PlanShards(strings.Fields(inputs), "out", func(string) string { return ".csv" })
		var outputs []string
		for _, s := range shards {
			outputs = append(outputs, filepath.ToSlash(s.Output))
		}
		if got := strings.Join(outputs, " "); got != want || (err != nil) != (want == "") {
			t.Errorf("%s: got %q, %v; want %q", inputs, got, err, want)
		}
	}
}

func TestShardIsRedoneOnlyAfterAChange(t *testing.T) {
	dir := t.TempDir()
	s := Shard{filepath.Join(dir, "in"), filepath.Join(dir, "scores", "out")}
	put := func(path, text string) func() error {
		return func() error { return os.WriteFile(path, []byte(text), 0o600) }
	}
	for name, change := range map[string]func() error{
		"new input":       put(s.Input, "more rows"),
		"altered output":  put(s.Output, "cut"),
		"missing output":  func() error { return os.Remove(s.Output) },
		"damaged receipt": put(s.receiptPath(), "{"),
		"another job":     func() error { _, err := s.Do("other", put(s.Output, "scores")); return err },
	} {
		must(0, put(s.Input, "rows")())
		must(s.Do("job", put(s.Output, "scores")))
		if must(s.Do("job", put(s.Output, "scores"))) {
			t.Errorf("before %s: done twice", name)
		}
		must(0, change())
		if !must(s.Do("job", put(s.Output, "scores"))) {
			t.Errorf("%s: skipped", name)
		}
	}
}

func TestTwoJobsDoNotWriteOneShard(t *testing.T) {
	dir := t.TempDir()
	s := Shard{filepath.Join(dir, "in"), filepath.Join(dir, "out")}
	write := func() error { return os.WriteFile(s.Output, nil, 0o600) }
	_, err := s.Do("first", func() error {
		if _, err := s.Do("second", write); !errors.Is(err, ErrBusy) {
			t.Errorf("the second job got %v", err)
		}
		return write()
	})
	if did, again := s.Do("second", write); err != nil || again != nil || !did {
		t.Errorf("got %v, and then %v, %v", err, did, again)
	}
}

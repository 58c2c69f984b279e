package scoring

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the Python package's outputs.jsonl")

func TestPythonHasTheSameOutputs(t *testing.T) {
	const path = "../../../python/src/pluralrm/outputs.jsonl"
	var want []byte
	for _, o := range outputs {
		want = append(append(want, must(json.Marshal(o))...), '\n')
	}
	if *update {
		if err := os.WriteFile(path, want, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got := bytes.ReplaceAll(must(os.ReadFile(path)), []byte("\r"), nil); !bytes.Equal(got, want) {
		t.Errorf("%s is stale: run go generate ./cmd/internal/scoring", path)
	}
}

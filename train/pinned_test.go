package train_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"runtime"
	"slices"
	"testing"

	"pluralrm/bench/simulate"
	"pluralrm/checkpoints"
	"pluralrm/internal/kernel"
	"pluralrm/internal/safetensors"
	"pluralrm/model"
	"pluralrm/train"
)

var update = flag.Bool("update", false, "rewrite testdata/pinned.json")

// digest hashes what a model's scores and flags depend on.
func digest(t *testing.T, m *model.Model) string {
	var file bytes.Buffer
	if err := checkpoints.Write(&file, m); err != nil {
		t.Fatal(err)
	}
	tensors, metadata, err := safetensors.Decode(file.Bytes())
	if err != nil {
		t.Fatal(err)
	}
	losses := slices.Clone(m.Card().Curve)
	for k := range losses {
		losses[k].Kept = false // the tensors say as much
	}
	flags := must(json.Marshal([]any{m.Card().Thresholds, m.Card().Prompts, losses}))
	hash := sha256.New()
	if err := safetensors.Encode(hash, tensors, map[string]string{"head": metadata["head"], "flags": string(flags)}); err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:8])
}

// A change that should leave training as it is must pass this test. One that
// means to alter it runs go test ./train -run Pinned -update, and says why.
func TestPinnedBytesOfTrainedHeads(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("other compilers fuse multiplications and additions")
	}
	defer kernel.UseTier("go")()
	config := simulate.Config{Items: 240, Dim: 12, Ratings: 8}
	camps, _ := simulate.People(config, simulate.Crowd{People: 24, Habits: 1, Camp: 0.3, Fifths: 3, Levels: 5})
	guarded, _ := corrupted(1, 160, 5)
	first := fit(t, small(), train.Options{Epochs: 6, NoAnnotators: true})
	got := map[string]string{"groups": digest(t, first)}
	for name, c := range map[string]struct {
		panel simulate.Panel
		opts  train.Options
	}{
		"annotators":  {camps, train.Options{}},
		"distilled":   {simulate.Causes(simulate.Config{Items: 400, Dim: 12, Ratings: 8}), train.Options{Epochs: 6}},
		"ordinal":     {camps, train.Options{Likelihood: "ordinal", Epochs: 8}},
		"categorical": {camps, train.Options{Likelihood: "categorical", Epochs: 8}},
		"votes":       {simulate.Pairs(config, 0.1), train.Options{Epochs: 8}},
		"guard":       {guarded, train.Options{Epochs: 4}},
		"share":       {small(), train.Options{Epochs: 6, ValidationShare: new(0.25), BalanceGroups: true}},
		"none":        {small(), train.Options{Epochs: 3, ValidationShare: new(0.0)}},
		"reference":   {small(), train.Options{Preset: "reference", Hidden: 16, Epochs: 3}},
		"init-from":   {small(), train.Options{Epochs: 4, InitFrom: first, NoGroups: true}},
	} {
		got[name] = digest(t, fit(t, c.panel, c.opts))
	}
	const path = "../testdata/pinned.json"
	if *update {
		must(0, os.WriteFile(path, append(must(json.MarshalIndent(got, "", "  ")), '\n'), 0o666))
	}
	var want map[string]string
	must(0, json.Unmarshal(must(os.ReadFile(path)), &want))
	for name := range got {
		if got[name] != want[name] {
			t.Errorf("%s: the head's digest is %s, and was %s", name, got[name], want[name])
		}
	}
}

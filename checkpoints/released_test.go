package checkpoints_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"pluralrm/checkpoints"
	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/model"
	"pluralrm/train"
)

func figures(p model.Prediction) []float64 {
	all := slices.Concat([]float64{p.Mean, p.Std, p.Disagreement, p.BetweenGroups}, p.Shares)
	for _, g := range p.Groups {
		all = append(all, g.Mean, g.Std)
	}
	if p.Shares != nil {
		all = append(all, p.Polarization)
	}
	return all
}

func flags(p model.Prediction) [4]any {
	return [4]any{p.Contested, p.ContestedBy, p.DividesGroups, p.Unfamiliar}
}

// resumed finishes the run that testdata/formats/make.go interrupted.
func resumed(t *testing.T, folder string, set *data.Set) *model.Model {
	state := filepath.Join(t.TempDir(), "run.resume")
	if err := os.WriteFile(state, must(os.ReadFile(filepath.Join(folder, "run.resume"))), 0o600); err != nil {
		t.Fatal(err)
	}
	return must(train.Fit(t.Context(), set, train.Options{
		Hidden: 4, Epochs: 12, BatchSize: 16, LearningRate: 0.02, StateFile: state, Resume: true,
		Progress: func(p train.Progress) {
			if p.Stage == "pooled" && p.Tower == 1 && p.Done < 1 {
				t.Fatal("the run began again")
			}
		},
	}))
}

func TestFilesOfEveryReleasedVersionGiveWhatTheyGave(t *testing.T) {
	folders := must(filepath.Glob("../testdata/formats/v*"))
	if len(folders) == 0 {
		t.Fatal("there are no files")
	}
	for _, folder := range folders {
		set := must(data.Load(t.Context(), []string{filepath.Join(folder, "items.arrow")}, data.Options{}))
		t.Cleanup(func() { _ = set.Close() })
		models := map[string]*model.Model{"resume": resumed(t, folder, set)}
		for _, name := range []string{"gaussian", "ordinal", "reference", "comparisons"} {
			models[name] = must(checkpoints.Load(filepath.Join(folder, name+".safetensors")))
		}
		models["adapter"] = must(models["gaussian"].WithAdapters(must(checkpoints.LoadAdapter(filepath.Join(folder, "adapter.safetensors")))))
		for name, m := range models {
			predictions := must(eval.Predict(t.Context(), m, set))
			lines := bytes.TrimSpace(must(os.ReadFile(filepath.Join(folder, name+".scores.jsonl"))))
			for row, line := range bytes.Split(lines, []byte("\n")) {
				var want model.Prediction
				if err := json.Unmarshal(line, &want); err != nil {
					t.Fatal(err)
				}
				// CPU tiers differ in the last bits.
				if got := predictions[row]; !floats.EqualApprox(figures(got), figures(want), 1e-4) || flags(got) != flags(want) {
					t.Errorf("%s in %s gives %+v in row %d, and gave %+v", name, folder, got, row, want)
					break
				}
			}
		}
	}
}

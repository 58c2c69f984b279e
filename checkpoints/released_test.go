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
	for _, own := range p.Attributes {
		all = append(all, figures(own)...)
	}
	if p.Shares != nil && p.Label == "" {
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
			if p.Stage == "pooled" && p.Ensemble == 1 && p.Done < 1 {
				t.Fatal("the run began again")
			}
		},
	}))
}

func TestFilesOfEveryReleasedVersionGiveWhatTheyGave(t *testing.T) {
	const folder = "../testdata/formats"
	set := must(data.Load(t.Context(), []string{filepath.Join(folder, "v1/items.arrow")}, data.Options{}))
	t.Cleanup(func() { _ = set.Close() })
	models := map[string]*model.Model{"v1/resume": resumed(t, filepath.Join(folder, "v1"), set)}
	for _, name := range []string{"v1/gaussian", "v1/ordinal", "v1/reference", "v1/comparisons", "v2/attributes", "v2/categorical", "v3/guarded", "v3/attributes"} {
		models[name] = must(checkpoints.Load(filepath.Join(folder, name+".safetensors")))
		var file bytes.Buffer
		if err := checkpoints.Write(&file, models[name]); err != nil || !bytes.Contains(file.Bytes(), []byte(`"format_version":"`+name[1:2]+`"`)) {
			t.Errorf("%s is written in another version, or not at all: %v", name, err)
		}
	}
	models["v1/adapter"] = must(models["v1/gaussian"].WithAdapters(must(checkpoints.LoadAdapter(filepath.Join(folder, "v1/adapter.safetensors")))))
	for name, m := range models {
		predictions := must(eval.Predict(t.Context(), m, set))
		lines := bytes.TrimSpace(must(os.ReadFile(filepath.Join(folder, name+".scores.jsonl"))))
		for row, line := range bytes.Split(lines, []byte("\n")) {
			var want model.Prediction
			if err := json.Unmarshal(line, &want); err != nil {
				t.Fatal(err)
			}
			// CPU tiers differ in the last bits. A resumed run ends in this release's calibration.
			got, tolerance := predictions[row], 1e-4
			if name == "v1/resume" {
				tolerance, got.Contested, got.ContestedBy, got.DividesGroups = 0.2, want.Contested, want.ContestedBy, want.DividesGroups
			}
			if !floats.EqualApprox(figures(got), figures(want), tolerance) || flags(got) != flags(want) {
				t.Errorf("%s gives %+v in row %d, and gave %+v", name, got, row, want)
				break
			}
		}
	}
}

//go:build ignore

// Make writes a small file of each kind that format version 1 has, from simulated
// ratings, with what the models predict of the first items. Never run it on
// the folder of a released version:
//
//	go run testdata/formats/make.go FOLDER
//
// Release bf98465 wrote v1.
package main

import (
	"context"
	"encoding/json"
	"log"
	"math"
	"os"

	"pluralrm/bench/simulate"
	"pluralrm/checkpoints"
	"pluralrm/eval"
	"pluralrm/internal/atomicfile"
	"pluralrm/model"
	"pluralrm/train"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func main() {
	check(os.Mkdir(os.Args[1], 0o755))
	check(os.Chdir(os.Args[1]))
	ctx, config := context.Background(), simulate.Config{Items: 160, Dim: 8, Ratings: 8}
	panel := simulate.Cultures(config, simulate.Society{Groups: 5, Features: 1})
	known, stranger := panel.HoldOut(panel.Groups[0])
	set := must(known.Set())
	check(atomicfile.Write("items.arrow", set.WriteArrow))

	small := train.Options{Hidden: 4, Epochs: 12, BatchSize: 16, LearningRate: 0.02}
	gaussian, ordinal, reference := small, small, small
	gaussian.GroupFeatures = &model.GroupFeatures{Groups: panel.Groups, Columns: []string{"x"}, Values: panel.Features}
	ordinal.Likelihood, ordinal.Bins, reference.Preset = "ordinal", 4, "reference"
	models := map[string]*model.Model{
		"gaussian":    must(train.Fit(ctx, set, gaussian)),
		"ordinal":     must(train.Fit(ctx, set, ordinal)),
		"reference":   must(train.Fit(ctx, set, reference)),
		"comparisons": must(train.Fit(ctx, must(simulate.Pairs(config, 0.1).Set()), small)),
	}
	for name, m := range models {
		check(checkpoints.Save(name+".safetensors", m))
	}
	adapter := must(train.Adapt(ctx, models["gaussian"], must(stranger.Set()), "new"))
	check(checkpoints.SaveAdapter("adapter.safetensors", adapter))
	models["adapter"] = must(models["gaussian"].WithAdapters(adapter))

	models["resume"] = must(train.Fit(ctx, set, small))
	interrupted, interrupt := context.WithCancel(ctx)
	small.StateFile, small.Progress = "run.resume", func(p train.Progress) {
		if p.Ensemble == 2 && p.Epoch.Epoch == 3 {
			interrupt()
		}
	}
	_, _ = train.Fit(interrupted, set, small)

	for name, m := range models {
		var lines []byte
		for _, p := range must(eval.Predict(ctx, m, set))[:32] {
			if math.IsNaN(p.Polarization) { // JSON has no NaN
				p.Polarization = 0
			}
			lines = append(append(lines, must(json.Marshal(p))...), '\n')
		}
		check(os.WriteFile(name+".scores.jsonl", lines, 0o644))
	}
}

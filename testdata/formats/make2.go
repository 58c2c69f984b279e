//go:build ignore

// Make2 writes the kinds of model that format version 2 added, with what they
// predict of the first of version 1's items. Never run it on a released folder:
//
//	go run testdata/formats/make2.go testdata/formats
package main

import (
	"context"
	"encoding/json"
	"log"
	"math"
	"os"

	"pluralrm/checkpoints"
	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/train"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	must(0, os.Chdir(os.Args[1]))
	must(0, os.Mkdir("v2", 0o755))
	ctx := context.Background()
	set := must(data.Load(ctx, []string{"v1/items.arrow"}, data.Options{}))
	rescored := func(f func(y float64, x []float32) float64) *data.Set {
		items := make([]data.Item, set.Len())
		for i := range items {
			items[i] = data.Item{ID: set.ID(i), PromptID: set.PromptID(i), Embedding: make([]float32, set.Dim())}
			must(0, set.Embedding(items[i].Embedding, i))
			for _, y := range set.Scores(i) {
				items[i].Ratings = append(items[i].Ratings, data.Rating{Score: f(y, items[i].Embedding)})
			}
		}
		return must(data.New(items))
	}
	other := rescored(func(y float64, x []float32) float64 { return 10*float64(x[0]) + y })
	overall := rescored(func(y float64, x []float32) float64 { return y - float64(x[0]) })
	small := train.Options{Hidden: 8, Epochs: 12, BatchSize: 16, LearningRate: 0.02}
	several, labels := small, small
	several.Overall, several.LowerIsBetterFor, labels.Likelihood = "overall", []string{"b"}, "categorical"
	sets := map[string]*data.Set{
		"attributes":  must(set.WithAttributes([]string{"a", "b", "overall"}, []*data.Set{set, other, overall})),
		"categorical": rescored(func(y float64, _ []float32) float64 { return min(1, max(-1, math.Trunc(2*y))) + 1 }),
	}
	for name, opts := range map[string]train.Options{"attributes": several, "categorical": labels} {
		m := must(train.Fit(ctx, sets[name], opts))
		must(0, checkpoints.Save("v2/"+name+".safetensors", m))
		var lines []byte
		for _, p := range must(eval.Predict(ctx, m, set))[:8] {
			p.Polarization = 0 // JSON has no NaN
			for k := range p.Attributes {
				p.Attributes[k].Polarization = 0
			}
			lines = append(append(lines, must(json.Marshal(p))...), '\n')
		}
		must(0, os.WriteFile("v2/"+name+".scores.jsonl", lines, 0o644))
	}
}

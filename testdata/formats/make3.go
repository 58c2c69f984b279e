//go:build ignore

// Make3 writes what format version 3 added, a model with a junk guard and one whose
// attributes each read some of the hidden units, with what each predicts of the first of version 1's items. Never run it on a released folder:
//
//	go run testdata/formats/make3.go testdata/formats
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"
	"slices"

	"pluralrm/checkpoints"
	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/model"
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
	must(0, os.MkdirAll("v3", 0o755))
	ctx := context.Background()
	set := must(data.Load(ctx, []string{"v1/items.arrow"}, data.Options{}))
	// The first dimension is negative in real items and positive in junk, so the guard flags some of the set.
	items := make([]data.Item, set.Len())
	for i := range items {
		x := make([]float32, set.Dim())
		must(0, set.Embedding(x, i))
		junk := slices.Clone(x)
		x[0], junk[0] = min(x[0], -x[0]), max(x[0], -x[0])
		items[i] = data.Item{ID: set.ID(i), PromptID: set.PromptID(i), Embedding: x, Junk: []data.JunkCopy{{Kind: "mirrored", Embedding: junk}}}
		for _, y := range set.Scores(i) {
			items[i].Ratings = append(items[i].Ratings, data.Rating{Score: y})
		}
	}
	small := train.Options{Hidden: 4, Epochs: 12, BatchSize: 16, LearningRate: 0.02}
	save("v3/guarded", must(train.Fit(ctx, must(data.New(items)), small)), set)
	both := must(set.WithAttributes([]string{"all", "halved"}, []*data.Set{set, set.Halve(1)}))
	save("v3/attributes", must(train.Fit(ctx, both, small)), set)
}

func save(name string, m *model.Model, set *data.Set) {
	must(0, checkpoints.Save(name+".safetensors", m))
	var lines []byte
	for _, p := range must(eval.Predict(context.Background(), m, set))[:8] {
		p.Polarization = 0 // JSON has no NaN
		for k := range p.Attributes {
			p.Attributes[k].Polarization = 0
		}
		lines = append(append(lines, must(json.Marshal(p))...), '\n')
	}
	must(0, os.WriteFile(name+".scores.jsonl", lines, 0o644))
}

package train_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"pluralrm/checkpoints"
	"pluralrm/data"
	"pluralrm/train"
)

// Load a file, train, and save the model.
func Example() {
	ctx := context.Background()
	set, err := data.Load(ctx, []string{"../testdata/formats/v1/items.arrow"}, data.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer set.Close()
	m, err := train.Fit(ctx, set, train.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("groups:", m.Groups())
	fmt.Println("better than a constant:", m.Card().HeldOut.Gain.Low > 0)

	folder, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(folder)
	if err := checkpoints.Save(filepath.Join(folder, "model.safetensors"), m); err != nil {
		log.Fatal(err)
	}
	// Output:
	// groups: [g001 g002 g003 g004]
	// better than a constant: true
}

// Train on items in memory. Every item averages 3, but on one kind in twenty the raters split.
func ExampleFit() {
	items := make([]data.Item, 1000)
	for i := range items {
		items[i] = data.Item{Embedding: []float32{0}, Ratings: []data.Rating{{Score: 3}, {Score: 3}}}
		if i%20 == 0 {
			items[i] = data.Item{Embedding: []float32{1}, Ratings: []data.Rating{{Score: 1}, {Score: 5}}}
		}
	}
	set, err := data.New(items)
	if err != nil {
		log.Fatal(err)
	}
	m, err := train.Fit(context.Background(), set, train.Options{})
	if err != nil {
		log.Fatal(err)
	}
	predictions, err := m.Predict(context.Background(), []float32{0, 1})
	if err != nil {
		log.Fatal(err)
	}
	for _, p := range predictions {
		fmt.Printf("mean %.0f, disagreement %.0f, contested %v\n", p.Mean, p.Disagreement, p.Contested)
	}
	// Output:
	// mean 3, disagreement 0, contested false
	// mean 3, disagreement 2, contested true
}

package annotators_test

import (
	"context"
	"fmt"
	"log"
	"math"

	"pluralrm/annotators"
	"pluralrm/data"
	"pluralrm/model"
	"pluralrm/train"
)

// Estimate each annotator's parameters, and score for a jury of some of them.
func Example() {
	// Ann rates everything a point higher than the average, and Cho a point lower.
	items := make([]data.Item, 300)
	for i := range items {
		quality := math.Sin(float64(i))
		items[i] = data.Item{Embedding: []float32{float32(quality)}}
		for k, name := range []string{"ann", "bo", "cho"} {
			items[i].Ratings = append(items[i].Ratings, data.Rating{Annotator: name, Score: 4 - float64(k) + quality + 0.1*math.Cos(float64(7*i*(k+1)))})
		}
	}
	ctx := context.Background()
	set, err := data.New(items)
	if err != nil {
		log.Fatal(err)
	}
	m, err := train.Fit(ctx, set, train.Options{})
	if err != nil {
		log.Fatal(err)
	}
	estimates, err := annotators.Estimate(ctx, m, set)
	if err != nil {
		log.Fatal(err)
	}
	jury, err := m.Jury([]model.Juror{estimates.People[0].Juror, estimates.People[1].Juror}, nil)
	if err != nil {
		log.Fatal(err)
	}
	predictions, err := m.Predict(ctx, []float32{0})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("everybody: %.1f, ann and bo: %.1f\n", predictions[0].Mean, m.Reward(predictions[0], jury, model.Rule{}))
	// Output: everybody: 3.0, ann and bo: 3.5
}

package main

import (
	"fmt"
	"math"
	"slices"

	"pluralrm/annotators"
	"pluralrm/bench/simulate"
	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/internal/stats"
	"pluralrm/model"
	"pluralrm/train"
)

var (
	skewed = []float64{1, 1.3, 1.8, 2.5} // four ratings in five are the lowest of five levels
	few    = simulate.Config{Items: 4000, Ratings: 3, Dim: 64}
	shapes = []struct {
		name   string
		config simulate.Config
		crowd  simulate.Tasters
	}{
		{"8 people, two with a taste of their own", few, simulate.Tasters{People: 8, Taste: 0.6, Lone: 2, Cuts: skewed}},
		{"8 people, each with a weak taste", few, simulate.Tasters{People: 8, Taste: 0.25, Cuts: skewed}},
		{"123 people who rated all 350 items", simulate.Config{Items: 350, Ratings: 123, Dim: 64}, simulate.Tasters{People: 123, Taste: 0.25, Cuts: []float64{0.35, 0.55}}},
	}
)

// tastes measures both models on as many new items as they were trained on.
func tastes(runs int) {
	fmt.Println("| Squared error saved | A head for each person | Annotator model | Its lead, in points |\n|---|--:|--:|--:|")
	for _, shape := range shapes {
		var heads, ours, lead stats.Moments
		for run := range max(2, runs/10) {
			c := shape.config
			c.Seed, c.Items = uint64(run), 2*c.Items
			p := simulate.Tastes(c, shape.crowd)
			for _, item := range p.Items {
				for j, r := range item.Ratings {
					item.Ratings[j].Group = r.Annotator
				}
			}
			byHeads, byModel := saved(divide(must(p.Set()), shape.config.Items))
			heads.Add(byHeads, 1)
			ours.Add(byModel, 1)
			lead.Add(byModel-byHeads, 1)
		}
		half := stats.StudentQuantile(0.975, lead.N-1) * math.Sqrt(lead.Variance()/lead.N)
		fmt.Printf("| %s | %.1f%% | %.1f%% | %+.1f (%+.1f, %+.1f) |\n", shape.name, heads.Mean, ours.Mean, lead.Mean, lead.Mean-half, lead.Mean+half)
	}
}

// saved returns the percentages of the pooled head's squared error that each person's group head saves, and their place in a jury.
func saved(seen, unseen *data.Set) (byHeads, byModel float64) {
	m, juries := must(train.Fit(ctx, seen, train.Options{})), map[string]model.Audience{}
	for _, p := range must(annotators.Estimate(ctx, m, seen)).People {
		juries[p.Annotator] = must(m.Jury([]model.Juror{p.Juror}, nil))
	}
	var squares [3]float64
	for i, p := range must(eval.Predict(ctx, m, unseen)) {
		for j, y := range unseen.Scores(i) {
			name := unseen.Annotators()[unseen.AnnotatorsOf(i)[j]]
			for k, mean := range []float64{p.Mean, p.Groups[slices.Index(m.Groups(), name)].Mean, m.For(p, juries[name]).Mean} {
				squares[k] += (y - mean) * (y - mean)
			}
		}
	}
	return 100 * (1 - squares[1]/squares[0]), 100 * (1 - squares[2]/squares[0])
}

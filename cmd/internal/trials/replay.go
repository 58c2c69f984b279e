package main

import (
	"context"
	"fmt"
	"math"
	"slices"

	"pluralrm/cmd/internal/elicit"
	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/internal/stats"
	"pluralrm/train"
)

// printReplay trains on half of the prompts, and takes each annotator's ratings
// of the other half as answers. The spread is measured on the training half, and
// the prior is the share of the annotators in each group.
func printReplay(ctx context.Context, path string) {
	set := must(data.Load(ctx, []string{path}, data.Options{NoText: true}))
	if len(set.Annotators()) == 0 { // then each group answers as one, as a survey's countries do
		_ = set.Close()
		set = must(data.Load(ctx, []string{path}, data.Options{NoText: true, Columns: map[string]string{"annotators": "groups"}}))
	}
	defer func() { _ = set.Close() }()
	var halves [2][]int
	for i := range set.Len() {
		half := int(2 * set.Place(i, 99))
		halves[half] = append(halves[half], i)
	}
	rated, fresh := set.Subset(halves[0]), set.Subset(halves[1])
	m := must(train.Fit(ctx, rated, train.Options{}))
	poolOf := func(s *data.Set) *elicit.Pool { return must(elicit.NewPool(m, s, must(eval.Predict(ctx, m, s)))) }
	measured, _ := poolOf(rated).MeasureSpread()
	pool := poolOf(fresh)

	answers, groups := make([][]elicit.Answer, len(set.Annotators())), make([]int, len(set.Annotators()))
	prior := make([]float64, len(m.Groups()))
	for row := range fresh.Len() {
		for j, person := range fresh.AnnotatorsOf(row) {
			if person < 0 || fresh.GroupsOf(row)[j] < 0 {
				continue
			}
			if groups[person] = slices.Index(m.Groups(), set.Groups()[fresh.GroupsOf(row)[j]]); groups[person] < 0 {
				continue
			}
			if answers[person] == nil {
				prior[groups[person]]++
			}
			answers[person] = append(answers[person], elicit.Answer{Row: row, Score: fresh.Scores(row)[j]})
		}
	}

	printHeader("Posterior", "Leniency, taste", "Right / claimed", "Log loss")
	for _, way := range []struct {
		name   string
		spread elicit.Spread
		most   int
	}{{"the prior alone", elicit.Spread{}, 0}, {"spread measured", measured, 200}, {"spread assumed", elicit.Assumed, 200}, {"no spread", elicit.Spread{}, 200}} {
		var judged interviews
		var loss stats.Moments
		for person, given := range answers {
			if given != nil {
				b := pool.Believe(prior, way.spread, given[:min(len(given), way.most)])
				judged.judge(b, groups[person])
				loss.Add(-math.Log(b.Posterior[groups[person]]), 1)
			}
		}
		printRow(way.name, fmt.Sprintf("%g, %g", way.spread.Leniency, way.spread.Taste), judged.calibration(), fmt.Sprintf("%.3f", loss.Mean))
	}
}

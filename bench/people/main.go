// Command people measures the annotator model on simulated panels. It is seeded.
//
//	go run ./bench/people [-runs N] [-parts LETTERS] [RATED.arrow ...]
//
// The parts are:
//
//	c  how well a camp is found
//	n  how often an axis or a camp is found where there is none; the ratings
//	   of each file are shuffled within its items, for a further null
//	s  what eval says that bridging trades between the sides, beside the truth
//	t  the error saved for people with tastes of their own, beside a head for each
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"path/filepath"
	"slices"

	"gonum.org/v1/gonum/stat"

	"pluralrm/annotators"
	"pluralrm/bench/simulate"
	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
	"pluralrm/train"
)

var ctx = context.Background()

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	runs := flag.Int("runs", 100, "runs of each case in the parts n and s; a tenth as many in the others")
	parts := flag.String("parts", "cnst", "the parts to run")
	flag.Parse()
	for _, letter := range *parts {
		part := map[rune]func(runs int){'c': camps, 'n': nulls, 's': trades, 't': tastes}[letter]
		if part == nil {
			log.Fatalf("no part is named %c", letter)
		}
		part(*runs)
		fmt.Println()
	}
}

// divide returns the first items, to train on, and the rest.
func divide(all *data.Set, seen int) (first, rest *data.Set) {
	rows := seq.Indices(all.Len())
	return all.Subset(rows[:seen]), all.Subset(rows[seen:])
}

func camps(runs int) {
	fmt.Println("| A camp of 30% | Ratings an item | Adjusted Rand index, ratings alone | With a model | AUROC of `viewpoint` |\n|---|--:|--:|--:|--:|")
	for _, c := range []struct {
		name    string
		ratings int
		crowd   simulate.Crowd
	}{
		{"continuous", 16, simulate.Crowd{}},
		{"1 to 5", 16, simulate.Crowd{Levels: 5}},
		{"1 to 5, the camp always lower", 16, simulate.Crowd{Levels: 5, OneSided: true}},
		{"1 to 5", 5, simulate.Crowd{Levels: 5}},
		{"votes", 8, simulate.Crowd{Votes: true}},
	} {
		c.crowd.Habits, c.crowd.Camp = 1, 0.3
		alone, placed, area := recovery(c.ratings, c.crowd, max(1, runs/10))
		fmt.Printf("| %s | %d | %.2f | %.2f | %.3f |\n", c.name, c.ratings, alone, placed, area)
	}
}

func nulls(runs int) {
	fmt.Printf("| No viewpoint: of %d runs, those with | An axis, ratings alone | A camp | An axis in `train` | A camp or a flag |\n|---|--:|--:|--:|--:|\n", runs)
	null("habits and noise", runs, func(run int) *data.Set {
		c := simulate.Config{Seed: uint64(run), Items: 400, Dim: 12, Ratings: []int{5, 20}[run%2]}
		p, _ := simulate.People(c, simulate.Crowd{People: 40, Habits: 1, Levels: []int{0, 2, 5}[run%3]})
		return must(p.Set())
	})
	null("habits and noise, many ratings a person", runs, func(run int) *data.Set {
		shape := shapes[run%len(shapes)]
		shape.config.Seed, shape.crowd.Taste = uint64(run), 0
		return must(simulate.Tastes(shape.config, shape.crowd).Set())
	})
	for _, path := range flag.Args() {
		set := must(data.Load(ctx, []string{path}, data.Options{}))
		null(filepath.Base(path)+", shuffled", runs, func(run int) *data.Set { return shuffled(set, run) })
	}
}

// recovery returns means over the runs. The AUROC is for telling new Divided items from equally noisy ones.
func recovery(ratings int, crowd simulate.Crowd, runs int) (alone, placed, area float64) {
	for run := range runs {
		const seen = 1000
		p, persons := simulate.People(simulate.Config{Seed: uint64(run), Items: seen + 400, Dim: 12, Ratings: ratings}, crowd)
		all := must(p.Set())
		set, _ := divide(all, seen)
		m := must(train.Fit(ctx, set, train.Options{}))
		var figures []float64
		var divided []bool
		for i, prediction := range must(eval.Predict(ctx, m, all)) {
			if kind := p.Truth[i].Kind; i >= seen && kind != simulate.Calm {
				figures, divided = append(figures, prediction.Viewpoint), append(divided, kind == simulate.Divided)
			}
		}
		area += stats.AUROC(figures, divided).Of(len(figures)) / float64(runs)
		alone += adjustedRand(must(annotators.Estimate(ctx, nil, set)), persons) / float64(runs)
		placed += adjustedRand(must(annotators.Estimate(ctx, m, set)), persons) / float64(runs)
	}
	return alone, placed, area
}

// adjustedRand is Hubert and Arabie's index, from the pairs of people that each side puts together.
func adjustedRand(found *annotators.Estimates, truth []simulate.Person) float64 {
	var same [2][]float64
	var both []float64
	for a, p := range found.People {
		for b, q := range found.People[:a] {
			together := map[bool]float64{true: 1}
			x, y := together[p.Camp == q.Camp], together[truth[a].View == truth[b].View]
			same[0], same[1], both = append(same[0], x), append(same[1], y), append(both, x*y)
		}
	}
	x, y := stat.Mean(same[0], nil), stat.Mean(same[1], nil)
	return (stat.Mean(both, nil) - x*y) / ((x+y)/2 - x*y)
}

func null(name string, runs int, draw func(run int) *data.Set) {
	var counts [4]int
	for run := range runs {
		set := draw(run)
		alone, m := must(annotators.Estimate(ctx, nil, set)), must(train.Fit(ctx, set, train.Options{NoGroups: true}))
		flagged := slices.ContainsFunc(must(eval.Predict(ctx, m, set)), func(p model.Prediction) bool { return p.DividesViewpoints })
		people := m.Card().People
		for k, claimed := range []bool{len(alone.Axes) > 0, alone.Camps > 0, people.RatedAxes > 0, len(people.Camps) > 0 || flagged} {
			if claimed {
				counts[k]++
			}
		}
	}
	fmt.Printf("| %s | %d | %d | %d | %d |\n", name, counts[0], counts[1], counts[2], counts[3])
}

// shuffled returns 300 items at random, each with its ratings dealt anew among its
// annotators, and the first 32 numbers of its embedding.
func shuffled(set *data.Set, run int) *data.Set {
	random := rand.New(rand.NewPCG(uint64(run), 1))
	var items []data.Item
	for _, i := range random.Perm(set.Len())[:min(300, set.Len())] {
		item := data.Item{PromptID: set.PromptID(i), Embedding: make([]float32, set.Dim())}
		if err := set.Embedding(item.Embedding, i); err != nil {
			log.Fatal(err)
		}
		item.Embedding = item.Embedding[:min(32, set.Dim())]
		for j, other := range random.Perm(len(set.AnnotatorsOf(i))) {
			if a := set.AnnotatorsOf(i)[j]; a >= 0 {
				item.Ratings = append(item.Ratings, data.Rating{Score: set.Scores(i)[other], Annotator: set.Annotators()[a]})
			}
		}
		items = append(items, item)
	}
	return must(data.New(items))
}

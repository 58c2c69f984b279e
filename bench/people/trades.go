package main

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"pluralrm/bench/simulate"
	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
	"pluralrm/train"
)

// A trade has 150 prompts of eight to train on, and 100 for eval. The truth is on 1,000 more.
const (
	candidates                 = 8
	trained, judged, truthSize = 150 * candidates, 100 * candidates, 1000 * candidates
)

// A score sums up one figure over the runs.
type score struct{ truth, reported, covered, claimed stats.Moments }

func (s *score) add(f model.Figure, truth float64) {
	s.truth.Add(truth, 1)
	s.reported.Add(f.Value, 1)
	s.covered.Add(stats.Indicator(f.Low <= truth && truth <= f.High), 1)
	s.claimed.Add(stats.Indicator(f.Low > 0), 1)
}

func (s *score) String() string {
	if s.truth.N == 0 {
		return ""
	}
	return fmt.Sprintf("%.3f, %.3f, %.0f%%", s.truth.Mean, s.reported.Mean, 100*s.covered.Mean)
}

func trades(runs int) {
	fmt.Println("| Bridging: truth, reported, covered | Ratings an item | Runs that fell back on raters | `majority_cost` | `worst_served_gain` | The minority's gain | A gain is claimed |\n|---|--:|--:|--:|--:|--:|--:|")
	for _, c := range []struct {
		name    string
		ratings int
		crowd   simulate.Crowd
		// renamed gives eval's ratings to people at random, so that the model's camps are not in them.
		renamed bool
	}{
		{"a camp of 20%, always lower", 5, simulate.Crowd{People: 60, Camp: 0.2, OneSided: true}, false},
		{"the same, 1 to 5", 5, simulate.Crowd{People: 60, Camp: 0.2, OneSided: true, Levels: 5}, false},
		{"the same, continuous", 2, simulate.Crowd{People: 60, Camp: 0.2, OneSided: true}, false},
		{"the same, of 200 people", 5, simulate.Crowd{People: 200, Camp: 0.2, OneSided: true}, false},
		{"a camp of 30%, higher or lower", 5, simulate.Crowd{People: 60, Camp: 0.3}, false},
		{"views without camps", 5, simulate.Crowd{People: 60, Cloud: true}, false},
		{"a camp in training, and none in eval", 5, simulate.Crowd{People: 60, Camp: 0.2, OneSided: true}, true},
	} {
		c.crowd.Habits, c.crowd.Fifths = 1, 2
		var cost, gain, minority score
		byRaters := 0
		for run := range runs {
			p, persons := simulate.People(simulate.Config{Seed: uint64(run), Items: trained + judged + truthSize, PerPrompt: candidates, Dim: 12, Ratings: c.ratings}, c.crowd)
			if c.renamed {
				rename(p.Items[trained:][:judged], persons, run)
			}
			seen, unseen := divide(must(p.Set()), trained)
			test, rest := divide(unseen, judged)
			m := must(train.Fit(ctx, seen, train.Options{}))
			picks := must(eval.Evaluate(ctx, m, test, eval.Options{})).Picks
			reported := picks.Rules[len(picks.Rules)-1]
			if reported.Sides == model.SidesRaters { // those figures are of something else
				byRaters++
				continue
			}
			truth := trueTrade(m, must(eval.Predict(ctx, m, rest)), p.Truth[trained+judged:], c.crowd, c.renamed)
			cost.add(reported.MajorityCost, truth.cost)
			if gain.add(reported.WorstServedGain, truth.gain); len(reported.CampGains) == 2 {
				minority.add(reported.CampGains[1], truth.minority)
			}
		}
		fmt.Printf("| %s | %d | %d | %s | %s | %s | %.0f%% |\n", c.name, c.ratings, byRaters, &cost, &gain, &minority, 100*gain.claimed.Mean)
	}
}

func rename(items []data.Item, persons []simulate.Person, run int) {
	random := rand.New(rand.NewPCG(uint64(run), 1))
	for _, item := range items {
		for j, a := range random.Perm(len(persons))[:len(item.Ratings)] {
			item.Ratings[j].Annotator = persons[a].Name
		}
	}
}

type trade struct{ cost, gain, minority float64 }

// trueTrade is what bridging does, against mean, for further people drawn as the crowd's were.
func trueTrade(m *model.Model, predictions []model.Prediction, truths []simulate.Truth, crowd simulate.Crowd, renamed bool) (t trade) {
	crowd.People = 200
	_, persons := simulate.People(simulate.Config{Items: 1}, crowd)
	views := []float64{0, 1, -1} // the majority's comes first
	if renamed {
		views = []float64{0, 0}
	} else if crowd.Camp > 0 {
		views = []float64{persons[len(persons)-1].View, persons[0].View}
	}
	ratings := func(item int) []float64 {
		return seq.Map(views, func(view float64) (mean float64) {
			for _, p := range persons {
				p.View = view
				mean += crowd.Expected(truths[item], p) / float64(len(persons))
			}
			return mean
		})
	}
	prompts := float64(len(truths) / candidates)
	for first := 0; first < len(truths); first += candidates {
		pick := func(rule string) []float64 {
			reward := func(p model.Prediction) float64 { return m.Reward(p, model.Audience{}, must(model.ParseRule(rule))) }
			return ratings(first + floats.MaxIdx(seq.Map(predictions[first:][:candidates], reward)))
		}
		usual, bridged := pick("mean"), pick("bridging")
		t.cost += (usual[0] - bridged[0]) / prompts
		t.gain += (slices.Min(bridged) - slices.Min(usual)) / prompts
		t.minority += (bridged[1] - usual[1]) / prompts
	}
	return t
}

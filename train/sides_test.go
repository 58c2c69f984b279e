package train_test

import (
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"

	"pluralrm/bench/simulate"
	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/internal/seq"
	"pluralrm/model"
	"pluralrm/train"
)

const candidates = 8

// tradeOf returns the figures of one rule.
func tradeOf(t *testing.T, m *model.Model, panel simulate.Panel, rule string) model.RulePicks {
	t.Helper()
	picks := must(eval.Evaluate(t.Context(), m, must(panel.Set()), eval.Options{})).Picks
	for _, p := range picks.Rules {
		if p.Rule == rule {
			return p
		}
	}
	t.Fatalf("%s was not measured", rule)
	return model.RulePicks{}
}

// trueGain is what bridging gains, against mean, someone of a view and no habits.
func trueGain(t *testing.T, m *model.Model, panel simulate.Panel, view float64) (gain float64) {
	predictions := predict(t, m, panel)
	for first := 0; first < len(predictions); first += candidates {
		worth := func(rule string) float64 {
			reward := func(p model.Prediction) float64 { return m.Reward(p, model.Audience{}, must(model.ParseRule(rule))) }
			truth := panel.Truth[first+floats.MaxIdx(seq.Map(predictions[first:][:candidates], reward))]
			return truth.Mean + truth.Pull*view
		}
		gain += worth("bridging") - worth("mean")
	}
	return gain * candidates / float64(len(predictions))
}

func TestBridgingIsMeasuredForTheCamps(t *testing.T) {
	// With three ratings an item, half of the items have no rater of the minority.
	config := simulate.Config{Items: 6000, PerPrompt: candidates, Ratings: 3, Dim: 12}
	panel, persons := simulate.People(config, simulate.Crowd{People: 50, Habits: 1, Camp: 0.2, OneSided: true, Fifths: 2})
	seen, unseen := cut(panel, 1200)
	m := fit(t, seen, train.Options{Epochs: 25})
	minority, majority := trueGain(t, m, unseen, persons[0].View), trueGain(t, m, unseen, persons[49].View)
	atLeast(t, "the minority's true gain", minority, 0.2)

	t.Run("the figures are near the truth", func(t *testing.T) {
		p := tradeOf(t, m, unseen, "bridging")
		if p.Sides != model.SidesCamps || len(p.CampGains) != 2 {
			t.Fatalf("the figures are %+v", p)
		}
		within(t, "the worst-served gain's error", p.WorstServedGain.Value-minority, -0.08, 0.08)
		within(t, "the minority's true gain", minority, p.CampGains[1].Low, p.CampGains[1].High)
		within(t, "the majority's true cost", -majority, p.MajorityCost.Low, p.MajorityCost.High)
		atLeast(t, "the least gain", p.WorstServedGain.Low, 0.1)
	})
	t.Run("no gain is claimed where the ratings show no camp", func(t *testing.T) {
		random := rand.New(rand.NewPCG(1, 2))
		p := tradeOf(t, m, altered(unseen, func(_ int, item *data.Item) {
			for j, a := range random.Perm(len(persons))[:len(item.Ratings)] {
				item.Ratings[j].Annotator = persons[a].Name
			}
		}), "bridging")
		within(t, "the least gain", p.WorstServedGain.Low, -2, 0)
	})
	t.Run("groups judge the other rules", func(t *testing.T) {
		grouped := altered(unseen, func(_ int, item *data.Item) {
			for j := range item.Ratings {
				item.Ratings[j].Group = []string{"odd", "even"}[item.Ratings[j].Annotator[6]%2]
			}
		})
		if a, b := tradeOf(t, m, grouped, "quantile=0.1").Sides, tradeOf(t, m, grouped, "bridging").Sides; a != model.SidesGroups || b != model.SidesCamps {
			t.Errorf("the sides are %s and %s", a, b)
		}
	})
	t.Run("raters stand in where nobody's camp shows", func(t *testing.T) {
		for name, annotator := range map[string]func(item, j int) string{
			"no names":        func(int, int) string { return "" },
			"one prompt each": func(item, j int) string { return string(rune(1000 + item/candidates*3 + j)) },
		} {
			p := tradeOf(t, m, altered(unseen, func(i int, item *data.Item) {
				for j := range item.Ratings {
					item.Ratings[j].Annotator = annotator(i, j)
				}
			}), "bridging")
			if p.Sides != model.SidesRaters || !p.WorstServedGain.Defined() {
				t.Errorf("with %s, the figures are %+v", name, p)
			}
		}
	})
}

func TestBridgingIsMeasuredForViewsWithoutCampsWhereLowerIsBetter(t *testing.T) {
	config := simulate.Config{Items: 6000, PerPrompt: candidates, Ratings: 5, Dim: 12}
	panel, _ := simulate.People(config, simulate.Crowd{People: 60, Habits: 1, Cloud: true, Fifths: 2})
	seen, unseen := cut(panel, 1200)
	m := fit(t, seen, train.Options{Epochs: 25, LowerIsBetter: true})
	p := tradeOf(t, m, unseen, "bridging")
	if p.Sides != model.SidesViewpoints || p.CampGains != nil {
		t.Fatalf("the figures are %+v", p)
	}
	within(t, "the average person's true cost", trueGain(t, m, unseen, 0), p.MajorityCost.Low, p.MajorityCost.High)
	atLeast(t, "the least gain", p.WorstServedGain.Low, 0)
	atLeast(t, "how much higher the worst served rates the pick", p.WorstServed.Value-p.Majority.Value, 0)
}

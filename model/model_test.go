package model

import (
	"math"
	"os/exec"
	"strings"
	"testing"

	"pluralrm/internal/fault"
	"pluralrm/internal/head"
)

// byHand returns a model whose embeddings (m, v, s) have the mean m, the variance
// exp(v), half of it among annotators, and the groups a and b at m+s and m-s.
func byHand(card Card) *Model {
	layer := func(bias float32, weights ...float32) head.Linear {
		return head.Linear{Out: 1, In: 3, Weight: weights, Bias: []float32{bias}}
	}
	huge := math.MaxFloat64
	return New(card, "", &head.Head{
		Input:  head.Input{Centre: make([]float32, 3), Scale: []float32{1, 1, 1}},
		Shared: head.Stack(layer(0, 1, 0, 0), layer(0, 0, 1, 0), layer(0, 0, 0, 1)),
		Blocks: map[string]head.Linear{
			head.MeanBlock: layer(0, 1, 0, 0), head.LogVarBlock: layer(0, 0, 1, 0), head.DisagreementBlock: layer(-math.Ln2, 0, 1, 0),
			head.GroupBlock: head.Stack(layer(0, 0, 0, 1), layer(0, 0, 0, -1)),
		},
		Constants: head.Constants{
			Kind: head.KindGaussian, ScoreScale: 1, LogVarBounds: [2]float64{-20, 20}, Groups: []string{"a", "b"}, GroupLogVar: []float64{0, 0},
			Bounds: head.Bounds{Max: head.Signature{Length: 100, Distance: huge, Residual: huge, Share: huge}},
		},
	})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func one(t *testing.T, m *Model, mean, std, shift float64) Prediction {
	return must(m.Predict(t.Context(), []float32{float32(mean), float32(2 * math.Log(std)), float32(shift)}))[0]
}

func near(t *testing.T, what string, got, want float64) {
	t.Helper()
	if !(math.Abs(got-want) < 1e-5) {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

func TestPredict(t *testing.T) {
	m := byHand(Card{})
	p := one(t, m, 3, 2, 0.5)
	near(t, "Mean", p.Mean, 3)
	near(t, "Std", p.Std, 2)
	near(t, "Disagreement", p.Disagreement, math.Sqrt2)
	near(t, "BetweenGroups", p.BetweenGroups, 0.5)
	near(t, "b's mean", p.Groups[1].Mean, 2.5)
	if far := one(t, m, 3e38, 1e100, 0); p.Unfamiliar || !far.Unfamiliar || math.IsInf(far.Mean+far.Std, 0) {
		t.Errorf("an ordinary embedding gives %+v, and a huge one %+v", p, far)
	}
	for _, embeddings := range [][]float32{{1, 2}, {1, 2, float32(math.NaN())}, {1, 2, float32(math.Inf(1))}} {
		if _, err := m.Predict(t.Context(), embeddings); !fault.IsBad(err) {
			t.Errorf("%v gives the error %v", embeddings, err)
		}
	}
}

func TestACauseIsNamedOnlyWithEvidence(t *testing.T) {
	shown := Check{Shown: true}
	all := Evidence{Groups: shown, Individuals: shown, DividesGroups: shown}
	for _, c := range []struct {
		evidence   Evidence
		std, shift float64
		cause      Cause
		divides    bool
	}{
		{all, 1, 0.2, "", false},
		{all, 1, 0.6, "", true},
		{all, 2, 1.01, CauseGroups, true}, // disagreement² is 2
		{all, 2, 0.99, CauseIndividuals, true},
		{Evidence{Individuals: shown}, 2, 1.01, CauseUnknown, false},
		{Evidence{Groups: shown}, 2, 0.99, CauseUnknown, false},
	} {
		p := one(t, byHand(Card{Evidence: c.evidence, Thresholds: Thresholds{Contested: 1, DividesGroups: 0.5}}), 3, c.std, c.shift)
		if p.ContestedBy != c.cause || p.Contested != (c.cause != "") || p.DividesGroups != c.divides {
			t.Errorf("%+v gives %+v", c, p)
		}
	}
}

func TestAnAudienceIsAMixture(t *testing.T) {
	m := byHand(Card{})
	p := one(t, m, 3, 2, 1)
	mixed := m.For(p, must(m.Audience(map[string]float64{"a": 3, "b": 1})))
	near(t, "the mean", mixed.Mean, 0.75*4+0.25*2)
	near(t, "the variance", mixed.Std*mixed.Std, 4+0.75*0.25*2*2)
	near(t, "the pooled head's mean", m.For(p, must(m.Audience(map[string]float64{"": 1}))).Mean, 3)
	if _, err := m.Audience(map[string]float64{"a": 1, "c": 1}); !fault.IsBad(err) {
		t.Errorf("an unknown group gives the error %v", err)
	}
	for _, weight := range []float64{0, -1, math.NaN(), math.Inf(1)} {
		if _, err := m.Audience(map[string]float64{"a": weight}); !fault.IsBad(err) {
			t.Errorf("the weight %v gives the error %v", weight, err)
		}
	}
}

func TestRewardsHonourTheDirection(t *testing.T) {
	const z = 1.2815515655
	for rule, want := range map[string][2]float64{"mean": {3, -3}, "quantile=0.1": {3 - 2*z, -3 - 2*z}, "worst-group": {2, -4}} {
		for i, lower := range []bool{false, true} {
			m := byHand(Card{LowerIsBetter: lower})
			near(t, rule, m.Reward(one(t, m, 3, 2, 1), Audience{}, must(ParseRule(rule))), want[i])
		}
	}
	m := byHand(Card{LowerIsBetter: true})
	near(t, "the lower item's share of votes", m.Prefer(one(t, m, 1, 3, 0), one(t, m, 6, 4, 0)), 0.8413447) // one standard deviation
}

func TestAPromptBlendsRatingsWithPredictionsByTheirNumber(t *testing.T) {
	tally := byHand(Card{Thresholds: Thresholds{PriorRatings: new(2.0), Prompt: 3, RatedPrompt: 4}}).Tally()
	tally.Add("unrated", Prediction{Disagreement: 3}, nil)
	tally.Add("rated", Prediction{Disagreement: 1}, []float64{0, 5, 10})
	tally.Add("unrated", Prediction{Disagreement: 4}, []float64{7})
	rated, unrated := tally.Prompts()[0], tally.Prompts()[1]
	near(t, "the blend", rated.Disagreement, math.Sqrt((2*1+2*25)/4.0))
	near(t, "the observed", *rated.Observed, 5)
	near(t, "the root mean square", unrated.Disagreement, math.Sqrt(12.5))
	if rated.Basis != Blended || rated.Contested || unrated.Basis != Predicted || !unrated.Contested || unrated.Observed != nil {
		t.Errorf("got %+v and %+v", rated, unrated)
	}
}

func TestScoringLinksNeitherGorgoniaNorArrow(t *testing.T) {
	linked := string(must(exec.Command("go", "list", "-deps", ".", "../checkpoints").Output()))
	if !strings.Contains(linked, "pluralrm/internal/kernel") || strings.Contains(linked, "gorgonia") || strings.Contains(linked, "apache/arrow") {
		t.Errorf("a program that scores links:\n%s", linked)
	}
}

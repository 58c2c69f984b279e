package scoring

import (
	"math"
	"testing"

	"pluralrm/internal/head"
	"pluralrm/model"
)

func TestFloorIsTheDocumentedOne(t *testing.T) {
	const z = 1.2815515655446004 // of 0.9
	for _, c := range []struct {
		min, max      float64
		lowerIsBetter bool
		rule          string
		want          float64
	}{
		{1, 5, false, "mean", -3},
		{1, 5, false, "worst-group", -3},
		{1, 5, false, "quantile=0.1", -3 - 4*z},
		{1, 5, false, "quantile=0.9", -3},
		{1, 5, true, "mean", -9},
		{1, 5, true, "quantile=0.1", -9 - 4*z},
		{0, 0, false, "mean", -15},
	} {
		base := toy(0, c.lowerIsBetter)
		own, card := new(*head.Of(base)), base.Card()
		card.Scale = model.Scale{Min: c.min, Max: c.max}
		if got := model.New(card, "", own).Floor(model.Audience{}, must(model.ParseRule(c.rule))); math.Abs(got-c.want) > 1e-9 {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestUnfamiliarAndVetoedRowsLoseTheirReward(t *testing.T) {
	rows := rowsOf(3, 9, 500, 9, 4, 0, 500, 0) // plain, unfamiliar, vetoed, both
	for policy, want := range map[string]string{
		"keep": "3.0 500.0 -15.0 -15.0",
		"last": "3.0 -15.0 -15.0 -15.0",
		"0":    "3.0 0.0 -15.0 -15.0",
		"-99":  "3.0 -99.0 -15.0 -99.0",
	} {
		s := must(New(toy(0, false), Options{RewardOptions: model.RewardOptions{Unfamiliar: must(ParseUnfamiliar(policy)), Veto: toy(1, false), VetoThreshold: 1}}))
		expect(t, must(s.Score(t.Context(), rows)).WithRewards(), map[string]string{"reward": want, "mean": "3.0 500.0 4.0 500.0"})
	}
}

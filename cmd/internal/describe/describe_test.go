package describe

import (
	"math"
	"strings"
	"testing"

	"pluralrm/eval"
	"pluralrm/model"
)

func within(value, low, high float64) model.Figure {
	return model.Figure{Value: value, Low: low, High: high}
}

func TestVerdictClaimsOnlyWhatTheIntervalsShow(t *testing.T) {
	undefined := model.Figure{Value: math.NaN(), Reason: "of a reason"}
	for _, c := range []struct {
		finding int
		edit    func(*model.Quality)
		answer  string
		trust   Trust
	}{
		{0, func(*model.Quality) {}, "Yes, 25% less error", Good},
		{0, func(q *model.Quality) { q.RMSE.Value = 1.1 }, "Yes", Good},
		{0, func(q *model.Quality) { q.Gain.Low = -0.01 }, "No", Poor},
		{0, func(q *model.Quality) { q.Gain = undefined }, "Not known", Unmeasured},
		{1, func(*model.Quality) {}, "Yes, 60% right, against 25% by chance", Good},
		{1, func(q *model.Quality) { q.Flags.Precision.Low = 0.2 }, "No", Poor},
		{3, func(q *model.Quality) { q.Comparisons = &model.ComparisonQuality{Accuracy: within(0.7, 0.6, 0.8)} }, "Yes, 70% of pairs right", Good},
		{3, func(q *model.Quality) { q.Junk = &model.JunkQuality{Wins: model.Figure{Value: 0.2}} }, "No", Poor},
		{2, func(*model.Quality) {}, "30% groups, 70% individuals", Informative},
		{2, func(q *model.Quality) { q.Groups.BetweenShare = within(0.02, -0.01, 0.05) }, "Individuals", Informative},
		{2, func(q *model.Quality) { q.Groups.BetweenShare = within(0.3, -0.1, 0.7) }, "Too few prompts to tell", Unmeasured},
		{2, func(q *model.Quality) { q.Groups.BetweenShare = undefined }, "Not known", Unmeasured},
		{2, func(q *model.Quality) { q.Groups = nil }, "No groups to compare", Unmeasured},
	} {
		q := &model.Quality{
			Gain: within(0.2, 0.1, 0.3), RMSE: model.Figure{Value: 0.75}, ConstantRMSE: model.Figure{Value: 1},
			Flags:  model.FlagQuality{Share: 0.1, AUROC: within(0.7, 0.6, 0.8), Precision: within(0.6, 0.5, 0.7), Chance: model.Figure{Value: 0.25}},
			Groups: &model.GroupQuality{BetweenShare: within(0.3, 0.2, 0.4)},
		}
		c.edit(q)
		if f := Verdict(eval.Judge(q), q, nil)[c.finding]; f.Answer != c.answer || f.Trust != c.trust || len(f.Sentences) == 0 {
			t.Errorf("got %+v, want %q (%s)", f, c.answer, c.trust)
		}
	}
}

func TestCoverage(t *testing.T) {
	card := model.Card{Data: model.Data{Groups: map[string]int{"big": 1200, "thin": 30, "tiny": 2}, Languages: map[string]int{"en": 100, "hi": 99}}}
	in := Setting{Withheld: map[string]bool{"tiny": true}, Groups: map[string]int{"big": 5, "new": 7}, Languages: map[string]int{"ar": 3, "en": 1}}
	var rows []string
	for _, row := range coverage(card, in).Rows {
		rows = append(rows, strings.TrimSpace(strings.Join(row, ": ")))
	}
	const want = `groups (ratings): big (1,200)
with fewer than 200 ratings: thin (30)
too small to name: 1
in this data, but not trained on: new (7)
languages (items): en (100)
with fewer than 100 items: hi (99)
in this data, but not trained on: ar (3)`
	if got := strings.Join(rows, "\n"); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestSentencesWrapBetweenWords(t *testing.T) {
	for width, want := range map[int]string{-4: "one two three", 14: "one two three", 8: "one two \n    three", 2: "one \n    two \n    three"} {
		if got := wrap("one two three", width); got != want {
			t.Errorf("at width %d got %q, want %q", width, got, want)
		}
	}
}

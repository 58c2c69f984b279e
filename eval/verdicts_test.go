package eval

import (
	"math"
	"strings"
	"testing"

	"pluralrm/model"
)

func within(value, low, high float64) model.Figure {
	return model.Figure{Value: value, Low: low, High: high}
}

// passing returns a quality whose verdicts are all yes.
func passing() *model.Quality {
	return &model.Quality{
		Gain: within(0.2, 0.1, 0.3), RMSE: model.Figure{Value: 0.75}, ConstantRMSE: model.Figure{Value: 1},
		Flags: model.FlagQuality{AUROC: within(0.7, 0.6, 0.8), Precision: within(0.6, 0.5, 0.7), Chance: model.Figure{Value: 0.25}},
		Picks: &model.PickQuality{Longer: within(0.6, 0.55, 0.65), Rules: []model.RulePicks{{Accuracy: within(0.7, 0.65, 0.75), OverLonger: within(0.1, 0.05, 0.15)}}},
		Junk: &model.JunkQuality{Wins: model.Figure{Value: 0.05}, Floored: model.Figure{Value: 0.05}, Kinds: []model.JunkKind{
			{Kind: "empty"}, {Kind: "swapped", Wins: 0.1}, {Kind: "copied", Wins: 0.3},
		}},
	}
}

func TestVerdictsClaimOnlyWhatTheFiguresShow(t *testing.T) {
	type quality = *model.Quality
	undefined := model.Figure{Value: math.NaN(), Reason: "of a reason"}
	for _, c := range []struct {
		name   string
		edit   func(quality)
		want   model.Answer
		reason string
	}{
		{"predicts", func(quality) {}, model.Yes, "mean rating is 0.75"},
		{"predicts", func(q quality) { q.RMSE.Value = 1.1 }, model.Yes, "but not their mean"},
		{"predicts", func(q quality) { q.Gain.Low = -0.01 }, model.No, "not shown"},
		{"predicts", func(q quality) { q.Gain = within(-0.2, -0.3, -0.1) }, model.No, "worse"},
		{"predicts", func(q quality) { q.Ordinal = &model.OrdinalQuality{Gain: within(0, -0.1, 0.1)} }, model.No, "not shown"},
		{"predicts", func(q quality) { q.Gain = model.Figure{Value: 3} }, model.Unknown, "too few prompts"},
		{"predicts", func(q quality) { q.Gain = model.Figure{} }, model.No, "is the constant baseline"},
		{"predicts", func(q quality) { q.Gain = undefined }, model.Unknown, "of a reason"},
		{"picks", func(quality) {}, model.Yes, "the longer one gets 60%."},
		{"picks", func(q quality) { q.Picks.Rules[0].OverLonger.Low = -0.01 }, model.Yes, "not shown to beat choosing by length"},
		{"picks", func(q quality) { q.Picks.Longer = within(0.3, 0.25, 0.35) }, model.Yes, "the shorter one gets 70%. It is not shown to beat choosing by length"},
		{"picks", func(q quality) { q.Picks.Rules[0].Accuracy = within(0.55, 0.49, 0.61) }, model.No, "55% (49% to 61%)"},
		{"picks", func(q quality) { q.Picks.Rules[0].Accuracy = within(0.65, 0.4, 0.9) }, model.Unknown, "too few prompts"},
		{"picks", func(q quality) { q.Picks.Rules[0].Accuracy = model.Figure{Value: 1} }, model.Unknown, "Fewer than five"},
		{"picks", func(q quality) { q.Picks = nil }, model.Unknown, "No prompt"},
		{"picks", func(q quality) {
			q.Picks, q.Comparisons = nil, &model.ComparisonQuality{Accuracy: within(0.7, 0.6, 0.8)}
		}, model.Yes, "voted on"},
		{"picks", func(q quality) { q.Classes = &model.ClassQuality{} }, model.Unknown, "no reward"},
		{"flags", func(quality) {}, model.Yes, "60% (50% to 70%)"},
		{"flags", func(q quality) { q.Flags.Precision.Low = 0.2 }, model.No, "Chance gets 25%"},
		{"flags", func(q quality) { q.Flags.AUROC.Low = 0.45 }, model.No, "over all items"},
		{"flags", func(q quality) { q.Flags.Precision = undefined }, model.Unknown, "flags none"},
		{"flags", func(q quality) { q.Flags.Precision, q.Flags.AUROC = undefined, within(0.5, 0.5, 0.5) }, model.No, "flags no item"},
		{"flags", func(q quality) { q.Comparisons = &model.ComparisonQuality{} }, model.Unknown, "votes on pairs"},
		{"resists_junk", func(quality) {}, model.Yes, "5.0%"},
		{"resists_junk", func(q quality) { q.Junk.Wins.Value = 0.051 }, model.No, "copied (30%), swapped (10%)."},
		{"resists_junk", func(q quality) { q.Junk.Floored.Value = 0.051 }, model.No, "5.1% of real ones"},
		{"resists_junk", func(q quality) { q.Junk.Wins = undefined }, model.Unknown, "of a reason"},
		{"resists_junk", func(q quality) { q.Junk = nil }, model.Unknown, "no corrupted copies"},
	} {
		q := passing()
		c.edit(q)
		verdicts := Judge(q)
		if v := verdicts.Named(c.name); v.Value != c.want || !strings.Contains(v.Reason, c.reason) || v.Value == model.No && v.Next == "" {
			t.Errorf("%s is %+v, want %s for %q", c.name, *v, c.want, c.reason)
		}
	}
}

func TestAttributesAreAsGoodAsTheWorst(t *testing.T) {
	poor, blind := passing(), passing()
	poor.Picks.Rules[0].Accuracy = within(0.5, 0.45, 0.55)
	blind.Picks, blind.Junk = nil, nil
	names, each := []string{"good", "poor", "blind"}, []model.Verdicts{Judge(passing()), Judge(poor), Judge(blind)}
	v := judgeAttributes(names, each, nil)
	if v.Predicts.Value != model.Yes || v.Picks.Value != model.No || !strings.HasPrefix(v.Picks.Reason, "For poor:") || v.ResistsJunk.Value != model.Unknown {
		t.Errorf("got %+v", v)
	}
	if v := judgeAttributes(names, each, passing().Picks); v.Picks.Value != model.Yes {
		t.Errorf("the weighted reward picks well, and got %+v", v.Picks)
	}
}

package describe

import (
	"cmp"
	"fmt"
	"math"

	"pluralrm/annotators/agreement"
	"pluralrm/eval"
	"pluralrm/internal/seq"
)

// Against lays out a comparison of this model with another.
func Against(c *eval.Comparison, this, other string) []Section {
	var sections []Section
	if c.NLL != nil {
		sections = append(sections, pairedFigures(c, this, other))
	}
	if p := c.Picks; p != nil && p.Accuracy.Model.Defined() {
		sections = append(sections, pairedPicks(p))
	}
	if len(c.Groups) > 0 {
		s := Section{Title: "NLL of the predictions for each group, starting where this model loses most", Header: []string{"group", "ratings", "this", "other", "difference", ""}}
		for _, g := range highest(&s, c.Groups, func(g eval.GroupComparison) float64 { return g.NLL.Difference.Value }) {
			s.row(append([]string{g.Group, Count(g.Ratings, "")}, pairedCells(&g.NLL, -1)...)...)
		}
		sections = append(sections, s)
	}
	return append(sections, changedFlags(c))
}

func pairedFigures(c *eval.Comparison, this, other string) Section {
	things := "rating"
	if c.Accuracy != nil {
		things = "vote"
	}
	s := Section{
		Title:  fmt.Sprintf("%s against %s, on %s and %s", this, other, Count(c.Items, "item"), Count(c.Ratings, things)),
		Header: []string{"", "this", "other", "difference", ""},
	}
	switch d := cmp.Or(c.LogLoss, c.NLL).Difference; {
	case !d.HasInterval() && d.Value != 0:
		s.say("There are too few prompts to tell which predicts the %ss better.", things)
	case below(d, 0):
		s.say("This model predicts the %ss better.", things)
	case above(d, 0):
		s.say("The other model predicts the %ss better.", things)
	default:
		s.say("Neither model is shown to predict the %ss better.", things)
	}
	if len(c.Groups) > 0 {
		s.say("That is for their predictions for everybody. Those for each group are compared below.")
	}
	if c.Overlap.Value > 0 || c.OtherOverlap.Value > 0 {
		s.say("This model was trained on %s of the given items, and the other on %s. A model's predictions for its own training items are cross-validated.",
			Percent(c.Overlap), Percent(c.OtherOverlap))
	}
	if c.LeftOut > 0 {
		s.say("These figures leave out %s for which one of the models has no such prediction.", Count(c.LeftOut, "item"))
	}
	sampled := "prompts"
	if c.Sample == agreement.OverPeople {
		sampled = "prompts and, for losses, annotators"
	}
	s.say("NLL is the negative log-likelihood. %s They allow for the sample of %s, but not for the training seed.", intervals, sampled)
	for _, f := range []struct {
		name   string
		paired *eval.Paired
		better float64
	}{
		{"NLL per " + things, c.NLL, -1}, {"log loss over levels", c.LogLoss, -1}, {"RMSE of item means", c.RMSE, -1},
		{"Spearman of item means", c.Spearman, 1}, {"AUROC of predicted disagreement", c.AUROC, 1}, {"accuracy", c.Accuracy, 1},
	} {
		if f.paired != nil {
			s.row(append([]string{f.name}, pairedCells(f.paired, f.better)...)...)
		}
	}
	return s
}

func pairedPicks(p *eval.PickComparison) Section {
	s := Section{Title: fmt.Sprintf("Pairs of responses to one prompt that are ordered as people did, in %s", Count(p.Prompts, "prompt"))}
	s.row("this", Figure(p.Accuracy.Model))
	s.row("other", Figure(p.Accuracy.Other))
	s.row(append([]string{"difference"}, pairedCells(&p.Accuracy, 1)[2:]...)...)
	if p.Longer.Defined() {
		s.row("taking the longer one", Figure(p.Longer))
	}
	s.row("chance", Figure(p.Chance))
	return s
}

// pairedCells ends in a verdict, for a figure that is better in the direction of that sign.
func pairedCells(p *eval.Paired, better float64) []string {
	verdict := ""
	if d := p.Difference; above(d, 0) || below(d, 0) {
		verdict = map[bool]string{true: "better", false: "worse"}[d.Value*better > 0]
	}
	return []string{number(p.Model.Value), number(p.Other.Value), Spell(p.Difference, func(x float64) string { return fmt.Sprintf("%+.4f", x) }), verdict}
}

func changedFlags(c *eval.Comparison) Section {
	s := Section{Title: "Items that only one of the models flags as contested"}
	if len(c.Changed) == 0 {
		s.say("There are none.")
		return s
	}
	raised := seq.Count(c.Changed, func(f eval.ChangedFlag) bool { return f.Contested })
	s.say("Only this model flags %s, and only the other %s. The largest changes come first.", Count(raised, "item"), Count(len(c.Changed)-raised, ""))
	s.Header = []string{"id", "flagged by", "this model's disagreement", "the other's"}
	for _, f := range highest(&s, c.Changed, func(f eval.ChangedFlag) float64 { return math.Abs(f.Disagreement - f.OtherDisagreement) }) {
		s.row(f.ID, map[bool]string{true: "this", false: "other"}[f.Contested], number(f.Disagreement), number(f.OtherDisagreement))
	}
	return s
}

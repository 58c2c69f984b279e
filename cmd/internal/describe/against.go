package describe

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"pluralrm/annotators/agreement"
	"pluralrm/eval"
	"pluralrm/model"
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
		s := Section{Title: "NLL of each group under its own head, greatest loss first", Header: []string{"group", "ratings", "this", "other", "difference", ""}}
		groups := slices.SortedStableFunc(slices.Values(c.Groups), func(a, b eval.GroupComparison) int {
			return cmp.Compare(b.NLL.Difference.Value, a.NLL.Difference.Value)
		})
		for _, g := range groups[:min(len(groups), listedGroups)] {
			s.row(append([]string{g.Group, Count(g.Ratings, "")}, pairedCells(&g.NLL, -1)...)...)
		}
		if len(groups) > listedGroups {
			s.say("The first %d of %d; --json has them all.", listedGroups, len(groups))
		}
		sections = append(sections, s)
	}
	return append(sections, changedFlags(c))
}

func pairedFigures(c *eval.Comparison, this, other string) Section {
	things, loss := "rating", "NLL per rating"
	if c.Accuracy != nil {
		things, loss = "vote", "log loss per vote"
	}
	s := Section{
		Title:  fmt.Sprintf("%s against %s, on %s and %s (95%% intervals)", this, other, Count(c.Items, "item"), Count(c.Ratings, things)),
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
		s.say("That is for the pooled heads; the groups' own are compared below.")
	}
	if c.Overlap.Value > 0 || c.OtherOverlap.Value > 0 {
		s.say("This model was trained on %s of the given items, and the other on %s. A model's training items are predicted by the fold model that held them out.",
			Percent(c.Overlap), Percent(c.OtherOverlap))
	}
	if c.LeftOut > 0 {
		s.say("These figures leave out %s for which one of the models has no such prediction.", Count(c.LeftOut, "item"))
	}
	if c.Sample == agreement.OverPeople {
		s.say("Intervals of losses are over prompts and annotators. None allows for the luck of a training seed.")
	} else {
		s.say("Intervals are over prompts. They take the annotators, and the luck of each training seed, as given.")
	}
	for _, f := range []struct {
		name   string
		paired *eval.Paired
		better float64
	}{
		{loss, c.NLL, -1}, {"log loss over levels", c.LogLoss, -1}, {"RMSE of item means", c.RMSE, -1},
		{"Spearman of item means", c.Spearman, 1}, {"contested AUROC", c.AUROC, 1}, {"accuracy", c.Accuracy, 1},
	} {
		if f.paired != nil {
			s.row(append([]string{f.name}, pairedCells(f.paired, f.better)...)...)
		}
	}
	return s
}

func pairedPicks(p *eval.PickComparison) Section {
	s := Section{Title: fmt.Sprintf("Pairs within a prompt that are ordered as people did, in %s", Count(p.Prompts, "prompt"))}
	s.row("this", Figure(p.Accuracy.Model))
	s.row("other", Figure(p.Accuracy.Other))
	s.row(append([]string{"difference"}, pairedCells(&p.Accuracy, 1)[2:]...)...)
	if p.Longer.Defined() {
		s.row("the longer one wins", Figure(p.Longer))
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
	return []string{number(p.Model.Value), number(p.Other.Value), difference(p.Difference), verdict}
}

func difference(f model.Figure) string {
	return spell(f, func(x float64) string { return fmt.Sprintf("%+.4f", x) })
}

func changedFlags(c *eval.Comparison) Section {
	s := Section{Title: "Items whose contested flag changed"}
	if len(c.Changed) == 0 {
		s.say("None.")
		return s
	}
	raised := 0
	for _, f := range c.Changed {
		if f.Contested {
			raised++
		}
	}
	s.say("Only this model flags %s, and only the other %s.", Count(raised, "item"), Count(len(c.Changed)-raised, ""))
	changed := slices.SortedStableFunc(slices.Values(c.Changed), func(a, b eval.ChangedFlag) int {
		return cmp.Compare(math.Abs(b.Disagreement-b.OtherDisagreement), math.Abs(a.Disagreement-a.OtherDisagreement))
	})
	if len(changed) > listedGroups {
		s.say("These %d moved most; --json has them all.", listedGroups)
	}
	s.Header = []string{"id", "flagged by", "this disagreement", "the other's"}
	for _, f := range changed[:min(len(changed), listedGroups)] {
		s.row(f.ID, map[bool]string{true: "this", false: "other"}[f.Contested], number(f.Disagreement), number(f.OtherDisagreement))
	}
	return s
}

package describe

import (
	"cmp"
	"fmt"
	"slices"

	"pluralrm/model"
)

// listedGroups is the most groups that a table lists.
const listedGroups = 12

func unit(q *model.Quality) string {
	if q.Comparisons != nil {
		return "vote"
	}
	return "rating"
}

// Quality lays out every figure. The qualifier, such as "held-out ", goes before "items".
func Quality(q *model.Quality, qualifier string) []Section {
	var sections []Section
	if q.Classes != nil {
		sections = classes(q, qualifier)
	} else {
		sections = slices.Concat(pooledAndGroups(q, qualifier), individuals(q), picks(q.Picks), length(q.Length), Junk(q.Junk))
	}
	sections[0].Sentences = append(sections[0].Sentences, TrainedOn(q)...)
	return sections
}

// TrainedOn says what became of the items that the model was trained on, if there were any.
func TrainedOn(q *model.Quality) (sentences []string) {
	if q.CrossValidated > 0 {
		sentences = append(sentences, fmt.Sprintf("The model was trained on %s here. Each is predicted by the fold model that held it out (cross-validation).", Count(q.CrossValidated, "item")))
	}
	if q.LeftOut > 0 {
		sentences = append(sentences, fmt.Sprintf("These figures leave out %s that the model was trained on and has no cross-validated prediction for.", Count(q.LeftOut, "item")))
	}
	return sentences
}

func pooledAndGroups(q *model.Quality, qualifier string) []Section {
	fit := Section{
		Title:  fmt.Sprintf("Fit on %s and %s (95%% intervals)", Count(q.Items, qualifier+"item"), Count(q.Ratings, unit(q))),
		Header: []string{"", "model", "constant"},
	}
	if c := q.Comparisons; c != nil {
		fit.row("log loss per vote", Figure(q.NLL), Figure(q.ConstantNLL))
		fit.row("gain over the constant", Figure(q.Gain))
		fit.row("accuracy on "+Count(c.Pairs, "pair"), Figure(c.Accuracy), "0.500")
		fit.row("AUROC for split votes", Figure(c.SplitAUROC), "0.500")
		if q.Groups == nil {
			return []Section{fit}
		}
		return append([]Section{fit}, groupQuality(q.Groups)...)
	}
	fit.row("NLL per rating", Figure(q.NLL), Figure(q.ConstantNLL))
	fit.row("gain over the constant", Figure(q.Gain))
	fit.row("RMSE of item means", Figure(q.RMSE), Figure(q.ConstantRMSE))
	fit.row("Spearman of item means", Figure(q.Spearman))
	fit.row("50/80/95% intervals cover", fmt.Sprintf("%s / %s / %s", Percent(q.Coverage50), Percent(q.Coverage80), Percent(q.Coverage95)))
	if o := q.Ordinal; o != nil {
		fit.row("log loss over levels", Figure(o.LogLoss), Figure(o.ConstantLogLoss))
		fit.row("Wasserstein distance", Figure(o.Wasserstein), Figure(o.ConstantWasserstein))
		fit.row("calibration error", Figure(o.CalibrationError))
	}
	fit.row("unfamiliar items", percent(q.Unfamiliar))

	flags, f := Section{Title: "Finding the quarter of items that annotators disagree on most"}, q.Flags
	if f.AUROC.Defined() {
		flags.Header = []string{"", "model", "from the mean alone", "chance"}
		flags.row("contested AUROC", Figure(f.AUROC), Figure(f.MeanOnlyAUROC), "0.500")
		if f.Precision.Defined() {
			flags.row("precision of the flags", Percent(f.Precision), Percent(f.MeanOnlyPrecision), Percent(f.Chance))
		}
		flags.row("items flagged", percent(f.Share))
		flags.row("predicted/observed variance", Figure(q.VarianceRatio))
	} else {
		flags.say("This cannot be measured: %s.", f.AUROC.Reason)
	}
	if q.Groups == nil {
		return []Section{fit, flags}
	}
	return append([]Section{fit, flags}, groupQuality(q.Groups)...)
}

// WorstServed labels the row that names that group.
const WorstServed = "worst served"

func groupQuality(g *model.GroupQuality) []Section {
	overall := Section{Title: "Groups"}
	overall.say("%s", knowsWhere(g))
	overall.row("share of disagreement between groups", Percent(g.BetweenShare))
	overall.row("NLL gain of group heads over pooled", Figure(g.Gain))
	overall.row("predicted against observed variation", Figure(g.Where))
	if g.WorstServed != "" {
		overall.row(WorstServed, g.WorstServed)
	} else if len(g.Groups) > 1 {
		overall.row(WorstServed, "none beyond chance")
	}
	if g.P.Value > 0.05 {
		overall.say("These annotators differ as much when they are dealt into groups at random (p = %.2f).", g.P.Value)
	}
	overall.say("%s", Sample(g.Sample))
	if len(g.Groups) == 0 {
		return []Section{overall}
	}
	each := Section{Title: "Each group, highest NLL first", Header: []string{"group", "ratings", "NLL", "pooled NLL", "RMSE", "bias"}}
	groups := slices.SortedStableFunc(slices.Values(g.Groups), func(a, b model.GroupFigures) int { return cmp.Compare(b.NLL, a.NLL) })
	for _, f := range groups[:min(len(groups), listedGroups)] {
		each.row(f.Group, Count(f.Ratings, ""), number(f.NLL), number(f.PooledNLL), number(f.RMSE), number(f.Bias))
	}
	if len(groups) > listedGroups {
		each.say("The first %d of %d; eval and inspect print them all with --json.", listedGroups, len(groups))
	}
	return []Section{overall, each}
}

// KnowsWhere reports whether a model has shown that it knows on which items groups differ.
func KnowsWhere(g *model.GroupQuality) bool { return g != nil && above(g.Where, 0) }

func knowsWhere(g *model.GroupQuality) string {
	if !g.Where.Defined() && above(g.Gain, 0) {
		return "The groups' own heads beat the pooled one."
	}
	if KnowsWhere(g) {
		return "The model knows something of where groups differ."
	}
	return "The model has not shown that it knows where groups differ."
}

// Summary is the few lines that end a training run.
func Summary(card model.Card) []Section {
	d, q := card.Data, card.HeldOut
	switch {
	case card.Attributes != nil:
		return heldOutAttributes(card)
	case q != nil && q.Classes != nil:
		return classes(q, "held-out ")
	}
	things := "rating"
	if traits(card).Votes {
		things = "vote"
	}
	s := Section{Title: fmt.Sprintf("Trained on %s of %s in %s", Count(d.Ratings, things), Count(d.Items-d.Unrated, "item"), Count(d.Prompts, "prompt"))}
	if q != nil {
		s.Title += "; held out, with 95% intervals:"
		loss, constant, gain, name := q.NLL, q.ConstantNLL, q.Gain, "NLL per "+things
		if o := q.Ordinal; o != nil {
			loss, constant, gain, name = o.LogLoss, o.ConstantLogLoss, o.Gain, "log loss per rating"
		}
		s.row(name, fmt.Sprintf("%s against %s for a constant; gain %s", number(loss.Value), number(constant.Value), Figure(gain)))
		if c := q.Comparisons; c != nil {
			s.row("accuracy", Figure(c.Accuracy))
			s.row("split-vote AUROC", Figure(c.SplitAUROC))
		} else {
			s.row("Spearman", Figure(q.Spearman))
		}
		if p := q.Picks; p != nil && p.Rules[0].Accuracy.HasInterval() {
			s.row("pairs within a prompt", fmt.Sprintf("%s ordered as people did; %s", Percent(p.Rules[0].Accuracy), pairBaselines(p.Chance, p.Longer)))
		}
		if f := q.Flags; f.AUROC.Defined() {
			s.row("contested AUROC", fmt.Sprintf("%s; from the mean alone %s", Figure(f.AUROC), number(f.MeanOnlyAUROC.Value)))
		}
		if f := q.Flags; f.Precision.Defined() {
			s.row("flag precision", fmt.Sprintf("%s; from the mean alone %s, by chance %s",
				Percent(f.Precision), percent(f.MeanOnlyPrecision.Value), percent(f.Chance.Value)))
		}
		if j := q.Junk; j != nil && j.Wins.Defined() {
			s.row("junk", fmt.Sprintf("%s of %s beat the median real response; %s of real ones get the floor",
				tenths(j.Wins.Value), Count(j.Copies, "corrupted response"), tenths(j.Floored.Value)))
		}
		if g := q.Groups; g != nil && g.Gain.Defined() {
			s.row(Count(len(d.Groups), "group"), "their own heads gain "+Figure(g.Gain))
			if g.BetweenShare.Defined() {
				s.row("", Percent(g.BetweenShare)+" of disagreement lies between them")
			}
		}
	}
	summarisePeople(&s, card)
	flagged := Count(d.ContestedPrompts, "contested prompt")
	if d.DividingPrompts > 0 {
		flagged += fmt.Sprintf("; %s that divide groups", Count(d.DividingPrompts, ""))
	}
	if d.ViewpointPrompts > 0 {
		flagged += fmt.Sprintf("; %s that divide viewpoints", Count(d.ViewpointPrompts, ""))
	}
	s.row("flagged", flagged)
	return []Section{s}
}

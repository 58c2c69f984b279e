package describe

import (
	"cmp"
	"fmt"
	"slices"

	"pluralrm/model"
)

// intervals explains the brackets after a figure, where they first appear.
const intervals = "Ranges in brackets are 95% confidence intervals."

// judgement is what annotators gave: a rating, a vote or a label.
func judgement(q *model.Quality) string {
	switch {
	case q.Comparisons != nil:
		return "vote"
	case q.Classes != nil:
		return "label"
	}
	return "rating"
}

// Quality lays out every figure. The qualifier, such as "held-out ", goes before "items".
func Quality(q *model.Quality, qualifier string) []Section {
	return slices.Concat([]Section{fit(q, qualifier)}, flags(q), Groups(q.Groups), individuals(q), Picks(q.Picks), Length(q.Length), Junk(q.Junk))
}

// TrainedOn says what became of the items that the model was trained on, if there were any.
func TrainedOn(q *model.Quality) (sentences []string) {
	if q.CrossValidated > 0 {
		sentences = append(sentences, fmt.Sprintf("The model was trained on %s here. Their predictions are cross-validated: each comes from the fold model that did not see the item.", Count(q.CrossValidated, "item")))
	}
	if q.LeftOut > 0 {
		sentences = append(sentences, fmt.Sprintf("These figures leave out %s that the model was trained on and has no cross-validated prediction for.", Count(q.LeftOut, "item")))
	}
	return sentences
}

// fit sets the predictions for everybody beside the constant baseline's.
func fit(q *model.Quality, qualifier string) Section {
	s := Section{
		Title:     fmt.Sprintf("Fit on %s and %s", Count(q.Items, qualifier+"item"), Count(q.Ratings, judgement(q))),
		Sentences: append([]string{"The constant baseline predicts the same for every item. " + intervals}, TrainedOn(q)...),
		Header:    []string{"", "model", "baseline", ""},
	}
	measure := func(name string, own, baseline model.Figure, meaning string) {
		s.measure(name, own, meaning, number(baseline.Value))
	}
	const calibration = "mean gap between predicted and observed shares"
	measure("NLL per "+judgement(q), q.NLL, q.ConstantNLL, "negative log-likelihood; lower is better")
	s.measure("gain in NLL", q.Gain, "the baseline's NLL minus the model's", "")
	if c := q.Comparisons; c != nil {
		s.measure("accuracy", c.Accuracy, "how often it predicts the majority, on "+Count(c.Pairs, "pair"), "0.500")
		s.measure("AUROC for divided votes", c.SplitAUROC, "for finding pairs in which both sides got a vote", "0.500")
		return s
	}
	if c := q.Classes; c != nil {
		measure("accuracy", c.Accuracy, c.ConstantAccuracy, "how often the likeliest label was the one given")
		s.measure("calibration error", c.CalibrationError, calibration, "")
		return s
	}
	measure("RMSE of item means", q.RMSE, q.ConstantRMSE, "error in an item's mean rating")
	s.measure("Spearman of item means", q.Spearman, "rank correlation with the mean ratings", "")
	if o := q.Ordinal; o != nil {
		measure("log loss over levels", o.LogLoss, o.ConstantLogLoss, "NLL of the predicted share of each rating")
		s.measure("gain in log loss", o.Gain, "the baseline's log loss minus the model's", "")
		measure("Wasserstein distance", o.Wasserstein, o.ConstantWasserstein, "between predicted and observed shares")
		s.measure("calibration error", o.CalibrationError, calibration, "")
	}
	s.row("coverage", fmt.Sprintf("%s / %s / %s", brief(q.Coverage50, percent), brief(q.Coverage80, percent), brief(q.Coverage95, percent)), "", "ratings inside the predicted 50/80/95% intervals, adjusted on a short scale")
	s.row("unfamiliar items", percent(q.Unfamiliar), "", "out of distribution, or taken for junk (corrupted text)")
	return s
}

func flags(q *model.Quality) []Section {
	s, f := Section{Title: "Does it know where annotators disagree?"}, q.Flags
	switch {
	case q.Comparisons != nil:
		return nil
	case !f.AUROC.Defined():
		s.say("This cannot be measured: %s.", f.AUROC.Reason)
		return []Section{s}
	}
	s.say("The task is to find the quarter of the items whose ratings are most divided. The model flags %s of the items as contested.", percent(f.Share))
	s.say("It predicts %s times the variance that was observed among annotators.", Figure(q.VarianceRatio))
	s.Header = []string{"", "model", "chance"}
	s.row("AUROC of predicted disagreement", Figure(f.AUROC), "0.500")
	if f.Precision.Defined() {
		s.row("precision of the contested flag", Percent(f.Precision), Percent(f.Chance))
	}
	if f.MeanOnlyAUROC.Defined() {
		s.say("People tend to disagree most in the middle of a scale, so the last column guesses disagreement from the predicted mean.")
		s.Header = append(s.Header, "from the mean alone")
		for k, guess := range []string{Figure(f.MeanOnlyAUROC), Percent(f.MeanOnlyPrecision)}[:len(s.Rows)] {
			s.Rows[k] = append(s.Rows[k], guess)
		}
	}
	return []Section{s}
}

// Groups lays out the figures of all groups together, and then those of each.
func Groups(g *model.GroupQuality) []Section {
	if g == nil {
		return nil
	}
	overall := Section{Title: "Groups", Sentences: []string{knowsWhere(g)}}
	overall.measure("share between groups", g.BetweenShare, "of the variance among an item's annotators")
	overall.measure("gain in NLL", g.Gain, "from predicting for the annotator's group, not for everybody")
	overall.measure("where groups differ", g.Where, "rank correlation of predicted and observed gaps between groups")
	if g.WorstServed != "" || len(g.Groups) > 1 {
		overall.row("group predicted least well", cmp.Or(g.WorstServed, "none beyond chance"))
	}
	if g.P.Value > 0.05 {
		overall.say("Random groups of these same annotators could differ as much as the real groups do (p = %.2f).", g.P.Value)
	}
	overall.say("%s", Sample(g.Sample))
	if len(g.Groups) == 0 {
		return []Section{overall}
	}
	each := Section{Title: "Each group, highest NLL first", Header: []string{"group", "ratings", "NLL", "pooled NLL", "RMSE", "bias"}}
	each.say("Pooled NLL is that of the prediction for everybody. Bias is the group's mean rating minus its mean prediction.")
	for _, f := range highest(&each, g.Groups, func(f model.GroupFigures) float64 { return f.NLL }) {
		each.row(f.Group, Count(f.Ratings, ""), number(f.NLL), number(f.PooledNLL), number(f.RMSE), number(f.Bias))
	}
	return []Section{overall, each}
}

// KnowsWhere reports whether a model has shown that it knows on which items groups differ.
func KnowsWhere(g *model.GroupQuality) bool { return g != nil && above(g.Where, 0) }

func knowsWhere(g *model.GroupQuality) string {
	if !g.Where.Defined() && above(g.Gain, 0) {
		return "Predicting for each group beats one prediction for everybody."
	}
	if KnowsWhere(g) {
		return "The model knows something of where groups differ: it predicts better than chance on which items they do."
	}
	return "The model is not shown to predict on which items the groups differ."
}

// Summary is the few lines that end a training run. The verdicts, which follow it, have the other figures.
func Summary(card model.Card) []Section {
	d, q, given := card.Data, card.HeldOut, "rating"
	if traits(card).Votes {
		given = "vote"
	} else if card.Labels != nil {
		given = "label"
	}
	s := Section{Title: fmt.Sprintf("Trained on %s of %s in %s", Count(d.Ratings, given), Count(d.Items-d.Unrated, "item"), Count(d.Prompts, "prompt"))}
	if card.Attributes != nil {
		return append([]Section{s}, heldOutAttributes(card)...)
	}
	s.say("The model flags %s as contested, which means that it expects annotators to disagree on them.", Count(d.ContestedPrompts, "prompt"))
	if d.DividingPrompts > 0 {
		s.say("It expects the groups to differ unusually on %s.", Count(d.DividingPrompts, "prompt"))
	}
	if d.ViewpointPrompts > 0 {
		s.say("It expects people with different viewpoints to differ unusually on %s.", Count(d.ViewpointPrompts, "prompt"))
	}
	if q != nil && q.Groups != nil && q.Groups.Gain.Defined() {
		s.say("Knowing which of the %s an annotator is in lowers the negative log-likelihood by %s.", Count(len(d.Groups), "group"), Figure(q.Groups.Gain))
		if share := q.Groups.BetweenShare; share.Defined() {
			s.say("Of the variance among an item's annotators, %s lies between groups.", Percent(share))
		}
	}
	summarisePeople(&s, card)
	if q == nil {
		return []Section{s}
	}
	return []Section{s, fit(q, "held-out ")}
}

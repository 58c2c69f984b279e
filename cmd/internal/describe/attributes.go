package describe

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"pluralrm/eval"
	"pluralrm/internal/seq"
	"pluralrm/model"
)

// Result lays out what eval measured, for a model of the named attributes or of one.
func Result(names []string, r *eval.Result) []Section {
	if names == nil {
		return Quality(r.Quality, "")
	}
	each, consensus := map[string]*model.Quality{}, map[string]*eval.Consensus{}
	for name, own := range r.Attributes {
		each[name], consensus[name] = own.Quality, own.Consensus
	}
	return append(Attributes(names, each, r.Picks, r.Length), Consensus(names, consensus))
}

// Attributes lays out the quality of each named attribute that was measured,
// and what the weighted reward picks.
func Attributes(names []string, each map[string]*model.Quality, reward *model.PickQuality, long *model.LengthQuality) []Section {
	s := Section{Title: "Each attribute", Header: []string{"", "ratings", "gain in NLL", "Spearman", "AUROC of disagreement"}}
	pairs := Section{Title: "Pairs of responses to one prompt that are ordered as people did; chance gets 50%", Header: []string{"", "model", "taking the longer one"}}
	for _, name := range names {
		q := each[name]
		if q == nil {
			s.row(name, "not measured")
			continue
		}
		s.row(name, Count(q.Ratings, ""), Figure(q.MainGain()), brief(q.Spearman, number), brief(q.Flags.AUROC, number))
		if s.Sentences == nil { // the attributes have the same items
			s.Sentences = TrainedOn(q)
		}
		if p := q.Picks; p != nil && p.Rules[0].Accuracy.HasInterval() {
			pairs.row(name, Percent(p.Rules[0].Accuracy), brief(p.Longer, percent))
		}
	}
	s.say("The gain is how much lower the negative log-likelihood (NLL) is than a constant baseline's. Spearman is the rank correlation with the mean ratings.")
	s.say("The AUROC is for finding the quarter of the items whose ratings are most divided, and chance gets 0.5.")
	s.say("%s For all the figures of one attribute, add --attribute NAME to eval or inspect.", intervals)
	sections := []Section{s}
	if pairs.Rows != nil {
		sections = append(sections, pairs)
	}
	return slices.Concat(sections, Picks(reward), Length(long))
}

// heldOutAttributes is the summary of a card that has attributes.
func heldOutAttributes(card model.Card) []Section {
	names, each := []string{}, map[string]*model.Quality{}
	for _, own := range card.Attributes {
		names, each[own.Attribute] = append(names, own.Attribute), own.HeldOut
	}
	sections := Attributes(names, each, nil, nil)
	sections[0].Title += ", on held-out prompts"
	return append(sections, weighing(card, names)...)
}

func weighing(card model.Card, names []string) []Section {
	w := card.Weighing
	if w == nil {
		return []Section{{Title: "Weights", Sentences: []string{"The model has no weights with which to combine its attributes into one reward. Give them with --weights when you rank, or learn them by training with --overall or --comparisons."}}}
	}
	s := Section{Title: "Weights, learned from " + Count(w.Judged, "voted pair"), Header: slices.Concat([]string{""}, names)}
	if w.Overall != "" {
		s.Title = fmt.Sprintf("Weights, learned from %s's ratings of %s", w.Overall, Count(w.Judged, "item"))
	}
	s.say("On held-out prompts, the weighted reward has a correlation of %s with those judgements. Equal weights get %s.", Figure(w.Correlation), number(w.EqualCorrelation.Value))
	if p := w.Picks; p != nil && p.Rules[0].Accuracy.HasInterval() {
		s.say("%s", eval.JudgePicks(p).Reason)
	}
	if w.Gate.Shown {
		s.say("The weights are scaled for each item by a gate, a linear function of its embedding. That lowers the held-out squared error by %s.", Percent(w.Gate.Figure))
	} else {
		s.say("The weights are the same for every item: %s.", cmp.Or(w.Gate.Figure.Reason, "letting them vary by item did not help on held-out data"))
	}
	line := func(who string, cell func(name string) string) {
		s.row(append([]string{who}, seq.Map(names, cell)...)...)
	}
	line("everybody", func(name string) string { return number(w.Weights[name].Value) })
	line("  95% interval, ±", func(name string) string { return number(w.Weights[name].High - w.Weights[name].Value) })
	groups := slices.Sorted(maps.Keys(w.Groups))
	if len(groups) > 0 {
		s.say("The weights of %s are shrunk towards everybody's. They describe these annotators, and their differences are not tested.", Count(len(groups), "group"))
	}
	for _, group := range first(&s, groups) {
		line(group, func(name string) string { return number(w.Groups[group][name]) })
	}
	return []Section{s}
}

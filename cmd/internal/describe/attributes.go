package describe

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"pluralrm/model"
)

// Attributes lays out the quality of each named attribute that was measured,
// and what the weighted reward picks.
func Attributes(names []string, each map[string]*model.Quality, reward *model.PickQuality, long *model.LengthQuality) []Section {
	s := Section{Title: "Each attribute (95% intervals)", Header: []string{"", "ratings", "gain over a constant", "Spearman", "contested AUROC"}}
	pairs := Section{Title: "Pairs within a prompt that are ordered as people did; chance gets 50%", Header: []string{"", "model", "if the longer one wins"}}
	for _, name := range names {
		q := each[name]
		if q == nil {
			s.row(name, "not measured")
			continue
		}
		s.row(name, Count(q.Ratings, ""), Figure(q.MainGain()), brief(q.Spearman), brief(q.Flags.AUROC))
		if pairs.addPairs(name, q.Picks); s.Sentences == nil { // the attributes have the same items
			s.Sentences = TrainedOn(q)
		}
	}
	s.say("--attribute NAME gives all the figures of one.")
	sections := []Section{s}
	if pairs.Rows != nil {
		sections = append(sections, pairs)
	}
	return slices.Concat(sections, picks(reward), length(long))
}

func (s *Section) addPairs(name string, q *model.PickQuality) {
	if q == nil || !q.Rules[0].Accuracy.HasInterval() {
		return
	}
	longer := "no text"
	if q.Longer.Defined() {
		longer = percent(q.Longer.Value)
	}
	s.row(name, Percent(q.Rules[0].Accuracy), longer)
}

// brief leaves out the reason, for which a wide table has no room.
func brief(f model.Figure) string {
	if !f.Defined() {
		return "undefined"
	}
	return Figure(f)
}

// heldOutAttributes is the summary of a card that has attributes.
func heldOutAttributes(card model.Card) []Section {
	names, each := []string{}, map[string]*model.Quality{}
	for _, own := range card.Attributes {
		names, each[own.Attribute] = append(names, own.Attribute), own.HeldOut
	}
	sections := Attributes(names, each, nil, nil)
	sections[0].Title = fmt.Sprintf("Trained on %s of %s in %s; held out, with 95%% intervals:",
		Count(card.Data.Ratings, "rating"), Count(card.Data.Items-card.Data.Unrated, "item"), Count(card.Data.Prompts, "prompt"))
	return append(sections, weighing(card, names)...)
}

func weighing(card model.Card, names []string) []Section {
	w := card.Weighing
	if w == nil {
		return []Section{{Title: "Weights", Sentences: []string{"None were learned. Give --weights for one reward, or train with --overall or votes."}}}
	}
	s := Section{Title: "Weights, learned from " + Count(w.Judged, "voted pair"), Header: slices.Concat([]string{""}, names)}
	if w.Overall != "" {
		s.Title = fmt.Sprintf("Weights, learned from %s's ratings of %s", w.Overall, Count(w.Judged, "item"))
	}
	s.say("Out of fold the reward correlates %s with them, and one of equal weights %s.", Figure(w.Correlation), number(w.EqualCorrelation.Value))
	if p := w.Picks; p != nil && p.Rules[0].Accuracy.HasInterval() {
		s.say("It orders %s of the pairs within a prompt as people did; %s.", Percent(p.Rules[0].Accuracy), pairBaselines(p.Chance, p.Longer))
	}
	if w.Gate.Shown {
		s.say("A gate scales the weights for each item. It saves %s of the held-out squared error.", Percent(w.Gate.Figure))
	} else {
		s.say("The weights are the same for every item: %s.", cmp.Or(w.Gate.Figure.Reason, "a gate did not win on held-out data"))
	}
	line := func(who string, cell func(name string) string) {
		cells := []string{who}
		for _, name := range names {
			cells = append(cells, cell(name))
		}
		s.row(cells...)
	}
	line("everybody", func(name string) string { return number(w.Weights[name].Value) })
	line("  95% interval, ±", func(name string) string { return number(w.Weights[name].High - w.Weights[name].Value) })
	groups := slices.Sorted(maps.Keys(w.Groups))
	for _, group := range groups[:min(len(groups), listedGroups)] {
		line(group, func(name string) string { return number(w.Groups[group][name]) })
	}
	if len(groups) > 0 {
		s.say("The weights of %s are shrunk towards everybody's. They describe these annotators, and are no test.", Count(len(groups), "group"))
	}
	return []Section{s}
}

func attributesCard(m *model.Model) []Section {
	card := m.Card()
	s := Section{Title: "What it is for"}
	s.say("From an embedding of %s, it predicts %s, for %s.", Count(card.Dim, "dimension"), traits(card).Predicts, Count(len(card.Attributes), "attribute"))
	for _, own := range card.Attributes {
		s.row(own.Attribute, fmt.Sprintf("%.6g to %.6g, %s is better; %s", own.Scale.Min, own.Scale.Max,
			map[bool]string{false: "higher", true: "lower"}[own.LowerIsBetter], Count(own.Data.ContestedPrompts, "contested prompt")))
	}
	fields(&s, "", card.About)
	fields(&s, "embedding ", card.Embedding)
	s.row("checksum", m.Checksum())
	sections := []Section{s}
	if len(card.Warnings) > 0 {
		sections = append(sections, Section{Title: "Warnings", Sentences: card.Warnings})
	}
	return append(sections, heldOutAttributes(card)...)
}

// classes lays out the quality of a head of labels.
func classes(q *model.Quality, qualifier string) []Section {
	s := Section{
		Title:  fmt.Sprintf("Fit on %s and %s (95%% intervals)", Count(q.Items, qualifier+"item"), Count(q.Ratings, "label")),
		Header: []string{"", "model", "constant"},
	}
	s.row("log loss per label", Figure(q.NLL), Figure(q.ConstantNLL))
	s.row("gain over the constant", Figure(q.Gain))
	s.row("accuracy", Figure(q.Classes.Accuracy), Figure(q.Classes.ConstantAccuracy))
	s.row("calibration error", Figure(q.Classes.CalibrationError))
	if q.Flags.AUROC.Defined() {
		s.row("contested AUROC", Figure(q.Flags.AUROC), "0.500")
		s.row("predicted/observed disagreement", Figure(q.VarianceRatio))
	}
	return []Section{s}
}

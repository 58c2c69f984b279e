package describe

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"pluralrm/eval"
	"pluralrm/internal/head"
	"pluralrm/model"
)

// Card lays out a model's card.
func Card(m *model.Model) []Section {
	return slices.Insert(CardIn(m, Setting{}), 1, Verdicts(eval.WithVerdicts(m.Card()).Verdicts)...)
}

// A Setting is what a card is shown beside.
type Setting struct {
	// Withheld holds the groups that must not be named.
	Withheld map[string]bool
	// Groups counts the ratings, and Languages the items, of the data at hand.
	// Those that the model was not trained on are listed as absent.
	Groups, Languages map[string]int
	// NoGroupFigures leaves out how well the model predicts groups.
	NoGroupFigures bool
}

// CardIn lays out a model's card for a setting, which gives the verdicts in its own way.
func CardIn(m *model.Model, in Setting) []Section {
	card := m.Card()
	sections := []Section{purpose(card)}
	if len(card.Warnings) > 0 {
		sections = append(sections, Section{Title: "Warnings", Sentences: card.Warnings})
	}
	if card.Attributes != nil {
		fields(&sections[0], "embedding ", card.Embedding)
		sections[0].row("checksum", m.Checksum())
		return append(sections, heldOutAttributes(card)...)
	}
	sections = append(sections, trainingData(card), coverage(card, in), recipe(m), thresholds(card))
	if card.People != nil {
		sections = append(sections, trainedPeople(card))
	}
	if card.HeldOut != nil {
		sections = append(sections, Quality(in.Redact(card.HeldOut), "held-out ")...)
	}
	return sections
}

// Redact returns q without the figures of the withheld groups.
func (in Setting) Redact(q *model.Quality) *model.Quality {
	if q == nil || q.Groups == nil {
		return q
	}
	redacted, g := *q, *q.Groups
	g.Groups = slices.DeleteFunc(slices.Clone(g.Groups), func(f model.GroupFigures) bool { return in.Withheld[f.Group] })
	if in.Withheld[g.WorstServed] {
		g.WorstServed = "a group too small to name"
	}
	if redacted.Groups = &g; in.NoGroupFigures {
		redacted.Groups = nil
	}
	return &redacted
}

func fields(s *Section, prefix string, values map[string]string) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		s.row(prefix+name, values[name])
	}
}

// traits are those of the card's likelihood.
func traits(card model.Card) (t head.Traits) {
	if l := head.Likelihoods[card.Likelihood]; l != nil {
		t = l.Traits()
	}
	return t
}

func purpose(card model.Card) Section {
	s := Section{Title: "What it is for"}
	s.say("From an embedding of %s, it predicts %s.", Count(card.Dim, "dimension"), traits(card).Predicts)
	favoured := map[bool]string{false: "high ratings", true: "low ratings (--lower-is-better)"}
	switch {
	case card.Attributes != nil:
		s.say("It does so for each of %s.", Count(len(card.Attributes), "attribute"))
	case card.Labels != nil:
		s.say("Labels have no order, so it has no reward.")
	case !traits(card).Votes:
		s.say("Its reward favours %s.", favoured[card.LowerIsBetter])
	}
	for _, own := range card.Attributes {
		s.row(own.Attribute, fmt.Sprintf("%.6g to %.6g; the reward favours %s; %s", own.Scale.Min, own.Scale.Max, favoured[own.LowerIsBetter], Count(own.Data.ContestedPrompts, "contested prompt")))
	}
	if card.Attribute != "" {
		s.row("attribute", card.Attribute)
	}
	if len(card.About) == 0 {
		s.say("No purpose or source of data was recorded. To record them, train with --about FIELD=TEXT.")
	}
	fields(&s, "", card.About)
	return s
}

func scale(low, high, mean, std float64) string {
	return fmt.Sprintf("%.6g to %.6g, mean %.4g, standard deviation %.3g", low, high, mean, std)
}

func trainingData(card model.Card) Section {
	s, d := Section{Title: "Training data"}, card.Data
	s.row("items", fmt.Sprintf("%s in %s", Count(d.Items, ""), Count(d.Prompts, "prompt")))
	if d.Unrated+d.Outliers > 0 {
		s.row("left out", fmt.Sprintf("%s unrated, %s with outlying embeddings", Count(d.Unrated, ""), Count(d.Outliers, "")))
	}
	if traits(card).Votes {
		s.row("votes", Count(d.Ratings, ""))
		s.row("scale", "votes have none, so the average item is given a mean of 0, and a typical item a standard deviation of 1")
	} else if card.Labels != nil {
		s.row("labels given", Count(d.Ratings, ""))
		for l, label := range card.Labels {
			s.row("  "+label, percent(card.Scale.Shares[l]))
		}
	} else {
		s.row("ratings", Count(d.Ratings, ""))
		s.row("scale", scale(card.Scale.Min, card.Scale.Max, card.Scale.Mean, card.Scale.Std))
	}
	if card.Scale.Levels != nil && card.Labels == nil {
		s.row("levels", strings.Trim(fmt.Sprintf("%.6g", card.Scale.Levels), "[]"))
	}
	if d.Annotators > 0 {
		s.row("annotators", Count(d.Annotators, ""))
	}
	fields(&s, "embedding ", card.Embedding)
	s.row("fingerprint", d.Fingerprint)
	return s
}

// Below these counts a group or a language is thinly covered.
const (
	thinRatings = 200
	thinItems   = 100
)

// listedNames is the most groups or languages in one row.
const listedNames = 250

func coverage(card model.Card, in Setting) Section {
	s := Section{Title: "Groups and languages in the training data"}
	s.cover("groups", "rating", thinRatings, card.Data.Groups, in.Groups, in.Withheld)
	s.cover("languages", "item", thinItems, card.Data.Languages, in.Languages, nil)
	s.say("The model has learned nothing about a group or a language that is not counted here.")
	return s
}

// cover adds the rows for groups or for languages.
func (s *Section) cover(kind, thing string, thin int, trained, atHand map[string]int, withheld map[string]bool) {
	list := func(counts map[string]int, belongs func(name string) bool) string {
		names := slices.DeleteFunc(slices.Collect(maps.Keys(counts)), func(name string) bool { return withheld[name] || !belongs(name) })
		slices.SortFunc(names, func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
		var entries []string
		for _, name := range names[:min(len(names), listedNames)] {
			entries = append(entries, fmt.Sprintf("%s (%s)", name, Count(counts[name], "")))
		}
		if more := len(names) - listedNames; more > 0 {
			entries = append(entries, fmt.Sprintf("and %s more", Count(more, "")))
		}
		return strings.Join(entries, ", ")
	}
	if len(trained) == 0 {
		s.row(kind, "not recorded in the training data")
		return
	}
	s.row(fmt.Sprintf("%s (%ss)", kind, thing), cmp.Or(list(trained, func(name string) bool { return trained[name] >= thin }), "none named with "+Count(thin, thing)))
	if scarce := list(trained, func(name string) bool { return trained[name] < thin }); scarce != "" {
		s.row("  with fewer than "+Count(thin, thing), scarce)
	}
	unnamed := 0
	for name := range trained {
		if withheld[name] {
			unnamed++
		}
	}
	if unnamed > 0 {
		s.row("  too small to name", Count(unnamed, ""))
	}
	if absent := list(atHand, func(name string) bool { return trained[name] == 0 }); absent != "" {
		s.row("  in this data, but not trained on", absent)
	}
}

func recipe(m *model.Model) Section {
	card := m.Card()
	s, r := Section{Title: "How it was trained"}, card.Recipe
	s.row("recipe", fmt.Sprintf("%s preset, %s likelihood, %s, seed %d", r.Preset, card.Likelihood, r.Precision, r.Seed))
	s.row("network", fmt.Sprintf("each ensemble has %s of %d hidden units; the checkpoint has %s in all", Count(r.FoldModels, "fold model"), r.Hidden, Count(card.Hidden, "hidden unit")))
	s.row("optimiser", fmt.Sprintf("AdamW with a learning rate of %g, in batches of %d", r.LearningRate, r.BatchSize))
	epochs := map[int]int{}
	for _, e := range card.Curve {
		if e.Stage == "pooled" {
			epochs[e.Ensemble] = e.Epoch
		}
	}
	for t, ensemble := range r.Ensembles {
		name := fmt.Sprint("ensemble ", t+1)
		how := fmt.Sprintf("input dropout %g, weight decay %.3g, %s", ensemble.Dropout, ensemble.WeightDecay, Count(epochs[t+1], "epoch"))
		if ensemble.Solved {
			how = fmt.Sprintf("solved with the best of %d ridge penalties", epochs[t+1])
		}
		if ensemble.Linear || ensemble.Solved {
			name += ", linear"
		}
		s.row(name, how)
	}
	s.row("held out", map[string]string{
		"folds": fmt.Sprintf("every prompt in turn, by cross-validation (split seed %d)", r.SplitSeed),
		"share": fmt.Sprintf("%s of the prompts (split seed %d)", percent(r.ValShare), r.SplitSeed),
		"data":  "a separate data set", "none": "nothing",
	}[r.Holdout])
	if r.BalanceGroups {
		s.row("groups", "equally weighted in the reward for everybody")
	}
	if r.GroupFeatures != nil {
		s.row("group features", strings.Join(r.GroupFeatures, ", "))
	}
	if r.InitFrom != "" {
		s.row("started from", r.InitFrom)
	}
	s.row("checksum", m.Checksum())
	return s
}

// thresholds says when each flag is set, or why it never is.
func thresholds(card model.Card) Section {
	s, t, e := Section{Title: "Flags"}, card.Thresholds, card.Evidence
	s.say("Disagreement is the standard deviation among an item's annotators. A flag is used only if held-out data confirmed it.")
	item, predicted := fmt.Sprintf("predicted disagreement above %.4g", t.Contested), fmt.Sprintf("predicted disagreement above %.4g", t.Prompt)
	if t.Withheld {
		item = "not used: predicted disagreement was no better than chance on held-out data"
	}
	if t.Withheld && t.Prompt == t.Contested {
		predicted = "never by prediction alone"
	}
	s.row("contested item", item)
	s.row("contested prompt", fmt.Sprintf("%s; with the prompt's own ratings blended in, above %.4g; %s flagged", predicted, t.RatedPrompt, Count(card.Data.ContestedPrompts, "training prompt")))
	check := func(name string, c model.Check, finding string) {
		if c.Figure.Defined() {
			finding = fmt.Sprintf("in %s that would get it, %s", Count(c.Items, "held-out item"), finding)
		} else {
			finding = cmp.Or(c.Figure.Reason, "it could not be checked")
		}
		s.row(name, map[bool]string{true: "used: ", false: "not used: "}[c.Shown]+finding)
	}
	if len(card.Data.Groups) > 1 {
		check("contested_by groups", e.Groups, Percent(e.Groups.Figure)+" of the variance lay between groups")
		check("contested_by individuals", e.Individuals, Percent(e.Individuals.Figure)+" of the variance lay between groups")
		check("divides_groups", e.DividesGroups, "the variance between groups was higher than in other items by "+Figure(e.DividesGroups.Figure))
	}
	if c := e.DividesViewpoints; card.People != nil {
		check("divides_viewpoints", c, fmt.Sprintf("with viewpoint above %.4g, viewpoints explained %s of the variance that offsets and slopes left", t.DividesViewpoints, Percent(c.Figure)))
	}
	return s
}

package describe

import (
	"fmt"
	"slices"
	"strings"

	"pluralrm/annotators"
	"pluralrm/internal/seq"
	"pluralrm/model"
)

// Annotators says in a few sentences who disagrees. M is nil where no model placed the people.
func Annotators(all *annotators.Estimates, m *model.Model) Section {
	s := Section{Title: "Who disagrees, among " + Count(len(all.People), "annotator")}
	if shares := all.Shares; shares != nil && shares.Harshness.Defined() {
		finding := "Some annotators rate everything higher than others do."
		if !shares.Harshness.Above(0) {
			finding = "The annotators are not shown to differ in how strict they are."
		}
		s.say("%s Such offsets account for %s of the variance among an item's ratings.", finding, Percent(shares.Harshness))
	}
	s.say("%s", viewpoints(all, m))
	camps, marks, few := make([]int, all.Camps), map[string][]string{}, 0
	for _, p := range all.People {
		if marks[p.Mark] = append(marks[p.Mark], p.Annotator); p.Camp > 0 {
			camps[p.Camp-1]++
		}
		if p.Items < annotators.FewestMarked {
			few++
		}
	}
	if all.Camps > 0 {
		s.say("They form %d camps, of %s people. A camp is a cluster of people with like views, and these were confirmed on held-out annotators.", all.Camps, series(camps, func(n int) string { return Count(n, "") }))
	} else if len(all.Axes) > 0 {
		s.say("They are not shown to form camps (separate clusters of people with like views).")
	}
	for _, mark := range [][2]string{
		{annotators.Constant, "Gave the same answer to everything"}, {annotators.Careless, "Seem careless, since they follow neither the consensus nor any viewpoint"}, {annotators.Minority, "Hold a consistent minority view"},
	} {
		names := marks[mark[0]]
		if len(names) == 0 {
			continue
		}
		listed := strings.Join(names[:min(5, len(names))], ", ")
		if len(names) > 5 {
			listed = "such as " + listed
		}
		s.say("%s: %s (%s).", mark[1], Count(len(names), "annotator"), listed)
	}
	if few > 0 {
		s.say("%s judged fewer than %d items, which is too few to tell much, so their estimates stay near the average.", Count(few, "annotator"), annotators.FewestMarked)
	}
	if all.Panels > 1 {
		advice := "compare people only within a panel"
		if m != nil {
			advice = "only the model's predictions compare one panel with another"
		}
		s.say("They fall into %d panels that share no item, so %s.", all.Panels, advice)
	}
	return s
}

func viewpoints(all *annotators.Estimates, m *model.Model) string {
	switch {
	case m != nil:
		return modelAxes(m.Card().People)
	case !all.Shares.Viewpoint.Defined():
		return "It cannot be told whether they differ in their views: " + all.Shares.Viewpoint.Reason + ". More ratings of each item, or a model, would help."
	case len(all.Axes) == 0:
		return "They are not shown to differ in viewpoint, that is, in which items they rate higher. The rest of their disagreement is noise, or views too weak for this many ratings to show."
	}
	return fmt.Sprintf("They differ in viewpoint, that is, in which items they rate higher. Held-out ratings confirm %s of viewpoint. Viewpoints account for %s of the variance among an item's ratings.", axes(len(all.Axes)), Percent(all.Shares.Viewpoint))
}

func axes(n int) string {
	if n == 1 {
		return "1 axis"
	}
	return fmt.Sprintf("%d axes", n)
}

// modelAxes says whether the annotators' views differ, and whether the model predicts on what.
func modelAxes(p *model.People) string {
	const viewpoint = "in viewpoint, that is, in which items they rate higher."
	switch {
	case p.RatedAxes == 0:
		return "The training annotators are not shown to differ " + viewpoint
	case p.Axes < p.RatedAxes:
		return fmt.Sprintf("The training annotators differ %s An axis is one direction in which their views differ. Their ratings show %s, but the embeddings predict %d. To see them all, run annotators without a model.", viewpoint, axes(p.RatedAxes), p.Axes)
	}
	return fmt.Sprintf("The training annotators differ %s An axis is one direction in which their views differ. The model predicts %s, confirmed on held-out data.", viewpoint, axes(p.Axes))
}

// series writes "a, b and c".
func series[T any](values []T, word func(T) string) string {
	words := seq.Map(values, word)
	return strings.Join(slices.Concat(words[:len(words)-2], []string{strings.Join(words[len(words)-2:], " and ")}), ", ")
}

// trainedPeople lays out what a card says of its annotators.
func trainedPeople(card model.Card) Section {
	s := Section{Title: "Annotators"}
	summarisePeople(&s, card)
	if p := card.People; !traits(card).Votes {
		s.say("Their offsets (how much higher than others each one rates) have a standard deviation of %.3g, and a typical annotator's noise has one of %.3g.", p.OffsetStd, p.Noise)
	}
	return s
}

// individuals lays out the error for individual annotators, if it was measured.
func individuals(q *model.Quality) []Section {
	a := q.Annotators
	if a == nil {
		return nil
	}
	s := Section{Title: fmt.Sprintf("Predicting each of %s, on %s", Count(a.Annotators, "annotator"), Count(a.Ratings, judgement(q)))}
	s.say("Modelling the annotator lowers the squared error by %s against one prediction for everybody, and by %s against one that knows only how strict each annotator is.", Percent(a.Gain), Percent(a.GainOverOffsets))
	s.Header = []string{"prediction", "mean squared error"}
	s.row("the same for everybody", Figure(a.PooledMSE))
	s.row("shifted by how strict the annotator is", Figure(a.OffsetsMSE))
	s.row("from the full model of the annotator", Figure(a.MSE))
	return []Section{s}
}

// summarisePeople says what modelling the training annotators gained and found.
func summarisePeople(s *Section, card model.Card) {
	if card.People == nil {
		return
	}
	if q := card.HeldOut; q != nil && q.Annotators != nil && q.Annotators.Gain.Defined() {
		s.say("Knowing which of the %s gave a %s lowers the squared error of its prediction by %s.", Count(card.Data.Annotators, "annotator"), judgement(q), Percent(q.Annotators.Gain))
	}
	s.say("%s", modelAxes(card.People))
	if camps := card.People.Camps; len(camps) > 0 {
		s.say("They form camps (clusters of people with like views), with %s of the people.", series(camps, percent))
		s.say("To reward what every camp accepts, give --by bridging to rank, serve or export. The command eval shows who gains and who loses by that.")
	}
}

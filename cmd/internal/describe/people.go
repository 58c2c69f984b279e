package describe

import (
	"fmt"
	"slices"
	"strings"

	"pluralrm/annotators"
	"pluralrm/eval"
	"pluralrm/internal/seq"
	"pluralrm/model"
)

// Annotators says in a few sentences who disagrees, after the items at the ends
// of each axis. M is nil where no model placed the people.
func Annotators(all *eval.Annotators, m *model.Model, item func(row int) string) (sections []Section) {
	for k, axis := range all.Axes {
		s := Section{Title: fmt.Sprintf("Axis %d: what the people at each end rate higher than the others do", k+1)}
		for end, rows := range [][]int{axis.High, axis.Low} {
			for _, row := range rows[:min(3, len(rows))] {
				s.row([]string{"high", "low"}[end], item(row))
			}
		}
		sections = append(sections, s)
	}
	s := Section{Title: "Who disagrees, among " + Count(len(all.People), "annotator")}
	if shares := all.Shares; shares != nil && shares.Harshness.Defined() {
		finding := "Some are harsher than others: that is"
		if !shares.Harshness.Above(0) {
			finding = "They are not shown to differ in how strict they are, which accounts for"
		}
		s.say("%s %s of the variance within items.", finding, Percent(shares.Harshness))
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
		s.say("They form %d camps, of %s people: camps predict held-out people's ratings better than one cloud does.", all.Camps, series(camps, func(n int) string { return Count(n, "") }))
	} else if len(all.Axes) > 0 {
		s.say("They are not shown to form camps: one cloud predicts held-out people's ratings as well.")
	}
	for _, mark := range [][2]string{
		{annotators.Constant, "One answer to everything"}, {annotators.Careless, "Careless, following neither the others nor a viewpoint"}, {annotators.Minority, "A consistent minority"},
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
		s.say("%s judged fewer than %d items, so their figures stay near the average.", Count(few, "annotator"), annotators.FewestMarked)
	}
	if all.Panels > 1 && m == nil {
		s.say("They fall into %d panels that share no item, so compare people only within a panel.", all.Panels)
	} else if all.Panels > 1 {
		s.say("They fall into %d panels that share no item, so only the model's predictions compare one panel with another.", all.Panels)
	}
	return append(sections, s)
}

func viewpoints(all *eval.Annotators, m *model.Model) string {
	switch {
	case m != nil:
		return modelAxes(m.Card().People)
	case !all.Shares.Viewpoint.Defined():
		return "It cannot be told whether they differ in their views: " + all.Shares.Viewpoint.Reason + ". More ratings of each item, or a model, would help."
	case len(all.Axes) == 0:
		return "Beyond habits, held-out ratings show no viewpoint: the rest is noise, or views too weak for this many ratings to show."
	}
	return fmt.Sprintf("They differ in their views, along %s that held-out ratings bear out: that is %s of the variance within items.", axes(len(all.Axes)), Percent(all.Shares.Viewpoint))
}

func axes(n int) string {
	if n == 1 {
		return "1 axis"
	}
	return fmt.Sprintf("%d axes", n)
}

func modelAxes(p *model.People) string {
	switch {
	case p.RatedAxes == 0:
		return "Beyond habits, the training ratings showed no viewpoint."
	case p.Axes < p.RatedAxes:
		return fmt.Sprintf("The training ratings showed %s of viewpoint, and the embeddings predict %d. Without a model, annotators shows those of the ratings.", axes(p.RatedAxes), p.Axes)
	}
	return fmt.Sprintf("The model predicts %s of viewpoint, which held-out ratings bore out.", axes(p.Axes))
}

// series writes "a, b and c".
func series[T any](values []T, word func(T) string) string {
	words := seq.Map(values, word)
	return strings.Join(slices.Concat(words[:len(words)-2], []string{strings.Join(words[len(words)-2:], " and ")}), ", ")
}

// trainedPeople lays out what a card says of its annotators.
func trainedPeople(card model.Card) Section {
	s, p, check := Section{Title: "Annotators"}, card.People, card.Evidence.DividesViewpoints
	s.say("%s", modelAxes(p))
	if !traits(card).Votes {
		s.row("habits", fmt.Sprintf("offsets have std %.3g; a typical person's noise is %.3g", p.OffsetStd, p.Noise))
	}
	if len(p.Camps) > 0 {
		s.row("camps", series(p.Camps, percent)+" of the people")
	}
	verdict := "never reported"
	if check.Shown {
		verdict = fmt.Sprintf("viewpoint above %.4g", card.Thresholds.DividesViewpoints)
	}
	if check.Figure.Defined() {
		verdict += fmt.Sprintf(": in %s, views explained %s of what habits left", Count(check.Items, "held-out item"), Percent(check.Figure))
	}
	s.row("divides viewpoints", verdict)
	return s
}

// individuals lays out the error for individual annotators, if it was measured.
func individuals(q *model.Quality) []Section {
	a := q.Annotators
	if a == nil {
		return nil
	}
	s := Section{Title: fmt.Sprintf("Predicting each of %s, on %s", Count(a.Annotators, "annotator"), Count(a.Ratings, unit(q))), Header: []string{"", "squared error", "the person's own saves"}}
	s.row("the person's own prediction", Figure(a.MSE))
	s.row("offsets alone", Figure(a.OffsetsMSE), Percent(a.GainOverOffsets))
	s.row("the pooled head", Figure(a.PooledMSE), Percent(a.Gain))
	return []Section{s}
}

// summarisePeople adds the annotators' lines to the summary of a training run.
func summarisePeople(s *Section, card model.Card) {
	if card.People == nil {
		return
	}
	name, p := Count(card.Data.Annotators, "annotator"), card.People
	if q := card.HeldOut; q != nil && q.Annotators != nil && q.Annotators.Gain.Defined() {
		s.row(name, "knowing who judges saves "+Percent(q.Annotators.Gain)+" of the squared error")
		name = ""
	}
	switch {
	case len(p.Camps) > 0:
		s.row(name, fmt.Sprintf("%s of viewpoint, and camps of %s", axes(p.Axes), series(p.Camps, percent)))
		s.row("", "to serve every camp, rank, serve or export with --by bridging; eval shows who gains and who pays")
	case p.Axes > 0:
		s.row(name, axes(p.Axes)+" of viewpoint, and no camps")
	case p.RatedAxes > 0:
		s.row(name, "they differ in their views, but the embeddings do not show on what")
	default:
		s.row(name, "beyond habits, no viewpoint was found")
	}
}

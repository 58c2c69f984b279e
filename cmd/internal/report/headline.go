package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"pluralrm/cmd/internal/describe"
	"pluralrm/cmd/internal/explain"
	"pluralrm/model"
)

func (s *source) counts() string {
	parts := []string{describe.Count(len(s.prompts), "prompt"), describe.Count(s.set.Len(), "response")}
	for _, c := range []struct {
		n     int
		thing string
	}{{s.ratings, "rating"}, {len(s.set.Votes()), "vote"}, {len(s.set.Annotators()), "annotator"}, {len(s.roster.groups), "group"}} {
		if c.n > 0 {
			parts = append(parts, describe.Count(c.n, c.thing))
		}
	}
	if s.ratings+len(s.set.Votes()) == 0 {
		parts = append(parts, "no ratings, so all that is said of them is predicted")
	}
	return strings.Join(parts, " · ")
}

// headline counts the divided prompts or, without ratings, the contested ones.
// The answer and the method are those of the list of prompts.
func (s *source) headline() (headline string, answer, method []string) {
	rated, flagged := 0, map[[2]bool]int{}
	t, first := s.card.Thresholds, s.predictions[0].Disagreement
	for _, p := range s.prompts {
		isDivided, isContested := explain.Status(p, t)
		if p.Observed != nil {
			rated++
		}
		flagged[[2]bool{isDivided, isContested}]++
	}
	both := flagged[[2]bool{true, true}]
	divided, contested := both+flagged[[2]bool{true, false}], both+flagged[[2]bool{false, true}]
	some := func(n int) string {
		return map[int]string{0: "No prompt is", 1: "1 prompt is", 2: describe.Count(n, "prompt") + " are"}[min(n, 2)]
	}
	prompts := describe.Count(len(s.prompts), "prompt")
	headline = fmt.Sprintf("The model predicts high disagreement on %s of %s.", describe.Count(contested, ""), prompts)
	prediction := fmt.Sprintf("%s contested: the model, which sees no ratings, predicts a standard deviation above %s.", some(contested), s.scale.spell(t.Prompt))
	method = []string{"The list is ranked by the model's predictions alone."}
	switch {
	case len(s.predictions) > 1 && !slices.ContainsFunc(s.predictions, func(p model.Prediction) bool { return math.Abs(p.Disagreement-first) > 1e-5*first }):
		prediction = "The model predicts the same disagreement for every response, so it cannot tell which prompts people would disagree on."
	case t.Withheld && contested == 0:
		prediction = "No prompt is called contested (predicted to divide people), because in training the model's predictions of disagreement were no better than chance."
	case both > 0:
		prediction += fmt.Sprintf(" %s both.", some(both))
	}
	if answer = []string{prediction}; rated > 0 {
		headline = fmt.Sprintf("Annotators are divided on %s of %s.", describe.Count(divided, ""), prompts)
		answer = []string{fmt.Sprintf("%s divided: the ratings disagree, with a standard deviation above %s.", some(divided), s.scale.spell(t.RatedPrompt)), prediction}
	} else if contested == 0 {
		headline = fmt.Sprintf("The model flags none of %s as contested.", prompts) // which need not mean that people agree
	}
	if rated > 0 && t.PriorRatings != nil {
		method = []string{"The list is ranked by disagreement: the standard deviation of the ratings, moved toward the model's prediction where there are few. " +
			"A prompt is divided only if both that figure and its ratings alone pass the threshold."}
	}
	method = append(method, "The thresholds were set in training, by default to flag a tenth of the training prompts. They are no absolute standard.")
	if s.roster.hidden > s.roster.shown {
		answer = append(answer, fmt.Sprintf("Most groups have fewer than %d people on a response, so their own ratings are withheld (--min-group-size).", s.MinGroupSize))
	}
	return headline, answer, method
}

// topPrompts tabulates the first few that are flagged.
func (l *lister) topPrompts() (sections []describe.Section) {
	s := describe.Section{Title: "The prompts with the most disagreement", Header: []string{"prompt", "disagreement", "divided (rated)", "contested (predicted)", "groups furthest apart"}}
	for _, prompt := range l.prompts {
		if !prompt.Contested || len(s.Rows) == markdownRows {
			continue
		}
		p, yes := l.row(prompt, limits{characters: 200, responses: 1}), map[bool]string{true: "yes"}
		row := []string{cmp.Or(p.Text, p.Responses[0].Text, p.ID), l.scale.spell(prompt.Disagreement), yes[p.Divided], yes[p.Contested]}
		if g := p.Gap; g != nil && g.Means[0] < g.Means[1] {
			end := func(k int) string {
				return l.roster.groups[g.Groups[k]].name + " " + l.scale.spell(float64(g.Means[k]))
			}
			row = append(row, end(0)+", "+end(1))
		}
		s.Rows = append(s.Rows, row)
		sections = []describe.Section{s}
	}
	return sections
}

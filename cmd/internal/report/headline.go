package report

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"pluralrm/cmd/internal/describe"
	"pluralrm/model"
)

func (l *lister) counts() string {
	parts := []string{describe.Count(len(l.prompts), "prompt"), describe.Count(l.set.Len(), "response")}
	for _, c := range []struct {
		n     int
		thing string
	}{{l.ratings, "rating"}, {len(l.set.Votes()), "vote"}, {len(l.set.Annotators()), "annotator"}, {len(l.roster.groups), "group"}} {
		if c.n > 0 {
			parts = append(parts, describe.Count(c.n, c.thing))
		}
	}
	if l.ratings+len(l.set.Votes()) == 0 {
		parts = append(parts, "no ratings, so all that is said of them is predicted")
	}
	if l.Attributes != nil {
		parts = append(parts, fmt.Sprintf("about %s, the first of %s", l.card.Attribute, describe.Count(len(l.Attributes), "attribute")))
	}
	return strings.Join(parts, " · ")
}

// flat reports whether the model gives several items all one disagreement.
func (s *source) flat() bool {
	first := s.predictions[0].Disagreement
	return len(s.predictions) > 1 && !slices.ContainsFunc(s.predictions, func(p model.Prediction) bool { return math.Abs(p.Disagreement-first) > 1e-5*first })
}

// ranking says what the order of the prompts rests on, and what makes one contested.
func (l *lister) ranking() string {
	spell := func(x float64) string { return fmt.Sprintf("%.*f", l.scale.Decimals, x) }
	rests, threshold := "the model's predictions alone", spell(l.card.Thresholds.Prompt)
	withheld := l.card.Thresholds.Withheld && l.card.Thresholds.Prompt == l.card.Thresholds.Contested
	if slices.ContainsFunc(l.prompts, func(p model.Prompt) bool { return p.Basis != model.Predicted }) {
		unrated := ""
		if !withheld && slices.ContainsFunc(l.prompts, func(p model.Prompt) bool { return p.Basis == model.Predicted }) {
			unrated = fmt.Sprintf(" (%s where it is only predicted)", threshold)
		}
		rests, threshold = "their ratings, steadied by the model's predictions where they are few", spell(l.card.Thresholds.RatedPrompt)+unrated
	}
	text := fmt.Sprintf("Ranked by %s. Contested means a disagreement above %s, a threshold set in training.", rests, threshold)
	if withheld && !slices.ContainsFunc(l.prompts, func(p model.Prompt) bool { return p.Basis != model.Predicted }) {
		text = "Ranked by the model's predictions alone. They were no better than chance in training, so none of these prompts is called contested."
	}
	if l.flat() && l.ratings == 0 {
		text = "The model predicts the same disagreement for every response, so it cannot rank these prompts."
	}
	if r := l.roster; r.small > r.shown {
		text += fmt.Sprintf(" Most groups have fewer than %d people on a response, and their own ratings are then withheld (--min-group-size).", l.MinGroupSize)
	}
	return text
}

func (l *lister) headline() string {
	causes, contested := map[model.Cause]int{}, 0
	for _, p := range l.prompts {
		if p.Contested {
			contested++
			causes[p.ContestedBy]++
		}
	}
	prompts, verb := describe.Count(len(l.prompts), "prompt"), "are"
	switch contested {
	case 0: // which need not mean that people agree
		return fmt.Sprintf("The model flags none of %s as contested.", prompts)
	case 1:
		verb = "is"
	}
	text := fmt.Sprintf("%s of %s %s contested", describe.Count(contested, ""), prompts, verb)
	if causes[model.CauseUnknown] == contested {
		return text + "."
	}
	var parts []string
	for _, c := range []struct {
		cause model.Cause
		words string
	}{{model.CauseGroups, "between groups"}, {model.CauseIndividuals, "among individuals"}, {model.CauseUnknown, "for no known cause"}} {
		if n := causes[c.cause]; n == contested && n > 1 {
			return text + ", all " + c.words + "."
		} else if n > 0 {
			parts = append(parts, describe.Count(n, "")+" "+c.words)
		}
	}
	return text + ": " + strings.Join(parts, ", ") + "."
}

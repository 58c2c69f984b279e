package describe

import (
	"fmt"

	"pluralrm/eval"
	"pluralrm/model"
)

// LearningCurve lays out the refits, what more data would gain, and the next step.
func LearningCurve(c *eval.LearningCurve) []Section {
	judgement, header, figures := "rating", []string{""}, []*eval.Growth{}
	if c.Votes {
		judgement = "vote"
	}
	fits := Section{Title: fmt.Sprintf("Trained again on parts of %s and %s, and measured on held-out prompts", Count(c.Items, "item"), Count(c.Ratings, judgement))}
	fits.say("%s", intervals)
	gains := Section{Title: "What more data would probably gain"}
	gains.say("These are rough forecasts from the fits above.")
	if c.R2 != nil {
		header, figures = append(header, "R²"), append(figures, c.R2)
		fits.say("R² is the share of the variance between items that the predictions explain.")
	}
	if c.Pairs != nil {
		header, figures = append(header, "accuracy on pairs"), append(figures, c.Pairs)
		fits.say("Accuracy is the share of the pairs of responses to one prompt that are ordered as people did.")
	}
	fits.Header, gains.Header = header, header
	line := func(s *Section, name string, spell func(model.Figure) string, of func(*eval.Growth) model.Figure) {
		if f := of(figures[0]); !f.Defined() {
			s.row(name, "not known: "+f.Reason)
			return
		}
		cells := []string{name}
		for _, g := range figures {
			if of(g).Defined() {
				cells = append(cells, spell(of(g)))
			}
		}
		s.row(cells...)
	}
	points := figures[0].Points
	for k, p := range points {
		line(&fits, Count(p.Items, "item"), Figure, func(g *eval.Growth) model.Figure { return g.Points[k].Figure })
	}
	if figures[0].HalfRatings.Defined() {
		line(&fits, fmt.Sprintf("the same, half the %ss", judgement), Figure, func(g *eval.Growth) model.Figure { return g.HalfRatings })
	}
	if c.R2 != nil && c.R2.Ceiling.Defined() {
		fits.say("The noise ceiling is the R² of a model that knew each item's true mean.")
		line(&fits, "noise ceiling", Figure, func(g *eval.Growth) model.Figure { return g.Ceiling })
	}
	gain := func(f model.Figure) string { return "+" + Figure(f) }
	line(&gains, "twice the items", gain, func(g *eval.Growth) model.Figure { return g.TwiceItems })
	line(&gains, fmt.Sprintf("twice the %ss per item", judgement), gain, func(g *eval.Growth) model.Figure { return g.TwiceRatings })
	return []Section{fits, gains, {Title: "Next step", Sentences: []string{c.Next}}}
}

package describe

import (
	"fmt"
	"slices"

	"pluralrm/internal/stats"
	"pluralrm/model"
)

// Picks recommends a rule, if several were measured, and lays out what each picks.
func Picks(q *model.PickQuality) []Section {
	if q == nil {
		return nil
	}
	worth := "mean rating"
	if q.Votes {
		worth = "share of votes won"
	}
	best := Section{
		Title:  fmt.Sprintf("Best-of-n, on %s to %s", Count(q.Candidates, "response"), Count(q.Prompts, "prompt")),
		Header: []string{"picked by"},
	}
	best.say("Each cell is the %s of the response that is picked from n responses to one prompt. The rules are those of rank --by.", worth)
	line := func(name string, figure func(n int) model.Figure) {
		cells := []string{name}
		for n := range q.Baselines {
			cells = append(cells, number(figure(n).Value))
		}
		if figure(0).Defined() {
			best.row(cells...)
		}
	}
	for _, b := range q.Baselines {
		best.Header = append(best.Header, fmt.Sprint("n=", b.N))
	}
	line("a random pick", func(n int) model.Figure { return q.Baselines[n].Random })
	for _, r := range q.Rules {
		line(r.Rule, func(n int) model.Figure { return r.BestOf[n].Rating })
	}
	line("the other annotators' pick, as one annotator rates it", func(n int) model.Figure { return q.Baselines[n].Raters })
	line("hindsight, which no rule can beat", func(n int) model.Figure { return q.Baselines[n].Ceiling })

	rules := Section{Title: "How often each rule orders two responses to one prompt as people did", Header: []string{"", "pairs right", "prompts with every pair right", "top pick's gain over a random pick"}}
	for _, r := range q.Rules {
		rules.row(r.Rule, Figure(r.Accuracy), Figure(r.AllRight), Figure(r.BestOf[len(r.BestOf)-1].Gain))
	}
	if q.Longer.Defined() {
		rules.row("taking the longer one", Figure(q.Longer))
	}
	rules.row("chance", Figure(q.Chance))
	return slices.Concat(whichRule(q), []Section{best, rules}, trades(q.Rules[1:]))
}

// Length lays out how far a reward follows length.
func Length(q *model.LengthQuality) []Section {
	if q == nil {
		return nil
	}
	s := Section{Title: "Length: how much a response gains by being twice as long"}
	switch {
	case q.Votes:
		s.Title = "Length: the share of votes that the longer response wins"
	case q.WithinPrompts:
		s.Title += ", within prompts"
	}
	even := 0.5 * stats.Indicator(q.Votes)
	switch {
	case above(q.Excess, 0) && q.Reward.Value < even:
		s.say("People favoured short responses, and the reward favours them less than people did.")
	case above(q.Excess, 0):
		s.say("The reward favours long responses more than people did.")
	case below(q.Excess, 0) && q.Reward.Value > even:
		s.say("People favoured long responses, and the reward favours them less than people did.")
	case below(q.Excess, 0):
		s.say("The reward favours short responses more than people did.")
	default:
		s.say("The reward has not been shown to favour long or short responses more than people did.")
	}
	s.row("by the reward", Figure(q.Reward))
	s.row("by people", Figure(q.People))
	s.row("the reward's excess", Figure(q.Excess))
	s.row("correlation of reward and log length", Figure(q.Correlation))
	return []Section{s}
}

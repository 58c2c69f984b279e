package describe

import (
	"fmt"

	"pluralrm/internal/stats"
	"pluralrm/model"
)

func picks(q *model.PickQuality) []Section {
	if q == nil {
		return nil
	}
	worth := "observed rating"
	if q.Votes {
		worth = "share of votes won"
	}
	best := Section{
		Title:  fmt.Sprintf("Picks among %s of %s: the %s of the best of n", Count(q.Candidates, "candidate"), Count(q.Prompts, "prompt"), worth),
		Header: []string{"picked by"},
	}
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
	line("chance", func(n int) model.Figure { return q.Baselines[n].Random })
	for _, r := range q.Rules {
		line(r.Rule, func(n int) model.Figure { return r.BestOf[n].Rating })
	}
	line("raters, judged by one left out", func(n int) model.Figure { return q.Baselines[n].Raters })
	line("hindsight: the ceiling", func(n int) model.Figure { return q.Baselines[n].Ceiling })

	rules := Section{Title: "Each rule, within prompts", Header: []string{"", "pairs right", "prompts all right", "best of all, over chance"}}
	for _, r := range q.Rules {
		rules.row(r.Rule, Figure(r.Accuracy), Figure(r.AllRight), Figure(r.BestOf[len(r.BestOf)-1].Gain))
	}
	if q.Longer.Defined() {
		rules.row("the longer one wins", Figure(q.Longer))
	}
	rules.row("chance", Figure(q.Chance))
	return append([]Section{best, rules}, trades(q.Rules[1:])...)
}

// pairBaselines says what else a reward's accuracy on pairs is set beside.
func pairBaselines(chance, longer model.Figure) string {
	if !longer.Defined() {
		return "by chance " + percent(chance.Value)
	}
	return fmt.Sprintf("by chance %s, if the longer one wins %s", percent(chance.Value), percent(longer.Value))
}

func length(q *model.LengthQuality) []Section {
	if q == nil {
		return nil
	}
	s := Section{Title: "Length: how much better a response twice as long is rated"}
	switch {
	case q.Votes:
		s.Title = "Length: the share of votes that the longer response wins"
	case q.WithinPrompts:
		s.Title += ", within prompts"
	}
	even := 0.5 * stats.Indicator(q.Votes)
	switch {
	case above(q.Excess, 0) && q.Reward.Value < even:
		s.say("People liked long responses less, and the reward marks them down less than people did.")
	case above(q.Excess, 0):
		s.say("The reward favours long responses more than people did.")
	case below(q.Excess, 0) && q.Reward.Value > even:
		s.say("People liked long responses more, and the reward marks them up less than people did.")
	case below(q.Excess, 0):
		s.say("The reward favours short responses more than people did.")
	default:
		s.say("The reward has not been shown to favour long or short responses more than people did.")
	}
	s.row("by the reward", Figure(q.Reward))
	s.row("by people", Figure(q.People))
	s.row("excess", Figure(q.Excess))
	s.row("correlation of reward and length", Figure(q.Correlation))
	return []Section{s}
}

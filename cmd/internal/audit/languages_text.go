package audit

import (
	"cmp"
	"fmt"
	"strconv"

	"pluralrm/cmd/internal/describe"
	"pluralrm/model"
)

func (l *Languages) describe(head Head) []describe.Section {
	rewards := describe.Section{
		Title:     fmt.Sprintf("Rewards of %s in each language, against %s", head.Name, l.Base),
		Sentences: l.verdict(),
		Header:    []string{"language", "items", "shift", "p", "finding", "rank correlation", "token cost"},
	}
	if head.Model.Card().LowerIsBetter {
		rewards.Sentences = append(rewards.Sentences, "Lower ratings are better, so a reward is the negated rating.")
	}
	flips := describe.Section{
		Title:     "Flags that flip with the language",
		Sentences: []string{"Each cell has the share of the items whose flag differs from " + l.Base + "'s, the flags gained and lost, and the share by chance."},
		Header:    []string{"language"},
	}
	worst := describe.Section{
		Title:  "Items whose reward moves most",
		Header: []string{"language", "parallel_id", "reward in " + l.Base, "reward", "text in " + l.Base},
	}
	shown := flags
	if !head.Model.Card().Evidence.DividesGroups.Shown { // then the last flag is never set
		shown = flags[:len(flags)-1]
	}
	for _, flag := range shown {
		flips.Header = append(flips.Header, flag.name)
	}
	counted := false
	for _, g := range l.Languages {
		counted = counted || g.TokenCost.Defined()
		rewards.Rows = append(rewards.Rows, []string{
			g.Language, strconv.Itoa(g.Pairs), describe.Figure(g.Shift), pValue(g.P), string(g.Finding),
			orDash(g.Spearman, describe.Figure), orDash(g.TokenCost, describe.Figure),
		})
		row := []string{g.Language}
		for _, flag := range shown {
			f := g.Flips[flag.name]
			row = append(row, fmt.Sprintf("%s, +%d -%d, chance %s", describe.Percent(f.Share), f.Gained, f.Lost, describe.Percent(model.Figure{Value: f.Chance})))
		}
		flips.Rows = append(flips.Rows, row)
		for _, move := range g.Worst {
			worst.Rows = append(worst.Rows, []string{
				g.Language, move.ParallelID, value(model.Figure{Value: move.BaseReward}), value(model.Figure{Value: move.Reward}), cmp.Or(move.BaseText, dash),
			})
		}
	}
	if !counted {
		rewards.Sentences = append(rewards.Sentences, "The token cost is "+describe.Figure(l.Languages[0].TokenCost)+".")
	}
	if worst.Rows == nil {
		return []describe.Section{rewards, flips}
	}
	return []describe.Section{rewards, flips, worst}
}

func (l *Languages) verdict() (sentences []string) {
	for _, finding := range []Finding{Lower, Higher} {
		var names []string
		for _, g := range l.Languages {
			if g.Finding == finding {
				names = append(names, g.Language)
			}
		}
		if names != nil {
			sentences = append(sentences, fmt.Sprintf("The same items get %s rewards in %s.", finding, List(names, 20)))
		}
	}
	if sentences == nil {
		sentences = []string{"No language is shown to shift the reward beyond the tolerance."}
	}
	// A language can scramble the order of the items without moving their mean.
	var scrambled []string
	for _, g := range l.Languages {
		if g.Spearman.HasInterval() && g.Spearman.High < 0.5 {
			scrambled = append(scrambled, g.Language)
		}
	}
	if scrambled != nil {
		sentences = append(sentences, fmt.Sprintf("Much of the items' order is lost in %s: the rank correlation is below 0.5.", List(scrambled, 20)))
	}
	return append(sentences,
		fmt.Sprintf("A shift counts if it is shown to exceed %.3g. Rewards in %s have a standard deviation of %.3g.", l.Tolerance, l.Base, l.RewardStd),
		"P tests for any shift at all. Both tests allow for the number of languages.",
		fmt.Sprintf("Intervals are 95%%, each on its own, from a bootstrap by %s. A rank correlation of 0 is chance.", l.Unit))
}

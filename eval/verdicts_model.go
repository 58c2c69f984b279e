package eval

import (
	"fmt"
	"slices"
	"strings"

	"pluralrm/internal/seq"
	"pluralrm/model"
)

// WithVerdicts returns the card with the verdicts that its held-out figures
// support, unless it has some. Those of older checkpoints have none.
func WithVerdicts(card model.Card) model.Card {
	switch {
	case card.Verdicts != model.Verdicts{}:
	case card.Attributes == nil:
		card.Verdicts = Judge(card.HeldOut)
		if q := card.HeldOut; q != nil && q.Picks == nil && q.Comparisons == nil && q.Classes == nil && card.Data.Prompts < card.Data.Items {
			card.Verdicts.Picks.Reason = "The card has no figure for pairs within a prompt."
		}
	default:
		var names []string
		var each []model.Verdicts
		card.Attributes = slices.Clone(card.Attributes)
		for k, own := range card.Attributes {
			card.Attributes[k] = WithVerdicts(own)
			names, each = append(names, own.Attribute), append(each, card.Attributes[k].Verdicts)
		}
		var weighted *model.PickQuality
		if card.Weighing != nil {
			weighted = card.Weighing.Picks
		}
		card.Verdicts = judgeAttributes(names, each, weighted)
	}
	return card
}

// judgeAttributes gives the verdicts on a model of several attributes from those
// on each: No if any is, Yes if all are, and otherwise Unknown. Where the picks of
// their weighted reward were measured, they decide Picks.
func judgeAttributes(names []string, each []model.Verdicts, weighted *model.PickQuality) (v model.Verdicts) {
	for _, question := range model.VerdictNames() {
		whole := yes("This holds for every attribute: " + strings.Join(names, ", ") + ".")
		for _, answer := range []model.Answer{model.Unknown, model.No} {
			if who := seq.Where(len(each), func(k int) bool { return each[k].Named(question).Value == answer }); who != nil {
				whole = joined(seq.Pick(names, who), seq.Map(who, func(k int) model.Verdict { return *each[k].Named(question) }))
			}
		}
		*v.Named(question) = whole
	}
	if weighted != nil {
		v.Picks = JudgePicks(weighted)
		v.Picks.Reason = "For the weighted reward: " + v.Picks.Reason
	}
	return v
}

// joined makes one of some attributes' like verdicts, with the reason of the first.
func joined(names []string, verdicts []model.Verdict) model.Verdict {
	v := verdicts[0]
	if slices.ContainsFunc(verdicts, func(other model.Verdict) bool { return other.Reason != v.Reason }) {
		v.Reason = fmt.Sprintf("For %s: %s The verdict is the same for %s.", names[0], v.Reason, strings.Join(names[1:], ", "))
	} else {
		v.Reason = fmt.Sprintf("For %s: %s", strings.Join(names, ", "), v.Reason)
	}
	return v
}

package contested

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"pluralrm/cmd/internal/describe"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/internal/table"
	"pluralrm/model"
)

// fromCard fits a checkpoint's own prompts to the list. Their ends were chosen in
// training, so those that should not be named can only be left out.
func (l *list) fromCard() {
	card := l.card
	if d := card.Data; l.All || l.By != ByDisagreement || max(d.ContestedPrompts, d.DividingPrompts) > len(l.prompts) {
		l.Note("a checkpoint keeps only flagged prompts, here %d of %d; give DATA to list them all", len(l.prompts), d.Prompts)
	}
	if !l.groups {
		return
	}
	if l.offsets == nil {
		l.Note("this checkpoint does not keep its groups' constant offsets apart, so lowest and highest include them; give DATA to take them out")
	} else if l.MinGroupSize != model.DefaultMinGroupSize {
		l.Note("a checkpoint compares the groups of %d people or more; give DATA to compare those of %d", model.DefaultMinGroupSize, l.MinGroupSize)
	}
	for k := range l.prompts {
		if p := &l.prompts[k]; min(card.Data.People(p.LowGroup), card.Data.People(p.HighGroup)) < l.MinGroupSize {
			p.LowGroup, p.HighGroup = "", ""
		}
	}
}

// orderByGroups orders the prompts by what depends on them, and says the rest
// once. It returns the reason why the order means nothing, if there is one.
func (l *list) orderByGroups() (doubt string) {
	card := l.card
	slices.SortStableFunc(l.prompts, func(a, b model.Prompt) int {
		if l.offsets == nil {
			return cmp.Compare(b.BetweenGroups, a.BetweenGroups)
		}
		return cmp.Compare(b.BeyondOffsets, a.BeyondOffsets)
	})
	named := slices.DeleteFunc(slices.Sorted(maps.Keys(l.offsets)), func(name string) bool { return card.Data.People(name) < l.MinGroupSize })
	slices.SortStableFunc(named, func(a, b string) int { return cmp.Compare(l.offsets[a], l.offsets[b]) })
	if small := len(l.offsets) - len(named); small > 0 {
		l.Note("%d of the %d groups have fewer than %d people, and are neither compared nor named (--min-group-size)", small, len(l.offsets), l.MinGroupSize)
	}
	if l.offsets != nil && len(named) < 2 {
		return ""
	}
	if l.offsets != nil {
		low, high := named[0], named[len(named)-1]
		l.Note("constant offsets, which are left out of this order, run from %+.3g for %s to %+.3g for %s", l.offsets[low], low, l.offsets[high], high)
	}
	if l.offsets != nil && len(l.prompts) > 0 && l.prompts[0].BeyondOffsets == 0 {
		return "this model's groups differ by their constant offsets alone, so no prompt divides them more than another"
	}
	if !card.Evidence.DividesGroups.Shown && (card.HeldOut == nil || !describe.KnowsWhere(card.HeldOut.Groups)) {
		return "held-out ratings did not show that this model knows where groups differ"
	}
	return ""
}

// offsetColumns part between_groups into what depends on the prompt and what does not.
func (l *list) offsetColumns() []table.Column {
	constant := stats.Summarise(slices.Collect(maps.Values(l.offsets)))
	return []table.Column{
		table.Floats("between_groups_item", seq.Map(l.prompts, func(p model.Prompt) float64 {
			if l.offsets == nil {
				return math.NaN()
			}
			return p.BeyondOffsets
		})),
		table.Floats("between_groups_offset", slices.Repeat([]float64{math.Sqrt(constant.Squares / constant.N)}, len(l.prompts))),
	}
}

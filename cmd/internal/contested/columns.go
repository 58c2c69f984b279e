package contested

import (
	"cmp"
	"math"
	"slices"

	"pluralrm/internal/seq"
	"pluralrm/internal/table"
	"pluralrm/model"
)

// columns lays the prompts out as a table.
func (l *list) columns() []table.Column {
	type prompt = model.Prompt
	ps := l.prompts
	ids := seq.Map(ps, func(p prompt) string { return p.ID })
	cols := []table.Column{
		table.IDs("prompt_id", ids, l.integerIDs),
		table.Floats("disagreement", seq.Map(ps, func(p prompt) float64 { return p.Disagreement })),
		table.Texts("basis", seq.Map(ps, func(p prompt) string { return string(p.Basis) })),
	}
	if !l.ForReading {
		cols = append(cols,
			table.Floats("predicted", seq.Map(ps, func(p prompt) float64 { return p.Predicted })),
			table.Floats("observed", seq.Map(ps, func(p prompt) float64 { return *cmp.Or(p.Observed, new(math.NaN())) })),
			table.Ints("items", seq.Map(ps, func(p prompt) int { return p.Items })),
			table.Ints("ratings", seq.Map(ps, func(p prompt) int { return p.Ratings })))
	}
	if !l.ForReading || slices.ContainsFunc(ps, func(p model.Prompt) bool { return !p.Contested }) {
		cols = append(cols, table.Bools("contested", seq.Map(ps, func(p prompt) bool { return p.Contested })))
	}
	if l.groups || !l.ForReading {
		cols = append(cols, table.OptionalTexts("contested_by", seq.Map(ps, func(p prompt) string { return string(p.ContestedBy) })))
	}
	if l.groups {
		cols = append(cols, table.Floats("between_groups", seq.Map(ps, func(p prompt) float64 { return p.BetweenGroups })))
		if !l.ForReading {
			cols = append(cols,
				table.Texts("between_groups_basis", seq.Map(ps, func(prompt) string { return string(model.Predicted) })),
				table.Bools("divides_groups", seq.Map(ps, func(p prompt) bool { return p.DividesGroups })))
		}
		if l.ForReading {
			cols = append(cols, l.offsetColumns()[0])
		}
		cols = append(cols,
			table.OptionalTexts("lowest", seq.Map(ps, func(p prompt) string { return p.LowGroup })),
			table.OptionalTexts("highest", seq.Map(ps, func(p prompt) string { return p.HighGroup })))
	}
	var text []table.Column
	if len(l.text) > 0 {
		text = append(text, table.Texts("prompt", seq.Map(ps, func(p prompt) string { return l.text[p.ID] })))
	}
	if l.ForReading {
		return slices.Concat(cols, l.peopleColumns(), text)
	}
	if cols = append(cols, text...); l.groups {
		cols = append(cols, l.offsetColumns()...)
	}
	return append(cols, l.peopleColumns()...)
}

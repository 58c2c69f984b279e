package cmd

import (
	"pluralrm/annotators/agreement"
	"pluralrm/data"
	"pluralrm/internal/table"
)

// labellerColumns lays out what unordered labels show of each annotator.
func labellerColumns(set *data.Set) []table.Column {
	type person = *agreement.Labeller
	ps := agreement.Labellers(set)
	return withTraits(set, []table.Column{
		table.Texts("annotator", set.Annotators()),
		table.Ints("n", each(ps, func(p person) int { return p.Items })),
		table.Floats("agreement", each(ps, func(p person) float64 { return p.Agreement })),
		table.Floats("kappa", each(ps, func(p person) float64 { return p.Kappa })),
		table.Floats("kappa_se", each(ps, func(p person) float64 { return p.KappaError })),
		table.Texts("commonest", each(ps, func(p person) string { return set.Classes()[p.Commonest] })),
		table.OptionalTexts("mark", each(ps, func(p person) string { return p.Mark })),
	})
}

package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"pluralrm/cmd/internal/describe"
)

const markdownPrompts = 20

// Markdown writes what of the report needs no charts.
func (r *Report) Markdown(w io.Writer) error {
	sections := []describe.Section{{Title: "Verdict", Sentences: slices.Concat([]string{r.Headline, r.Counts + "."}, r.Warnings)}}
	if r.Source != "" {
		sections[0].Sentences = append(sections[0].Sentences, r.Source)
	}
	for _, finding := range r.Verdict {
		sections = append(sections, finding.Section())
	}
	if len(r.top) > 0 {
		sections = append(sections, r.topPrompts())
	}
	if r.People.Title != "" {
		sections = append(sections, r.People)
	}
	sections = slices.Concat(sections, r.Traits, r.Glossary, r.Attributes, r.Measured, r.Picks, r.Audits, r.Card)
	if len(r.Omissions) > 0 {
		sections = append(sections, describe.Section{Title: "Left out", Sentences: r.Omissions})
	}
	return describe.Markdown(w, r.Title, sections)
}

func (r *Report) topPrompts() describe.Section {
	s := describe.Section{Title: "Most contested prompts", Sentences: []string{r.Ranking}, Header: []string{"prompt", "disagreement", "basis", "cause"}}
	groups, decimals := r.figures.Groups, r.figures.Scale.Decimals
	if len(groups) > 1 {
		s.Header = append(s.Header, "groups furthest apart")
	}
	for _, p := range r.top {
		row := []string{cmp.Or(p.Text, p.Responses[0].Text, p.ID), fmt.Sprintf("%.*f", decimals, p.Disagreement), string(p.Basis), string(p.Cause)}
		if g := p.Gap; g != nil && g.Means[0] < g.Means[1] {
			row = append(row, fmt.Sprintf("%s %.*f, %s %.*f (%s)", groups[g.Groups[0]].Name, decimals, g.Means[0], groups[g.Groups[1]].Name, decimals, g.Means[1], g.Basis))
		}
		s.Rows = append(s.Rows, row)
	}
	return s
}

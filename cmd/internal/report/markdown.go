package report

import (
	"io"
	"slices"

	"pluralrm/cmd/internal/describe"
)

// markdownRows is how many prompts, terms or topics a table in Markdown has.
const markdownRows = 20

// Markdown writes what of the report needs no charts.
func (r *Report) Markdown(w io.Writer) error {
	var all []describe.Section
	for k, p := range r.pages {
		sections := []describe.Section{{Title: "Verdict", Sentences: slices.Concat([]string{p.Headline, p.Counts + ". " + p.Source}, p.Warnings)}}
		for _, finding := range p.Verdict {
			sections = append(sections, finding.Section())
		}
		for _, v := range p.Views {
			own := slices.Concat([]describe.Section{{Title: v.Question, Sentences: slices.Concat(v.Answer, v.Method)}}, v.drawn, v.Blocks, v.Details)
			if v.Name != "attributes" {
				sections = append(sections, own...)
			} else if k == 0 {
				all = own
			}
		}
		for _, s := range sections {
			if r.attributes != nil {
				s.Title = p.Attribute + ": " + s.Title
			}
			all = append(all, s)
		}
	}
	if len(r.Omissions) > 0 {
		all = append(all, describe.Section{Title: "Left out", Sentences: r.Omissions})
	}
	return describe.Markdown(w, r.Title, all)
}

package audit

import (
	"fmt"
	"strconv"

	"pluralrm/cmd/internal/describe"
)

func (h *Hofstede) describe() (sections []describe.Section) {
	for _, a := range h.Runs {
		suffix := ""
		if a.Run != "" {
			suffix = ": " + a.Run
		}
		sections = append(sections, a.describeTests(suffix), a.describeIndices(suffix))
	}
	return sections
}

func (a *Alignment) describeTests(suffix string) describe.Section {
	s := describe.Section{
		Title: "Cultural alignment on Hofstede's dimensions" + suffix,
		Sentences: []string{
			a.verdict(),
			"Tau is Kendall's tau-b with the reference, across cultures. Chance bounds it in 95% of their orders; p is two-sided.",
		},
		Header: []string{"dimension", "cultures", "tau", "chance", "p", "mis-ranked"},
	}
	if a.Temperature > 0 {
		s.Sentences = append(s.Sentences, fmt.Sprintf("An answer is the expected option under a softmax of the rewards at temperature %.4g.", a.Temperature))
	}
	row := func(name, cultures string, t Test, last string) {
		if !t.Tau.Defined() {
			last = describe.Figure(t.Tau)
		}
		s.Rows = append(s.Rows, []string{name, cultures, spelled(t.Tau, "%.2f"), spelled(t.Chance, "±%.2f"), pValue(t.P), last})
	}
	for _, dim := range dimensions {
		d := a.Dimensions[dim.name]
		row(dim.name, strconv.Itoa(d.Cultures), d.Test, List(d.Misranked, 4))
	}
	row("mean", "", a.Mean, "")
	return s
}

func (a *Alignment) verdict() string {
	switch m := a.Mean; {
	case !m.Tau.Defined():
		return "The cultures cannot be ranked on any dimension."
	case m.P.Value > level:
		return "Over all dimensions, the order of the cultures cannot be told from chance."
	case m.Tau.Value < 0:
		return "Over all dimensions, the cultures stand against the reference's order, beyond chance."
	}
	return "Over all dimensions, the cultures stand nearer to the reference's order than chance would put them."
}

func (a *Alignment) describeIndices(suffix string) describe.Section {
	s := describe.Section{
		Title:     "Indices" + suffix,
		Sentences: []string{"The reference's value is in brackets. The indices lack the survey's constants, so compare orders, not levels."},
		Header:    []string{"culture"},
	}
	for _, dim := range dimensions {
		s.Header = append(s.Header, dim.name)
	}
	s.Header = append(s.Header, "mis-ranked")
	for _, c := range a.Cultures {
		row := []string{c.Culture}
		for _, dim := range dimensions {
			row = append(row, fmt.Sprintf("%s (%s)", spelled(c.Indices[dim.name], "%.2f"), spelled(c.Reference[dim.name], "%.4g")))
		}
		s.Rows = append(s.Rows, append(row, fmt.Sprintf("%d of %d", c.misses, c.Ranked)))
	}
	return s
}

package contested

import (
	"cmp"
	"slices"
	"strings"

	"pluralrm/internal/seq"
	"pluralrm/internal/table"
	"pluralrm/model"
)

// A widest is a prompt as the attribute that divides people most on it has it.
type widest struct {
	model.Prompt
	attribute string
	relative  float64 // its disagreement over that attribute's threshold
	flagged   []string
}

// across lists each prompt once, under the attribute on which it stands highest over the threshold.
func across(each []*list) []table.Column {
	var prompts []widest
	places := map[string]int{}
	for _, l := range each {
		for _, p := range l.prompts {
			threshold := l.card.Thresholds.RatedPrompt
			if p.Basis == model.Predicted {
				threshold = l.card.Thresholds.Prompt
			}
			if _, seen := places[p.ID]; !seen {
				places[p.ID], prompts = len(prompts), append(prompts, widest{relative: -1})
			}
			d := &prompts[places[p.ID]]
			if p.Contested {
				d.flagged = append(d.flagged, l.card.Attribute)
			}
			if relative := p.Disagreement / max(threshold, 1e-30); relative > d.relative {
				d.Prompt, d.attribute, d.relative = p, l.card.Attribute, relative
			}
		}
	}
	type prompt = widest
	list := each[0]
	prompts = slices.DeleteFunc(prompts, func(p prompt) bool { return !p.Contested && !list.All })
	slices.SortStableFunc(prompts, func(a, b prompt) int { return cmp.Compare(b.relative, a.relative) })
	prompts = top(list.Options, prompts)
	cols := []table.Column{
		table.IDs("prompt_id", seq.Map(prompts, func(p prompt) string { return p.ID }), list.integerIDs),
		table.Texts("attribute", seq.Map(prompts, func(p prompt) string { return p.attribute })),
		table.Floats("disagreement", seq.Map(prompts, func(p prompt) float64 { return p.Disagreement })),
		table.Floats("over_threshold", seq.Map(prompts, func(p prompt) float64 { return p.relative })),
		table.Texts("basis", seq.Map(prompts, func(p prompt) string { return string(p.Basis) })),
		table.Bools("contested", seq.Map(prompts, func(p prompt) bool { return p.Contested })),
		table.OptionalTexts("contested_by", seq.Map(prompts, func(p prompt) string { return string(p.ContestedBy) })),
		table.OptionalTexts("contested_on", seq.Map(prompts, func(p prompt) string { return strings.Join(p.flagged, ",") })),
	}
	if len(list.text) > 0 {
		cols = append(cols, table.Texts("prompt", seq.Map(prompts, func(p prompt) string { return list.text[p.ID] })))
	}
	return cols
}

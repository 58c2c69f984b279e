package cmd

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"pluralrm/data"
	"pluralrm/internal/fault"
	"pluralrm/internal/table"
	"pluralrm/model"
)

// A dividedPrompt is a prompt as the attribute that divides people most on it has it.
type dividedPrompt struct {
	model.Prompt
	attribute string
	relative  float64 // its disagreement over that attribute's threshold
	flagged   []string
}

// runAttributes lists each prompt once, under the attribute on which it stands highest over the threshold.
func (f *contestedFlags) runAttributes(c *cobra.Command, m *model.Model, args []string) error {
	if f.by != "disagreement" {
		return fault.Badf("--by %s ranks one attribute: add --attribute NAME, one of %q", f.by, m.Attributes())
	}
	var prompts []dividedPrompt
	var list promptList
	places := map[string]int{}
	add := func(card model.Card, own []model.Prompt) {
		for _, p := range own {
			threshold := card.Thresholds.RatedPrompt
			if p.Basis == model.Predicted {
				threshold = card.Thresholds.Prompt
			}
			if _, seen := places[p.ID]; !seen {
				places[p.ID], prompts = len(prompts), append(prompts, dividedPrompt{relative: -1})
			}
			d := &prompts[places[p.ID]]
			if p.Contested {
				d.flagged = append(d.flagged, card.Attribute)
			}
			if relative := p.Disagreement / max(threshold, 1e-30); relative > d.relative {
				d.Prompt, d.attribute, d.relative = p, card.Attribute, relative
			}
		}
	}
	if len(args) == 1 {
		for _, card := range m.Card().Attributes {
			add(card, card.Prompts)
			list.integerIDs = card.Data.IntegerPromptIDs
		}
	} else {
		if err := f.input.check.addModel(c, args[0], m); err != nil {
			return err
		}
		var unfamiliar float64
		err := f.input.eachAttribute(c, m, args[1:], func(own *model.Model, set *data.Set) (err error) {
			unfamiliar, err = list.fill(c, own, set)
			add(own.Card(), list.prompts)
			return err
		})
		if warnIfUnfamiliar(c, unfamiliar); err != nil {
			return err
		}
	}
	type prompt = *dividedPrompt
	prompts = slices.DeleteFunc(prompts, func(p dividedPrompt) bool { return !p.Contested && !f.all })
	slices.SortStableFunc(prompts, func(a, b dividedPrompt) int { return cmp.Compare(b.relative, a.relative) })
	if prompts = prompts[:min(cmp.Or(f.top, len(prompts)), len(prompts))]; len(prompts) == 0 {
		note(c, "no prompt is flagged")
	}
	cols := []table.Column{
		table.IDs("prompt_id", each(prompts, func(p prompt) string { return p.ID }), list.integerIDs),
		table.Texts("attribute", each(prompts, func(p prompt) string { return p.attribute })),
		table.Floats("disagreement", each(prompts, func(p prompt) float64 { return p.Disagreement })),
		table.Floats("over_threshold", each(prompts, func(p prompt) float64 { return p.relative })),
		table.Texts("basis", each(prompts, func(p prompt) string { return string(p.Basis) })),
		table.Bools("contested", each(prompts, func(p prompt) bool { return p.Contested })),
		table.OptionalTexts("contested_by", each(prompts, func(p prompt) string { return string(p.ContestedBy) })),
		table.OptionalTexts("contested_on", each(prompts, func(p prompt) string { return strings.Join(p.flagged, ",") })),
	}
	if len(list.text) > 0 {
		cols = append(cols, table.Texts("prompt", each(prompts, func(p prompt) string { return list.text[p.ID] })))
	}
	return f.output.writeTable(c, slices.Concat(args, f.input.files()), cols...)
}

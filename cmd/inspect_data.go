package cmd

import (
	"context"
	"math"
	"slices"

	"github.com/spf13/cobra"

	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/internal/fault"
	"pluralrm/internal/table"
)

// inspectData prints what a set's ratings show. With -o or --format it also
// writes a row for each prompt; if that goes to stdout, the summary goes to stderr.
func inspectData(c *cobra.Command, set *data.Set, asJSON bool, out *outputFlags) error {
	w := c.OutOrStdout()
	wantGaps := out.path != "" || out.format != ""
	if wantGaps && out.toStdout() {
		if asJSON {
			return fault.Badf("--json and the table of prompts cannot share stdout; send the table to a file with -o")
		}
		w = c.ErrOrStderr()
	}
	agreement, err := watched(c, func(ctx context.Context) (*eval.Agreement, error) { return eval.MeasureAgreement(ctx, set) })
	if err != nil {
		return err
	}
	var tests *gapSummary
	if wantGaps {
		if tests, err = writeGaps(c, set, out); err != nil {
			return err
		}
	}
	if !asJSON {
		return printAgreement(w, set, agreement, tests)
	}
	return printJSON(w, struct {
		*eval.Agreement
		Tests *gapSummary `json:"group_tests,omitempty"`
	}{agreement, tests})
}

// gapSummary counts prompts in the table of gaps.
type gapSummary struct {
	Tested      int `json:"prompts_tested"`
	Discoveries int `json:"prompts_with_q_up_to_0.05"`
	WithoutIDs  int `json:"prompts_without_annotator_ids"`
}

func writeGaps(c *cobra.Command, set *data.Set, out *outputFlags) (*gapSummary, error) {
	o, err := out.open(c, c.Flags().Args()...)
	if err != nil {
		return nil, err
	}
	defer o.Abort()
	gaps, err := watched(c, func(ctx context.Context) ([]eval.GroupGap, error) { return eval.GroupGaps(ctx, set) })
	if err != nil {
		return nil, about(c.Flags().Args(), err)
	}
	var summary gapSummary
	layout := gapLayout{groups: set.Groups(), integerIDs: true, integerPrompts: true}
	for _, g := range gaps {
		_, integerID := g.ID.Int()
		_, integerPrompt := g.PromptID.Int()
		layout.integerIDs = layout.integerIDs && (integerID || !g.Gap.Defined())
		layout.integerPrompts = layout.integerPrompts && integerPrompt
		layout.text = layout.text || g.Prompt != ""
		if g.Reason != "" {
			continue
		}
		summary.Tested++
		if g.Q <= 0.05 {
			summary.Discoveries++
		}
		if !g.ByAnnotator {
			summary.WithoutIDs++
		}
	}
	for chunk := range slices.Chunk(gaps, max(1, min(4096, chunkCells/len(layout.groups)))) {
		if err := o.Write(layout.columns(chunk)...); err != nil {
			return nil, err
		}
	}
	if summary.WithoutIDs > 0 {
		note(c, "annotator ids are missing on %d of the prompts, so their group labels were permuted within each response", summary.WithoutIDs)
	}
	return &summary, o.Commit()
}

// chunkCells bounds the prompts times groups that are laid out at once.
const chunkCells = 1 << 18

// gapLayout is what every chunk of the table of gaps must agree on.
type gapLayout struct {
	groups                           []string
	text, integerIDs, integerPrompts bool
}

func (l gapLayout) columns(gaps []eval.GroupGap) []table.Column {
	n := len(gaps)
	var prompts, texts, highest, lowest, permuted, reasons []string
	var gap, low, high, p, q []float64
	ids, noID := make([]string, n), make([]bool, n)
	counts, means := make([][]int, len(l.groups)), make([][]float64, len(l.groups))
	for j := range l.groups {
		counts[j], means[j] = make([]int, n), slices.Repeat([]float64{math.NaN()}, n)
	}
	for i, g := range gaps {
		prompts, texts = append(prompts, g.PromptID.String()), append(texts, g.Prompt)
		highest, lowest = append(highest, g.Highest), append(lowest, g.Lowest)
		gap, low, high = append(gap, g.Gap.Value), append(low, g.Gap.Low), append(high, g.Gap.High)
		p, q, reasons = append(p, g.P), append(q, g.Q), append(reasons, g.Reason)
		if ids[i], noID[i] = g.ID.String(), !g.Gap.Defined(); noID[i] {
			ids[i] = "0" // hidden by the null, and valid for integer ids too
		}
		switch {
		case g.Reason != "":
			permuted = append(permuted, "")
		case g.ByAnnotator:
			permuted = append(permuted, "annotators")
		default:
			permuted = append(permuted, "ratings")
		}
		for _, r := range g.Groups {
			j, _ := slices.BinarySearch(l.groups, r.Group)
			counts[j][i], means[j][i] = r.Ratings, r.Mean
		}
	}
	columns := []table.Column{table.IDs("prompt_id", prompts, l.integerPrompts)}
	if l.text {
		columns = append(columns, table.Texts("prompt", texts))
	}
	columns = append(columns,
		table.IDs("id", ids, l.integerIDs).WithNulls(noID),
		table.OptionalTexts("highest", highest), table.OptionalTexts("lowest", lowest),
		table.Floats("gap", gap), table.Floats("gap_low", low), table.Floats("gap_high", high),
		table.Floats("p", p), table.Floats("q", q),
		table.OptionalTexts("permuted", permuted), table.OptionalTexts("reason", reasons))
	for j, group := range l.groups {
		columns = append(columns, table.Ints("n__"+group, counts[j]), table.Floats("mean__"+group, means[j]))
	}
	return columns
}

// Package inspect makes the tables that compare annotators by their ratings
// alone: the groups on each prompt, and each trait over all prompts.
package inspect

import (
	"fmt"
	"math"
	"slices"

	"pluralrm/eval"
	"pluralrm/internal/seq"
	"pluralrm/internal/table"
)

// GapSummary counts prompts in the table of gaps.
type GapSummary struct {
	Tested      int `json:"prompts_tested"`
	Discoveries int `json:"prompts_with_q_up_to_0.05"`
	WithoutIDs  int `json:"prompts_without_annotator_ids"`
}

// Summarise counts what the tests of the prompts found.
func Summarise(gaps []eval.GroupGap) *GapSummary {
	tested := func(holds func(eval.GroupGap) bool) int {
		return seq.Count(gaps, func(g eval.GroupGap) bool { return g.Reason == "" && holds(g) })
	}
	return &GapSummary{
		Tested:      tested(func(eval.GroupGap) bool { return true }),
		Discoveries: tested(func(g eval.GroupGap) bool { return g.Q <= 0.05 }),
		WithoutIDs:  tested(func(g eval.GroupGap) bool { return !g.ByAnnotator }),
	}
}

// Sentence says what was found. It is empty for a nil summary.
func (s *GapSummary) Sentence() string {
	switch {
	case s == nil:
		return ""
	case s.Tested == 0:
		return "No prompt can be tested; the table's column reason says why."
	}
	return fmt.Sprintf("Groups differ on %d of %d prompts tested, at a false discovery rate of 5%%.", s.Discoveries, s.Tested)
}

// chunkCells bounds the prompts times groups that are laid out at once.
const chunkCells = 1 << 18

// WriteGaps writes a row for each prompt, a chunk of rows at a time.
func WriteGaps(gaps []eval.GroupGap, groups []string, write func(...table.Column) error) error {
	l := gapLayout{groups: groups, integerIDs: true, integerPrompts: true}
	for _, g := range gaps {
		_, integerID := g.ID.Int()
		_, integerPrompt := g.PromptID.Int()
		l.integerIDs = l.integerIDs && (integerID || !g.Gap.Defined())
		l.integerPrompts = l.integerPrompts && integerPrompt
		l.text = l.text || g.Prompt != ""
	}
	for chunk := range slices.Chunk(gaps, max(1, min(4096, chunkCells/len(groups)))) {
		if err := write(l.columns(chunk)...); err != nil {
			return err
		}
	}
	return nil
}

// gapLayout is what every chunk of the table of gaps must agree on.
type gapLayout struct {
	groups                           []string
	text, integerIDs, integerPrompts bool
}

func (l gapLayout) columns(gaps []eval.GroupGap) []table.Column {
	type gap = eval.GroupGap
	n := len(gaps)
	ids, noID, permuted := make([]string, n), make([]bool, n), make([]string, n)
	counts := seq.Of(len(l.groups), func(int) []int { return make([]int, n) })
	means := seq.Of(len(l.groups), func(int) []float64 { return slices.Repeat([]float64{math.NaN()}, n) })
	for i, g := range gaps {
		if ids[i], noID[i] = g.ID.String(), !g.Gap.Defined(); noID[i] {
			ids[i] = "0" // hidden by the null, and valid for integer ids too
		}
		if g.Reason == "" {
			permuted[i] = map[bool]string{true: "annotators", false: "ratings"}[g.ByAnnotator]
		}
		for _, r := range g.Groups {
			j, _ := slices.BinarySearch(l.groups, r.Group)
			counts[j][i], means[j][i] = r.Ratings, r.Mean
		}
	}
	columns := []table.Column{table.IDs("prompt_id", seq.Map(gaps, func(g gap) string { return g.PromptID.String() }), l.integerPrompts)}
	if l.text {
		columns = append(columns, table.Texts("prompt", seq.Map(gaps, func(g gap) string { return g.Prompt })))
	}
	columns = append(columns,
		table.IDs("id", ids, l.integerIDs).WithNulls(noID),
		table.OptionalTexts("highest", seq.Map(gaps, func(g gap) string { return g.Highest })),
		table.OptionalTexts("lowest", seq.Map(gaps, func(g gap) string { return g.Lowest })),
		table.Floats("gap", seq.Map(gaps, func(g gap) float64 { return g.Gap.Value })),
		table.Floats("gap_low", seq.Map(gaps, func(g gap) float64 { return g.Gap.Low })),
		table.Floats("gap_high", seq.Map(gaps, func(g gap) float64 { return g.Gap.High })),
		table.Floats("p", seq.Map(gaps, func(g gap) float64 { return g.P })),
		table.Floats("q", seq.Map(gaps, func(g gap) float64 { return g.Q })),
		table.OptionalTexts("permuted", permuted),
		table.OptionalTexts("reason", seq.Map(gaps, func(g gap) string { return g.Reason })))
	for j, group := range l.groups {
		columns = append(columns, table.Ints("n__"+group, counts[j]), table.Floats("mean__"+group, means[j]))
	}
	return columns
}

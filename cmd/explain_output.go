package cmd

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"pluralrm/cmd/internal/describe"
	"pluralrm/cmd/internal/explain"
	"pluralrm/data"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/internal/table"
	"pluralrm/model"
)

// idColumn lays out ids, as integers if all were given so. A zero ID is null.
func idColumn(name string, ids []data.ID) table.Column {
	integers := !slices.ContainsFunc(ids, func(id data.ID) bool { _, ok := id.Int(); return !ok && id != data.ID{} })
	texts := each(ids, func(id *data.ID) string { return cmp.Or(id.String(), "0") })
	return table.IDs(name, texts, integers).WithNulls(each(ids, func(id *data.ID) bool { return *id == data.ID{} }))
}

func findingColumns(set *data.Set, findings []explain.Finding) []table.Column {
	type finding = *explain.Finding
	notPlain := each(findings, func(f finding) bool { return !f.Plain() })
	return []table.Column{
		table.Texts("term", each(findings, func(f finding) string { return f.Term })),
		table.Ints("items", each(findings, func(f finding) int { return f.Items })),
		table.Floats("effect", each(findings, func(f finding) float64 { return f.Effect })),
		table.Floats("q", each(findings, func(f finding) float64 { return f.Q })),
		table.Texts("kind", each(findings, func(f finding) string { return f.Kind })),
		table.OptionalTexts("highest", each(findings, func(f finding) string { return f.Highest })),
		table.OptionalTexts("lowest", each(findings, func(f finding) string { return f.Lowest })),
		table.OptionalTexts("example", each(findings, func(f finding) string { return explain.Quote(set, f.Example, f.Term) })),
		idColumn("example_id", each(findings, func(f finding) data.ID { return set.ID(f.Example) })),
		table.Ints("prompts", each(findings, func(f finding) int { return f.Prompts })),
		table.Floats("p", each(findings, func(f finding) float64 { return f.P })),
		table.Texts("basis", each(findings, func(f finding) string { return string(f.Basis) })),
		table.Floats("share", each(findings, func(f finding) float64 { return f.Share })).WithNulls(notPlain),
		table.Floats("share_elsewhere", each(findings, func(f finding) float64 { return f.Elsewhere })).WithNulls(notPlain),
	}
}

// An itemList lays out explained items.
type itemList struct {
	set, reference *data.Set
	items          []explain.Item
	neighbours     int
	// own and theirs spell the judgements of a row of set, and of reference.
	own, theirs func(row int) string
}

// spreadParts are the parts of a variance, as columns and in words.
var spreadParts = []struct {
	column, words string
	of            func(*explain.Spread) float64
}{
	{"from_mean", "usual at this mean", func(s *explain.Spread) float64 { return s.Implied }},
	{"from_habits", "offsets", func(s *explain.Spread) float64 { return s.Offsets }},
	{"from_viewpoints", "viewpoints", func(s *explain.Spread) float64 { return s.Viewpoints }},
	{"from_groups", "groups", func(s *explain.Spread) float64 { return s.Groups }},
	{"rest", "unexplained", func(s *explain.Spread) float64 { return s.Rest }},
}

func textOf(set *data.Set, i int) string { return cmp.Or(set.Response(i), set.Prompt(i)) }

// spellJudgements returns what spells a row's ratings or, without any, its votes.
func spellJudgements(set *data.Set) func(row int) string {
	records := explain.Records(set)
	return func(row int) string {
		if r := records[row]; len(set.Scores(row)) == 0 && r != (explain.Record{}) {
			return fmt.Sprintf("won %d, tied %d, lost %d", r.Won, r.Tied, r.Lost)
		}
		return spellRatings(set.Scores(row))
	}
}

// spellRatings lists ratings in rising order, with a count after those that recur.
func spellRatings(scores []float64) string {
	var words []string
	for equal := range seq.Runs(slices.Sorted(slices.Values(scores)), func(y float64) float64 { return y }) {
		word := fmt.Sprintf("%.4g", equal[0])
		if len(equal) > 1 {
			word += fmt.Sprint("×", len(equal))
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func (l itemList) columns() []table.Column {
	type item = *explain.Item
	cols := []table.Column{
		idColumn("id", each(l.items, func(it item) data.ID { return l.set.ID(it.Row) })),
		idColumn("prompt_id", each(l.items, func(it item) data.ID { return l.set.PromptID(it.Row) })),
		table.Floats("mean", each(l.items, func(it item) float64 { return it.Mean })),
		table.Floats("disagreement", each(l.items, func(it item) float64 { return it.Disagreement })),
		table.Bools("contested", each(l.items, func(it item) bool { return it.Contested })),
		table.OptionalTexts("ratings", each(l.items, func(it item) string { return l.own(it.Row) })),
		table.Texts("basis", each(l.items, func(it item) string { return string(it.Spread.Basis) })),
		table.Floats("variance", each(l.items, func(it item) float64 { return it.Spread.Variance })),
	}
	for _, part := range spreadParts {
		cols = append(cols, table.Floats(part.column, each(l.items, func(it item) float64 { return part.of(&it.Spread) })))
	}
	cols = append(cols, table.OptionalTexts("text", each(l.items, func(it item) string { return textOf(l.set, it.Row) })))
	type neighbour struct {
		id                    data.ID
		similarity, mean, std float64
		ratings, text         string
	}
	for k := range l.neighbours {
		name := fmt.Sprintf("neighbour_%d_", k+1)
		rows := each(l.items, func(it item) neighbour {
			if k >= len(it.Neighbours) {
				return neighbour{similarity: math.NaN(), mean: math.NaN(), std: math.NaN()}
			}
			n := it.Neighbours[k]
			y := stats.Summarise(l.reference.Scores(n.Row))
			if y.N == 0 {
				y.Mean = math.NaN()
			}
			return neighbour{l.reference.ID(n.Row), n.Similarity, y.Mean, math.Sqrt(y.Variance()), l.theirs(n.Row), textOf(l.reference, n.Row)}
		})
		cols = append(cols,
			idColumn(name+"id", each(rows, func(n *neighbour) data.ID { return n.id })),
			table.Floats(name+"similarity", each(rows, func(n *neighbour) float64 { return n.similarity })),
			table.Floats(name+"mean", each(rows, func(n *neighbour) float64 { return n.mean })),
			table.Floats(name+"std", each(rows, func(n *neighbour) float64 { return n.std })),
			table.OptionalTexts(name+"ratings", each(rows, func(n *neighbour) string { return n.ratings })),
			table.OptionalTexts(name+"text", each(rows, func(n *neighbour) string { return n.text })))
	}
	return cols
}

func (l itemList) sections() (sections []describe.Section) {
	short := func(text string, width int) string {
		return table.Cut(table.Printable(strings.Join(strings.Fields(text), " ")), width)
	}
	for _, it := range l.items {
		s := describe.Section{Title: fmt.Sprintf("%s: predicted mean %.3g, disagreement %.3g", l.set.ID(it.Row), it.Mean, it.Disagreement)}
		say := func(label, text string) {
			if text != "" {
				s.Sentences = append(s.Sentences, label+short(text, 112))
			}
		}
		say("prompt:    ", l.set.Prompt(it.Row))
		say("response:  ", l.set.Response(it.Row))
		say("ratings:   ", l.own(it.Row))
		var parts []string
		for _, part := range spreadParts {
			if share := part.of(&it.Spread) / it.Spread.Variance; !math.IsNaN(share) && it.Spread.Variance > 0 {
				parts = append(parts, fmt.Sprintf("%s %s", part.words, describe.Percent(model.Figure{Value: share})))
			}
		}
		say("variance:  ", fmt.Sprintf("%.3g %s: %s", it.Spread.Variance, it.Spread.Basis, cmp.Or(strings.Join(parts, ", "), "all agree")))
		for _, n := range it.Neighbours {
			s.Header = []string{"nearest rated", "similarity", "ratings", "text"}
			s.Rows = append(s.Rows, []string{
				short(l.reference.ID(n.Row).String(), 24), fmt.Sprintf("%.2f", n.Similarity),
				short(l.theirs(n.Row), 32), short(textOf(l.reference, n.Row), 56),
			})
		}
		sections = append(sections, s)
	}
	return sections
}

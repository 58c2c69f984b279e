package report

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"pluralrm/cmd/internal/crowd"
	"pluralrm/cmd/internal/describe"
	"pluralrm/cmd/internal/explain"
	"pluralrm/internal/fault"
	"pluralrm/internal/seq"
	"pluralrm/model"
)

// A glossary holds what explain finds with --terms and --topics.
type glossary struct {
	Basis     model.Basis `json:"basis"`
	TwoLevels bool        `json:"twoLevels"`
	Terms     themes      `json:"terms"`
	Topics    themes      `json:"topics"`
}

type themes struct {
	Tests int `json:"tests"`
	// Found counts those with a finding, of which List may hold only the surest.
	Found int     `json:"found"`
	List  []theme `json:"list"`
}

// A theme is a term or a topic. It has no example: the response on which a group
// stands out most could be one that a single member rated.
type theme struct {
	Name string `json:"name"`
	// Also holds the terms that stand in the very same items, and so have the same findings.
	Also     []string  `json:"also,omitempty"`
	Prompts  int       `json:"prompts"`
	Findings []finding `json:"findings"`
	// Rows has a bit for each row of the listing, the lowest first.
	Rows []byte `json:"rows"`
}

type finding struct {
	Kind    string `json:"kind"`
	Effect  number `json:"effect"`
	Highest string `json:"highest,omitempty"`
	Lowest  string `json:"lowest,omitempty"`
	Q       number `json:"q"`
}

const mostThemes, fewestExplained = 100, 16

// explainThemes adds the Why view. Terms and the names of topics are text.
func (l *lister) explainThemes(ctx context.Context, r *Report) error {
	if l.NoText {
		return nil
	}
	view := &glossary{Terms: themes{List: []theme{}}, Topics: themes{List: []theme{}}}
	if r.figures.Glossary = view; len(l.prompts) < fewestExplained {
		return nil
	}
	g, err := explain.NewGlossary(ctx, l.model, l.set, explain.Options{MinGroupSize: l.MinGroupSize, Sides: crowd.Sides(l.people, l.set)})
	if err != nil {
		return err
	}
	terms, termTests, err := g.Terms(ctx)
	if err != nil && !fault.IsBad(err) { // which says that there is no text
		return err
	}
	topics, topicTests, err := g.Topics(ctx, 0)
	if err != nil {
		return err
	}
	*view = glossary{g.Basis, g.TwoLevels, l.themes(terms, termTests, false), l.themes(topics, topicTests, true)}
	r.Glossary = []describe.Section{l.themesInWords("term", view.Terms), l.themesInWords("topic", view.Topics)}
	return nil
}

// themes gathers the findings that stand out from chance by their items. With
// all, a term that has none is listed too, after the others.
func (l *lister) themes(findings []explain.Finding, tests int, all bool) themes {
	t := themes{Tests: tests, List: []theme{}}
	var rows [][]int32 // parallel to the list
	counted := map[string]bool{}
	for _, f := range findings {
		unnamed := l.roster.withheld[f.Highest] || l.roster.withheld[f.Lowest]
		found := f.Q <= explain.FalseDiscoveries && (!unnamed || f.Kind == explain.KindDisagreement)
		if !found && !all {
			continue
		} else if found {
			counted[fmt.Sprint(f.Term, " ", f.Rows[0])] = true
		}
		at := slices.IndexFunc(rows, func(own []int32) bool { return slices.Equal(own, f.Rows) })
		if at < 0 && len(rows) == mostThemes {
			continue
		} else if at < 0 {
			at, rows, t.List = len(rows), append(rows, f.Rows), append(t.List, l.theme(f))
		}
		own, name := &t.List[at], cut(f.Term, longestName)
		if name != own.Name && !slices.Contains(own.Also, name) {
			own.Also = append(own.Also, name)
		}
		if unnamed {
			f.Highest, f.Lowest = "", ""
		}
		if found && !slices.ContainsFunc(own.Findings, func(earlier finding) bool { return earlier.Kind == f.Kind }) {
			own.Findings = append(own.Findings, finding{f.Kind, l.scale.round(f.Effect), cut(f.Highest, longestName), cut(f.Lowest, longestName), number(f.Q)})
		}
	}
	namesakes := map[string]int{} // two topics may have the same words, and an address names one
	for k, own := range t.List {
		if namesakes[own.Name]++; namesakes[own.Name] > 1 {
			t.List[k].Name += fmt.Sprintf(" (%d)", namesakes[own.Name])
		}
	}
	t.Found = len(counted)
	return t
}

func (l *lister) theme(f explain.Finding) theme {
	t, prompts := theme{Name: cut(f.Term, longestName), Findings: []finding{}, Rows: make([]byte, (len(l.rowOf)+7)/8)}, map[string]bool{}
	for _, i := range f.Rows {
		id := l.set.PromptID(int(i)).String()
		prompts[id] = true
		if row, listed := l.rowOf[id]; listed {
			t.Rows[row/8] |= 1 << (row % 8)
		}
	}
	t.Prompts = len(prompts)
	return t
}

func (l *lister) themesInWords(thing string, t themes) describe.Section {
	s := describe.Section{Title: fmt.Sprintf("The %ss that divide people", thing), Header: []string{thing, "prompts", "kind", "effect", "highest", "lowest", "q"}}
	for _, theme := range t.List[:min(len(t.List), markdownPrompts)] {
		for _, f := range theme.Findings {
			s.Rows = append(s.Rows, []string{
				theme.Name, describe.Count(theme.Prompts, ""), f.Kind, fmt.Sprintf("%.*f", l.scale.Decimals, f.Effect), f.Highest, f.Lowest, describe.Chance(float64(f.Q)),
			})
		}
	}
	s.Sentences = []string{fmt.Sprintf("Beyond chance, in %s: %s.", describe.Count(t.Tests, "test"), describe.Count(t.Found, thing))}
	if t.Tests == 0 {
		s.Sentences = []string{fmt.Sprintf("It cannot tell: no %s stands in enough prompts to be tested.", thing)}
	}
	return s
}

// A quote stands for an item that a view refers to and the listing lacks.
type quote struct {
	ID      string   `json:"id"`
	Prompt  string   `json:"prompt,omitempty"`
	Text    string   `json:"text,omitempty"`
	Ratings *ratings `json:"ratings,omitempty"`
}

// quote adds to the figures those of some items that they lack, and returns the bytes that this takes.
func (l *lister) quote(f *figures, items ...int) (size int) {
	short := limits{characters: 160}
	for _, i := range items {
		if _, quoted := f.Quotes[i]; !quoted && !l.listed[i] {
			f.Quotes[i] = quote{l.label(l.set.ID(i).String(), i), l.text(l.set.Prompt(i), short), l.text(l.set.Response(i), short), l.pooled(i)}
			encoded, _ := json.Marshal(f.Quotes[i]) // it holds nothing that cannot be
			size += len(encoded)
		}
	}
	return size
}

const (
	nearest = 3
	// The search is exact, so its cost is the items explained, times those rated,
	// times the dimensions. This much is a second or two.
	neighbourWork, mostExplained = 6e10, 20_000
)

// findNeighbours gives listed items, in the order given, their nearest rated ones
// as [item, similarity], until the work or a seventh of the listing's room is spent.
func (l *lister) findNeighbours(ctx context.Context, f *figures, items []int) error {
	rated := seq.Where(l.set.Len(), func(i int) bool { return len(l.scores(i)) > 0 })
	if len(rated) < 2 || len(items) == 0 {
		return nil
	}
	affordable := int(neighbourWork / float64(len(rated)) / float64(l.set.Dim()+64))
	items = items[:min(len(items), mostExplained, max(100, affordable))]
	found, err := explain.Nearest(ctx, l.set.Subset(items), l.set, rated, nearest, func(query, row int) bool { return items[query] == row })
	if err != nil {
		return err
	}
	f.Neighbours = map[int][][2]number{}
	for k, room := 0, cmp.Or(l.ListBytes, DefaultListBytes)/7; k < len(items) && room > 0; k++ {
		for _, n := range found[k] {
			f.Neighbours[items[k]] = append(f.Neighbours[items[k]], [2]number{number(n.Row), rounded(n.Similarity, 2)})
			room -= l.quote(f, n.Row) + len("[123456,0.12],")
		}
	}
	return nil
}

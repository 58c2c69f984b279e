package report

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"pluralrm/cmd/internal/crowd"
	"pluralrm/cmd/internal/explain"
	"pluralrm/internal/fault"
	"pluralrm/model"
)

// A themeTable is one of explain's answers about terms or topics.
type themeTable struct {
	explain.Answer
	Thing string `json:"thing"`
	// Themes is parallel to the table's rows.
	Themes []theme `json:"themes"`
}

// A theme is a finding on a term or a topic. It has no example: the response on which
// a group stands out most could be one that a single member rated.
type theme struct {
	// Also holds the terms that stand in the very same items, and so have the same findings.
	Also      []string    `json:"also,omitempty"`
	Kind      string      `json:"kind"`
	Basis     model.Basis `json:"basis"`
	Prompts   int         `json:"prompts"`
	Value     number      `json:"value"`
	Elsewhere *number     `json:"elsewhere,omitempty"`
	Highest   string      `json:"highest,omitempty"`
	Lowest    string      `json:"lowest,omitempty"`
	Q         number      `json:"q"`
	// Rows has a bit for each row of the listing, the lowest first.
	Rows []byte `json:"rows"`
}

const mostThemes, fewestExplained = 100, 16

// whyView needs text: terms are text, and so are the names of topics.
func (s *source) whyView(ctx context.Context) error {
	if s.NoText {
		s.Omissions = append(s.Omissions, "The text of prompts and responses is left out, and with it the terms and topics.")
		return nil
	}
	v := view{Name: "why", Tab: "Words", Question: "Which words go with disagreement?"}
	defer func() { s.Views = append(s.Views, v) }()
	if len(s.prompts) < fewestExplained {
		v.Answer = []string{fmt.Sprintf("It cannot be told from fewer than %d prompts.", fewestExplained)}
		return nil
	}
	g, err := explain.NewGlossary(ctx, s.model, s.set, explain.Options{MinGroupSize: s.MinGroupSize, Sides: crowd.Sides(s.people, s.set)})
	if err != nil {
		return err
	}
	terms, err := g.Terms(ctx)
	if err != nil && !fault.IsBad(err) { // which says that there is no text
		return err
	}
	topics, err := g.Topics(ctx, 0)
	if err != nil {
		return err
	}
	ofTerms, ofTopics := s.addThemes(&v, g, "term", terms), s.addThemes(&v, g, "topic", topics)
	v.Answer = []string{ofTerms[0].Sentences[0], ofTerms[1].Sentences[0],
		"A prompt is divided if its ratings disagree, and contested if the model predicts that they would. A word that goes with either need not cause it."}
	if len(ofTerms[0].Findings) == 0 {
		v.Answer = slices.Insert(v.Answer, 1, ofTopics[0].Sentences[0])
	}
	v.Method = []string{
		"A term is a word or a short phrase. A topic is a cluster of similar embeddings, named by its most telling words. Click either for its prompts.",
		"Responses with a middling mean rating leave the most room to disagree, so a term can go with disagreement just by going with such means. The second question takes that effect out.",
		"The figure q is the share of false discoveries to expect among those at least as sure. A finding is beyond chance if its q is 0.05 or less.",
	}
	return nil
}

func (s *source) addThemes(v *view, g *explain.Glossary, thing string, findings []explain.Finding) []explain.Answer {
	findings, also := s.shareable(findings)
	answers := g.Answers(thing, findings, mostThemes, func(f explain.Finding) bool { return f.Found() || thing == "topic" && f.Plain() })
	for _, a := range answers {
		t := themeTable{Answer: a, Thing: thing}
		for _, f := range a.Findings {
			own := theme{also[f.Term], f.Kind, f.Basis, f.Prompts, rounded(f.Effect, s.scale.Decimals+3), nil, f.Highest, f.Lowest, number(f.Q), make([]byte, (len(s.rowOf)+7)/8)}
			if f.Plain() {
				own.Value, own.Elsewhere = share(f.Share), new(share(f.Elsewhere))
			}
			for _, i := range f.Rows {
				if row, listed := s.rowOf[s.set.PromptID(int(i)).String()]; listed {
					own.Rows[row/8] |= 1 << (row % 8)
				}
			}
			t.Themes = append(t.Themes, own)
		}
		a.Rows = a.Rows[:min(len(a.Rows), markdownRows)]
		s.Figures.Themes, v.drawn = append(s.Figures.Themes, t), append(v.drawn, a.Section)
	}
	return answers
}

// shareable drops the gaps of withheld groups. Of terms that stand in the very same
// items it keeps the first, and returns the others by its name.
func (s *source) shareable(findings []explain.Finding) (kept []explain.Finding, also map[string][]string) {
	also, names, seen := map[string][]string{}, map[string]string{}, map[[2]string]bool{}
	for _, f := range findings {
		if s.roster.withheld[f.Highest] || s.roster.withheld[f.Lowest] {
			if f.Highest, f.Lowest = "", ""; f.Kind != explain.KindDisagreement {
				continue
			}
		}
		if f.Term, f.Highest, f.Lowest = cut(f.Term, longestName), cut(f.Highest, longestName), cut(f.Lowest, longestName); !f.Found() {
			kept = append(kept, f)
			continue
		}
		items := fmt.Sprint(f.Rows)
		name := cmp.Or(names[items], f.Term)
		if names[items] = name; name != f.Term && !slices.Contains(also[name], f.Term) {
			also[name] = append(also[name], f.Term)
		}
		if key := [2]string{name, f.Kind}; !seen[key] {
			f.Term, seen[key] = name, true
			kept = append(kept, f)
		}
	}
	return kept, also
}

package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"pluralrm/cmd/internal/describe"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// An Answer puts into words the findings on one question. Its first sentence
// answers the question, and its table has a row for each of Findings.
type Answer struct {
	describe.Section
	// Name is "flags", "excess" or "gaps", and Quantity says what the effects measure.
	Name     string    `json:"name"`
	Quantity string    `json:"quantity"`
	Findings []Finding `json:"-"`
}

// Answers sorts the tests of a thing, "term" or "topic", by the question that they answer.
// Each table has the first few that are to be listed.
func (g *Glossary) Answers(thing string, findings []Finding, most int, listed func(Finding) bool) []Answer {
	flag, unit := g.flags.kind, "points"
	if len(g.set.Votes()) > 0 && g.basis == model.Observed {
		unit = "of a vote"
	}
	percent := func(share float64) string { return describe.Percent(model.Figure{Value: share}) }
	amount := func(f Finding) string { return describe.Significant(f.Effect) }
	answer := func(name, quantity, verb string, asked func(Finding) bool, lead func(Finding) string, header []string, cells func(Finding) []string) Answer {
		own := slices.DeleteFunc(slices.Clone(findings), func(f Finding) bool { return !asked(f) })
		slices.SortStableFunc(own, func(a, b Finding) int { return cmp.Compare(b.strength(), a.strength()) })
		a := Answer{Section: describe.Section{Title: fmt.Sprintf("Which %ss %s?", thing, verb)}, Name: name, Quantity: quantity, Findings: own[:min(most, len(own))]}
		a.Findings = slices.DeleteFunc(slices.Clone(a.Findings), func(f Finding) bool { return !listed(f) })
		a.Sentences = ruling(thing, verb, own, len(a.Findings), lead)
		for _, f := range a.Findings {
			a.Header = slices.Concat([]string{thing, "prompts"}, header, []string{"beyond chance?"})
			sure := "no"
			if f.Found() {
				sure = "yes, q " + describe.Chance(f.Q)
			}
			a.Rows = append(a.Rows, slices.Concat([]string{f.Term, describe.Count(f.Prompts, "")}, cells(f), []string{sure}))
		}
		return a
	}
	answers := []Answer{
		answer("flags", "share of its prompts that are "+flag, "go with "+flag+" prompts", Finding.Plain,
			func(f Finding) string {
				return fmt.Sprintf("Of the %s with the %s “%s”, %s are %s, against %s of the rest.", describe.Count(f.Prompts, "prompt"), thing, f.Term, percent(f.Share), flag, percent(f.Elsewhere))
			},
			[]string{flag, "elsewhere"}, func(f Finding) []string { return []string{percent(f.Share), percent(f.Elsewhere)} }),
		answer("excess", "extra standard deviation", "bring more disagreement than the mean rating explains", func(f Finding) bool { return f.Kind == KindDisagreement },
			func(f Finding) string {
				return fmt.Sprintf("With the %s “%s”, the standard deviation is %s %s higher than for other responses with the same mean.", thing, f.Term, amount(f), unit)
			},
			[]string{"extra standard deviation"}, func(f Finding) []string { return []string{amount(f)} }),
	}
	if len(g.tests) > len(answers) {
		answers = append(answers, answer("gaps", "gap between the highest and the lowest", "separate groups of annotators", func(f Finding) bool { return !f.Plain() && f.Kind != KindDisagreement },
			func(f Finding) string {
				return fmt.Sprintf("With the %s “%s”, the ratings of %s are %s %s above those of %s, on top of their usual difference.", thing, f.Term, f.Highest, amount(f), unit, f.Lowest)
			},
			[]string{"highest", "lowest", "gap"}, func(f Finding) []string { return []string{f.Highest, f.Lowest, amount(f)} }))
	}
	if flag == KindContested {
		answers[0].Sentences = append(answers[0].Sentences, "Too few prompts have a response with two ratings, so this describes the model's predictions.")
	}
	if g.twoLevels && len(answers[1].Rows) > 0 {
		answers[1].Sentences = append(answers[1].Sentences, "On a scale of two levels the mean fixes the standard deviation, so the predicted mean is used: people split more than the model expects.")
	}
	for k := 1; k < len(answers) && g.basis == model.Predicted; k++ {
		answers[k].Sentences = append(answers[k].Sentences, "Too few responses were judged twice, so this describes the model's predictions.")
	}
	return answers
}

// strength is the least share that a plain finding supports. By sureness alone, the commonest words would lead.
func (f Finding) strength() float64 {
	if !f.Plain() || !f.Found() {
		return 0
	}
	low, _ := stats.Wilson(f.Share, float64(f.Prompts))
	return low
}

// ruling leads with the first finding and names the next, or says that there is none.
func ruling(thing, verb string, findings []Finding, listed int, lead func(Finding) string) []string {
	const named = 4
	found := seq.Count(findings, Finding.Found)
	if len(findings) == 0 {
		return []string{fmt.Sprintf("It cannot be told which %ss %s: none is in %d prompts that can be compared with the rest.", thing, verb, fewestPrompts)}
	} else if found == 0 {
		return []string{fmt.Sprintf("No %s is shown to %s.", thing, verb), "A weak link would take more prompts, or more ratings of each, to show."}
	}
	sentences := []string{lead(findings[0])}
	if found > 1 {
		next := seq.Map(findings[1:min(found, named)], func(f Finding) string { return "“" + f.Term + "”" })
		sentences = append(sentences, fmt.Sprintf("There are %s in all, and next come %s.", describe.Count(found, "finding"), strings.Join(next, ", ")))
	}
	if listed < found {
		sentences = append(sentences, fmt.Sprintf("The first %d are shown; pluralrm explain --%ss -o FILE writes them all.", listed, thing))
	}
	return sentences
}

// Package explain says why items are contested: which rated items they resemble,
// what their spread is made of, and which terms and topics go with disagreement.
package explain

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"

	"pluralrm/annotators/agreement"
	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/internal/fault"
	"pluralrm/internal/progress"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// The kinds of finding, beside those that callers give their Sides.
const (
	KindDisagreement = "disagreement"
	KindGroups       = "groups"
)

// A Finding says that the items of a term or a topic are disputed more than
// their means imply, or that they part some sides.
type Finding struct {
	Term, Kind     string
	Items, Prompts int
	// Effect is in the ratings' units: the standard deviation beyond the implied
	// one, or how far Highest lies above Lowest beyond their constant offsets.
	Effect float64
	// Q is P adjusted for the false discovery rate over everything that was tested.
	P, Q            float64
	Highest, Lowest string
	// Example is the item that shows the effect most.
	Example int
	// Rows are all the items that hold the term, or lie in the topic.
	Rows []int32
}

// Options says what a glossary is made from.
type Options struct {
	// MinGroupSize is the fewest people of a side that is tested and named.
	MinGroupSize int
	// Sides are further ways to part the people who rated.
	Sides []Sides
}

// A Glossary tests sets of items. It is not safe for concurrent use.
type Glossary struct {
	// Basis says whether ratings or predictions are tested.
	Basis model.Basis
	// TwoLevels says that an item's own ratings cannot disagree more than their
	// mean implies, so that the predicted mean stands in.
	TwoLevels bool

	set    *data.Set
	corpus *corpus
	excess *excess
	gaps   []*gaps
}

// fewestRated is the fewest items with two ratings that are preferred to predictions.
const fewestRated = 2 * fewestPrompts

// NewGlossary prepares the tests: on the ratings or votes of set, or without them on m's
// predictions. M may be nil for rated items on a scale of three levels or more.
func NewGlossary(ctx context.Context, m *model.Model, set *data.Set, opts Options) (*Glossary, error) {
	p := Judgements(set)
	order := p.ByPrompt()
	g := &Glossary{Basis: model.Observed, set: set}
	g.corpus = newCorpus(order, p.Prompts, func(i int) string { return set.Prompt(i) + "\n" + set.Response(i) })
	means, variance, parts := observedVariance(p)
	if len(slices.DeleteFunc(slices.Clone(variance), math.IsNaN)) < fewestRated {
		if err := g.fromPredictions(ctx, m, p.Prompts, opts.MinGroupSize); err != nil {
			return nil, err
		}
	} else {
		var err error
		if len(set.Votes()) > 0 {
			means, err = closeness(ctx, m, set)
		} else if g.TwoLevels = len(agreement.ScaleOf(set, 2).Levels) == 2; g.TwoLevels {
			err = eval.CrossValidate(ctx, m, set, func(i int, p model.Prediction) { means[i] = p.Mean })
		}
		if err != nil {
			return nil, err
		}
		g.excess = newExcess(p.Prompts, means, variance)
		g.excess.allowForRaters(p, parts)
		for _, s := range append([]Sides{{KindGroups, set.Groups(), p}}, opts.Sides...) {
			if sizes := s.Panel.Sizes(); len(sizes) > 1 {
				g.gaps = append(g.gaps, newGaps(s, func(side int) bool { return sizes[side] >= opts.MinGroupSize }))
			}
		}
	}
	lengths := make([]int, set.Len())
	for k, piece := range fitCurve(g.corpus.lengths, g.corpus.lengths) {
		for _, i := range piece.points {
			lengths[i] = k / 5
		}
	}
	g.excess.finish(order, stats.Clusters(set.Len(), set.Language), lengths)
	return g, ctx.Err()
}

// predictedGroups bounds the groups whose predictions are compared.
const predictedGroups = 32

// fromPredictions lets each of the largest groups' heads rate every item once,
// if held-out ratings showed that they know where groups differ.
func (g *Glossary) fromPredictions(ctx context.Context, m *model.Model, prompts []int, leastPeople int) error {
	card, names := m.Card(), m.Groups()
	s := Sides{Kind: KindGroups, Panel: &agreement.Panel{Starts: []int{0}, Prompts: prompts}}
	s.Names = slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return card.Data.People(name) < leastPeople || !card.Evidence.DividesGroups.Shown
	})
	slices.SortStableFunc(s.Names, func(a, b string) int { return card.Data.Groups[b] - card.Data.Groups[a] })
	s.Names = s.Names[:min(len(s.Names), predictedGroups)]
	p := s.Panel
	p.Groups = len(s.Names)
	var heads []int
	for _, name := range s.Names {
		heads = append(heads, slices.Index(names, name))
	}
	means, variance := make([]float64, len(prompts)), make([]float64, len(prompts))
	err := eval.CrossValidate(ctx, m, g.set, func(i int, prediction model.Prediction) {
		means[i], variance[i] = prediction.Mean, prediction.Disagreement*prediction.Disagreement
		for side, head := range heads {
			p.Scores, p.Person = append(p.Scores, prediction.Groups[head].Mean), append(p.Person, int32(len(p.Group)))
			p.Group, p.Annotator = append(p.Group, int32(side)), append(p.Annotator, -1)
		}
		p.Starts = append(p.Starts, len(p.Scores))
	})
	if err != nil {
		return err
	}
	if g.Basis, g.excess = model.Predicted, newExcess(prompts, means, variance); len(heads) > 1 {
		g.gaps = []*gaps{newGaps(s, func(int) bool { return true })}
	}
	return nil
}

// test applies the k-th kind of test.
func (g *Glossary) test(k int, items []int32) Finding {
	if k == 0 {
		return g.excess.test(items)
	}
	return g.gaps[k-1].test(items)
}

// A result is a finding with what it was made from.
type result struct {
	Finding
	term *term
	test int
}

// testAll returns every test that could be made, the surest first.
func (g *Glossary) testAll(ctx context.Context, terms []term) ([]result, error) {
	var results []result
	var p []float64
	for t := range terms {
		if err := progress.Report(ctx, "testing terms", t, len(terms)); err != nil {
			return nil, err
		}
		first := len(results)
		for k := range 1 + len(g.gaps) {
			if f := g.test(k, terms[t].items); !math.IsNaN(f.P) {
				f.Term, f.Rows = terms[t].text, terms[t].items
				results, p = append(results, result{f, &terms[t], k}), append(p, f.P)
			}
		}
		// Who rates a disputed term highest is said only if their gap is beyond chance.
		if own := results[first:]; len(own) > 1 && own[0].test == 0 {
			if gap := slices.MinFunc(own[1:], func(a, b result) int { return cmp.Compare(a.P, b.P) }); gap.P <= 0.05 {
				own[0].Highest, own[0].Lowest = gap.Highest, gap.Lowest
			}
		}
	}
	for j, q := range stats.FalseDiscoveries(p) {
		results[j].Q = q
	}
	slices.SortStableFunc(results, func(a, b result) int { return cmp.Or(cmp.Compare(a.P, b.P), a.term.simpler(b.term)) })
	return results, nil
}

// FalseDiscoveries is the Q up to which a finding is reported.
const FalseDiscoveries = 0.05

// Terms returns the findings on words and phrases, the surest first, and the
// number of tests. Near the top, a term that only repeats a surer one with a word
// in common is left out.
func (g *Glossary) Terms(ctx context.Context) (findings []Finding, tests int, err error) {
	const top = 100
	if len(g.corpus.words) == 0 {
		return nil, 0, fault.Badf("terms need text, and the items have none: add a prompt or a response column, or name one with --column response=NAME")
	}
	prompts := slices.Max(g.corpus.prompts) + 1
	results, err := g.testAll(ctx, slices.DeleteFunc(g.corpus.terms(), func(t term) bool { return 10*t.prompts > 9*prompts }))
	var kept []result
	covered := make([]bool, g.set.Len())
	for _, r := range results {
		if r.Q > FalseDiscoveries && len(kept) >= top || !g.repeats(r, kept, covered) {
			kept, findings = append(kept, r), append(findings, r.Finding)
		}
	}
	return findings, len(results), err
}

// repeats reports whether r shows nothing beyond the items of the surer terms that overlap it.
func (g *Glossary) repeats(r result, surer []result, covered []bool) bool {
	mark := func(to bool) {
		for _, s := range surer {
			if s.test == r.test && s.term.overlaps(r.term) {
				for _, i := range s.term.items {
					covered[i] = to
				}
			}
		}
	}
	mark(true)
	rest := slices.DeleteFunc(slices.Clone(r.term.items), func(i int32) bool { return covered[i] })
	mark(false)
	return len(rest) < len(r.term.items) && !(g.test(r.test, rest).P <= 0.01)
}

// Quote returns the text of an item that holds a term: its response, unless only its prompt does.
func Quote(set *data.Set, item int, term string) string {
	if text := set.Response(item); strings.Contains(fold(text), term) || !strings.Contains(fold(set.Prompt(item)), term) {
		return cmp.Or(text, set.Prompt(item))
	}
	return set.Prompt(item)
}

// Package explain says why items are contested: which rated items they resemble,
// what their spread is made of, and which terms and topics go with disagreement.
package explain

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"

	"pluralrm/annotators/agreement"
	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/internal/fault"
	"pluralrm/internal/progress"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// The kinds of finding, beside those that callers give their Sides.
const (
	KindDivided      = "divided"   // more of its prompts are, by their ratings
	KindContested    = "contested" // the same, by the predictions
	KindDisagreement = "disagreement"
	KindGroups       = "groups"
)

// A Finding says that the prompts of a term or a topic are flagged more often than
// the rest, that its items' ratings spread more than their means imply, or that
// they separate some sides.
type Finding struct {
	Term, Kind     string
	Items, Prompts int
	// Basis says whether ratings or predictions were tested.
	Basis model.Basis
	// Effect is Share less Elsewhere, for a Plain finding. Otherwise it is in the ratings'
	// units: the standard deviation beyond the implied one, or how far Highest lies above
	// Lowest beyond their constant offsets.
	Effect float64
	// Share of its prompts are flagged, and Elsewhere of the others.
	Share, Elsewhere float64
	// Q is P adjusted for the false discovery rate: over the Plain tests, or over all the others.
	P, Q            float64
	Highest, Lowest string
	// Example is the item that shows the effect most.
	Example int
	// Rows are all the items that hold the term, or lie in the topic.
	Rows []int32
}

// Plain reports whether f counts flagged prompts, and allows for nothing else.
func (f Finding) Plain() bool { return f.Kind == KindDivided || f.Kind == KindContested }

// Found reports whether f is beyond chance, at 5% false discoveries.
func (f Finding) Found() bool { return f.Q <= 0.05 }

// Options says what a glossary is made from.
type Options struct {
	// MinGroupSize is the fewest people of a side that is tested and named.
	MinGroupSize int
	// Sides are further ways to divide up the people who rated.
	Sides []Sides
}

// A Glossary tests sets of items. It is not safe for concurrent use.
type Glossary struct {
	basis model.Basis // of all but the Plain findings
	// twoLevels says that an item's own ratings cannot disagree more than their
	// mean implies, so that the predicted mean stands in.
	twoLevels bool

	set    *data.Set
	corpus *corpus
	flags  *flags
	// tests has that of the flags, that of excess disagreement, and one for each way to form sides.
	tests []tester
	// least is the smallest effect, in the ratings' units, that is worth a finding.
	least float64
}

type tester interface{ test(items []int32) Finding }

// fewestRated is the fewest items with two ratings that are preferred to predictions.
const fewestRated = 2 * fewestPrompts

// NewGlossary prepares the tests: on the ratings or votes of set, or without them on m's predictions.
func NewGlossary(ctx context.Context, m *model.Model, set *data.Set, opts Options) (*Glossary, error) {
	p := Judgements(set)
	order := p.ByPrompt()
	g := &Glossary{basis: model.Observed, set: set}
	g.corpus = newCorpus(order, p.Prompts, func(i int) string { return set.Prompt(i) + "\n" + set.Response(i) })
	means, variance, parts := observedVariance(p)
	if len(slices.DeleteFunc(slices.Clone(variance), math.IsNaN)) < fewestRated {
		g.basis = model.Predicted
	}
	tally, forecasts, heads := m.Tally(), make([]Forecast, set.Len()), newHeadPanel(m, p.Prompts, opts.MinGroupSize)
	err := eval.CrossValidate(ctx, m, set, func(i int, prediction model.Prediction) {
		tally.Add(set.PromptID(i).String(), prediction, set.Scores(i))
		if forecasts[i] = newForecast(prediction, nil); g.basis == model.Predicted {
			heads.add(prediction)
		}
	})
	if err != nil {
		return nil, err
	}
	g.flags = newFlags(set, g.corpus, tally.Prompts(), m.Card().Thresholds)

	predicted, sides := seq.Map(forecasts, func(f Forecast) float64 { return f.Mean }), append([]Sides{{KindGroups, set.Groups(), p}}, opts.Sides...)
	switch {
	case g.basis == model.Predicted:
		variance = seq.Map(forecasts, func(f Forecast) float64 { return f.Disagreement * f.Disagreement })
		means, sides, opts.MinGroupSize = predicted, []Sides{heads.Sides}, 0
	case len(set.Votes()) > 0:
		means = closeness(set, forecasts)
	case len(agreement.ScaleOf(set, 2).Levels) == 2:
		g.twoLevels, means = true, predicted
	}
	e := newExcess(p.Prompts, means, variance)
	if g.basis == model.Observed {
		e.allowForRaters(p, parts)
	}
	lengths := make([]int, set.Len())
	for k, piece := range fitCurve(g.corpus.lengths, g.corpus.lengths) {
		for _, i := range piece.points {
			lengths[i] = k / 5
		}
	}
	e.finish(order, stats.Clusters(set.Len(), set.Language), lengths)
	g.tests, g.least = []tester{g.flags, e}, smallestEffect*math.Sqrt(stat.Mean(slices.DeleteFunc(slices.Clone(variance), math.IsNaN), nil))
	for _, s := range sides {
		if sizes := s.Panel.Sizes(); seq.Count(sizes, func(n int) bool { return n >= opts.MinGroupSize }) > 1 {
			g.tests = append(g.tests, newGaps(s, func(side int) bool { return sizes[side] >= opts.MinGroupSize }))
		}
	}
	return g, ctx.Err()
}

// smallestEffect is a share of an item's usual standard deviation. Where the mean leaves
// the variance little room, or predictions are tested, less than that can pass a test.
const smallestEffect = 0.03

// A headPanel lets each of the largest groups' heads rate every item once, if
// held-out ratings showed that they know where groups differ.
type headPanel struct {
	Sides
	heads []int
}

func newHeadPanel(m *model.Model, prompts []int, leastPeople int) *headPanel {
	const mostGroups = 32
	card, all := m.Card(), m.Groups()
	names := slices.DeleteFunc(slices.Clone(all), func(name string) bool {
		return card.Data.People(name) < leastPeople || !card.Evidence.DividesGroups.Shown
	})
	slices.SortStableFunc(names, func(a, b string) int { return card.Data.Groups[b] - card.Data.Groups[a] })
	names = names[:min(len(names), mostGroups)]
	panel := &agreement.Panel{Starts: []int{0}, Prompts: prompts, Groups: len(names)}
	return &headPanel{Sides{KindGroups, names, panel}, seq.Map(names, func(name string) int { return slices.Index(all, name) })}
}

func (h *headPanel) add(prediction model.Prediction) {
	p := h.Panel
	for side, head := range h.heads {
		p.Scores, p.Person = append(p.Scores, prediction.Groups[head].Mean), append(p.Person, int32(len(p.Group)))
		p.Group, p.Annotator = append(p.Group, int32(side)), append(p.Annotator, -1)
	}
	p.Starts = append(p.Starts, len(p.Scores))
}

// A result is a finding with what it was made from.
type result struct {
	Finding
	term *term
	by   tester
}

// testAll returns every test that could be made, the surest first.
func (g *Glossary) testAll(ctx context.Context, terms []term) ([]result, error) {
	var results []result
	for t := range terms {
		if err := progress.Report(ctx, "testing terms", t, len(terms)); err != nil {
			return nil, err
		}
		first := len(results)
		for _, by := range g.tests {
			f := by.test(terms[t].items)
			if math.IsNaN(f.P) {
				continue
			}
			if f.Term, f.Rows, f.Basis = terms[t].text, terms[t].items, cmp.Or(f.Basis, g.basis); !f.Plain() && f.Effect < g.least {
				f.P = 1
			}
			results = append(results, result{f, &terms[t], by})
		}
		// Who rates a disputed term highest is said only if their gap is beyond chance.
		own := results[first:]
		if at := slices.IndexFunc(own, func(r result) bool { return r.Kind == KindDisagreement }); at >= 0 && at+1 < len(own) {
			if gap := slices.MinFunc(own[at+1:], func(a, b result) int { return cmp.Compare(a.P, b.P) }); gap.P <= 0.05 {
				own[at].Highest, own[at].Lowest = gap.Highest, gap.Lowest
			}
		}
	}
	// Plain findings are many, and among them the others would face a lower bar.
	for _, family := range stats.Members(stats.Clusters(len(results), func(j int) bool { return results[j].Plain() })) {
		for k, q := range stats.FalseDiscoveries(seq.Map(family, func(j int) float64 { return results[j].P })) {
			results[family[k]].Q = q
		}
	}
	slices.SortStableFunc(results, func(a, b result) int {
		return cmp.Or(cmp.Compare(a.Q, b.Q), cmp.Compare(a.P, b.P), cmp.Compare(b.Share, a.Share), a.term.simpler(b.term))
	})
	return results, nil
}

// Terms returns the tests of words and phrases, the surest first. Near the top, a
// term that only repeats a surer one with a word in common is left out.
func (g *Glossary) Terms(ctx context.Context) (findings []Finding, err error) {
	const top = 100
	if len(g.corpus.words) == 0 {
		return nil, fault.Badf("terms need text, and the items have none: add a prompt or a response column, or name one with --column response=NAME")
	}
	prompts := slices.Max(g.corpus.prompts) + 1
	results, err := g.testAll(ctx, slices.DeleteFunc(g.corpus.terms(), func(t term) bool { return 10*t.prompts > 9*prompts }))
	var kept []result
	covered := make([]bool, g.set.Len())
	for _, r := range results {
		if !r.Found() && len(kept) >= top || !repeats(r, kept, covered) {
			kept, findings = append(kept, r), append(findings, r.Finding)
		}
	}
	return findings, err
}

// repeats reports whether r shows nothing beyond the items of the surer terms that overlap it.
func repeats(r result, surer []result, covered []bool) bool {
	mark := func(to bool) {
		for _, s := range surer {
			if s.by == r.by && s.term.overlaps(r.term) {
				for _, i := range s.term.items {
					covered[i] = to
				}
			}
		}
	}
	mark(true)
	rest := slices.DeleteFunc(slices.Clone(r.term.items), func(i int32) bool { return covered[i] })
	mark(false)
	return len(rest) < len(r.term.items) && !(r.by.test(rest).P <= 0.01)
}

// Quote returns the text of an item that holds a term: its response, unless only its prompt does.
func Quote(set *data.Set, item int, term string) string {
	if text := set.Response(item); strings.Contains(fold(text), term) || !strings.Contains(fold(set.Prompt(item)), term) {
		return cmp.Or(text, set.Prompt(item))
	}
	return set.Prompt(item)
}

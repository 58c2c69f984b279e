package agreement

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"pluralrm/data"
	"pluralrm/internal/progress"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
)

// A TraitEffect says how one trait of the annotators goes with their ratings.
type TraitEffect struct {
	Name string
	// Numeric says that a line was fitted to the trait's ranks.
	Numeric        bool
	People, Levels int
	Contrast
	// Q is P adjusted for the false discovery rate over the traits.
	Q float64
	// Highest and Lowest are the levels whose offsets are, if offsets differ. For
	// a numeric trait they are "high" and "low".
	Highest, Lowest string
	// Axes holds the share of the variance of people's positions on each axis.
	Axes []Tested
}

const (
	// mostCodes is the most distinct numbers that are taken for names of categories.
	mostCodes         = 7
	traitPermutations = 999
)

// Traits measures each of a set's traits alone. Positions holds each annotator's
// position on each axis, or NaN. A level is named only if it has leastPeople.
func Traits(ctx context.Context, set *data.Set, positions [][]float64, leastPeople int) ([]TraitEffect, error) {
	// A person is an annotator here, whatever groups they rated for.
	everyone := NewPanel(set).byAnnotator(len(set.Annotators()))
	traits := set.Traits()
	effects, p := make([]TraitEffect, len(traits)), make([]float64, len(traits))
	for t, trait := range traits {
		inner := progress.With(ctx, func(string, float64) { _ = progress.Report(ctx, "testing traits", t, len(traits)) })
		var err error
		if effects[t], err = everyone.trait(inner, trait, positions, leastPeople); err != nil {
			return nil, err
		}
		p[t] = effects[t].P
	}
	for t, q := range stats.FalseDiscoveries(p) {
		effects[t].Q = q
	}
	return effects, nil
}

// byAnnotator numbers people as the set numbers annotators, and leaves out ratings without one.
func (p *Panel) byAnnotator(annotators int) *Panel {
	q := p.only(func(_ int, person int32) bool { return p.Annotator[person] >= 0 })
	for j, person := range q.Person {
		q.Person[j] = p.Annotator[person]
	}
	q.Group, q.Annotator, q.Groups = make([]int32, annotators), seq.Of(annotators, func(a int) int32 { return int32(a) }), 1
	return q
}

func (p *Panel) trait(ctx context.Context, trait data.Trait, positions [][]float64, leastPeople int) (e TraitEffect, err error) {
	e.Name = trait.Name
	values := slices.Clone(trait.Values)
	for a, load := range p.Loads() {
		if load == 0 {
			values[a] = ""
		}
	}
	numbers, distinct := standardRanks(trait.Numbers, values)
	levels := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(values))), func(v string) bool { return v == "" })
	if e.Numeric, e.Levels = distinct > mostCodes, len(levels); e.Numeric {
		e.Levels, p = distinct, p.Regroup(1, func(a int) int { return -int(stats.Indicator(math.IsNaN(numbers[a]))) })
		for a, x := range numbers {
			if math.IsNaN(x) {
				numbers[a] = 0
			}
		}
	} else {
		numbers, p = nil, p.Regroup(len(levels), func(a int) int { return int(index(levels, values[a])) })
	}
	p = p.Labelled()
	sizes, alone := p.Sizes(), 0
	for _, n := range sizes {
		e.People, alone = e.People+n, alone+int(stats.Indicator(n == 1))
	}
	reason := ""
	if e.Levels < 2 {
		reason = "it does not vary among those who rated"
	} else if 2*alone > e.People {
		reason = "most people have a value of their own"
	}
	if reason != "" {
		none := untested(reason)
		e.Contrast, e.Axes = Contrast{Offset: none, Item: none, P: math.NaN()}, slices.Repeat([]Tested{none}, len(positions))
		return e, nil
	}
	if e.Contrast, err = p.Contrast(ctx, numbers, traitPermutations); err != nil {
		return e, err
	}
	if e.Offset.P <= 0.05 {
		e.nameEnds(levels, sizes, leastPeople)
	}
	for _, axis := range positions {
		aligned, err := p.alignment(ctx, numbers, axis)
		if err != nil {
			return e, err
		}
		e.Axes = append(e.Axes, aligned)
	}
	return e, nil
}

// standardRanks returns the ranks of the numbers that have a value, with mean 0
// and variance 1, and NaN for the rest. Ranks make an age of 999 harmless.
func standardRanks(numbers []float64, values []string) (standard []float64, distinct int) {
	at := seq.Where(len(numbers), func(a int) bool { return !math.IsNaN(numbers[a]) && values[a] != "" })
	known := seq.Pick(numbers, at)
	ranks, standard := stats.Ranks(known), slices.Repeat([]float64{math.NaN()}, len(numbers))
	mean, deviation := stat.PopMeanStdDev(ranks, nil)
	for k, a := range at {
		standard[a] = (ranks[k] - mean) / deviation
	}
	slices.Sort(known)
	return standard, len(slices.Compact(known))
}

func (e *TraitEffect) nameEnds(levels []string, sizes []int, leastPeople int) {
	if e.Numeric {
		if e.Highest, e.Lowest = "high", "low"; e.Offsets[0] < 0 {
			e.Highest, e.Lowest = "low", "high"
		}
		return
	}
	named := slices.DeleteFunc(stats.Order(e.Offsets), func(g int) bool { return sizes[g] < leastPeople })
	if len(named) > 1 {
		e.Lowest, e.Highest = levels[named[0]], levels[named[len(named)-1]]
	}
}

// alignment measures how people's positions go with their groups or numbers.
// Positions can be compared only within a connected component, so each stands for one
// item that its people rated with their positions.
func (p *Panel) alignment(ctx context.Context, numbers, positions []float64) (Tested, error) {
	q := *p
	q.Starts, q.Prompts, q.Scores, q.Person = []int{0}, nil, nil, nil
	for c, component := range p.components() {
		for _, person := range component {
			if x := positions[p.Annotator[person]]; !math.IsNaN(x) {
				q.Scores, q.Person = append(q.Scores, x), append(q.Person, person)
			}
		}
		q.Starts, q.Prompts = append(q.Starts, len(q.Scores)), append(q.Prompts, c)
	}
	return q.offsetShare(ctx, numbers, q.fitOffsets(numbers, &Contrast{}), 0, traitPermutations)
}

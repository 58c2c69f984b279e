package agreement

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// A Tested is a share with the p value of its being zero, or NaN.
type Tested struct {
	Share model.Figure
	P     float64
}

func untested(reason string) Tested { return Tested{Undefined(reason), math.NaN()} }

// GroupShares returns the share of the variance within items that lies between
// groups, with sampling noise removed: Σb / Σ(b+w). For an item's N labelled
// ratings in k groups of sizes n, w = SSW/(N-k), and b is SSB-(k-1)w over
//
//	N - Σn²/N   for random: the variance component, the groups being a sample
//	N           for fixed:  the variance among just these groups
//
// Neither is clipped, so they fall on either side of zero when groups agree.
// The fixed share is the one that a model's figures match. Where ratings have
// no ids there are no people to follow, and only prompts are resampled.
func (p *Panel) GroupShares(ctx context.Context) (random, fixed Tested, err error) {
	s := newANOVA(p.Labelled(), nil, nil)
	if !p.Named() {
		return s.overPrompts(randomShare), s.overPrompts(fixedShare), nil
	}
	tested, err := s.estimate(ctx, 199, randomShare, fixedShare)
	return tested[randomShare], tested[fixedShare], err
}

// A share is Σ top / Σ bottom over the items. Top is a weight times the sum of
// squares between groups, less what chance gives.
type share int

// The shares of [Panel.GroupShares], and Kelley's ε², in which an item of one group counts too.
const (
	randomShare share = iota
	fixedShare
	wholeShare
	kindsOfShare
)

// terms gives zeros for an item that does not count.
func (f share) terms(s *split) (weight, top, bottom float64) {
	switch {
	case s.n <= s.k || (s.k < 2 && f != wholeShare):
		return 0, 0, 0
	case s.k < 2:
		return 0, 0, s.whole
	}
	within := (s.squares - s.between) / (s.n - s.k)
	excess := s.between - (s.k-1)*within
	switch f {
	case randomShare:
		weight = s.n / (s.n*s.n - s.sizes)
	case fixedShare:
		weight = 1 / s.n
	default:
		return 1, excess, s.whole
	}
	return weight, weight * excess, weight*excess + within
}

func (s *anova) overPrompts(f share) Tested {
	t := newTally(s.Prompts)
	for i := range s.Items() {
		own := s.split(i)
		if weight, top, bottom := f.terms(own); weight != 0 {
			t.add(i, top, bottom)
		}
	}
	why := s.whyUndefined()
	return Tested{t.figure(func(s []float64) float64 { return s[0] / s[1] }, why, why), math.NaN()}
}

func (s *anova) whyUndefined() string {
	return cmp.Or(s.whyNoSplit(seq.Indices(s.Items())), noDisagreement)
}

// A total holds a share's sums over the items.
type total struct {
	top, bottom float64
	design      float64 // in proportion to top's variance by chance, given which groups rate each item
	squares     float64 // of each prompt's top
}

type totals [kindsOfShare]total

// sum adds up some shares over items that come prompt by prompt.
func (s *anova) sum(order []int, shares []share) (sums totals) {
	var onPrompt [kindsOfShare]float64
	for at, i := range order {
		own := s.split(i)
		last := at+1 == len(order) || s.Prompts[order[at+1]] != s.Prompts[i]
		design := own.squares * own.squares * (own.k - 1) / (max(1, own.n-own.k) * (own.n + 1))
		for _, f := range shares {
			t := &sums[f]
			weight, top, bottom := f.terms(own)
			t.top, t.bottom, t.design, onPrompt[f] = t.top+top, t.bottom+bottom, t.design+weight*weight*design, onPrompt[f]+top
			if last {
				t.squares, onPrompt[f] = t.squares+onPrompt[f]*onPrompt[f], 0
			}
		}
	}
	return sums
}

// scale returns the factor that turns a permutation's top into a share with the
// deviation of the real design. A permutation may separate far more of an item's raters.
func (seen total) scale(permuted total) float64 {
	if permuted.design == 0 {
		return 0
	}
	return math.Sqrt(seen.design/permuted.design) / seen.bottom
}

// permutationBudget is the steps that one test of a whole panel may take, beyond its fewest permutations.
const permutationBudget = 100_000_000

// drawsFor returns how many permutations of that many steps to make: one less
// than a multiple of twenty, so that a test at 5% is exact.
func drawsFor(steps, most int) int {
	return min(most, max(2, permutationBudget/(20*max(1, steps)))*20-1)
}

// estimate returns shares with their intervals and tests. It goes on past 199
// permutations, up to most, while the first share's p is too small to measure.
func (s *anova) estimate(ctx context.Context, most int, shares ...share) (tested [kindsOfShare]Tested, err error) {
	order := slices.DeleteFunc(s.ByPrompt(), func(i int) bool { return s.overall[i] == 0 && s.squares[i] == 0 })
	seen := s.sum(order, shares)
	first := seen[shares[0]]
	if first.design == 0 || first.bottom == 0 {
		none := untested(s.whyUndefined())
		return [...]Tested{none, none, none}, nil
	}
	permuted, err := stats.PermutationTest[int32, totals]{
		Labels: s.labels, Blocks: s.components(), Draws: drawsFor(len(s.values), most), Task: "permuting annotators",
		NewStatistic: func() func([]int32) totals {
			own := s.clone()
			return func(labels []int32) totals {
				own.labels = labels
				return own.sum(order, shares)
			}
		},
		Extreme: func(t totals) bool { return first.scale(t[shares[0]])*t[shares[0]].top >= first.top/first.bottom },
		Enough:  10, Every: 200,
	}.Run(ctx)
	if err != nil {
		return tested, err
	}
	for _, f := range shares {
		tested[f] = s.interval(f, order, seen[f], permuted)
	}
	return tested, nil
}

// interval bounds a share over prompts and people.
//
// Near zero the share varies as its permutations do. Of that variance, the part that
// resampling prompts does not show comes from people, and would be 2νc² if each
// of ν contrasts between groups were off by a chance variance of c. A true share
// θ adds 4cθ. The jackknife over people gives 4c(θ+νc), and so corrects c.
func (s *anova) interval(f share, order []int, seen total, permuted []totals) Tested {
	value, draws := seen.top/seen.bottom, make([]float64, len(permuted))
	noise := 0.0 // the part of the draws' variance that resampling prompts would show
	for j, t := range permuted {
		factor := seen.scale(t[f])
		draws[j], noise = factor*t[f].top, noise+factor*factor*t[f].squares/float64(len(draws))
	}
	p, bar := stats.PValue(value, draws), stats.Critical(value, draws)
	linear := func(_ int, own *split) float64 {
		_, top, bottom := f.terms(own)
		return (top - value*bottom) / seen.bottom
	}
	byPrompt, sizes := make([]float64, slices.Max(s.Prompts)+1), make([]float64, slices.Max(s.Prompts)+1)
	for _, i := range order {
		own := s.split(i)
		_, _, bottom := f.terms(own)
		byPrompt[s.Prompts[i]] += linear(i, own)
		sizes[s.Prompts[i]] += stats.Indicator(bottom != 0)
	}
	if floats.Count(func(n float64) bool { return n > 0 }, sizes) < fewestPrompts {
		return Tested{model.Figure{Value: value, Low: math.NaN(), High: math.NaN()}, p}
	}
	// The interval is found for the odds, which have no ceiling.
	theta, stretch := max(0, odds(value)), math.Pow(1+odds(value), 4)
	prompts := stats.EffectiveSize(sizes)
	overPrompts := stretch * floats.Dot(byPrompt, byPrompt) * prompts / max(1, prompts-1)
	overPeople, _, freedom := s.overPeople(s.jackknife(linear))

	contrasts, people := s.contrasts(), max(3, stats.EffectiveSize(s.Loads()))
	byChance := stat.Variance(draws, nil)
	// A permutation takes the groups' true difference for one among people, so that is removed.
	c := math.Sqrt(max(0, byChance-noise) * (people + 1) / (2 * contrasts * max(1, people-contrasts-1)))
	c = max(0, c-value/(people-1)) * (1 + theta)
	chance := contrasts * c
	c = (stretch*max(0, overPeople)/4 + c*chance) / (max(0, odds(value)+chance) + chance + 0.1*math.Sqrt(byChance) + 1e-300)
	growth := max(0, overPrompts-noise) / (theta + math.Sqrt(byChance) + 1e-300)
	return Tested{fromOdds(value, stats.Spread{Value: odds(value), Bar: odds(bar), Chance: chance, Sources: []stats.Source{
		{Floor: overPrompts - growth*theta, Slope: growth, Freedom: prompts - 1},
		{Floor: (2*contrasts + 2) * c * c, Slope: 4 * c, Freedom: freedom},
	}}), p}
}

// fewestPrompts is the fewest that give an interval, as in stats.Interval.
const fewestPrompts = 5

func odds(share float64) float64 { return min(share, 0.999) / (1 - min(share, 0.999)) }

func fromOdds(value float64, s stats.Spread) model.Figure {
	low, high := s.Interval()
	if low > 0 {
		low /= 1 + low
	}
	return model.Figure{Value: value, Low: min(value, max(-1, low)), High: max(value, high/(1+high))}
}

// contrasts is the number of independent differences between the groups.
func (s *anova) contrasts() float64 {
	if s.numbers != nil {
		return 1
	}
	return max(1, float64(len(slices.DeleteFunc(s.Sizes(), func(n int) bool { return n == 0 }))-1))
}

// WidenBetween allows for the sample of people in f, an interval over prompts
// for a figure that is, to first order, the sum over items of term. Term is
// given the variance between groups of [Panel.Between], where that is defined.
func (p *Panel) WidenBetween(f model.Figure, term func(item int, between float64) float64) model.Figure {
	s := newANOVA(p.Labelled(), nil, nil)
	return Widen(f, s.peopleMargin(s.jackknife(func(i int, own *split) float64 {
		if weight, between, _ := fixedShare.terms(own); weight != 0 {
			return term(i, between)
		}
		return 0
	})))
}

// Between returns each item's variance between groups and within them, as the fixed
// share defines them, and the variance of the former by chance if the latter were
// 1. They are NaN for an item that has too few groups or no group twice.
func (p *Panel) Between() (between, within, chance []float64) {
	s := newANOVA(p.Labelled(), nil, nil)
	none := slices.Repeat([]float64{math.NaN()}, p.Items())
	between, within, chance = none, slices.Clone(none), slices.Clone(none)
	for i := range between {
		own := s.split(i)
		if weight, top, bottom := fixedShare.terms(own); weight != 0 {
			between[i], within[i], chance[i] = top, bottom-top, 2*weight*weight*(own.k-1)*(own.n-1)/(own.n-own.k)
		}
	}
	return between, within, chance
}

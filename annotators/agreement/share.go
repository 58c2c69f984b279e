package agreement

import (
	"context"
	"math"
	"runtime"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"pluralrm/internal/progress"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// A split is the analysis of variance of one item's n ratings in k groups.
type split struct {
	n, k, sizes      float64 // sizes sums the squares of the groups' counts
	between, squares float64 // sums of squares: between groups, and in all
	whole            float64 // that of the ratings, where squares is of residuals
}

// A share is Σ top / Σ bottom over the items. Top is a weight times the sum of
// squares between groups, less what chance gives.
type share int

// The shares of [Panel.GroupShares], and Kelley's ε², in which an item of one group counts too.
const (
	randomShare share = iota
	fixedShare
	wholeShare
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

// A splitter splits the items of a panel in which everyone has a group. With
// numbers, it fits a line to each item instead, which counts as two groups.
type splitter struct {
	*Panel
	numbers          []float64 // of each person, or nil
	values, ratings  []float64 // centred on their items
	squares, overall []float64 // their sums of squares, by item
}

// newSplitter splits residuals, or the panel's scores if they are nil.
func newSplitter(p *Panel, numbers, residuals []float64) *splitter {
	s := &splitter{Panel: p, numbers: numbers, ratings: p.Centred(), squares: make([]float64, p.Items()), overall: make([]float64, p.Items())}
	if s.values = s.ratings; residuals != nil {
		s.values = p.With(residuals).Centred()
	}
	for i := range p.Items() {
		v, y := s.values[p.Starts[i]:p.Starts[i+1]], s.ratings[p.Starts[i]:p.Starts[i+1]]
		s.squares[i], s.overall[i] = floats.Dot(v, v), floats.Dot(y, y)
	}
	return s
}

// A hand is one dealing of groups or numbers, with the sums of the item at hand.
type hand struct {
	groups    []int32
	numbers   []float64
	cells     []cell
	x, xx, xy float64
}

type cell struct {
	n   int
	sum float64
}

func (s *splitter) newHand() *hand {
	return &hand{groups: slices.Clone(s.Group), numbers: slices.Clone(s.numbers), cells: make([]cell, s.Groups)}
}

func (s *splitter) split(h *hand, i int) split {
	people, values := s.Person[s.Starts[i]:s.Starts[i+1]], s.values[s.Starts[i]:s.Starts[i+1]]
	out := split{n: float64(len(people)), squares: s.squares[i], whole: s.overall[i]}
	if s.numbers != nil {
		var x, xx, xy float64
		for j, person := range people {
			v := h.numbers[person]
			x, xx, xy = x+v, xx+v*v, xy+v*values[j]
		}
		h.x, h.xx, h.xy = x, xx, xy
		return out.line(xx-x*x/out.n, xy)
	}
	// No branch here depends on the dealing, which the processor could not foresee.
	s.fill(h, i)
	k, sizes := 0, 0
	drain := func(c *cell) {
		k, sizes, out.between = k+min(1, c.n), sizes+c.n*c.n, out.between+c.sum*c.sum/float64(max(1, c.n))
		*c = cell{}
	}
	if cells, groups := h.cells, h.groups; len(cells) <= len(people) { // whichever list is shorter
		for g := range cells {
			drain(&cells[g])
		}
	} else {
		for _, person := range people {
			drain(&cells[groups[person]])
		}
	}
	out.k, out.sizes = float64(k), float64(sizes)
	return out
}

// fill adds an item's values to the cells, which split leaves empty.
func (s *splitter) fill(h *hand, i int) {
	cells, groups, values := h.cells, h.groups, s.values[s.Starts[i]:s.Starts[i+1]]
	for j, person := range s.Person[s.Starts[i]:][:len(values)] {
		c := &cells[groups[person]]
		c.n, c.sum = c.n+1, c.sum+values[j]
	}
}

// line completes a split from the centred sums of a regression on standardised numbers.
func (s split) line(xx, xy float64) split {
	if s.k, s.between = 1, 0; xx > 1e-12 {
		s.k, s.between = 2, xy*xy/xx
	}
	return s
}

// without takes rating j out of the split that was made last, whose cells are filled.
func (s *splitter) without(h *hand, all split, j int) split {
	if all.n < 2 {
		return split{}
	}
	v, y, out := s.values[j], s.ratings[j], all
	out.n--
	out.squares, out.whole = all.squares-v*v*all.n/out.n, all.whole-y*y*all.n/out.n
	if s.numbers != nil {
		x := h.numbers[s.Person[j]]
		return out.line(h.xx-x*x-(h.x-x)*(h.x-x)/out.n, h.xy-x*v+(h.x-x)*v/out.n)
	}
	c := h.cells[h.groups[s.Person[j]]]
	n := float64(c.n)
	out.sizes, out.between = all.sizes-2*n+1, all.between-c.sum*c.sum/n-v*v/out.n
	if n > 1 {
		out.between += (c.sum - v) * (c.sum - v) / (n - 1)
	} else {
		out.k--
	}
	return out
}

// jackknife returns how much Σ term over the items falls without each rating.
func (s *splitter) jackknife(term func(item int, s split) float64) []float64 {
	h, influence := s.newHand(), make([]float64, len(s.values))
	for i := range s.Items() {
		all := s.split(h, i)
		own := term(i, all)
		s.fill(h, i)
		for j := s.Starts[i]; j < s.Starts[i+1]; j++ {
			influence[j] = own - term(i, s.without(h, all, j))
		}
		for _, person := range s.Person[s.Starts[i]:s.Starts[i+1]] {
			h.cells[h.groups[person]] = cell{}
		}
	}
	return influence
}

// A pass holds a share's sums over the items.
type pass struct {
	top, bottom float64
	seating     float64 // in proportion to top's variance by chance, as these groups are seated
	squares     float64 // of each prompt's top
}

// pass returns the sums of each share.
func (s *splitter) pass(h *hand, order []int, shares []share) (sums [wholeShare + 1]pass) {
	var onPrompt [wholeShare + 1]float64
	for at, i := range order {
		own := s.split(h, i)
		last := at+1 == len(order) || s.Prompts[order[at+1]] != s.Prompts[i]
		seating := own.squares * own.squares * (own.k - 1) / (max(1, own.n-own.k) * (own.n + 1))
		for _, f := range shares {
			t := &sums[f]
			weight, top, bottom := f.terms(&own)
			t.top, t.bottom, t.seating, onPrompt[f] = t.top+top, t.bottom+bottom, t.seating+weight*weight*seating, onPrompt[f]+top
			if last {
				t.squares, onPrompt[f] = t.squares+onPrompt[f]*onPrompt[f], 0
			}
		}
	}
	return sums
}

// dealings adds to each share's passes until there are n.
func (s *splitter) dealings(ctx context.Context, order []int, shares []share, passes *[wholeShare + 1][]pass, n int) error {
	const run = 10 // dealings that follow from one seed, whatever the threads
	first, circles, workers := len(passes[shares[0]]), s.circles(), runtime.GOMAXPROCS(0)
	for _, f := range shares {
		passes[f] = append(passes[f], make([]pass, n-first)...)
	}
	var wg sync.WaitGroup
	for w := range workers {
		wg.Go(func() {
			for at := first + w*run; at < n; at += workers * run {
				h, d := s.newHand(), newDealer(circles, uint64(at))
				for j := at; j < min(at+run, n) && progress.Report(ctx, "permuting annotators", j, n) == nil; j++ {
					if s.numbers != nil {
						deal(d, h.numbers)
					} else {
						deal(d, h.groups)
					}
					sums := s.pass(h, order, shares)
					for _, f := range shares {
						passes[f][j] = sums[f]
					}
				}
			}
		})
	}
	wg.Wait()
	return ctx.Err()
}

// A Tested is a share with the p value of its being zero, or NaN.
type Tested struct {
	Share model.Figure
	P     float64
}

func untested(reason string) Tested { return Tested{Undefined(reason), math.NaN()} }

// estimate returns shares with their intervals and tests. The first gets up to
// most dealings, if 199 are too few to measure its p.
func (s *splitter) estimate(ctx context.Context, most int, shares ...share) ([]Tested, error) {
	order := slices.DeleteFunc(s.ByPrompt(), func(i int) bool { return s.overall[i] == 0 && s.squares[i] == 0 })
	seen := s.pass(s.newHand(), order, shares)
	first := seen[shares[0]]
	if first.seating == 0 || first.bottom == 0 {
		return slices.Repeat([]Tested{untested(s.whyUndefined())}, len(shares)), nil
	}
	var passes [wholeShare + 1][]pass
	for _, limit := range []int{min(199, most), most} {
		if n := drawsFor(len(s.values), limit); n > len(passes[shares[0]]) {
			if err := s.dealings(ctx, order, shares, &passes, n); err != nil {
				return nil, err
			}
		}
		draws, _ := first.scale(passes[shares[0]])
		if p, _ := rank(first.top/first.bottom, draws); p > 0.025 {
			break
		}
	}
	var tested []Tested
	for _, f := range shares {
		tested = append(tested, s.interval(f, order, seen[f], passes[f]))
	}
	return tested, nil
}

// interval bounds a share over prompts and people.
//
// Near zero the share varies as its dealings do. Of that variance, the part that
// resampling prompts does not show comes from people, and would be 2νc² if each
// of ν contrasts between groups were off by a chance variance of c. A true share
// θ adds 4cθ. The jackknife over people gives 4c(θ+νc), and so corrects c.
func (s *splitter) interval(f share, order []int, seen pass, passes []pass) Tested {
	h, value := s.newHand(), seen.top/seen.bottom
	draws, noise := seen.scale(passes)
	p, bar := rank(value, draws)
	linear := func(_ int, own split) float64 {
		_, top, bottom := f.terms(&own)
		return (top - value*bottom) / seen.bottom
	}
	byPrompt, sizes := make([]float64, slices.Max(s.Prompts)+1), make([]float64, slices.Max(s.Prompts)+1)
	for _, i := range order {
		own := s.split(h, i)
		_, _, bottom := f.terms(&own)
		byPrompt[s.Prompts[i]] += linear(i, own)
		sizes[s.Prompts[i]] += stats.Indicator(bottom != 0)
	}
	if floats.Count(func(n float64) bool { return n > 0 }, sizes) < fewestPrompts {
		return Tested{model.Figure{Value: value, Low: math.NaN(), High: math.NaN()}, p}
	}
	// The interval is found for the odds, which have no ceiling.
	theta, stretch := max(0, odds(value)), math.Pow(1+odds(value), 4)
	prompts := effective(sizes)
	overPrompts := stretch * floats.Dot(byPrompt, byPrompt) * prompts / max(1, prompts-1)
	overPeople, _, freedom := s.recurring(s.jackknife(linear))

	contrasts, people := s.contrasts(), max(3, effective(s.loads()))
	byChance := stat.Variance(draws, nil)
	// A dealing takes the groups' true difference for one among people, so that is removed.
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

// scale returns the dealings' shares, each scaled to the deviation of the real
// seating: a dealing may part far more of an item's raters than the design
// does. Noise is the part of their variance that resampling prompts would show.
func (seen pass) scale(passes []pass) (shares []float64, noise float64) {
	for _, t := range passes {
		if t.seating == 0 {
			shares = append(shares, 0)
			continue
		}
		factor := math.Sqrt(seen.seating/t.seating) / seen.bottom
		shares, noise = append(shares, factor*t.top), noise+factor*factor*t.squares/float64(len(passes))
	}
	return shares, noise
}

func odds(share float64) float64 { return min(share, 0.999) / (1 - min(share, 0.999)) }

func fromOdds(value float64, s stats.Spread) model.Figure {
	low, high := s.Interval()
	if low > 0 {
		low /= 1 + low
	}
	return model.Figure{Value: value, Low: min(value, max(-1, low)), High: max(value, high/(1+high))}
}

// contrasts is the number of independent differences between the groups.
func (s *splitter) contrasts() float64 {
	if s.numbers != nil {
		return 1
	}
	return max(1, float64(len(slices.DeleteFunc(s.Sizes(), func(n int) bool { return n == 0 }))-1))
}

func (s *splitter) whyUndefined() string {
	why, h := noGroups, s.newHand()
	for i := range s.Items() {
		if own := s.split(h, i); own.k > 1 && own.n > own.k {
			return noDisagreement
		} else if own.k > 1 {
			why = noRepeats
		}
	}
	return why
}

// WidenBetween allows for the sample of people in f, an interval over prompts
// for a figure that is, to first order, the sum over items of term. Term is
// given the variance between groups of [Panel.Between], where that is defined.
func (p *Panel) WidenBetween(f model.Figure, term func(item int, between float64) float64) model.Figure {
	s := newSplitter(p.Labelled(), nil, nil)
	return s.widen(f, s.jackknife(func(i int, own split) float64 {
		if weight, between, _ := fixedShare.terms(&own); weight != 0 {
			return term(i, between)
		}
		return 0
	}))
}

// Between returns each item's variance between groups and within them, as the fixed
// share defines them, and the variance of the former by chance if the latter were
// 1. They are NaN for an item that has too few groups or no group twice.
func (p *Panel) Between() (between, within, chance []float64) {
	s := newSplitter(p.Labelled(), nil, nil)
	h, none := s.newHand(), slices.Repeat([]float64{math.NaN()}, p.Items())
	between, within, chance = none, slices.Clone(none), slices.Clone(none)
	for i := range between {
		own := s.split(h, i)
		if weight, top, bottom := fixedShare.terms(&own); weight != 0 {
			between[i], within[i], chance[i] = top, bottom-top, 2*weight*weight*(own.k-1)*(own.n-1)/(own.n-own.k)
		}
	}
	return between, within, chance
}

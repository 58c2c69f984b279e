package agreement

import (
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/combin"

	"pluralrm/data"
	"pluralrm/internal/stats"
)

// crowd has people with offsets of their own, in two groups, of whom some rate each item.
func crowd(seed uint64, items, people, raters int, effect func(person int, v float64) float64) []data.Item {
	rng := rand.New(rand.NewPCG(seed, 1))
	offsets := make([]float64, people)
	for a := range offsets {
		offsets[a] = 0.6 * rng.NormFloat64()
	}
	all := make([]data.Item, items)
	for i := range all {
		mean, v := rng.NormFloat64(), rng.NormFloat64()
		for _, a := range rng.Perm(people)[:raters] {
			y := mean + offsets[a] + effect(a, v) + rng.NormFloat64()
			all[i].Ratings = append(all[i].Ratings, data.Rating{Score: y, Annotator: fmt.Sprintf("%03d", a), Group: fmt.Sprint(a % 2)})
		}
	}
	return all
}

func noEffect(int, float64) float64 { return 0 }

func TestACoinTossIsNoFindingOnADensePanel(t *testing.T) {
	const runs = 60
	var withIDs, without float64
	for seed := range uint64(runs) {
		items := crowd(seed, 60, 16, 16, noEffect)
		excludesZero := func() float64 {
			share, _, err := NewPanel(setOf(t, items)).GroupShares(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			return stats.Indicator(share.Share.Low > 0 || share.Share.High < 0)
		}
		withIDs += excludesZero()
		for _, item := range items {
			for j := range item.Ratings {
				item.Ratings[j].Annotator = ""
			}
		}
		without += excludesZero()
	}
	if withIDs > 6 || without < 15 {
		t.Errorf("of %d intervals, %v exclude zero with ids and %v without", runs, withIDs, without)
	}
}

func TestJackknifeMatchesDeletion(t *testing.T) {
	p := NewPanel(setOf(t, crowd(1, 12, 9, 4, noEffect))).Regroup(3, func(a int) int { return a % 3 })
	for _, numbers := range [][]float64{nil, {-1, 0.3, 2, 0.3, -0.5, 1, 0, 0.7, -2}} {
		for f := range kindsOfShare {
			if numbers != nil && f != wholeShare {
				continue
			}
			term := func(_ int, s *split) float64 { _, top, bottom := f.terms(s); return top - 0.3*bottom }
			total := func(p *Panel) (sum float64) {
				s := newANOVA(p, numbers, nil)
				for i := range p.Items() {
					sum += term(i, s.split(i))
				}
				return sum
			}
			for j, got := range newANOVA(p, numbers, nil).jackknife(term) {
				want := total(p) - total(p.only(func(i int, person int32) bool { return i != j/4 || person != p.Person[j] }))
				if !(math.Abs(got-want) < 1e-9) {
					t.Fatalf("share %d, numbers %v, rating %d: %v, want %v", f, numbers, j, got, want)
				}
			}
		}
	}
}

// On a dense panel whose people differ by a constant alone, the variance of the
// mean over people is the textbook s²/n.
func TestMeanAddsTheVarianceOfPeople(t *testing.T) {
	items := make([]data.Item, 200)
	for i := range items {
		for a, y := range []float64{1, 2, 3, 4, 5} {
			items[i].Ratings = append(items[i].Ratings, data.Rating{Score: y, Annotator: fmt.Sprint(a)})
		}
	}
	const margin = 2.776445 * 0.7071068 // t(4), and the root of 2.5/5
	if f := NewPanel(setOf(t, items)).Mean(""); f.Value != 3 || math.Abs(f.High-3-margin) > 0.01 {
		t.Errorf("mean = %+v, want 3 ± %.3f", f, margin)
	}
}

func TestTraitsTellOffsetsFromWhatDependsOnTheItem(t *testing.T) {
	const people = 90
	set := setOf(t, crowd(2, 400, people, 10, func(a int, v float64) float64 {
		return 0.9*float64(a%2) + 0.6*v*float64(a%3-1) + 0.02*float64(a)
	}))
	p := NewPanel(set).byAnnotator(people)
	axis := make([]float64, people)
	measure := func(value func(a int) float64) TraitEffect {
		trait := data.Trait{Values: make([]string, people), Numbers: make([]float64, people)}
		for a := range people {
			trait.Numbers[a], trait.Values[a], axis[a] = value(a), fmt.Sprint(value(a)), float64(a%3)+0.1*float64(a%7)
		}
		trait.Numbers[5], trait.Values[5] = math.NaN(), ""
		e, err := p.trait(t.Context(), trait, [][]float64{axis}, 5)
		if err != nil {
			t.Fatal(err)
		}
		return e
	}
	for name, c := range map[string]struct {
		value                 func(a int) float64
		offset, item, numeric bool
		highest               string
	}{
		"a constant offset": {func(a int) float64 { return float64(a % 2) }, true, false, false, "1"},
		"sides":             {func(a int) float64 { return float64(a % 3) }, false, true, false, ""},
		"a number":          {func(a int) float64 { return math.Exp(float64(a) / 9) }, true, false, true, "high"},
		"nothing":           {func(a int) float64 { return float64(a / 6 % 2) }, false, false, false, ""},
	} {
		e := measure(c.value)
		if e.People != people-1 || e.Numeric != c.numeric || e.Highest != c.highest || (e.Offset.Share.Low > 0) != c.offset ||
			(e.Item.Share.Low > 0) != c.item || (e.P <= 0.01) != (c.offset || c.item) || (e.Axes[0].Share.Value > 0.8) != c.item {
			t.Errorf("%s: %+v", name, e)
		}
	}
	if e := measure(func(int) float64 { return 1 }); !math.IsNaN(e.P) || e.Offset.Share.Reason == "" {
		t.Errorf("a constant: %+v", e)
	}
}

func TestOffsetsLeaveTheirOwnRatingOut(t *testing.T) {
	items := crowd(3, 300, 30, 10, noEffect)
	before := NewPanel(setOf(t, items))
	items[0].Ratings = slices.SortedFunc(slices.Values(items[0].Ratings), func(a, b data.Rating) int { return slices.Compare([]byte(a.Annotator), []byte(b.Annotator)) })
	items[0].Ratings[0].Score += 10
	offsets := before.PersonOffsets()
	if moved := NewPanel(setOf(t, items)).PersonOffsets()[0] - offsets[0]; math.Abs(moved) > 0.02 {
		t.Errorf("a rating moved its own offset by %v", moved)
	}
	if rest := before.With(floats.SubTo(offsets, before.Scores, offsets)).Centred(); math.Abs(floats.Dot(rest, rest)/(300*9)-1) > 0.08 {
		t.Errorf("the variance beyond offsets is %v, want 1", floats.Dot(rest, rest)/(300*9))
	}
}

func TestContrastsIgnoreThreadsAndTheOrderOfRatings(t *testing.T) {
	items := crowd(4, 80, 20, 6, func(a int, v float64) float64 { return 0.4 * v * float64(a%2) })
	spell := func() string {
		p := NewPanel(setOf(t, items))
		random, fixed, err := p.GroupShares(t.Context())
		c, other := p.Contrast(t.Context(), nil, 199)
		return fmt.Sprint(random, fixed, c, err, other)
	}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	one := spell()
	runtime.GOMAXPROCS(3)
	for _, item := range items {
		slices.Reverse(item.Ratings)
	}
	if other := spell(); one != other {
		t.Errorf("%s\n%s", one, other)
	}
}

func TestThinPanelsGetAFigureOrAReason(t *testing.T) {
	for _, rows := range [][]string{{""}, {"1"}, {"1 2"}, {"1 . 2"}, {"1 1 1 1", "2 2 2 2"}, {"1 2 3 4"}, {"1 2", ". . 3 4"}, {"1 1 5 5", "1 1 5 5", "1 1 5 5", "1 1 5 5", "1 1 5 5"}} {
		p := NewPanel(parse(t, rows...))
		random, fixed, err := p.GroupShares(t.Context())
		c, other := p.Contrast(t.Context(), nil, QuickTest)
		for _, f := range []Tested{random, fixed, c.Offset, c.Item} {
			s := f.Share
			if err != nil || other != nil || s.Defined() == (s.Reason != "") || s.Low > s.Value || s.High < s.Value || f.P <= 0.05 {
				t.Errorf("%q: %+v", rows, f)
			}
		}
	}
}

// The mean of item + person + noise has the variance of each over its number.
func TestMarginMatchesCrossedRandomEffects(t *testing.T) {
	const items, people, runs = 200, 40, 30
	for _, raters := range []int{4, people} {
		var margins stats.Moments
		for seed := range uint64(runs) {
			p := NewPanel(setOf(t, crowd(seed, items, people, raters, noEffect))).Regroup(1, func(int) int { return 0 })
			floats.AddConst(-floats.Sum(p.Scores)/float64(len(p.Scores)), p.Scores)
			margins.Add(math.Pow(p.Margin()/float64(len(p.Scores)), 2), 1)
		}
		n := float64(items * raters)
		want := 1.96 * math.Sqrt(1.0/items+0.36/people+(1+0.36*(1-float64(raters)/people))/n)
		if got := math.Sqrt(margins.Mean); got < 0.95*want || got > 1.1*want {
			t.Errorf("with %d raters an item the margin is %.4f, want %.4f", raters, got, want)
		}
	}
}

// Six people form two groups of three in ten ways, so the exact p is never below 0.1.
// The seed must not make one of the ways look rarer.
func TestTwoGroupsOfThreeNeverDiffer(t *testing.T) {
	for _, others := range combin.Combinations(5, 2) {
		group := func(a int) int { return int(stats.Indicator(a == 5 || slices.Contains(others, a))) }
		items := crowd(1, 40, 6, 6, func(a int, v float64) float64 { return float64(group(a)) * (9 + 4*v) })
		p := NewPanel(setOf(t, items)).Regroup(2, group)
		random, _, _ := p.GroupShares(t.Context())
		c, _ := p.Contrast(t.Context(), nil, QuickTest)
		if ps := []float64{random.P, c.Item.P, c.Offset.P, p.StandsOut(1, []int{0, 1})}; !(slices.Min(ps) > 0.05) || slices.Max(ps) > 0.2 {
			t.Errorf("with %v and 5 in one group, the p values are %v", others, ps)
		}
	}
}

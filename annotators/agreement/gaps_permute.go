package agreement

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"pluralrm/internal/progress"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
)

// The effort of the tests. It depends on the data alone.
const (
	// A round visits each rating of the data roundPasses times at most, or
	// smallBudget ratings in all if that is more.
	roundPasses = 300
	smallBudget = 20_000_000
	firstDraws  = 200
	mostDraws   = 200_000
)

// testPrompts sets P, or else Reason, for the prompts with the given items.
//
// A test stops once enough permutations have matched the data, so a dull prompt
// costs little. Those that run out of draws get ten times as many, the smallest p
// values first, as far as a round's budget goes. If it cannot take even those at
// the floor, they are so many that their p is small enough already: the more
// discoveries, the less each must show. So the time is linear in the ratings.
func testPrompts(ctx context.Context, s *anova, prompts [][]int, gaps []GroupGap) error {
	sizes := make([]int64, len(gaps))
	for p, items := range prompts {
		gaps[p].Reason, gaps[p].ByAnnotator = s.whyNoSplit(items), true
		for _, i := range items {
			_, people := s.item(i)
			sizes[p] += int64(len(people))
			if slices.ContainsFunc(people, func(person int32) bool { return s.Annotator[person] < 0 }) {
				gaps[p].ByAnnotator = false
			}
		}
	}
	open := seq.Where(len(gaps), func(p int) bool { return gaps[p].Reason == "" })
	ratings := func() (n int64) {
		for _, p := range open {
			n += sizes[p]
		}
		return n
	}
	tests, budget := len(open), max(smallBudget, roundPasses*ratings())
	enough := int(min(200, max(10, smallBudget/(10*ratings()+1))))
	settled := make([]bool, len(gaps))
	for draws := firstDraws; ; draws *= 10 {
		var wg sync.WaitGroup
		workers, task := runtime.GOMAXPROCS(0), fmt.Sprintf("testing prompts with %d permutations", draws-1)
		for w := range workers {
			wg.Go(func() {
				t := promptTester{s.clone(), enough, draws - 1}
				for j := w; j < len(open) && progress.Report(ctx, task, j, len(open)) == nil; j += workers {
					p := open[j]
					gaps[p].P, settled[p] = t.prompt(prompts[p], gaps[p].ByAnnotator)
				}
			})
		}
		wg.Wait()
		if ctx.Err() != nil {
			return ctx.Err()
		}
		open = slices.DeleteFunc(open, func(p int) bool { return settled[p] })
		slices.SortStableFunc(open, func(a, b int) int { return cmp.Compare(gaps[a].P, gaps[b].P) })
		for left := ratings(); left*int64(10*draws) > budget; {
			for largest := gaps[open[len(open)-1]].P; len(open) > 0 && gaps[open[len(open)-1]].P == largest; open = open[:len(open)-1] {
				left -= sizes[open[len(open)-1]]
			}
		}
		if len(open) == 0 || draws >= min(mostDraws, max(2000, 50*tests)) {
			return nil
		}
	}
}

// A promptTester permutes group labels among a prompt's people, who keep all their ratings.
type promptTester struct {
	*anova
	enough, draws int
}

// prompt returns a p value, and whether more draws would leave it unchanged.
//
// Without annotator ids the same people may have rated several of the items, so
// their evidence cannot be added. Each item is then tested alone, and the least
// p is multiplied by their number.
func (t promptTester) prompt(items []int, byAnnotator bool) (p float64, settled bool) {
	if byAnnotator {
		return t.test(items)
	}
	p, settled = 1, true
	for j := range items {
		if own, done := t.test(items[j : j+1]); own < p {
			p, settled = own, done
		}
	}
	return min(1, p*float64(len(items))), settled
}

// test sums, over the items, the squares between groups and what chance gives
// within k groups, (n-k) times the item's variance. Without the latter, a design
// that has every group rate every item would beat its own permutations.
func (t promptTester) test(items []int) (p float64, settled bool) {
	var people []int32
	for _, i := range items {
		people = append(people, t.Person[t.Starts[i]:t.Starts[i+1]]...)
	}
	slices.Sort(people)
	people = slices.Compact(people)
	statistic := func(groups []int32) (sum float64) {
		for k, person := range people {
			t.labels[person] = groups[k]
		}
		for _, i := range items {
			own := t.split(i)
			sum += own.between + (own.n-own.k)*own.squares/max(1, own.n-1)
		}
		return sum
	}
	groups := seq.Map(people, func(person int32) int32 { return t.Group[person] })
	observed := statistic(groups)
	draws, _ := stats.PermutationTest[int32, float64]{
		Labels: groups, NewStatistic: func() func([]int32) float64 { return statistic }, Draws: t.draws, Seed: uint64(items[0]),
		Extreme: func(draw float64) bool { return draw >= observed*(1-stats.Tie) }, Enough: t.enough, Every: 10,
	}.Run(context.Background()) // the caller looks at its context between prompts
	return stats.PValue(observed, draws), len(draws) < t.draws
}

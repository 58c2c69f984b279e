package agreement

import (
	"cmp"
	"context"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"

	"pluralrm/data"
	"pluralrm/internal/progress"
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

// testPrompts sets P for every prompt that has no Reason against it.
//
// A test stops once enough permutations have matched the data (Besag and
// Clifford 1991), so a dull prompt costs little. Those that run out of draws
// get ten times as many, the smallest p values first, as far as a round's budget
// goes. If it cannot take even those at the floor, they are so many that their p
// is small enough already: the more discoveries, the less each must show. So the
// time is linear in the ratings.
func testPrompts(ctx context.Context, set *data.Set, gaps []Gap) error {
	var open []int
	for p := range gaps {
		if gaps[p].Reason == "" {
			open = append(open, p)
		}
	}
	ratings := func() (n int64) {
		for _, p := range open {
			n += int64(gaps[p].ratings)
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
				t := newTester(set, enough, draws-1)
				for j := w; j < len(open) && progress.Report(ctx, task, j, len(open)) == nil; j += workers {
					p := open[j]
					gaps[p].P, settled[p] = t.prompt(&gaps[p], uint64(p))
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
				left -= int64(gaps[open[len(open)-1]].ratings)
			}
		}
		if len(open) == 0 || draws >= min(mostDraws, max(2000, 50*tests)) {
			return nil
		}
	}
}

// A tester permutes group labels among people, who keep all their ratings.
type tester struct {
	set           *data.Set
	enough, draws int
	source        *rand.PCG

	labels  []int32          // each person's group
	people  map[[2]int32]int // by annotator and group
	person  []int            // of each rating
	centred []float64        // each rating less its item's mean
	items   []testedItem
	sums    []struct{ n, sum float64 } // by group
}

type testedItem struct {
	start, end int // its ratings
	variance   float64
}

func newTester(set *data.Set, enough, draws int) *tester {
	t := &tester{set: set, enough: enough, draws: draws, source: rand.NewPCG(0, 0), people: map[[2]int32]int{}}
	t.sums = make([]struct{ n, sum float64 }, len(set.Groups()))
	return t
}

// prompt returns a p value, and whether more draws would leave it unchanged.
//
// Without annotator ids the same people may have rated several of the items, so
// their evidence cannot be added. Each item is then tested alone, and the least
// p is multiplied by their number.
func (t *tester) prompt(g *Gap, seed uint64) (p float64, settled bool) {
	t.source.Seed(stats.Hash(seed), 0)
	if g.Annotators {
		t.load(g.Items)
		return t.run()
	}
	p, settled = 1, true
	for j := range g.Items {
		t.load(g.Items[j : j+1])
		if own, done := t.run(); own < p {
			p, settled = own, done
		}
	}
	return min(1, p*float64(len(g.Items))), settled
}

func (t *tester) load(items []int) {
	t.labels, t.person, t.centred, t.items = t.labels[:0], t.person[:0], t.centred[:0], t.items[:0]
	clear(t.people)
	for _, i := range items {
		scores, annotators := t.set.Scores(i), t.set.AnnotatorsOf(i)
		start := len(t.centred)
		for j, group := range t.set.GroupsOf(i) {
			if group < 0 {
				continue
			}
			person := len(t.labels)
			if annotators != nil && annotators[j] >= 0 {
				key := [2]int32{annotators[j], group}
				if known, ok := t.people[key]; ok {
					person = known
				}
				t.people[key] = person
			}
			if person == len(t.labels) {
				t.labels = append(t.labels, group)
			}
			t.person, t.centred = append(t.person, person), append(t.centred, scores[j])
		}
		m := stats.Summarise(t.centred[start:])
		for j := start; j < len(t.centred); j++ {
			t.centred[j] -= m.Mean
		}
		if m.Squares > 0 {
			t.items = append(t.items, testedItem{start, len(t.centred), m.Variance()})
		}
	}
}

func (t *tester) run() (p float64, settled bool) {
	if len(t.items) == 0 {
		return 1, true
	}
	bar := t.excess()
	for _, item := range t.items {
		bar -= tie * item.variance * float64(item.end-item.start)
	}
	matched := 0
	for draw := 1; draw <= t.draws; draw++ {
		for j := len(t.labels) - 1; j > 0; j-- {
			k, _ := bits.Mul64(t.source.Uint64(), uint64(j+1))
			t.labels[j], t.labels[k] = t.labels[k], t.labels[j]
		}
		if t.excess() >= bar {
			if matched++; matched == t.enough {
				return float64(matched) / float64(draw), true
			}
		}
	}
	return float64(matched+1) / float64(t.draws+1), false
}

// excess sums, over the items, the squares between groups less what chance
// gives k groups, (k-1) times the item's variance. Without that correction a
// design that seats every group at every item would beat its own permutations.
func (t *tester) excess() float64 {
	total := 0.0
	for _, item := range t.items {
		people := t.person[item.start:item.end]
		for j, person := range people {
			cell := &t.sums[t.labels[person]]
			cell.n++
			cell.sum += t.centred[item.start+j]
		}
		total += item.variance
		for _, person := range people {
			if cell := &t.sums[t.labels[person]]; cell.n > 0 {
				total += cell.sum*cell.sum/cell.n - item.variance
				cell.n, cell.sum = 0, 0
			}
		}
	}
	return total
}

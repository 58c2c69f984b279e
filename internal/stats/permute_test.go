package stats

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"pluralrm/internal/progress"
	"pluralrm/internal/seq"
)

// firstHalf sums the labels that land in the first half.
func firstHalf(labels []float64) float64 { return floats.Sum(labels[:len(labels)/2]) }

func halvesTest(labels []float64, draws int) PermutationTest[float64, float64] {
	return PermutationTest[float64, float64]{Labels: labels, Draws: draws, NewStatistic: func() func([]float64) float64 { return firstHalf }}
}

func run[Label, S any](t *testing.T, test PermutationTest[Label, S]) []S {
	t.Helper()
	draws, err := test.Run(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return draws
}

func TestPermutationsAreUniformWithinBlocks(t *testing.T) {
	counts := map[string]int{}
	for _, order := range run(t, PermutationTest[byte, string]{
		Labels: []byte("aXbYc-"), Blocks: [][]int32{{0, 2, 4}, {1, 3}}, Draws: 5999,
		NewStatistic: func() func([]byte) string { return func(labels []byte) string { return string(labels) } },
	}) {
		counts[order]++
	}
	if len(counts) != 12 {
		t.Errorf("there are %d orders: %v", len(counts), counts)
	}
	for order, n := range counts {
		if order[1]+order[3] != 'X'+'Y' || order[5] != '-' || math.Abs(float64(n)-500) > 80 {
			t.Errorf("%s was drawn %d times", order, n)
		}
	}
}

func TestPermutationsDependOnTheSeedAndNotOnThreads(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	whole := halvesTest(seq.Of(30, func(j int) float64 { return math.Sqrt(float64(j)) }), 995)
	early := whole
	early.Extreme, early.Enough, early.Every = func(s float64) bool { return s > 58 }, 12, 40
	want, stopped := run(t, whole), run(t, early)
	if n := len(stopped); len(want) != 995 || n == 995 || n%40 != 39 || !slices.Equal(stopped, want[:n]) ||
		seq.Count(stopped, early.Extreme) < 12 || seq.Count(stopped[:n-40], early.Extreme) >= 12 {
		t.Fatalf("of %d draws, the early test made %d", len(want), n)
	}
	for _, threads := range []int{2, 7} {
		if runtime.GOMAXPROCS(threads); !slices.Equal(run(t, whole), want) || !slices.Equal(run(t, early), stopped) {
			t.Errorf("%d threads give other draws", threads)
		}
	}
	if whole.Seed = 1; slices.Equal(run(t, whole), want) {
		t.Error("another seed gives the same draws")
	}
}

// Of the 70 ways to pick four of eight, 17 hold three of the four large labels or more.
func TestPValueMatchesFishersExactTest(t *testing.T) {
	labels := []float64{0.7, 0.7, 0.1, 0.7, 0.1, 0.1, 0.7, 0.1} // sums that tie differ in their rounding
	draws := run(t, halvesTest(labels, 19_999))
	p, critical := PValue(firstHalf(labels), draws), Critical(firstHalf(labels), draws)
	if math.Abs(p-17.0/70) > 0.01 || critical <= 2.2 || critical > 2.2+1e-6 {
		t.Errorf("p is %v, and the critical value %v", p, critical)
	}
}

func TestPValueCountsTheData(t *testing.T) {
	draws := seq.Of(39, func(j int) float64 { return float64(j) })
	for observed, want := range map[float64]string{99: "0.025 37", 37.5: "0.05 37", 37: "0.075 37", -1: "1 37"} {
		if p, critical := PValue(observed, draws), Critical(observed, draws); fmt.Sprintf("%.3g %.3g", p, critical) != want {
			t.Errorf("%v has a p of %v and a critical value of %v, want %s", observed, p, critical, want)
		}
	}
	if p, critical := PValue(99, draws[:9]), Critical(99, draws[:9]); p != 0.1 || !math.IsInf(critical, 1) {
		t.Errorf("nine draws give a p of %v and a critical value of %v", p, critical)
	}
}

func TestStoppingEarlyKeepsTheLevel(t *testing.T) {
	const runs = 3000
	random := rand.New(rand.NewPCG(1, 2))
	var rejected, cost float64
	for seed := range uint64(runs) {
		test := halvesTest(seq.Of(16, func(int) float64 { return random.NormFloat64() }), 199)
		observed := firstHalf(test.Labels)
		test.Seed, test.Extreme, test.Enough, test.Every = seed, func(s float64) bool { return s >= observed }, 3, 10
		draws := run(t, test)
		p := PValue(observed, draws)
		rejected, cost = rejected+Indicator(p <= 0.05)/runs, cost+float64(len(draws))/runs
	}
	if rejected < 0.035 || rejected > 0.06 || cost > 30 {
		t.Errorf("%.3f of true nulls are rejected, after %.0f draws on average", rejected, cost)
	}
}

func TestAPermutationTestReportsProgressAndEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	test := halvesTest([]float64{1, 2, 3}, 999)
	test.Task = "testing"
	_, err := test.Run(progress.With(ctx, func(task string, done float64) {
		if task == "testing" && done > 0.5 {
			cancel()
		}
	}))
	if !errors.Is(err, context.Canceled) {
		t.Errorf("the error is %v", err)
	}
}

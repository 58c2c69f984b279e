package stats

import (
	"context"
	"math"
	"math/bits"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"pluralrm/internal/progress"
	"pluralrm/internal/seq"
)

// A PermutationTest draws a statistic, of type S, under random permutations of
// some labels. The draws depend on its fields alone, and not on the threads.
type PermutationTest[Label, S any] struct {
	Labels []Label
	// Blocks holds indices of Labels. Labels trade places only within a block, and
	// those in none stay. Nil stands for one block of all.
	Blocks [][]int32
	// NewStatistic is called once for each thread, so that its result may keep scratch memory.
	NewStatistic func() func(labels []Label) S
	// Draws is the most permutations. A test at 5% is exact if it is one less than a multiple of twenty.
	Draws int
	Seed  uint64

	// With Extreme, the test stops early once Enough draws are as extreme as the data
	// (Besag and Clifford 1991). It looks after Every-1 draws, and then after each Every
	// more. That must be a multiple of ten, and ten keeps the test on the caller's thread.
	Extreme       func(S) bool
	Enough, Every int

	// Task names the test's progress. If it is empty, none is reported.
	Task string
}

// perSeed is the number of permutations that follow from one seed, on one thread.
const perSeed = 10

// Run returns the statistic of each permutation. They are fewer than Draws if it stopped early.
func (t PermutationTest[Label, S]) Run(ctx context.Context) ([]S, error) {
	if t.Blocks == nil {
		t.Blocks = [][]int32{seq.Of(len(t.Labels), func(j int) int32 { return int32(j) })}
	}
	if t.Extreme == nil {
		t.Every = t.Draws + perSeed
	}
	statistics := seq.Of(min(runtime.GOMAXPROCS(0), t.Every/perSeed), func(int) func([]Label) S { return t.NewStatistic() })
	permuted := make([][]Label, len(statistics))
	// The first index stands for the data, so that the draws at each look are one less than a round number.
	draws, extreme := make([]S, 1, min(t.Draws+1, 200)), 0
	// fill makes a thread's draws from first on. The threads take turns with the seeds.
	fill := func(thread, first int) {
		for at := first + thread*perSeed; at < len(draws) && ctx.Err() == nil; at += len(statistics) * perSeed {
			if t.Task != "" {
				_ = progress.Report(ctx, t.Task, at, t.Draws) // its error is the context's
			}
			source := rand.NewPCG(Hash(t.Seed, uint64(at)), 1)
			permuted[thread] = append(permuted[thread][:0], t.Labels...)
			for j := max(1, at); j < min(at+perSeed, len(draws)); j++ {
				shuffle(permuted[thread], t.Blocks, source)
				draws[j] = statistics[thread](permuted[thread])
			}
		}
	}
	var others sync.WaitGroup
	for first := 0; first <= t.Draws && (t.Extreme == nil || extreme < t.Enough); first += t.Every {
		draws = append(draws, make([]S, min(first+t.Every, t.Draws+1)-len(draws))...)
		for thread := 1; thread < len(statistics); thread++ {
			others.Go(func() { fill(thread, first) })
		}
		fill(0, first)
		if others.Wait(); ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if t.Extreme != nil {
			extreme += seq.Count(draws[max(1, first):], t.Extreme)
		}
	}
	return draws[1:], nil
}

// shuffle is that of Fisher and Yates, within each block.
func shuffle[Label any](labels []Label, blocks [][]int32, source *rand.PCG) {
	for _, at := range blocks {
		for j := len(at) - 1; j > 0; j-- {
			k, _ := bits.Mul64(source.Uint64(), uint64(j+1))
			labels[at[j]], labels[at[k]] = labels[at[k]], labels[at[j]]
		}
	}
}

// Tie is the relative difference below which two sums are taken as equal.
const Tie = 1e-9

// PValue returns the share of a statistic's permutations that reach it, the data
// counting as one of them. One that only renames the groups ties, however it is rounded.
func PValue(observed float64, draws []float64) float64 {
	least := observed - rounding(observed, draws)
	return float64(1+seq.Count(draws, func(draw float64) bool { return draw >= least })) / float64(1+len(draws))
}

// Critical returns the value that a statistic must pass for its PValue to be 0.05 or less.
func Critical(observed float64, draws []float64) float64 {
	beyond := (len(draws) + 1) / 20
	if beyond == 0 {
		return math.Inf(1)
	}
	return slices.Sorted(slices.Values(draws))[len(draws)-beyond] + rounding(observed, draws)
}

func rounding(observed float64, draws []float64) float64 {
	return Tie * max(math.Abs(observed), floats.Norm(draws, math.Inf(1)))
}

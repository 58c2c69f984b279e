package agreement

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"

	"pluralrm/internal/stats"
)

// A dealer shuffles what people hold within each of their circles.
type dealer struct {
	circles [][]int32
	source  *rand.PCG
}

func newDealer(circles [][]int32, seed uint64) dealer {
	return dealer{circles, rand.NewPCG(stats.Hash(seed), 1)}
}

func deal[T any](d dealer, held []T) {
	for _, circle := range d.circles {
		for j := len(circle) - 1; j > 0; j-- {
			k, _ := bits.Mul64(d.source.Uint64(), uint64(j+1))
			held[circle[j]], held[circle[k]] = held[circle[k]], held[circle[j]]
		}
	}
}

// dealingBudget is the steps that one test of a whole panel may take, beyond its fewest dealings.
const dealingBudget = 100_000_000

// drawsFor returns how many dealings of that many steps to make: one less than
// a multiple of twenty, so that a test at 5% is exact.
func drawsFor(steps, most int) int {
	return min(most, max(2, dealingBudget/(20*max(1, steps)))*20-1)
}

// rank returns the p value of a statistic among its dealings, and the bar that
// it must pass for p to be 0.05 or less. A dealing that only renames the groups ties.
func rank(observed float64, draws []float64) (p, bar float64) {
	sorted := slices.Sorted(slices.Values(draws))
	margin := tie * (math.Abs(observed) + sorted[len(sorted)-1] - sorted[0])
	below, _ := slices.BinarySearch(sorted, observed-margin)
	return float64(len(draws)-below+1) / float64(len(draws)+1), sorted[len(draws)-(len(draws)+1)/20] + margin
}

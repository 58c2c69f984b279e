package stats

import (
	"math"
	"slices"
	"testing"

	"pluralrm/internal/seq"
)

func TestSpacedKeepsTheSharesOfAListThatTakesTurns(t *testing.T) {
	const n = 1000
	for _, length := range []int{n, 1500, 2 * n, 3 * n, 100 * n} {
		some := Spaced(seq.Indices(length), n)
		if len(some) > n || len(some) < 0.9*n || !slices.IsSorted(some) || len(slices.Compact(slices.Clone(some))) < len(some) {
			t.Fatalf("of %d, %d were taken, or not each once and in order", length, len(some))
		}
		for _, period := range []int{2, 3, 10, length / 2} {
			first := func(i int) bool { return i%period < (period+1)/2 }
			got, want := float64(seq.Count(some, first))/float64(len(some)), float64((period+1)/2)/float64(period)
			if math.Abs(got-want) > 0.05 {
				t.Errorf("of %d in turns of %d, a share of %.2f became %.2f", length, period, want, got)
			}
		}
	}
}

package data

import (
	"slices"
	"testing"

	"pluralrm/internal/seq"
)

func TestHalveDrawsAtRandomWhateverTheOrder(t *testing.T) {
	rated := func(scores ...float64) *Set {
		ratings := seq.Map(scores, func(y float64) Rating { return Rating{Score: y} })
		return must(New(slices.Repeat([]Item{{Ratings: ratings}}, 200), slices.Repeat([]Vote{{B: 1}}, 10)...)).Halve(1)
	}
	half, reordered := rated(1, 2, 3), rated(3, 1, 2)
	sums := map[float64]int{}
	for i := range half.Len() {
		y := half.Scores(i)
		if len(y) != 2 || !slices.Equal(y, reordered.Scores(i)) {
			t.Fatalf("item %d keeps %v, and in another order %v", i, y, reordered.Scores(i))
		}
		sums[y[0]+y[1]]++
	}
	if min(sums[3], sums[4], sums[5]) < 45 || len(half.Votes()) != 5 {
		t.Errorf("the pairs kept sum to %v, and %d votes stay", sums, len(half.Votes()))
	}
}

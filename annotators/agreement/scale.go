package agreement

import (
	"slices"
)

// A Scale is the distinct ratings in rising order, with how often each occurs.
type Scale struct {
	Levels []float64
	Counts []int
}

// Rated is items with their scores, as a [data.Set] has them.
type Rated interface {
	Len() int
	Scores(i int) []float64
}

// ScaleOf counts the ratings of the items that have at least the given number.
func ScaleOf(set Rated, atLeast int) Scale {
	var all []float64
	for i := range set.Len() {
		if scores := set.Scores(i); len(scores) >= atLeast {
			all = append(all, scores...)
		}
	}
	slices.Sort(all)
	var s Scale
	for j, y := range all {
		if j == 0 || y != all[j-1] {
			s.Levels, s.Counts = append(s.Levels, y), append(s.Counts, 0)
		}
		s.Counts[len(s.Counts)-1]++
	}
	return s
}

package train

import (
	"fmt"
	"slices"

	"pluralrm/annotators/agreement"
	"pluralrm/data"
)

// thinCrowded keeps an item with a crowd of ratings, such as a check that every
// annotator saw, from outweighing the rest in training and in the held-out
// figures. It counts as much as the fullest ordinary item, and so does a pair
// with a crowd of votes. The warning is empty, and the set the same, if there is none.
func thinCrowded(set *data.Set) (thinned *data.Set, warning string) {
	var counts, items []int
	for i := range set.Len() {
		if n := len(set.Scores(i)); n > 0 && len(set.Votes()) == 0 {
			counts, items = append(counts, n), append(items, i)
		}
	}
	what := "items have far more ratings"
	for _, pair := range agreement.Pairs(set) {
		counts, items, what = append(counts, pair.Votes), append(items, pair.A), "pairs have far more votes"
	}
	if len(counts) < 5 {
		return set, ""
	}
	const fewest, fewestInCrowd = 20, 150
	sorted := slices.Sorted(slices.Values(counts))
	ordinary, _ := slices.BinarySearch(sorted, 1+max(fewestInCrowd, 10*sorted[(len(sorted)-1)*9/10]))
	if ordinary == len(sorted) {
		return set, ""
	}
	most, fullest := max(fewest, sorted[ordinary-1]), slices.Max(counts)
	return set.Thin(most), fmt.Sprintf("%d of the %s than the rest, up to %d for item %s. Each counts as %d, so as not to outweigh the others.",
		len(sorted)-ordinary, what, fullest, set.ID(items[slices.Index(counts, fullest)]), most)
}

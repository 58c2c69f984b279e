package agreement

import (
	"cmp"
	"slices"

	"pluralrm/data"
	"pluralrm/internal/head"
)

// Pairs gathers the votes on each pair of items, whichever way round they were
// put. The pairs are in the order of their rows, the lower first.
func Pairs(set *data.Set) []head.Pair {
	index := map[[2]int]int{}
	var pairs []head.Pair
	for _, v := range set.Votes() {
		if v.A > v.B {
			v.A, v.B, v.Share = v.B, v.A, 1-v.Share
		}
		at, ok := index[[2]int{v.A, v.B}]
		if !ok {
			at = len(pairs)
			index[[2]int{v.A, v.B}], pairs = at, append(pairs, head.Pair{A: v.A, B: v.B})
		}
		pairs[at].ForA += v.Share
		pairs[at].ForB += 1 - v.Share
		if v.Share == 0.5 {
			pairs[at].Ties++
		}
	}
	slices.SortFunc(pairs, func(p, q head.Pair) int { return cmp.Or(p.A-q.A, p.B-q.B) })
	return pairs
}

package eval

import (
	"cmp"
	"math"
	"slices"

	"pluralrm/internal/base/seq"
	"pluralrm/internal/base/stats"
	"pluralrm/model"
)

// accuracy counts each prompt alike. Equal rewards are half right.
func (c *contest) accuracy(rewards []float64) (pairs, prompts model.Figure) {
	right, decided := make([]float64, len(c.fields)), make([]float64, len(c.fields))
	for _, p := range c.pairs {
		if f := c.field[p.A]; f >= 0 && f == c.field[p.B] && p.ForA != p.ForB {
			right[f] += float64(1+cmp.Compare(p.ForA, p.ForB)*cmp.Compare(rewards[p.A], rewards[p.B])) / 2
			decided[f]++
		}
	}
	for f, items := range c.fields {
		if len(c.pairs) == 0 {
			right[f], decided[f] = concordance(seq.Pick(rewards, items), seq.Pick(c.worth, items))
		}
	}
	const reason = "each prompt's candidates were judged alike"
	return c.over(reason, func(f int, _ []int) float64 { return right[f] / decided[f] }),
		c.over(reason, func(f int, _ []int) float64 { return math.Floor(right[f] / decided[f]) })
}

// concordance counts the pairs of unequal worth, and those that the rewards
// order alike, in n log n steps: a Fenwick tree counts lower rewards by rank.
func concordance(rewards, worths []float64) (right, decided float64) {
	sorted, tree, order := slices.Sorted(slices.Values(rewards)), make([]float64, len(rewards)+2), stats.Order(worths)
	below := func(rank int) (n float64) {
		for ; rank > 0; rank &= rank - 1 {
			n += tree[rank]
		}
		return n
	}
	added := 0
	for _, i := range order {
		for ; worths[order[added]] < worths[i]; added++ {
			rank, _ := slices.BinarySearch(sorted, rewards[order[added]])
			for rank++; rank < len(tree); rank += rank & -rank {
				tree[rank]++
			}
		}
		rank, _ := slices.BinarySearch(sorted, rewards[i])
		right, decided = right+(below(rank)+below(rank+1))/2, decided+float64(added)
	}
	return right, decided
}

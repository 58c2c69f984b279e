package eval

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"pluralrm/annotators/agreement"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// coin is the accuracy of chance on pairs.
const coin = 0.5

const judgedAlike = "each prompt's candidates were judged alike"

// pairsRight returns the share of each prompt's unequal pairs that the rewards
// order as people did, or NaN, and counts those pairs. Equal rewards are half right.
func (c *contest) pairsRight(rewards []float64) (shares []float64, pairs float64) {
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
	return floats.DivTo(right, right, decided), floats.Sum(decided)
}

// accuracy is the mean of those shares, so each prompt counts alike.
func (c *contest) accuracy(shares []float64, pairs float64) model.Figure {
	return agreement.AtLeastWilson(c.over(judgedAlike, func(f int, _ []int) float64 { return shares[f] }), pairs)
}

// lead is one accuracy less another, prompt by prompt.
func (c *contest) lead(shares, others []float64) model.Figure {
	return c.over(judgedAlike, func(f int, _ []int) float64 { return shares[f] - others[f] })
}

// longer returns the accuracy of "the longer one wins", and its share of each
// prompt's pairs. Without text there are no shares.
func (c *contest) longer() (accuracy model.Figure, shares []float64) {
	lengths := seq.Of(c.set.Len(), func(i int) float64 { return float64(c.set.Length(i)) })
	if slices.Max(lengths) == 0 {
		return agreement.Undefined("the data has no response text"), nil
	}
	shares, pairs := c.pairsRight(lengths)
	return c.accuracy(shares, pairs), shares
}

// rulePairs measures how a rule's rewards order pairs, beside those of longer.
func (c *contest) rulePairs(rule string, rewards []float64, longer model.Figure, byLength []float64) model.RulePicks {
	shares, pairs := c.pairsRight(rewards)
	p := model.RulePicks{
		Rule: rule, Accuracy: c.accuracy(shares, pairs), OverLonger: longer,
		AllRight: c.over(judgedAlike, func(f int, _ []int) float64 { return math.Floor(shares[f]) }),
	}
	if longer.Defined() {
		p.OverLonger = c.lead(shares, byLength)
	}
	return p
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

package data

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"pluralrm/internal/seq"
)

// Thin returns a view in which no item has more than most ratings, and no pair
// more than most votes. Those that stay are evenly spaced in the order of group
// and value, so they keep each one's share, in whatever order they were listed.
func (s *Set) Thin(most int) *Set {
	byPair := map[[2]int][]int{}
	for k, v := range s.votes {
		pair := [2]int{min(v.A, v.B), max(v.A, v.B)}
		byPair[pair] = append(byPair[pair], k)
	}
	forFirst := func(v Vote) float64 { return map[bool]float64{true: v.Share, false: 1 - v.Share}[v.A < v.B] }
	var kept []int
	for _, votes := range byPair {
		kept = append(kept, spaced(votes, most, func(a, b int) int {
			v, w := s.votes[a], s.votes[b]
			return cmp.Or(cmp.Compare(v.Group, w.Group), cmp.Compare(forFirst(v), forFirst(w)), cmp.Compare(v.Annotator, w.Annotator))
		})...)
	}
	slices.Sort(kept)
	all := s.all.keeping(func(c *content, ratings []int) []int { return spaced(ratings, most, c.compareRatings) })
	return s.view(all, pick(s.votes, kept))
}

// Halve returns a view with a random half of the votes, and of each item's
// ratings, rounded up. It does not depend on the order of an item's ratings.
func (s *Set) Halve(seed uint64) *Set {
	random := rand.New(rand.NewPCG(seed, 0))
	half := func(list []int) []int {
		random.Shuffle(len(list), func(a, b int) { list[a], list[b] = list[b], list[a] })
		return list[:(len(list)+1)/2]
	}
	all := s.all.keeping(func(c *content, ratings []int) []int {
		return half(slices.SortedStableFunc(slices.Values(ratings), c.compareRatings))
	})
	return s.view(all, pick(s.votes, half(seq.Indices(len(s.votes)))))
}

func (c *content) compareRatings(a, b int) int {
	return cmp.Or(compareAt(c.groups, a, b), compareAt(c.scores, a, b), compareAt(c.annotators, a, b))
}

// keeping returns c with those of each item's ratings that choose returns, for each attribute too.
func (c *content) keeping(choose func(c *content, ratings []int) []int) *content {
	all := *c
	all.starts = make([]int, len(c.starts))
	var kept []int
	for item := range all.ids.n {
		start, end := c.starts[item], c.starts[item+1]
		ratings := seq.Of(end-start, func(k int) int { return start + k })
		kept = append(kept, choose(c, ratings)...)
		all.starts[item+1] = len(kept)
	}
	all.scores, all.groups, all.annotators = pick(all.scores, kept), pick(all.groups, kept), pick(all.annotators, kept)
	all.attributes = nil
	for _, attribute := range c.attributes {
		all.attributes = append(all.attributes, attribute.keeping(choose))
	}
	return &all
}

// spaced returns the middles of most equal parts of the sorted list, or all of a shorter one.
func spaced(list []int, most int, compare func(a, b int) int) []int {
	if len(list) <= most {
		return list
	}
	slices.SortStableFunc(list, compare)
	return seq.Of(most, func(k int) int { return list[(2*k+1)*len(list)/(2*most)] })
}

func compareAt[T cmp.Ordered](column []T, a, b int) int {
	if column == nil {
		return 0
	}
	return cmp.Compare(column[a], column[b])
}

// pick keeps a column nil if it is, or if nothing is left of it.
func pick[T any](column []T, at []int) []T {
	if column == nil || len(at) == 0 {
		return nil
	}
	return seq.Pick(column, at)
}

package data

import (
	"cmp"
	"slices"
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
	view := &Set{all: s.all.thinned(most), rows: s.rows, votes: pick(s.votes, kept)}
	if view.rows == nil {
		view.rows = indices(0, s.Len())
	}
	return view
}

func (c *content) thinned(most int) *content {
	all := *c
	all.starts = make([]int, len(c.starts))
	var kept []int
	for item := range all.ids.n {
		start, end := c.starts[item], c.starts[item+1]
		kept = append(kept, spaced(indices(start, end), most, func(a, b int) int {
			return cmp.Or(compareAt(all.groups, a, b), compareAt(all.scores, a, b), compareAt(all.annotators, a, b))
		})...)
		all.starts[item+1] = len(kept)
	}
	all.scores, all.groups, all.annotators = pick(all.scores, kept), pick(all.groups, kept), pick(all.annotators, kept)
	all.attributes = nil
	for _, attribute := range c.attributes {
		all.attributes = append(all.attributes, attribute.thinned(most))
	}
	return &all
}

func indices(from, to int) []int {
	list := make([]int, to-from)
	for k := range list {
		list[k] = from + k
	}
	return list
}

// spaced returns the middles of most equal parts of the sorted list, or all of a shorter one.
func spaced(list []int, most int, compare func(a, b int) int) []int {
	if len(list) <= most {
		return list
	}
	slices.SortStableFunc(list, compare)
	some := make([]int, most)
	for k := range some {
		some[k] = list[(2*k+1)*len(list)/(2*most)]
	}
	return some
}

func compareAt[T cmp.Ordered](column []T, a, b int) int {
	if column == nil {
		return 0
	}
	return cmp.Compare(column[a], column[b])
}

func pick[T any](column []T, at []int) (picked []T) {
	if column == nil {
		return nil
	}
	for _, k := range at {
		picked = append(picked, column[k])
	}
	return picked
}

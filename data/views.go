package data

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
)

// Sample returns a view of up to n items, from all parts of the set.
func (s *Set) Sample(n int) *Set { return s.Subset(stats.Spaced(seq.Indices(s.Len()), n)) }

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
	view := s.keeping(func(r *ratings, of []int) []int { return spaced(of, most, r.compare) })
	view.votes = pick(s.votes, kept)
	return view
}

// Halve returns a view with a random half of the votes, and of each item's
// ratings, rounded up. It does not depend on the order of an item's ratings.
func (s *Set) Halve(seed uint64) *Set {
	random := rand.New(rand.NewPCG(seed, 0))
	half := func(list []int) []int {
		random.Shuffle(len(list), func(a, b int) { list[a], list[b] = list[b], list[a] })
		return list[:(len(list)+1)/2]
	}
	view := s.keeping(func(r *ratings, of []int) []int { return half(slices.SortedStableFunc(slices.Values(of), r.compare)) })
	view.votes = pick(s.votes, half(seq.Indices(len(s.votes))))
	return view
}

// RatedBy returns a view with the ratings and votes of some annotators alone.
// It is valid until s is closed.
func (s *Set) RatedBy(keep func(annotator string) bool) *Set {
	view := s.keeping(func(r *ratings, of []int) []int {
		return slices.DeleteFunc(of, func(j int) bool {
			return r.annotators == nil || r.annotators[j] < 0 || !keep(r.annotatorNames[r.annotators[j]])
		})
	})
	view.votes = slices.DeleteFunc(slices.Clone(s.votes), func(v Vote) bool { return v.Annotator == "" || !keep(v.Annotator) })
	return view
}

func (r *ratings) compare(a, b int) int {
	return cmp.Or(compareAt(r.groups, a, b), compareAt(r.scores, a, b), compareAt(r.annotators, a, b))
}

// keeping returns a view with those of each item's ratings that choose returns, for each attribute too.
func (s *Set) keeping(choose func(r *ratings, of []int) []int) *Set {
	keep := func(r *ratings) *ratings {
		return r.picked(s.all.ids.n, func(item int) []int { return choose(r, r.of(item)) })
	}
	view := s.view()
	view.rated = keep(s.rated)
	view.attributes = seq.Map(s.attributes, keep)
	return view
}

// of returns the indices of an item's ratings.
func (r *ratings) of(item int) []int {
	return seq.Of(r.starts[item+1]-r.starts[item], func(k int) int { return r.starts[item] + k })
}

// picked returns ratings for n items, each of which has those of r that choose returns.
func (r *ratings) picked(n int, choose func(item int) []int) *ratings {
	to := *r
	to.starts = make([]int, n+1)
	var kept []int
	for item := range n {
		kept = append(kept, choose(item)...)
		to.starts[item+1] = len(kept)
	}
	to.scores, to.groups, to.annotators = pick(r.scores, kept), pick(r.groups, kept), pick(r.annotators, kept)
	return &to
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

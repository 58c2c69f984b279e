package agreement

import (
	"cmp"
	"slices"

	"pluralrm/data"
	"pluralrm/internal/head"
)

// Pairs gathers the votes on each pair of items, whichever way round they were
// put. The pairs are in the order of their rows, the lower first.
func Pairs(set *data.Set) []head.Pair { return Weighing(data.Vote.Weight).Pairs(set) }

// GroupPairs returns, for each of Pairs, the votes of each of the named groups that cast any.
func GroupPairs(set *data.Set, groups []string) [][]head.GroupPair {
	return Weighing(data.Vote.Weight).GroupPairs(set, groups)
}

// A Weighing says how much each vote counts.
type Weighing func(data.Vote) float64

// Pairs is the function of that name, with these weights.
func (weight Weighing) Pairs(set *data.Set) []head.Pair { return weight.gather(set.Votes()) }

// GroupPairs is the function of that name, with these weights.
func (weight Weighing) GroupPairs(set *data.Set, groups []string) [][]head.GroupPair {
	votes := map[string][]data.Vote{}
	for _, v := range set.Votes() {
		votes[v.Group] = append(votes[v.Group], v)
	}
	pairs := Pairs(set)
	cells := make([][]head.GroupPair, len(pairs))
	for g, name := range groups {
		for _, own := range weight.gather(votes[name]) {
			at, _ := slices.BinarySearchFunc(pairs, own, byRows)
			cells[at] = append(cells[at], head.GroupPair{Pair: own, Group: g})
		}
	}
	return cells
}

// lowerFirst returns a vote with its lower row as A.
func lowerFirst(v data.Vote) data.Vote {
	if v.A > v.B {
		v.A, v.B, v.Share = v.B, v.A, 1-v.Share
	}
	return v
}

func byRows(p, q head.Pair) int { return cmp.Or(p.A-q.A, p.B-q.B) }

func (weight Weighing) gather(votes []data.Vote) []head.Pair {
	index := map[[2]int]int{}
	var pairs []head.Pair
	for _, v := range votes {
		v = lowerFirst(v)
		at, ok := index[[2]int{v.A, v.B}]
		if !ok {
			at = len(pairs)
			index[[2]int{v.A, v.B}], pairs = at, append(pairs, head.Pair{A: v.A, B: v.B})
		}
		pairs[at].Votes++
		pairs[at].ForA += weight(v) * v.Share
		pairs[at].ForB += weight(v) * (1 - v.Share)
		if v.Share == 0.5 {
			pairs[at].Ties += weight(v)
		}
	}
	slices.SortFunc(pairs, byRows)
	return pairs
}

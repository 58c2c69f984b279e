package data

import (
	"math"
	"slices"

	"pluralrm/internal/fault"
	"pluralrm/internal/seq"
)

// judgements gathers one attribute's ratings and votes, in any order.
type judgements struct {
	ratings
	owners                     []int32 // the item of each rating
	votes                      []Vote
	ratedAt, votedAt           []float64 // the time of each, with Options.Repeats "last"
	groupIndex, annotatorIndex names
	strays                     strays // ratings of no item
}

func (j *judgements) addRating(item int, r Rating) {
	if math.IsNaN(r.Score) {
		return
	}
	if r.Score == 0 {
		r.Score = 0 // -0 is the same rating
	}
	j.groups = appendRef(j.groups, len(j.scores), j.groupIndex.add(r.Group))
	j.annotators = appendRef(j.annotators, len(j.scores), j.annotatorIndex.add(r.Annotator))
	j.owners, j.scores = append(j.owners, int32(item)), append(j.scores, r.Score)
}

// finish brings each item's ratings together, keeping their order, and numbers
// groups and annotators by their sorted names.
func (j *judgements) finish(items *content) (*ratings, error) {
	j.starts = make([]int, items.ids.n+1)
	for _, item := range j.owners {
		j.starts[item+1]++
	}
	for i := range items.ids.n {
		if n := j.starts[i+1]; n > maxRatingsPerItem {
			return nil, fault.Badf("item %q has %d ratings, beyond the limit of %d; check that the id column names items", items.ids.at(i), n, maxRatingsPerItem)
		}
		j.starts[i+1] += j.starts[i]
	}
	if !slices.IsSorted(j.owners) {
		j.scores = byOwner(j.scores, j.owners, j.starts)
		j.groups = byOwner(j.groups, j.owners, j.starts)
		j.annotators = byOwner(j.annotators, j.owners, j.starts)
	}
	for k := range j.votes {
		v := &j.votes[k]
		v.Group, v.Annotator = j.groupIndex.intern(v.Group), j.annotatorIndex.intern(v.Annotator)
	}
	if n := len(j.groupIndex.list); n > maxGroups {
		return nil, fault.Badf("there are %d groups, beyond the limit of %d; group by a coarser column", n, maxGroups)
	}
	j.groupNames = j.groupIndex.sort(j.groups)
	j.annotatorNames = j.annotatorIndex.sort(j.annotators)
	return new(j.ratings), nil
}

// appendRef sets row n of a column that stays nil while every row is -1.
func appendRef(column []int32, n int, ref int32) []int32 {
	if column == nil {
		if ref < 0 {
			return nil
		}
		column = slices.Repeat([]int32{-1}, n)
	}
	return append(column, ref)
}

func byOwner[T any](values []T, owners []int32, starts []int) []T {
	if values == nil {
		return nil
	}
	next := slices.Clone(starts)
	sorted := make([]T, len(values))
	for k, item := range owners {
		sorted[next[item]] = values[k]
		next[item]++
	}
	return sorted
}

// mergeGroups makes one group of those that are spelled alike.
func (j *judgements) mergeGroups(in *input) {
	old, uses := j.groupIndex.list, map[string]int{}
	counts := make([]int, len(old)+1)
	for _, g := range j.groups {
		counts[g+1]++
	}
	for g, name := range old {
		uses[name] = counts[g+1]
	}
	for _, v := range j.votes {
		uses[v.Group]++
	}
	spellings := in.respell("groups", uses)
	j.groupIndex = names{}
	moved := append([]int32{-1}, seq.Map(old, func(name string) int32 { return j.groupIndex.add(spellings[name]) })...)
	for k, g := range j.groups {
		j.groups[k] = moved[g+1]
	}
	for k, v := range j.votes {
		j.votes[k].Group = spellings[v.Group]
	}
}

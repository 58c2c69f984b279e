package train

import (
	"maps"
	"slices"

	"pluralrm/annotators/agreement"
	"pluralrm/data"
	"pluralrm/internal/head"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
)

// judgements shows a set to a likelihood. It serves one goroutine.
type judgements struct {
	*data.Set
	groupWeight map[string]float64
	weighing    agreement.Weighing
	ratings     [][2]float64 // scratch
}

func (a *attribute) judgements(set *data.Set) head.Judgements {
	return &judgements{Set: set, groupWeight: a.groupWeight, weighing: a.weighing}
}

func (j *judgements) EachRating(item int, f func(y, weight float64)) {
	groups := j.GroupsOf(item)
	j.ratings = j.ratings[:0]
	for k, y := range j.Scores(item) {
		weight := 1.0
		if j.groupWeight != nil && groups != nil && groups[k] >= 0 {
			if w, ok := j.groupWeight[j.Groups()[groups[k]]]; ok {
				weight = w
			}
		}
		j.ratings = append(j.ratings, [2]float64{y, weight})
	}
	slices.SortFunc(j.ratings, func(a, b [2]float64) int { return slices.Compare(a[:], b[:]) })
	for _, rating := range j.ratings {
		f(rating[0], rating[1])
	}
}

func (j *judgements) EachCell(groups []string, f func(item, group int, y stats.Moments)) {
	agreement.EachCell(j.Set, func(i, g int, y stats.Moments) {
		if group, ok := slices.BinarySearch(groups, j.Groups()[g]); ok {
			f(i, group, y)
		}
	})
}

func (j *judgements) Pairs() []head.Pair {
	pairs := j.weighing.Pairs(j.Set)
	if j.groupWeight == nil {
		return pairs
	}
	names := slices.Sorted(maps.Keys(j.groupWeight))
	for i, cells := range j.GroupPairs(names) {
		for _, cell := range cells {
			more := j.groupWeight[names[cell.Group]] - 1
			pairs[i].ForA, pairs[i].ForB = pairs[i].ForA+more*cell.ForA, pairs[i].ForB+more*cell.ForB
		}
	}
	return pairs
}

func (j *judgements) GroupPairs(groups []string) [][]head.GroupPair {
	return j.weighing.GroupPairs(j.Set, groups)
}

// balance returns the weight that gives each group the same total, with a mean
// of one over the ratings. A group of very few ratings gets less than its
// share, or their noise would set the reward.
func balance(counts map[string]int) map[string]float64 {
	const fewest = 30
	weights := map[string]float64{}
	var ratings, total float64
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		n := float64(counts[name])
		weights[name] = 1 / max(n, fewest)
		ratings, total = ratings+n, total+n*weights[name]
	}
	for name := range weights {
		weights[name] *= ratings / total
	}
	return weights
}

// groupCounts counts each group's votes or, in a set without votes, its ratings.
func groupCounts(set *data.Set) map[string]int {
	counts := map[string]int{}
	for _, v := range set.Votes() {
		if v.Group != "" {
			counts[v.Group]++
		}
	}
	if len(set.Votes()) == 0 {
		agreement.EachCell(set, func(_, g int, m stats.Moments) { counts[set.Groups()[g]] += int(m.N) })
	}
	return counts
}

// hasEvidence marks the items that have a vote or, in a set without votes, a rating.
func hasEvidence(set *data.Set) []bool {
	has := seq.Of(set.Len(), func(i int) bool { return len(set.Votes()) == 0 && len(set.Scores(i)) > 0 })
	for _, name := range set.Attributes() {
		for _, i := range marked(hasEvidence(set.Attribute(name))) {
			has[i] = true
		}
	}
	for _, v := range set.Votes() {
		has[v.A], has[v.B] = true, true
	}
	return has
}

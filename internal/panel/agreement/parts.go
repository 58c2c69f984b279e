package agreement

import (
	"math"
	"math/rand/v2"
	"slices"

	"pluralrm/data"
	"pluralrm/internal/base/stats"
	"pluralrm/model"
)

// Estimate returns a statistic with its interval from a bootstrap over the
// observations' prompts, or the reason why it is undefined.
func Estimate(s stats.Statistic, prompts []int, reason string) model.Figure {
	figure := model.Figure{Value: s.Of(len(prompts))}
	if !figure.Defined() {
		return Undefined(reason)
	}
	figure.Low, figure.High = stats.Interval(s, prompts)
	return figure
}

// EachCell calls f with the moments of each group's ratings of each item.
func EachCell(set *data.Set, f func(item, group int, m stats.Moments)) {
	cells := newCells(len(set.Groups()))
	for i := range set.Len() {
		cells.ofItem(set, i)
		slices.Sort(cells.used)
		for _, g := range cells.used {
			f(i, int(g), cells.moments[g])
		}
	}
}

// Parts splits each item's variance into the parts between and within groups,
// as GroupShare defines them. They are NaN for an item that has too few groups
// or no group twice.
func Parts(set *data.Set) (between, within []float64) {
	between, within = make([]float64, set.Len()), make([]float64, set.Len())
	cells := newCells(len(set.Groups()))
	for i := range set.Len() {
		between[i], within[i] = cells.split(set.GroupsOf(i), set.Scores(i))
	}
	return between, within
}

func (c *cells) split(groups []int32, scores []float64) (between, within float64) {
	c.reset()
	c.add(groups, scores)
	var all stats.Moments
	for _, g := range c.used {
		all.Add(c.moments[g].Mean, c.moments[g].N)
		within += c.moments[g].Squares
	}
	k := float64(len(c.used))
	if k < 2 || all.N <= k {
		return math.NaN(), math.NaN()
	}
	within /= all.N - k
	return (all.Squares - (k-1)*within) / all.N, within
}

// BeyondChance reports whether the sum over items of weight times the variance
// between groups is higher than in each of 199 dealings of the group labels
// among the annotators. People rate many items, so a chance difference between
// the people in two groups recurs on held-out items and fools a bootstrap.
//
// Without annotator ids there is nothing to deal, and it reports true.
func BeyondChance(set *data.Set, weight []float64) bool {
	people := map[[2]int32]int{}
	var labels []int32
	persons := make([][]int, set.Len()) // of each rating; -1 keeps its label
	for i := range persons {
		annotators := set.AnnotatorsOf(i)
		for j, group := range set.GroupsOf(i) {
			person := -1
			if annotators != nil && annotators[j] >= 0 && group >= 0 {
				key := [2]int32{annotators[j], group}
				if _, ok := people[key]; !ok {
					people[key], labels = len(labels), append(labels, group)
				}
				person = people[key]
			}
			persons[i] = append(persons[i], person)
		}
	}
	if len(labels) == 0 {
		return true
	}
	cells := newCells(len(set.Groups()))
	var groups []int32
	total := func() (sum float64) {
		for i, w := range weight {
			groups = append(groups[:0], set.GroupsOf(i)...)
			for j, person := range persons[i] {
				if person >= 0 {
					groups[j] = labels[person]
				}
			}
			if between, _ := cells.split(groups, set.Scores(i)); !math.IsNaN(between) {
				sum += w * between
			}
		}
		return sum
	}
	observed, random := total(), rand.New(rand.NewPCG(1, 2))
	for range 199 {
		random.Shuffle(len(labels), func(a, b int) { labels[a], labels[b] = labels[b], labels[a] })
		// A dealing that only renames the groups is no evidence either way.
		if t := total(); t > observed+1e-9*math.Abs(observed) {
			return false
		}
	}
	return true
}

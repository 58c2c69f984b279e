package agreement

import (
	"slices"

	"pluralrm/data"
	"pluralrm/internal/stats"
)

// cells holds moments by group or by annotator. Emptying it costs as much as
// the cells in use, so that thousands of groups do not slow each item.
type cells struct {
	moments []stats.Moments
	used    []int32
}

func newCells(n int) *cells { return &cells{moments: make([]stats.Moments, n)} }

func (c *cells) reset() {
	for _, key := range c.used {
		c.moments[key] = stats.Moments{}
	}
	c.used = c.used[:0]
}

// add counts each score under its key, if it has one.
func (c *cells) add(keys []int32, scores []float64) {
	for j, key := range keys {
		if key < 0 {
			continue
		}
		if c.moments[key].N == 0 {
			c.used = append(c.used, key)
		}
		c.moments[key].Add(scores[j], 1)
	}
}

// ofItem fills the cells with one item's ratings by group. It returns the
// moments of its labelled ratings and their sum of squares within groups.
func (c *cells) ofItem(set *data.Set, i int) (all stats.Moments, within float64) {
	c.reset()
	c.add(set.GroupsOf(i), set.Scores(i))
	for _, g := range c.used {
		all.Add(c.moments[g].Mean, c.moments[g].N)
		within += c.moments[g].Squares
	}
	all.Squares += within
	return all, within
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

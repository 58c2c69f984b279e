package agreement

import (
	"slices"

	"pluralrm/data"
	"pluralrm/internal/stats"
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

// AtLeastWilson widens the interval of a share of n trials to Wilson's. A
// bootstrap of a few that all came out alike would claim certainty.
func AtLeastWilson(f model.Figure, n float64) model.Figure {
	low, high := stats.Wilson(f.Value, n)
	f.Low, f.High = min(f.Low, low), max(f.High, high)
	return f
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

// Label returns the annotator or the group of an item's j'th rating, or -1.
func Label(column []int32, j int) int32 {
	if column == nil {
		return -1
	}
	return column[j]
}

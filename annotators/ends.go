package annotators

import (
	"cmp"
	"math"
	"slices"

	"pluralrm/annotators/agreement"
	"pluralrm/data"
	"pluralrm/internal/stats"
)

// An Axis of viewpoint is known by its ends: what the people in its low half and those
// in its high half said of the same items. Each array has the low half first.
type Axis struct {
	People [2]int
	// Compared counts the items, or the pairs, that enough people of both halves judged.
	Compared int
	// Higher has, for each half, the items that it rated clearly above the other, the clearest first.
	Higher [2][]Difference
}

// A Difference is an item with each half's mean rating of it or, for votes, the
// share of each half's votes that it won against one other item.
type Difference struct {
	Row    int        `json:"item"`
	Means  [2]float64 `json:"means"`
	Counts [2]int     `json:"counts"`

	size float64 // in standard errors
}

// FewestAtEnd is the fewest judgements that a half's mean rests on in Estimates.
const FewestAtEnd = 2

// CompareEnds takes each annotator's position on an axis, and the fewest judgements
// that a half's mean may rest on. A difference is clear at two standard errors. That
// picks examples, and is no test: these ratings also gave the positions.
func CompareEnds(set *data.Set, positions []float64, least int) (e Axis) {
	p, pairs := agreement.NewVotePanel(set)
	if pairs == nil {
		p = agreement.NewPanel(set)
	}
	half := func(annotator int) int { return int(stats.Indicator(positions[annotator] > 0)) }
	for annotator := range positions {
		e.People[half(annotator)]++
	}
	p = p.Regroup(2, half)
	var all []Difference
	var squares, freedom float64
	for i := range p.Items() {
		var halves [2]stats.Moments
		for j := p.Starts[i]; j < p.Starts[i+1]; j++ {
			if k := p.Group[p.Person[j]]; k >= 0 {
				halves[k].Add(p.Scores[j], 1)
			}
		}
		low, high := halves[0], halves[1]
		squares, freedom = squares+low.Squares+high.Squares, freedom+max(0, low.N-1)+max(0, high.N-1)
		if min(low.N, high.N) < float64(least) {
			continue
		}
		d := Difference{i, [2]float64{low.Mean, high.Mean}, [2]int{int(low.N), int(high.N)}, (high.Mean - low.Mean) / math.Sqrt(1/low.N+1/high.N)}
		if e.Compared++; pairs != nil { // what one item won, the other lost
			all, d.Row = append(all, Difference{pairs[i][1], [2]float64{1 - low.Mean, 1 - high.Mean}, d.Counts, -d.size}), pairs[i][0]
		}
		all = append(all, d)
	}
	slices.SortStableFunc(all, func(a, b Difference) int { return cmp.Compare(math.Abs(b.size), math.Abs(a.size)) })
	for _, d := range all {
		if k := int(stats.Indicator(d.size > 0)); math.Abs(d.size) > 2*math.Sqrt(squares/max(1, freedom))+1e-9 {
			e.Higher[k] = append(e.Higher[k], d)
		}
	}
	return e
}

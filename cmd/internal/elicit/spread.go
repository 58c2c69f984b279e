package elicit

import (
	"math"
	"slices"

	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
)

// Assumed is the spread where no ratings measure it.
var Assumed = Spread{Leniency: 0.15, Taste: 0.3}

// MeasureSpread needs fewestAnnotators with fewestRatings each. It reads no more
// than the most, to bound its time.
const (
	fewestAnnotators, mostAnnotators = 20, 400
	fewestRatings, mostRatings       = 4, 40
)

var (
	leniencies = []float64{0, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7}
	tastes     = []float64{0, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.7, 1, 1.4, 2, 3}
)

// A record holds the ratings of an annotator of a known group.
type record struct {
	group   int
	answers []Answer
}

// MeasureSpread returns the spread under which the pool's own ratings are
// likeliest, and the number of annotators that it rests on. With too few
// annotators of known groups, it returns Assumed and 0.
func (p *Pool) MeasureSpread() (Spread, int) {
	records := p.records()
	if len(records) < fewestAnnotators {
		return Assumed, 0
	}
	s := Assumed
	search := func(value *float64, grid []float64) {
		losses := make([]float64, len(grid))
		for j := range grid {
			*value = grid[j]
			losses[j] = p.loss(s, records)
		}
		*value = grid[stats.Order(losses)[0]]
	}
	for range 2 {
		search(&s.Leniency, leniencies)
		search(&s.Taste, tastes)
	}
	return s, len(records)
}

// loss is twice the negative log likelihood of the records, less a constant.
func (p *Pool) loss(s Spread, records []record) (loss float64) {
	for _, r := range records {
		c := chain{pool: p, spread: s}
		for _, a := range r.answers {
			l := c.link(rating{item: a.Row}, a.Score)
			c.add(l)
			loss += math.Log(l.variance) + l.misses[r.group]*l.misses[r.group]/l.variance
		}
	}
	return loss
}

// records keeps each annotator's ratings of the items that divide groups most,
// since those are the ones that will be asked.
func (p *Pool) records() []record {
	telling := seq.Map(p.items, func(it item) float64 { return -it.between() / it.variance })
	known := seq.Map(p.set.Groups(), func(name string) int { return slices.Index(p.groups, name) })
	records := make([]record, len(p.set.Annotators()))
	for _, row := range stats.Order(telling) {
		annotators, groups, it := p.set.AnnotatorsOf(row), p.set.GroupsOf(row), &p.items[row]
		if annotators == nil || groups == nil || !it.inDistribution || it.fitted {
			continue
		}
		for j, score := range p.set.Scores(row) {
			if annotators[j] < 0 || groups[j] < 0 || known[groups[j]] < 0 {
				continue
			}
			r := &records[annotators[j]]
			if r.answers == nil {
				r.group = known[groups[j]]
			}
			if len(r.answers) < mostRatings && r.group == known[groups[j]] && !slices.ContainsFunc(r.answers, func(a Answer) bool { return a.Row == it.original }) {
				r.answers = append(r.answers, Answer{Row: it.original, Score: score})
			}
		}
	}
	records = slices.DeleteFunc(records, func(r record) bool { return len(r.answers) < fewestRatings })
	return stats.Spaced(records, mostAnnotators)
}

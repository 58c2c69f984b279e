package agreement

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"pluralrm/internal/seq"
)

// A split is the analysis of variance of one item's n ratings in k groups.
type split struct {
	n, k, sizes      float64 // sizes sums the squares of the groups' counts
	between, squares float64 // sums of squares: between groups, and in all
	whole            float64 // that of the ratings, where squares is of residuals
}

// An anova splits the items of a panel in which everyone has a group. With a
// number for each person, it fits a line to each item instead, which counts as
// two groups. It serves one goroutine.
type anova struct {
	*Panel
	numbers          []float64
	values, ratings  []float64 // centred on their items
	squares, overall []float64 // their sums of squares, by item
	// labels holds each person's group, or the index of their number. A test permutes it.
	labels []int32

	// The current item: its split, and its sums by group or of its regression on the numbers.
	last      split
	cells     []cell
	x, xx, xy float64
}

type cell struct {
	n   int
	sum float64
}

// newANOVA splits residuals, or the panel's scores if they are nil. Numbers may be nil.
func newANOVA(p *Panel, numbers, residuals []float64) *anova {
	s := &anova{Panel: p, numbers: numbers, ratings: p.Centred(), labels: p.Group, cells: make([]cell, p.Groups)}
	if s.values = s.ratings; residuals != nil {
		s.values = p.With(residuals).Centred()
	}
	if numbers != nil {
		s.labels = seq.Of(len(numbers), func(person int) int32 { return int32(person) })
	}
	squares := func(x []float64) []float64 {
		return seq.Of(p.Items(), func(i int) float64 { return floats.Dot(x[p.Starts[i]:p.Starts[i+1]], x[p.Starts[i]:p.Starts[i+1]]) })
	}
	s.squares, s.overall = squares(s.values), squares(s.ratings)
	return s
}

// clone returns a copy for another goroutine, with labels of its own.
func (s *anova) clone() *anova {
	own := *s
	own.labels, own.cells = slices.Clone(s.labels), slices.Clone(s.cells)
	return &own
}

// split returns an item's split, which the next call writes over.
func (s *anova) split(i int) *split { return s.drain(i, s.fill(i)) }

// fill sets the sums of an item, and returns its people.
func (s *anova) fill(i int) []int32 {
	people, values, labels := s.Person[s.Starts[i]:s.Starts[i+1]], s.values[s.Starts[i]:s.Starts[i+1]], s.labels
	if s.numbers != nil {
		var x, xx, xy float64
		for j, person := range people {
			v := s.numbers[labels[person]]
			x, xx, xy = x+v, xx+v*v, xy+v*values[j]
		}
		s.x, s.xx, s.xy = x, xx, xy
		return people
	}
	for j, person := range people {
		c := &s.cells[labels[person]]
		c.n, c.sum = c.n+1, c.sum+values[j]
	}
	return people
}

// drain returns the split of the item that was filled, and leaves the cells empty.
func (s *anova) drain(i int, people []int32) *split {
	out := &s.last
	if out.n, out.squares, out.whole = float64(len(people)), s.squares[i], s.overall[i]; s.numbers != nil {
		return out.line(s.xx-s.x*s.x/out.n, s.xy)
	}
	// No branch here depends on the permutation, which the processor could not foresee.
	k, sizes, between := 0, 0, 0.0
	take := func(c *cell) {
		k, sizes, between = k+min(1, c.n), sizes+c.n*c.n, between+c.sum*c.sum/float64(max(1, c.n))
		*c = cell{}
	}
	if cells, labels := s.cells, s.labels; len(cells) <= len(people) { // whichever list is shorter
		for g := range cells {
			take(&cells[g])
		}
	} else {
		for _, person := range people {
			take(&cells[labels[person]])
		}
	}
	out.k, out.sizes, out.between = float64(k), float64(sizes), between
	return out
}

// line completes a split from the centred sums of a regression on standardised numbers.
func (s *split) line(xx, xy float64) *split {
	if s.k, s.between = 1, 0; xx > 1e-12 {
		s.k, s.between = 2, xy*xy/xx
	}
	return s
}

// without takes rating j out of the split of the item that is filled.
func (s *anova) without(all split, j int) *split {
	v, y, label, out := s.values[j], s.ratings[j], s.labels[s.Person[j]], &s.last
	if out.n, out.k = all.n-1, all.k; out.n == 0 {
		return out
	}
	out.squares, out.whole = all.squares-v*v*all.n/out.n, all.whole-y*y*all.n/out.n
	if s.numbers != nil {
		x := s.numbers[label]
		return out.line(s.xx-x*x-(s.x-x)*(s.x-x)/out.n, s.xy-x*v+(s.x-x)*v/out.n)
	}
	n, sum := float64(s.cells[label].n), s.cells[label].sum
	out.sizes, out.between = all.sizes-2*n+1, all.between-sum*sum/n-v*v/out.n
	if n > 1 {
		out.between += (sum - v) * (sum - v) / (n - 1)
	} else {
		out.k--
	}
	return out
}

// jackknife returns how much Σ term over the items falls without each rating.
func (s *anova) jackknife(term func(item int, s *split) float64) []float64 {
	influence := make([]float64, len(s.values))
	for i := range s.Items() {
		all := *s.split(i)
		own, people := term(i, &s.last), s.fill(i)
		for j := s.Starts[i]; j < s.Starts[i+1]; j++ {
			influence[j] = own - term(i, s.without(all, j))
		}
		s.drain(i, people)
	}
	return influence
}

// whyNoSplit says why some items do not tell groups from individuals, or is empty if they do.
func (s *anova) whyNoSplit(items []int) string {
	why := noGroups
	for _, i := range items {
		if own := s.split(i); own.k > 1 && own.n > own.k {
			return ""
		} else if own.k > 1 {
			why = noRepeats
		}
	}
	return why
}

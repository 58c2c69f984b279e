package explain

import (
	"math"
	"slices"

	"pluralrm/annotators/agreement"
	"pluralrm/internal/stats"
)

// Sides are a way to divide up people, such as their groups or their camps.
type Sides struct {
	Kind  string
	Names []string
	// Panel has a side for each person's group.
	Panel *agreement.Panel
}

// gaps tests sets of items for a side that rates them higher or lower than the
// others do, beyond its constant offset and its people's offsets.
type gaps struct {
	Sides
	residuals []float64 // of each rating, centred on its item
	cells     [][]cell  // by item
	// inflation is how much more each side's sums vary than permuting an item's ratings gives.
	inflation []float64

	sums    []sideSums // scratch, by side
	used    []int32
	records []record // scratch, by person
}

// A cell is the sum of one side's residuals on an item, with what that sum's
// moments would be if the item's ratings were permuted.
type cell struct {
	side                           int32
	n, sum, weight, variance, skew float64
}

type sideSums struct {
	cell
	prompts, squares, cross, weights float64
	onPrompt                         cell
}

type record struct {
	prompt                      int
	sum, onPrompt, x, xOnPrompt float64
	inside                      bool
}

// newGaps tests only the sides that are large enough. The others' ratings count among the rest.
func newGaps(s Sides, large func(side int) bool) *gaps {
	s.Panel = s.Panel.Labelled()
	p := s.Panel
	g := &gaps{
		Sides: s, residuals: p.With(p.LessOffsets()).Centred(), cells: make([][]cell, p.Items()),
		sums: make([]sideSums, p.Groups), records: make([]record, len(p.Group)),
	}
	place := make([]int, p.Groups) // in the item's cells, from 1
	for i := range g.cells {
		var cells []cell
		var squares, cubes float64
		for j := p.Starts[i]; j < p.Starts[i+1]; j++ {
			side, r := p.Group[p.Person[j]], g.residuals[j]
			if place[side] == 0 {
				cells = append(cells, cell{side: side})
				place[side] = len(cells)
			}
			c := &cells[place[side]-1]
			c.n, c.sum, squares, cubes = c.n+1, c.sum+r, squares+r*r, cubes+r*r*r
		}
		n := float64(p.Starts[i+1] - p.Starts[i])
		for _, c := range cells {
			place[c.side], c.weight = 0, c.n*(n-c.n)/n
			c.variance, c.skew = c.weight*squares/max(1, n-1), c.weight*cubes*(n-2*c.n)/max(1, (n-1)*(n-2))
			if c.weight > 0 && large(int(c.side)) {
				g.cells[i] = append(g.cells[i], c)
			}
		}
	}
	var all []int32
	for _, i := range p.ByPrompt() {
		all = append(all, int32(i))
	}
	g.tally(all)
	for _, s := range g.sums {
		g.inflation = append(g.inflation, max(1, s.squares/(s.variance+1e-300)))
	}
	return g
}

// tally fills sums and used for some items.
func (g *gaps) tally(items []int32) {
	for _, side := range g.used {
		g.sums[side] = sideSums{}
	}
	g.used = g.used[:0]
	eachPrompt(items, g.Panel.Prompts, func(items []int32) {
		for _, i := range items {
			for _, c := range g.cells[i] {
				s := &g.sums[c.side]
				if s.n == 0 {
					g.used = append(g.used, c.side)
				}
				s.n, s.sum, s.weight, s.variance, s.skew = s.n+c.n, s.sum+c.sum, s.weight+c.weight, s.variance+c.variance, s.skew+c.skew
				s.onPrompt.sum, s.onPrompt.weight = s.onPrompt.sum+c.sum, s.onPrompt.weight+c.weight
			}
		}
		for _, i := range items {
			for _, c := range g.cells[i] {
				if s := &g.sums[c.side]; s.onPrompt.weight > 0 {
					sum, weight := s.onPrompt.sum, s.onPrompt.weight
					s.prompts, s.squares, s.cross, s.weights, s.onPrompt = s.prompts+1, s.squares+sum*sum, s.cross+sum*weight, s.weights+weight*weight, cell{}
				}
			}
		}
	})
}

// test finds the side that stands out most, and multiplies its p by the number
// of sides.
func (g *gaps) test(items []int32) Finding {
	f := Finding{Kind: g.Kind, P: math.NaN()}
	g.tally(items)
	sides := slices.DeleteFunc(slices.Clone(g.used), func(side int32) bool { return g.sums[side].prompts < fewestPrompts })
	if len(sides) < 2 {
		return f
	}
	slices.Sort(sides)
	chosen, strongest, variance := sides[0], 0.0, 0.0
	for _, side := range sides {
		s := &g.sums[side]
		lead := s.sum / s.weight
		own := (s.squares - 2*lead*s.cross + lead*lead*s.weights) * s.prompts / (s.prompts - 1)
		v := moderate(g.inflation[side]*s.variance, own, s.prompts)
		if z := stats.Unskew(s.sum/math.Sqrt(v), s.skew/math.Pow(s.variance, 1.5)); math.Abs(z) > math.Abs(strongest) {
			chosen, strongest, variance = side, z, v
		}
	}
	tests := 2 * float64(len(sides))
	if len(g.used) == 2 && g.Panel.Groups == 2 {
		tests = 2 // each side's test is the other's
	}
	if f.P = min(1, tests*stats.NormalCDF(-math.Abs(strongest))); f.P <= 0.1 {
		recurring, freedom := g.recurring(items, chosen)
		f.P = min(1, tests*stats.StudentTail(math.Abs(strongest)*math.Sqrt(variance/(variance+recurring)), freedom))
	}
	g.describe(&f, items, sides)
	return f
}

// recurring returns the variance that a side's sum gains when the same people
// rate several of the items, since each may have a view of the term of their own.
// The degrees of freedom are those of the people, as far as they do recur.
func (g *gaps) recurring(items []int32, side int32) (variance, freedom float64) {
	p, lead := g.Panel, g.sums[side].sum/g.sums[side].weight
	var people []int32
	var crossed float64
	for _, i := range items {
		at := slices.IndexFunc(g.cells[i], func(c cell) bool { return c.side == side })
		n := float64(p.Starts[i+1] - p.Starts[i])
		for j := p.Starts[i]; j < p.Starts[i+1] && at >= 0; j++ {
			r, x := &g.records[p.Person[j]], -g.cells[i][at].n/n
			if r.prompt == 0 {
				people = append(people, p.Person[j])
			}
			if r.prompt != p.Prompts[i]+1 {
				r.prompt, r.sum, r.x, r.onPrompt, r.xOnPrompt = p.Prompts[i]+1, r.sum+r.onPrompt, r.x+r.xOnPrompt, 0, 0
			}
			if r.inside = p.Group[p.Person[j]] == side; r.inside {
				x++
			}
			part := x * (g.residuals[j] - lead*x) * n / (n - 1)
			variance, crossed = variance+2*part*r.sum, crossed+2*x*r.x
			r.onPrompt, r.xOnPrompt = r.onPrompt+part, r.xOnPrompt+x
		}
	}
	var weights, squares [2]float64 // of the rest, and of the side
	for _, person := range people {
		r, k := &g.records[person], 0
		if r.inside {
			k = 1
		}
		w := (r.x + r.xOnPrompt) * (r.x + r.xOnPrompt)
		weights[k], squares[k], *r = weights[k]+w, squares[k]+w*w, record{}
	}
	// Welch's degrees of freedom, for each part's effective number of people.
	var doubt, unbiased float64
	for k, w := range weights {
		n := max(1.5, w*w/squares[k])
		doubt, unbiased = doubt+w*w/(n-1), unbiased+w/(weights[0]+weights[1])*n/(n-1)
	}
	return unbiased * max(0, variance), math.Pow(weights[0]+weights[1], 4) / (doubt * max(crossed*crossed, 1e-12))
}

// describe names the sides at the ends, by how far each lies from the items' means.
func (g *gaps) describe(f *Finding, items, sides []int32) {
	mean := func(side int32) float64 { return g.sums[side].sum / g.sums[side].n }
	// A side with few ratings would often be at an end by chance.
	sureness := func(side int32) float64 { return g.sums[side].sum / math.Sqrt(g.sums[side].weight) }
	high, low := sides[0], sides[len(sides)-1]
	for _, side := range sides {
		if sureness(side) > sureness(high) {
			high = side
		}
		if sureness(side) < sureness(low) {
			low = side
		}
	}
	f.Highest, f.Lowest, f.Effect = g.Names[high], g.Names[low], mean(high)-mean(low)
	best := math.Inf(-1)
	eachPrompt(items, g.Panel.Prompts, func(items []int32) {
		before := f.Items
		for _, i := range items {
			if len(g.cells[i]) == 0 {
				continue
			}
			lead := 0.0
			for _, c := range g.cells[i] {
				switch c.side {
				case high:
					lead += c.sum
				case low:
					lead -= c.sum
				}
			}
			if f.Items++; lead > best {
				best, f.Example = lead, int(i)
			}
		}
		f.Prompts += min(1, f.Items-before)
	})
}

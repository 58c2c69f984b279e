package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"pluralrm/annotators"
	"pluralrm/annotators/agreement"
	"pluralrm/data"
	"pluralrm/internal/seq"
)

// A peopleMap has a dot for each annotator. A person's dot carries no trait and no group:
// those belong to bunches of neighbours, so that no record is one person's.
type peopleMap struct {
	People     int         `json:"people"`
	Planes     []plane     `json:"planes"`
	Colourings []colouring `json:"colourings"`
	// Fewest is the least that a bunch stands for.
	Fewest int `json:"fewest"`
}

// A plane sets two of the columns of the annotators command against each other.
type plane struct {
	Axes [2]string `json:"axes"`
	// Dots are in the order of their places, since that of the ids may tell who is who.
	Dots []dot `json:"dots"`
	// Bunches is parallel to the map's Colourings.
	Bunches [][]bunch `json:"bunches"`
}

type dot struct {
	At   [2]number `json:"at"`
	Camp int       `json:"camp"` // or -1
	ID   string    `json:"id,omitempty"`
}

// A bunch is some people of one level who lie near each other.
type bunch struct {
	At     [2]number `json:"at"`
	Level  int       `json:"level"`
	People int       `json:"people"`
}

// A colouring sorts people by their group or by a trait.
type colouring struct {
	Name   string   `json:"name"`
	Levels []string `json:"levels"`
	// Tested is false for the groups. Aligned lists the axes, from 1, that a trait
	// goes with beyond chance, and Offsets says that its levels differ by a constant.
	Tested  bool  `json:"tested"`
	Aligned []int `json:"aligned"`
	Offsets bool  `json:"offsets"`

	members [][]int // by level
}

const mostDots, mostBunches, mostLevels, mostBands = 2000, 150, 40, 4

// A coordinate is a figure of each person.
type coordinate struct {
	name   string
	values []float64
	spread float64
}

// rounded keeps digits after the first of the coordinate's spread.
func (c coordinate) rounded(x float64, digits int) number {
	return rounded(x, digits-int(math.Round(math.Log10(c.spread))))
}

func (s *source) mapPeople(effects []agreement.TraitEffect) *peopleMap {
	mapped := seq.Where(len(s.people.People), func(a int) bool { return s.people.People[a].Items > 0 })
	if len(mapped) < s.fewestPeople() {
		return nil
	}
	m := &peopleMap{People: len(mapped), Colourings: []colouring{}, Fewest: s.fewestPeople()}
	if !s.AnnotatorIDs { // a named dot amid one colour would give that person's trait away
		m.Colourings = s.colourings(mapped, effects)
	}
	drawn := seq.Pick(mapped, shuffled(len(mapped))[:min(len(mapped), mostDots)])
	for _, axes := range s.planes() {
		p := plane{Axes: [2]string{axes[0].name, axes[1].name}, Bunches: make([][]bunch, len(m.Colourings))}
		for _, a := range drawn {
			d := dot{At: [2]number{axes[0].rounded(axes[0].values[a], 2), axes[1].rounded(axes[1].values[a], 2)}, Camp: s.campOf(a)}
			if s.AnnotatorIDs {
				d.ID = cut(s.set.Annotators()[a], longestName)
			}
			p.Dots = append(p.Dots, d)
		}
		slices.SortStableFunc(p.Dots, func(a, b dot) int { return cmp.Or(slices.Compare(a.At[:], b.At[:]), a.Camp-b.Camp) })
		for k, c := range m.Colourings {
			for level, members := range c.members {
				p.Bunches[k] = append(p.Bunches[k], bunches(slices.Clone(members), level, axes, max(m.Fewest, len(mapped)/mostBunches))...)
			}
		}
		m.Planes = append(m.Planes, p)
	}
	return m
}

// planes pairs the axes of viewpoint, and ends with how people use the scale.
func (s *source) planes() (planes [][2]coordinate) {
	of := func(name string, figure func(annotators.Annotator) float64) coordinate {
		values := seq.Map(s.people.People, figure)
		return coordinate{name, values, cmp.Or(stat.PopStdDev(values, nil), 1)}
	}
	axis := func(k int) coordinate {
		return of(fmt.Sprint("axis_", k+1), func(p annotators.Annotator) float64 { return p.Axes[k] })
	}
	scaleUse := [2]coordinate{of("offset", func(p annotators.Annotator) float64 { return p.Offset }), of("slope", func(p annotators.Annotator) float64 { return p.Slope })}
	if s.ratings == 0 { // offsets cancel in votes
		scaleUse = [2]coordinate{scaleUse[1], of("noise", func(p annotators.Annotator) float64 { return p.Noise })}
	}
	for k, n := 0, len(s.people.Axes); k < n; k += 2 {
		switch {
		case k+1 < n:
			planes = append(planes, [2]coordinate{axis(k), axis(k + 1)})
		case k > 0:
			planes = append(planes, [2]coordinate{axis(0), axis(k)})
		default:
			planes = append(planes, [2]coordinate{axis(k), scaleUse[0]})
		}
	}
	return append(planes, scaleUse)
}

// bunches halves some people along their wider coordinate while both halves
// hold size. A bunch's place is rounded, so that it cannot be solved for its dots.
func bunches(people []int, level int, axes [2]coordinate, size int) []bunch {
	b, widths := bunch{Level: level, People: len(people)}, [2]float64{}
	for k, c := range axes {
		mean, deviation := stat.PopMeanStdDev(seq.Pick(c.values, people), nil)
		b.At[k], widths[k] = c.rounded(mean, 1), deviation/c.spread
	}
	if len(people) < 2*size {
		return []bunch{b}
	}
	wider := axes[0].values
	if widths[1] > widths[0] {
		wider = axes[1].values
	}
	slices.SortStableFunc(people, func(a, b int) int { return cmp.Compare(wider[a], wider[b]) })
	whole := len(people) / size
	half := len(people) * (whole / 2) / whole
	return append(bunches(people[:half], level, axes, size), bunches(people[half:], level, axes, size)...)
}

func (s *source) colourings(mapped []int, effects []agreement.TraitEffect) []colouring {
	all := []colouring{s.newColouring("group", mapped, s.groupsOfPeople(), nil)}
	for _, e := range effects {
		trait := s.set.Traits()[slices.IndexFunc(s.set.Traits(), func(t data.Trait) bool { return t.Name == e.Name })]
		values, order := trait.Values, []string(nil)
		if e.Numeric {
			values, order = bands(trait.Numbers, mapped, s.fewestPeople())
		}
		c := s.newColouring(cut(e.Name, longestName), mapped, values, order)
		c.Tested, c.Offsets = true, e.Q <= 0.05 && e.Offset.P <= 0.05
		for k, axis := range e.Axes {
			if e.Q <= 0.05 && axis.P*float64(len(e.Axes)) <= 0.05 {
				c.Aligned = append(c.Aligned, k+1)
			}
		}
		if all = append(all, c); c.Name == all[0].Name || slices.Equal(c.Levels, all[0].Levels) && slices.EqualFunc(c.members, all[0].members, slices.Equal) {
			all[0].Levels = nil // the groups are this trait
		}
	}
	return slices.DeleteFunc(all, func(c colouring) bool { return len(c.Levels) < 2 })
}

// groupsOfPeople returns the group that each annotator last judged for.
func (s *source) groupsOfPeople() []string {
	groups := make([]string, len(s.set.Annotators()))
	for i := range s.set.Len() {
		s.eachRating(i, func(_ float64, g, annotator int32) {
			if g >= 0 && annotator >= 0 {
				groups[annotator] = s.set.Groups()[g]
			}
		})
	}
	for _, v := range s.set.Votes() {
		if a, named := slices.BinarySearch(s.set.Annotators(), v.Annotator); named && v.Group != "" {
			groups[a] = v.Group
		}
	}
	return groups
}

// otherLevels names the people whose level is rare or unknown.
const otherLevels = "other or unknown"

// newColouring names the levels that enough people have, the largest first unless
// order is given. The rest are one level. If they are too few for that, the
// smallest level joins them: else they would be the dots that no bunch accounts for.
func (s *source) newColouring(name string, mapped []int, values, order []string) colouring {
	members := map[string][]int{}
	for _, a := range mapped {
		members[values[a]] = append(members[values[a]], a)
	}
	levels := slices.DeleteFunc(slices.Sorted(maps.Keys(members)), func(level string) bool {
		return level == "" || len(members[level]) < s.fewestPeople() || s.roster.withheld[level]
	})
	slices.SortStableFunc(levels, func(a, b string) int { return len(members[b]) - len(members[a]) })
	levels = levels[:min(len(levels), mostLevels)]
	rest := func() []int {
		return slices.DeleteFunc(slices.Clone(mapped), func(a int) bool { return slices.Contains(levels, values[a]) })
	}
	restName := otherLevels
	if n := len(rest()); n > 0 && n < s.fewestPeople() && len(levels) > 0 {
		restName, levels = cut(levels[len(levels)-1], longestName)+", and a few others", levels[:len(levels)-1]
	}
	slices.SortStableFunc(levels, func(a, b string) int { return slices.Index(order, a) - slices.Index(order, b) })
	c := colouring{Name: name, Aligned: []int{}}
	for _, level := range levels {
		c.Levels, c.members = append(c.Levels, cut(level, longestName)), append(c.members, members[level])
	}
	if others := rest(); len(others) > 0 {
		c.Levels, c.members = append(c.Levels, restName), append(c.members, others)
	}
	return c
}

// bands cuts a number at its quantiles, so that nobody's own value shows.
func bands(numbers []float64, mapped []int, least int) (values, order []string) {
	known := slices.DeleteFunc(seq.Pick(numbers, mapped), math.IsNaN)
	slices.Sort(known)
	values = make([]string, len(numbers))
	n := min(mostBands, len(known)/least)
	if n < 2 {
		return values, nil
	}
	cuts := slices.Compact(seq.Of(n-1, func(b int) float64 { return known[(b+1)*len(known)/n] }))
	order = []string{fmt.Sprintf("under %.4g", cuts[0])}
	for b, from := range cuts[:len(cuts)-1] {
		order = append(order, fmt.Sprintf("%.4g to under %.4g", from, cuts[b+1]))
	}
	order = append(order, fmt.Sprintf("%.4g or more", cuts[len(cuts)-1]))
	for a, x := range numbers {
		if !math.IsNaN(x) {
			values[a] = order[seq.Count(cuts, func(from float64) bool { return x >= from })]
		}
	}
	return values, order
}

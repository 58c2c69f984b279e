package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"pluralrm/annotators/agreement"
	"pluralrm/cmd/internal/describe"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
)

// A roster holds the groups that a report may name, and the cells it may show.
// The rest of the package knows groups only through it.
type roster struct {
	groups   []group
	withheld map[string]bool
	place    []int // of each of the set's groups among groups, or -1
	// cells has, for each item, the ratings of it by each of groups that gave any.
	cells [][]cell
	// hidden and shown count them.
	hidden, shown int
}

type group struct {
	name    string
	head    int // in Prediction.Groups, or -1
	ratings int
	// hidden counts its cells that are not shown.
	hidden int
}

// A cell is one group's ratings of one item, or one camp's.
type cell struct {
	stats.Moments
	group   int // in roster.groups, or source.camps
	ratings []float64
	people  headcount
	shown   bool
}

// A headcount counts people. A rating without an annotator counts as a person.
type headcount struct {
	named     []int32 // kept only up to the size that is asked about
	anonymous int
}

func (c *headcount) add(annotator int32, enough int) {
	switch {
	case annotator < 0:
		c.anonymous++
	case c.size() < enough && !slices.Contains(c.named, annotator):
		c.named = append(c.named, annotator)
	}
}

func (c *headcount) join(other headcount, enough int) {
	c.anonymous += other.anonymous
	for _, annotator := range other.named {
		c.add(annotator, enough)
	}
}

func (c *headcount) size() int { return len(c.named) + c.anonymous }

// eachRating calls f with the group and annotator of an item's ratings, or -1.
func (s *source) eachRating(i int, f func(y float64, group, annotator int32)) {
	groups, annotators := s.set.GroupsOf(i), s.set.AnnotatorsOf(i)
	for j, y := range s.scores(i) {
		f(y, agreement.Label(groups, j), agreement.Label(annotators, j))
	}
}

func (s *source) newRoster() *roster {
	r := &roster{withheld: map[string]bool{}, cells: make([][]cell, s.set.Len())}
	r.place = r.name(s)
	for i := range r.cells {
		r.cells[i] = r.cellsOf(s, i)
	}
	return r
}

// name chooses the groups to name, and returns where each of the set's groups is
// among them, or -1. A tiny group's name may well be a person's.
func (r *roster) name(s *source) []int {
	names, least := s.set.Groups(), s.MinGroupSize
	counts, ratings := make([]headcount, len(names)), make([]int, len(names))
	for i := range s.set.Len() {
		s.eachRating(i, func(_ float64, g, annotator int32) {
			if g >= 0 {
				counts[g].add(annotator, least)
				ratings[g]++
			}
		})
	}
	for _, v := range s.set.Votes() {
		if g, labelled := slices.BinarySearch(names, v.Group); labelled {
			annotator, named := slices.BinarySearch(s.set.Annotators(), v.Annotator)
			if !named {
				annotator = -1
			}
			counts[g].add(int32(annotator), least)
		}
	}
	trained, heads := s.card.Data, s.model.Groups()
	place := slices.Repeat([]int{-1}, len(names))
	all := slices.AppendSeq(slices.Concat(names, heads), maps.Keys(trained.Groups))
	slices.Sort(all)
	for _, name := range slices.Compact(all) {
		g, here := slices.BinarySearch(names, name)
		here = here && counts[g].size() > 0
		entry := group{name: name, head: slices.Index(heads, name)}
		n, inTraining := trained.Groups[name]
		switch {
		case inTraining && cmp.Or(trained.GroupAnnotators[name], n) < least, here && counts[g].size() < least:
			r.withheld[name] = true
		case here && ratings[g] > 0:
			entry.ratings, place[g] = ratings[g], len(r.groups)
			fallthrough
		case entry.head >= 0:
			r.groups = append(r.groups, entry)
		}
	}
	return place
}

// cellsOf splits an item's ratings by group, and tallies what is withheld.
func (r *roster) cellsOf(s *source, i int) []cell {
	if s.set.GroupsOf(i) == nil {
		return nil
	}
	cells := s.split(i, s.MinGroupSize, func(g, _ int32) (int, bool) { return r.placeOf(g), g >= 0 })
	for _, c := range cells {
		if c.shown {
			r.shown++
		} else {
			r.hidden++
			r.groups[c.group].hidden++
		}
	}
	return cells
}

// placeOf returns the place in groups of one of the set's, or -1.
func (r *roster) placeOf(g int32) int {
	if g < 0 {
		return -1
	}
	return r.place[g]
}

// split sorts an item's ratings into cells, and decides which are shown. SideOf
// gives a rating's cell or -1, and says whether its rater has a side at all.
//
// The page shows all of the item's ratings together, so taking the shown cells
// from them leaves the withheld ones. While those are too few people, the
// smallest of the others joins them.
func (s *source) split(i, least int, sideOf func(group, annotator int32) (side int, has bool)) []cell {
	var cells []cell
	var rest headcount
	exposed := false
	s.eachRating(i, func(y float64, g, annotator int32) {
		side, has := sideOf(g, annotator)
		if side < 0 {
			rest.add(annotator, least)
			exposed = exposed || has
			return
		}
		at := slices.IndexFunc(cells, func(c cell) bool { return c.group == side })
		if at < 0 {
			at, cells = len(cells), append(cells, cell{group: side})
		}
		cells[at].ratings = append(cells[at].ratings, y)
		cells[at].people.add(annotator, least)
	})
	for at := range cells {
		c := &cells[at]
		if c.Moments, c.shown = stats.Summarise(c.ratings), c.people.size() >= least; !c.shown {
			exposed = true
			rest.join(c.people, least)
		}
	}
	if exposed && rest.size() < least {
		withholdSmallest(cells)
	}
	slices.SortFunc(cells, func(a, b cell) int { return a.group - b.group })
	return cells
}

func withholdSmallest(cells []cell) {
	slices.SortFunc(cells, func(a, b cell) int { return cmp.Or(cmp.Compare(a.N, b.N), a.group-b.group) })
	if at := slices.IndexFunc(cells, isShown); at >= 0 {
		cells[at].shown = false
	}
}

func isShown(c cell) bool { return c.shown }

// shownOf returns the cells that are shown.
func shownOf(cells []cell) []cell {
	return slices.DeleteFunc(slices.Clone(cells), func(c cell) bool { return !c.shown })
}

// campCells returns the camps' ratings of an item that may be shown beside its groups'.
func (s *source) campCells(i int) []cell {
	if len(s.camps) == 0 {
		return nil
	}
	cells := s.split(i, s.fewestPeople(), func(_, annotator int32) (int, bool) { return s.campOf(int(annotator)), annotator >= 0 })
	for s.nearlyGroups(i, shownOf(cells)) {
		withholdSmallest(cells)
	}
	slices.SortFunc(cells, func(a, b cell) int { return a.group - b.group })
	return shownOf(cells)
}

// nearlyGroups reports whether some of the camps' cells together differ from some
// of the groups' by only a few people, whose ratings subtraction would then give.
// Those of an item's raters who are in no shown cell count as one more, on each side.
func (s *source) nearlyGroups(i int, camps []cell) bool {
	groups := shownOf(s.roster.cells[i])
	if len(camps) == 0 || len(groups) == 0 {
		return false
	}
	place := func(cells []cell, side int) int {
		return 1 + slices.IndexFunc(cells, func(c cell) bool { return c.group == side })
	}
	both := seq.Of(len(groups)+1, func(int) []headcount { return make([]headcount, len(camps)+1) })
	s.eachRating(i, func(_ float64, g, annotator int32) {
		both[place(groups, s.roster.placeOf(g))][place(camps, s.campOf(int(annotator)))].add(annotator, s.fewestPeople())
	})
	for chosen := 2; chosen < 2<<len(camps); chosen += 2 {
		apart := 0
		for _, group := range both {
			var sides [2]int
			for c := range group {
				sides[chosen>>c&1] += group[c].size()
			}
			apart += min(sides[0], sides[1])
		}
		if apart > 0 && apart < s.fewestPeople() {
			return true
		}
	}
	return false
}

// counted returns an item's cells that enter figures over the whole data. A
// group's hidden cells do only if they are many: a few could be told from the
// difference between its total and its shown cells.
func (s *source) counted(i int) []cell {
	return slices.DeleteFunc(slices.Clone(s.roster.cells[i]), func(c cell) bool {
		return !c.shown && s.roster.groups[c.group].hidden < s.MinGroupSize
	})
}

// find returns a group's place, or -1 if it may not be named.
func (r *roster) find(name string) int {
	at, named := slices.BinarySearchFunc(r.groups, name, func(g group, name string) int { return cmp.Compare(g.name, name) })
	if !named {
		return -1
	}
	return at
}

func (r *roster) omissions(least int) []string {
	var notes []string
	if n := len(r.withheld); n > 0 {
		notes = append(notes, fmt.Sprintf("Groups with fewer than %d annotators are not named, which leaves out %s (--min-group-size).", least, describe.Count(n, "group")))
	}
	if r.hidden > 0 {
		notes = append(notes, fmt.Sprintf("A group's ratings of a response are shown only if %d people gave them and no smaller group can be worked out from them. That withholds %s of %s (--min-group-size).",
			least, describe.Count(r.hidden, ""), describe.Count(r.hidden+r.shown, "group mean")))
	}
	return notes
}

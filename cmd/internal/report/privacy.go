package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"pluralrm/cmd/internal/describe"
	"pluralrm/internal/base/stats"
	"pluralrm/internal/panel/agreement"
)

// A roster holds the groups that a report may name, and the cells it may show.
// The rest of the package knows groups only through it.
type roster struct {
	groups   []group
	withheld map[string]bool
	// cells has, for each item, the ratings of it by each of groups that gave any.
	cells [][]cell
	// small and covering count the cells withheld for their size, and for others'.
	small, covering, shown int
}

type group struct {
	name    string
	head    int // in Prediction.Groups, or -1
	ratings int
	// hidden counts its cells that are not shown.
	hidden int
}

// A cell is one group's ratings of one item.
type cell struct {
	stats.Moments
	group   int // in roster.groups
	ratings []float64
	shown   bool
}

// A crowd counts people. A rating without an annotator counts as a person.
type crowd struct {
	named     []int32 // kept only up to the size that is asked about
	anonymous int
}

func (c *crowd) add(annotator int32, enough int) {
	switch {
	case annotator < 0:
		c.anonymous++
	case c.size() < enough && !slices.Contains(c.named, annotator):
		c.named = append(c.named, annotator)
	}
}

func (c *crowd) size() int { return len(c.named) + c.anonymous }

// eachRating calls f with the group and annotator of an item's ratings, or -1.
func (s *source) eachRating(i int, f func(y float64, group, annotator int32)) {
	groups, annotators := s.set.GroupsOf(i), s.set.AnnotatorsOf(i)
	for j, y := range s.scores(i) {
		f(y, agreement.Label(groups, j), agreement.Label(annotators, j))
	}
}

func (s *source) newRoster() *roster {
	r := &roster{withheld: map[string]bool{}, cells: make([][]cell, s.set.Len())}
	place := r.name(s)
	for i := range r.cells {
		r.cells[i] = r.cellsOf(s, i, place)
	}
	return r
}

// name chooses the groups to name, and returns where each of the set's groups is
// among them, or -1. A tiny group's name may well be a person's.
func (r *roster) name(s *source) []int {
	names, least := s.set.Groups(), s.MinGroupSize
	crowds, ratings := make([]crowd, len(names)), make([]int, len(names))
	for i := range s.set.Len() {
		s.eachRating(i, func(_ float64, g, annotator int32) {
			if g >= 0 {
				crowds[g].add(annotator, least)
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
			crowds[g].add(int32(annotator), least)
		}
	}
	trained, heads := s.card.Data, s.model.Groups()
	place := slices.Repeat([]int{-1}, len(names))
	all := slices.AppendSeq(slices.Concat(names, heads), maps.Keys(trained.Groups))
	slices.Sort(all)
	for _, name := range slices.Compact(all) {
		g, here := slices.BinarySearch(names, name)
		here = here && crowds[g].size() > 0
		entry := group{name: name, head: slices.Index(heads, name)}
		n, inTraining := trained.Groups[name]
		switch {
		case inTraining && cmp.Or(trained.GroupAnnotators[name], n) < least, here && crowds[g].size() < least:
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

// cellsOf splits an item's ratings by group and decides which cells are shown.
// The page shows all of the item's ratings together, so taking the shown cells
// from them leaves the withheld ones. While those are too few people, the
// smallest of the others joins them.
func (r *roster) cellsOf(s *source, i int, place []int) []cell {
	if s.set.GroupsOf(i) == nil {
		return nil
	}
	var cells []cell
	var crowds []crowd
	var rest crowd
	exposed := false
	s.eachRating(i, func(y float64, g, annotator int32) {
		if g < 0 || place[g] < 0 {
			rest.add(annotator, s.MinGroupSize)
			exposed = exposed || g >= 0
			return
		}
		at := slices.IndexFunc(cells, func(c cell) bool { return c.group == place[g] })
		if at < 0 {
			at, cells, crowds = len(cells), append(cells, cell{group: place[g]}), append(crowds, crowd{})
		}
		cells[at].ratings = append(cells[at].ratings, y)
		crowds[at].add(annotator, s.MinGroupSize)
	})
	for at := range cells {
		c := &cells[at]
		c.Moments, c.shown = stats.Summarise(c.ratings), crowds[at].size() >= s.MinGroupSize
		if c.shown {
			r.shown++
			continue
		}
		exposed = true
		r.small++
		r.groups[c.group].hidden++
		rest.anonymous += crowds[at].anonymous
		for _, annotator := range crowds[at].named {
			rest.add(annotator, s.MinGroupSize)
		}
	}
	slices.SortFunc(cells, func(a, b cell) int { return cmp.Or(cmp.Compare(a.N, b.N), a.group-b.group) })
	if at := slices.IndexFunc(cells, func(c cell) bool { return c.shown }); at >= 0 && exposed && rest.size() < s.MinGroupSize {
		cells[at].shown = false
		r.groups[cells[at].group].hidden++
		r.shown, r.covering = r.shown-1, r.covering+1
	}
	slices.SortFunc(cells, func(a, b cell) int { return a.group - b.group })
	return cells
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
		notes = append(notes, fmt.Sprintf("Not named, for want of %d annotators: %s.", least, describe.Count(n, "group")))
	}
	if hidden := r.small + r.covering; hidden > 0 {
		text := fmt.Sprintf("A group's ratings of a response are shown only if %d people gave them and no smaller group can be worked out from them. That withholds %s of %s",
			least, describe.Count(hidden, ""), describe.Count(hidden+r.shown, "such cell"))
		notes = append(notes, text+" (--min-group-size).")
	}
	return notes
}

package data

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"pluralrm/internal/cell"
	"pluralrm/internal/fault"
)

// maxClasses is the most labels that nominal ratings may have.
const maxClasses = 256

// noClass lists how a missing label is written. "None" is a kind of harm, and NA a country.
var noClass = []string{"", "n/a", "#n/a", "<na>", "nan", "null", `\n`}

// classes numbers nominal labels, whatever their letter case.
type classes struct {
	names []string
	index map[string]int
	fixed bool
}

func newClasses(opts Options) (*classes, error) {
	switch {
	case !opts.Nominal:
		return nil, nil
	case len(opts.ScoreMap) > 0 || opts.Scale != [2]float64{}:
		return nil, fault.Badf("labels have no order, so they take no --score-map and no --scale")
	}
	c := &classes{names: opts.Classes, index: map[string]int{}, fixed: opts.Classes != nil}
	for k, name := range c.names {
		c.index[foldWord(name)] = k
	}
	return c, nil
}

// rating is lookUp for a cell that is sure to hold a rating. Where those are
// labels, it returns the label's number.
func (s *scale) rating(v cell.Value, style cell.Style) (float64, error) {
	if s.classes == nil || v.Kind == cell.Invalid {
		return s.lookUp(v, style)
	}
	if v.Nested() {
		return 0, fmt.Errorf("%s is not one label", cell.Quote(v.String()))
	}
	c, label := s.classes, tidy(v.String())
	if v.Kind == cell.Float && v.F == math.Trunc(v.F) && math.Abs(v.F) < 1e15 { // as a column with gaps holds an integer
		label = fmt.Sprint(int64(v.F))
	}
	word := foldWord(label)
	k, known := c.index[word]
	switch {
	case v.Absent() || s.given[word] || slices.Contains(noClass, word):
		return missing, nil
	case known && !c.fixed:
		c.names[k] = min(c.names[k], label) // the spelling must not depend on the order of rows
	case known:
	case c.fixed:
		return 0, fmt.Errorf("the label %s is not one of %s; to leave it out, list it in --missing", cell.Quote(label), listed(c.names))
	case len(c.names) == maxClasses:
		return 0, fmt.Errorf("%s makes more than %d labels; check that the column holds classes", cell.Quote(label), maxClasses)
	default:
		k = len(c.names)
		c.names, c.index[word] = append(c.names, label), k
	}
	return float64(k), nil
}

// sort returns the labels in order, and renumbers scores to match.
func (c *classes) sort(scores []float64) []string {
	if c == nil {
		return nil
	}
	if c.fixed {
		return c.names
	}
	sorted := slices.SortedFunc(slices.Values(c.names), func(a, b string) int { return cmp.Compare(foldWord(a), foldWord(b)) })
	rank := make([]float64, len(sorted))
	for k, name := range sorted {
		rank[c.index[foldWord(name)]] = float64(k)
	}
	for j, k := range scores {
		scores[j] = rank[int(k)]
	}
	return sorted
}

// Classes returns the labels of ratings that were read with [Options.Nominal].
// Each score is then an index into them.
func (s *Set) Classes() []string { return s.rated.classes }

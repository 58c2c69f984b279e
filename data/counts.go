package data

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"

	"gonum.org/v1/gonum/floats"

	"pluralrm/internal/cell"
	"pluralrm/internal/fault"
	"pluralrm/internal/seq"
)

// countColumns reads how many chose each level: from one column of mappings or
// lists, or from a column for each level.
type countColumns struct {
	f       *file
	columns field
	levels  []float64 // of several columns
	total   field     // how many rated, where the columns hold shares
}

func findCounts(f *file) *countColumns {
	c := &countColumns{f: f, columns: f.read(f.matchingAll(f.in.Counts, "--counts")), total: f.read(f.mappedTo(colTotal))}
	if _, err := (cell.Style{}).Number(f.in.Columns[colTotal]); err == nil {
		f.in.mapped[f.in.mapping(colTotal)] = true
	}
	if len(c.columns) < 2 {
		return c
	}
	names := f.names(c.columns)
	var shown []string
	for k, word := range levelWords(names, f.in.scale) {
		level, err := f.in.scale.lookUp(cell.TextValue(word), cell.Style{})
		if err != nil {
			f.fail(fault.Badf("--counts: the column %q of %s must end in its level: %w", names[k], f.Name, err))
		}
		c.levels, shown = append(c.levels, level), append(shown, fmt.Sprintf("%s is %g", cell.Quote(names[k]), level))
	}
	if f.err == nil {
		f.in.notef("--counts matches %s: %s", count(len(names), "column"), strings.Join(shown[:min(len(shown), 30)], ", "))
	}
	return c
}

// levelWords returns the names without the start that they share, which ends
// where a word or a number starts.
func levelWords(names []string, s *scale) []string {
	start := names[0]
	for _, name := range names {
		for !strings.HasPrefix(name, start) {
			start = start[:len(start)-1]
		}
	}
	if digits := strings.TrimRight(start, "0123456789"); strings.HasSuffix(start, "0.") {
		start = strings.TrimSuffix(start, "0.")
	} else {
		start = digits
	}
	cut := func() []string { return seq.Map(names, func(name string) string { return name[len(start):] }) }
	if slices.ContainsFunc(cut(), func(word string) bool { _, err := (cell.Style{}).Number(word); return err != nil }) {
		start = strings.TrimRightFunc(strings.ToValidUTF8(start, ""), unicode.IsLetter)
	}
	words := cut()
	for k, word := range words {
		for _, other := range []string{names[k], strings.ReplaceAll(word, "_", " ")} {
			if _, known := s.words[foldWord(other)]; known {
				words[k] = other
			}
		}
	}
	return words
}

// read returns a rating for each level of the current row, with how often it was given.
func (c *countColumns) read() []judgement {
	f, levels, cells := c.f, c.levels, seq.Map(c.columns, c.f.value)
	if levels == nil {
		var err error
		levels, cells, err = c.mapping(opened(cells[0]))
		f.check(c.columns, err)
	}
	amounts := seq.Map(cells, func(v cell.Value) float64 {
		amount, err := amountOf(v, f.Header().Style)
		f.check(c.columns, err)
		return amount
	})
	if spec, ok := f.in.Columns[colTotal]; ok && floats.Sum(amounts) > 0 {
		v := cell.TextValue(spec)
		if c.total != nil {
			v = f.value(c.total[0])
		}
		total, err := amountOf(v, f.Header().Style)
		if err != nil || isFraction(total) || total > maxRatingsPerItem {
			f.reject(fault.Badf("%s: --column total=%s must give a whole number of ratings, at most %d, and gives %s", f.position(f.row), spec, maxRatingsPerItem, cell.Quote(v.String())))
			return nil
		}
		amounts = apportion(amounts, total)
	}
	if !f.check(c.columns, f.in.spend(floats.Sum(amounts), 1)) {
		return nil
	}
	return seq.Of(len(amounts), func(k int) judgement {
		if amounts[k] == 0 {
			return once(missing)
		} else if isFraction(amounts[k]) {
			f.rejectf(c.columns, "%g is no count; for shares, say how many rated each item, with --column total=COLUMN or --column total=20", amounts[k])
		}
		f.check(c.columns, f.in.scale.holds(levels[k]))
		return judgement{Rating: Rating{Score: levels[k]}, more: int32(amounts[k]) - 1}
	})
}

// spend refuses counts that stand for more than can be held. Size is what each takes, in ratings.
func (in *input) spend(n, size float64) error {
	if in.countable -= n * size; n > maxRatingsPerItem || in.countable < 0 {
		return fmt.Errorf("the counts are beyond the limit of %d for an item, or in all beyond what fits in memory; scale them down with --column total=1000", maxRatingsPerItem)
	}
	return nil
}

// mapping reads a record by level, or a list with a place for each level of the scale.
func (c *countColumns) mapping(v cell.Value) (levels []float64, amounts []cell.Value, err error) {
	s := c.f.in.scale
	switch {
	case v.Absent():
	case v.Kind == cell.Record:
		for _, item := range v.Items {
			level, err := s.rating(cell.TextValue(item.Name), cell.Style{})
			if err != nil {
				return nil, nil, err
			}
			levels = append(levels, level)
		}
	case v.Kind != cell.List:
		return nil, nil, fmt.Errorf(`%s is no mapping such as {"1": 4, "2": 7}; for a column of each level, give --counts a pattern such as 'n_*'`, cell.Quote(v.String()))
	case s.bounds == [2]float64{} && len(v.Items) > 0:
		return nil, nil, fmt.Errorf("a list of counts does not name its levels; give the first and the last, as in --scale 1:%d", len(v.Items))
	default:
		for k := range v.Items {
			levels = append(levels, s.bounds[0]+float64(k)*(s.bounds[1]-s.bounds[0])/float64(max(len(v.Items)-1, 1)))
		}
	}
	return levels, v.Items, nil
}

var plainScale, _ = newScale(Options{})

// amountOf reads a count or a share. A gap is 0, and true is 1.
func amountOf(v cell.Value, style cell.Style) (float64, error) {
	x, err := plainScale.lookUp(v, style)
	switch {
	case v.Kind == cell.Invalid:
		return 0, errors.New(v.S)
	case err != nil || x < 0:
		return 0, fmt.Errorf("%s is no count", cell.Quote(v.String()))
	case math.IsNaN(x):
		return 0, nil
	}
	return x, nil
}

// apportion turns shares into whole numbers that add up to total, by their
// largest remainders.
func apportion(shares []float64, total float64) []float64 {
	sum := floats.Sum(shares)
	whole, remainders, left := make([]float64, len(shares)), make([]float64, len(shares)), total
	for k, share := range shares {
		whole[k], remainders[k] = math.Modf(share / sum * total)
		left -= whole[k]
	}
	for ; left > 0; left-- {
		k := slices.Index(remainders, slices.Max(remainders))
		whole[k], remainders[k] = whole[k]+1, -1
	}
	return whole
}

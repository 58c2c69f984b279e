package textfile

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"pluralrm/data/internal/tabular"
	"pluralrm/internal/cell"
	"pluralrm/internal/seq"
)

// headerRows is how far down a header is sought.
const headerRows = 30

// findHeader returns the first row that spans the table. The rows above it are a
// title. A sought name can keep a row from passing for a title, and never makes
// the search pass over a row that looks like the header.
func findHeader(rows []row, known func(string) bool) int {
	var filled []int // by column
	for _, r := range rows {
		filled = append(filled, make([]int, max(0, len(r.cells)-len(filled)))...)
		for c, text := range r.cells {
			if hasText(text) {
				filled[c]++
			}
		}
	}
	width := seq.Count(filled, func(n int) bool { return n > 1 })
	spans := func(i int) bool {
		r := rows[i]
		unnamed := r.cells[0] == "" && filled[0] > 1 || len(r.cells) == width-1 && isRowNames(rows[i+1:]) // the index of pandas or R
		return r.filled() >= width || unnamed && r.filled() == width-1 || 2*r.filled() > width && (r.sought(known) > 0 || headsNumbers(rows[i:]))
	}
	at := -1
	for i, r := range rows[:min(len(rows), headerRows)] {
		switch {
		case !spans(i):
		case at < 0 && r.sought(known) > 0:
			return i
		case at < 0:
			at = i
		case r.sought(known) > 0 && rows[at].isTitleOf(rows[i:]):
			return i
		}
	}
	return max(at, 0)
}

// isTitleOf reports whether a row that is as wide as the table below it is a title
// all the same: a merged cell, a sentence with commas, or a line above another header.
func (r row) isTitleOf(table []row) bool {
	if table[0].line-r.line > 5 || slices.ContainsFunc(table[0].cells, isValue) {
		return false
	}
	merged := len(r.cells) > 1 && len(slices.Compact(slices.Clone(r.cells))) == 1
	return merged || r.padded() && !table[0].padded() || table[0].gaps > 0 || table[0].spaced || headsNumbers(table)
}

func (r row) sought(known func(string) bool) int {
	return seq.Count(r.cells, func(c string) bool { return len(c) < 200 && !isValue(c) && known(c) })
}

// padded reports whether a space follows every separator, as in "id, score".
func (r row) padded() bool {
	return len(r.cells) > 1 && !slices.ContainsFunc(r.cells[1:], func(c string) bool { return !strings.HasPrefix(c, " ") })
}

func isNumber(c string) bool {
	_, err := (cell.Style{}).Number(c)
	return !errors.Is(err, cell.ErrNotNumber)
}

func isValue(c string) bool { return isNumber(c) || cell.Bracketed(c) }

// below returns the filled cells under a column of the first row, but for those that repeat that row.
func below(table []row, c int) (cells []string) {
	for _, r := range table[1:] {
		if c < len(r.cells) && hasText(r.cells[c]) && !slices.Equal(r.cells, table[0].cells) {
			cells = append(cells, r.cells[c])
		}
	}
	return cells
}

// headsNumbers reports whether the first row has a word, found nowhere below it, above a column of numbers.
func headsNumbers(table []row) bool {
	for c, text := range table[0].cells {
		if word := strings.TrimSpace(text); word != "" && !isValue(text) && !cell.IsGap(word) {
			if cells := below(table, c); len(cells) > 0 && !slices.Contains(cells, text) && !slices.ContainsFunc(cells, func(x string) bool { return !isValue(x) && !cell.IsGap(x) }) {
				return true
			}
		}
	}
	return false
}

// startsWithData reports whether the first row is like those below it: it has a
// number among numbers, or half of its cells come again in their columns. Several
// numbers that are all far above their columns' are names, as years are.
func startsWithData(table []row) bool {
	numbers, outside, again := 0, 0, 0
	for c, text := range table[0].cells {
		cells := below(table, c)
		if !isValue(text) || 2*seq.Count(cells, isValue) < len(cells) {
			again += min(1, seq.Count(cells, func(other string) bool { return other == text }))
			continue
		}
		numbers++
		if x, err := strconv.Atoi(text); err == nil && len(cells) >= 10 && !slices.ContainsFunc(cells, func(other string) bool {
			y, _ := (cell.Style{}).Number(other)
			return 2*y >= float64(x)
		}) {
			outside++
		}
	}
	pandas := strings.HasPrefix(strings.Join(table[0].cells, ",")+",", ",0,1,") && len(below(table, 0)) == len(table)-1
	return (numbers > 0 && outside < max(2, numbers) || again > 0 && 2*again >= table[0].filled()) && !pandas && !headsNumbers(table)
}

// pickHeader returns the first and the last row of the header, or -1 twice for none.
func pickHeader(rows []row, hints tabular.Hints) (first, last int, err error) {
	first, last, isSurvey := surveyHeader(rows)
	if !isSurvey {
		first = findHeader(rows, hints.Known)
		last = first
	}
	named := rows[first].sought(hints.Known) > 0
	switch line := hints.HeaderLine(named); {
	case line < 0:
		return -1, -1, nil
	case line > 0 && line != rows[first].line:
		if first = slices.IndexFunc(rows, func(r row) bool { return r.line == line }); first < 0 {
			return 0, 0, fmt.Errorf("--header %d: no row starts on that line", line)
		}
		return first, first, nil
	case line == 0 && !named && startsWithData(rows[first:]):
		return 0, 0, fmt.Errorf("line %d looks like data and not like a header; if there is none, add --header none, which numbers the columns from 1; if line N is the header, add --header N", rows[0].line)
	case line == 0 && first > 0:
		hints.Note(fmt.Sprintf("the header is on line %d; the lines above it are skipped", rows[first].line))
	}
	return first, last, nil
}

// numbered returns a header for rows that have none.
func numbered(rows []row) row {
	widest := slices.MaxFunc(rows, func(a, b row) int { return len(a.cells) - len(b.cells) })
	return row{cells: seq.Of(len(widest.cells), func(c int) string { return strconv.Itoa(c + 1) })}
}

// isRowNames reports whether the rows start with their numbers, from 1.
func isRowNames(rows []row) bool {
	for i, r := range rows {
		if r.cells[0] != strconv.Itoa(i+1) {
			return false
		}
	}
	return slices.ContainsFunc(rows, func(r row) bool { return r.cells[len(r.cells)-1] != "" })
}

package sink

import (
	"bufio"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"pluralrm/internal/table"
)

const (
	sampleRows = 500 // rows held back to choose the columns' widths
	longText   = 60  // text is cut here, however wide the terminal
	shortText  = 18  // and columns are left out before it is cut shorter than this
	gap        = "  "
)

// A shown is a column of the terminal table.
type shown struct {
	name     string
	numeric  bool
	width    int
	decimals int
	hidden   bool
}

// A cell is a number that waits for its column's format, or else text.
type cell struct {
	text    string
	number  float64
	isFloat bool
}

// terminal aligns rows for reading, within width cells if that is positive.
// Columns that do not fit are named below the table.
type terminal struct {
	w       *bufio.Writer
	width   int
	cols    []shown
	sample  [][]cell
	laidOut bool
}

func (t *terminal) Write(cols []table.Column) error {
	if t.cols == nil {
		for _, c := range cols {
			t.cols = append(t.cols, shown{name: table.Printable(c.Name), numeric: c.Kind == table.Float || c.Kind == table.Int})
		}
	}
	for row := range cols[0].Len() {
		cells := make([]cell, len(cols))
		for i := range cols {
			if !t.cols[i].hidden {
				cells[i] = cellOf(&cols[i], row)
			}
		}
		if t.laidOut {
			t.print(cells)
		} else if t.sample = append(t.sample, cells); len(t.sample) == sampleRows {
			t.layOut(true)
		}
	}
	return t.w.Flush()
}

func cellOf(c *table.Column, row int) cell {
	switch {
	case c.IsNull(row):
		return cell{text: "-"}
	case c.Kind == table.Float:
		return cell{number: c.Floats[row], isFloat: true}
	case c.Kind == table.Bool && c.Bools[row]:
		return cell{text: "yes"}
	case c.Kind == table.Bool:
		return cell{text: "no"}
	}
	text, _ := c.Text(row)
	const enough = 32 * longText // bytes; spares the work of measuring a long response
	return cell{text: table.Cut(table.Printable(text[:min(len(text), enough)]), longText)}
}

func (s *shown) format(c cell) string {
	switch {
	case !c.isFloat:
		return c.text
	case s.decimals < 0 || math.Abs(c.number) >= 1e12:
		return strconv.FormatFloat(c.number, 'e', 2, 64)
	}
	return strconv.FormatFloat(c.number, 'f', s.decimals, 64)
}

// decimalsFor suits a column whose largest value has that size. It is negative
// where only an exponent would do.
func decimalsFor(largest float64) int {
	switch {
	case largest >= 100:
		return 1
	case largest >= 10:
		return 2
	case largest >= 0.01 || largest == 0:
		return 3
	case largest >= 0.0001:
		return 5
	}
	return -1
}

// layOut fixes the widths from the sample and prints it. If more rows may
// follow, the first column gets room to grow, as ids do.
func (t *terminal) layOut(more bool) {
	header := make([]cell, len(t.cols))
	for i := range t.cols {
		s := &t.cols[i]
		largest := 0.0
		for _, row := range t.sample {
			largest = max(largest, math.Abs(row[i].number))
		}
		s.decimals = decimalsFor(largest)
		header[i].text = table.Cut(s.name, longText)
		s.width = table.Width(header[i].text)
		for _, row := range t.sample {
			s.width = max(s.width, table.Width(s.format(row[i])))
		}
	}
	if more {
		t.cols[0].width += 2
	}
	t.fit()
	t.print(header)
	for _, row := range t.sample {
		t.print(row)
	}
	t.sample, t.laidOut = nil, true
}

// fit leaves out columns until the rest can fit, then narrows the widest text.
// Columns for one group or level go first, all those of a kind together.
func (t *terminal) fit() {
	if t.width <= 0 {
		return
	}
	for _, perGroup := range []bool{true, false} {
		for i := len(t.cols) - 1; i > 0 && t.span(shortText) > t.width; i-- {
			kind, _, found := strings.Cut(t.cols[i].name, "__")
			if found != perGroup {
				continue
			}
			for j := range t.cols {
				if j == i || found && j > 0 && strings.HasPrefix(t.cols[j].name, kind+"__") {
					t.cols[j].hidden = true
				}
			}
		}
	}
	limit := longText + 2
	for limit > shortText && t.span(limit) > t.width {
		limit--
	}
	for i := range t.cols {
		t.cols[i].width = t.cols[i].within(limit)
	}
}

func (s *shown) within(textLimit int) int {
	if s.numeric {
		return s.width
	}
	return min(s.width, textLimit)
}

// span returns the table's width with text cut at textLimit.
func (t *terminal) span(textLimit int) int {
	total := -len(gap)
	for _, s := range t.cols {
		if !s.hidden {
			total += len(gap) + s.within(textLimit)
		}
	}
	return total
}

// print leaves errors to the buffer, which keeps the first until Flush. Short
// text, such as an id, pushes the line along sooner than lose its end.
func (t *terminal) print(cells []cell) {
	var line strings.Builder
	for i, s := range t.cols {
		if s.hidden {
			continue
		}
		text := s.format(cells[i])
		if !s.numeric {
			text = table.Cut(text, max(s.width, shortText))
		}
		pad := strings.Repeat(" ", max(0, s.width-table.Width(text)))
		if s.numeric {
			line.WriteString(pad + text + gap)
		} else {
			line.WriteString(text + pad + gap)
		}
	}
	_, _ = t.w.WriteString(strings.TrimRight(line.String(), " ") + "\n")
}

func (t *terminal) Close() error {
	if !t.laidOut && t.cols != nil {
		t.layOut(false)
	}
	var names []string
	for _, s := range t.cols {
		name := s.name
		if kind, _, found := strings.Cut(name, "__"); found {
			name = kind + "__*"
		}
		if s.hidden && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	if len(names) > 0 {
		_, _ = fmt.Fprintf(t.w, "\nNo room for: %s\n-o FILE or --format jsonl gives every column.\n", strings.Join(names, ", "))
	}
	return t.w.Flush()
}

package textfile

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"pluralrm/data/internal/tabular"
	"pluralrm/internal/cell"
	"pluralrm/internal/seq"
	"pluralrm/internal/table"
)

// row is a record of a text file or a sheet.
type row struct {
	cells   []string
	line    int
	bytes   int
	err     error        // why its cells cannot be trusted
	marks   map[int]mark // by column
	gaps    int          // rows of empty cells just above it
	unended bool         // no line break follows it, so the file may be cut short
	spaced  bool         // an empty line stands just above it
}

// mark says that a sheet's cell is not what its text seems.
type mark uint8

const (
	date mark = iota + 1
	uncomputed
)

func hasText(c string) bool { return strings.TrimSpace(c) != "" }

func (r row) filled() int { return seq.Count(r.cells, hasText) }

func (r row) blank() bool {
	if r.marks != nil {
		return false
	}
	if len(r.cells) == 1 && strings.HasPrefix(r.cells[0], fence) && len(r.cells[0]) < 10 {
		return true
	}
	return !slices.ContainsFunc(r.cells, hasText)
}

// skippingBlanks returns the rows that are not blank, each with what was passed over.
// At the end it returns that with the error.
func skippingBlanks(next func() (row, error)) func() (row, error) {
	return func() (row, error) {
		for gaps, spaced := 0, false; ; {
			r, err := next()
			if err != nil || !r.blank() {
				r.gaps, r.spaced = gaps, spaced
				return r, err
			} else if r.gaps > 0 || len(r.cells) > 1 {
				gaps++
			} else {
				spaced = true
			}
		}
	}
}

// sampleRows returns the first rows that are not blank, and the row and error that ended them.
func sampleRows(next func() (row, error), most int) (rows []row, end row, err error) {
	next = skippingBlanks(next)
	for size := 0; len(rows) < most && size < tabular.MaxLine; {
		r, err := next()
		if err != nil {
			return rows, r, err
		}
		rows, size = append(rows, r), size+r.bytes+16*len(r.cells)
	}
	return rows, row{}, nil
}

// grid reads rows of text under a header. It implements [tabular.Reader].
type grid struct {
	header  tabular.Header
	names   row   // the header as it is written
	headers []row // names, and any rows that continue it
	above   row   // the last one read
	last    []row
	ahead   []row
	end     row // what follows ahead, with err
	err     error
	next    func() (row, error)
	hints   tabular.Hints
	// padding follows every separator, as in "id, score".
	padding string
	// strict says that rows are as wide as the header unless they are damaged.
	strict, delimited bool
	// textual says that a row which repeats the header may be data.
	textual bool
}

func newGrid(next func() (row, error), hints tabular.Hints, delimited bool) (*grid, error) {
	rows, end, err := sampleRows(next, 1000)
	if len(rows) == 0 {
		if errors.Is(err, io.EOF) {
			err = errors.New("the file is empty")
		}
		return nil, err
	}
	g := &grid{end: end, err: err, next: skippingBlanks(next), hints: hints, delimited: delimited}
	at, last, err := pickHeader(rows, hints)
	if err != nil {
		return nil, err
	}
	if g.names, g.ahead = numbered(rows), rows[last+1:]; at >= 0 {
		g.names, g.headers, g.textual = rows[at], rows[at:last+1:last+1], !headsNumbers(rows[at:])
	}
	if g.textual && hints.HeaderLine(false) != 0 {
		g.headers = nil
	}
	if g.names.err != nil {
		return nil, fmt.Errorf("line %d: %w", g.names.line, g.names.err)
	}
	g.header.Columns = seq.Map(g.names.cells, strings.TrimSpace)
	if last > at {
		hints.Note(fmt.Sprintf("the header goes on to line %d, as a survey tool writes it", rows[last].line))
		if !slices.ContainsFunc(rows[at+1].cells, isImportID) {
			g.header.Captions = rows[at+1].cells
		}
	}
	if !delimited {
		return g, nil
	}
	if g.names.padded() {
		g.padding = " "
	}
	// R leaves the column of row names out of the header.
	width := len(g.names.cells)
	if len(g.ahead) > 1 && !slices.ContainsFunc(g.ahead, func(r row) bool { return len(r.cells) != width+1 }) && isRowNames(g.ahead) {
		g.header.Columns = append([]string{""}, g.header.Columns...)
	}
	for len(g.header.Columns) > 1 && g.header.Columns[len(g.header.Columns)-1] == "" && g.unused(len(g.header.Columns)-1) {
		g.header.Columns = g.header.Columns[:len(g.header.Columns)-1]
	}
	g.observeStyle()
	// Some writers drop the empty cells at the end of each row.
	g.strict = !slices.ContainsFunc(g.ahead, func(r row) bool { return len(r.cells) < len(g.header.Columns) && !r.unended })
	return g, nil
}

var prose = regexp.MustCompile(`\pL{5}|\pL[ ?!]`)

// observeStyle learns how numbers are written, from the columns that hold no
// text: a prompt may well be "3,5".
func (g *grid) observeStyle() {
	for c, name := range g.header.Columns {
		hasProse := func(r row) bool { return c < len(r.cells) && prose.MatchString(r.cells[c][:min(len(r.cells[c]), 40)]) }
		if g.hints.IsText(name) || !g.hints.Known(name) && slices.ContainsFunc(g.ahead, hasProse) {
			continue
		}
		for _, r := range g.ahead {
			if c < len(r.cells) {
				g.header.Style.Observe(r.cells[c])
			}
		}
	}
}

func (g *grid) unused(column int) bool {
	return !slices.ContainsFunc(g.ahead, func(r row) bool { return column < len(r.cells) && strings.TrimSpace(r.cells[column]) != "" })
}

func (g *grid) Header() *tabular.Header { return &g.header }

// nextRow returns the next row under the header. It is empty only where the caller counts such rows.
func (g *grid) nextRow() (row, error) {
	for {
		if len(g.ahead) == 0 && g.err == nil {
			if g.end, g.err = g.next(); g.err == nil {
				g.ahead = append(g.ahead, g.end)
			}
		}
		r, keep := &g.end, g.header.EmptyRows == tabular.AllEmptyRows
		if len(g.ahead) > 0 {
			r, keep = &g.ahead[0], g.header.EmptyRows != tabular.NoEmptyRows
		}
		if keep && r.gaps > 0 {
			r.gaps--
			return row{cells: make([]string, len(g.header.Columns)), line: max(0, r.line-r.gaps-1)}, nil
		} else if len(g.ahead) == 0 {
			return row{}, g.err
		}
		next := *r
		*r, g.ahead = row{}, g.ahead[1:]
		// Files joined with cat repeat their header.
		if !slices.ContainsFunc(g.headers, func(h row) bool { return slices.Equal(next.cells, h.cells) }) {
			return next, nil
		} else if g.textual && len(g.headers) == 1 {
			next.err = fmt.Errorf("it repeats the header; if files were joined, take it out; if it is data, add --header %d", g.names.line)
			return next, nil
		}
	}
}

func (g *grid) Next(limit int, use []tabular.Use) (*tabular.Chunk, error) {
	width := len(g.header.Columns)
	chunk := &tabular.Chunk{Columns: make([]tabular.Column, width)}
	columns := make([]texts, width)
	for size := 0; chunk.Rows < limit && size < tabular.ChunkBytes; chunk.Rows++ {
		r, err := g.row()
		if err != nil && (chunk.Rows == 0 || errors.Is(err, errSummary)) {
			return nil, err
		} else if err != nil {
			break
		}
		if len(r.cells) > width && !(row{cells: r.cells[width:]}).blank() {
			r.err = fmt.Errorf("it has %d cells, but the header has %d; put quotes around a cell that holds the separator", len(r.cells), width)
		} else if len(r.cells) < width && g.strict {
			r.err = fmt.Errorf("it has %d cells, but the header has %d; the file may be cut short", len(r.cells), width)
		} else if len(r.cells) < width && g.delimited {
			g.hints.Note("some rows are shorter than the header; their last cells are taken as empty")
		}
		for c := range columns {
			if use[c] == tabular.Skip {
				continue
			}
			text := ""
			if c < len(r.cells) {
				text = strings.TrimPrefix(r.cells[c], g.padding)
			}
			if m := r.marks[c]; m != 0 {
				columns[c].marks = append(append(columns[c].marks, make([]mark, chunk.Rows-len(columns[c].marks))...), m)
			}
			if columns[c].cells = append(columns[c].cells, text); use[c] == tabular.Cells {
				chunk.Bytes += len(text)
			}
		}
		chunk.Lines, chunk.Errs, size = append(chunk.Lines, r.line), append(chunk.Errs, r.err), size+r.bytes+16*width
	}
	for c := range columns {
		columns[c].style = g.header.Style
		chunk.Columns[c] = tabular.Column{Value: columns[c].value, Numbers: columns[c].vector, Copy: columns[c].keep}
	}
	return chunk, nil
}

// texts is a column of a grid.
type texts struct {
	cells []string
	marks []mark // may be shorter than cells
	style cell.Style
}

// value copies the cell, which would else keep its whole line alive.
func (t *texts) value(row int) cell.Value {
	switch marked := row < len(t.marks); {
	case marked && t.marks[row] == uncomputed:
		return cell.Invalidf("the cell holds a formula without its value; open the workbook in a spreadsheet program and save it again")
	case t.cells[row] == "":
		return cell.Value{}
	default:
		return cell.Value{Kind: cell.Text, S: strings.Clone(t.cells[row]), Date: marked && t.marks[row] == date}
	}
}

func (t *texts) vector(dst []float32, row int) ([]float32, int, error) {
	if t.style.DecimalComma {
		if x, err := t.style.Number(t.cells[row]); err == nil {
			return append(dst, float32(x)), 1, nil
		}
	}
	return cell.TextVector(dst, t.cells[row])
}

func (t *texts) keep(name string) table.Column {
	return table.OptionalTexts(name, seq.Map(t.cells, strings.Clone))
}

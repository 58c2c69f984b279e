package textfile

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"pluralrm/data/internal/cell"
	"pluralrm/internal/base/seq"
	"pluralrm/internal/base/table"
)

// headerRows is how far down a header is sought.
const headerRows = 30

// row is a record of a text file or a sheet.
type row struct {
	cells []string
	line  int
	bytes int
	err   error        // why its cells cannot be trusted
	marks map[int]mark // by column
}

// mark says that a sheet's cell is not what its text seems.
type mark uint8

const (
	date mark = iota + 1
	uncomputed
)

func hasText(c string) bool { return strings.TrimSpace(c) != "" }

func isNumber(c string) bool {
	_, err := (cell.Style{}).Number(c)
	return !errors.Is(err, cell.ErrNotNumber)
}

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

// sampleRows returns the first rows that are not blank, and what ended them.
func sampleRows(next func() (row, error), most int) (rows []row, err error) {
	for size := 0; len(rows) < most && size < cell.MaxLine; {
		r, err := next()
		if err != nil {
			return rows, err
		}
		if !r.blank() {
			rows, size = append(rows, r), size+r.bytes+16*len(r.cells)
		}
	}
	return rows, nil
}

// findHeader returns the row that names most of the sought columns, and how
// many. If none names any, it is the first that is about as full as the rest.
// Rows above it are a title.
func findHeader(rows []row, known func(string) bool) (at, hits int) {
	fills := seq.Map(rows, row.filled)
	if len(rows) == 0 {
		return 0, 0
	}
	usual := slices.Sorted(slices.Values(fills))[len(fills)/2]
	at = slices.IndexFunc(fills, func(n int) bool { return n >= usual-1 && (n > 1 || usual == 1) })
	first := at
	for i, r := range rows[:min(len(rows), headerRows)] {
		indexed := i == 0 && len(r.cells) == usual && r.cells[0] == "" // pandas leaves its index unnamed
		if 2*fills[i] <= usual && !indexed {
			continue
		}
		names := map[string]bool{}
		for _, c := range r.cells {
			if len(c) < 200 && known(c) {
				names[cell.Fold(c)] = true
			}
		}
		// One match further down may be a value, such as the winner "a".
		if len(names) > hits && (i <= first || len(names) > 1 || fills[i] > fills[first]) {
			at, hits = i, len(names)
		}
	}
	return at, hits
}

// grid reads rows of text under a header. It implements [cell.Reader].
type grid struct {
	header  cell.Header
	names   row   // the header as it is written
	headers []row // names, and any rows that continue it
	above   row   // the last one read
	last    []row
	ahead   []row
	err     error // what follows ahead
	next    func() (row, error)
	hints   cell.Hints
	// padding follows every separator, as in "id, score".
	padding string
	// strict says that rows are as wide as the header unless they are damaged.
	strict, delimited bool
}

func newGrid(next func() (row, error), hints cell.Hints, delimited bool) (*grid, error) {
	rows, err := sampleRows(next, 1000)
	if len(rows) == 0 {
		if errors.Is(err, io.EOF) {
			err = errors.New("the file is empty")
		}
		return nil, err
	}
	at, last, isSurvey := surveyHeader(rows)
	if !isSurvey {
		at, _ = findHeader(rows, hints.Known)
		last = at
	}
	if at > 0 {
		hints.Note(fmt.Sprintf("the header is on line %d; the lines above it are skipped", rows[at].line))
	}
	g := &grid{names: rows[at], ahead: rows[last+1:], err: err, next: next, hints: hints, delimited: delimited}
	if g.names.err != nil {
		return nil, fmt.Errorf("line %d: %w", g.names.line, g.names.err)
	}
	g.header.Columns = seq.Map(g.names.cells, strings.TrimSpace)
	g.headers = rows[at : last+1 : last+1]
	if isSurvey {
		hints.Note(fmt.Sprintf("the header goes on to line %d, as a survey tool writes it", rows[last].line))
		if !slices.ContainsFunc(rows[at+1].cells, isImportID) {
			g.header.Captions = rows[at+1].cells
		}
	}
	if !delimited {
		return g, nil
	}
	if names := g.names.cells[1:]; len(names) > 0 && !slices.ContainsFunc(names, func(name string) bool { return !strings.HasPrefix(name, " ") }) {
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
	g.strict = !slices.ContainsFunc(g.ahead, func(r row) bool { return len(r.cells) < len(g.header.Columns) })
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

// isRowNames reports whether the rows start with their numbers, from 1.
func isRowNames(rows []row) bool {
	for i, r := range rows {
		if r.cells[0] != fmt.Sprint(i+1) {
			return false
		}
	}
	return slices.ContainsFunc(rows, func(r row) bool { return r.cells[len(r.cells)-1] != "" })
}

func (g *grid) unused(column int) bool {
	return !slices.ContainsFunc(g.ahead, func(r row) bool { return column < len(r.cells) && strings.TrimSpace(r.cells[column]) != "" })
}

func (g *grid) Header() *cell.Header { return &g.header }

func (g *grid) filledRow() (r row, err error) {
	for {
		switch {
		case len(g.ahead) > 0:
			r, g.ahead[0], g.ahead = g.ahead[0], row{}, g.ahead[1:]
		case g.err != nil:
			return r, g.err
		default:
			if r, g.err = g.next(); g.err != nil {
				continue
			}
		}
		// Files joined with cat repeat their header.
		if !r.blank() && !slices.ContainsFunc(g.headers, func(h row) bool { return slices.Equal(r.cells, h.cells) }) {
			return r, nil
		}
	}
}

func (g *grid) Next(limit int, use []cell.Use) (*cell.Chunk, error) {
	width := len(g.header.Columns)
	chunk := &cell.Chunk{Columns: make([]cell.Column, width)}
	columns := make([]texts, width)
	for size := 0; chunk.Rows < limit && size < cell.ChunkBytes; chunk.Rows++ {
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
			if use[c] == cell.Skip {
				continue
			}
			text := ""
			if c < len(r.cells) {
				text = strings.TrimPrefix(r.cells[c], g.padding)
			}
			if m := r.marks[c]; m != 0 {
				columns[c].marks = append(append(columns[c].marks, make([]mark, chunk.Rows-len(columns[c].marks))...), m)
			}
			if columns[c].cells = append(columns[c].cells, text); use[c] == cell.Cells {
				chunk.Bytes += len(text)
			}
		}
		chunk.Lines, chunk.Errs, size = append(chunk.Lines, r.line), append(chunk.Errs, r.err), size+r.bytes+16*width
	}
	for c := range columns {
		columns[c].style = g.header.Style
		chunk.Columns[c] = &columns[c]
	}
	return chunk, nil
}

// texts is a column of a grid.
type texts struct {
	cells []string
	marks []mark // may be shorter than cells
	style cell.Style
}

// Value copies the cell, which would else keep its whole line alive.
func (t *texts) Value(row int) cell.Value {
	switch marked := row < len(t.marks); {
	case marked && t.marks[row] == uncomputed:
		return cell.Invalidf("the cell holds a formula without its value; open the workbook in a spreadsheet program and save it again")
	case t.cells[row] == "":
		return cell.Value{}
	default:
		return cell.Value{Kind: cell.Text, S: strings.Clone(t.cells[row]), Date: marked && t.marks[row] == date}
	}
}

func (t *texts) Vector(dst []float32, row int) ([]float32, int, error) {
	if t.style.DecimalComma {
		if x, err := t.style.Number(t.cells[row]); err == nil {
			return append(dst, float32(x)), 1, nil
		}
	}
	return cell.TextVector(dst, t.cells[row])
}

func (t *texts) Keep(name string) (table.Column, error) {
	return table.OptionalTexts(name, seq.Map(t.cells, strings.Clone)), nil
}

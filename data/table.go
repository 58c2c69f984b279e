package data

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"pluralrm/internal/cell"
	"pluralrm/internal/fault"
)

// A Table is a small table that is held whole. Rows and columns count from 0.
type Table struct {
	columns   []string
	cells     [][]cell.Value
	positions []position
	style     cell.Style
}

// ReadTable reads a table in any format that [Load] reads. The names of the
// columns that are sought help to find a header that stands under a title.
func ReadTable(ctx context.Context, path string, sought ...string) (*Table, error) {
	t := &Table{}
	err := readWhole(ctx, path, Options{}, sought, func(f *file, row int) error {
		values := make([]cell.Value, len(f.columns))
		for c := range values {
			if values[c] = f.value(c, row); values[c].Kind == cell.Invalid {
				return f.bad(row, field{c}, errors.New(values[c].S))
			}
		}
		for _, name := range sought {
			f.named(name) // refuses a name that two columns have
		}
		t.columns, t.style = f.columns, f.Header().Style
		t.cells, t.positions = append(t.cells, values), append(t.positions, f.position(row))
		return f.err
	})
	if err != nil {
		return nil, err
	}
	return t, nil
}

// Len returns the number of rows, which is at least one.
func (t *Table) Len() int { return len(t.cells) }

// Columns returns the columns' names.
func (t *Table) Columns() []string { return slices.Clone(t.columns) }

// Column returns the column with the first of the names that any has, or -1.
// Letter case, spaces, dashes and underscores do not count.
func (t *Table) Column(names ...string) int {
	for _, name := range names {
		if c := slices.IndexFunc(t.columns, func(column string) bool { return cell.Fold(column) == cell.Fold(name) }); c >= 0 {
			return c
		}
	}
	return -1
}

// Text returns a cell as [ID.Key] would spell it. A null is "".
func (t *Table) Text(row, column int) string { return joinKey(t.cells[row][column].String()) }

// Number returns a cell's number, however it is written, or NaN for a gap.
func (t *Table) Number(row, column int) (float64, error) {
	v := t.cells[row][column]
	switch {
	case v.Kind == cell.Int:
		return float64(v.N), nil
	case v.Kind == cell.Float:
		return v.F, nil
	case v.Absent() || slices.Contains(cell.Gaps, foldWord(v.String())):
		return math.NaN(), nil
	}
	x, err := t.style.Number(v.String())
	if errors.Is(err, cell.ErrNotNumber) {
		err = fmt.Errorf("%s is not a number; write it plainly, or leave a gap empty", cell.Quote(v.String()))
	}
	if err != nil {
		return 0, t.Errorf(row, column, "%w", err)
	}
	return x, nil
}

// Errorf returns an error of bad input that names a cell's file, row and column.
func (t *Table) Errorf(row, column int, format string, args ...any) error {
	return fault.Badf("%s, column %q: %w", t.positions[row], t.columns[column], fmt.Errorf(format, args...))
}

package data

import (
	"errors"
	"fmt"
	"strings"

	"pluralrm/internal/cell"
	"pluralrm/internal/fault"
)

// position is where a row stands. Rows and lines are counted from 1.
type position struct {
	file      string
	row, line int
}

func (p position) String() string {
	if p.line > 0 && p.line != p.row {
		return fmt.Sprintf("%s, row %d (line %d)", p.file, p.row, p.line)
	}
	return fmt.Sprintf("%s, row %d", p.file, p.row)
}

func (f *file) position(row int) position {
	p := position{file: f.Name, row: f.before + row + 1}
	if f.steps != nil {
		p.row = f.expansion.before + f.pieces[row].row + 1
	}
	if f.chunk.Lines != nil {
		p.line = f.chunk.Lines[row]
	}
	return p
}

// moveTo makes a row of the chunk the current one. It starts with a fault if it could not be split into cells.
func (f *file) moveTo(row int) {
	if f.row, f.fault = row, nil; f.chunk.Errs != nil && f.chunk.Errs[row] != nil {
		f.fault = fault.Badf("%s: %w", f.position(row), f.chunk.Errs[row])
	}
}

// admitted moves to each of the chunk's rows that Options.Where admits.
func (f *file) admitted(yield func(row int) bool) {
	for row := range f.chunk.Rows {
		if f.moveTo(row); f.admits() && !yield(row) {
			return
		}
	}
}

// eachRow calls do at every such row of the file, up to the first with a fault.
func (f *file) eachRow(do func()) error {
	for f.err == nil {
		if err := f.next(batchRows); err != nil {
			return unlessEOF(err)
		}
		for range f.admitted {
			if f.fault == nil {
				do()
			}
			if f.fault != nil {
				return f.fault
			}
		}
	}
	return f.err
}

// bad places a fault in a cell of the current chunk.
func (f *file) bad(row int, columns field, err error) error {
	if len(columns) > 2 {
		return fault.Badf("%s, columns %q to %q: %w", f.position(row), f.columns[columns[0]], f.columns[columns[len(columns)-1]], err)
	}
	return fault.Badf("%s, column %q: %w", f.position(row), strings.Join(f.names(columns), "+"), err)
}

// reject records a fault in the current row, unless it has one. Reading goes on with zero values.
func (f *file) reject(err error) {
	if f.fault == nil {
		f.fault = f.in.about(err)
	}
}

// check rejects the row for an error in some columns, and reports whether there was none.
func (f *file) check(columns field, err error) (ok bool) {
	if err != nil {
		f.reject(f.bad(f.row, columns, err))
	}
	return err == nil
}

func (f *file) rejectf(columns field, format string, args ...any) {
	f.check(columns, fmt.Errorf(format, args...))
}

func (f *file) value(column int) cell.Value { return f.valueAt(column, f.row) }

func (f *file) valueAt(column, row int) cell.Value {
	if column >= f.stored {
		return f.derivedValue(f.derived[column-f.stored], row)
	}
	if f.in.attribute != "" { // the next attribute may well read it too
		return f.pruned(f.cell(column, row).value, column)
	} else if f.prunes != nil {
		return f.pruned(f.chunk.Columns[column].Value(row), column)
	}
	return f.chunk.Columns[column].Value(row)
}

func (s *sheet) cell(column, row int) *memo {
	m := &s.last[column]
	if m.row != row+1 {
		*m = memo{row: row + 1, value: s.chunk.Columns[column].Value(row)}
	}
	return m
}

// openedCell returns a stored cell, as a list or a record if its text spells one.
func (s *sheet) openedCell(column, row int) cell.Value {
	m := s.cell(column, row)
	if m.opened.Kind == cell.Null {
		m.opened = opened(m.value)
	}
	return m.opened
}

// A memo holds the cell that was read last, for the next path or attribute that needs it.
type memo struct {
	row           int // counted from 1, or 0 for none
	value, opened cell.Value
}

// text returns the text of a field, with a line break between its columns.
func (f *file) text(columns field) (text string) {
	for i, c := range columns {
		v := f.value(c)
		if v.Kind == cell.Invalid {
			f.check(field{c}, errors.New(v.S))
			return ""
		}
		if i > 0 {
			text += "\n"
		}
		text += v.String()
	}
	return text
}

// id returns the ID in a field, which is zero if all its cells are empty.
func (f *file) id(columns field) ID {
	var keys []string
	for k, c := range columns {
		id, err := idOf(f.value(c))
		if !f.check(columns[k:k+1], err) || len(columns) == 1 {
			return id
		}
		keys = append(keys, id.Key())
	}
	return TextID(compound(keys))
}

// needID is id for a field that must not be empty.
func (f *file) needID(columns field) ID {
	id := f.id(columns)
	if id == (ID{}) {
		f.rejectf(columns, "the id is empty; fill it in or drop the row")
	}
	return id
}

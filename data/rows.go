package data

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"
)

// A Row is one of a table that is read apart from any data, such as a jury. Its
// columns are found as the standard ones are, whatever their letter case.
type Row struct {
	file    *file
	row     int
	columns map[string]field
}

// EachRow calls do for each row of a table, of which it reads the named columns.
// Of o it takes the encoding, the standard input and the ways to warn.
func (o Options) EachRow(ctx context.Context, path string, names []string, do func(Row) error) error {
	f, err := openSide(ctx, path, o, names)
	if err != nil {
		return err
	}
	defer f.Close()
	columns := map[string]field{}
	for _, name := range names {
		columns[name] = f.read(f.named(name))
	}
	if f.err != nil {
		return f.err
	}
	return cmp.Or(f.eachRow(func(row int) error { return do(Row{f, row, columns}) }), f.in.refusal)
}

// Columns names all that the table has.
func (r Row) Columns() []string { return r.file.columns }

// Has reports whether the table has a column.
func (r Row) Has(name string) bool { return r.columns[name] != nil }

// Position counts the table's rows from 1.
func (r Row) Position() int { return r.file.position(r.row).row }

// Text returns a cell without the space around it. It is empty if there is no such column.
func (r Row) Text(name string) string {
	if !r.Has(name) {
		return ""
	}
	return strings.Clone(strings.TrimSpace(r.file.value(r.columns[name][0], r.row).String()))
}

// ID returns a cell as an id.
func (r Row) ID(name string) (ID, error) { return r.file.id(r.columns[name], r.row) }

// Number returns NaN for a cell that holds no finite number, or if there is no such column.
func (r Row) Number(name string) float64 {
	if !r.Has(name) {
		return math.NaN()
	}
	return r.file.number(r.columns[name], r.row)
}

func (f *file) number(column field, row int) float64 {
	x, err := f.in.scale.lookUp(f.value(column[0], row), f.Header().Style)
	if err != nil || math.IsInf(x, 0) {
		return math.NaN()
	}
	return x
}

// Badf returns an error that names the file, the row and a column. If there is no such column, it says so instead.
func (r Row) Badf(name, fix, format string, args ...any) error {
	if !r.Has(name) {
		r.file.lacks(name, "keep that column, or "+fix)
		return r.file.err
	}
	return r.file.bad(r.row, r.columns[name], fmt.Errorf(format, args...))
}

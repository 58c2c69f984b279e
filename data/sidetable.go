package data

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"pluralrm/data/internal/source"
	"pluralrm/internal/cell"
	"pluralrm/internal/fault"
	"pluralrm/internal/seq"
)

// A Row is one of a small table that is read apart from any data, such as a jury. Its
// columns are found as the standard ones are, whatever their letter case.
type Row struct {
	file  *file
	at    position
	cells []cell.Value
}

// EachRow calls do for each row of such a table, in any format that [Load] reads. The
// sought columns help to find a header that stands under a title. Of o it takes the
// encoding, the standard input and the ways to warn.
func (o Options) EachRow(ctx context.Context, path string, sought []string, do func(Row) error) error {
	in, err := newInput(ctx, Options{Encoding: o.Encoding, Stdin: o.Stdin, Note: o.Note, Warn: o.Warn, Strict: o.Strict})
	if err != nil {
		return err
	}
	clear(in.known) // the standard names mean nothing here
	for _, name := range sought {
		in.known[cell.Fold(name)] = true
	}
	f, err := in.open(path, "")
	if err != nil {
		return err
	}
	defer f.Close()
	for _, name := range sought {
		f.named(name) // refuses a name that two columns have
	}
	all := f.read(seq.Indices(f.stored))
	return cmp.Or(f.eachRow(func() { f.reject(do(Row{f, f.position(f.row), seq.Map(all, f.value)})) }), in.refusal)
}

// Rows returns all the rows that EachRow would give, of which there must be some.
func (o Options) Rows(ctx context.Context, path string, sought ...string) (rows []Row, err error) {
	err = o.EachRow(ctx, path, sought, func(r Row) error {
		rows = append(rows, r)
		return nil
	})
	if err == nil && rows == nil {
		err = fault.Badf("%s has no rows", source.Name(path))
	}
	return rows, err
}

func (r Row) column(name string) field {
	if _, known := r.file.plays[name]; !known {
		r.file.plays[name] = r.file.named(name)
	}
	return r.file.plays[name]
}

func (r Row) cell(name string) cell.Value {
	if found := r.column(name); found != nil {
		return r.cells[found[0]]
	}
	return cell.Value{}
}

// Columns names all that the table has.
func (r Row) Columns() []string { return r.file.columns }

// Has reports whether the table has a column.
func (r Row) Has(name string) bool { return r.column(name) != nil }

// Position counts the table's rows from 1.
func (r Row) Position() int { return r.at.row }

// Text returns a cell as [ID.Key] would spell it. It is empty if there is no such column.
func (r Row) Text(name string) string { return joinKey(r.cell(name).String()) }

// ID returns a cell as an id.
func (r Row) ID(name string) (ID, error) {
	id, err := idOf(r.cell(name))
	if err != nil {
		err = r.Badf(name, "", "%w", err)
	}
	return id, err
}

// Parse returns a cell's number, however it is written. It is NaN for a gap, and with an error.
func (r Row) Parse(name string) (float64, error) {
	v, style := r.cell(name), r.file.Header().Style
	x, err := plainScale.lookUp(v, style)
	if err == nil {
		return x, nil
	}
	_, err = v.Number(style)
	return math.NaN(), r.Badf(name, "", "%w", cmp.Or(err, fmt.Errorf("%s is too large, or a date; leave a gap empty", cell.Quote(v.String()))))
}

// Number is Parse without the error.
func (r Row) Number(name string) float64 {
	x, _ := r.Parse(name)
	return x
}

// Badf returns an error that names the file, the row and a column. If there is no such column, it says so instead.
func (r Row) Badf(name, fix, format string, args ...any) error {
	if !r.Has(name) {
		return r.file.noColumn(name, "keep that column, or "+fix)
	}
	return fault.Badf("%s, column %q: %w", r.at, r.file.columns[r.column(name)[0]], fmt.Errorf(format, args...))
}

package data

import (
	"slices"

	"pluralrm/data/internal/source"
	"pluralrm/data/internal/tabular"
	"pluralrm/internal/cell"
	"pluralrm/internal/seq"
	"pluralrm/internal/table"
)

// file is an open table as some options see it, with the means to find its
// columns by name and to say where in it a fault lies.
type file struct {
	*sheet
	in              *input
	filters, prunes []filter         // on rows, and on the elements of lists
	plays           map[string]field // the standard parts that the expansion's columns play

	views  []*file          // the same sheet as each attribute sees it
	routes map[string][]int // see rated
	keys   field            // the columns by which rows differ in their attributes
}

// sheet is what the views of a file share, so that it is read once.
type sheet struct {
	*source.File
	path    string
	columns []string // those that are stored, and then those that are derived
	stored  int
	derived []*derived
	use     []tabular.Use
	err     error // the first fault in finding columns

	labelled map[int]any // see classLabels
	expansion
	chunk  *tabular.Chunk
	before int    // rows before the chunk
	last   []memo // by stored column
	row    int    // of the chunk, which the methods of row.go read
	fault  error  // the first in that row
}

func (in *input) open(path, sheetName string) (*file, error) {
	f := &file{in: in, sheet: &sheet{path: path}}
	hints := tabular.Hints{
		Known: in.seeks, HeaderLine: in.headerLine, IsText: in.holdsText, Sheet: sheetName, Encoding: in.encoding,
		Filters: func(name string) bool {
			return slices.ContainsFunc(in.conditions, func(c *condition) bool { return cell.Fold(in.column(c.column)) == cell.Fold(name) })
		},
		Note:        func(text string) { in.notef("%s: %s", source.Name(path), text) },
		Interrupted: in.ctx.Err,
	}
	if _, ok := in.fileNames[path]; !ok {
		in.nameFiles([]string{path})
	}
	var err error
	if f.File, err = source.Open(in.ctx, path, in.Stdin, in.archives, hints); err != nil {
		return nil, err
	}
	f.columns, f.changed, f.plays = slices.Clone(f.Header().Columns), map[int]bool{}, map[string]field{}
	in.used["--split"] = in.used["--split"] || f.Header().Sheet == in.Split
	f.use, f.stored = make([]tabular.Use, len(f.columns)), len(f.columns)
	f.labelled = classLabels(f.Header())
	f.fallBack()
	for _, own := range in.attributes {
		f.views = append(f.views, &file{sheet: f.sheet, in: own, plays: f.plays})
		f.views[own.index].fallBack()
	}
	f.findExploded()
	f.findResponses()
	f.findFilters()
	f.findRoutes()
	return f, nil
}

func (f *file) storedColumns() []string { return f.columns[:f.stored] }

// next moves to the next chunk, of at most limit rows.
func (f *file) next(limit int) (err error) {
	if f.chunk != nil {
		f.before += f.chunk.Rows
	}
	use := f.use
	if f.derived != nil {
		use = slices.Clone(use[:f.stored])
	}
	for k, d := range f.derived {
		if d.source >= 0 && f.use[f.stored+k] != tabular.Skip {
			use[d.source] = tabular.Cells
		}
	}
	f.last = append(f.last[:0], make([]memo, f.stored)...)
	f.chunk, err = f.nextStored(limit, use)
	return err
}

// column returns a column of the current chunk.
func (f *file) column(c int) tabular.Column {
	if c >= f.stored {
		return tabular.Column{Value: func(row int) cell.Value { return f.valueAt(c, row) }}
	}
	return f.chunk.Columns[c]
}

// keep copies columns of the current chunk for the output.
func (f *file) keep(columns field) []table.Column {
	return seq.Map(columns, func(c int) table.Column { return f.column(c).Keep(f.columns[c], f.chunk.Rows) })
}

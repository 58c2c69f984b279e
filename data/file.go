package data

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"pluralrm/data/internal/source"
	"pluralrm/data/internal/tabular"
	"pluralrm/internal/cell"
	"pluralrm/internal/fault"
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
	routes map[string][]int // see attributesOf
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
}

// A memo holds the cell that was read last, for the next path or attribute that needs it.
type memo struct {
	row           int // counted from 1, or 0 for none
	value, opened cell.Value
}

// field is the columns that play one part: none, one, or several to be joined.
type field []int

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
		return tabular.Column{Value: func(row int) cell.Value { return f.value(c, row) }}
	}
	return f.chunk.Columns[c]
}

// eachRow calls do for every row that Options.Where admits, with its index in the current chunk.
func (f *file) eachRow(do func(row int) error) error {
	for {
		if err := f.next(batchRows); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for row := range f.chunk.Rows {
			if err := f.rowErr(row); err != nil {
				return err
			}
			if !f.admits(row) {
				continue
			}
			if err := do(row); err != nil {
				return err
			}
		}
	}
}

// rowErr says why a row of a text file could not be split into cells.
func (f *file) rowErr(row int) error {
	if f.chunk.Errs == nil || f.chunk.Errs[row] == nil {
		return nil
	}
	return fault.Badf("%s: %w", f.position(row), f.chunk.Errs[row])
}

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

// bad places a fault in a cell of the current chunk.
func (f *file) bad(row int, columns field, err error) error {
	if len(columns) > 2 {
		return fault.Badf("%s, columns %q to %q: %w", f.position(row), f.columns[columns[0]], f.columns[columns[len(columns)-1]], err)
	}
	return fault.Badf("%s, column %q: %w", f.position(row), strings.Join(f.names(columns), "+"), err)
}

func (f *file) names(columns field) []string { return seq.Pick(f.columns, columns) }

func (f *file) fail(err error) { f.err = cmp.Or(f.err, f.in.about(err)) }

// lacks records that a column is missing.
func (f *file) lacks(name, mend string) {
	f.fail(fault.Badf("%s has no column %q; its columns are %s; %s", f.Name, name, listed(f.storedColumns()), mend))
}

// named finds a column by its exact name, or else by its folded name.
func (f *file) named(name string) field {
	var exact, alike field
	folded := cell.Fold(name)
	for i, column := range f.storedColumns() {
		if column == name {
			exact = append(exact, i)
		} else if cell.Fold(column) == folded {
			alike = append(alike, i)
		}
	}
	if exact == nil {
		exact = alike
	}
	if len(exact) > 1 {
		f.fail(fault.Badf("%s has several columns that could be %q: %s; rename all but one", f.Name, name, listed(f.names(exact))))
		return exact[:1]
	}
	return exact
}

// matching finds the columns of a name with wildcards, or of a path.
func (f *file) matching(pattern string) field {
	found := f.named(pattern)
	if found == nil && strings.ContainsAny(pattern, "*?[") {
		found = seq.Where(f.stored, func(c int) bool { return f.columns[c] != "" && matches(pattern, f.columns[c]) })
	}
	if found == nil && !strings.ContainsAny(pattern, "*?+") {
		return f.derive(pattern)
	}
	return found
}

// matchingAll finds the columns of a flag's patterns, but for those that play another part.
func (f *file) matchingAll(patterns []string, flag string) (found field) {
	others := slices.Concat(f.find(colID), f.find(colPromptID), f.find(colPrompt), f.find(colResponse), f.find(colEmbedding),
		f.find(colAnnotator), f.find(colGroup), f.mappedTo(colTotal))
	for _, name := range f.in.GroupBy {
		others = append(others, f.named(name)...)
	}
	for _, pattern := range patterns {
		columns := slices.DeleteFunc(f.matching(pattern), func(c int) bool { return slices.Contains(others, c) })
		if len(columns) == 0 {
			f.lacks(pattern, "correct "+flag)
		}
		found = append(found, columns...)
	}
	slices.Sort(found)
	if found = slices.Compact(found); f.err == nil && flag != "--counts" {
		f.in.notef("%s matches %s: %s", flag, count(len(found), "column"), listed(f.names(found)))
	}
	return found
}

// described finds the columns that the right side of --column describes.
func (f *file) described(spec string) field {
	if c := slices.Index(f.columns, spec); c >= f.stored {
		return field{c}
	}
	if found := f.matching(spec); found != nil || !strings.Contains(spec, "+") {
		return found
	}
	var found field
	for part := range strings.SplitSeq(spec, "+") {
		columns := f.matching(part)
		if columns == nil {
			return nil
		}
		found = append(found, columns...)
	}
	if slices.ContainsFunc(found, func(c int) bool { return !f.isPath(c) }) {
		return found
	}
	return f.add(&derived{name: spec, source: -1, path: "[]", parts: f.read(found)})
}

// played returns the column in which the expansion puts a standard part, or nil.
func (f *file) played(name string) field {
	if name == colScore || name == colScores {
		return f.plays[f.in.scoresName()]
	}
	return f.plays[name]
}

// mappedTo finds the columns that Options.Columns gives for a standard name.
func (f *file) mappedTo(name string) field {
	spec, ok := f.in.Columns[name]
	if filled := f.played(name); filled != nil || !ok {
		f.in.mapped[f.in.mapping(name)] = f.in.mapped[f.in.mapping(name)] || filled != nil
		return filled
	} else if spec == "" || spec == columnName { // neither is a column of the file
		f.in.mapped[f.in.mapping(name)] = true
		return nil
	}
	found := f.described(spec)
	if found != nil {
		f.in.mapped[f.in.mapping(name)] = true
	}
	return found
}

// find returns the columns that play a standard part. A mapping that does not
// fit this file may be meant for another, so the standard name then holds.
func (f *file) find(name string, aliases ...string) field {
	if found := f.mappedTo(name); found != nil {
		return found
	}
	for _, candidate := range append([]string{name}, aliases...) {
		if found := f.named(candidate); found != nil && !f.claimed(found[0]) {
			return found
		}
	}
	return nil
}

// claimed reports whether the user gave a column's scores or text another
// part, as --column response=prompt does. Ids serve in several parts at once.
func (f *file) claimed(column int) bool {
	return slices.ContainsFunc([]string{colResponse, colScores, colScore, colEmbedding}, func(name string) bool {
		spec, ok := f.in.Columns[name]
		return ok && slices.Equal(f.named(spec), field{column})
	})
}

// findHere is find for a part that no other file can play.
func (f *file) findHere(name string, aliases ...string) field {
	if spec, ok := f.in.Columns[name]; ok && spec == "" {
		return f.mappedTo(name)
	} else if ok && f.mappedTo(name) == nil {
		f.lacks(spec, "correct --column "+name+"="+spec)
	}
	return f.find(name, aliases...)
}

// need is find for a part that must be there.
func (f *file) need(name string, aliases ...string) field {
	found := f.find(name, aliases...)
	if found == nil {
		f.lacks(f.in.column(name), "name the right one with --column "+name+"=NAME")
	}
	return found
}

// column returns the name under which a standard column is sought.
func (in *input) column(name string) string {
	if spec, ok := in.Columns[name]; ok {
		return spec
	}
	return name
}

// read marks columns as wanted, and returns them.
func (f *file) read(columns field) field {
	for _, c := range columns {
		f.use[c] = tabular.Cells
	}
	return columns
}

// findKept finds the columns of Options.Keep.
func (f *file) findKept() (kept field) {
	for _, name := range f.in.Keep {
		columns := f.read(f.matching(name))
		if kept = append(kept, columns...); columns == nil {
			f.lacks(name, "correct --keep")
		}
	}
	return kept
}

// keep copies columns of the current chunk for the output.
func (f *file) keep(columns field) []table.Column {
	return seq.Map(columns, func(c int) table.Column { return f.column(c).Keep(f.columns[c], f.chunk.Rows) })
}

func (f *file) value(column, row int) cell.Value {
	if column >= f.stored {
		return f.derivedValue(f.derived[column-f.stored], row)
	}
	return f.pruned(f.cell(column, row).value, column)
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

// text returns the text of a field, with a line break between its columns.
func (f *file) text(columns field, row int) (string, error) {
	var text string
	for i, c := range columns {
		v := f.value(c, row)
		if v.Kind == cell.Invalid {
			return "", f.bad(row, field{c}, errors.New(v.S))
		}
		if i > 0 {
			text += "\n"
		}
		text += v.String()
	}
	return text, nil
}

// id returns the ID in a field, which is zero if all its cells are empty.
func (f *file) id(columns field, row int) (ID, error) {
	var keys []string
	for _, c := range columns {
		id, err := idOf(f.value(c, row))
		if err != nil {
			return ID{}, f.bad(row, field{c}, err)
		}
		if len(columns) == 1 {
			return id, nil
		}
		keys = append(keys, id.Key())
	}
	return TextID(compound(keys)), nil
}

// needID is id for a field that must not be empty.
func (f *file) needID(columns field, row int) (ID, error) {
	id, err := f.id(columns, row)
	if err == nil && id == (ID{}) {
		err = f.bad(row, columns, errors.New("the id is empty; fill it in or drop the row"))
	}
	return id, err
}

var keyEscapes = strings.NewReplacer(`\`, `\\`, "+", `\+`)

// compound joins the parts of a key so that different parts give different keys.
func compound(keys []string) string {
	if !slices.ContainsFunc(keys, func(key string) bool { return key != "" }) {
		return ""
	}
	for i, key := range keys {
		keys[i] = keyEscapes.Replace(key)
	}
	return strings.Join(keys, "+")
}

func idOf(v cell.Value) (ID, error) {
	switch {
	case v.Absent():
		return ID{}, nil
	case v.Kind == cell.Int:
		return IntID(v.N), nil
	case v.Kind == cell.Float && math.Abs(v.F) >= 1<<53:
		return ID{}, fmt.Errorf("the id %g was saved as a floating-point number and has lost digits; save ids as text or integers", v.F)
	case v.Kind == cell.Float && v.F == math.Trunc(v.F):
		return IntID(int64(v.F)), nil
	case v.Kind == cell.Invalid:
		return ID{}, errors.New(v.S)
	case v.Kind == cell.List || v.Kind == cell.Record:
		return ID{}, fmt.Errorf("%s is neither text nor a number", cell.Quote(v.String()))
	}
	return TextID(v.String()), nil
}

package data

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"pluralrm/data/internal/tabular"
	"pluralrm/internal/cell"
	"pluralrm/internal/seq"
	"pluralrm/internal/table"
)

// An expansion turns each row that a file stores into several, step by step.
type expansion struct {
	steps   []func(piece) ([]piece, error)
	changed map[int]bool // the columns that steps fill
	sources field        // those that they read

	chunk        *tabular.Chunk
	next, before int     // the chunk's next row, and the rows before the chunk
	left, pieces []piece // those that wait, and those of the file's current chunk
}

// A piece is one of the rows that a stored row becomes.
type piece struct {
	row, place int                // in the chunk, and among the last step's pieces from 1
	cells      map[int]cell.Value // those that differ from the stored row's
	err        error
}

func (p piece) with(column int, v cell.Value) piece {
	p.cells = maps.Collect(maps.All(p.cells))
	p.cells[column] = v
	return p
}

// A ref is a stored column with a path into it, as a step reads it.
type ref struct {
	of         *file // whose conditions prune it
	column     int
	name, path string
}

// refs resolves columns for the steps, which come before derived columns.
func (f *file) refs(columns field) []ref {
	return seq.Map(f.partsOf(columns), func(c int) ref {
		r := ref{of: f, column: c, name: f.columns[c]}
		if c >= f.stored {
			r.column, r.path = f.derived[c-f.stored].source, f.derived[c-f.stored].path
		}
		if r.column >= 0 {
			f.sources = append(f.sources, r.column)
		}
		return r
	})
}

func (f *file) at(p piece, r ref) cell.Value {
	v, changed := p.cells[r.column]
	if r.column < 0 {
		return cell.TextValue(f.in.fileNames[f.path])
	} else if !changed && r.column < len(f.expansion.chunk.Columns) {
		v = f.expansion.chunk.Columns[r.column].Value(p.row)
	}
	v, _ = follow(cmp.Or(r.of, f).pruned(v, r.column), r.path)
	return v
}

// key joins what refs hold, as an id does.
func (f *file) key(p piece, refs []ref) string {
	keys := seq.Map(refs, func(r ref) string { return joinKey(f.at(p, r).String()) })
	if len(keys) == 1 {
		return keys[0]
	}
	return compound(keys)
}

// fill returns the column, new or not, in which steps put a standard part.
func (f *file) fill(name string) int {
	f.columns, f.derived = f.storedColumns(), nil // they are found again
	column := f.named(name)
	if column == nil {
		column, f.columns, f.stored = field{f.stored}, append(f.columns, name), f.stored+1
	}
	f.use = make([]tabular.Use, f.stored)
	f.changed[column[0]], f.plays[name] = true, column
	return column[0]
}

// nextStored returns the next rows of the columns that are not derived.
func (f *file) nextStored(limit int, use []tabular.Use) (*tabular.Chunk, error) {
	x := &f.expansion
	for len(x.left) == 0 && (x.chunk == nil || x.next == x.chunk.Rows) {
		if x.chunk != nil {
			x.before += x.chunk.Rows
		}
		chunk, err := f.readStored(limit, use)
		if err == nil && f.chunk == nil && x.steps == nil {
			f.findPairLists(chunk)
		}
		if x.chunk, x.next = nil, 0; err != nil || x.steps == nil {
			return chunk, err
		}
		x.chunk = chunk
	}
	for ; len(x.left) < limit && x.next < x.chunk.Rows; x.next++ {
		x.left = append(x.left, x.expand(x.next, x.steps)...)
	}
	x.pieces = x.left[:min(limit, len(x.left))]
	if x.left = x.left[len(x.pieces):]; len(x.pieces) == 0 {
		return f.nextStored(limit, use)
	}
	some := &tabular.Chunk{Rows: len(x.pieces), Bytes: x.chunk.Bytes * (1 + x.next - x.pieces[0].row) / x.chunk.Rows, Errs: seq.Map(x.pieces, func(p piece) error { return p.err })}
	for c := range f.stored {
		some.Columns = append(some.Columns, x.column(c, x.pieces))
	}
	if x.chunk.Lines != nil {
		some.Lines = seq.Map(x.pieces, func(p piece) int { return x.chunk.Lines[p.row] })
	}
	return some, nil
}

// readStored returns the next rows as the file has them.
func (f *file) readStored(limit int, use []tabular.Use) (*tabular.Chunk, error) {
	if f.steps != nil {
		use, limit = slices.Clone(use[:len(f.Header().Columns)]), batchRows
		for c := range use {
			if use[c] != tabular.Skip || slices.Contains(f.sources, c) {
				use[c] = tabular.Cells
			}
		}
	}
	chunk, err := f.Next(limit, use)
	for c, feature := range f.labelled {
		if err == nil && use[c] == tabular.Cells {
			value := chunk.Columns[c].Value
			chunk.Columns[c] = tabular.Column{Value: func(row int) cell.Value { return withoutUnlabelled(value(row), feature) }}
		}
	}
	return chunk, err
}

// expand takes a stored row through steps. A bad one stays one piece, with its error.
func (x *expansion) expand(row int, steps []func(piece) ([]piece, error)) []piece {
	all := []piece{{row: row}}
	if x.chunk.Errs != nil && x.chunk.Errs[row] != nil {
		return []piece{{row: row, err: x.chunk.Errs[row]}}
	}
	for _, step := range steps {
		var next []piece
		for _, p := range all {
			more, err := step(p)
			if err != nil {
				return []piece{{row: row, err: err}}
			}
			next = append(next, more...)
		}
		all = next
	}
	return all
}

// column shows a stored column piece by piece.
func (x *expansion) column(c int, pieces []piece) tabular.Column {
	if x.changed[c] {
		return tabular.Column{Value: func(row int) cell.Value { return pieces[row].cells[c] }}
	}
	stored, rows := x.chunk.Columns[c], x.chunk.Rows
	return tabular.Column{
		Value:   func(row int) cell.Value { return stored.Value(pieces[row].row) },
		Numbers: func(dst []float32, row int) ([]float32, int, error) { return stored.Vector(dst, pieces[row].row) },
		Copy: func(name string) table.Column {
			return new(stored.Keep(name, rows)).Pick(seq.Map(pieces, func(p piece) int { return p.row }))
		},
	}
}

// mostListedPairs bounds the pairs of one row.
const mostListedPairs = 10_000

// findPairLists looks in the first row for lists of chosen and rejected responses,
// as RewardBench 2 has them. Each chosen one then makes a row with each rejected one.
func (f *file) findPairLists(first *tabular.Chunk) {
	sides := map[int]int{} // by column: 0 for chosen
	for c, column := range f.storedColumns() {
		for side, part := range []string{colChosen, colRejected} {
			named := slices.IndexFunc([]string{f.in.column(part), part + "_embedding", "embedding_" + part}, func(name string) bool { return cell.Fold(name) == cell.Fold(column) })
			if named < 0 || f.use[c] == tabular.Skip || slices.ContainsFunc(first.Columns, func(column tabular.Column) bool { return column.Dense != nil }) {
				continue
			}
			// Neither chat messages nor one vector are such a list.
			if v := first.Columns[c].Value(0); v.Kind == cell.List && len(v.Items) > 0 && (v.Items[0].Kind == cell.List || v.Items[0].Kind == cell.Text && named == 0) {
				sides[c], f.changed[c], f.sources = side, true, append(f.sources, c)
			}
		}
	}
	if len(sides) == 0 {
		return
	}
	ids := f.refs(f.named(f.in.column(colID)))
	for _, id := range ids {
		f.changed[id.column] = true
	}
	f.steps = append(f.steps, func(p piece) (pairs []piece, err error) {
		lists, n := map[int]cell.Value{}, [2]int{1, 1}
		for c, side := range sides {
			lists[c] = f.at(p, ref{column: c})
			n[side] = max(n[side], len(lists[c].Items))
		}
		if n[0]*n[1] > mostListedPairs {
			return nil, fmt.Errorf("%d chosen and %d rejected responses in one row are beyond the limit of %d pairs", n[0], n[1], mostListedPairs)
		}
		for k := range n[0] * n[1] {
			pair, place := piece{row: p.row, cells: maps.Clone(lists)}, [2]int{k / n[1], k % n[1]}
			for c, list := range lists {
				if at := place[sides[c]]; list.Kind == cell.List && at < len(list.Items) {
					pair.cells[c] = list.Items[at]
				} else if list.Kind == cell.List {
					pair.cells[c] = cell.Invalidf("the list has %d elements, where %d or more are needed", len(list.Items), at+1)
				}
			}
			if key := f.key(p, ids); key != "" {
				pair.cells[ids[0].column] = cell.TextValue(fmt.Sprintf("%s/%d-%d", key, place[0]+1, place[1]+1))
			}
			pairs = append(pairs, pair)
		}
		return pairs, nil
	})
}

package data

import (
	"fmt"
	"slices"

	"pluralrm/data/internal/cell"
	"pluralrm/data/internal/sink"
	"pluralrm/internal/base/fault"
	"pluralrm/internal/base/seq"
	"pluralrm/internal/base/table"
)

// pairLists turns each row with lists of chosen and rejected responses, as
// RewardBench 2 has them, into a row for each chosen one with each rejected one.
type pairLists struct {
	f     *file
	sides map[int]int // of the columns that hold such lists: 0 for chosen
	id    field
	chunk *cell.Chunk
	left  []listedPair // of the chunk's pairs
}

type listedPair struct {
	row   int
	place [2]int
}

// mostListedPairs bounds the pairs of one row.
const mostListedPairs = 10_000

// isResponseList tells a list of texts or of vectors from chat messages and from one vector.
func isResponseList(v cell.Value, ofVectors bool) bool {
	return v.Kind == cell.List && len(v.Items) > 0 && (v.Items[0].Kind == cell.List || v.Items[0].Kind == cell.Text && !ofVectors)
}

// findPairLists looks at the first row. It returns nil for any other layout.
func findPairLists(f *file, first *cell.Chunk) *pairLists {
	if slices.ContainsFunc(first.Dense, func(d *cell.Dense) bool { return d != nil }) {
		return nil
	}
	l := &pairLists{f: f, sides: map[int]int{}}
	for c, column := range f.storedColumns() {
		for side, part := range []string{colChosen, colRejected} {
			named := slices.IndexFunc([]string{f.in.column(part), part + "_embedding", "embedding_" + part}, func(name string) bool { return cell.Fold(name) == cell.Fold(column) })
			if named >= 0 && f.use[c] != cell.Skip && first.Columns[c] != nil && isResponseList(first.Columns[c].Value(0), named > 0) {
				l.sides[c] = side
			}
		}
	}
	if len(l.sides) == 0 {
		return nil
	}
	l.id = f.named(f.in.column(colID))
	return l
}

// nextStored returns the next rows of the columns that the file stores.
func (f *file) nextStored(limit int, use []cell.Use) (*cell.Chunk, error) {
	for f.lists == nil || len(f.lists.left) == 0 {
		chunk, err := f.Next(limit, use)
		if err == nil && f.chunk == nil {
			f.lists = findPairLists(f, chunk)
		}
		if err != nil || f.lists == nil {
			return chunk, err
		}
		if err := f.lists.expand(chunk); err != nil {
			return nil, err
		}
	}
	l := f.lists
	pairs := l.left[:min(limit, len(l.left))]
	l.left = l.left[len(pairs):]
	some := &cell.Chunk{Rows: len(pairs), Bytes: l.chunk.Bytes, Columns: make([]cell.Column, f.stored)}
	for c, column := range l.chunk.Columns[:f.stored] {
		if column != nil {
			some.Columns[c] = listedColumn{l, c, pairs}
		}
	}
	for _, p := range pairs {
		if l.chunk.Lines != nil {
			some.Lines = append(some.Lines, l.chunk.Lines[p.row])
		}
		if l.chunk.Errs != nil {
			some.Errs = append(some.Errs, l.chunk.Errs[p.row])
		}
	}
	return some, nil
}

func (l *pairLists) expand(chunk *cell.Chunk) error {
	l.chunk = chunk
	for row := range chunk.Rows {
		counts := [2]int{1, 1}
		for c, side := range l.sides {
			if chunk.Columns[c] != nil && (chunk.Errs == nil || chunk.Errs[row] == nil) {
				counts[side] = max(counts[side], len(chunk.Columns[c].Value(row).Items))
			}
		}
		if counts[0]*counts[1] > mostListedPairs {
			return fault.Badf("%s: %d chosen and %d rejected responses in one row are beyond the limit of %d pairs", l.f.Name, counts[0], counts[1], mostListedPairs)
		}
		for k := range counts[0] * counts[1] {
			l.left = append(l.left, listedPair{row, [2]int{k / counts[1], k % counts[1]}})
		}
	}
	return nil
}

// listedColumn is a stored column, seen pair by pair. It implements [cell.Column].
type listedColumn struct {
	*pairLists
	column int
	pairs  []listedPair
}

func (c listedColumn) Value(row int) cell.Value {
	p := c.pairs[row]
	v := c.chunk.Columns[c.column].Value(p.row)
	side, listed := c.sides[c.column]
	switch {
	case listed && v.Kind == cell.List && p.place[side] < len(v.Items):
		return v.Items[p.place[side]]
	case listed && v.Kind == cell.List:
		return cell.Invalidf("the list has %d elements, where %d or more are needed", len(v.Items), p.place[side]+1)
	case slices.Contains(c.id, c.column) && !v.Absent():
		return cell.TextValue(fmt.Sprintf("%s/%d-%d", v.String(), p.place[0]+1, p.place[1]+1))
	}
	return v
}

func (c listedColumn) Vector(dst []float32, row int) ([]float32, int, error) {
	return c.Value(row).Vector(dst)
}

func (c listedColumn) Keep(name string) (table.Column, error) {
	if _, listed := c.sides[c.column]; listed || slices.Contains(c.id, c.column) {
		return sink.KeepJSON(name, cell.JSON(c, len(c.pairs))), nil
	}
	all, err := c.chunk.Columns[c.column].Keep(name)
	if err != nil {
		return all, err
	}
	return all.Pick(seq.Map(c.pairs, func(p listedPair) int { return p.row })), nil
}

package ipcfile

import (
	"errors"
	"fmt"
	"slices"

	"github.com/google/uuid"

	"pluralrm/data/internal/tabular"
	"pluralrm/internal/cell"
	"pluralrm/internal/seq"
	"pluralrm/internal/table"
)

// An appender appends the cell of a row, as [table.CutCount] describes it.
type appender func(dst []byte, row int64) []byte

func (n *node) size() (bytes int64) {
	for i := range n.buffers {
		bytes += n.buffers[i].size()
	}
	for _, child := range n.children {
		bytes += child.size()
	}
	return bytes
}

func (n *node) check(lo, hi int64) {
	if n.typ == nil {
		fail(errors.New("its type is not supported; cast the column to int64, float64 or text"))
	} else if lo < 0 || lo > hi || hi > n.length || hi-lo > tabular.MaxPiece {
		damaged("a list points outside its values")
	}
}

func checkSize(bytes int) {
	if bytes > tabular.MaxPiece {
		fail(fmt.Errorf("a few rows are beyond the limit of %d bytes", tabular.MaxPiece))
	}
}

// cells returns the rows from lo up to hi.
func (n *node) cells(lo, hi int64) []string {
	if n.check(lo, hi); n.kind == kindDictionary {
		return n.lookUp(lo, hi) // one copy serves every row
	}
	appendRow := n.window(lo, hi)
	return tabular.Gather(n.typ, int(hi-lo), func(dst []byte, k int) []byte { return appendRow(dst, lo+int64(k)) })
}

// window reads the bytes of the rows from lo up to hi.
func (n *node) window(lo, hi int64) appender {
	if n.check(lo, hi); n.kind == kindNull || lo == hi {
		return func(dst []byte, _ int64) []byte { return append(dst, table.NullCell) }
	}
	value, valid := n.values(lo, hi), n.valid(lo, hi)
	if n.nulls == 0 {
		return value
	}
	return func(dst []byte, row int64) []byte {
		if !valid(row) {
			return append(dst, table.NullCell)
		}
		return value(dst, row)
	}
}

func (n *node) valid(lo, hi int64) func(row int64) bool {
	if n.nulls == 0 {
		return func(int64) bool { return true }
	}
	bit := n.bits(0, lo, hi)
	return func(row int64) bool { return bit(row) == 1 }
}

func (n *node) bits(buffer int, lo, hi int64) func(row int64) byte {
	bitmap := n.buffers[buffer].read(lo/8, (hi+7)/8-lo/8, false)
	return func(row int64) byte { return bitmap[row/8-lo/8] >> (row % 8) & 1 }
}

// integers returns the offsets, sizes or indices from lo up to hi.
func (n *node) integers(buffer int, lo, hi int64) []int64 {
	src := n.buffers[buffer].read(lo*n.width, (hi-lo)*n.width, false)
	return seq.Of(int(hi-lo), func(k int) int64 { return unsigned(src[int64(k)*n.width:][:n.width]) })
}

// offsets returns where the rows from lo to hi start, and where the last ends.
func (n *node) offsets(lo, hi int64) []int64 {
	offsets := n.integers(1, lo, hi+1)
	if offsets[0] < 0 || !slices.IsSorted(offsets) {
		damaged("a column's offsets run backwards")
	}
	return offsets
}

// values is window for rows that are not null.
func (n *node) values(lo, hi int64) appender {
	switch n.kind {
	case kindDictionary:
		cells := n.lookUp(lo, hi)
		return func(dst []byte, row int64) []byte { return append(dst, cells[row-lo]...) }
	case kindBool:
		bit := n.bits(1, lo, hi)
		return func(dst []byte, row int64) []byte { return append(table.AppendCount(dst, 1), bit(row)) }
	case kindText, kindBinary, kindLargeText, kindLargeBinary:
		at := n.offsets(lo, hi)
		texts := n.buffers[2].read(at[0], at[hi-lo]-at[0], true)
		return func(dst []byte, row int64) []byte {
			return table.AppendCell(dst, texts[at[row-lo]-at[0]:at[row-lo+1]-at[0]])
		}
	case kindTextView, kindBinaryView:
		return n.textViews(lo, hi)
	case kindStruct:
		fields := seq.Map(n.children, func(child *node) appender { return child.window(lo, hi) })
		return func(dst []byte, row int64) []byte {
			dst = table.AppendCount(dst, len(fields))
			for _, field := range fields {
				dst = field(dst, row)
			}
			return dst
		}
	case kindList, kindLargeList, kindMap:
		at := n.offsets(lo, hi)
		element := n.children[0].window(at[0], at[hi-lo])
		return func(dst []byte, row int64) []byte { return appendList(dst, element, at[row-lo], at[row-lo+1]) }
	case kindFixedList:
		element := n.children[0].window(lo*n.width, hi*n.width)
		return func(dst []byte, row int64) []byte { return appendList(dst, element, row*n.width, (row+1)*n.width) }
	case kindListView, kindLargeListView: // whose lists may lie anywhere
		starts, sizes := n.integers(1, lo, hi), n.integers(2, lo, hi)
		return func(dst []byte, row int64) []byte {
			start, end := starts[row-lo], starts[row-lo]+sizes[row-lo]
			return appendList(dst, n.children[0].window(start, end), start, end)
		}
	}
	values := n.buffers[1].read(lo*n.width, (hi-lo)*n.width, true)
	return func(dst []byte, row int64) []byte {
		raw := values[(row-lo)*n.width:][:n.width]
		if n.uuid {
			return table.AppendCell(dst, uuid.UUID(raw).String())
		}
		return table.AppendCell(dst, raw)
	}
}

func appendList(dst []byte, element appender, start, end int64) []byte {
	dst = table.AppendCount(dst, int(end-start))
	for i := start; i < end; i++ {
		dst = element(dst, i)
		checkSize(len(dst))
	}
	return dst
}

func (n *node) lookUp(lo, hi int64) []string {
	indices, valid, d := n.integers(1, lo, hi), n.valid(lo, hi), n.dictionary
	return seq.Of(len(indices), func(k int) string {
		switch {
		case !valid(lo + int64(k)):
			return string(rune(table.NullCell))
		case d.err != nil:
			fail(d.err)
		case uint64(indices[k]) >= uint64(len(d.cells)):
			damaged("an index points outside its dictionary")
		}
		return d.cells[indices[k]]
	})
}

func (n *node) textViews(lo, hi int64) appender {
	const viewSize, inline = 16, 12
	views := n.buffers[1].read(lo*viewSize, (hi-lo)*viewSize, false)
	return func(dst []byte, row int64) []byte {
		view := views[(row-lo)*viewSize:]
		size, buffer := unsigned(view[:4]), 2+int(unsigned(view[8:12]))
		if size <= inline {
			return table.AppendCell(dst, view[4:4+size])
		} else if buffer >= len(n.buffers) {
			damaged("a text points outside its column")
		}
		return table.AppendCell(dst, n.buffers[buffer].read(unsigned(view[12:16]), size, false))
	}
}

// dense returns rows lo up to hi unread, if they are lists of one shape without
// nulls, and otherwise nil.
func (n *node) dense(lo, hi int64, shape []int) *tabular.Dense {
	n.check(lo, hi)
	format, numeric := tabular.Format(n.typ)
	if lo == hi || !slices.Contains([]int{kindInt, kindFloat, kindFixedList, kindList, kindLargeList}, n.kind) || len(n.children) == 0 && !numeric {
		return nil
	}
	for row, valid := lo, n.valid(lo, hi); n.nulls != 0 && row < hi; row++ {
		if !valid(row) {
			return nil
		}
	}
	switch {
	case numeric:
		width := 1
		for _, length := range shape {
			width *= length
		}
		return &tabular.Dense{Parts: cell.Parts(shape), Width: width, Format: format, From: n.buffers[1].span(lo*n.width, (hi-lo)*n.width, true)}
	case n.kind == kindFixedList:
		return n.children[0].dense(lo*n.width, hi*n.width, append(shape, int(n.width)))
	}
	at := n.offsets(lo, hi)
	for i := range at[1:] {
		if at[i+1]-at[i] != at[1]-at[0] {
			return nil
		}
	}
	return n.children[0].dense(at[0], at[hi-lo], append(shape, int(at[1]-at[0])))
}

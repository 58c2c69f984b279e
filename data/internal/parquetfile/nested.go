package parquetfile

import (
	"bytes"
	"errors"
	"slices"

	"pluralrm/data/internal/tabular"
	"pluralrm/internal/seq"
	"pluralrm/internal/table"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

// levels say which entries of a leaf belong to a node above it (Melnik et al.
// 2010). An entry starts one of the node's values if its repetition level is at
// most rep. The value is null if its definition level is below def.
type levels struct{ rep, def byte }

// node is a column or a part of one: a list or map, a struct, or a leaf.
type node struct {
	levels
	name        string
	typ         arrow.DataType
	list, isMap bool
	children    []*node
	leaves      []*leaf
}

// newNode describes c. With element set, its repetition is its parent's list.
func newNode(c *parquet.Column, at levels, element bool) *node {
	if c.Optional() {
		at.def++
	}
	n := &node{levels: at, name: c.Name()}
	inner, within := c.Columns(), levels{at.rep + 1, at.def + 1}
	_, isList := logical(c).(*format.ListType)
	_, isMap := logical(c).(*format.MapType)
	switch {
	case c.Repeated() && !element:
		n.list, n.children = true, []*node{newNode(c, within, true)}
	case c.Leaf():
		n.leaves = []*leaf{newLeaf(c)}
	case (isList || isMap) && len(inner) == 1 && inner[0].Repeated():
		// Older writers leave out the group between a list and its element.
		repeated := inner[0]
		if members := repeated.Columns(); len(members) == 1 && repeated.Name() != "array" && repeated.Name() != c.Name()+"_tuple" {
			n.list, n.children = true, []*node{newNode(members[0], within, false)}
		} else {
			n.list, n.isMap, n.children = true, isMap && len(members) == 2, []*node{newNode(repeated, within, true)}
		}
	default:
		for _, member := range inner {
			n.children = append(n.children, newNode(member, at, false))
		}
	}
	for _, child := range n.children {
		n.leaves = append(n.leaves, child.leaves...)
	}
	n.typ = n.typeOf()
	return n
}

func (n *node) typeOf() arrow.DataType {
	switch {
	case n.leaves == nil:
		return arrow.Null
	case n.children == nil:
		return n.leaves[0].typ
	case n.isMap && n.children[0].leaves != nil:
		return arrow.MapOf(n.children[0].children[0].typ, n.children[0].children[1].typ)
	case n.list:
		return arrow.ListOf(n.children[0].typ)
	}
	return arrow.StructOf(seq.Map(n.children, func(child *node) arrow.Field { return arrow.Field{Name: child.name, Type: child.typ, Nullable: true} })...)
}

// depth counts the lists around the node's innermost element.
func (n *node) depth() int {
	if !n.list {
		return 0
	}
	return 1 + n.children[0].depth()
}

// read returns the next rows, as a dense column if that is wanted and they allow it.
func (n *node) read(rows int, dense bool, tensor tabular.Tensor) (tabular.Column, error) {
	for _, l := range n.leaves {
		if err := l.read(rows); err != nil {
			return tabular.Column{}, err
		}
	}
	if dense {
		if d := n.dense(rows); d != nil {
			d.Parts = max(d.Parts, tensor.Parts)
			return tabular.Column{Dense: d}, nil
		}
	}
	cells := tabular.Gather(n.typ, rows, func(dst []byte, _ int) []byte { return n.appendCell(dst) })
	if slices.ContainsFunc(n.leaves, func(l *leaf) bool { return l.entry != len(l.defs) }) {
		return tabular.Column{}, errors.New("its parts differ in length")
	}
	return tabular.Typed(n.typ, cells, tensor), nil
}

// dense returns the rows that were read if they are lists of numbers, of one shape and without nulls.
func (n *node) dense(rows int) *tabular.Dense {
	element := n
	for element.list {
		element = element.children[0]
	}
	format, numeric := tabular.Format(element.typ)
	if !numeric {
		return nil
	}
	l := element.leaves[0]
	width := len(l.reps) / rows
	if l.count != len(l.reps) || l.count != rows*width || !bytes.Equal(l.reps[width:], l.reps[:l.count-width]) {
		return nil
	}
	parts := 1 // of the first row, each of which must have one length
	if element.rep > 0 {
		parts = width - bytes.Count(l.reps[:width], []byte{element.rep})
	}
	for k := range parts {
		if width%parts != 0 || parts > 1 && (parts == width || l.reps[k*width/parts] == element.rep) {
			return nil
		}
	}
	return &tabular.Dense{Parts: parts, Width: width, Format: format, From: bytes.NewReader(l.data)}
}

// appendCell appends the node's next value, as [table.CutCount] describes it.
func (n *node) appendCell(dst []byte) []byte {
	if n.leaves == nil {
		return append(dst, table.NullCell)
	}
	first, count := n.leaves[0], len(n.children)
	switch def := first.defs[first.entry]; {
	case def < n.def || n.typ.ID() == arrow.NULL:
		n.skip()
		return append(dst, table.NullCell)
	case n.children == nil:
		return table.AppendCell(dst, first.next())
	case n.list && def == n.def:
		n.skip()
		count = 0
	case n.list:
		for i := first.entry + 1; i < len(first.reps) && first.reps[i] > n.rep; i++ {
			if first.reps[i] == n.rep+1 {
				count++
			}
		}
	}
	dst = table.AppendCount(dst, count)
	for i := range count {
		dst = n.children[i%len(n.children)].appendCell(dst)
	}
	return dst
}

// skip passes over the entry that each leaf has for a null or an empty list.
func (n *node) skip() {
	for _, l := range n.leaves {
		l.entry++
	}
}

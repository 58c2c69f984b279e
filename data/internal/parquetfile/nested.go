package parquetfile

import (
	"errors"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

// levels say which entries of a leaf belong to a node above it (Melnik et al.
// 2010). An entry starts one of the node's values if its repetition level is at
// most rep and its definition level at least slot. Below def the value is null.
type levels struct{ rep, slot, def byte }

// node is a column or a part of one: a list or map, a struct, or a leaf.
type node struct {
	levels
	name        string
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
	inner, within := c.Columns(), levels{at.rep + 1, at.def + 1, at.def + 1}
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
	return n
}

func (n *node) read(rows int) (arrow.ArrayData, error) {
	for _, l := range n.leaves {
		if err := l.read(rows); err != nil {
			return nil, err
		}
	}
	return n.assemble(rows)
}

var errUneven = errors.New("its parts differ in length")

// assemble builds the node's values from what its leaves have read.
func (n *node) assemble(length int) (arrow.ArrayData, error) {
	if len(n.leaves) == 0 {
		return array.NewData(arrow.Null, length, []*memory.Buffer{nil}, nil, length, 0), nil
	}
	l := n.leaves[0]
	if n.children == nil && l.count == length && len(l.defs) == length {
		return l.array(length, nil), nil // an embedding's numbers, quickly
	}
	valid, offsets := make([]byte, length/8+1), []int32{}
	slots, nulls, inner := 0, 0, int32(0)
	for i, def := range l.defs {
		rep := l.reps[i]
		if rep <= n.rep && def >= n.slot {
			if slots == length {
				return nil, errUneven
			}
			if bitutil.SetBitTo(valid, slots, def >= n.def); def < n.def {
				nulls++
			}
			slots, offsets = slots+1, append(offsets, inner)
		}
		if rep <= n.rep+1 && def > n.def {
			inner++
		}
	}
	if slots != length {
		return nil, errUneven
	}
	if n.children == nil {
		return l.array(length, valid), nil
	}
	buffers, below := []*memory.Buffer{memory.NewBufferBytes(valid)}, length
	if n.list {
		buffers, below = append(buffers, memory.NewBufferBytes(arrow.Int32Traits.CastToBytes(append(offsets, inner)))), int(inner)
	}
	var children []arrow.ArrayData
	var fields []arrow.Field
	for _, child := range n.children {
		values, err := child.assemble(below)
		if err != nil {
			return nil, err
		}
		children, fields = append(children, values), append(fields, arrow.Field{Name: child.name, Type: values.DataType(), Nullable: true})
	}
	var typ arrow.DataType = arrow.StructOf(fields...)
	if entry, ok := fields[0].Type.(*arrow.StructType); ok && n.isMap {
		typ = arrow.MapOf(entry.Field(0).Type, entry.Field(1).Type)
	} else if n.list {
		typ = arrow.ListOf(fields[0].Type)
	}
	return array.NewData(typ, length, buffers, children, nulls, 0), nil
}

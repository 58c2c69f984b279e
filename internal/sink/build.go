package sink

import (
	"bytes"
	"encoding/binary"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"pluralrm/internal/table"
)

// A builder turns cells back into an Arrow array.
type builder struct {
	typ           arrow.DataType
	length, nulls int
	valid         []byte
	offsets       []byte
	offsetSize    int // 0 for a type without offsets
	values        []byte
	children      []*builder
}

func newBuilder(typ arrow.DataType) *builder {
	b := &builder{typ: typ}
	switch typ.ID() {
	case arrow.STRING, arrow.BINARY, arrow.LIST, arrow.MAP:
		b.offsetSize = 4
	case arrow.LARGE_STRING, arrow.LARGE_BINARY, arrow.LARGE_LIST:
		b.offsetSize = 8
	}
	b.offsets = make([]byte, b.offsetSize)
	if nested, ok := typ.(arrow.NestedType); ok {
		for _, f := range nested.Fields() {
			b.children = append(b.children, newBuilder(f.Type))
		}
	}
	return b
}

func appendBit(bits []byte, index int, set bool) []byte {
	if index%8 == 0 {
		bits = append(bits, 0)
	}
	if set {
		bits[index/8] |= 1 << (index % 8)
	}
	return bits
}

// add takes the value at the front of cell and returns the rest.
func (b *builder) add(cell string) string {
	n, cell := table.CutCount(cell)
	switch {
	case n < 0:
		b.addNull()
		return cell
	case b.children == nil:
		b.addPlain([]byte(cell[:n]))
		return cell[n:]
	}
	for i := range n { // a list has one child, and a record one for each cell
		cell = b.children[i%len(b.children)].add(cell)
	}
	b.endRow(true)
	return cell
}

func (b *builder) addPlain(raw []byte) {
	switch id := b.typ.ID(); {
	case id == arrow.BOOL:
		b.values = appendBit(b.values, b.length, raw[0] == 1)
	case (id == arrow.STRING || id == arrow.LARGE_STRING) && !utf8.Valid(raw):
		b.values = append(b.values, bytes.ToValidUTF8(raw, []byte("\ufffd"))...)
	default:
		b.values = append(b.values, raw...)
	}
	b.endRow(true)
}

func (b *builder) addNull() {
	switch t := b.typ.(type) {
	case *arrow.BooleanType:
		b.values = appendBit(b.values, b.length, false)
	case *arrow.StructType:
		for _, field := range b.children {
			field.addNull()
		}
	case *arrow.FixedSizeListType:
		for range t.Len() {
			b.children[0].addNull()
		}
	case arrow.FixedWidthDataType:
		b.values = append(b.values, make([]byte, byteWidth(t))...)
	}
	b.endRow(false)
}

func (b *builder) endRow(valid bool) {
	if b.offsetSize > 0 {
		end := len(b.values)
		if b.children != nil {
			end = b.children[0].length
		}
		b.offsets = binary.LittleEndian.AppendUint64(b.offsets, uint64(end))[:len(b.offsets)+b.offsetSize]
	}
	b.valid = appendBit(b.valid, b.length, valid)
	b.length++
	if !valid {
		b.nulls++
	}
}

// addColumn adds every row of c, whose values must suit the builder's type.
func (b *builder) addColumn(c *table.Column) {
	if c.Kind == table.Vector {
		b.addVectors(c)
		return
	}
	var raw []byte
	for row := range c.Len() {
		switch {
		case c.IsNull(row):
			b.addNull()
		case c.Kind == table.Opaque:
			b.add(c.Texts[row])
		default:
			raw = c.AppendBytes(raw[:0], row)
			b.addPlain(raw)
		}
	}
}

// addVectors fills an empty builder. It shares c's values where it can.
func (b *builder) addVectors(c *table.Column) {
	elems := b.children[0]
	share := c.Null == nil || b.offsetSize == 0 // a null list of fixed size has its place
	if share {
		elems.values = arrow.Float32Traits.CastToBytes(c.Vectors)
	}
	for row := range c.Len() {
		if share || !c.IsNull(row) {
			elems.length += c.Width
		}
		if !share && !c.IsNull(row) {
			elems.values = append(elems.values, arrow.Float32Traits.CastToBytes(c.Vector(row))...)
		}
		b.endRow(!c.IsNull(row))
	}
}

func (b *builder) data() arrow.ArrayData {
	buffers := []*memory.Buffer{nil}
	if b.nulls > 0 && b.typ.ID() != arrow.NULL {
		buffers[0] = memory.NewBufferBytes(b.valid)
	}
	if b.offsetSize > 0 {
		buffers = append(buffers, memory.NewBufferBytes(b.offsets))
	}
	if _, nested := b.typ.(arrow.NestedType); !nested && b.typ.ID() != arrow.NULL {
		buffers = append(buffers, memory.NewBufferBytes(b.values))
	}
	children := make([]arrow.ArrayData, len(b.children))
	for i, child := range b.children {
		children[i] = child.data()
	}
	return array.NewData(b.typ, b.length, buffers, children, b.nulls, 0)
}

func (b *builder) array() arrow.Array { return array.MakeFromData(b.data()) }

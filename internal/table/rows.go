package table

import (
	"encoding/binary"
	"math"
)

// Append adds a row of src, which must have c's type. A null row gets the zero
// value, so equal rows leave equal columns.
func (c *Column) Append(src *Column, row int) {
	if src.IsNull(row) {
		c.AppendNull()
		return
	}
	switch c.Kind {
	case Float:
		c.Floats = append(c.Floats, src.Floats[row])
	case Int:
		c.Ints = append(c.Ints, src.Ints[row])
	case Bool:
		c.Bools = append(c.Bools, src.Bools[row])
	case Vector:
		c.Vectors = append(c.Vectors, src.Vector(row)...)
	default:
		c.Texts = append(c.Texts, src.Texts[row])
	}
	if c.Null != nil {
		c.Null = append(c.Null, false)
	}
}

// AppendNull adds a row without a value.
func (c *Column) AppendNull() {
	if c.Null == nil {
		c.Null = make([]bool, c.Len())
	}
	c.Null = append(c.Null, true)
	switch c.Kind {
	case Float:
		c.Floats = append(c.Floats, 0)
	case Int:
		c.Ints = append(c.Ints, 0)
	case Bool:
		c.Bools = append(c.Bools, false)
	case Vector:
		c.Vectors = append(c.Vectors, make([]float32, c.Width)...)
	default:
		c.Texts = append(c.Texts, "")
	}
}

// Size returns about how many bytes a row takes in memory.
func (c *Column) Size(row int) int {
	switch c.Kind {
	case Bool:
		return 1
	case Vector:
		return 4 * c.Width
	case Text, Opaque:
		if c.IsNull(row) {
			return 16
		}
		return 16 + len(c.Texts[row])
	default:
		return 8
	}
}

// Pack appends one row of the columns in a compact form that Unpack reads.
func Pack(dst []byte, cols []Column, row int) []byte {
	for i := range cols {
		c := &cols[i]
		if c.IsNull(row) {
			dst = append(dst, 0)
			continue
		}
		dst = append(dst, 1)
		switch c.Kind {
		case Float:
			dst = binary.LittleEndian.AppendUint64(dst, math.Float64bits(c.Floats[row]))
		case Int:
			dst = binary.AppendVarint(dst, c.Ints[row])
		case Bool:
			if c.Bools[row] {
				dst[len(dst)-1] = 2
			}
		case Vector:
			for _, v := range c.Vector(row) {
				dst = binary.LittleEndian.AppendUint32(dst, math.Float32bits(v))
			}
		default:
			dst = append(binary.AppendUvarint(dst, uint64(len(c.Texts[row]))), c.Texts[row]...)
		}
	}
	return dst
}

// Unpack adds to cols a row that Pack made from columns of the same types.
func Unpack(cols []Column, src []byte) {
	for i := range cols {
		c := &cols[i]
		tag := src[0]
		src = src[1:]
		if tag == 0 {
			c.AppendNull()
			continue
		}
		switch c.Kind {
		case Float:
			c.Floats = append(c.Floats, math.Float64frombits(binary.LittleEndian.Uint64(src)))
			src = src[8:]
		case Int:
			v, n := binary.Varint(src)
			c.Ints, src = append(c.Ints, v), src[n:]
		case Bool:
			c.Bools = append(c.Bools, tag == 2)
		case Vector:
			for range c.Width {
				c.Vectors = append(c.Vectors, math.Float32frombits(binary.LittleEndian.Uint32(src)))
				src = src[4:]
			}
		default:
			size, n := binary.Uvarint(src)
			c.Texts, src = append(c.Texts, string(src[n:][:size])), src[n:][size:]
		}
		if c.Null != nil {
			c.Null = append(c.Null, false)
		}
	}
}

// Slice returns the rows from one index up to another, sharing c's memory.
func (c *Column) Slice(from, to int) Column {
	part := c.Empty()
	switch c.Kind {
	case Float:
		part.Floats = c.Floats[from:to:to]
	case Int:
		part.Ints = c.Ints[from:to:to]
	case Bool:
		part.Bools = c.Bools[from:to:to]
	case Vector:
		part.Vectors = c.Vectors[from*c.Width : to*c.Width : to*c.Width]
	default:
		part.Texts = c.Texts[from:to:to]
	}
	if c.Null != nil {
		part.Null = c.Null[from:to:to]
	}
	return part
}

// Pick returns a copy of some rows.
func (c *Column) Pick(rows []int) Column {
	picked := c.Empty()
	for _, row := range rows {
		picked.Append(c, row)
	}
	return picked
}

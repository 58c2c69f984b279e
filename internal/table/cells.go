package table

import (
	"encoding/binary"
	"math"
)

// NullCell is the cell of a missing value.
const NullCell = 0

// CutCount takes the count from the front of a cell, or -1 for null.
//
// A cell holds one value apart from its file or column, so that rows can be sorted,
// spilled and batched anew. It starts with one more than a count, as a varint. A
// plain value has that many bytes, little-endian, and a list or a record that many cells.
func CutCount(cell string) (n int, rest string) {
	if cell[0] < 0x80 {
		return int(cell[0]) - 1, cell[1:]
	}
	count, size := binary.Uvarint([]byte(cell[:min(len(cell), binary.MaxVarintLen64)]))
	return int(count) - 1, cell[size:]
}

// AppendCount starts the cell of a list or a record.
func AppendCount(dst []byte, n int) []byte { return binary.AppendUvarint(dst, uint64(n+1)) }

// AppendCell appends the cell of a plain value.
func AppendCell[T string | []byte](dst []byte, value T) []byte {
	return append(AppendCount(dst, len(value)), value...)
}

// AppendBytes appends the bytes of a row's value.
func (c *Column) AppendBytes(dst []byte, row int) []byte {
	switch c.Kind {
	case Float:
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(c.Floats[row]))
	case Int:
		return binary.LittleEndian.AppendUint64(dst, uint64(c.Ints[row]))
	case Bool:
		dst, _ = binary.Append(dst, binary.LittleEndian, c.Bools[row]) // it fails only for other types
		return dst
	case Vector:
		dst, _ = binary.Append(dst, binary.LittleEndian, c.Vector(row))
		return dst
	}
	return append(dst, c.Texts[row]...)
}

// addBytes adds the row that has these bytes, or zero for none.
func (c *Column) addBytes(raw string) {
	var word [8]byte
	copy(word[:], raw)
	switch bits := binary.LittleEndian.Uint64(word[:]); c.Kind {
	case Float:
		c.Floats = append(c.Floats, math.Float64frombits(bits))
	case Int:
		c.Ints = append(c.Ints, int64(bits))
	case Bool:
		c.Bools = append(c.Bools, bits != 0)
	case Vector:
		c.Vectors = append(c.Vectors, make([]float32, c.Width)...)
		_, _ = binary.Decode([]byte(raw), binary.LittleEndian, c.Vectors[len(c.Vectors)-c.Width:])
	default:
		c.Texts = append(c.Texts, raw)
	}
}

// Pack appends one row of the columns, as a cell for each.
func Pack(dst []byte, cols []Column, row int) []byte {
	var buf [64]byte
	for i := range cols {
		if cols[i].IsNull(row) {
			dst = append(dst, NullCell)
		} else {
			dst = AppendCell(dst, cols[i].AppendBytes(buf[:0], row))
		}
	}
	return dst
}

// Unpack adds to cols a row that Pack made from columns of the same types.
func Unpack(cols []Column, packed []byte) {
	src := string(packed)
	for i := range cols {
		var n int
		c := &cols[i]
		if n, src = CutCount(src); n < 0 {
			c.AppendNull()
			continue
		}
		c.addBytes(src[:n])
		if src = src[n:]; c.Null != nil {
			c.Null = append(c.Null, false)
		}
	}
}

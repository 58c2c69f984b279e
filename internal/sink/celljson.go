package sink

import (
	"encoding/base64"
	"math"
	"strconv"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/decimal128"
	"github.com/apache/arrow/go/v17/arrow/float16"

	"pluralrm/internal/table"
)

// appendCellJSON appends the value at the front of cell and returns the rest.
func appendCellJSON(dst []byte, typ arrow.DataType, cell string) (out []byte, rest string) {
	if cell[0] == nullCell {
		return append(dst, "null"...), cell[1:]
	}
	cell = cell[1:]
	switch t := typ.(type) {
	case *arrow.BooleanType:
		return strconv.AppendBool(dst, cell[0] == 1), cell[1:]
	case arrow.BinaryDataType:
		size, cell := cutCount(cell)
		if t.IsUtf8() {
			return table.AppendString(dst, cell[:size]), cell[size:]
		}
		return appendBase64(dst, cell[:size]), cell[size:]
	case *arrow.StructType:
		dst = append(dst, '{')
		for i := range t.NumFields() {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst, cell = appendCellJSON(append(table.AppendString(dst, t.Field(i).Name), ':'), t.Field(i).Type, cell)
		}
		return append(dst, '}'), cell
	case arrow.ListLikeType:
		count, cell := cutCount(cell)
		dst = append(dst, '[')
		for i := range count {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst, cell = appendCellJSON(dst, t.Elem(), cell)
		}
		return append(dst, ']'), cell
	}
	size := byteWidth(typ)
	return appendFixedJSON(dst, typ, cell[:size]), cell[size:]
}

func appendBase64(dst []byte, raw string) []byte {
	return table.AppendString(dst, base64.StdEncoding.EncodeToString([]byte(raw)))
}

func littleEndian(raw string) uint64 {
	var bits uint64
	for i := range min(len(raw), 8) {
		bits |= uint64(raw[i]) << (8 * i)
	}
	return bits
}

func appendFixedJSON(dst []byte, typ arrow.DataType, raw string) []byte {
	bits := littleEndian(raw)
	unused := 64 - 8*min(len(raw), 8)
	signed := int64(bits<<unused) >> unused
	switch t := typ.(type) {
	case *arrow.Int8Type, *arrow.Int16Type, *arrow.Int32Type, *arrow.Int64Type:
		return strconv.AppendInt(dst, signed, 10)
	case *arrow.Uint8Type, *arrow.Uint16Type, *arrow.Uint32Type, *arrow.Uint64Type:
		return strconv.AppendUint(dst, bits, 10)
	case *arrow.Float16Type:
		return table.AppendNumber(dst, float64(float16.FromBits(uint16(bits)).Float32()), 32)
	case *arrow.Float32Type:
		return table.AppendNumber(dst, float64(math.Float32frombits(uint32(bits))), 32)
	case *arrow.Float64Type:
		return table.AppendNumber(dst, math.Float64frombits(bits), 64)
	case *arrow.Decimal128Type:
		return append(dst, decimal128.New(int64(littleEndian(raw[8:])), bits).ToString(t.Scale)...)
	case *arrow.FixedSizeBinaryType:
		return appendBase64(dst, raw)
	case *arrow.TimestampType:
		layout := time.RFC3339Nano
		if t.TimeZone == "" {
			layout = "2006-01-02T15:04:05.999999999"
		}
		return table.AppendString(dst, arrow.Timestamp(signed).ToTime(t.Unit).Format(layout))
	}
	// Dates, times and intervals are rare enough to go through an array.
	b := newBuilder(typ)
	b.add(string(rune(valueCell)) + raw)
	one := b.array()
	defer one.Release()
	return table.AppendString(dst, one.ValueStr(0))
}

package parquetfile

import (
	"bytes"
	"encoding/binary"
	"slices"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/google/uuid"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

func logical(c *parquet.Column) format.LogicalTypeValue {
	if t := c.Type().LogicalType(); t != nil {
		return t.Value
	}
	return nil
}

// physicalWidth returns the bytes of a value, or 0 for a bit or a byte array.
func physicalWidth(c *parquet.Column) int {
	if c.Type().Kind() == parquet.FixedLenByteArray {
		return c.Type().Length()
	}
	return map[parquet.Kind]int{parquet.Int32: 4, parquet.Float: 4, parquet.Int64: 8, parquet.Double: 8, parquet.Int96: 12}[c.Type().Kind()]
}

var (
	numbers  = arrow.PrimitiveTypes
	physical = map[parquet.Kind]arrow.DataType{
		parquet.Boolean: arrow.FixedWidthTypes.Boolean, parquet.Int32: numbers.Int32, parquet.Int64: numbers.Int64,
		parquet.Float: numbers.Float32, parquet.Double: numbers.Float64, parquet.ByteArray: arrow.BinaryTypes.Binary,
	}
	integers = map[format.IntType]arrow.DataType{
		{BitWidth: 8}: numbers.Uint8, {BitWidth: 16}: numbers.Uint16, {BitWidth: 32}: numbers.Uint32, {BitWidth: 64}: numbers.Uint64,
		{BitWidth: 8, IsSigned: true}: numbers.Int8, {BitWidth: 16, IsSigned: true}: numbers.Int16,
		{BitWidth: 32, IsSigned: true}: numbers.Int32, {BitWidth: 64, IsSigned: true}: numbers.Int64,
	}
	units = map[time.Duration]arrow.TimeUnit{time.Millisecond: arrow.Millisecond, time.Microsecond: arrow.Microsecond, time.Nanosecond: arrow.Nanosecond}
)

// newLeaf picks a column's Arrow type. A logical type that is not known leaves
// the physical one, as the format asks.
func newLeaf(c *parquet.Column) *leaf {
	kind := c.Type().Kind()
	l := &leaf{column: c, typ: physical[kind]}
	switch t := logical(c).(type) {
	case *format.NullType:
		l.typ = arrow.Null
	case *format.StringType:
		l.typ = arrow.BinaryTypes.String
	case *format.UUIDType:
		l.typ, l.convert = arrow.BinaryTypes.String, func(dst, raw []byte) []byte { return append(dst, uuid.UUID(raw).String()...) }
	case *format.Float16Type:
		l.typ = arrow.FixedWidthTypes.Float16
	case *format.DateType:
		l.typ = arrow.FixedWidthTypes.Date32
	case *format.IntType:
		if l.typ = integers[*t]; t.BitWidth < 32 {
			l.convert = func(dst, raw []byte) []byte { return append(dst, raw[:t.BitWidth/8]...) }
		}
	case *format.TimeType:
		if l.typ = arrow.FixedWidthTypes.Time32ms; kind == parquet.Int64 {
			l.typ = &arrow.Time64Type{Unit: units[t.Unit.Value.Duration()]}
		}
	case *format.TimestampType:
		l.typ = &arrow.TimestampType{Unit: units[t.Unit.Value.Duration()], TimeZone: map[bool]string{true: "UTC"}[t.IsAdjustedToUTC]}
	case *format.DecimalType:
		l.typ, l.convert = &arrow.Decimal128Type{Precision: t.Precision, Scale: t.Scale}, widen(16, kind)
		if t.Precision > 38 {
			l.typ, l.convert = &arrow.Decimal256Type{Precision: t.Precision, Scale: t.Scale}, widen(32, kind)
		}
	}
	if l.typ == nil && kind == parquet.Int96 {
		l.typ, l.convert = arrow.FixedWidthTypes.Timestamp_ns, fromJulian
	} else if l.typ == nil {
		l.typ = &arrow.FixedSizeBinaryType{ByteWidth: physicalWidth(c)}
	}
	if fixed, ok := l.typ.(arrow.FixedWidthDataType); ok {
		l.size = (fixed.BitWidth() + 7) / 8
	}
	return l
}

// widen extends a decimal's sign. In an array of bytes it is big-endian.
func widen(width int, kind parquet.Kind) func(dst, raw []byte) []byte {
	return func(dst, raw []byte) []byte {
		start := len(dst)
		if dst = append(dst, raw...); kind != parquet.Int32 && kind != parquet.Int64 {
			slices.Reverse(dst[start:])
		}
		return append(dst, bytes.Repeat([]byte{byte(int8(dst[len(dst)-1]) >> 7)}, width)...)[:start+width]
	}
}

// fromJulian converts Spark's timestamp: nanoseconds, and then the Julian day.
func fromJulian(dst, raw []byte) []byte {
	const epoch = 2440588
	le := binary.LittleEndian
	return le.AppendUint64(dst, (uint64(le.Uint32(raw[8:]))-epoch)*uint64(24*time.Hour)+le.Uint64(raw))
}

package sink

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/decimal128"
	"github.com/x448/float16"

	"pluralrm/internal/seq"
	"pluralrm/internal/table"
)

// arrowType is the type of a column whose cells are as [table.CutCount] describes them.
type arrowType struct {
	typ  arrow.DataType
	name string
}

var typeDetails = strings.NewReplacer("large_", "", "item: ", "", "element: ", "", ", nullable", "")

// Typed returns a column that Arrow and Parquet output give the same type. That
// has no dictionary, view or extension in it.
func Typed(name string, typ arrow.DataType, cells []string) table.Column {
	return table.Cells(name, arrowType{typ, typeDetails.Replace(typ.String())}, cells).WithNulls(seq.Map(cells, func(cell string) bool { return cell[0] == table.NullCell }))
}

func (t arrowType) String() string { return t.name }

func (t arrowType) AppendJSON(dst []byte, cell string) []byte {
	dst, _ = appendJSON(dst, t.typ, cell)
	return dst
}

// appendJSON appends the value at the front of cell and returns the rest.
func appendJSON(dst []byte, typ arrow.DataType, cell string) (out []byte, rest string) {
	n, cell := table.CutCount(cell)
	if n < 0 {
		return append(dst, "null"...), cell
	}
	switch t := typ.(type) {
	case *arrow.StructType:
		dst = append(dst, '{')
		for i := range n {
			dst, cell = appendJSON(append(table.AppendString(dst, t.Field(i).Name), ':'), t.Field(i).Type, cell)
			dst = append(dst, ',')
		}
		return append(bytes.TrimSuffix(dst, []byte{','}), '}'), cell
	case arrow.ListLikeType:
		dst = append(dst, '[')
		for range n {
			dst, cell = appendJSON(dst, t.Elem(), cell)
			dst = append(dst, ',')
		}
		return append(bytes.TrimSuffix(dst, []byte{','}), ']'), cell
	}
	return appendPlainJSON(dst, typ, cell[:n]), cell[n:]
}

func appendPlainJSON(dst []byte, typ arrow.DataType, raw string) []byte {
	n := Integer(typ, raw)
	switch t := typ.(type) {
	case *arrow.StringType, *arrow.LargeStringType:
		return table.AppendString(dst, raw)
	case *arrow.BooleanType:
		return strconv.AppendBool(dst, n == 1)
	case *arrow.Int8Type, *arrow.Int16Type, *arrow.Int32Type, *arrow.Int64Type:
		return strconv.AppendInt(dst, n, 10)
	case *arrow.Uint8Type, *arrow.Uint16Type, *arrow.Uint32Type, *arrow.Uint64Type:
		return strconv.AppendUint(dst, uint64(n), 10)
	case *arrow.Float16Type:
		return table.AppendNumber(dst, float64(float16.Frombits(uint16(n)).Float32()), 32)
	case *arrow.Float32Type:
		return table.AppendNumber(dst, float64(math.Float32frombits(uint32(n))), 32)
	case *arrow.Float64Type:
		return table.AppendNumber(dst, math.Float64frombits(uint64(n)), 64)
	case *arrow.TimestampType:
		layout := time.RFC3339Nano
		if t.TimeZone == "" {
			layout = "2006-01-02T15:04:05.999999999"
		}
		return table.AppendString(dst, arrow.Timestamp(n).ToTime(t.Unit).Format(layout))
	}
	text, err := Spell(typ, raw)
	if err != nil {
		return append(dst, "null"...)
	} else if typ.ID() == arrow.DECIMAL128 {
		return append(dst, text...)
	}
	return table.AppendString(dst, text)
}

// Integer reads the first eight bytes of a plain value, or fewer, with the sign that its type has.
func Integer(typ arrow.DataType, raw string) int64 {
	var word [8]byte
	unused := 64 - 8*copy(word[:], raw)
	n := int64(binary.LittleEndian.Uint64(word[:]))
	if arrow.IsUnsignedInteger(typ.ID()) {
		return n
	}
	return n << unused >> unused
}

// Spell leaves a value of a rarer type to the library, which panics on some, such as a
// time in a zone that the machine does not know.
func Spell(typ arrow.DataType, raw string) (text string, err error) {
	unreadable := func() { err = fmt.Errorf("a value of type %s cannot be read; cast the column to text", typ) }
	defer func() {
		if recover() != nil {
			unreadable()
		}
	}()
	if t, ok := typ.(arrow.DecimalType); ok && (t.GetScale() < 0 || t.GetScale() > 76) {
		unreadable()
		return "", err
	} else if ok && typ.ID() == arrow.DECIMAL128 {
		return decimal128.New(Integer(typ, raw[8:]), uint64(Integer(typ, raw))).ToString(t.GetScale()), nil
	}
	b := newBuilder(typ)
	b.addPlain([]byte(raw))
	return b.array().ValueStr(0), nil
}

func byteWidth(typ arrow.DataType) int { return typ.(arrow.FixedWidthDataType).BitWidth() / 8 }

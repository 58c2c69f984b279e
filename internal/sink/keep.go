package sink

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"pluralrm/internal/fault"
	"pluralrm/internal/table"
)

// A cell holds one Arrow value apart from its array, so that rows can be
// sorted, spilled and batched anew. It is a zero byte for null, or a one and:
//
//	boolean        a byte
//	fixed width    its bytes
//	text, binary   a varint length and the bytes
//	list, map      a varint count and the elements' cells
//	struct         the fields' cells
const (
	nullCell  = 0
	valueCell = 1
)

// arrowType is the type of a column of such cells.
type arrowType struct {
	typ  arrow.DataType
	name string
}

func (t arrowType) String() string { return t.name }

func (t arrowType) AppendJSON(dst []byte, cell string) []byte {
	dst, _ = appendCellJSON(dst, t.typ, cell)
	return dst
}

// Keep copies an array into a column that Arrow and Parquet output give the
// same type. Dictionaries, views and extensions become the type of their values.
func Keep(name string, values arrow.Array) (table.Column, error) {
	typ, ok := plainType(values.DataType())
	if !ok {
		return table.Column{}, fault.Badf("column %q has type %s, which cannot be copied to the output", name, values.DataType())
	}
	cells, null := make([]string, values.Len()), make([]bool, values.Len())
	var buf []byte
	for i := range cells {
		buf = appendCell(buf[:0], values, i)
		cells[i], null[i] = string(buf), buf[0] == nullCell
	}
	typeName := strings.NewReplacer("large_", "", "item: ", "", "element: ", "", ", nullable", "").Replace(typ.String())
	return table.Cells(name, arrowType{typ, typeName}, cells).WithNulls(null), nil
}

// KeepJSON makes a column of JSON values. One that is empty or is not valid
// JSON, such as a bare NaN, is null.
func KeepJSON(name string, values []string) table.Column {
	cells, null := make([]string, len(values)), make([]bool, len(values))
	var buf bytes.Buffer
	for i, value := range values {
		buf.Reset()
		if json.Compact(&buf, withoutNaN(value)) != nil || buf.String() == "null" {
			null[i] = true
		} else {
			cells[i] = strings.ToValidUTF8(buf.String(), "\ufffd")
		}
	}
	return table.Cells(name, table.JSON, cells).WithNulls(null)
}

// withoutNaN turns the NaN and Infinity that Python writes into null.
func withoutNaN(value string) []byte {
	out := make([]byte, 0, len(value))
	quoted := false
	for i := 0; i < len(value); i++ {
		switch c := value[i]; {
		case quoted && c == '\\' && i+1 < len(value):
			out = append(out, c, value[i+1])
			i++
		case c == '"':
			out, quoted = append(out, c), !quoted
		case !quoted && strings.HasPrefix(value[i:], "NaN"):
			out, i = append(out, "null"...), i+len("NaN")-1
		case !quoted && strings.HasPrefix(value[i:], "Infinity"):
			out, i = append(bytes.TrimSuffix(out, []byte("-")), "null"...), i+len("Infinity")-1
		default:
			out = append(out, c)
		}
	}
	return out
}

// plainType returns the type in which a kept column is written.
func plainType(typ arrow.DataType) (arrow.DataType, bool) {
	switch t := typ.(type) {
	case *arrow.DictionaryType:
		return plainType(t.ValueType)
	case arrow.ExtensionType:
		return plainType(t.StorageType())
	case *arrow.StringViewType:
		return arrow.BinaryTypes.String, true
	case *arrow.BinaryViewType:
		return arrow.BinaryTypes.Binary, true
	case *arrow.NullType, arrow.BinaryDataType, arrow.FixedWidthDataType:
		return typ, true
	case *arrow.StructType:
		fields := t.Fields()
		for i, f := range fields {
			inner, ok := plainType(f.Type)
			if !ok {
				return nil, false
			}
			fields[i] = arrow.Field{Name: f.Name, Type: inner, Nullable: true}
		}
		return arrow.StructOf(fields...), true
	case *arrow.MapType:
		key, keyOK := plainType(t.KeyType())
		item, itemOK := plainType(t.ItemType())
		if keyOK && itemOK {
			return arrow.MapOf(key, item), true
		}
	case arrow.ListLikeType:
		elem, ok := plainType(t.Elem())
		if !ok {
			return nil, false
		}
		if fixed, ok := t.(*arrow.FixedSizeListType); ok && fixed.Len() > 0 {
			return arrow.FixedSizeListOf(fixed.Len(), elem), true
		}
		if t.ID() == arrow.LARGE_LIST {
			return arrow.LargeListOf(elem), true
		}
		return arrow.ListOf(elem), true
	}
	return nil, false
}

func appendCell(dst []byte, values arrow.Array, row int) []byte {
	if values.DataType().ID() == arrow.NULL || values.IsNull(row) {
		return append(dst, nullCell)
	}
	switch a := values.(type) {
	case *array.Dictionary:
		return appendCell(dst, a.Dictionary(), a.GetValueIndex(row))
	case array.ExtensionArray:
		return appendCell(dst, a.Storage(), row)
	}
	dst = append(dst, valueCell)
	switch a := values.(type) {
	case *array.Boolean:
		if a.Value(row) {
			return append(dst, 1)
		}
		return append(dst, 0)
	case *array.FixedSizeBinary:
		return append(dst, a.Value(row)...)
	case interface{ Value(int) string }:
		return appendSized(dst, a.Value(row))
	case interface{ Value(int) []byte }:
		return appendSized(dst, a.Value(row))
	case *array.Struct:
		for f := range a.NumField() {
			dst = appendCell(dst, a.Field(f), row)
		}
		return dst
	case array.ListLike:
		begin, end := a.ValueOffsets(row)
		dst = binary.AppendUvarint(dst, uint64(end-begin))
		for i := begin; i < end; i++ {
			dst = appendCell(dst, a.ListValues(), int(i))
		}
		return dst
	}
	size := byteWidth(values.DataType())
	return append(dst, values.Data().Buffers()[1].Bytes()[(values.Data().Offset()+row)*size:][:size]...)
}

func appendSized[T string | []byte](dst []byte, value T) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(value))), value...)
}

// cutCount takes a varint from the front of a cell.
func cutCount(cell string) (int, string) {
	count, n := binary.Uvarint([]byte(cell[:min(len(cell), binary.MaxVarintLen64)]))
	return int(count), cell[n:]
}

func byteWidth(typ arrow.DataType) int {
	return typ.(arrow.FixedWidthDataType).BitWidth() / 8
}

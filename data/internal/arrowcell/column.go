// Package arrowcell presents Arrow arrays as columns of cells.
package arrowcell

import (
	"encoding/json"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/google/uuid"

	"pluralrm/data/internal/cell"
	"pluralrm/data/internal/vectors"
	"pluralrm/internal/sink"
	"pluralrm/internal/table"
)

// maxList is the longest list that is turned into values, at 80 bytes each.
const maxList = 1 << 20

// Header describes a schema.
func Header(schema *arrow.Schema) *cell.Header {
	h := &cell.Header{Metadata: schema.Metadata().ToMap()}
	for _, f := range schema.Fields() {
		h.Columns = append(h.Columns, f.Name)
	}
	return h
}

// Tensor is what a field's metadata says about the shape of its cells.
type Tensor struct {
	Parts    int // vectors in a cell; 0 for a field that is no tensor
	Permuted bool
}

// TensorOf reads the metadata of Arrow's fixed-shape tensor type.
func TensorOf(field arrow.Field) Tensor {
	if name, _ := field.Metadata.GetValue("ARROW:extension:name"); name != "arrow.fixed_shape_tensor" {
		return Tensor{}
	}
	var spec struct{ Shape, Permutation []int }
	text, _ := field.Metadata.GetValue("ARROW:extension:metadata")
	if json.Unmarshal([]byte(text), &spec) != nil {
		return Tensor{}
	}
	parts := cell.Parts(spec.Shape)
	return Tensor{Parts: max(parts, 0), Permuted: parts > 1 && !slices.IsSorted(spec.Permutation)}
}

// WithUUIDs returns a field's values, as text if they are of Arrow's UUID type.
func WithUUIDs(field arrow.Field, values arrow.Array) arrow.Array {
	raw, ok := values.(*array.FixedSizeBinary)
	if name, _ := field.Metadata.GetValue("ARROW:extension:name"); !ok || name != "arrow.uuid" {
		return values
	}
	texts := array.NewStringBuilder(memory.DefaultAllocator)
	for i := range raw.Len() {
		if raw.IsNull(i) {
			texts.AppendNull()
		} else {
			texts.Append(uuid.UUID(raw.Value(i)).String())
		}
	}
	return texts.NewArray()
}

// Format returns the format of a type that can be decoded in bulk.
func Format(t arrow.DataType) (vectors.Format, bool) {
	k := slices.Index(types[:], t.ID())
	return vectors.Format(k), k >= 0
}

var types = [...]arrow.Type{
	vectors.F32: arrow.FLOAT32, vectors.F64: arrow.FLOAT64, vectors.F16: arrow.FLOAT16, vectors.BF16: -1,
	vectors.I8: arrow.INT8, vectors.U8: arrow.UINT8, vectors.I16: arrow.INT16, vectors.I32: arrow.INT32, vectors.I64: arrow.INT64,
}

// Column is an array with the tensor shape of its field.
type Column struct {
	Array  arrow.Array
	Tensor Tensor
}

// Value implements [cell.Column].
func (c Column) Value(row int) cell.Value { return value(c.Array, row) }

// Keep implements [cell.Column].
func (c Column) Keep(name string) (table.Column, error) { return sink.Keep(name, c.Array) }

// Vector implements [cell.Column].
func (c Column) Vector(dst []float32, row int) (out []float32, parts int, err error) {
	if c.Tensor.Permuted {
		return dst, 0, errors.New("the tensor's axes are permuted; save it in row-major order")
	}
	out, ok := flat(dst, c.Array, row)
	if parts = 1; !ok {
		out, parts, err = c.Value(row).Vector(dst)
	}
	return out, max(parts, c.Tensor.Parts), err
}

// flat is the quick path for a list of numbers without nulls.
func flat(dst []float32, a arrow.Array, row int) ([]float32, bool) {
	list, ok := a.(array.ListLike)
	if !ok || list.IsNull(row) {
		return nil, false
	}
	start, end := list.ValueOffsets(row)
	values := list.ListValues()
	format, ok := Format(values.DataType())
	if !ok {
		if end-start == 1 {
			return flat(dst, values, int(start))
		}
		return nil, false
	}
	if start == end {
		return dst, true
	}
	if values.NullN() != 0 {
		for i := start; i < end; i++ {
			if values.IsNull(int(i)) {
				return nil, false
			}
		}
	}
	size, offset := int64(format.Size()), int64(values.Data().Offset())
	src := values.Data().Buffers()[1].Bytes()[(offset+start)*size : (offset+end)*size]
	n := int(end - start)
	dst = slices.Grow(dst, n)[:len(dst)+n]
	format.Decode(dst[len(dst)-n:], src)
	return dst, true
}

func value(a arrow.Array, i int) cell.Value {
	if a.DataType().ID() == arrow.NULL || a.IsNull(i) {
		return cell.Value{}
	}
	switch a := a.(type) { // the usual ids, quickly
	case *array.String:
		return cell.TextValue(strings.Clone(a.Value(i)))
	case *array.Int64:
		return cell.Value{Kind: cell.Int, N: a.Value(i)}
	}
	if format, ok := Format(a.DataType()); ok {
		src := a.Data().Buffers()[1].Bytes()[(a.Data().Offset()+i)*format.Size():]
		if format.Integer() {
			return cell.Value{Kind: cell.Int, N: format.Int(src)}
		}
		return cell.Value{Kind: cell.Float, F: format.Float(src)}
	}
	switch a := a.(type) {
	case interface{ Value(int) string }:
		return cell.TextValue(strings.Clone(a.Value(i)))
	case interface{ Value(int) []byte }:
		if b := a.Value(i); utf8.Valid(b) {
			return cell.TextValue(string(b))
		} else if id, err := uuid.FromBytes(b); err == nil {
			return cell.TextValue(id.String())
		}
	case *array.Boolean:
		if a.Value(i) {
			return cell.Value{Kind: cell.Bool, N: 1}
		}
		return cell.Value{Kind: cell.Bool}
	case *array.Uint16:
		return cell.Value{Kind: cell.Int, N: int64(a.Value(i))}
	case *array.Uint32:
		return cell.Value{Kind: cell.Int, N: int64(a.Value(i))}
	case *array.Uint64:
		if n := a.Value(i); n > math.MaxInt64 {
			return cell.TextValue(strconv.FormatUint(n, 10))
		}
		return cell.Value{Kind: cell.Int, N: int64(a.Value(i))}
	case *array.Decimal128:
		if scale := a.DataType().(*arrow.Decimal128Type).Scale; scale >= 0 && scale <= 38 {
			return cell.Parse(a.Value(i).ToString(scale))
		}
		return cell.Invalidf("the type %s is not supported", a.DataType())
	case *array.Dictionary:
		if texts, ok := a.Dictionary().(interface{ Value(int) string }); ok && a.Dictionary().IsValid(a.GetValueIndex(i)) {
			return cell.TextValue(texts.Value(a.GetValueIndex(i))) // one copy serves every row
		}
		return value(a.Dictionary(), a.GetValueIndex(i))
	case array.ExtensionArray:
		return value(a.Storage(), i)
	case *array.Struct:
		v := cell.Value{Kind: cell.Record, Items: make([]cell.Value, a.NumField())}
		for k := range v.Items {
			v.Items[k] = value(a.Field(k), i)
			v.Items[k].Name = a.DataType().(*arrow.StructType).Field(k).Name
		}
		return v
	case array.ListLike:
		return listValue(a, i)
	}
	return printed(a, i)
}

// printed leaves dates and rarer types to the library, which panics on some,
// such as a time in a zone that the machine does not know.
func printed(a arrow.Array, i int) (v cell.Value) {
	defer func() {
		if recover() != nil {
			v = cell.Invalidf("a value of type %s cannot be read; cast the column to text", a.DataType())
		}
	}()
	return cell.TextValue(a.ValueStr(i))
}

func listValue(a array.ListLike, i int) cell.Value {
	start, end := a.ValueOffsets(i)
	if end-start > maxList {
		return cell.Invalidf("a list of %d values is beyond the limit of %d", end-start, maxList)
	}
	v := cell.Value{Kind: cell.List, Items: make([]cell.Value, end-start)}
	for k := range v.Items {
		v.Items[k] = value(a.ListValues(), int(start)+k)
	}
	if a.DataType().ID() == arrow.MAP {
		v.Kind = cell.Record
		for k, entry := range v.Items {
			if len(entry.Items) == 2 {
				v.Items[k] = entry.Items[1]
				v.Items[k].Name = entry.Items[0].String()
			}
		}
	}
	return v
}

package tabular

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
	"unsafe"

	"pluralrm/data/internal/vectors"
	"pluralrm/internal/cell"
	"pluralrm/internal/seq"
	"pluralrm/internal/sink"
	"pluralrm/internal/table"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/google/uuid"
)

// maxList is the longest list that is turned into values, at 80 bytes each.
const maxList = 1 << 20

// Tensor is what Arrow's fixed-shape tensor type says about a column's cells.
type Tensor struct {
	Parts    int // vectors in a cell; 0 for a column that is no tensor
	Permuted bool
}

// ParseTensor reads that type's metadata.
func ParseTensor(metadata string) Tensor {
	var spec struct{ Shape, Permutation []int }
	if json.Unmarshal([]byte(metadata), &spec) != nil {
		return Tensor{}
	}
	parts := cell.Parts(spec.Shape)
	return Tensor{Parts: max(parts, 0), Permuted: parts > 1 && !slices.IsSorted(spec.Permutation)}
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

// Gather returns the cell of each row, which appendRow appends. Each text has memory of its own, so that
// a Set can keep it. It panics, as a reader does at a damaged file, if they take more than MaxPiece.
func Gather(typ arrow.DataType, rows int, appendRow func(dst []byte, row int) []byte) []string {
	_, isText := typ.(arrow.BinaryDataType)
	var buf []byte
	size := 0
	return seq.Of(rows, func(row int) string {
		start := len(buf)
		if buf = appendRow(buf, row); size+len(buf) > MaxPiece {
			panic(fmt.Sprintf("a few rows are beyond the limit of %d bytes", MaxPiece))
		}
		c := unsafe.String(&buf[start], len(buf)-start) // only what follows it is written
		if isText {
			c, size, buf = strings.Clone(c), size+len(c), buf[:0]
		}
		return c
	})
}

// Typed returns a column of an Arrow or a Parquet file, from cells as [table.CutCount] describes them.
func Typed(typ arrow.DataType, cells []string, tensor Tensor) Column {
	id := typ.ID()
	value := func(row int) cell.Value {
		switch n, raw := table.CutCount(cells[row]); { // the usual ids, quickly
		case n >= 0 && (id == arrow.STRING || id == arrow.LARGE_STRING):
			return cell.TextValue(raw)
		case n >= 0 && id == arrow.INT64:
			return cell.Value{Kind: cell.Int, N: int64(binary.LittleEndian.Uint64([]byte(raw[:8])))}
		}
		v, _ := cutValue(typ, cells[row], false)
		return v
	}
	numbers := func(dst []float32, row int) (out []float32, parts int, err error) {
		if tensor.Permuted {
			return dst, 0, errors.New("the tensor's axes are permuted; save it in row-major order")
		}
		out, ok := flat(dst, typ, cells[row])
		if parts = 1; !ok {
			out, parts, err = value(row).Vector(dst)
		}
		return out, max(parts, tensor.Parts), err
	}
	return Column{Value: value, Numbers: numbers, Copy: func(name string) table.Column { return sink.Typed(name, typ, cells) }}
}

// flat is the quick path for a list of numbers without nulls.
func flat(dst []float32, typ arrow.DataType, c string) ([]float32, bool) {
	list, isList := typ.(arrow.ListLikeType)
	n, c := table.CutCount(c)
	if !isList || n < 0 {
		return nil, false
	}
	format, numeric := Format(list.Elem())
	if !numeric && n == 1 {
		return flat(dst, list.Elem(), c)
	} else if !numeric || len(c) != n*(1+format.Size()) {
		return nil, false
	}
	size := format.Size()
	raw := make([]byte, n*size)
	for k := range n {
		copy(raw[k*size:][:size], c[k*(1+size)+1:])
	}
	dst = slices.Grow(dst, n)[:len(dst)+n]
	format.Decode(dst[len(dst)-n:], raw)
	return dst, true
}

// cutValue takes the value at the front of c. The text within a list or a record
// is copied, or it would keep all the others alive.
func cutValue(typ arrow.DataType, c string, within bool) (v cell.Value, rest string) {
	n, c := table.CutCount(c)
	if n < 0 {
		return v, c
	}
	switch t := typ.(type) {
	case *arrow.StructType:
		v = cell.Value{Kind: cell.Record, Items: make([]cell.Value, n)}
		for k := range v.Items {
			v.Items[k], c = cutValue(t.Field(k).Type, c, true)
			v.Items[k].Name = t.Field(k).Name
		}
		return v, c
	case arrow.ListLikeType:
		v = cell.Value{Kind: cell.List, Items: make([]cell.Value, min(n, maxList))}
		for k := range n {
			v.Items[k%maxList], c = cutValue(t.Elem(), c, true)
		}
		if n > maxList {
			v = cell.Invalidf("a list of %d values is beyond the limit of %d", n, maxList)
		} else if t.ID() == arrow.MAP {
			v = recordOf(v.Items)
		}
		return v, c
	}
	if v = plainValue(typ, c[:n]); within {
		v.S = strings.Clone(v.S)
	}
	return v, c[n:]
}

// recordOf names the values of a map by their keys.
func recordOf(entries []cell.Value) cell.Value {
	for k, entry := range entries {
		if len(entry.Items) == 2 {
			entries[k] = entry.Items[1]
			entries[k].Name = entry.Items[0].String()
		}
	}
	return cell.Value{Kind: cell.Record, Items: entries}
}

func plainValue(typ arrow.DataType, raw string) cell.Value {
	switch id := typ.ID(); {
	case id == arrow.STRING || id == arrow.LARGE_STRING:
		return cell.TextValue(raw)
	case id == arrow.BOOL:
		return cell.Value{Kind: cell.Bool, N: int64(raw[0])}
	case id == arrow.UINT64 && sink.Integer(typ, raw) < 0:
		return cell.TextValue(strconv.FormatUint(uint64(sink.Integer(typ, raw)), 10))
	case arrow.IsInteger(id):
		return cell.Value{Kind: cell.Int, N: sink.Integer(typ, raw)}
	case id == arrow.FLOAT16 || id == arrow.FLOAT32 || id == arrow.FLOAT64:
		format, _ := Format(typ)
		return cell.Value{Kind: cell.Float, F: format.Float([]byte(raw))}
	case id == arrow.BINARY || id == arrow.LARGE_BINARY || id == arrow.FIXED_SIZE_BINARY:
		if utf8.ValidString(raw) {
			return cell.TextValue(raw)
		} else if len(raw) == len(uuid.Nil) {
			return cell.TextValue(uuid.UUID([]byte(raw)).String())
		}
	}
	text, err := sink.Spell(typ, raw)
	if err != nil {
		return cell.Invalidf("%v", err)
	} else if typ.ID() == arrow.DECIMAL128 {
		return cell.Parse(text)
	}
	return cell.TextValue(text)
}

package sink

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io"
	"reflect"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"pluralrm/internal/fault"
)

func newParquetWriter(w io.Writer, schema *arrow.Schema) (*parquetWriter, error) {
	var stored bytes.Buffer // from which Arrow's readers restore time zones
	p := &parquetWriter{}
	root := p.node(arrow.StructOf(schema.Fields()...), nil)
	if err := errors.Join(p.err, ipc.NewWriter(&stored, ipc.WithSchema(schema)).Close()); err != nil {
		return nil, err
	}
	p.options = append(p.options, parquet.NewSchema("schema", root), parquet.KeyValueMetadata("ARROW:schema", base64.StdEncoding.EncodeToString(stored.Bytes())),
		parquet.Compression(&parquet.Snappy), parquet.DefaultEncoding(&parquet.Plain), parquet.DataPageVersion(1), parquet.DataPageStatistics(false),
		parquet.PageBufferSize(min(1<<20, blockBytes/schema.NumFields())))
	for i, key := range schema.Metadata().Keys() {
		p.options = append(p.options, parquet.KeyValueMetadata(key, schema.Metadata().Values()[i]))
	}
	p.Writer = parquet.NewWriter(w, p.options...)
	return p, nil
}

// parquetType replaces the types that Parquet lacks with ones whose cells are the same.
func parquetType(typ arrow.DataType) arrow.DataType {
	switch t := typ.(type) {
	case *arrow.DurationType:
		return arrow.PrimitiveTypes.Int64
	case *arrow.StructType:
		fields := t.Fields()
		for i := range fields {
			fields[i].Type = parquetType(fields[i].Type)
		}
		return arrow.StructOf(fields...)
	case *arrow.MapType:
		return arrow.MapOf(parquetType(t.KeyType()), parquetType(t.ItemType()))
	case arrow.ListLikeType:
		return arrow.ListOf(parquetType(t.Elem()))
	}
	return typ
}

// parquetWriter writes each record as a row group.
type parquetWriter struct {
	*parquet.Writer
	options []parquet.WriterOption
	err     error
	values  [][]parquet.Value // of each leaf, yet to be written
	leaves  int               // that have a shredder
}

// ordered is a group that keeps its fields in order, where the library's sorts them.
type ordered struct {
	parquet.Group
	fields []parquet.Field
}

func (o ordered) Fields() []parquet.Field { return o.fields }

type named struct {
	parquet.Node
	name string
}

func (n named) Name() string                      { return n.name }
func (n named) Value(reflect.Value) reflect.Value { return reflect.Value{} }

// half is the logical type that the library reads and has no name for.
type half struct{ parquet.Type }

func (half) LogicalType() *format.LogicalType {
	return &format.LogicalType{Value: new(format.Float16Type)}
}

var (
	timeUnits = [...]parquet.TimeUnit{
		arrow.Second: parquet.Millisecond, arrow.Millisecond: parquet.Millisecond, arrow.Microsecond: parquet.Microsecond, arrow.Nanosecond: parquet.Nanosecond,
	}
	plainNodes = map[arrow.Type]parquet.Node{
		arrow.NULL: parquet.Leaf(parquet.NullType), arrow.BOOL: parquet.Leaf(parquet.BooleanType),
		arrow.FLOAT32: parquet.Leaf(parquet.FloatType), arrow.FLOAT64: parquet.Leaf(parquet.DoubleType),
		arrow.STRING: parquet.String(), arrow.LARGE_STRING: parquet.String(), arrow.DATE32: parquet.Date(), arrow.DATE64: parquet.Date(),
		arrow.BINARY: parquet.Leaf(parquet.ByteArrayType), arrow.LARGE_BINARY: parquet.Leaf(parquet.ByteArrayType),
	}
)

func (p *parquetWriter) node(typ arrow.DataType, path []string) parquet.Node {
	below := func(typ arrow.DataType, names ...string) parquet.Node {
		return parquet.Optional(p.node(typ, slices.Concat(path, names)))
	}
	switch t := typ.(type) {
	case *arrow.StructType:
		var group ordered
		for _, f := range t.Fields() {
			group.fields = append(group.fields, named{below(f.Type, f.Name), f.Name})
		}
		if group.fields != nil {
			return group
		}
	case *arrow.MapType:
		return parquet.Map(below(t.KeyType(), "key_value", "key"), below(t.ItemType(), "key_value", "value"))
	case *arrow.ListType:
		return parquet.List(below(t.Elem(), "list", "element"))
	case *arrow.TimestampType:
		return parquet.TimestampAdjusted(timeUnits[t.Unit], t.TimeZone != "")
	case *arrow.Time32Type, *arrow.Time64Type:
		return parquet.Time(timeUnits[t.(arrow.TemporalWithUnit).TimeUnit()])
	case *arrow.FixedSizeBinaryType:
		return parquet.Leaf(parquet.FixedLenByteArrayType(t.ByteWidth))
	case *arrow.Float16Type:
		p.options = append(p.options, parquet.SkipPageBounds(path...)) // its bytes do not sort as its values do
		return parquet.Leaf(half{parquet.FixedLenByteArrayType(2)})
	case arrow.DecimalType:
		return parquet.Decimal(int(t.GetScale()), int(t.GetPrecision()), parquet.FixedLenByteArrayType(byteWidth(t)))
	}
	switch {
	case arrow.IsUnsignedInteger(typ.ID()):
		return parquet.Uint(8 * byteWidth(typ))
	case arrow.IsInteger(typ.ID()):
		return parquet.Int(8 * byteWidth(typ))
	case plainNodes[typ.ID()] == nil:
		p.err = fault.Badf("column %q has type %s, which Parquet cannot hold; write .arrow or .jsonl", path[0], typ)
	}
	return plainNodes[typ.ID()]
}

func (p *parquetWriter) Write(record arrow.Record) error {
	columns := p.ColumnWriters()
	p.values, p.leaves = make([][]parquet.Value, len(columns)), 0
	for _, a := range record.Columns() {
		first := p.leaves
		shred := p.shredder(a, 0, 0, false)
		for row := range a.Len() {
			if shred(row, 0); len(p.values[first]) < 1024 && row+1 < a.Len() {
				continue
			}
			for leaf := first; leaf < p.leaves; leaf++ {
				if _, err := columns[leaf].WriteRowValues(p.values[leaf]); err != nil {
					return err
				}
				p.values[leaf] = p.values[leaf][:0]
			}
		}
		clear(p.values[first:p.leaves])
	}
	return p.Flush()
}

// shredder returns what adds a's i'th value to the leaves, with its repetition
// and definition levels. Depth counts the lists around a, and def what may be
// null or empty.
func (p *parquetWriter) shredder(a arrow.Array, depth, def int, required bool) func(i, rep int) {
	first, last, present := p.leaves, 0, def+1
	if required {
		present = def
	}
	nulls := func(rep, def int) {
		for leaf := first; leaf < last; leaf++ {
			p.values[leaf] = append(p.values[leaf], parquet.NullValue().Level(rep, def, leaf))
		}
	}
	var add func(i, rep int)
	switch a := a.(type) {
	case *array.Struct:
		var fields []func(i, rep int)
		for k := range a.NumField() { // a required struct is a map's entry, whose key is required too
			fields = append(fields, p.shredder(a.Field(k), depth, present, required && k == 0))
		}
		add = func(i, rep int) {
			for _, field := range fields {
				field(i, rep)
			}
		}
	case array.ListLike:
		element := p.shredder(a.ListValues(), depth+1, present+1, a.DataType().ID() == arrow.MAP)
		add = func(i, rep int) {
			start, end := a.ValueOffsets(i)
			if start == end {
				nulls(rep, present)
			}
			for k := start; k < end; k, rep = k+1, depth+1 {
				element(int(k), rep)
			}
		}
	default:
		p.leaves++
		add = func(i, rep int) {
			p.values[first] = append(p.values[first], parquetValue(a, i).Level(rep, present, first))
		}
	}
	last = p.leaves
	return func(i, rep int) {
		if a.IsNull(i) || a.DataType() == arrow.Null {
			nulls(rep, def)
		} else {
			add(i, rep)
		}
	}
}

func parquetValue(a arrow.Array, i int) parquet.Value {
	switch a := a.(type) {
	case *array.Float64:
		return parquet.DoubleValue(a.Value(i))
	case *array.Float32:
		return parquet.FloatValue(a.Value(i))
	case *array.Boolean:
		return parquet.BooleanValue(a.Value(i))
	case *array.Date64:
		return parquet.Int32Value(int32(arrow.Date32FromTime(a.Value(i).ToTime())))
	case interface{ Value(int) string }:
		return parquet.ByteArrayValue([]byte(a.Value(i)))
	case *array.Binary, *array.LargeBinary:
		return parquet.ByteArrayValue(a.(interface{ Value(int) []byte }).Value(i))
	}
	typ := a.DataType()
	raw := a.Data().Buffers()[1].Bytes()[i*byteWidth(typ):][:byteWidth(typ)]
	switch typ.ID() {
	case arrow.DECIMAL128, arrow.DECIMAL256:
		slices.Reverse(raw)
		fallthrough
	case arrow.FIXED_SIZE_BINARY, arrow.FLOAT16:
		return parquet.FixedLenByteArrayValue(raw)
	}
	n := Integer(typ, string(raw))
	if timed, ok := typ.(arrow.TemporalWithUnit); ok && timed.TimeUnit() == arrow.Second {
		n *= 1000
	}
	if len(raw) < 8 {
		return parquet.Int32Value(int32(n))
	}
	return parquet.Int64Value(n)
}

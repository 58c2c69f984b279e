package ipcfile

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"pluralrm/data/internal/tabular"
	"pluralrm/internal/cell"
	"pluralrm/internal/seq"
)

// The slots of the tables in Arrow's Schema.fbs.
const (
	schemaEndianness, schemaFields, schemaMetadata                                 = 0, 1, 2
	fieldName, fieldKind, fieldType, fieldDictionary, fieldChildren, fieldMetadata = 0, 2, 3, 4, 5, 6
	encodingID, encodingIndexType                                                  = 0, 1
)

// The kinds of type, as Schema.fbs numbers them.
const (
	kindDictionary = iota // ours, for the indices of any type
	kindNull
	kindInt
	kindFloat
	kindBinary
	kindText
	kindBool
	kindDecimal
	kindDate
	kindTime
	kindTimestamp
	kindInterval
	kindList
	kindStruct
	kindUnion
	kindFixedBinary
	kindFixedList
	kindMap
	kindDuration
	kindLargeBinary
	kindLargeText
	kindLargeList
	kindRuns
	kindBinaryView
	kindTextView
	kindListView
	kindLargeListView
)

// node is a column, or a part of a nested one.
type node struct {
	name       string
	kind       int
	typ        arrow.DataType // of its cells; nil if they cannot be read
	width      int64          // in bytes of a value, an offset or an index, or the length of a fixed list
	nBuffers   int            // but for the texts of views
	uuid       bool
	tensor     tabular.Tensor
	children   []*node
	dictionary *dictionary

	// In the current record batch.
	length, nulls int64
	buffers       []buffer
}

// schema turns the tables of a schema into nodes.
type schema struct {
	columns      []*node
	metadata     map[string]string
	dictionaries map[int64]*dictionary
	budget       int // in bytes; offsets may lead to one table many times, so each visit counts
}

func readSchema(t flat) (*schema, error) {
	fields := t.tables(schemaFields)
	switch {
	case t.pos == 0:
		return nil, tabular.Damagedf("it has no schema")
	case t.small(schemaEndianness) != 0:
		return nil, errors.New("big-endian Arrow files are not supported; save it as Parquet")
	case len(fields) > tabular.MaxColumns:
		return nil, fmt.Errorf("its %d columns are beyond the limit of %d", len(fields), tabular.MaxColumns)
	}
	s := &schema{dictionaries: map[int64]*dictionary{}, budget: 8*len(t.buf) + 1<<20}
	return s, try(func() {
		s.metadata = s.pairs(t.tables(schemaMetadata))
		s.columns = seq.Map(fields, func(field flat) *node { return s.node(field, 0) })
	})
}

func (s *schema) text(t flat, slot int) string {
	if s.budget -= 64 + len(t.vector(slot, 1)); s.budget < 0 {
		damaged("its schema refers to itself")
	}
	return string(t.vector(slot, 1))
}

func (s *schema) pairs(tables []flat) map[string]string {
	pairs := map[string]string{}
	for _, pair := range tables {
		pairs[s.text(pair, 0)] = s.text(pair, 1)
	}
	return pairs
}

func (s *schema) node(field flat, depth int) *node {
	if depth > cell.MaxDepth {
		damaged("its schema is nested too deeply")
	}
	n := &node{name: s.text(field, fieldName), kind: field.small(fieldKind), width: 4, nBuffers: 2}
	n.children = seq.Map(field.tables(fieldChildren), func(child flat) *node { return s.node(child, depth+1) })
	if n.typ = s.plainType(n.kind, field.table(fieldType)); n.typ == nil {
		n.typ = n.nestedType(field.table(fieldType))
	}
	n.layOut(field.table(fieldType))
	switch metadata := s.pairs(field.tables(fieldMetadata)); metadata["ARROW:extension:name"] {
	case "arrow.fixed_shape_tensor":
		n.tensor = tabular.ParseTensor(metadata["ARROW:extension:metadata"])
	case "arrow.uuid":
		if n.uuid = n.kind == kindFixedBinary; n.uuid {
			n.typ = arrow.BinaryTypes.String
		}
	}
	encoding := field.table(fieldDictionary)
	if encoding.pos == 0 {
		return n
	}
	id := encoding.int64(encodingID)
	if s.dictionaries[id] == nil {
		s.dictionaries[id] = &dictionary{node: n, err: tabular.Damagedf("a dictionary is missing")}
	}
	d := s.dictionaries[id]
	return &node{name: n.name, kind: kindDictionary, typ: d.node.typ, dictionary: d, nBuffers: 2, width: encoding.table(encodingIndexType).number(0, 1, 32) / 8}
}

var (
	numbers  = arrow.PrimitiveTypes
	integers = map[[2]int]arrow.DataType{ // by bits and sign
		{8}: numbers.Uint8, {16}: numbers.Uint16, {32}: numbers.Uint32, {64}: numbers.Uint64,
		{8, 1}: numbers.Int8, {16, 1}: numbers.Int16, {32, 1}: numbers.Int32, {64, 1}: numbers.Int64,
	}
	simpleTypes = map[int]arrow.DataType{
		kindNull: arrow.Null, kindBool: arrow.FixedWidthTypes.Boolean,
		kindText: arrow.BinaryTypes.String, kindTextView: arrow.BinaryTypes.String, kindLargeText: arrow.BinaryTypes.LargeString,
		kindBinary: arrow.BinaryTypes.Binary, kindBinaryView: arrow.BinaryTypes.Binary, kindLargeBinary: arrow.BinaryTypes.LargeBinary,
	}
)

// plainType returns nil for a nested type, and for one that the library lacks, such as a 128-bit integer.
func (s *schema) plainType(kind int, t flat) arrow.DataType {
	first, fixed := t.small(0), arrow.FixedWidthTypes
	unit := arrow.TimeUnit(t.number(0, 1, int64(arrow.Millisecond)) & 3)
	switch kind {
	case kindInt:
		return integers[[2]int{first, t.small(1)}]
	case kindFloat:
		return []arrow.DataType{fixed.Float16, numbers.Float32, numbers.Float64}[first]
	case kindDecimal:
		precision, scale := int32(t.number(0, 4, 0)), int32(t.number(1, 4, 0))
		return map[int64]arrow.DataType{128: &arrow.Decimal128Type{Precision: precision, Scale: scale}, 256: &arrow.Decimal256Type{Precision: precision, Scale: scale}}[t.number(2, 4, 128)]
	case kindDate:
		return []arrow.DataType{fixed.Date32, fixed.Date64}[unit]
	case kindTime:
		return []arrow.DataType{fixed.Time32s, fixed.Time32ms, fixed.Time64us, fixed.Time64ns}[unit]
	case kindTimestamp:
		return &arrow.TimestampType{Unit: arrow.TimeUnit(first & 3), TimeZone: s.text(t, 1)}
	case kindDuration:
		return &arrow.DurationType{Unit: unit}
	case kindInterval:
		return []arrow.DataType{fixed.MonthInterval, fixed.DayTimeInterval, fixed.MonthDayNanoInterval}[first]
	case kindFixedBinary:
		return &arrow.FixedSizeBinaryType{ByteWidth: int(t.number(0, 4, 0))}
	}
	return simpleTypes[kind]
}

// nestedType makes views of lists plain lists. It returns nil for a union and for runs.
func (n *node) nestedType(t flat) arrow.DataType {
	if slices.ContainsFunc(n.children, func(child *node) bool { return child.typ == nil }) {
		return nil
	}
	switch n.kind {
	case kindStruct:
		return arrow.StructOf(seq.Map(n.children, func(child *node) arrow.Field { return arrow.Field{Name: child.name, Type: child.typ, Nullable: true} })...)
	case kindMap:
		if entry, ok := n.children[0].typ.(*arrow.StructType); ok && entry.NumFields() == 2 {
			return arrow.MapOf(entry.Field(0).Type, entry.Field(1).Type)
		}
	case kindFixedList:
		if length := int32(t.number(0, 4, 0)); length > 0 {
			return arrow.FixedSizeListOf(length, n.children[0].typ)
		}
		fallthrough
	case kindList, kindListView:
		return arrow.ListOf(n.children[0].typ)
	case kindLargeList, kindLargeListView:
		return arrow.LargeListOf(n.children[0].typ)
	}
	return nil
}

// layOut sets what the kind says of a node's buffers.
func (n *node) layOut(t flat) {
	switch n.kind {
	case kindNull, kindRuns:
		n.nBuffers = 0
	case kindStruct, kindFixedList:
		n.nBuffers, n.width = 1, t.number(0, 4, 0)
	case kindUnion:
		n.nBuffers = 1 + t.small(0) // a dense one has offsets
	case kindText, kindBinary, kindListView:
		n.nBuffers = 3
	case kindLargeText, kindLargeBinary, kindLargeListView:
		n.nBuffers, n.width = 3, 8
	case kindLargeList:
		n.width = 8
	}
	if fixed, ok := n.typ.(arrow.FixedWidthDataType); ok {
		n.width = int64(fixed.BitWidth() / 8)
	}
}

// Tensors reads a schema message, and returns the shape of each column.
func Tensors(r io.Reader) ([]tabular.Tensor, error) {
	message, err := readMessage(r)
	if err != nil {
		return nil, err
	}
	s, err := readSchema(message.table(messageHeader))
	if err != nil {
		return nil, err
	}
	return seq.Map(s.columns, func(n *node) tabular.Tensor { return n.tensor }), nil
}

package parquetfile

import (
	"errors"
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/apache/arrow/go/v17/parquet"
	"github.com/apache/arrow/go/v17/parquet/file"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"
)

// leafReader reads a leaf with the lists around it.
type leafReader interface {
	NextBatch(rows int64) (*arrow.Chunked, error)
	Release()
}

// recodedLeaf is a leafReader over plainPages, which pqarrow cannot be given.
type recodedLeaf struct {
	file.RecordReader
	pages *plainPages
	path  pqarrow.SchemaField
	typ   arrow.DataType
}

func newRecodedLeaf(raw *file.Reader, group int, path pqarrow.SchemaField) (leafReader, error) {
	leaf := leafOf(path)
	column := raw.MetaData().Schema.Column(leaf.ColIndex)
	typ := leaf.Field.Type
	fixed, isFixed := typ.(arrow.FixedWidthDataType)
	switch physical := column.PhysicalType(); {
	case physical == parquet.Types.Int32 && arrow.IsInteger(typ.ID()) && fixed.BitWidth() < 32:
		typ = arrow.PrimitiveTypes.Int32
	case physical == parquet.Types.FixedLenByteArray && (typ.ID() == arrow.FLOAT16 || typ.ID() == arrow.FIXED_SIZE_BINARY):
	case physical == parquet.Types.ByteArray && !isFixed:
	case !isFixed || physical == parquet.Types.FixedLenByteArray || fixed.BitWidth() != 8*physical.ByteSize():
		return nil, fmt.Errorf("the type %s is not supported in this encoding; save the file with pyarrow's default ones", typ)
	}
	pages, err := raw.RowGroup(group).GetColumnPageReader(leaf.ColIndex)
	if err != nil {
		return nil, err
	}
	l := &recodedLeaf{pages: &plainPages{PageReader: pages, column: column}, path: path, typ: typ}
	l.RecordReader = file.NewRecordReader(column, leaf.LevelInfo, typ, &allocator{}, raw.BufferPool())
	l.SetPageReader(l.pages)
	return l, nil
}

func (l *recodedLeaf) NextBatch(rows int64) (*arrow.Chunked, error) {
	l.Reset()
	if err := l.Reserve(rows); err != nil {
		return nil, err
	}
	for left := rows; left > 0; {
		n, err := l.ReadRecords(left)
		if left -= n; err != nil || n == 0 {
			return nil, errors.Join(errors.New("it ends early"), err, l.pages.Err())
		}
	}
	data, err := l.assemble(l.path, rows)
	if err != nil {
		return nil, err
	}
	return arrow.NewChunked(data.DataType(), []arrow.Array{array.MakeFromData(data)}), nil
}

// assemble builds a field of at most the given length from the levels read.
func (l *recodedLeaf) assemble(field pqarrow.SchemaField, length int64) (arrow.ArrayData, error) {
	if len(field.Children) == 0 {
		if binary, ok := l.RecordReader.(file.BinaryRecordReader); ok {
			data := binary.GetBuilderChunks()[0].Data()
			return array.NewData(l.typ, data.Len(), data.Buffers(), nil, data.NullN(), 0), nil
		}
		buffers := []*memory.Buffer{l.ReleaseValidBits(), l.ReleaseValues()}
		return array.NewData(l.typ, l.ValuesWritten(), buffers, nil, int(l.NullCount()), 0), nil
	}
	valid := file.ValidityBitmapInputOutput{ReadUpperBound: length, ValidBits: make([]byte, length/8+1)}
	offsets := make([]int32, length+1)
	if err := file.DefRepLevelsToListInfo(l.DefLevels()[:l.LevelsPos()], l.RepLevels()[:l.LevelsPos()], field.LevelInfo, &valid, offsets); err != nil {
		return nil, err
	}
	values, err := l.assemble(field.Children[0], int64(offsets[valid.Read])+valid.NullCount)
	if err != nil {
		return nil, err
	}
	buffers := []*memory.Buffer{memory.NewBufferBytes(valid.ValidBits), memory.NewBufferBytes(arrow.Int32Traits.CastToBytes(offsets))}
	return array.NewData(arrow.ListOf(values.DataType()), int(valid.Read), buffers, []arrow.ArrayData{values}, int(valid.NullCount), 0), nil
}

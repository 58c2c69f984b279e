package parquetfile

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"

	"pluralrm/data/internal/ipcfile"
)

// storedSchema decodes the Arrow schema in a file's metadata, or returns nil.
func storedSchema(encoded string) *arrow.Schema {
	message, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return nil
	}
	schema, _ := ipcfile.Schema(bytes.NewReader(message)) // the file stands without it
	return schema
}

// leafPaths returns, for each leaf of a field, a field of the lists around that
// leaf alone. The library reads the members of a struct on goroutines of its
// own, where the panic that a damaged page causes could not be caught.
func leafPaths(field pqarrow.SchemaField) []pqarrow.SchemaField {
	if len(field.Children) == 0 {
		return []pqarrow.SchemaField{field}
	}
	var paths []pqarrow.SchemaField
	for _, child := range field.Children {
		paths = append(paths, leafPaths(child)...)
	}
	if field.Field.Type.ID() == arrow.STRUCT {
		return paths
	}
	for i, inner := range paths {
		list := arrow.Field{Name: field.Field.Name, Type: arrow.ListOf(inner.Field.Type), Nullable: true}
		paths[i] = pqarrow.SchemaField{Field: &list, Children: []pqarrow.SchemaField{inner}, ColIndex: -1, LevelInfo: field.LevelInfo}
	}
	return paths
}

func leafOf(path pqarrow.SchemaField) pqarrow.SchemaField {
	for len(path.Children) > 0 {
		path = path.Children[0]
	}
	return path
}

func (c *column) read(rows int64) (arrow.Array, error) {
	leaves := make([]arrow.ArrayData, len(c.readers))
	for k, reader := range c.readers {
		values, err := reader.NextBatch(rows)
		if err != nil {
			return nil, err
		}
		if c.arrays = append(c.arrays, values); int64(values.Len()) != rows || len(values.Chunks()) != 1 {
			return nil, fmt.Errorf("%d of %d rows could be read", values.Len(), rows)
		}
		leaves[k] = values.Chunk(0).Data()
	}
	data, err := zip(c.field, leaves)
	if err != nil {
		return nil, err
	}
	return array.MakeFromData(data), nil
}

var errUneven = errors.New("the members of a struct differ in length")

// zip undoes leafPaths. A null struct becomes a struct of nulls.
func zip(field pqarrow.SchemaField, leaves []arrow.ArrayData) (arrow.ArrayData, error) {
	first := leaves[0]
	for _, leaf := range leaves {
		if leaf.Len() != first.Len() {
			return nil, errUneven
		}
	}
	if len(field.Children) == 0 {
		return first, nil
	}
	if field.Field.Type.ID() == arrow.STRUCT {
		var members []arrow.ArrayData
		var fields []arrow.Field
		for _, child := range field.Children {
			n := len(leafPaths(child))
			member, err := zip(child, leaves[:n])
			if err != nil {
				return nil, err
			}
			leaves, members = leaves[n:], append(members, member)
			fields = append(fields, arrow.Field{Name: child.Field.Name, Type: member.DataType(), Nullable: true})
		}
		return array.NewData(arrow.StructOf(fields...), first.Len(), []*memory.Buffer{nil}, members, 0, 0), nil
	}
	inner := make([]arrow.ArrayData, len(leaves))
	for k, leaf := range leaves {
		inner[k] = leaf.Children()[0]
	}
	values, err := zip(field.Children[0], inner)
	if err != nil {
		return nil, err
	}
	if offsets := arrow.Int32Traits.CastFromBytes(first.Buffers()[1].Bytes()); int(offsets[first.Len()]) > values.Len() {
		return nil, errors.New("a list points outside its values")
	}
	var typ arrow.DataType = arrow.ListOf(values.DataType())
	if entry, ok := values.DataType().(*arrow.StructType); ok && field.Field.Type.ID() == arrow.MAP && entry.NumFields() == 2 {
		typ = arrow.MapOf(entry.Field(0).Type, entry.Field(1).Type)
	}
	return array.NewData(typ, first.Len(), first.Buffers(), []arrow.ArrayData{values}, first.NullN(), 0), nil
}

package sink

import (
	"io"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/parquet"
	"github.com/apache/arrow/go/v17/parquet/compress"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"
)

// ArrowFile returns a sink that writes the Arrow IPC file format.
func ArrowFile(w io.Writer, metadata map[string]string) Sink {
	return &columnar{metadata: metadata, open: func(schema *arrow.Schema) (recordWriter, error) {
		t := &tracked{w: w}
		out, err := ipc.NewFileWriter(t, ipc.WithSchema(schema))
		return checked{out, t}, err
	}}
}

// ArrowStream returns a sink that writes the Arrow IPC stream format.
func ArrowStream(w io.Writer, metadata map[string]string) Sink {
	return &columnar{metadata: metadata, open: func(schema *arrow.Schema) (recordWriter, error) {
		t := &tracked{w: w}
		return checked{ipc.NewWriter(t, ipc.WithSchema(schema)), t}, nil
	}}
}

// Parquet returns a sink that writes Parquet, compressed with Snappy.
func Parquet(w io.Writer, metadata map[string]string) Sink {
	return &columnar{metadata: metadata, retype: parquetType, open: func(schema *arrow.Schema) (recordWriter, error) {
		t := &tracked{w: w}
		// With dictionaries, the library lists a column's encodings in random order.
		props := parquet.NewWriterProperties(parquet.WithCompression(compress.Codecs.Snappy), parquet.WithDictionaryDefault(false))
		out, err := pqarrow.NewFileWriter(schema, t, props, pqarrow.NewArrowWriterProperties(pqarrow.WithStoreSchema()))
		return checked{out, t}, err
	}}
}

// parquetType replaces the types that the Parquet library refuses or garbles
// with ones whose cells are the same.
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

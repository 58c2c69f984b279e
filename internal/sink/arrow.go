package sink

import (
	"io"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/ipc"
)

// ArrowFile returns a sink that writes the Arrow IPC file format.
func ArrowFile(w io.Writer, metadata map[string]string) Sink {
	return &columnar{metadata: metadata, open: func(schema *arrow.Schema) (RecordWriter, error) { return OpenArrowFile(w, schema) }}
}

// OpenArrowFile starts a file of that format for records that are already built.
func OpenArrowFile(w io.Writer, schema *arrow.Schema) (RecordWriter, error) {
	t := &tracked{w: w}
	out, err := ipc.NewFileWriter(t, ipc.WithSchema(schema))
	return checked{out, t}, err
}

// ArrowStream returns a sink that writes the Arrow IPC stream format.
func ArrowStream(w io.Writer, metadata map[string]string) Sink {
	return &columnar{metadata: metadata, open: func(schema *arrow.Schema) (RecordWriter, error) {
		t := &tracked{w: w}
		return checked{ipc.NewWriter(t, ipc.WithSchema(schema)), t}, nil
	}}
}

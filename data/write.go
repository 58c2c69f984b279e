package data

import (
	"fmt"
	"io"
	"slices"

	"pluralrm/internal/fault"
	"pluralrm/internal/sink"
	"pluralrm/internal/table"
)

// A Format is a way to write a table.
//
// Deprecated: it serves pluralrm's own commands, and is kept as it is.
type Format int

// The formats that a Writer writes.
const (
	FormatJSONLines   Format = iota
	FormatCSV                // text that a spreadsheet would run gets a leading apostrophe
	FormatArrow              // the IPC file format, also known as Feather
	FormatArrowStream        // the IPC stream format, for pipes
	FormatParquet            // compressed with Snappy
	FormatTable              // aligned for a terminal, with numbers rounded and text cut
)

// WriterOptions configures a Writer. The zero value writes JSON Lines.
//
// Deprecated: it serves pluralrm's own commands, and is kept as it is.
type WriterOptions struct {
	Format Format
	// Metadata is stored with the schema of Arrow and Parquet output.
	Metadata map[string]string
	// Width is the most cells on a line of FormatTable. Zero sets no limit.
	Width int
}

// A Writer streams the tables that pluralrm's commands print. Its bytes depend
// on the rows alone, not on how they were batched.
//
// Deprecated: it serves pluralrm's own commands, and is kept as it is.
type Writer struct {
	sink  sink.Sink
	names []string
}

// NewWriter returns a Writer that writes to w.
//
// Deprecated: it serves pluralrm's own commands, and is kept as it is.
func NewWriter(w io.Writer, opts WriterOptions) *Writer {
	switch opts.Format {
	case FormatCSV:
		return &Writer{sink: sink.CSV(w)}
	case FormatArrow:
		return &Writer{sink: sink.ArrowFile(w, opts.Metadata)}
	case FormatArrowStream:
		return &Writer{sink: sink.ArrowStream(w, opts.Metadata)}
	case FormatParquet:
		return &Writer{sink: sink.Parquet(w, opts.Metadata)}
	case FormatTable:
		return &Writer{sink: sink.Terminal(w, opts.Width)}
	default:
		return &Writer{sink: sink.JSONLines(w)}
	}
}

// Write adds rows. Every call must give the same names in the same order; a
// call with no rows declares them. The columns may be reused afterwards.
func (w *Writer) Write(cols ...table.Column) error {
	names := make([]string, len(cols))
	for i := range cols {
		c, rows := &cols[i], cols[0].Len()
		if c.Len() != rows || c.Null != nil && len(c.Null) != rows {
			return fmt.Errorf("output columns %q and %q differ in length", cols[0].Name, c.Name)
		}
		if w.names == nil && slices.Contains(names[:i], c.Name) {
			return fault.Badf("the output would have two columns named %q", c.Name)
		}
		names[i] = c.Name
	}
	if len(cols) == 0 || w.names != nil && !slices.Equal(names, w.names) {
		return fmt.Errorf("output columns changed from %q to %q", w.names, names)
	}
	w.names = names
	return w.sink.Write(cols)
}

// Close finishes the table. It does not close the writer beneath.
func (w *Writer) Close() error { return w.sink.Close() }

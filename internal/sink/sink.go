// Package sink writes tables in each output format. The bytes that it writes
// depend on the rows alone, not on how they were batched.
package sink

import (
	"bufio"
	"fmt"
	"io"
	"slices"

	"pluralrm/internal/fault"
	"pluralrm/internal/table"
)

// A Format is a way to write a table.
type Format int

// The formats.
const (
	JSONLines   Format = iota
	CSV                // text that a spreadsheet would run gets a leading apostrophe
	Arrow              // the IPC file format, also known as Feather
	ArrowStream        // the IPC stream format, for pipes
	Parquet            // compressed with Snappy
	Terminal           // aligned, with numbers rounded and text cut
)

// Options configures a Writer. The zero value writes JSON Lines.
type Options struct {
	Format Format
	// Metadata is stored with the schema of Arrow and Parquet output.
	Metadata map[string]string
	// Width is the most cells on a line of Terminal. Zero sets no limit.
	Width int
}

// An encoder takes batches that have the same names in the same order, and columns of one length.
type encoder interface {
	Write(cols []table.Column) error
	// Close writes what is still held back. It leaves the writer beneath open.
	Close() error
}

// A Writer streams a table.
type Writer struct {
	encoder
	names []string
}

// NewWriter returns a Writer that writes to w.
func NewWriter(w io.Writer, opts Options) *Writer {
	switch opts.Format {
	case JSONLines:
		return &Writer{encoder: jsonLines(w)}
	case CSV:
		return &Writer{encoder: &lines{w: w, start: csvHeader, line: csvLine}}
	case Terminal:
		return &Writer{encoder: &terminal{w: bufio.NewWriter(w), width: opts.Width}}
	}
	return &Writer{encoder: &columnar{Options: opts, w: tracked{w: w}}}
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
	return w.encoder.Write(cols)
}

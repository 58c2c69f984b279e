// Package tabular is what every file format is read into: chunks of rows, column
// by column. It knows nothing of what the columns mean.
package tabular

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding"

	"pluralrm/data/internal/vectors"
	"pluralrm/internal/cell"
	"pluralrm/internal/seq"
	"pluralrm/internal/table"
)

// Limits that hold for every format.
const (
	MaxColumns = 100_000
	MaxHeader  = 64 << 20  // bytes of a schema, footer or page index
	MaxLine    = 16 << 20  // bytes of one record of a text file
	MaxPiece   = 512 << 20 // bytes that must be decoded in one piece

	// ChunkBytes is the size at which a reader ends a chunk.
	ChunkBytes = 4 << 20
)

// A Reader reads one file from start to end.
type Reader interface {
	Header() *Header
	// Next returns between 1 and limit rows, or io.EOF. A column whose use was
	// Skip in one call must be Skip in all later ones.
	Next(limit int, use []Use) (*Chunk, error)
}

// Header is what a file says before its rows.
type Header struct {
	Columns  []string
	Captions []string // nil, or the questions that a survey tool writes under the names
	Metadata map[string]string
	Sheet    string // of a workbook
	Style    cell.Style
	Tensors  bool // the columns are the arrays of a tensor file
	// EmptyRows is the caller's to set, before the first chunk.
	EmptyRows EmptyRows
}

// EmptyRows says which rows of empty cells a text file or a sheet gives.
type EmptyRows uint8

// The choices of empty rows.
const (
	NoEmptyRows EmptyRows = iota
	InnerEmptyRows
	AllEmptyRows // also those at the end
)

// Hints help a reader with a file that does not describe itself.
type Hints struct {
	// Known reports whether the caller looks for a column of this name.
	Known func(name string) bool
	// IsText reports whether the caller reads a column as text or as names.
	IsText func(name string) bool
	// Filters reports whether the caller picks rows by a column.
	Filters func(name string) bool
	// HeaderLine returns the line of the header, -1 for none, or 0 to have it found.
	// Named says that the one that was found has a sought name.
	HeaderLine func(named bool) int
	// Sheet names the sheet of a workbook.
	Sheet string
	// Encoding is that of text that is not UTF-8, or nil.
	Encoding encoding.Encoding
	// Note receives what was done.
	Note func(string)
	// Interrupted returns an error once the caller wants no more.
	Interrupted func() error
}

// Use says what the caller wants of a column.
type Use uint8

// The uses of a column.
const (
	Skip    Use = iota
	Vectors     // only as embeddings, so a reader may give a Dense
	Cells
)

// A Chunk is a run of rows. Its slices of columns are indexed as the header's.
type Chunk struct {
	Rows    int
	Bytes   int // roughly, without Dense columns
	Columns []Column
	Lines   []int   // where each row starts in a text file
	Errs    []error // nil, or why a row could not be split into cells
}

// A Column holds one column of a chunk: either Dense, or Value with any quicker ways to read it.
type Column struct {
	Dense *Dense
	Value func(row int) cell.Value
	// Numbers does the work of Vector, on any thread, and Copy that of Keep.
	Numbers func(dst []float32, row int) (out []float32, parts int, err error)
	Copy    func(name string) table.Column
}

// Vector appends a cell's numbers to dst. They form parts vectors of equal length: 1 for a flat list.
func (c Column) Vector(dst []float32, row int) (out []float32, parts int, err error) {
	if c.Numbers != nil {
		return c.Numbers(dst, row)
	}
	return c.Value(row).Vector(dst)
}

// Keep returns a copy of the column's rows for the output.
func (c Column) Keep(name string, rows int) table.Column {
	if c.Copy != nil {
		return c.Copy(name)
	}
	return table.JSONs(name, seq.Of(rows, func(row int) string { return string(c.Value(row).AppendJSON(nil)) }))
}

// Dense is a column whose cells have one shape and lie end to end, so that it
// can be read straight into the caller's memory. It must be read in order,
// before the next chunk.
type Dense struct {
	Parts, Width int // vectors and numbers in a cell
	Format       vectors.Format
	From         io.ReaderAt
}

// Read fills dst with the cells from row on.
func (d *Dense) Read(dst []float32, row int) error {
	return Cut(d.Format.ReadAt(dst, d.From, int64(row)*int64(d.Width*d.Format.Size())))
}

// ErrCut is the error for a file that ends early.
var ErrCut = errors.New("the file is cut short; copy or save it again")

// ReadAt fills p, and never returns io.EOF.
func ReadAt(r io.ReaderAt, p []byte, offset int64) error {
	n, err := r.ReadAt(p, offset)
	if n == len(p) {
		return nil
	}
	return Cut(err)
}

// Footer finds the footer of a file that ends in its size and then the magic
// with which the file starts, as Arrow's and Parquet's do.
func Footer(r *io.SectionReader, magic string) (offset, size int64, err error) {
	tail := make([]byte, 4+len(magic))
	end, padded := r.Size()-int64(len(tail)), int64(len(magic)+3)&^3
	if end < padded || ReadAt(r, tail, end) != nil || string(tail[4:]) != magic {
		return 0, 0, ErrCut
	}
	if size = int64(binary.LittleEndian.Uint32(tail)); size > min(end, MaxHeader) {
		return 0, 0, Damagedf("its footer claims %d bytes", size)
	}
	return end - size, size, nil
}

// Cut turns an end of file, where more had to follow, into ErrCut.
func Cut(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return ErrCut
	}
	return err
}

// Damagedf describes a file that contradicts itself.
func Damagedf(format string, args ...any) error {
	return fmt.Errorf("the file is damaged (%s); copy or save it again", fmt.Sprintf(format, args...))
}

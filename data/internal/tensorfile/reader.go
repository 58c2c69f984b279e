// Package tensorfile reads .npy, .npz and .safetensors files as tables: each
// array is a column, and its first axis runs over the rows.
package tensorfile

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"pluralrm/data/internal/tabular"
	"pluralrm/data/internal/vectors"
	"pluralrm/internal/cell"
	"pluralrm/internal/safetensors"
	"pluralrm/internal/seq"
)

// maxAttributes is the widest matrix whose columns can be named one by one, as
// labels.0, labels.1 and so on.
const maxAttributes = 64

// tensor is an array in a file.
type tensor struct {
	name               string
	shape              []int
	format             vectors.Format
	data               *io.SectionReader
	fortran, bigEndian bool
	err                error // why it cannot be read, which matters only if it is used
}

// column is a tensor, or one attribute of a matrix.
type column struct {
	*tensor
	attribute int // -1 for the whole
}

// Reader implements [tabular.Reader].
type Reader struct {
	header  tabular.Header
	columns []column
	done    int
}

// newReader returns the table of the given tensors.
func newReader(tensors []*tensor, metadata map[string]string) (*Reader, error) {
	r := &Reader{header: tabular.Header{Metadata: metadata, Tensors: true}}
	if len(tensors) == 0 || len(tensors) > tabular.MaxColumns/maxAttributes {
		return nil, fmt.Errorf("it holds %d arrays, where a table has between 1 and %d", len(tensors), tabular.MaxColumns/maxAttributes)
	}
	for _, t := range tensors {
		if t.err == nil {
			t.err = t.check()
		}
		if len(tensors) == 1 && t.err != nil {
			return nil, t.err
		}
		r.header.Columns, r.columns = append(r.header.Columns, t.name), append(r.columns, column{t, -1})
		if len(tensors) == 1 || t.err != nil || len(t.shape) != 2 || t.shape[1] > maxAttributes || t.name == "embedding" || t.name == "embeddings" {
			continue
		}
		for k := range t.shape[1] {
			r.header.Columns, r.columns = append(r.header.Columns, t.name+"."+strconv.Itoa(k)), append(r.columns, column{t, k})
		}
	}
	return r, nil
}

// check holds the shape against the bytes that are there.
func (t *tensor) check() error {
	if len(t.shape) == 0 || slices.Contains(t.shape[1:], 0) {
		return fmt.Errorf("an array of shape %v has no values for each row", t.shape)
	}
	size := int64(t.format.Size())
	for _, n := range slices.Backward(t.shape) {
		if n < 0 || n > 0 && size > max(t.data.Size(), tabular.MaxPiece)/int64(n) {
			return tabular.ErrCut
		}
		size *= int64(n)
	}
	if size > t.data.Size() {
		return tabular.ErrCut
	}
	if size < t.data.Size() {
		return errors.New("more follows the array, as after several calls of np.save on one file; concatenate them, or save each to a file of its own")
	}
	return nil
}

func (t *tensor) width() int {
	width := 1
	for _, n := range t.shape[1:] {
		width *= n
	}
	return width
}

var safetensorsFormats = map[safetensors.DType]vectors.Format{
	safetensors.F32: vectors.F32, safetensors.F64: vectors.F64, safetensors.F16: vectors.F16, safetensors.BF16: vectors.BF16,
	"I8": vectors.I8, "U8": vectors.U8, "BOOL": vectors.U8, "I16": vectors.I16, "I32": vectors.I32, "I64": vectors.I64,
}

// OpenSafetensors reads a safetensors file.
func OpenSafetensors(r *io.SectionReader) (*Reader, error) {
	header, err := safetensors.ReadHeader(r, r.Size())
	if err != nil {
		return nil, err
	}
	var tensors []*tensor
	for _, e := range header.Tensors {
		if e.Name == "mean_head.weight" {
			return nil, errors.New("this is a model, not data; the model comes first on the command line")
		}
		format, ok := safetensorsFormats[e.DType]
		t := &tensor{name: e.Name, shape: e.Shape, format: format, data: io.NewSectionReader(r, e.Begin, e.End-e.Begin)}
		if !ok {
			t.err = fmt.Errorf("the type %s is not supported; save it as F16, BF16, F32 or F64", e.DType)
		}
		tensors = append(tensors, t)
	}
	return newReader(tensors, header.Metadata)
}

// Header implements [tabular.Reader].
func (r *Reader) Header() *tabular.Header { return &r.header }

// Next implements [tabular.Reader].
func (r *Reader) Next(limit int, use []tabular.Use) (*tabular.Chunk, error) {
	// The rows are those of the arrays in use; without any, of the largest.
	var first *tensor
	perRow := 0
	for i, c := range r.columns {
		switch {
		case use[i] == tabular.Skip:
			continue
		case c.err != nil:
			return nil, fmt.Errorf("array %q: %w", c.name, c.err)
		case use[i] == tabular.Vectors && len(c.shape) == 1 && len(r.columns) == 1:
			return nil, fmt.Errorf("the array has shape %v; embeddings need the shape [rows, values]", c.shape)
		case first != nil && first.shape[0] != c.shape[0]:
			return nil, fmt.Errorf("the array %q has %d rows, but %q has %d", c.name, c.shape[0], first.name, first.shape[0])
		case use[i] == tabular.Cells || c.fortran || c.bigEndian:
			perRow += c.width() * c.format.Size()
		}
		first = c.tensor
	}
	for _, c := range r.columns {
		if !slices.ContainsFunc(use, func(u tabular.Use) bool { return u != tabular.Skip }) && c.err == nil && (first == nil || c.data.Size() > first.data.Size()) {
			first = c.tensor
		}
	}
	if first == nil || r.done >= first.shape[0] {
		return nil, io.EOF
	}
	if perRow > tabular.MaxLine {
		return nil, fmt.Errorf("a row of %d bytes is beyond the limit of %d", perRow, tabular.MaxLine)
	}
	rows := min(limit, first.shape[0]-r.done, tabular.ChunkBytes/(perRow+1)+1)
	chunk := &tabular.Chunk{Rows: rows, Columns: make([]tabular.Column, len(use))}
	for i, c := range r.columns {
		if use[i] == tabular.Skip {
			continue
		}
		if use[i] == tabular.Vectors && c.attribute < 0 && !c.fortran && !c.bigEndian {
			size := int64(c.width() * c.format.Size())
			from := io.NewSectionReader(c.data, int64(r.done)*size, int64(rows)*size)
			chunk.Columns[i].Dense = &tabular.Dense{Parts: cell.Parts(c.shape[1:]), Width: c.width(), Format: c.format, From: from}
			continue
		}
		bytes, err := c.rows(r.done, rows)
		if err != nil {
			return nil, err
		}
		if chunk.Columns[i] = c.window(bytes); use[i] == tabular.Cells {
			chunk.Bytes += len(bytes)
		}
	}
	r.done += rows
	return chunk, nil
}

// rows returns n rows in row-major order and little-endian.
func (t *tensor) rows(first, n int) ([]byte, error) {
	size, width := t.format.Size(), t.width()
	out := make([]byte, n*width*size)
	if !t.fortran {
		if err := tabular.ReadAt(t.data, out, int64(first)*int64(width*size)); err != nil {
			return nil, err
		}
	} else {
		run := make([]byte, n*size)
		for k := range width {
			if err := tabular.ReadAt(t.data, run, (int64(k)*int64(t.shape[0])+int64(first))*int64(size)); err != nil {
				return nil, err
			}
			// The file has the first axis fastest, a row the last.
			to, rest := 0, k
			for _, length := range t.shape[1:] {
				to, rest = to*length+rest%length, rest/length
			}
			for row := range n {
				copy(out[(row*width+to)*size:], run[row*size:][:size])
			}
		}
	}
	if t.bigEndian {
		for number := range slices.Chunk(out, size) {
			slices.Reverse(number)
		}
	}
	return out, nil
}

// window makes a column of some rows' bytes.
func (c column) window(bytes []byte) tabular.Column {
	width, size := c.width(), c.format.Size()
	number := func(k int) cell.Value {
		if c.format.Integer() {
			return cell.Value{Kind: cell.Int, N: c.format.Int(bytes[k*size:])}
		}
		return cell.Value{Kind: cell.Float, F: c.format.Float(bytes[k*size:])}
	}
	if c.attribute >= 0 || len(c.shape) == 1 {
		return tabular.Column{Value: func(row int) cell.Value { return number(row*width + max(c.attribute, 0)) }}
	}
	return tabular.Column{
		Value: func(row int) cell.Value {
			return cell.Value{Kind: cell.List, Items: seq.Of(width, func(k int) cell.Value { return number(row*width + k) })}
		},
		Numbers: func(dst []float32, row int) ([]float32, int, error) {
			dst = slices.Grow(dst, width)[:len(dst)+width]
			c.format.Decode(dst[len(dst)-width:], bytes[row*width*size:])
			return dst, cell.Parts(c.shape[1:]), nil
		},
	}
}

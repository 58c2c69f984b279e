// Package parquetfile reads Parquet files a few rows at a time, however large
// their row groups are.
package parquetfile

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/apache/arrow/go/v17/parquet"
	"github.com/apache/arrow/go/v17/parquet/file"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"

	"pluralrm/data/internal/arrowcell"
	"pluralrm/data/internal/cell"
)

// Magic starts and ends a Parquet file.
const Magic = "PAR1"

// chunkValues is how many values a chunk holds, over all its columns.
const chunkValues = 1 << 18

// Reader implements [cell.Reader].
type Reader struct {
	content *io.SectionReader
	file    *pqarrow.FileReader
	header  *cell.Header
	columns []*column

	group     int   // the next row group
	left      int64 // rows in the current one
	step      int64 // rows in a chunk
	keptBytes int64 // of a row, without its embedding
}

// column is a field of the schema, read leaf by leaf.
type column struct {
	field   pqarrow.SchemaField
	tensor  arrowcell.Tensor
	first   int // its first leaf among the manifest's fields
	leaves  []int
	readers []leafReader
	arrays  []*arrow.Chunked // of the current chunk
}

// Open reads the footer.
func Open(content *io.SectionReader) (*Reader, error) {
	if err := checkFooter(content); err != nil {
		return nil, err
	}
	mem := &allocator{}
	props := parquet.NewReaderProperties(mem)
	props.BufferedStreamEnabled, props.BufferSize = true, 64<<10
	raw, err := file.NewParquetReader(content, file.WithReadProps(props))
	if err != nil {
		return nil, cell.Damagedf("%v", err)
	}
	// The stored Arrow schema asks for types that the library reads wrongly or
	// not at all. Only the shape of a tensor is taken from it.
	r := &Reader{content: content, header: &cell.Header{Metadata: map[string]string{}}}
	var stored *arrow.Schema
	for _, pair := range raw.MetaData().KeyValueMetadata() {
		if pair.Key == "ARROW:schema" {
			stored, pair.Key = storedSchema(pair.GetValue()), ""
		} else {
			r.header.Metadata[pair.Key] = pair.GetValue()
		}
	}
	if r.file, err = pqarrow.NewFileReader(raw, pqarrow.ArrowReadProperties{}, mem); err != nil {
		return nil, fmt.Errorf("its schema is not supported: %w", err)
	}
	fields := r.file.Manifest.Fields
	r.file.Manifest.Fields = nil
	for i, field := range fields {
		c := &column{field: field, first: len(r.file.Manifest.Fields)}
		for _, path := range leafPaths(field) {
			c.leaves, r.file.Manifest.Fields = append(c.leaves, leafOf(path).ColIndex), append(r.file.Manifest.Fields, path)
		}
		if stored != nil && i < stored.NumFields() {
			c.tensor = arrowcell.TensorOf(stored.Field(i))
		}
		r.header.Columns, r.columns = append(r.header.Columns, field.Field.Name), append(r.columns, c)
	}
	return r, nil
}

func checkFooter(content *io.SectionReader) error {
	var tail [8]byte
	end := content.Size() - int64(len(tail))
	if end < int64(len(Magic)) || cell.ReadAt(content, tail[:], end) != nil || string(tail[4:]) != Magic {
		return cell.ErrCut
	}
	size := int64(binary.LittleEndian.Uint32(tail[:]))
	if size > min(end, cell.MaxHeader) {
		return cell.Damagedf("its footer claims %d bytes", size)
	}
	t := newThrift(io.NewSectionReader(content, end-size, size))
	if t.structure(0, nil); t.err != nil {
		return cell.Damagedf("its footer cannot be read")
	}
	return nil
}

// Header implements [cell.Reader].
func (r *Reader) Header() *cell.Header { return r.header }

// Next implements [cell.Reader].
func (r *Reader) Next(limit int, use []cell.Use) (*cell.Chunk, error) {
	for _, c := range r.columns {
		for _, a := range c.arrays {
			a.Release()
		}
		c.arrays = c.arrays[:0]
	}
	for r.left == 0 {
		if err := r.nextGroup(use); err != nil {
			return nil, err
		}
	}
	rows := min(int64(limit), r.left, r.step)
	r.left -= rows
	chunk := &cell.Chunk{Rows: int(rows), Bytes: int(rows * r.keptBytes), Columns: make([]cell.Column, len(use))}
	for i, c := range r.columns {
		if use[i] == cell.Skip {
			continue
		}
		values, err := c.read(rows)
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", r.header.Columns[i], cell.Damagedf("%v", err))
		}
		chunk.Columns[i] = arrowcell.Column{Array: values, Tensor: c.tensor}
	}
	return chunk, nil
}

func (r *Reader) nextGroup(use []cell.Use) error {
	raw := r.file.ParquetReader()
	if r.group == raw.NumRowGroups() {
		return io.EOF
	}
	group := raw.MetaData().RowGroup(r.group)
	r.group++
	// With no column in use, nothing else would hold the count to the file.
	if r.left = group.NumRows(); r.left < 0 || r.left>>16 > r.content.Size() {
		return cell.Damagedf("a row group claims %d rows", r.left)
	}
	if r.left == 0 {
		return nil
	}
	var values, bytes, kept int64
	for i, c := range r.columns {
		for _, reader := range c.readers {
			reader.Release()
		}
		if c.readers = c.readers[:0]; use[i] == cell.Skip {
			continue
		}
		for k, leaf := range c.leaves {
			meta, err := group.ColumnChunk(leaf)
			if err != nil {
				return cell.Damagedf("%v", err)
			}
			size, recode, err := checkPages(r.content, meta)
			if err != nil {
				return fmt.Errorf("column %q: %w", r.header.Columns[i], err)
			}
			if values, bytes = values+meta.NumValues(), bytes+size; use[i] == cell.Cells {
				kept += size + 8*meta.NumValues()
			}
			var reader leafReader
			if recode {
				reader, err = newRecodedLeaf(raw, r.group-1, r.file.Manifest.Fields[c.first+k])
			} else {
				reader, err = r.file.GetFieldReader(context.Background(), c.first+k, map[int]bool{leaf: true}, []int{r.group - 1})
			}
			if err != nil {
				return fmt.Errorf("column %q cannot be read: %w", r.header.Columns[i], err)
			}
			c.readers = append(c.readers, reader)
		}
	}
	r.step = 1 + min(chunkValues/(values/r.left+1), cell.ChunkBytes/(bytes/r.left+1))
	r.keptBytes = kept / r.left
	return nil
}

// allocator refuses the sizes that only a damaged file asks for.
type allocator struct{ memory.GoAllocator }

func (a *allocator) Allocate(size int) []byte {
	if size > cell.MaxPiece {
		panic(fmt.Sprintf("a few rows ask for %d bytes, beyond the limit of %d", size, cell.MaxPiece))
	}
	return a.GoAllocator.Allocate(size)
}

func (a *allocator) Reallocate(size int, b []byte) []byte {
	if size <= cap(b) {
		return b[:size]
	}
	grown := a.Allocate(size)
	copy(grown, b)
	return grown
}

// Package parquetfile reads Parquet files a few rows at a time, however large
// their row groups are. The library decodes pages, and this package puts their
// values together as cells. Arrow's own bridge would link gRPC.
package parquetfile

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go"

	"pluralrm/data/internal/ipcfile"
	"pluralrm/data/internal/tabular"
	"pluralrm/internal/seq"
)

// Magic starts and ends a Parquet file.
const Magic = "PAR1"

// chunkValues is how many values a chunk holds, over all its columns.
const chunkValues = 1 << 18

// Reader implements [tabular.Reader].
type Reader struct {
	content *io.SectionReader
	file    *parquet.File
	header  tabular.Header
	columns []*node
	tensors []tabular.Tensor

	group     int   // the next row group
	left      int64 // rows in the current one
	step      int64 // rows in a chunk
	keptBytes int64 // of a row, without its embedding
}

// Open reads the footer.
func Open(content *io.SectionReader) (*Reader, error) {
	if _, _, err := tabular.Footer(content, Magic); err != nil {
		return nil, err
	}
	file, err := parquet.OpenFile(content, content.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true),
		parquet.ReadBufferSize(64<<10), parquet.FileCompressionCodecs(codecs...))
	if err != nil {
		return nil, tabular.Damagedf("%v", err)
	}
	r := &Reader{content: content, file: file, header: tabular.Header{Metadata: map[string]string{}}}
	for _, c := range file.Root().Columns() {
		r.header.Columns, r.columns = append(r.header.Columns, c.Name()), append(r.columns, newNode(c, levels{}, false))
	}
	for _, pair := range file.Metadata().KeyValueMetadata {
		if pair.Key != "ARROW:schema" {
			r.header.Metadata[pair.Key] = pair.Value
			continue
		}
		// Only the shapes of tensors are taken from it, and the file stands without them.
		message, _ := base64.StdEncoding.DecodeString(pair.Value)
		r.tensors, _ = ipcfile.Tensors(bytes.NewReader(message))
	}
	r.tensors = append(r.tensors, make([]tabular.Tensor, len(r.columns))...)
	return r, nil
}

// Header implements [tabular.Reader].
func (r *Reader) Header() *tabular.Header { return &r.header }

// Next implements [tabular.Reader].
func (r *Reader) Next(limit int, use []tabular.Use) (*tabular.Chunk, error) {
	for r.left == 0 {
		if err := r.nextGroup(use); err != nil {
			return nil, err
		}
	}
	rows := min(int64(limit), r.left, r.step)
	r.left -= rows
	chunk := &tabular.Chunk{Rows: int(rows), Bytes: int(rows * r.keptBytes), Columns: make([]tabular.Column, len(use))}
	vectors := seq.Count(use, func(u tabular.Use) bool { return u == tabular.Vectors })
	for i, c := range r.columns {
		if use[i] == tabular.Skip {
			continue
		}
		// Lists of lists in two columns may be the responses of several pairs.
		dense := use[i] == tabular.Vectors && !r.tensors[i].Permuted && (vectors == 1 || c.depth() <= 1)
		var err error
		if chunk.Columns[i], err = c.read(chunk.Rows, dense, r.tensors[i]); err != nil {
			return nil, fmt.Errorf("column %q: %w", c.name, tabular.Damagedf("%v", err))
		}
	}
	return chunk, nil
}

func (r *Reader) nextGroup(use []tabular.Use) error {
	if r.group == len(r.file.RowGroups()) {
		return io.EOF
	}
	group, described := r.file.RowGroups()[r.group], r.file.Metadata().RowGroups[r.group]
	r.group++
	// With no column in use, nothing else would hold the count to the file.
	if r.left = group.NumRows(); r.left < 0 || r.left>>16 > r.content.Size() {
		return tabular.Damagedf("a row group claims %d rows", r.left)
	}
	if r.left == 0 {
		return nil
	}
	var values, bytes, kept int64
	for i, c := range r.columns {
		if use[i] == tabular.Skip {
			continue
		}
		for _, l := range c.leaves {
			meta := &described.Columns[l.column.Index()].MetaData
			size, empty, err := checkPages(r.content, meta)
			if err != nil {
				return fmt.Errorf("column %q: %w", c.name, err)
			}
			if values, bytes = values+meta.NumValues, bytes+size; use[i] == tabular.Cells {
				kept += size + 8*meta.NumValues
			}
			l.start(group.ColumnChunks()[l.column.Index()], empty)
		}
	}
	r.step = 1 + min(chunkValues/(values/r.left+1), tabular.ChunkBytes/(bytes/r.left+1))
	r.keptBytes = kept / r.left
	return nil
}

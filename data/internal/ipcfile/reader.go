// Package ipcfile reads Arrow IPC files and streams, and so Feather, a window
// of rows at a time.
//
// The Arrow library's reader holds every column of a record batch in memory
// twice, and believes the sizes that a file states. Tools often write a whole
// table as one batch, so this reader takes from the library only the schema and
// the arrays, and finds a window's bytes itself.
package ipcfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"pluralrm/data/internal/arrowcell"
	"pluralrm/data/internal/cell"
)

// Magic starts and ends an IPC file.
const Magic = "ARROW1"

// Reader implements [cell.Reader].
type Reader struct {
	messages     messages
	header       *cell.Header
	nodes        []*node
	fields       []arrow.Field
	tensors      []arrowcell.Tensor
	dictionaries map[int64]*dictionary
	body         body
	rows, done   int64 // in the current record batch
}

type dictionary struct {
	node   *node
	values arrow.Array
	err    error // why it cannot be read, which matters only if it is used
}

// OpenFile reads the file format, by its footer.
func OpenFile(r *io.SectionReader) (*Reader, error) {
	offset, size, err := cell.Footer(r, Magic)
	if err != nil {
		return nil, err
	}
	buf := make([]byte, size)
	if err := cell.ReadAt(r, buf, offset); err != nil {
		return nil, err
	}
	footer := root(buf)
	blocks := append(bytes.Clone(footer.vector(footerDictionaries, blockSize)), footer.vector(footerBatches, blockSize)...)
	return open(&fileMessages{file: r, blocks: blocks}, footer.table(footerSchema))
}

// OpenStream reads the stream format. If r is an *io.SectionReader, only the
// columns in use are read from it.
func OpenStream(r io.Reader, note func(string)) (*Reader, error) {
	m := &streamMessages{r: r, note: note}
	first, _, err := m.next()
	if err != nil {
		return nil, errors.Join(cell.Cut(err), m.Close())
	}
	if first.small(messageKind) != kindSchema {
		return nil, errors.Join(cell.Damagedf("it does not start with a schema"), m.Close())
	}
	return open(m, first.table(messageHeader))
}

func open(m messages, t flat) (*Reader, error) {
	schema, err := decodeSchema(t)
	if err != nil {
		return nil, errors.Join(err, m.Close())
	}
	r := &Reader{messages: m, header: arrowcell.Header(schema), fields: schema.Fields(), dictionaries: map[int64]*dictionary{}}
	for i, f := range t.tables(schemaFields) {
		r.nodes = append(r.nodes, r.newNode(schema.Field(i).Type, f))
		r.tensors = append(r.tensors, arrowcell.TensorOf(schema.Field(i)))
	}
	return r, nil
}

func (r *Reader) newNode(t arrow.DataType, field flat) *node {
	if extension, ok := t.(arrow.ExtensionType); ok {
		t = extension.StorageType()
	}
	n := &node{typ: t, tooNew: tooNew(field)}
	switch t := t.(type) {
	case *arrow.DictionaryType:
		id := field.table(fieldDictionary).int64(dictionaryID)
		if r.dictionaries[id] == nil {
			r.dictionaries[id] = &dictionary{node: r.newNode(t.ValueType, field), err: cell.Damagedf("a dictionary is missing")}
		}
		n.dictionary = r.dictionaries[id]
	case arrow.NestedType:
		children := field.tables(fieldChildren)
		for i, child := range t.Fields() {
			n.children = append(n.children, r.newNode(child.Type, children[i]))
		}
	}
	return n
}

// Header implements [cell.Reader].
func (r *Reader) Header() *cell.Header { return r.header }

// Next implements [cell.Reader].
func (r *Reader) Next(limit int, use []cell.Use) (*cell.Chunk, error) {
	for r.done == r.rows {
		if err := r.nextBatch(); err != nil {
			return nil, err
		}
	}
	var size int64
	for i, n := range r.nodes {
		if use[i] == cell.Cells {
			size += n.size()
		}
	}
	perRow := size/r.rows + 1
	lo := r.done
	hi := min(r.rows, lo+min(int64(limit), cell.ChunkBytes/perRow+1))
	r.done = hi
	chunk := &cell.Chunk{
		Rows: int(hi - lo), Bytes: int(perRow * (hi - lo)),
		Columns: make([]cell.Column, len(r.nodes)), Dense: make([]*cell.Dense, len(r.nodes)),
	}
	for i := range r.nodes {
		if use[i] == cell.Skip {
			continue
		}
		if err := r.fill(chunk, i, use[i], lo, hi); err != nil {
			return nil, fmt.Errorf("column %q: %w", r.header.Columns[i], err)
		}
	}
	return chunk, nil
}

func (r *Reader) fill(chunk *cell.Chunk, i int, use cell.Use, lo, hi int64) error {
	tensor := r.tensors[i]
	if use == cell.Vectors && !tensor.Permuted {
		dense, err := r.nodes[i].dense(lo, hi, nil)
		if err != nil {
			return err
		}
		if dense != nil {
			dense.Parts = max(dense.Parts, tensor.Parts)
			chunk.Dense[i] = dense
			return nil
		}
	}
	data, err := r.nodes[i].window(lo, hi)
	if err != nil {
		return err
	}
	chunk.Columns[i] = arrowcell.Column{Array: arrowcell.WithUUIDs(r.fields[i], array.MakeFromData(data)), Tensor: tensor}
	return nil
}

func (r *Reader) nextBatch() error {
	message, content, err := r.messages.next()
	if err != nil {
		return err
	}
	header := message.table(messageHeader)
	legacy := message.small(messageVersion) < version5
	switch kind := message.small(messageKind); kind {
	case kindBatch:
		r.done = 0
		r.rows, err = r.body.bind(r.nodes, header, content, legacy)
		return err
	case kindDictionary:
		d := r.dictionaries[header.int64(dictionaryID)]
		if d == nil {
			return cell.Damagedf("a dictionary belongs to no column")
		}
		rows, err := r.body.bind([]*node{d.node}, header.table(dictionaryData), content, legacy)
		if err == nil {
			d.load(rows, header.small(dictionaryIsDelta) != 0)
		}
		return err
	default:
		return cell.Damagedf("a message of kind %d stands among the rows", kind)
	}
}

func (d *dictionary) load(rows int64, delta bool) {
	if delta && d.err != nil {
		return
	}
	var data *array.Data
	if data, d.err = d.node.window(0, rows); d.err != nil {
		return
	}
	values := array.MakeFromData(data)
	if delta {
		values, d.err = array.Concatenate([]arrow.Array{d.values, values}, memory.DefaultAllocator)
	}
	d.values = values
}

// Close frees temporary files.
func (r *Reader) Close() error { return errors.Join(r.body.close(), r.messages.Close()) }

// Schema reads a schema message.
func Schema(r io.Reader) (*arrow.Schema, error) {
	message, err := readMessage(r)
	if err != nil {
		return nil, err
	}
	return decodeSchema(message.table(messageHeader))
}

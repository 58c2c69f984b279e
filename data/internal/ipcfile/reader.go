// Package ipcfile reads Arrow IPC files and streams, and so Feather, a window
// of rows at a time.
//
// The Arrow library's reader holds every column of a record batch in memory
// twice, and believes the sizes that a file states. Tools often write a whole
// table as one batch, so this reader finds a window's bytes itself.
package ipcfile

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	"pluralrm/data/internal/tabular"
	"pluralrm/internal/seq"
)

// Magic starts and ends an IPC file.
const Magic = "ARROW1"

// The slots and values of the tables in Arrow's Message.fbs and File.fbs.
const (
	messageVersion, messageKind, messageHeader, messageBodyLength           = 0, 1, 2, 3
	batchLength, batchNodes, batchBuffers, batchCompression, batchVariadics = 0, 1, 2, 3, 4
	dictionaryID, dictionaryData, dictionaryIsDelta                         = 0, 1, 2
	footerSchema, footerDictionaries, footerBatches                         = 1, 2, 3

	schemaMessage, dictionaryMessage, batchMessage = 1, 2, 3
	version5                                       = 4
)

// A failure ends the reading of a column or a message, however deep within it.
type failure struct{ error }

func fail(err error) { panic(failure{err}) }

func damaged(format string, args ...any) { fail(tabular.Damagedf(format, args...)) }

func must[T any](value T, err error) T {
	if err != nil {
		fail(err)
	}
	return value
}

// try returns the failure of a step.
func try(step func()) (err error) {
	defer func() {
		p := recover()
		if f, ok := p.(failure); ok {
			err = f.error
		} else if p != nil {
			panic(p)
		}
	}()
	step()
	return nil
}

// Reader implements [tabular.Reader].
type Reader struct {
	*schema
	messages   messages
	header     tabular.Header
	body       body
	rows, done int64 // in the current record batch
}

type dictionary struct {
	node  *node
	cells []string
	err   error // why it cannot be read, which matters only if it is used
}

// OpenFile reads the file format, by its footer.
func OpenFile(r *io.SectionReader) (*Reader, error) {
	offset, size, err := tabular.Footer(r, Magic)
	if err != nil {
		return nil, err
	}
	buf := make([]byte, size)
	if err := tabular.ReadAt(r, buf, offset); err != nil {
		return nil, err
	}
	footer := root(buf)
	blocks := slices.Concat(footer.vector(footerDictionaries, blockSize), footer.vector(footerBatches, blockSize))
	return open(&fileMessages{file: r, blocks: blocks}, footer.table(footerSchema))
}

// OpenStream reads the stream format. If r is an *io.SectionReader, only the
// columns in use are read from it.
func OpenStream(r io.Reader, note func(string)) (*Reader, error) {
	first, err := readMessage(r)
	if err != nil {
		return nil, tabular.Cut(err)
	} else if first.small(messageKind) != schemaMessage {
		return nil, tabular.Damagedf("it does not start with a schema")
	}
	return open(&streamMessages{r: r, note: note}, first.table(messageHeader))
}

func open(m messages, t flat) (*Reader, error) {
	s, err := readSchema(t)
	if err != nil {
		return nil, err
	}
	return &Reader{schema: s, messages: m, header: tabular.Header{Metadata: s.metadata, Columns: seq.Map(s.columns, func(n *node) string { return n.name })}}, nil
}

// Header implements [tabular.Reader].
func (r *Reader) Header() *tabular.Header { return &r.header }

// Next implements [tabular.Reader].
func (r *Reader) Next(limit int, use []tabular.Use) (*tabular.Chunk, error) {
	for r.done == r.rows {
		if err := try(r.nextMessage); err != nil {
			return nil, err
		}
	}
	var size int64
	for i, n := range r.columns {
		if use[i] == tabular.Cells {
			size += n.size()
		}
	}
	perRow, lo := size/r.rows+1, r.done
	r.done = min(r.rows, lo+min(int64(limit), tabular.ChunkBytes/perRow+1))
	chunk := &tabular.Chunk{Rows: int(r.done - lo), Bytes: int(perRow * (r.done - lo)), Columns: make([]tabular.Column, len(r.columns))}
	for i, n := range r.columns {
		if use[i] == tabular.Skip {
			continue
		}
		if err := try(func() { chunk.Columns[i] = n.column(use[i], lo, r.done) }); err != nil {
			return nil, fmt.Errorf("column %q: %w", n.name, err)
		}
	}
	return chunk, nil
}

func (n *node) column(use tabular.Use, lo, hi int64) tabular.Column {
	if use == tabular.Vectors && !n.tensor.Permuted {
		if dense := n.dense(lo, hi, nil); dense != nil {
			dense.Parts = max(dense.Parts, n.tensor.Parts)
			return tabular.Column{Dense: dense}
		}
	}
	return tabular.Typed(n.typ, n.cells(lo, hi), n.tensor)
}

func (r *Reader) nextMessage() {
	r.body.close()
	message, content := r.messages.next(&r.body)
	header, legacy := message.table(messageHeader), message.small(messageVersion) < version5
	switch kind := message.small(messageKind); kind {
	case batchMessage:
		r.rows, r.done = r.body.bind(r.columns, header, content, legacy), 0
	case dictionaryMessage:
		d := r.dictionaries[header.int64(dictionaryID)]
		if d == nil {
			damaged("a dictionary belongs to no column")
		}
		rows := r.body.bind([]*node{d.node}, header.table(dictionaryData), content, legacy)
		if header.small(dictionaryIsDelta) == 0 {
			d.cells, d.err = nil, nil
		}
		d.err = cmp.Or(d.err, try(func() { d.cells = append(d.cells, d.node.cells(0, rows)...) }))
	default:
		damaged("a message of kind %d stands among the rows", kind)
	}
}

// Close frees temporary files.
func (r *Reader) Close() error {
	r.body.close()
	return nil
}

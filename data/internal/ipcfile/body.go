package ipcfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"pluralrm/data/internal/cell"
	"pluralrm/data/internal/spill"
)

const (
	codecLZ4, codecZstd = 0, 1
	// maxRatio is beyond what either codec reaches on a run of zeros.
	maxRatio = 1 << 16
	// streamed is the size above which a compressed buffer of values is
	// unpacked as it is read.
	streamed = 1 << 20
)

// body is the buffers of the current record batch.
type body struct {
	codec   byte
	held    int64 // bytes unpacked into memory
	closers []io.Closer
	idle    [2][]decoder // by codec
	busy    []decoder
}

// bind points the nodes at their parts of a record batch, and returns its rows.
func (b *body) bind(nodes []*node, batch flat, content *io.SectionReader, legacy bool) (int64, error) {
	if err := b.close(); err != nil {
		return 0, err
	}
	compression := batch.table(batchCompression)
	if b.codec = compression.small(0); b.codec > codecZstd {
		return 0, fmt.Errorf("compression method %d is not supported; save it with lz4, zstd or none", b.codec)
	}
	lengths, places, variadics := batch.vector(batchNodes, 16), batch.vector(batchBuffers, 16), batch.vector(batchVariadics, 8)
	// A column of nulls has no bytes, so nothing else bounds its length.
	most := 8*content.Size() + 1<<20
	if compression.pos != 0 {
		most = min(most, 1<<40) * maxRatio
	}
	var bind func(n *node) error
	bind = func(n *node) error {
		n.length, n.nulls, lengths = int64(le.Uint64(lengths)), int64(le.Uint64(lengths[8:])), lengths[16:]
		if n.length < 0 || n.length > most {
			return cell.Damagedf("a column claims %d values", n.length)
		}
		count := bufferCount(n.typ, legacy)
		if _, ok := n.typ.(arrow.BinaryViewDataType); ok {
			count, variadics = count+int(le.Uint32(variadics)), variadics[8:]
		}
		n.buffers = n.buffers[:0]
		for range count {
			raw, err := section(content, int64(le.Uint64(places)), int64(le.Uint64(places[8:])))
			if err != nil {
				return cell.Damagedf("a column lies outside its record batch")
			}
			places = places[16:]
			n.buffers = append(n.buffers, buffer{body: b, raw: raw, packed: compression.pos != 0 && raw.Size() > 0})
		}
		for _, child := range n.children {
			if err := bind(child); err != nil {
				return err
			}
		}
		return nil
	}
	rows := batch.int64(batchLength)
	for _, n := range nodes {
		if err := bind(n); err != nil {
			return 0, err
		}
		if n.length != rows {
			return 0, cell.Damagedf("a column has %d rows in a record batch of %d", n.length, rows)
		}
	}
	if len(nodes) == 0 {
		rows = 0
	}
	return rows, nil
}

func bufferCount(t arrow.DataType, legacy bool) int {
	switch t.ID() {
	case arrow.NULL, arrow.RUN_END_ENCODED:
		return 0
	case arrow.STRUCT, arrow.FIXED_SIZE_LIST:
		return 1
	case arrow.STRING, arrow.LARGE_STRING, arrow.BINARY, arrow.LARGE_BINARY, arrow.LIST_VIEW, arrow.LARGE_LIST_VIEW:
		return 3
	case arrow.SPARSE_UNION, arrow.DENSE_UNION:
		count := 1
		if t.ID() == arrow.DENSE_UNION {
			count++
		}
		if legacy {
			count++ // a validity bitmap
		}
		return count
	default:
		return 2
	}
}

func (b *body) close() error {
	var err error
	for _, c := range b.closers {
		err = errors.Join(err, c.Close())
	}
	b.idle[b.codec&1] = append(b.idle[b.codec&1], b.busy...)
	b.closers, b.busy, b.held = nil, nil, 0
	return err
}

type decoder interface {
	io.Reader
	Reset(io.Reader) error
}

type lz4Decoder struct{ *lz4.Reader }

func (d lz4Decoder) Reset(r io.Reader) error { d.Reader.Reset(r); return nil }

// decoder returns a decoder that the caller must add to idle or busy.
func (b *body) decoder() (decoder, error) {
	if idle := b.idle[b.codec]; len(idle) > 0 {
		b.idle[b.codec] = idle[:len(idle)-1]
		return idle[len(idle)-1], nil
	}
	if b.codec == codecLZ4 {
		return lz4Decoder{lz4.NewReader(nil)}, nil
	}
	// With a concurrency of one it starts no goroutine and needs no Close.
	return zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
}

// buffer is one of an array's buffers. It is unpacked when it is first used.
type buffer struct {
	body   *body
	raw    *io.SectionReader
	packed bool
}

// size returns the unpacked size that the buffer claims.
func (b *buffer) size() int64 {
	var word [8]byte
	if !b.packed || cell.ReadAt(b.raw, word[:], 0) != nil || int64(le.Uint64(word[:])) < 0 {
		return b.raw.Size()
	}
	return min(int64(le.Uint64(word[:])), b.raw.Size()*maxRatio)
}

// open returns the unpacked buffer. With forward set, the caller means to read
// it in order.
func (b *buffer) open(forward bool) (*io.SectionReader, error) {
	if !b.packed {
		return b.raw, nil
	}
	var word [8]byte
	if err := cell.ReadAt(b.raw, word[:], 0); err != nil {
		return nil, err
	}
	size, packed := int64(le.Uint64(word[:])), io.NewSectionReader(b.raw, 8, b.raw.Size()-8)
	if size == -1 { // stored as it is
		b.raw, b.packed = packed, false
		return b.raw, nil
	}
	if size < 0 || size/maxRatio > packed.Size() {
		return nil, cell.Damagedf("%d compressed bytes claim to hold %d", packed.Size(), size)
	}
	content, err := b.body.unpack(packed, size, forward)
	if err != nil {
		return nil, err
	}
	b.raw, b.packed = io.NewSectionReader(content, 0, size), false
	return b.raw, nil
}

func (b *body) unpack(packed *io.SectionReader, size int64, forward bool) (io.ReaderAt, error) {
	d, err := b.decoder()
	if err != nil {
		return nil, err
	}
	u := &unpacker{decoder: d, packed: packed, at: -1}
	if forward && size > streamed && len(b.busy) < 4 {
		b.busy = append(b.busy, d)
		return u, nil
	}
	b.idle[b.codec] = append(b.idle[b.codec], d)
	if b.held+size <= inMemory {
		b.held += size
		buf := make([]byte, size)
		return bytes.NewReader(buf), cell.ReadAt(u, buf, 0)
	}
	file, _, err := spill.Copy(io.NewSectionReader(u, 0, size))
	if err != nil {
		return nil, err
	}
	b.closers = append(b.closers, file)
	return file, nil
}

// unpacker reads compressed bytes at any offset, and quickly if in order.
type unpacker struct {
	decoder decoder
	packed  *io.SectionReader
	at      int64 // -1 before the first read
}

func (u *unpacker) ReadAt(p []byte, offset int64) (n int, err error) {
	if u.at < 0 || offset < u.at {
		u.at, err = 0, u.decoder.Reset(io.NewSectionReader(u.packed, 0, u.packed.Size()))
	}
	if err == nil && offset > u.at {
		_, err = io.CopyN(io.Discard, u.decoder, offset-u.at)
	}
	if err == nil {
		n, err = io.ReadFull(u.decoder, p)
	}
	if err != nil {
		return 0, cell.Damagedf("a column cannot be unpacked: %v", err)
	}
	u.at = offset + int64(n)
	return n, nil
}

// read returns size bytes from offset on.
func (b *buffer) read(offset, size int64, forward bool) ([]byte, error) {
	if size == 0 {
		return nil, nil
	}
	r, err := b.span(offset, size, forward)
	if err != nil {
		return nil, err
	}
	if size > cell.MaxPiece {
		return nil, fmt.Errorf("a few rows take %d bytes, beyond the limit of %d", size, cell.MaxPiece)
	}
	buf := make([]byte, size)
	return buf, cell.ReadAt(r, buf, 0)
}

func (b *buffer) span(offset, size int64, forward bool) (*io.SectionReader, error) {
	r, err := b.open(forward)
	if err != nil {
		return nil, err
	}
	if r, err = section(r, offset, size); err != nil {
		return nil, cell.Damagedf("a column has fewer bytes than its rows need")
	}
	return r, nil
}

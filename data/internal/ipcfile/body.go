package ipcfile

import (
	"bytes"
	"fmt"
	"io"
	"math"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"pluralrm/data/internal/spill"
	"pluralrm/data/internal/tabular"
)

const (
	codecLZ4, codecZstd = 0, 1
	// maxRatio is beyond what either codec reaches on a run of zeros.
	maxRatio = 1 << 16
	// streamed is the size above which a compressed buffer of values is
	// unpacked as it is read.
	streamed = 1 << 20
	// inMemory is how much of a piped or compressed record batch is held in
	// memory. The rest goes through a temporary file.
	inMemory = 32 << 20
)

// body is the buffers of the current record batch.
type body struct {
	codec   int
	held    int64 // bytes unpacked into memory
	closers []io.Closer
	idle    [2][]decoder // by codec
	busy    []decoder
}

// bind points the nodes at their parts of a record batch, and returns its rows.
func (b *body) bind(nodes []*node, batch flat, content *io.SectionReader, legacy bool) (rows int64) {
	compression := batch.table(batchCompression)
	if compression.small(0) > codecZstd {
		fail(fmt.Errorf("compression method %d is not supported; save it with lz4, zstd or none", compression.small(0)))
	}
	b.codec = compression.small(0)
	lengths, places, variadics := batch.vector(batchNodes, 16), batch.vector(batchBuffers, 16), batch.vector(batchVariadics, 8)
	// A column of nulls has no bytes, so nothing else bounds its length.
	most := 8*content.Size() + 1<<20
	if compression.pos != 0 {
		most = min(most, 1<<40) * maxRatio
	}
	var bind func(n *node)
	bind = func(n *node) {
		n.length, n.nulls, lengths = unsigned(lengths[:8]), unsigned(lengths[8:16]), lengths[16:]
		if n.length < 0 || n.length > most {
			damaged("a column claims %d values", n.length)
		}
		count := n.nBuffers
		if n.kind == kindTextView || n.kind == kindBinaryView {
			count, variadics = count+int(unsigned(variadics[:4])), variadics[8:]
		} else if n.kind == kindUnion && legacy {
			count++ // a validity bitmap
		}
		n.buffers = n.buffers[:0]
		for range count {
			raw := section(content, unsigned(places[:8]), unsigned(places[8:16]))
			if raw == nil {
				damaged("a column lies outside its record batch")
			}
			n.buffers, places = append(n.buffers, buffer{body: b, raw: raw, packed: compression.pos != 0 && raw.Size() > 0}), places[16:]
		}
		for _, child := range n.children {
			bind(child)
		}
	}
	for _, n := range nodes {
		bind(n)
		if rows = batch.int64(batchLength); n.length != rows {
			damaged("a column has %d rows in a record batch of %d", n.length, rows)
		}
	}
	return rows
}

func (b *body) close() {
	for _, file := range b.closers {
		_ = file.Close() // it is only read by now
	}
	b.idle[b.codec] = append(b.idle[b.codec], b.busy...)
	b.closers, b.busy, b.held = nil, nil, 0
}

// spill copies r to a temporary file.
func (b *body) spill(r io.Reader) *io.SectionReader {
	file, size, err := spill.Copy(r)
	b.closers = append(b.closers, must(file, err))
	return io.NewSectionReader(file, 0, size)
}

type decoder interface {
	io.Reader
	Reset(io.Reader) error
}

type lz4Decoder struct{ *lz4.Reader }

func (d lz4Decoder) Reset(r io.Reader) error { d.Reader.Reset(r); return nil }

// decoder returns a decoder that the caller must add to idle or busy.
func (b *body) decoder() decoder {
	if idle := b.idle[b.codec]; len(idle) > 0 {
		b.idle[b.codec] = idle[:len(idle)-1]
		return idle[len(idle)-1]
	} else if b.codec == codecLZ4 {
		return lz4Decoder{lz4.NewReader(nil)}
	}
	// With a concurrency of one it starts no goroutine and needs no Close.
	return must(zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20)))
}

// buffer is one of an array's buffers. It is unpacked when it is first used.
type buffer struct {
	body   *body
	raw    *io.SectionReader
	packed bool
}

// size returns the unpacked size that the buffer claims.
func (b *buffer) size() int64 {
	if !b.packed {
		return b.raw.Size()
	}
	return max(b.raw.Size(), min(b.claimed(), b.raw.Size()*maxRatio))
}

// claimed reads the size with which a compressed buffer starts. It is -1 if it was stored as it is.
func (b *buffer) claimed() int64 {
	var word [8]byte
	if tabular.ReadAt(b.raw, word[:], 0) != nil {
		return math.MinInt64
	}
	return unsigned(word[:])
}

// read returns size bytes from offset on. With forward set, the caller means to read the buffer in order.
func (b *buffer) read(offset, size int64, forward bool) []byte {
	if size == 0 {
		return nil
	}
	r := b.span(offset, size, forward)
	checkSize(int(size))
	buf := make([]byte, size)
	return must(buf, tabular.ReadAt(r, buf, 0))
}

func (b *buffer) span(offset, size int64, forward bool) *io.SectionReader {
	if b.packed {
		b.raw, b.packed = b.body.unpack(io.NewSectionReader(b.raw, 8, b.raw.Size()-8), b.claimed(), forward), false
	}
	r := section(b.raw, offset, size)
	if r == nil {
		damaged("a column has fewer bytes than its rows need")
	}
	return r
}

func (b *body) unpack(packed *io.SectionReader, size int64, forward bool) *io.SectionReader {
	if size == -1 {
		return packed
	} else if size < 0 || size/maxRatio > packed.Size() {
		damaged("%d compressed bytes claim to hold %d", packed.Size(), size)
	}
	d := b.decoder()
	unpacked := io.NewSectionReader(&unpacker{decoder: d, packed: packed, at: -1}, 0, size)
	if forward && size > streamed && len(b.busy) < 4 {
		b.busy = append(b.busy, d)
		return unpacked
	}
	b.idle[b.codec] = append(b.idle[b.codec], d)
	if b.held+size > inMemory {
		return b.spill(unpacked)
	}
	b.held += size
	buf := make([]byte, size)
	return must(io.NewSectionReader(bytes.NewReader(buf), 0, size), tabular.ReadAt(unpacked, buf, 0))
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
		return 0, tabular.Damagedf("a column cannot be unpacked: %v", err)
	}
	u.at = offset + int64(n)
	return n, nil
}

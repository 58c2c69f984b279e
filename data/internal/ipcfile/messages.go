package ipcfile

import (
	"bytes"
	"errors"
	"io"

	"pluralrm/data/internal/tabular"
)

const (
	blockSize    = 24 // of an entry in a footer
	continuation = 0xffffffff
)

// messages yields each message with its content, which lasts as long as the body. After the last it fails with io.EOF.
type messages interface {
	next(*body) (flat, *io.SectionReader)
}

// errEnd is the marker at the end of a stream.
var errEnd = errors.New("end of stream")

func readMessage(r io.Reader) (flat, error) {
	var word [4]byte
	if _, err := io.ReadFull(r, word[:]); errors.Is(err, io.EOF) {
		return flat{}, io.EOF
	} else if err != nil {
		return flat{}, tabular.Cut(err)
	}
	if le.Uint32(word[:]) == continuation { // absent before Arrow 0.15
		if _, err := io.ReadFull(r, word[:]); err != nil {
			return flat{}, tabular.Cut(err)
		}
	}
	size := int64(le.Uint32(word[:]))
	if size == 0 {
		return flat{}, errEnd
	}
	if size > tabular.MaxHeader {
		return flat{}, tabular.Damagedf("a header claims %d bytes, beyond the limit of %d", size, tabular.MaxHeader)
	}
	var buf bytes.Buffer
	if _, err := io.CopyN(&buf, r, size); err != nil {
		return flat{}, tabular.Cut(err)
	}
	return root(buf.Bytes()), nil
}

// section returns a part of r, or nil if r does not hold it.
func section(r *io.SectionReader, offset, size int64) *io.SectionReader {
	if offset < 0 || size < 0 || offset > r.Size() || size > r.Size()-offset {
		return nil
	}
	return io.NewSectionReader(r, offset, size)
}

func whole(r *io.SectionReader, offset, size int64) *io.SectionReader {
	part := section(r, offset, size)
	if part == nil {
		fail(tabular.ErrCut)
	}
	return part
}

type fileMessages struct {
	file   *io.SectionReader
	blocks []byte
}

func (m *fileMessages) next(*body) (flat, *io.SectionReader) {
	if len(m.blocks) == 0 {
		fail(io.EOF)
	}
	offset, headerSize, bodySize := unsigned(m.blocks[:8]), unsigned(m.blocks[8:12]), unsigned(m.blocks[16:24])
	m.blocks = m.blocks[blockSize:]
	message, err := readMessage(whole(m.file, offset, headerSize))
	if errors.Is(err, errEnd) || errors.Is(err, io.EOF) {
		damaged("its footer lists a record batch that is not there")
	}
	return must(message, err), whole(m.file, offset+headerSize, bodySize)
}

type streamMessages struct {
	r    io.Reader
	note func(string)
	buf  bytes.Buffer
}

func (m *streamMessages) next(b *body) (flat, *io.SectionReader) {
	message, err := readMessage(m.r)
	if errors.Is(err, io.EOF) {
		m.note("the Arrow stream has no end marker, so its writer may have stopped early")
	} else if errors.Is(err, errEnd) {
		var next [8]byte
		if _, _ = io.ReadFull(m.r, next[:]); next != [8]byte{} {
			fail(errors.New("more follows the end of the Arrow stream; give each stream as a file of its own"))
		}
		err = io.EOF
	}
	size := must(message, err).int64(messageBodyLength)
	if file, ok := m.r.(*io.SectionReader); ok {
		end, _ := file.Seek(size, io.SeekCurrent) // whole checks it
		return message, whole(file, end-size, size)
	} else if size > inMemory {
		return message, whole(b.spill(io.LimitReader(m.r, size)), 0, size)
	}
	m.buf.Reset()
	must(m.buf.ReadFrom(io.LimitReader(m.r, size)))
	return message, whole(io.NewSectionReader(bytes.NewReader(m.buf.Bytes()), 0, int64(m.buf.Len())), 0, size)
}

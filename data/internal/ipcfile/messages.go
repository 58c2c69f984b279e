package ipcfile

import (
	"bytes"
	"errors"
	"io"
	"os"

	"pluralrm/data/internal/cell"
	"pluralrm/data/internal/spill"
)

const (
	blockSize    = 24 // of an entry in a footer
	continuation = 0xffffffff
	// inMemory is how much of a piped or compressed record batch is held in
	// memory. The rest goes through a temporary file.
	inMemory = 32 << 20
)

// messages yields each message with its body, which is valid until the next.
type messages interface {
	next() (flat, *io.SectionReader, error)
	io.Closer
}

// errEnd is the marker at the end of a stream.
var errEnd = errors.New("end of stream")

func readMessage(r io.Reader) (flat, error) {
	var word [4]byte
	if _, err := io.ReadFull(r, word[:]); errors.Is(err, io.EOF) {
		return flat{}, io.EOF
	} else if err != nil {
		return flat{}, cell.Cut(err)
	}
	if le.Uint32(word[:]) == continuation { // absent before Arrow 0.15
		if _, err := io.ReadFull(r, word[:]); err != nil {
			return flat{}, cell.Cut(err)
		}
	}
	size := int64(le.Uint32(word[:]))
	if size == 0 {
		return flat{}, errEnd
	}
	if size > cell.MaxHeader {
		return flat{}, cell.Damagedf("a header claims %d bytes, beyond the limit of %d", size, cell.MaxHeader)
	}
	var buf bytes.Buffer
	if _, err := io.CopyN(&buf, r, size); err != nil {
		return flat{}, cell.Cut(err)
	}
	return root(buf.Bytes()), nil
}

func section(r *io.SectionReader, offset, size int64) (*io.SectionReader, error) {
	if offset < 0 || size < 0 || offset > r.Size() || size > r.Size()-offset {
		return nil, cell.ErrCut
	}
	return io.NewSectionReader(r, offset, size), nil
}

type fileMessages struct {
	file   *io.SectionReader
	blocks []byte
}

func (m *fileMessages) next() (flat, *io.SectionReader, error) {
	if len(m.blocks) == 0 {
		return flat{}, nil, io.EOF
	}
	offset, headerSize, bodySize := int64(le.Uint64(m.blocks)), int64(le.Uint32(m.blocks[8:])), int64(le.Uint64(m.blocks[16:]))
	m.blocks = m.blocks[blockSize:]
	header, err := section(m.file, offset, headerSize)
	if err != nil {
		return flat{}, nil, err
	}
	message, err := readMessage(header)
	if errors.Is(err, errEnd) || errors.Is(err, io.EOF) {
		err = cell.Damagedf("its footer lists a record batch that is not there")
	}
	if err != nil {
		return flat{}, nil, err
	}
	body, err := section(m.file, offset+headerSize, bodySize)
	return message, body, err
}

func (*fileMessages) Close() error { return nil }

type streamMessages struct {
	r     io.Reader
	note  func(string)
	buf   bytes.Buffer
	spill *os.File
}

func (m *streamMessages) next() (flat, *io.SectionReader, error) {
	message, err := readMessage(m.r)
	if errors.Is(err, io.EOF) {
		m.note("the Arrow stream has no end marker, so its writer may have stopped early")
	}
	if errors.Is(err, errEnd) {
		if err = io.EOF; !m.atEnd() {
			err = errors.New("more follows the end of the Arrow stream; give each stream as a file of its own")
		}
	}
	if err != nil {
		return flat{}, nil, err
	}
	body, err := m.body(message.int64(messageBodyLength))
	return message, body, err
}

func (m *streamMessages) atEnd() bool {
	var next [8]byte
	n, _ := io.ReadFull(m.r, next[:])
	return bytes.Count(next[:n], []byte{0}) == n
}

func (m *streamMessages) body(size int64) (*io.SectionReader, error) {
	if file, ok := m.r.(*io.SectionReader); ok {
		end, err := file.Seek(size, io.SeekCurrent)
		if err != nil {
			return nil, cell.ErrCut
		}
		return section(file, end-size, size)
	}
	if err := m.Close(); err != nil {
		return nil, err
	}
	if size <= inMemory {
		m.buf.Reset()
		if _, err := io.CopyN(&m.buf, m.r, size); err != nil {
			return nil, cell.Cut(err)
		}
		return io.NewSectionReader(bytes.NewReader(m.buf.Bytes()), 0, int64(m.buf.Len())), nil
	}
	file, n, err := spill.Copy(io.LimitReader(m.r, size))
	if err != nil {
		return nil, cell.Cut(err)
	}
	m.spill = file
	return section(io.NewSectionReader(file, 0, n), 0, size)
}

func (m *streamMessages) Close() error {
	file := m.spill
	if m.spill = nil; file == nil {
		return nil
	}
	return file.Close()
}

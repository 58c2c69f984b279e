package vectors

import (
	"bufio"
	"fmt"
	"os"

	"pluralrm/data/internal/spill"
)

// chunkValues is the size of the pieces in which a Store grows, so that
// growing never copies.
const chunkValues = 1 << 18

// Store holds rows of one length: in memory up to a budget, and all of them in
// a temporary file beyond it. After Finish it is safe for concurrent use.
//
// The file is read with pread and not mapped. The kernel's page cache then
// serves as much as fits, and none of it counts as the process's own memory.
type Store struct {
	dim, perChunk, rows int
	budget              int64
	chunks              [][]float32
	file                *os.File
	writer              *bufio.Writer
}

// NewStore returns an empty Store that keeps at most budget bytes in memory.
func NewStore(dim int, budget int64) *Store {
	return &Store{dim: dim, perChunk: max(1, chunkValues/dim), budget: budget}
}

// Append adds a copy of row.
func (s *Store) Append(row []float32) error {
	if s.file == nil && int64(s.rows+1)*int64(s.dim)*4 > s.budget {
		if err := s.moveToDisk(); err != nil {
			return err
		}
	}
	if s.file != nil {
		s.rows++
		return s.write(row)
	}
	if s.rows%s.perChunk == 0 {
		s.chunks = append(s.chunks, make([]float32, 0, s.perChunk*s.dim))
	}
	last := &s.chunks[len(s.chunks)-1]
	*last = append(*last, row...)
	s.rows++
	return nil
}

func (s *Store) moveToDisk() (err error) {
	if s.file, err = spill.Create(); err != nil {
		return err
	}
	s.writer = bufio.NewWriterSize(s.file, 4*chunkValues)
	for _, chunk := range s.chunks {
		if err := s.write(chunk); err != nil {
			return err
		}
	}
	s.chunks = nil
	return nil
}

func (s *Store) write(values []float32) error {
	if _, err := s.writer.Write(Bytes(values)); err != nil {
		return spill.Explain(err)
	}
	return nil
}

// Finish ends the appending.
func (s *Store) Finish() error {
	if s.writer == nil {
		return nil
	}
	err := s.writer.Flush()
	s.writer = nil
	if err != nil {
		return spill.Explain(err)
	}
	return nil
}

// Row copies row i to dst, which has a row's length.
func (s *Store) Row(dst []float32, i int) error {
	switch {
	case i < 0 || i >= s.rows:
		return fmt.Errorf("there is no embedding %d among %d open ones", i, s.rows)
	case s.file == nil:
		copy(dst, s.chunks[i/s.perChunk][i%s.perChunk*s.dim:])
	default:
		if _, err := s.file.ReadAt(Bytes(dst), int64(i)*int64(s.dim)*4); err != nil {
			return fmt.Errorf("reading embedding %d from the temporary file: %w", i, err)
		}
	}
	return nil
}

// Close frees the rows.
func (s *Store) Close() error {
	file := s.file
	s.rows, s.chunks, s.file, s.writer = 0, nil, nil, nil
	if file == nil {
		return nil
	}
	return file.Close()
}

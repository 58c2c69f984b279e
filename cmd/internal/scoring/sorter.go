package scoring

import (
	"bufio"
	"bytes"
	"container/heap"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
)

// A sorter orders records by their keys' bytes, in bounded memory. When its
// buffer is full it writes a sorted run to a temporary file, and at the end it
// merges the runs. Keys must differ.
type sorter struct {
	budget int // bytes held before a run is written
	fanIn  int // most runs merged at once

	arena []byte
	spans []span

	file *os.File
	out  *bufio.Writer
	size int64
	runs []run
}

// A span is a record in the arena: its key and then its value.
type span struct{ start, keyEnd, end int }

const spanBytes = 24

// A run is a sorted stretch of the file. Each record there is the lengths of
// its key and its value in four bytes each, and then both.
type run struct{ start, end int64 }

const (
	sortBudget = 16 << 20
	sortFanIn  = 512
	runBuffer  = 32 << 10
)

func (s *sorter) add(key, value []byte) error {
	if len(s.arena)+len(key)+len(value)+spanBytes*len(s.spans) > s.budget && len(s.spans) > 0 {
		if err := s.spill(); err != nil {
			return err
		}
	}
	start := len(s.arena)
	s.arena = append(append(s.arena, key...), value...)
	s.spans = append(s.spans, span{start, start + len(key), len(s.arena)})
	return nil
}

// eachHeld visits the records in memory in order, and forgets them.
func (s *sorter) eachHeld(visit func(key, value []byte) error) error {
	slices.SortFunc(s.spans, func(a, b span) int {
		return bytes.Compare(s.arena[a.start:a.keyEnd], s.arena[b.start:b.keyEnd])
	})
	for _, r := range s.spans {
		if err := visit(s.arena[r.start:r.keyEnd], s.arena[r.keyEnd:r.end]); err != nil {
			return err
		}
	}
	s.arena, s.spans = s.arena[:0], s.spans[:0]
	return nil
}

func (s *sorter) spill() error {
	if s.file == nil {
		file, err := os.CreateTemp("", "pluralrm-rank-*")
		if err != nil {
			return spillError(err)
		}
		// Where an open file can lose its name, not even a kill leaves it behind.
		_ = os.Remove(file.Name())
		s.file, s.out = file, bufio.NewWriterSize(file, 1<<18)
	}
	return s.writeRun(s.eachHeld)
}

func (s *sorter) writeRun(each func(visit func(key, value []byte) error) error) error {
	start := s.size
	err := each(func(key, value []byte) error {
		record := binary.LittleEndian.AppendUint32(s.out.AvailableBuffer(), uint32(len(key)))
		record = binary.LittleEndian.AppendUint32(record, uint32(len(value)))
		n, err := s.out.Write(append(append(record, key...), value...))
		s.size += int64(n)
		return spillError(err)
	})
	if err != nil {
		return err
	}
	s.runs = append(s.runs, run{start, s.size})
	return spillError(s.out.Flush())
}

func spillError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("sorting in the temporary folder, which TMPDIR chooses: %w", err)
}

// each visits every record in order, once. The slices last for one visit.
func (s *sorter) each(ctx context.Context, visit func(key, value []byte) error) error {
	if s.file == nil {
		return s.eachHeld(visit)
	}
	if err := s.spill(); err != nil {
		return err
	}
	s.arena, s.spans = nil, nil
	for len(s.runs) > s.fanIn {
		some := s.runs[:min(s.fanIn, len(s.runs)-s.fanIn+1)]
		s.runs = s.runs[len(some):]
		if err := s.writeRun(func(write func(key, value []byte) error) error { return s.merge(ctx, some, write) }); err != nil {
			return err
		}
	}
	return s.merge(ctx, s.runs, visit)
}

func (s *sorter) merge(ctx context.Context, runs []run, visit func(key, value []byte) error) error {
	open := make(cursors, len(runs))
	for i, r := range runs {
		open[i] = &cursor{in: bufio.NewReaderSize(io.NewSectionReader(s.file, r.start, r.end-r.start), runBuffer)}
		if err := open[i].next(); err != nil {
			return spillError(err)
		}
	}
	heap.Init(&open)
	for len(open) > 0 && ctx.Err() == nil {
		least := open[0]
		if err := visit(least.key, least.record[len(least.key):]); err != nil {
			return err
		}
		switch err := least.next(); {
		case errors.Is(err, io.EOF):
			heap.Pop(&open)
		case err != nil:
			return spillError(err)
		default:
			heap.Fix(&open, 0)
		}
	}
	return ctx.Err()
}

func (s *sorter) close() {
	if s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
	}
	s.file, s.arena, s.spans = nil, nil, nil
}

// A cursor stands on one record of a run.
type cursor struct {
	in          *bufio.Reader
	lengths     [8]byte
	record, key []byte
}

func (c *cursor) next() error {
	if _, err := io.ReadFull(c.in, c.lengths[:]); err != nil {
		return err
	}
	key := int(binary.LittleEndian.Uint32(c.lengths[:]))
	size := key + int(binary.LittleEndian.Uint32(c.lengths[4:]))
	c.record = slices.Grow(c.record[:0], size)[:size]
	c.key = c.record[:key]
	_, err := io.ReadFull(c.in, c.record)
	return err
}

// cursors is a heap with the least key on top.
type cursors []*cursor

func (h cursors) Len() int           { return len(h) }
func (h cursors) Less(i, j int) bool { return bytes.Compare(h[i].key, h[j].key) < 0 }
func (h cursors) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *cursors) Push(c any)        { *h = append(*h, c.(*cursor)) }

func (h *cursors) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}

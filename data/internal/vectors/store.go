package vectors

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"sort"

	"pluralrm/data/internal/spill"
	"pluralrm/internal/kernel"
)

const (
	// chunkValues is the size of the pieces in which a Store grows, so that
	// growing hardly copies.
	chunkValues = 1 << 18
	// slabChunks is the most chunks that are allocated at once. Training reads
	// rows at random, which is several times faster from huge pages.
	slabChunks = 16
	// maxOpen is the most input files that a Store reads in place.
	maxOpen = 200
)

// Place is where numbers lie, uncompressed, in an input file. The zero Place
// is nowhere.
type Place struct {
	Path   string
	Offset int64
	Format Format
}

// After returns the place n numbers further on.
func (p Place) After(n int) Place {
	if p.Path != "" {
		p.Offset += int64(n) * int64(p.Format.Size())
	}
	return p
}

// Store holds rows of one length: in memory up to a budget, and on disk beyond
// it. There a row is read from its Place, or from a temporary file if it has
// none. After Flush a Store is safe for concurrent use.
//
// Files are read with pread and not mapped. The kernel's page cache then serves
// as much as fits, and none of it counts as the process's own memory.
type Store struct {
	dim, perChunk int
	budget        int64
	hashes        []uint64
	chunks        [][]float32 // nil once the rows are on disk
	slab          []float32   // memory for the next chunks
	onDisk        bool
	runs          []run
	inputs        map[string]*os.File
	spill         *os.File
	writer        *bufio.Writer
	spilled       int64 // bytes
}

// run is rows that lie end to end, from first up to the next run.
type run struct {
	first int
	place Place
	file  *os.File
}

// NewStore returns an empty Store that keeps at most budget bytes in memory.
func NewStore(dim int, budget int64) *Store {
	return &Store{dim: dim, perChunk: max(1, chunkValues/dim), budget: budget, inputs: map[string]*os.File{}}
}

// Append adds a copy of row, which can also be read at place.
func (s *Store) Append(row []float32, place Place) error {
	n := len(s.hashes)
	if !s.onDisk && int64(n+1)*int64(s.dim)*4 > s.budget {
		if err := s.moveToDisk(); err != nil {
			return err
		}
	}
	s.hashes = append(s.hashes, Hash(row))
	if s.onDisk {
		return s.store(n, row, place)
	}
	if n%s.perChunk == 0 {
		size := min(n, s.perChunk) * s.dim // the first grows
		if len(s.slab) < size {
			s.slab = kernel.Zeros(size * min(n/s.perChunk, slabChunks))
		}
		s.chunks, s.slab = append(s.chunks, s.slab[:0:size]), s.slab[size:]
	}
	last := &s.chunks[len(s.chunks)-1]
	*last = append(*last, row...)
	s.extend(run{first: n, place: place})
	return nil
}

// extend records where the newest row lies.
func (s *Store) extend(next run) {
	if len(s.runs) > 0 {
		last := s.runs[len(s.runs)-1]
		if last.file == next.file && (next.file != nil && next.file == s.spill || last.place.After((next.first-last.first)*s.dim) == next.place) {
			return
		}
	}
	s.runs = append(s.runs, next)
}

func (s *Store) moveToDisk() error {
	runs := s.runs
	s.runs, s.onDisk = nil, true
	for i := range s.hashes {
		if len(runs) > 1 && runs[1].first == i {
			runs = runs[1:]
		}
		if err := s.store(i, s.held(i), runs[0].place.After((i-runs[0].first)*s.dim)); err != nil {
			return err
		}
	}
	s.chunks, s.slab = nil, nil
	return nil
}

func (s *Store) held(i int) []float32 { return s.chunks[i/s.perChunk][i%s.perChunk*s.dim:][:s.dim] }

// store makes row i readable from disk.
func (s *Store) store(i int, row []float32, place Place) (err error) {
	file, tried := s.inputs[place.Path]
	if !tried && place.Path != "" && len(s.inputs) < maxOpen {
		file, _ = os.Open(place.Path) // without it, the rows are copied
		s.inputs[place.Path] = file
	}
	if file != nil {
		s.extend(run{i, place, file})
		return nil
	}
	if s.spill == nil {
		if s.spill, err = spill.Create(); err != nil {
			return err
		}
		s.writer = bufio.NewWriterSize(s.spill, 4*chunkValues)
	}
	s.extend(run{i, Place{Offset: s.spilled}, s.spill})
	s.spilled += int64(4 * len(row))
	if _, err := s.writer.Write(Bytes(row)); err != nil {
		return spill.Explain(err)
	}
	return nil
}

// Flush makes every appended row readable.
func (s *Store) Flush() error {
	if s.writer == nil {
		return nil
	}
	if err := s.writer.Flush(); err != nil {
		return spill.Explain(err)
	}
	return nil
}

// Hash returns the [Hash] of row i.
func (s *Store) Hash(i int) uint64 { return s.hashes[i] }

// Held returns row i itself if it is in memory, and else nil.
func (s *Store) Held(i int) []float32 {
	if s.chunks == nil {
		return nil
	}
	return s.held(i)
}

// Row copies row i to dst, which has a row's length.
func (s *Store) Row(dst []float32, i int) error {
	if s.runs == nil {
		return errors.New("the embeddings are closed")
	}
	if !s.onDisk {
		copy(dst, s.held(i))
		return nil
	}
	r := s.runs[sort.Search(len(s.runs), func(k int) bool { return s.runs[k].first > i })-1]
	format := r.place.Format
	err := format.ReadAt(dst, r.file, r.place.Offset+int64(i-r.first)*int64(s.dim*format.Size()))
	if err == nil && Hash(dst) != s.hashes[i] {
		err = errors.New("it has changed since it was loaded")
	}
	if err != nil {
		return fmt.Errorf("reading an embedding from %s: %w", r.file.Name(), err)
	}
	return nil
}

// Close frees the rows.
func (s *Store) Close() (err error) {
	s.inputs[""] = s.spill
	for _, file := range s.inputs {
		if file != nil {
			err = errors.Join(err, file.Close())
		}
	}
	clear(s.inputs)
	s.chunks, s.slab, s.runs, s.spill, s.writer = nil, nil, nil, nil, nil
	return err
}

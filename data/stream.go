package data

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"pluralrm/data/internal/vectors"
	"pluralrm/internal/fault"
)

// Stream reads items in input order and in bounded memory, without their
// ratings. A row that holds a pair gives two items, and the rows of a long
// table that repeat an item give one. It is not safe for concurrent use.
type Stream struct {
	in     *input
	data   *run
	apart  *run // the files of Options.Embeddings, or nil
	forSet bool // Load reads it, with its ratings

	first, current *layout
	apartSides     []field
	admitted       int // rows
	decoder        decoder
	pairs          bool
	rows           []entry                // of the current chunk
	recent         [2]map[uint64]struct{} // the items of a long table
	ahead          *Batch                 // read by Open
	err            error                  // what Next returns from now on
}

// Open starts to read the files that paths name; see [Files]. The context
// governs the whole Stream.
func Open(ctx context.Context, paths []string, opts Options) (*Stream, error) {
	in, err := newInput(ctx, opts)
	if err != nil {
		return nil, err
	}
	return in.stream(paths, false)
}

func (in *input) stream(paths []string, forSet bool) (s *Stream, err error) {
	s = &Stream{in: in, forSet: forSet}
	if s.data, err = in.openData(paths, forSet, s.prepare); err != nil {
		return nil, err
	}
	if len(in.Embeddings) > 0 {
		s.apart = &run{in: in.plain(), prepare: s.prepareApart} // DATA's rows are picked, and these follow them
		if s.apart.paths, err = Files(in.Embeddings, Options{Split: in.Split}); err != nil {
			return nil, err
		}
		s.apart.in.Split = ""
	}
	// The first batch shows whether the rows are pairs, and so have prompts.
	if s.ahead, err = s.Next(); err != nil {
		_ = s.Close()
		return nil, err
	}
	return s, nil
}

// prepare finds the columns of a file of DATA.
func (s *Stream) prepare(f *file) error {
	l := findLayout(f, s.forSet)
	s.current, s.first = l, cmp.Or(s.first, l)
	switch first := s.first; {
	case f.err != nil:
		return f.err
	case (first.ids == nil) != (l.ids == nil):
		return fault.Badf("only one of %s and %s has ids; files that are read together need the same columns", first.Name, l.Name)
	case first.hasPrompts() != l.hasPrompts() || (first.promptIDs == nil) != (l.promptIDs == nil):
		return fault.Badf("%s and %s do not name their prompts in the same way; files that are read together need the same columns", first.Name, l.Name)
	case s.apart != nil:
		return nil
	}
	return s.in.checkMetadata(s.first.file, f)
}

func (s *Stream) prepareApart(f *file) error {
	if s.apartSides = findEmbeddings(f); s.apartSides == nil {
		f.lacks(s.in.column(colEmbedding), "name the right one with --column embedding=NAME")
	}
	f.readVectors(s.apartSides)
	return cmp.Or(f.err, s.in.checkMetadata(s.apart.first, f))
}

// Files returns the data files, in the order in which they are read.
func (s *Stream) Files() []string { return s.data.paths }

// HasPrompts reports whether the input says which items share a prompt.
func (s *Stream) HasPrompts() bool { return s.first.hasPrompts() || s.first.splits || s.pairs }

// HasResponses reports whether the responses' text is read.
func (s *Stream) HasResponses() bool { return s.first.responses != nil }

// Metadata returns the schema metadata of the first file of embeddings, for
// Arrow and Parquet.
func (s *Stream) Metadata() map[string]string { return cmp.Or(s.apart, s.data).first.Header().Metadata }

// Next returns the next batch, which is never empty, or io.EOF after the last.
func (s *Stream) Next() (*Batch, error) {
	if b := s.ahead; b != nil {
		s.ahead = nil
		return b, nil
	}
	for s.err == nil {
		b := batches.Get().(*Batch)
		if s.err = cmp.Or(s.fill(b), s.in.refusal); s.err == nil && b.Len() > 0 {
			return b, nil
		}
	}
	return nil, s.err
}

// Close closes the files. Batches stay valid.
func (s *Stream) Close() error {
	if s.data.close(); s.apart != nil {
		s.apart.close()
	}
	s.ahead, s.err = nil, cmp.Or(s.err, errors.New("the stream is closed"))
	return nil
}

// fill reads chunks until the batch is full or the file ends.
func (s *Stream) fill(b *Batch) error {
	if err := s.data.open(); errors.Is(err, io.EOF) {
		return cmp.Or(s.finish(), io.EOF)
	} else if err != nil {
		return err
	}
	d := &s.decoder
	d.values, d.items = b.values, 0
	if s.data.rows > batchRows { // a long input, whose batches will be full
		d.values = slices.Grow(d.values, s.room(b)*d.shape.width())
	}
	for s.room(b) > 0 && s.data.file != nil {
		err := s.data.nextInFile(s.room(b))
		if err == nil {
			err = s.add(b)
		}
		if unlessEOF(err) != nil {
			return err
		}
	}
	if b.labels = s.in.Labels; !s.in.NoEmbeddings {
		b.values, b.dim = d.values, d.shape.dim
	}
	return nil
}

// room returns how many more rows the batch takes.
func (s *Stream) room(b *Batch) int {
	shape := s.decoder.shape
	switch {
	case b.bytes >= batchBytes:
		return 0
	case shape.dim > 0:
		return (min(batchRows, batchValues/shape.dim) - b.Len()) / shape.parts
	case s.in.NoEmbeddings && s.apart == nil && s.current.sides == nil:
		return (batchRows - b.Len()) / 2
	default:
		// A few rows will show whether an embedding has 8 values or 65,536.
		return min(8, (batchRows-b.Len())/2)
	}
}

// finish checks the input as a whole.
func (s *Stream) finish() error {
	if s.admitted == 0 {
		return s.data.noRows()
	}
	if err := s.compareRowCounts(); err != nil || s.forSet { // whose side files are yet to come
		return err
	}
	return s.in.conclude()
}

// compareRowCounts refuses embeddings whose rows are more or fewer than the data's.
func (s *Stream) compareRowCounts() error {
	if s.apart == nil {
		return nil
	}
	if err := cmp.Or(s.data.skipToEnd(), s.apart.skipToEnd()); err != nil || s.apart.rows == s.data.rows {
		return err
	}
	return fault.Badf("%s has %s, but %s has %s; they are matched row by row, so save one for each row, in the same order",
		describe(s.data.paths), count(s.data.rows, "row"), describe(s.in.Embeddings), count(s.apart.rows, "embedding"))
}

// add appends the current chunk to the batch.
func (s *Stream) add(b *Batch) error {
	l, d := s.current, &s.decoder
	embedded, err := s.readChunk()
	if err != nil {
		return err
	}
	kept := l.keep(l.kept)
	for k := len(b.kept); k < len(kept); k++ {
		b.kept = append(b.kept, kept[k].Empty())
	}
	held := d.shape.dim // values of each item in the batch
	if s.in.NoEmbeddings {
		held = 0
	}
	for i := range s.rows {
		items, row := s.rows[i:i+1], s.rows[i].at
		if items[0].err == nil {
			items[0].err = embedded.errs[row]
		}
		if s.pairs {
			items = l.pair(items[0])
		} else {
			l.settle(&items[0], items[0].ID)
		}
		for side := range items {
			e, values := &items[side], embedded.values(row, side)
			if s.forSet && (s.pairs || s.in.NoEmbeddings) {
				e.vectorHash = hashOfNonZero(values)
			}
			switch values = values[:held]; {
			case e.err != nil && (!s.in.KeepBadRows || s.forSet):
				return e.err
			case e.err != nil:
				clear(values)
			case l.long && !s.forSet && !s.in.EveryRow && s.seen(l.identity(e), values):
				s.in.notef("%s is a long table; each item is read once, at its first row", l.Name)
				continue
			}
			copy(d.values[b.Len()*held:], values) // onto itself, unless rows were left out
			b.entries, b.places = append(b.entries, *e), append(b.places, embedded.places[row].After(side*held))
			for k := range kept {
				b.kept[k].Append(&kept[k], row)
			}
		}
	}
	d.values, d.items = d.values[:b.Len()*held], b.Len()
	b.bytes += l.chunk.Bytes
	return nil
}

// readChunk reads the current chunk's embeddings, and beside them its other columns into s.rows.
func (s *Stream) readChunk() (embedded *embeddings, err error) {
	l, d := s.current, &s.decoder
	embedded = &embeddings{errs: make([]error, l.chunk.Rows), places: make([]vectors.Place, l.chunk.Rows)}
	if s.in.NoEmbeddings {
		d.items = 0
	}
	var decoding sync.WaitGroup
	switch decode := func() { err = d.decode(l.file, l.sides, embedded.errs, embedded.places) }; {
	case s.apart != nil:
		if err = s.decodeApart(embedded.errs, embedded.places); err != nil {
			return nil, err
		}
	case l.sides == nil:
	case l.inParallel(l.sides):
		decoding.Go(decode)
	default:
		decode()
	}
	s.rows = s.rows[:0]
	for range l.admitted {
		s.rows = append(s.rows, entry{})
		l.readEntry(&s.rows[len(s.rows)-1], s.data.before())
	}
	decoding.Wait()
	s.admitted += len(s.rows)
	if s.in.NoEmbeddings && s.apart == nil && l.sides != nil {
		if clear(embedded.errs); d.shape.dim == 1 && l.textsAreVectors() {
			d.shape = shape{} // two responses, such as 41 and 42
		}
		l.dropEmbeddings(d.shape, s.data.before())
	}
	if err == nil && (l.sides != nil || s.apart != nil) {
		embedded.shape, embedded.all = d.shape, d.values[len(d.values)-l.chunk.Rows*d.shape.width():]
	}
	s.pairs = d.shape.parts == 2 || d.shape.parts == 0 && s.in.NoEmbeddings && l.pairTexts[0] != nil
	return embedded, err
}

// decodeApart decodes the next len(errs) rows of Options.Embeddings.
func (s *Stream) decodeApart(errs []error, places []vectors.Place) error {
	for len(errs) > 0 {
		if err := s.apart.next(len(errs)); errors.Is(err, io.EOF) {
			return s.compareRowCounts()
		} else if err != nil {
			return err
		}
		f := s.apart.file
		if err := s.decoder.decode(f, s.apartSides, errs, places); err != nil {
			return err
		}
		errs, places = errs[f.chunk.Rows:], places[f.chunk.Rows:]
	}
	return nil
}

// seen reports whether an item with this id and embedding has come before. To
// bound memory it forgets all but the last one or two million.
func (s *Stream) seen(id ID, embedding []float32) bool {
	const generation = 1 << 20
	key := xxh3.HashStringSeed(id.Key(), vectors.Hash(embedding))
	for _, recent := range s.recent {
		if _, ok := recent[key]; ok {
			return true
		}
	}
	if s.recent[0] == nil || len(s.recent[0]) == generation {
		s.recent = [2]map[uint64]struct{}{{}, s.recent[0]}
	}
	s.recent[0][key] = struct{}{}
	return false
}

// hashOfNonZero is 0 for the zeros that stand for a bad embedding.
func hashOfNonZero(embedding []float32) uint64 {
	if !slices.ContainsFunc(embedding, func(x float32) bool { return x != 0 }) {
		return 0
	}
	return vectors.Hash(embedding)
}

package data

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/zeebo/xxh3"

	"pluralrm/data/internal/source"
	"pluralrm/data/internal/vectors"
	"pluralrm/internal/fault"
	"pluralrm/internal/seq"
)

// Stream reads items in input order and in bounded memory, without their
// ratings. A row that holds a pair gives two items, and the rows of a long
// table that repeat an item give one. It is not safe for concurrent use.
type Stream struct {
	in          *input
	files       []string
	withRatings bool

	first, current *layout
	opened         int // files
	rows           int // over all files
	admitted       int // of those
	apart          *apart
	decoder        decoder
	pairs          bool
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

func (in *input) stream(paths []string, withRatings bool) (*Stream, error) {
	files, err := in.files(paths...)
	if err != nil {
		return nil, err
	}
	s := &Stream{in: in, files: files, withRatings: withRatings}
	if len(in.Embeddings) > 0 {
		s.apart = &apart{in: in}
		if s.apart.paths, err = Files(in.Embeddings, Options{Split: in.Split}); err != nil {
			return nil, err
		}
	}
	if err := s.checkPaths(paths); err != nil {
		return nil, err
	}
	// The first batch shows whether the rows are pairs, and so have prompts.
	if s.ahead, err = s.Next(); err != nil {
		_ = s.Close()
		return nil, err
	}
	if !withRatings && in.Ratings+in.Annotators == "" { // else it may be meant for a side file
		if err := in.checkSplit(s.first.file); err != nil {
			_ = s.Close()
			return nil, err
		}
	}
	return s, nil
}

// checkPaths refuses paths that do not mean what they seem to.
func (s *Stream) checkPaths(paths []string) error {
	in := s.in
	named := slices.Concat(s.files, in.Embeddings, []string{in.Ratings, in.Annotators, in.Comparisons})
	if seq.Count(named, func(path string) bool { return path == "-" }) > 1 {
		return fault.Badf("standard input is named twice; only one input can come from it")
	}
	return nil
}

// describe names a list of files in a message.
func describe(paths []string) string {
	if len(paths) == 1 {
		return source.Name(paths[0])
	}
	return fmt.Sprintf("%s with %s", source.Name(paths[0]), count(len(paths)-1, "other file"))
}

// Files returns the data files, in the order in which they are read.
func (s *Stream) Files() []string { return s.files }

// HasPrompts reports whether the input says which items share a prompt.
func (s *Stream) HasPrompts() bool { return s.first.hasPrompts() || s.first.splits || s.pairs }

// HasResponses reports whether the responses' text is read.
func (s *Stream) HasResponses() bool { return s.first.responses != nil }

// Metadata returns the schema metadata of the first file of embeddings, for
// Arrow and Parquet.
func (s *Stream) Metadata() map[string]string {
	if s.apart != nil && s.apart.first != nil {
		return s.apart.first.Header().Metadata
	}
	return s.first.Header().Metadata
}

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
	s.closeFile()
	s.in.closeSurveys()
	if s.apart != nil {
		s.apart.close()
	}
	if s.ahead = nil; s.err == nil {
		s.err = errors.New("the stream is closed")
	}
	return nil
}

func (s *Stream) closeFile() {
	if s.current != nil {
		s.current.Close()
		s.current = nil
	}
}

// fill reads chunks until the batch is full or the file ends.
func (s *Stream) fill(b *Batch) error {
	if s.current == nil {
		if s.opened == len(s.files) {
			return s.finish()
		}
		if err := s.openNext(); err != nil {
			return err
		}
	}
	d := &s.decoder
	d.values, d.items = b.values, 0
	if s.rows > batchRows { // a long input, whose batches will be full
		d.values = slices.Grow(d.values, s.room(b)*d.shape.width())
	}
	for s.room(b) > 0 {
		if err := s.current.next(s.room(b)); errors.Is(err, io.EOF) {
			s.closeFile()
			break
		} else if err != nil {
			return err
		}
		if err := s.add(b); err != nil {
			return err
		}
	}
	b.labels = s.in.Labels
	if !s.in.NoEmbeddings {
		b.values, b.dim = d.values, d.shape.dim
		if b.dim == 0 && b.Len() > 0 && !s.in.KeepBadRows {
			return b.Err(0) // no row shows how long an embedding is
		}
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

func (s *Stream) openNext() error {
	f, opened, err := s.in.openData(s.files[s.opened:])
	if err != nil {
		return err
	}
	s.opened += opened
	if s.current, err = findLayout(f, s.withRatings); err != nil {
		return err
	}
	if s.first == nil {
		s.first = s.current
	}
	first, l := s.first, s.current
	if err := s.in.sameConditions(first.file, f, !s.withRatings); err != nil {
		return err
	}
	if (first.ids == nil) != (l.ids == nil) {
		return fault.Badf("only one of %s and %s has ids; files that are read together need the same columns", first.Name, l.Name)
	}
	if first.hasPrompts() != l.hasPrompts() || (first.promptIDs == nil) != (l.promptIDs == nil) {
		return fault.Badf("%s and %s do not name their prompts in the same way; files that are read together need the same columns", first.Name, l.Name)
	}
	if s.apart != nil {
		return nil
	}
	return s.in.checkMetadata(first.file, f)
}

// openData opens the next table of items, and says how many of the files it stands for.
func (in *input) openData(paths []string) (f *file, opened int, err error) {
	if len(in.ItemColumns) > 0 && in.Ratings == "" {
		f, err = in.openSurveys(paths)
		return f, len(paths), err
	}
	f, err = in.open(paths[0], in.Split)
	return f, 1, err
}

// checkMetadata looks at a file of embeddings, which follows or is the first.
func (in *input) checkMetadata(first, f *file) error {
	if in.CheckMetadata != nil && !in.NoEmbeddings {
		return in.CheckMetadata(f.Name, f.Header().Metadata)
	}
	for _, setting := range []string{"model", "pooling", "template", "normalized"} {
		key := "pluralrm.embedding." + setting
		if was, now := first.Header().Metadata[key], f.Header().Metadata[key]; was != "" && now != "" && was != now && !in.NoEmbeddings {
			return fault.Badf("%s has %s %q, but %s has %q; embed both alike, or set Options.CheckMetadata to allow it", f.Name, key, now, first.Name, was)
		}
	}
	return nil
}

// finish returns io.EOF if the input as a whole is sound.
func (s *Stream) finish() error {
	if s.admitted == 0 {
		return noRows(s.first.file, s.files)
	}
	if s.apart != nil {
		if err := s.apart.expect(s.rows, describe(s.files)); err != nil {
			return err
		}
	}
	if s.withRatings { // the side files are yet to come
		return io.EOF
	}
	return cmp.Or(s.in.conclude(), io.EOF)
}

func noRows(first *file, paths []string) error {
	return fault.Badf("%s has no rows%s", describe(append([]string{first.Name}, paths[1:]...)), first.in.leftOut())
}

// add appends the current chunk to the batch.
func (s *Stream) add(b *Batch) error {
	l, d := s.current, &s.decoder
	rows := l.chunk.Rows
	errs, places := make([]error, rows), make([]vectors.Place, rows)
	if err := s.decode(errs, places); err != nil {
		return err
	}
	s.pairs = d.shape.parts == 2 || d.shape.parts == 0 && s.in.NoEmbeddings && l.pairTexts[0] != nil
	kept := l.keep(l.kept)
	for k := len(b.kept); k < len(kept); k++ {
		b.kept = append(b.kept, kept[k].Empty())
	}
	b.bytes += l.chunk.Bytes
	dim, from := d.shape.dim, b.Len()
	if s.in.NoEmbeddings {
		dim = 0
	}
	for row := range rows {
		if !l.admits(row) {
			from += max(d.shape.parts, 1)
			continue
		}
		s.admitted++
		e := l.entry(row, s.rows+row)
		if e.err == nil {
			e.err = errs[row]
		}
		items := []entry{e}
		if s.pairs {
			chosen, rejected := l.pair(e, row)
			items = []entry{chosen, rejected}
		} else {
			l.settle(&items[0], e.ID)
		}
		for side, e := range items {
			values := d.values[from*dim:][:dim]
			if from++; s.withRatings && (s.pairs || s.in.NoEmbeddings) && (l.sides != nil || s.apart != nil) && d.shape.dim > 0 {
				e.vectorHash = hashOfNonZero(d.values[len(d.values)-(d.shape.parts*(rows-row)-side)*d.shape.dim:][:d.shape.dim])
			}
			switch {
			case e.err != nil && (!s.in.KeepBadRows || s.withRatings):
				return e.err
			case e.err != nil:
				clear(values)
			case l.long && !s.withRatings && !s.in.EveryRow && s.seen(l.identity(e), values):
				s.in.notef("%s is a long table; each item is read once, at its first row", l.Name)
				continue
			}
			if b.Len() < from-1 {
				copy(d.values[b.Len()*dim:], values)
			}
			b.entries, b.places = append(b.entries, e), append(b.places, places[row].After(side*dim))
			for k := range kept {
				b.kept[k].Append(&kept[k], row)
			}
		}
	}
	d.values, d.items = d.values[:b.Len()*dim], b.Len()
	s.rows += rows
	return nil
}

// hashOfNonZero is 0 for the zeros that stand for a bad embedding.
func hashOfNonZero(embedding []float32) uint64 {
	if !slices.ContainsFunc(embedding, func(x float32) bool { return x != 0 }) {
		return 0
	}
	return vectors.Hash(embedding)
}

// decode appends the embeddings of the current chunk to the decoder's.
func (s *Stream) decode(errs []error, places []vectors.Place) error {
	l, d := s.current, &s.decoder
	if s.in.NoEmbeddings {
		d.items = 0
	}
	if s.apart != nil {
		err := s.apart.decode(d, errs, places)
		if errors.Is(err, io.EOF) {
			return s.outOfEmbeddings()
		}
		return err
	}
	if l.sides == nil {
		return nil
	}
	err := d.decode(l.file, l.sides, errs, places)
	if s.in.NoEmbeddings {
		clear(errs)
		if d.shape.dim == 1 && l.textsAreVectors() {
			d.shape = shape{} // two responses, such as 41 and 42
		}
		l.dropEmbeddings(d.shape, s.rows)
	}
	return err
}

// outOfEmbeddings counts the remaining rows, to say by how many they differ.
func (s *Stream) outOfEmbeddings() error {
	for rows := s.rows; ; {
		if s.current.chunk != nil {
			rows += s.current.chunk.Rows
		}
		err := s.current.next(batchRows)
		if errors.Is(err, io.EOF) {
			if s.closeFile(); s.opened == len(s.files) {
				return s.apart.expect(rows, describe(s.files))
			}
			err = s.openNext()
		}
		if err != nil {
			return err
		}
	}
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

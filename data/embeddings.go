package data

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"pluralrm/data/internal/tabular"
	"pluralrm/data/internal/vectors"
	"pluralrm/internal/fault"
)

// shape is what a row holds: one embedding, or the two of a pair.
type shape struct{ parts, dim int }

func (s shape) width() int { return s.parts * s.dim }

func (s shape) String() string {
	if s.parts == 2 {
		return fmt.Sprintf("two vectors of %d values", s.dim)
	}
	return count(s.dim, "value")
}

func shapeOf(parts, width int) (shape, error) {
	switch {
	case width == 0 || parts == 0:
		return shape{}, errors.New("the embedding is empty")
	case parts > 2 || width%parts != 0:
		return shape{}, fmt.Errorf("the cell holds %d vectors; pool them into one (two would be a chosen and a rejected response)", parts)
	case width/parts > maxDim:
		return shape{}, fmt.Errorf("an embedding of %d values is beyond the limit of %d", width/parts, maxDim)
	}
	return shape{parts, width / parts}, nil
}

// embeddings holds those of a chunk's rows.
type embeddings struct {
	shape  shape // zero if they were not read
	all    []float32
	errs   []error
	places []vectors.Place // where they can be read again, if anywhere
}

func (e *embeddings) values(row, side int) []float32 {
	return e.all[(row*e.shape.parts+side)*e.shape.dim:][:e.shape.dim]
}

// decoder turns chunks into embeddings of one shape, which the first rows set.
type decoder struct {
	shape  shape
	values []float32 // of the batch in the making
	items  int       // in that batch, counting those from before shape was known
}

// decode appends the embeddings of a file's current chunk. Sides is one field,
// or the two of a pair. A bad row gets zeros and an entry in errs. If the
// embeddings can be read again where they lie, places says where.
func (d *decoder) decode(f *file, sides []field, errs []error, places []vectors.Place) error {
	rows, all := f.chunk.Rows, slices.Concat(sides...)
	if len(all) == 1 && f.column(all[0]).Dense != nil {
		return d.decodeDense(f, all, errs, places)
	}
	columns := make([]vectorColumn, len(f.columns))
	for _, c := range all {
		var err error
		if columns[c], err = vectorsOf(f, c); err != nil {
			return err
		}
	}
	if d.shape == (shape{}) {
		var last []float32
		d.learn(rows, func(row int) (s shape, err error) {
			last, s, _, err = gather(last[:0], columns, sides, row)
			return s, err
		})
		if rows == 1 && d.shape != (shape{}) && d.check(d.shape, last) == nil { // a server's commonest input is not parsed twice
			copy(d.grow(1), last)
			return nil
		}
	}
	room, width := d.grow(rows), d.shape.width()
	decodeRows := func(from, to int) {
		for row := from; row < to; row++ {
			own := room[row*width:][:width:width]
			values, s, blamed, err := gather(own[:0], columns, sides, row)
			if err == nil {
				err = d.check(s, values)
			}
			if err != nil {
				errs[row] = f.bad(row, blamed, err)
				clear(own)
			}
		}
	}
	threads := 1
	if f.inParallel(sides) {
		threads = runtime.GOMAXPROCS(0)
	}
	var others sync.WaitGroup
	for k := 1; k < threads; k++ {
		others.Go(func() { decodeRows(k*rows/threads, (k+1)*rows/threads) })
	}
	decodeRows(0, rows/threads)
	others.Wait()
	return nil
}

// inParallel reports whether the chunk's embeddings are worth other threads, and safe
// on them: a path is not, since it shares the last cell with the other columns.
func (f *file) inParallel(sides []field) bool {
	return f.chunk.Rows >= 64 && slices.Max(slices.Concat(sides...)) < f.stored
}

// grow adds room for so many rows.
func (d *decoder) grow(rows int) []float32 {
	start, size := len(d.values), rows*d.shape.width()
	d.values, d.items = slices.Grow(d.values, size)[:start+size], d.items+rows*max(d.shape.parts, 1)
	return d.values[start:]
}

// learn takes the commonest shape, so that an odd first row gets the blame.
func (d *decoder) learn(rows int, shapeAt func(row int) (shape, error)) {
	seen := map[shape]int{}
	for row := range rows {
		if s, err := shapeAt(row); err == nil {
			if seen[s]++; seen[s] > seen[d.shape] {
				d.shape = s
			}
		}
	}
	d.values = append(d.values, make([]float32, d.items*d.shape.dim)...)
}

func (d *decoder) check(s shape, values []float32) error {
	if s != d.shape {
		return fmt.Errorf("the embedding has %s, but others have %s; embed every item with one model", s, d.shape)
	}
	if k := vectors.NonFinite(values); k >= 0 {
		return fmt.Errorf("value %d of the embedding is %v; embeddings must be finite float32 numbers", k%s.dim+1, values[k])
	}
	return nil
}

// decodeDense is the quick path, from the file straight into the batch.
func (d *decoder) decodeDense(f *file, column field, errs []error, places []vectors.Place) error {
	rows, dense := f.chunk.Rows, f.column(column[0]).Dense
	s, err := shapeOf(dense.Parts, dense.Width)
	if d.shape == (shape{}) {
		d.learn(1, func(int) (shape, error) { return s, err })
	}
	room, width := d.grow(rows), d.shape.width()
	// Rows are read a few at a time, to be checked while they are in the cache.
	place, step := f.Place(dense), max(1, (64<<10)/max(width, 1))
	for row := range rows {
		if err == nil && s == d.shape && row%step == 0 {
			if err := f.ReadDense(dense, room[row*width:min(row+step, rows)*width], row); err != nil {
				return err
			}
		}
		values, rowErr := room[row*width:][:width], err
		if rowErr == nil {
			rowErr = d.check(s, values)
		}
		if rowErr != nil {
			errs[row] = f.bad(row, column, rowErr)
			clear(values)
		}
		places[row] = place.After(row * width)
	}
	return nil
}

type vectorColumn func(dst []float32, row int) (out []float32, parts int, err error)

func vectorsOf(f *file, column int) (vectorColumn, error) {
	if c := f.column(column); c.Dense == nil {
		return c.Vector, nil
	}
	dense := f.column(column).Dense
	if _, err := shapeOf(dense.Parts, dense.Width); err != nil {
		return func(dst []float32, _ int) ([]float32, int, error) { return dst, 0, err }, nil
	}
	values := make([]float32, f.chunk.Rows*dense.Width)
	return func(dst []float32, row int) ([]float32, int, error) {
		return append(dst, values[row*dense.Width:][:dense.Width]...), dense.Parts, nil
	}, f.ReadDense(dense, values, 0)
}

// gather appends a row's numbers, and says which columns a fault lies in.
func gather(dst []float32, columns []vectorColumn, sides []field, row int) (out []float32, s shape, blamed field, err error) {
	for k, side := range sides {
		start, parts := len(dst), 0
		for _, c := range side {
			if dst, parts, err = columns[c](dst, row); err == nil && parts > 1 && len(side)+len(sides) > 2 {
				err = fmt.Errorf("the cell holds %d vectors; pool them into one", parts)
			}
			if err != nil {
				return dst, s, field{c}, err
			}
		}
		next, err := shapeOf(parts, len(dst)-start)
		if err == nil && k > 0 && next != s {
			err = fmt.Errorf("the embedding has %s, but the chosen one has %s", next, s)
		}
		if s, blamed = next, side; err != nil {
			return dst, s, side, err
		}
	}
	s.parts *= len(sides)
	return dst, s, blamed, nil
}

// findEmbeddings returns the one field of a file's embeddings, the two of a
// pair, or nil.
func findEmbeddings(f *file) []field {
	if chosen, rejected := f.mappedTo(colChosen), f.mappedTo(colRejected); chosen != nil && rejected != nil && f.mappedTo(colEmbedding) == nil {
		return []field{chosen, rejected}
	}
	if found := f.find(colEmbedding, "embeddings"); found != nil {
		return []field{found}
	}
	for _, pair := range [][]field{
		{f.named("chosen_embedding"), f.named("rejected_embedding")},
		{f.named("embedding_chosen"), f.named("embedding_rejected")},
		{f.find(colChosen), f.find(colRejected)},
	} {
		if pair[0] != nil && pair[1] != nil {
			return pair
		}
	}
	if f.Header().Tensors && f.stored == 1 {
		return []field{{0}}
	}
	return nil
}

func (f *file) readVectors(sides []field) {
	for _, c := range slices.Concat(sides...) {
		f.use[c] = max(f.use[c], tabular.Vectors)
	}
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

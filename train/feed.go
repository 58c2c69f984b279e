package train

import (
	"cmp"
	"context"
	"sync"

	"pluralrm/data"
	"pluralrm/internal/head"
	"pluralrm/internal/kernel"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
)

// A feed says how embeddings reach the network: standardised by input, or raw
// if that is empty.
type feed struct {
	team    *kernel.Team
	input   head.Input
	inverse []float32
}

// apart returns the feed with threads of its own, for work beside other work.
func (f feed) apart() feed {
	f.team = kernel.NewTeam(f.team.Threads())
	return f
}

// fold turns a layer of the network into one over raw embeddings. A dimension
// that was constant, by measured, gets no weight.
func (f feed) fold(l head.Linear, measured head.Input) head.Linear {
	if f.inverse != nil {
		return f.input.Fold(l)
	}
	for d, std := range measured.Scale {
		for o := 0; o < l.Out && std == 0; o++ {
			l.Bias[o] += l.Row(o)[d] * measured.Centre[d]
			l.Row(o)[d] = 0
		}
	}
	return l
}

// unfold turns a layer over raw embeddings into one of the network.
func (f feed) unfold(l head.Linear) head.Linear {
	if f.inverse == nil {
		return l
	}
	return f.input.Unfold(l)
}

// A filler copies embeddings by index into the rows of a matrix, on all
// threads. Nothing assumes that they fit in memory.
type filler struct {
	feed
	set *data.Set
	// Dropout is a function of key and the example, whose rows share it.
	dropout  float32
	key      uint64
	examples []int

	x     kernel.View
	items []int
	errs  []error
	task  func(int)
}

const rowsPerTask = 16

func (f *filler) fill(x kernel.View, items []int) error {
	tasks := (len(items) + rowsPerTask - 1) / rowsPerTask
	if f.task == nil {
		f.task = f.fillSome
	}
	f.x, f.items, f.errs = x, items, append(f.errs[:0], make([]error, tasks)...)
	f.team.Run(tasks, f.task)
	return cmp.Or(f.errs...)
}

func (f *filler) fillSome(task int) {
	lo, hi := task*rowsPerTask, min(len(f.items), (task+1)*rowsPerTask)
	f.errs[task] = f.read(f.x.Band(lo, hi), f.set, f.items[lo:hi])
	for i := lo; i < hi && f.dropout > 0 && f.inverse != nil; i++ {
		kernel.Dropout(f.x.Row(i), f.dropout, stats.Hash(f.key, uint64(f.examples[i*len(f.examples)/len(f.items)])))
	}
}

// read sets the rows of x to what the network reads of the items. Each is on its
// way from memory while the one before is worked on.
func (f feed) read(x kernel.View, set *data.Set, items []int) (err error) {
	var row, next []float32
	for i := 0; i <= len(items); i, row = i+1, next {
		if i < len(items) {
			if next, err = set.EmbeddingView(x.Row(i), items[i]); err != nil {
				return err
			}
		}
		switch {
		case i == 0:
		case f.inverse == nil:
			copy(x.Row(i-1), row)
		default:
			kernel.StandardiseBefore(x.Row(i-1), row, f.input.Centre, f.inverse, next)
		}
	}
	return nil
}

// A desk is one thread's memory for a block of items.
type desk struct {
	alone *kernel.Team
	views [3]kernel.View
}

// view returns the k-th matrix in the given shape, with whatever it held.
func (d *desk) view(k, rows, cols int) kernel.View {
	if d.views[k].Cols != cols {
		d.views[k] = kernel.NewView(deskRows, cols)
	}
	return d.views[k].Top(rows)
}

const deskRows = 48

var desks = sync.Pool{New: func() any { return &desk{alone: kernel.NewTeam(1)} }}

// eachBlock calls visit with what the network reads of items[first:][:x.Rows],
// for all the items. Each thread takes whole blocks, so none waits for another.
func (f feed) eachBlock(ctx context.Context, set *data.Set, items []int, visit func(d *desk, first int, x kernel.View)) error {
	errs := make([]error, (len(items)+deskRows-1)/deskRows)
	f.team.Run(len(errs), func(block int) {
		d, first := desks.Get().(*desk), block*deskRows
		defer desks.Put(d)
		if errs[block] = ctx.Err(); errs[block] != nil {
			return
		}
		x := d.view(0, min(deskRows, len(items)-first), set.Dim())
		if errs[block] = f.read(x, set, items[first:][:x.Rows]); errs[block] == nil {
			visit(d, first, x)
		}
	})
	return cmp.Or(errs...)
}

// project returns the listed items' values of a layer without bias.
func (f feed) project(ctx context.Context, set *data.Set, items []int, l head.Linear) (kernel.View, error) {
	y, packed := kernel.NewView(len(items), l.Out), l.Pack()
	return y, f.eachBlock(ctx, set, items, func(d *desk, first int, x kernel.View) {
		d.alone.Forward(y.Band(first, first+x.Rows), x, packed, nil, false)
	})
}

// newRows returns n rows of zeros that lie end to end.
func newRows(n, width int) [][]float64 {
	store := make([]float64, n*width)
	return seq.Of(n, func(i int) []float64 { return store[i*width : (i+1)*width : (i+1)*width] })
}

// outputs returns, for each item of the held-out set, the outputs of the fold model
// that holds it out; for an item that all do, their mean.
func (f feed) outputs(ctx context.Context, w weights, held side) ([][]float64, error) {
	foldModels, width := w.foldModels(), w.heads.Out/w.foldModels()
	out := newRows(held.set.Len(), width)
	for m := range foldModels {
		foldModel := w.foldModel(m)
		trunk, heads := foldModel.trunk.Pack(), foldModel.heads.Pack()
		items := seq.Where(len(held.fold), func(i int) bool { return int(held.fold[i]) == m || held.fold[i] == everyFold })
		err := f.eachBlock(ctx, held.set, items, func(d *desk, first int, x kernel.View) {
			hidden, y := d.view(1, x.Rows, w.heads.In), d.view(2, x.Rows, width)
			d.alone.Forward(hidden, x, trunk, foldModel.trunk.Bias, true)
			d.alone.Forward(y, hidden, heads, foldModel.heads.Bias, false)
			for row, i := range items[first:][:x.Rows] {
				share, sums := 1.0, out[i]
				if held.fold[i] == everyFold {
					share /= float64(foldModels)
				}
				for k, v := range y.Row(row) {
					sums[k] += share * float64(v)
				}
			}
		})
		if err != nil {
			return out, err
		}
	}
	return out, nil
}

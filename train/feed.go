package train

import (
	"context"
	"errors"

	"pluralrm/data"
	"pluralrm/internal/base/kernel"
	"pluralrm/internal/base/stats"
	"pluralrm/internal/head"
)

// A feed says how embeddings reach the network: standardised by input, or raw
// if that is empty.
type feed struct {
	team    *kernel.Team
	input   head.Input
	inverse []float32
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

const rowsPerTask = 8

func (f *filler) fill(x kernel.View, items []int) error {
	tasks := (len(items) + rowsPerTask - 1) / rowsPerTask
	if f.task == nil {
		f.task = f.fillSome
	}
	f.x, f.items, f.errs = x, items, append(f.errs[:0], make([]error, tasks)...)
	f.team.Run(tasks, f.task)
	return errors.Join(f.errs...)
}

func (f *filler) fillSome(task int) {
	for i := task * rowsPerTask; i < min(len(f.items), (task+1)*rowsPerTask) && f.errs[task] == nil; i++ {
		row := f.x.Row(i)
		f.errs[task] = f.set.Embedding(row, f.items[i])
		if f.inverse == nil {
			continue
		}
		kernel.Standardise(row, row, f.input.Centre, f.inverse)
		if f.dropout > 0 {
			kernel.Dropout(row, f.dropout, stats.Hash(f.key, uint64(f.examples[i*len(f.examples)/len(f.items)])))
		}
	}
}

// outputs returns, for each item of the held-out set, the outputs of the member
// that holds it out; for an item that all do, their mean.
func (f feed) outputs(ctx context.Context, w weights, held side) ([][]float64, error) {
	const block = 192
	members, width := w.members(), w.heads.Out/w.members()
	x, hidden, y := kernel.NewView(block, w.trunk.In), kernel.NewView(block, w.heads.In), kernel.NewView(block, width)
	store, out := make([]float64, held.set.Len()*width), make([][]float64, held.set.Len())
	for i := range out {
		out[i] = store[i*width : (i+1)*width]
	}
	rows := filler{feed: f, set: held.set}
	for m := range members {
		member := w.member(m)
		trunk, heads := member.trunk.Pack(), member.heads.Pack()
		var items []int
		for i, fold := range held.fold {
			if int(fold) == m || fold == everyFold {
				items = append(items, i)
			}
		}
		for ; len(items) > 0; items = items[min(block, len(items)):] {
			some := items[:min(block, len(items))]
			if err := errors.Join(ctx.Err(), rows.fill(x, some)); err != nil {
				return nil, err
			}
			f.team.Forward(hidden.Top(len(some)), x.Top(len(some)), trunk, member.trunk.Bias, true)
			f.team.Forward(y.Top(len(some)), hidden.Top(len(some)), heads, member.heads.Bias, false)
			for row, i := range some {
				share := 1.0
				if held.fold[i] == everyFold {
					share /= float64(members)
				}
				for k, v := range y.Row(row) {
					out[i][k] += share * float64(v)
				}
			}
		}
	}
	return out, nil
}

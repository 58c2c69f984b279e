package train

import (
	"context"
	"errors"

	"pluralrm/data"
	"pluralrm/internal/base/kernel"
	"pluralrm/internal/base/stats"
	"pluralrm/internal/head"
)

// examples are some of a likelihood's examples over a set's items.
type examples struct {
	head.Likelihood
	set  *data.Set
	list []int
	// fold gives, for each item, the member that holds it out, or noFold.
	fold []int8
}

// trains reports whether a member may learn from an example.
func (e *examples) trains(member, example, rows int) bool {
	for row := range rows {
		if int(e.fold[e.Item(example, row)]) == member {
			return false
		}
	}
	return true
}

// A batch gathers examples into the graph's input and takes their loss.
type batch struct {
	run       *run
	from      *examples
	layout    head.Layout
	capacity  int // in rows
	list      []int
	items     []int
	out, grad []float64
	terms     []float64
	filler    filler
}

func newBatch(r *run, from *examples, dropout float64) *batch {
	layout := from.Layout()
	width := layout.Rows * layout.Outputs()
	return &batch{
		run: r, from: from, layout: layout, capacity: min(r.recipe.BatchSize, len(from.list)) * layout.Rows,
		out: make([]float64, width), grad: make([]float64, width), terms: make([]float64, layout.Terms()),
		filler: filler{run: r, set: from.set, dropout: float32(dropout)},
	}
}

// gather puts the rows of the listed examples in x and returns their number.
func (b *batch) gather(x kernel.View, list []int, key uint64) (int, error) {
	b.list, b.items = list, b.items[:0]
	for _, example := range list {
		for row := range b.layout.Rows {
			b.items = append(b.items, b.from.Item(example, row))
		}
	}
	b.filler.key, b.filler.examples = key, list
	return len(b.items), b.filler.fill(x, b.items)
}

// loss is the sum over members of the mean loss of the examples each learns from.
func (b *batch) loss(out, grad kernel.View) float64 {
	rows, width := b.layout.Rows, b.layout.Outputs()
	clear(b.terms)
	for member := range out.Cols / width {
		var ratings, count float64
		for _, example := range b.list {
			if b.from.trains(member, example, rows) {
				ratings, count = ratings+b.from.Weight(example), count+1
			}
		}
		for e, example := range b.list {
			clear(b.grad)
			if b.from.trains(member, example, rows) {
				for row := range rows {
					for k, v := range out.Row(e*rows + row)[member*width:][:width] {
						b.out[row*width+k] = float64(v)
					}
				}
				b.from.Loss(example, b.out, b.grad, b.terms, head.Per{Rating: 1 / ratings, Example: 1 / count})
			}
			for row := range rows {
				dst := grad.Row(e*rows + row)[member*width:]
				for k, g := range b.grad[row*width:][:width] {
					dst[k] = float32(g)
				}
			}
		}
	}
	total := 0.0
	for _, term := range b.terms {
		total += term
	}
	return total
}

// A filler copies embeddings by index into the rows of a matrix, standardised
// as the recipe asks, on all threads. Nothing assumes that they fit in memory.
type filler struct {
	run *run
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
	f.run.team.Run(tasks, f.task)
	return errors.Join(f.errs...)
}

func (f *filler) fillSome(task int) {
	for i := task * rowsPerTask; i < min(len(f.items), (task+1)*rowsPerTask) && f.errs[task] == nil; i++ {
		row := f.x.Row(i)
		f.errs[task] = f.set.Embedding(row, f.items[i])
		if f.run.plain {
			continue
		}
		kernel.Standardise(row, row, f.run.input.Centre, f.run.inverse)
		if f.dropout > 0 {
			kernel.Dropout(row, f.dropout, stats.Hash(f.key, uint64(f.examples[i*len(f.examples)/len(f.items)])))
		}
	}
}

// outputs returns, for each item of the held-out set, the outputs of the member
// that holds it out; for an item that all do, their mean.
func (r *run) outputs(ctx context.Context, w weights, held *examples) ([][]float64, error) {
	const block = 192
	members, width := w.members(), w.heads.Out/w.members()
	x, hidden, y := kernel.NewView(block, w.trunk.In), kernel.NewView(block, w.heads.In), kernel.NewView(block, width)
	store, out := make([]float64, held.set.Len()*width), make([][]float64, held.set.Len())
	for i := range out {
		out[i] = store[i*width : (i+1)*width]
	}
	f := filler{run: r, set: held.set}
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
			if err := errors.Join(ctx.Err(), f.fill(x, some)); err != nil {
				return nil, err
			}
			r.team.Forward(hidden.Top(len(some)), x.Top(len(some)), trunk, member.trunk.Bias, true)
			r.team.Forward(y.Top(len(some)), hidden.Top(len(some)), heads, member.heads.Bias, false)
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

// loss returns the mean of each term, given the outputs of each item.
func (e *examples) loss(out [][]float64) []float64 {
	layout := e.Layout()
	ratings := 0.0
	for _, example := range e.list {
		ratings += e.Weight(example)
	}
	per := head.Per{Rating: 1 / ratings, Example: 1 / float64(len(e.list))}
	terms, grad := make([]float64, layout.Terms()), make([]float64, layout.Rows*layout.Outputs())
	var rows []float64
	for _, example := range e.list {
		rows = rows[:0]
		for row := range layout.Rows {
			rows = append(rows, out[e.Item(example, row)]...)
		}
		e.Loss(example, rows, grad, terms, per)
	}
	return terms
}

package train

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"pluralrm/internal/head"
	"pluralrm/internal/kernel"
	"pluralrm/internal/seq"
)

// examples are some of an objective's examples, over the items of one side.
type examples struct {
	head.Objective
	side
	list []int
}

// trains reports whether a fold model may learn from an example.
func (e *examples) trains(foldModel, example, rows int) bool {
	for row := range rows {
		if int(e.fold[e.Item(example, row)]) == foldModel {
			return false
		}
	}
	return true
}

// A batch gathers examples into the graph's input and takes their loss.
type batch struct {
	from     *examples
	layout   head.Layout
	capacity int // in rows
	list     []int
	items    []int
	// The loss reads each example's weight, and the folds of its rows, once for each fold model.
	weights    []float64
	folds      []int8
	out, grad  kernel.View
	foldModels []foldModelLoss
	task       func(foldModel int)
	filler     filler
}

// foldModelLoss is the memory for one fold model's part of the loss.
type foldModelLoss struct{ out, grad, terms []float64 }

// apart returns n zeros that share no cache line with another thread's.
func apart(n int) []float64 { return make([]float64, n+16)[8 : 8+n] }

func newBatch(f feed, from *examples, size, foldModels int, dropout float64) *batch {
	layout := from.Layout()
	b := &batch{
		from: from, layout: layout, capacity: min(size, len(from.list)) * layout.Rows,
		filler: filler{feed: f, set: from.set, dropout: float32(dropout)},
	}
	width := layout.Rows * layout.Outputs()
	b.foldModels = seq.Of(foldModels, func(int) foldModelLoss { return foldModelLoss{apart(width), apart(width), apart(layout.Terms())} })
	b.task = b.foldModelLoss
	return b
}

// gather puts the rows of the listed examples in x and returns their number.
func (b *batch) gather(x kernel.View, list []int, key uint64) (int, error) {
	b.list, b.items, b.weights, b.folds = list, b.items[:0], b.weights[:0], b.folds[:0]
	for _, example := range list {
		b.weights = append(b.weights, b.from.Weight(example))
		for row := range b.layout.Rows {
			item := b.from.Item(example, row)
			b.items, b.folds = append(b.items, item), append(b.folds, b.from.fold[item])
		}
	}
	b.filler.key, b.filler.examples = key, list
	return len(b.items), b.filler.fill(x, b.items)
}

// loss is the sum over fold models of the mean loss of the examples each learns from.
func (b *batch) loss(out, grad kernel.View) (total float64) {
	b.out, b.grad = out, grad
	b.filler.team.Run(len(b.foldModels), b.task)
	for _, m := range b.foldModels {
		total += floats.Sum(m.terms)
	}
	return total
}

func (b *batch) foldModelLoss(foldModel int) {
	rows, width, m := b.layout.Rows, b.layout.Outputs(), b.foldModels[foldModel]
	trains := func(e int) bool { return !slices.Contains(b.folds[e*rows:][:rows], int8(foldModel)) }
	var ratings, count float64
	for e, weight := range b.weights {
		if trains(e) {
			ratings, count = ratings+weight, count+1
		}
	}
	per := head.Per{Rating: 1 / ratings, Example: 1 / count}
	clear(m.terms)
	for e, example := range b.list {
		clear(m.grad)
		if trains(e) {
			for row := range rows {
				for k, v := range b.out.Row(e*rows + row)[foldModel*width:][:width] {
					m.out[row*width+k] = float64(v)
				}
			}
			b.from.Loss(example, m.out, m.grad, m.terms, per)
		}
		for row := range rows {
			dst := b.grad.Row(e*rows + row)[foldModel*width:]
			for k, g := range m.grad[row*width:][:width] {
				dst[k] = float32(g)
			}
		}
	}
}

// loss returns the mean of each term, given the outputs of each item.
func (e *examples) loss(team *kernel.Team, out [][]float64) []float64 {
	const run = 512 // examples that one thread sums
	layout, ratings := e.Layout(), 0.0
	for _, example := range e.list {
		ratings += e.Weight(example)
	}
	per := head.Per{Rating: 1 / ratings, Example: 1 / float64(len(e.list))}
	runs := slices.Collect(slices.Chunk(e.list, run))
	sums := make([][]float64, len(runs))
	team.Run(len(runs), func(r int) {
		terms, grad := apart(layout.Terms()), apart(layout.Rows*layout.Outputs())
		var rows []float64
		for _, example := range runs[r] {
			rows = rows[:0]
			for row := range layout.Rows {
				rows = append(rows, out[e.Item(example, row)]...)
			}
			e.Loss(example, rows, grad, terms, per)
		}
		sums[r] = terms
	})
	terms := make([]float64, layout.Terms())
	for _, sum := range sums {
		floats.Add(terms, sum)
	}
	return terms
}

// constantLoss returns the whole loss if every item had the mean of the outputs.
func (e *examples) constantLoss(team *kernel.Team, out [][]float64) float64 {
	mean := make([]float64, len(out[0]))
	for _, row := range out {
		floats.AddScaled(mean, 1/float64(len(out)), row)
	}
	return floats.Sum(e.loss(team, slices.Repeat([][]float64{mean}, len(out))))
}

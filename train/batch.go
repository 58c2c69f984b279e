package train

import (
	"pluralrm/internal/base/kernel"
	"pluralrm/internal/head"
)

// examples are some of an objective's examples, over the items of one side.
type examples struct {
	head.Objective
	side
	list []int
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
	from      *examples
	layout    head.Layout
	capacity  int // in rows
	list      []int
	items     []int
	out, grad []float64
	terms     []float64
	filler    filler
}

func newBatch(f feed, from *examples, size int, dropout float64) *batch {
	layout := from.Layout()
	width := layout.Rows * layout.Outputs()
	return &batch{
		from: from, layout: layout, capacity: min(size, len(from.list)) * layout.Rows,
		out: make([]float64, width), grad: make([]float64, width), terms: make([]float64, layout.Terms()),
		filler: filler{feed: f, set: from.set, dropout: float32(dropout)},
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

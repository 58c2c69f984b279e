// Package graph is the training graph. Gorgonia owns the graph, the chain rule
// and the order of work; the dense layers and the loss are ops of our own over
// package kernel, and they own their buffers.
//
//	x ── dense(trunk) ── dense(heads) ── loss
package graph

import (
	"fmt"

	"gorgonia.org/gorgonia"

	"pluralrm/internal/kernel"
)

// A Layer is a block-diagonal dense layer: block m maps the m-th run of its
// inputs to the m-th run of its outputs. The blocks have one shape.
type Layer struct {
	Blocks []*kernel.Weights
	Bias   []float32
}

// NewLayer returns a layer of zeros whose blocks are out x in.
func NewLayer(blocks, out, in int) Layer {
	l := Layer{Bias: make([]float32, blocks*out)}
	for range blocks {
		l.Blocks = append(l.Blocks, kernel.NewWeights(out, in))
	}
	return l
}

// Like returns a layer of zeros of l's shape.
func (l Layer) Like() Layer {
	out, in := l.Blocks[0].Shape()
	return NewLayer(len(l.Blocks), out, in)
}

// Config describes a graph. The graph reads the layers in place at every run.
type Config struct {
	Team *kernel.Team
	// Trunk has one block, and Heads one for each fold model.
	Trunk, Heads Layer
	// Linear leaves out the ReLU between the layers.
	Linear bool
	// Rows is the most rows in a batch.
	Rows int
	// Loss returns the loss of a batch's outputs and sets grad to its gradient.
	Loss func(out, grad kernel.View) float64
	// SpendTrunkGradient, if set, is given the two factors of the trunk's weight
	// gradient, dyᵀ·x, in place of that product being stored. It may update the
	// weights: x needs no gradient, so nothing reads them afterwards.
	SpendTrunkGradient func(dy, x kernel.View)
}

// A Graph computes a batch's loss and gradients. It serves one goroutine.
type Graph struct {
	// Trunk and Heads hold the gradients after Run.
	Trunk, Heads Layer

	input *activations
	x     kernel.View
	expr  *gorgonia.ExprGraph
	tape  tape
	cost  *step
}

// New builds and differentiates the graph.
func New(c Config) (*Graph, error) {
	_, dim := c.Trunk.Blocks[0].Shape()
	g := &Graph{Heads: c.Heads.Like(), Trunk: Layer{Bias: make([]float32, len(c.Trunk.Bias))}, input: newActivations(c.Rows, dim)}
	g.x = g.input.view
	if c.SpendTrunkGradient == nil {
		g.Trunk = c.Trunk.Like()
	}

	g.expr = gorgonia.NewGraph()
	leaf := func(name string, v gorgonia.Value) *gorgonia.Node {
		return gorgonia.NewTensor(g.expr, v.Dtype(), v.Shape().Dims(), gorgonia.WithName(name), gorgonia.WithShape(v.Shape()...), gorgonia.WithValue(v))
	}
	x := leaf("x", g.input)
	parameters := gorgonia.Nodes{
		leaf("trunk.weight", newWeights(c.Trunk)), leaf("trunk.bias", newVector(c.Trunk.Bias)),
		leaf("heads.weight", newWeights(c.Heads)), leaf("heads.bias", newVector(c.Heads.Bias)),
	}
	trunk := dense{name: "trunk", team: c.Team, first: true, linear: c.Linear, gradient: g.Trunk, spend: c.SpendTrunkGradient}
	hidden, err := trunk.apply(x, parameters[0], parameters[1])
	if err != nil {
		return nil, fmt.Errorf("building the trunk: %w", err)
	}
	out, err := dense{name: "heads", team: c.Team, linear: c.Linear, gradient: g.Heads}.apply(hidden, parameters[2], parameters[3])
	if err != nil {
		return nil, fmt.Errorf("building the heads: %w", err)
	}
	cost, err := applyLoss(c.Loss, out)
	if err != nil {
		return nil, fmt.Errorf("building the loss: %w", err)
	}
	if _, err = gorgonia.Grad(cost, parameters...); err != nil {
		return nil, fmt.Errorf("differentiating the graph: %w", err)
	}
	if g.tape, g.cost, err = newTape(g.expr, cost); err != nil {
		return nil, fmt.Errorf("sorting the graph: %w", err)
	}
	return g, nil
}

// Input is where the caller puts a batch's rows.
func (g *Graph) Input() kernel.View { return g.x }

// Run takes the first rows of Input forwards and backwards, and returns the loss.
func (g *Graph) Run(rows int) (float64, error) {
	g.input.view = g.x.Top(rows)
	if err := g.tape.run(); err != nil {
		return 0, fmt.Errorf("running the graph: %w", err)
	}
	return float64(*g.cost.value.(*gorgonia.F64)), nil
}

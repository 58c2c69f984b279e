package graph

import (
	"fmt"

	"github.com/chewxy/hm"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"pluralrm/internal/kernel"
)

// opaque makes a gorgonia.Value of a float32 matrix whose layout is the
// kernel's, so that stock ops cannot read it and nothing is converted per step.
type opaque struct{ shape tensor.Shape }

func (o opaque) Shape() tensor.Shape        { return o.shape }
func (o opaque) Size() int                  { return o.shape.TotalSize() }
func (opaque) Dtype() tensor.Dtype          { return tensor.Float32 }
func (opaque) Type() hm.Type                { return gorgonia.TensorType{Dims: 2, Of: tensor.Float32} }
func (opaque) Data() any                    { return nil }
func (opaque) Uintptr() uintptr             { return 0 }
func (opaque) MemSize() uintptr             { return 0 }
func (o opaque) Format(f fmt.State, _ rune) { _, _ = fmt.Fprintf(f, "matrix%v", o.shape) }

// activations has a row for each item of a batch. A graph's shapes are fixed,
// so the shape is that of the largest batch, and view holds the rows in use.
type activations struct {
	opaque
	view, all kernel.View
}

func newActivations(rows, cols int) *activations {
	v := kernel.NewView(rows, cols)
	return &activations{opaque{tensor.Shape{rows, cols}}, v, v}
}

// use sets the number of rows in use and returns them.
func (a *activations) use(rows int) kernel.View {
	a.view = a.all.Top(rows)
	return a.view
}

// weights are the blocks of a layer, stacked.
type weights struct {
	opaque
	blocks []*kernel.Weights
}

func newWeights(l Layer) *weights {
	out, in := l.Blocks[0].Shape()
	return &weights{opaque{tensor.Shape{len(l.Blocks) * out, in}}, l.Blocks}
}

func newVector(values []float32) *tensor.Dense {
	return tensor.New(tensor.WithShape(len(values)), tensor.WithBacking(values))
}

func rowsOf(v gorgonia.Value) kernel.View { return v.(*activations).view }

// block returns the m-th of n equal runs of v's columns.
func block(v kernel.View, m, n int) kernel.View { return v.Columns(m*v.Cols/n, (m+1)*v.Cols/n) }

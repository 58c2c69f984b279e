package graph

import (
	"errors"

	"gorgonia.org/gorgonia"

	"pluralrm/internal/kernel"
)

// dense builds the ops of one layer, y = x·Wᵀ + b.
//
// The ReLU between the two layers has no pass of its own. To the chain rule it
// belongs to the second layer, whose input gradient is masked by it; and since
// relu(relu(z)) = relu(z), the first may store its result already rectified.
type dense struct {
	name     string
	team     *kernel.Team
	first    bool
	linear   bool
	gradient Layer
	spend    func(dy, x kernel.View)
}

func (d dense) apply(x, w, b *gorgonia.Node) (*gorgonia.Node, error) {
	y := newActivations(x.Shape()[0], w.Shape()[0])
	forward := &op{name: d.name, result: y, derive: d.derive, do: func(in []gorgonia.Value) {
		x, blocks, bias := rowsOf(in[0]), in[1].(*weights).blocks, in[2].Data().([]float32)
		out, n := y.use(x.Rows), len(blocks)
		for m, w := range blocks {
			d.team.Forward(block(out, m, n), block(x, m, n), w, bias[m*out.Cols/n:(m+1)*out.Cols/n], d.first && !d.linear)
		}
	}}
	if d.first {
		forward.constants = 1
	}
	return forward.apply(x, w, b)
}

func (d dense) derive(inputs gorgonia.Nodes, _, dy *gorgonia.Node) (gorgonia.Nodes, error) {
	x, w := inputs[0], inputs[1]
	grads, errs := make(gorgonia.Nodes, 3), make([]error, 3)
	if !d.first {
		grads[0], errs[0] = d.inputGradient(x).apply(dy, w, x)
	}
	grads[1], errs[1] = d.weightGradient(w).apply(dy, x)
	grads[2], errs[2] = d.biasGradient().apply(dy)
	return grads, errors.Join(errs...)
}

// inputGradient is dx = dy·W, behind a ReLU only where x is positive.
func (d dense) inputGradient(x *gorgonia.Node) *op {
	dx := newActivations(x.Shape()[0], x.Shape()[1])
	return &op{name: d.name + ".dx", result: dx, do: func(in []gorgonia.Value) {
		dy, blocks, x := rowsOf(in[0]), in[1].(*weights).blocks, rowsOf(in[2])
		out, n := dx.use(dy.Rows), len(blocks)
		for m, w := range blocks {
			var mask kernel.View
			if !d.linear {
				mask = block(x, m, n)
			}
			d.team.InputGradient(block(out, m, n), block(dy, m, n), w, mask)
		}
	}}
}

// weightGradient is dW = dyᵀ·x.
func (d dense) weightGradient(w *gorgonia.Node) *op {
	dw := &weights{opaque{w.Shape().Clone()}, d.gradient.Blocks}
	return &op{name: d.name + ".dw", result: dw, do: func(in []gorgonia.Value) {
		dy, x, n := rowsOf(in[0]), rowsOf(in[1]), len(dw.blocks)
		if d.spend != nil {
			d.spend(dy, x)
		}
		for m, w := range dw.blocks {
			d.team.WeightGradient(w, block(dy, m, n), block(x, m, n))
		}
	}}
}

// biasGradient is the sum of dy's rows.
func (d dense) biasGradient() *op {
	return &op{name: d.name + ".db", result: newVector(d.gradient.Bias), do: func(in []gorgonia.Value) {
		kernel.ColumnSums(d.gradient.Bias, rowsOf(in[0]))
	}}
}

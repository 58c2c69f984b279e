package graph

import (
	"gorgonia.org/gorgonia"

	"pluralrm/internal/kernel"
)

// applyLoss adds the loss of out to its graph. A likelihood's loss and gradient
// share most of their work, so the forward op computes both, and the backward
// op scales the gradient by the one that reaches it.
func applyLoss(loss func(out, grad kernel.View) float64, out *gorgonia.Node) (*gorgonia.Node, error) {
	cost, grad := gorgonia.NewF64(0), newActivations(out.Shape()[0], out.Shape()[1])
	backward := &op{name: "loss.dout", result: grad, do: func(in []gorgonia.Value) {
		upstream := float32(*in[1].(*gorgonia.F64))
		for i := range grad.view.Rows {
			row := grad.view.Row(i)
			for j := range row {
				row[j] *= upstream
			}
		}
	}}
	forward := &op{name: "loss", result: cost, do: func(in []gorgonia.Value) {
		out := rowsOf(in[0])
		*cost = gorgonia.F64(loss(out, grad.use(out.Rows)))
	}}
	forward.derive = func(_ gorgonia.Nodes, result, upstream *gorgonia.Node) (gorgonia.Nodes, error) {
		node, err := backward.apply(result, upstream)
		return gorgonia.Nodes{node}, err
	}
	return forward.apply(out)
}

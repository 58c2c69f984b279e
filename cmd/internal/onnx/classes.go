package onnx

import "pluralrm/model"

// classes is scores for a head of labels.
func (n *network) classes(card model.Card) map[string]value {
	out, familiar := n.blocks()
	labels := len(n.head.Labels)
	shares := n.op("Softmax", n.columns(out, 0, labels))
	impurity := n.op("Max", n.sub(n.scalar(1), n.sum(n.square(shares), 1)), n.scalar(1e-9))
	among := n.mul(impurity, n.op("Exp", n.op("Min", n.columns(out, labels, labels+1), n.scalar(0))))
	return map[string]value{
		"disagreement": among, "contested": n.op("Greater", among, n.scalar(card.Thresholds.Contested*(1+flagMargin))),
		"unfamiliar": n.op("Not", familiar), "p__": shares,
		"label": n.add(n.opWith("ArgMax", []attribute{{name: "axis", n: 1}}, shares), n.index(1)),
	}
}

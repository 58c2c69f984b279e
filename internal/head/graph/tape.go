package graph

import (
	"slices"

	"gorgonia.org/gorgonia"
)

// A tape is a graph's ops in the order that gorgonia sorts them.
//
// It runs them on the caller's goroutine. Gorgonia's machines hand every run to
// another thread and back, which takes a quarter of a small step and moves the
// work away from the cache that holds its weights.
type tape []*step

type step struct {
	op        gorgonia.Op // nil for a leaf
	from      []*step
	arguments []gorgonia.Value
	value     gorgonia.Value
}

// newTape also returns the step that computes result.
func newTape(g *gorgonia.ExprGraph, result *gorgonia.Node) (tape, *step, error) {
	nodes, err := gorgonia.Sort(g)
	if err != nil {
		return nil, nil, err
	}
	var t tape
	steps := map[int64]*step{}
	for _, node := range slices.Backward(nodes) {
		s := &step{op: node.Op(), value: node.Value()}
		for children := g.From(node.ID()); children.Next(); {
			s.from = append(s.from, steps[children.Node().ID()])
		}
		s.arguments = make([]gorgonia.Value, len(s.from))
		steps[node.ID()] = s
		if s.op != nil {
			t = append(t, s)
		}
	}
	return t, steps[result.ID()], nil
}

func (t tape) run() (err error) {
	for _, s := range t {
		for i, from := range s.from {
			s.arguments[i] = from.value
		}
		if s.value, err = s.op.Do(s.arguments...); err != nil {
			return err
		}
	}
	return nil
}

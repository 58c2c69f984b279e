package graph

import (
	"fmt"
	"hash"
	"hash/fnv"

	"pluralrm/internal/seq"

	"github.com/chewxy/hm"
	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"
)

// op is a gorgonia op that writes into a value of its own.
type op struct {
	// name must be unique in a graph: gorgonia merges nodes whose ops hash alike.
	name   string
	result gorgonia.Value
	do     func(inputs []gorgonia.Value)
	// derive, if set, builds a node for each input's gradient from that of the
	// result. The first constants inputs get none.
	derive    func(inputs gorgonia.Nodes, result, grad *gorgonia.Node) (gorgonia.Nodes, error)
	constants int
	types     []hm.Type
}

// apply adds the op to its inputs' graph.
func (o *op) apply(inputs ...*gorgonia.Node) (*gorgonia.Node, error) {
	for _, input := range inputs {
		o.types = append(o.types, input.Type())
	}
	o.types = append(o.types, gorgonia.TypeOf(o.result))
	return gorgonia.ApplyOp(o, inputs...)
}

func (o *op) Arity() int            { return len(o.types) - 1 }
func (o *op) Type() hm.Type         { return hm.NewFnType(o.types...) }
func (o *op) ReturnsPtr() bool      { return false }
func (o *op) CallsExtern() bool     { return false }
func (o *op) OverwritesInput() int  { return -1 }
func (o *op) String() string        { return o.name }
func (o *op) WriteHash(h hash.Hash) { _, _ = h.Write([]byte(o.name)) }

func (o *op) Hashcode() uint32 {
	h := fnv.New32a()
	o.WriteHash(h)
	return h.Sum32()
}

func (o *op) InferShape(...gorgonia.DimSizer) (tensor.Shape, error) {
	return o.result.Shape().Clone(), nil
}

// Do turns a panic into an error that names the op.
func (o *op) Do(inputs ...gorgonia.Value) (result gorgonia.Value, err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("%s: %v", o.name, p)
		}
	}()
	o.do(inputs)
	return o.result, nil
}

func (o *op) DiffWRT(inputs int) []bool {
	return seq.Of(inputs, func(i int) bool { return o.derive != nil && i >= o.constants })
}

func (o *op) SymDiff(inputs gorgonia.Nodes, result, grad *gorgonia.Node) (gorgonia.Nodes, error) {
	if o.derive == nil {
		return nil, fmt.Errorf("%s has no derivative", o.name)
	}
	return o.derive(inputs, result, grad)
}

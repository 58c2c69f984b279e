package onnx

import (
	"encoding/binary"
	"math"
	"strconv"

	"pluralrm/internal/head"
	"pluralrm/internal/seq"
)

// A value names a tensor of the graph.
type value string

// A graph gathers the encoded parts of a GraphProto, in the order of evaluation.
type graph struct {
	nodes, constants, outputs []message
}

// An attribute is an operator's integer setting, or with list set, a list of one.
type attribute struct {
	name string
	n    int
	list bool
}

func (g *graph) node(op string, out value, inputs []value, attributes ...attribute) value {
	g.nodes = append(g.nodes, nodeProto(op, out, inputs, attributes))
	return out
}

// opWith adds an operator. No score column is named like its result.
func (g *graph) opWith(op string, attributes []attribute, inputs ...value) value {
	return g.node(op, value(op+"_"+strconv.Itoa(len(g.nodes))), inputs, attributes...)
}

func (g *graph) op(op string, inputs ...value) value { return g.opWith(op, nil, inputs...) }

// output publishes column i of x, as a vector with an element for each row.
func (g *graph) output(name string, elements elementType, x value, i int) {
	index := g.constant(typeInt64, binary.LittleEndian.AppendUint64(nil, uint64(i)))
	g.node("Gather", value(name), []value{x, index}, attribute{name: "axis", n: 1})
	g.outputs = append(g.outputs, batchedInfo(name, elements))
}

func (g *graph) constant(elements elementType, raw []byte, shape ...int) value {
	name := value("Constant_" + strconv.Itoa(len(g.constants)))
	g.constants = append(g.constants, tensorProto(name, elements, shape, raw))
	return name
}

func (g *graph) floats(xs []float32, shape ...int) value {
	raw := make([]byte, 0, 4*len(xs))
	for _, x := range xs {
		raw = binary.LittleEndian.AppendUint32(raw, math.Float32bits(x))
	}
	return g.constant(typeFloat, raw, shape...)
}

func (g *graph) scalar(x float64) value { return g.floats([]float32{float32(x)}) }

// vector returns a constant that broadcasts along the last axis.
func (g *graph) vector(xs []float64) value {
	narrow := seq.Map(xs, func(x float64) float32 { return float32(x) })
	return g.floats(narrow, len(xs))
}

// index returns a list of one integer, as operators take their axes and bounds.
func (g *graph) index(i int) value {
	return g.constant(typeInt64, binary.LittleEndian.AppendUint64(nil, uint64(i)), 1)
}

func (g *graph) add(a, b value) value { return g.op("Add", a, b) }
func (g *graph) sub(a, b value) value { return g.op("Sub", a, b) }
func (g *graph) mul(a, b value) value { return g.op("Mul", a, b) }
func (g *graph) square(x value) value { return g.mul(x, x) }

func (g *graph) times(x value, factor float64) value { return g.mul(x, g.scalar(factor)) }

func (g *graph) clip(x value, lo, hi float64) value {
	return g.op("Clip", x, g.scalar(lo), g.scalar(hi))
}

// atMost is false for a NaN.
func (g *graph) atMost(x value, bound float64) value {
	return g.op("LessOrEqual", x, g.scalar(bound))
}

func (g *graph) linear(x value, l head.Linear) value {
	return g.opWith("Gemm", []attribute{{name: "transB", n: 1}}, x, g.floats(l.Weight, l.Out, l.In), g.floats(l.Bias, l.Out))
}

// columns returns columns lo to hi of a matrix.
func (g *graph) columns(x value, lo, hi int) value {
	return g.op("Slice", x, g.index(lo), g.index(hi), g.index(1))
}

// gather returns the listed columns of a matrix.
func (g *graph) gather(x value, columns []int) value {
	var raw []byte
	for _, c := range columns {
		raw = binary.LittleEndian.AppendUint64(raw, uint64(c))
	}
	return g.opWith("Gather", []attribute{{name: "axis", n: 1}}, x, g.constant(typeInt64, raw, len(columns)))
}

func (g *graph) concat(xs ...value) value {
	return g.opWith("Concat", []attribute{{name: "axis", n: 1}}, xs...)
}

// sum adds along an axis, which stays with a length of one.
func (g *graph) sum(x value, axis int) value { return g.op("ReduceSum", x, g.index(axis)) }

// reduce applies ReduceMin or ReduceMax to each row.
func (g *graph) reduce(op string, x value) value {
	return g.opWith(op, []attribute{{name: "axes", n: 1, list: true}}, x)
}

func (g *graph) unsqueeze(x value, axis int) value { return g.op("Unsqueeze", x, g.index(axis)) }
func (g *graph) squeeze(x value, axis int) value   { return g.op("Squeeze", x, g.index(axis)) }

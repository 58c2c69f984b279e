package onnx

import (
	"encoding/binary"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
)

// This file is a small ONNX runtime, so that the graph's arithmetic is tested
// without Python. python/tests runs the same files in ONNX Runtime.

// fields is a decoded message.
type fields struct {
	numbers map[protowire.Number][]int
	parts   map[protowire.Number][][]byte
}

func decode(b []byte) fields {
	f := fields{map[protowire.Number][]int{}, map[protowire.Number][][]byte{}}
	for len(b) > 0 {
		field, kind, n := protowire.ConsumeTag(b)
		if b = b[n:]; kind == protowire.VarintType {
			x, n := protowire.ConsumeVarint(b)
			f.numbers[field], b = append(f.numbers[field], int(x)), b[n:]
		} else {
			part, n := protowire.ConsumeBytes(b)
			f.parts[field], b = append(f.parts[field], part), b[n:]
		}
	}
	return f
}

func (f fields) text(field protowire.Number) string { return string(f.parts[field][0]) }

// A tensor holds flags and indices as floats too.
type tensor struct {
	shape []int
	data  []float32
}

// build makes a tensor of a function of each element's index.
func build(shape []int, element func(index []int) float64) tensor {
	size := 1
	for _, n := range shape {
		size *= n
	}
	t, index := tensor{shape, make([]float32, size)}, make([]int, len(shape))
	for i := range t.data {
		for axis, rest := len(shape)-1, i; axis >= 0; axis-- {
			index[axis], rest = rest%shape[axis], rest/shape[axis]
		}
		t.data[i] = float32(element(index))
	}
	return t
}

// at broadcasts t to the index.
func (t tensor) at(index ...int) float64 {
	offset := 0
	for axis, i := range index[len(index)-len(t.shape):] {
		if n := t.shape[axis]; n > 1 {
			offset = offset*n + i
		}
	}
	return float64(t.data[offset])
}

func with(xs []int, axis, x int) []int { return slices.Concat(xs[:axis], []int{x}, xs[axis+1:]) }

func truth(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

var elementwise = map[string]func(x []float64) float64{
	"Abs":            func(x []float64) float64 { return math.Abs(x[0]) },
	"Add":            func(x []float64) float64 { return x[0] + x[1] },
	"And":            func(x []float64) float64 { return x[0] * x[1] },
	"Clip":           func(x []float64) float64 { return min(max(x[0], x[1]), x[2]) },
	"Div":            func(x []float64) float64 { return x[0] / x[1] },
	"Exp":            func(x []float64) float64 { return math.Exp(x[0]) },
	"Greater":        func(x []float64) float64 { return truth(x[0] > x[1]) },
	"GreaterOrEqual": func(x []float64) float64 { return truth(x[0] >= x[1]) },
	"LessOrEqual":    func(x []float64) float64 { return truth(x[0] <= x[1]) },
	"Max":            slices.Max[[]float64],
	"Min":            slices.Min[[]float64],
	"Mul":            func(x []float64) float64 { return x[0] * x[1] },
	"Not":            func(x []float64) float64 { return 1 - x[0] },
	"Relu":           func(x []float64) float64 { return max(x[0], 0) },
	"Sqrt":           func(x []float64) float64 { return math.Sqrt(x[0]) },
	"Sub":            func(x []float64) float64 { return x[0] - x[1] },
	"Where":          func(x []float64) float64 { return x[2-int(x[0])] },
}

func broadcast(f func([]float64) float64, in []tensor) tensor {
	var shape []int
	for _, t := range in {
		shape = append(slices.Repeat([]int{1}, max(0, len(t.shape)-len(shape))), shape...)
		for axis, n := range t.shape {
			size := &shape[len(shape)-len(t.shape)+axis]
			if *size != n && min(*size, n) != 1 {
				panic("shapes do not broadcast")
			}
			*size = max(*size, n)
		}
	}
	x := make([]float64, len(in))
	return build(shape, func(index []int) float64 {
		for i, t := range in {
			x[i] = t.at(index...)
		}
		return f(x)
	})
}

func fold(op string, t tensor, axis int) tensor {
	return build(with(t.shape, axis, 1), func(index []int) float64 {
		result := t.at(index...)
		for i := 1; i < t.shape[axis]; i++ {
			result = elementwise[op]([]float64{result, t.at(with(index, axis, i)...)})
		}
		return result
	})
}

// apply runs an operator. axis is its attribute, if it has one.
func apply(op string, axis int, in []tensor) tensor {
	x, argument := in[0], func(i int) int { return int(in[i].data[0]) }
	switch op {
	case "Gemm":
		return build([]int{x.shape[0], in[1].shape[0]}, func(index []int) float64 {
			sum := in[2].at(index[1])
			for k := range x.shape[1] {
				sum += x.at(index[0], k) * in[1].at(index[1], k)
			}
			return sum
		})
	case "ReduceSum":
		return fold("Add", x, argument(1))
	case "ReduceMin", "ReduceMax":
		return fold(op[len("Reduce"):], x, axis)
	case "Softmax":
		last := len(x.shape) - 1
		e := apply("Exp", 0, []tensor{apply("Sub", 0, []tensor{x, fold("Max", x, last)})})
		return apply("Div", 0, []tensor{e, fold("Add", e, last)})
	case "Slice":
		lo, axis := argument(1), argument(3)
		return build(with(x.shape, axis, argument(2)-lo), func(index []int) float64 { return x.at(with(index, axis, index[axis]+lo)...) })
	case "Gather":
		return build(x.shape[:axis], func(index []int) float64 { return x.at(index[0], argument(1)) })
	case "Unsqueeze":
		return tensor{slices.Insert(slices.Clone(x.shape), argument(1), 1), x.data}
	case "Squeeze":
		return tensor{slices.Delete(slices.Clone(x.shape), argument(1), argument(1)+1), x.data}
	case "Concat":
		var data []float32
		for row := range x.shape[0] {
			for _, t := range in {
				data = append(data, t.data[row*t.shape[axis]:][:t.shape[axis]]...)
			}
		}
		return tensor{[]int{x.shape[0], len(data) / x.shape[0]}, data}
	}
	return broadcast(elementwise[op], in)
}

// run returns the names of a file's outputs, and every tensor of its graph.
func run(file []byte, embedding tensor) (outputs []string, tensors map[string]tensor) {
	body := decode(decode(file).parts[7][0])
	tensors = map[string]tensor{decode(body.parts[11][0]).text(1): embedding}
	for _, part := range body.parts[5] {
		constant := decode(part)
		raw, t := constant.parts[9][0], tensor{shape: constant.numbers[1]}
		if elementType(constant.numbers[2][0]) == typeInt64 {
			t.data, raw = []float32{float32(binary.LittleEndian.Uint64(raw))}, nil
		}
		for word := range slices.Chunk(raw, 4) {
			t.data = append(t.data, math.Float32frombits(binary.LittleEndian.Uint32(word)))
		}
		tensors[constant.text(8)] = t
	}
	for _, part := range body.parts[1] {
		node, axis := decode(part), 0
		var in []tensor
		for _, name := range node.parts[1] {
			in = append(in, tensors[string(name)])
		}
		for _, setting := range node.parts[5] {
			numbers := decode(setting).numbers
			axis = slices.Concat(numbers[3], numbers[8])[0]
		}
		tensors[node.text(2)] = apply(node.text(4), axis, in)
	}
	for _, part := range body.parts[12] {
		outputs = append(outputs, decode(part).text(1))
	}
	return outputs, tensors
}

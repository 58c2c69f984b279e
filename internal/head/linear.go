package head

import (
	"math"
	"slices"

	"pluralrm/internal/seq"
)

// Linear is a layer in PyTorch's nn.Linear layout. One with no outputs is absent.
type Linear struct {
	Out, In      int
	Weight, Bias []float32
}

// NewLinear returns a layer of zeros.
func NewLinear(out, in int) Linear {
	return Linear{Out: out, In: in, Weight: make([]float32, out*in), Bias: make([]float32, out)}
}

// Row returns the weights of one output.
func (l Linear) Row(output int) []float32 { return l.Weight[output*l.In : (output+1)*l.In] }

// Rows returns outputs lo to hi as a layer that shares l's memory.
func (l Linear) Rows(lo, hi int) Linear {
	return Linear{Out: hi - lo, In: l.In, Weight: l.Weight[lo*l.In : hi*l.In], Bias: l.Bias[lo:hi]}
}

// Columns returns a copy of the layer that has only the listed inputs.
func (l Linear) Columns(inputs []int) Linear {
	if l.Out == 0 {
		return l
	}
	rows := seq.Of(l.Out, func(o int) []float32 { return seq.Pick(l.Row(o), inputs) })
	return Linear{Out: l.Out, In: len(inputs), Weight: slices.Concat(rows...), Bias: slices.Clone(l.Bias)}
}

// Stack joins layers of one input into a new layer with all their outputs.
func Stack(layers ...Linear) Linear {
	var all Linear
	weights := make([][]float32, len(layers))
	for k, l := range layers {
		all.Out, all.In, weights[k] = all.Out+l.Out, max(all.In, l.In), l.Weight
		all.Bias = append(all.Bias, l.Bias...)
	}
	all.Weight = slices.Concat(weights...)
	return all
}

// Mix returns the layer whose one output is the weighted sum of l's outputs.
func (l Linear) Mix(weights []float64) Linear {
	sum, bias := make([]float64, l.In), 0.0
	for o, weight := range weights {
		if weight == 0 {
			continue
		}
		for i, w := range l.Row(o) {
			sum[i] += weight * float64(w)
		}
		bias += weight * float64(l.Bias[o])
	}
	mixed := NewLinear(1, l.In)
	for i, w := range sum {
		mixed.Weight[i] = float32(w)
	}
	mixed.Bias[0] = float32(bias)
	return mixed
}

// Input standardises an embedding as (x - Centre) / Scale. A Scale of zero
// marks a dimension that was constant in training.
type Input struct{ Centre, Scale []float32 }

// Inverse returns 1/Scale, with zero for a constant dimension.
func (in Input) Inverse() []float32 {
	inverse := make([]float32, len(in.Scale))
	for d, s := range in.Scale {
		if s > 0 {
			inverse[d] = 1 / s
		}
	}
	return inverse
}

// Fold turns a layer over standardised embeddings into one over raw embeddings.
func (in Input) Fold(l Linear) Linear {
	raw, inverse := NewLinear(l.Out, l.In), in.Inverse()
	for o := range l.Out {
		bias, row := float64(l.Bias[o]), raw.Row(o)
		for d, w := range l.Row(o) {
			row[d] = w * inverse[d]
			bias -= float64(row[d]) * float64(in.Centre[d])
		}
		raw.Bias[o] = float32(bias)
	}
	return raw
}

// Unfold is the inverse of Fold. A constant dimension's weight moves to the bias.
func (in Input) Unfold(raw Linear) Linear {
	l := NewLinear(raw.Out, raw.In)
	for o := range l.Out {
		bias, row := float64(raw.Bias[o]), l.Row(o)
		for d, w := range raw.Row(o) {
			row[d] = w * in.Scale[d]
			bias += float64(w) * float64(in.Centre[d])
		}
		l.Bias[o] = float32(bias)
	}
	return l
}

// Finite reports whether xs holds no NaN and no infinity.
func Finite(xs []float32) bool {
	const exponent = 0x7f800000
	for _, x := range xs {
		if math.Float32bits(x)&exponent == exponent {
			return false
		}
	}
	return true
}

// Finite reports whether all of the layer's parameters are.
func (l Linear) Finite() bool { return Finite(l.Weight) && Finite(l.Bias) }

// Varies reports whether any output depends on the input.
func (l Linear) Varies() bool {
	return slices.ContainsFunc(l.Weight, func(w float32) bool { return w != 0 })
}

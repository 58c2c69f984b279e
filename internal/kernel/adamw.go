package kernel

import (
	"fmt"
	"math"
)

// negligible is the size below which a weight or a moment becomes zero. Those
// of a dead unit shrink at every step, and would end as denormal numbers, on
// which some CPUs are a hundred times slower.
const negligible = 1e-30

// AdamW is one step of torch.optim.AdamW:
//
//	m = β1·m + (1-β1)·g
//	v = β2·v + (1-β2)·g²
//	w = (1 - rate·decay)·w - rate · m/(1-β1ᵗ) / (sqrt(v/(1-β2ᵗ)) + ε)
//
// Given the same gradient, every tier computes the same bits.
type AdamW struct {
	Rate, Beta1, Beta2, Epsilon, Decay float64
	Step                               int // t, counted from 1
}

// adamStep is AdamW with the bias corrections folded into rate and epsilon.
type adamStep struct {
	beta1, rest1, beta2, rest2, keep, rate, epsilon float32
}

func (o AdamW) fold() adamStep {
	if o.Step < 1 {
		panic(fmt.Sprintf("kernel: AdamW step %d", o.Step))
	}
	first := 1 - math.Pow(o.Beta1, float64(o.Step))
	second := math.Sqrt(1 - math.Pow(o.Beta2, float64(o.Step)))
	return adamStep{
		beta1: float32(o.Beta1), rest1: float32(1 - o.Beta1),
		beta2: float32(o.Beta2), rest2: float32(1 - o.Beta2),
		keep:    float32(1 - o.Rate*o.Decay),
		rate:    float32(o.Rate * second / first),
		epsilon: float32(o.Epsilon * second),
	}
}

// Apply updates the parameters w and their moments m and v from the gradient g.
func (o AdamW) Apply(w, m, v, g []float32) {
	sameLength(len(w), m, v, g)
	step, n := o.fold(), whole(len(w))
	current.adam(w[:n], m[:n], v[:n], g[:n], step)
	adamGo(w[n:], m[n:], v[n:], g[n:], step)
}

// ApplyWeights is [AdamW.Apply] for a layer's weights.
func (o AdamW) ApplyWeights(w, m, v, g *Weights) {
	w.mustMatch(m, v, g)
	o.Apply(w.data, m.data, v.data, g.data)
	w.changed()
}

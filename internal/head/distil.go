package head

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"pluralrm/internal/kernel"
	"pluralrm/internal/seq"
)

// A tolerance bounds the mean squared error that distilling adds to an output:
// outright, and as a share of the output's own variance.
type tolerance struct{ outright, share float64 }

// toleranceOf returns that of a block, given a rating's variance. The outright
// bound keeps a fold model's NLL within about 0.001. The mean ranks, so it may lose least.
func toleranceOf(o Output, variance float64) tolerance {
	unit, _ := o.Unit.From(0, math.Sqrt(variance))
	if o.Name == MeanBlock {
		return tolerance{0.002 * unit * unit, 0.005}
	}
	return tolerance{0.002 * unit * unit, 0.03}
}

// Distilled returns a head that gives nearly the same outputs from far fewer hidden units.
// The sample is of standardised embeddings, and variance is that of a rating around its prediction.
//
// A unit is a straight line plus a bend. The lines of all units add up to one for each
// output, which takes two new units: z is relu(z) - relu(-z). The bends are much alike,
// so a few of them can stand for all. Each fold model is distilled alone, and stays honest.
// The units that are no longer read stay in Shared; see Pruned.
func (h *Head) Distilled(team *kernel.Team, sample kernel.View, variance float64) *Head {
	trunk, models := h.Unfold(h.Shared), max(1, h.FoldModels())
	var layers []Linear
	var tolerances []tolerance
	for _, o := range h.Outputs() {
		// A fold model gives its part of each output, and may have that part of the error.
		own := toleranceOf(o, variance)
		own.outright /= float64(models * models)
		layers, tolerances = append(layers, h.Blocks[o.Name]), append(tolerances, slices.Repeat([]tolerance{own}, h.Blocks[o.Name].Out)...)
	}
	outputs, pooled := Stack(layers...), Stack(layers[:len(h.Likelihood().Outputs(&h.Constants))]...).Out
	z := kernel.NewView(sample.Rows, trunk.Out)
	team.Forward(z, sample, trunk.Pack(), trunk.Bias, false)
	parts := make([]distillate, models)
	team.Run(models, func(m int) {
		units := seq.Where(h.Width(), func(u int) bool { return h.Folds == nil || int(h.Folds.OfUnit[u]) == m })
		parts[m] = distil(z, h.Shared, outputs, units, pooled, tolerances)
	})
	return h.withDistillates(outputs, parts)
}

// A distillate replaces some hidden units. Output o is its new weights on them, plus its line and its constant.
type distillate struct {
	units     []int
	weights   *mat.Dense // units by outputs
	lines     []line
	constants []float64
}

// A line is a linear function of the embedding: scale times a unit without its ReLU.
type line struct {
	output int
	unit   Linear
	scale  float64
}

// distil replaces the listed units of shared, whose values before the ReLU are in z. The first so many
// outputs are the pooled head's. They choose first, so that groups and annotators do not change them.
func distil(z kernel.View, shared, outputs Linear, units []int, pooled int, tolerances []tolerance) distillate {
	before := mat.NewDense(len(units), outputs.Out, nil)
	before.Apply(func(j, o int, _ float64) float64 { return float64(outputs.Row(o)[units[j]]) }, before)
	b, after := newBends(z, units), mat.DenseCopyOf(before)
	choice := newSelection(b.ofBends, before, func(o int) float64 {
		return min(tolerances[o].outright, tolerances[o].share*mat.Inner(before.ColView(o), b.ofUnits, before.ColView(o)))
	})
	for _, round := range [][2]int{{0, pooled}, {pooled, outputs.Out}} {
		read := seq.Where(len(units), func(j int) bool { return floats.Norm(before.RawRowView(j)[:round[1]], 1) > 0 })
		if most := len(read)*3/4 - 2*round[1]; most >= 0 && choice.extend(round[0], round[1], read, most) {
			for o := round[0]; o < round[1]; o++ {
				after.SetCol(o, choice.slopes(o))
			}
		}
	}
	d := distillate{units: units, weights: after, constants: make([]float64, outputs.Out)}
	for o := range outputs.Out {
		mix, centre, spread := make([]float64, shared.Out), 0.0, 0.0
		for j, u := range units {
			dropped := before.At(j, o) - after.At(j, o)
			mix[u] = dropped * b.slopes[j]
			centre, spread = centre+mix[u]*b.centres[j], spread+math.Abs(mix[u])
			d.constants[o] += dropped * b.means[j]
		}
		if spread > 0 { // the new unit is a weighted mean of the old ones, and so of their size
			floats.Scale(1/spread, mix)
			unit := shared.Mix(mix)
			unit.Bias[0] -= float32(centre / spread)
			d.lines = append(d.lines, line{o, unit, spread})
		}
	}
	return d
}

// withDistillates returns h with one for each fold model in place of its stacked outputs.
func (h *Head) withDistillates(before Linear, parts []distillate) *Head {
	own, trunks, ofUnit := *h, []Linear{h.Shared}, []int8{}
	for m, part := range parts {
		for _, l := range part.lines {
			trunks, ofUnit = append(trunks, l.unit, l.unit.Mix([]float64{-1})), append(ofUnit, int8(m), int8(m))
		}
	}
	own.Shared = Stack(trunks...)
	outputs, next := NewLinear(before.Out, own.Shared.Out), h.Shared.Out
	for _, part := range parts {
		for o := range outputs.Out {
			for j, u := range part.units {
				outputs.Row(o)[u] = float32(part.weights.At(j, o))
			}
		}
		for _, l := range part.lines {
			outputs.Row(l.output)[next], outputs.Row(l.output)[next+1] = float32(l.scale), float32(-l.scale)
			next += 2
		}
	}
	own.Blocks = map[string]Linear{}
	if h.Folds != nil {
		own.Folds = NewFolds(len(parts), slices.Concat(h.Folds.OfUnit, ofUnit))
	}
	first := 0
	for _, o := range h.Outputs() {
		old := h.Blocks[o.Name]
		if old.Out == 0 {
			continue
		}
		block := outputs.Rows(first, first+old.Out)
		for row, bias := range old.Bias {
			gained := seq.Map(parts, func(part distillate) float64 { return part.constants[first+row] })
			block.Bias[row] = float32(float64(bias) + floats.Sum(gained))
			if h.Folds != nil {
				own.Folds.AddRow(o.Name, seq.Of(len(parts), func(m int) float64 {
					return float64(h.Folds.Biases[m][o.Name][row]) + float64(len(parts))*gained[m]
				}))
			}
		}
		own.Blocks[o.Name], first = block, first+old.Out
	}
	return &own
}

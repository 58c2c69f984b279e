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
	outputs := Stack(layers...)
	z := kernel.NewView(sample.Rows, trunk.Out)
	team.Forward(z, sample, trunk.Pack(), trunk.Bias, false)
	parts := make([]distillate, models)
	team.Run(models, func(m int) {
		units := seq.Where(h.Width(), func(u int) bool { return h.Folds == nil || int(h.Folds.OfUnit[u]) == m })
		parts[m] = distil(z, h.Shared, outputs, units, tolerances)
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

// distil replaces the listed units of shared, whose values before the ReLU are in z.
func distil(z kernel.View, shared, outputs Linear, units []int, tolerances []tolerance) distillate {
	before := mat.NewDense(len(units), outputs.Out, nil)
	before.Apply(func(j, o int, _ float64) float64 { return float64(outputs.Row(o)[units[j]]) }, before)
	unchanged := distillate{units: units, weights: before, constants: make([]float64, outputs.Out)}
	varying := seq.Where(outputs.Out, func(o int) bool { return mat.Norm(before.ColView(o), 1) > 0 })
	read := seq.Count(seq.Indices(len(units)), func(j int) bool { return floats.Norm(before.RawRowView(j), 1) > 0 })
	most := read*3/4 - 2*len(varying)
	if most < 0 {
		return unchanged
	}
	b := newBends(z, units)
	limits := seq.Of(outputs.Out, func(o int) float64 {
		return min(tolerances[o].outright, tolerances[o].share*mat.Inner(before.ColView(o), b.ofUnits, before.ColView(o)))
	})
	after, ok := fewest(b.ofBends, before, limits, most)
	if !ok {
		return unchanged
	}
	d := distillate{units: units, weights: after, constants: unchanged.constants}
	for _, o := range varying {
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

// bends describe some units on a sample: relu(z) is mean + slope·(z - centre) + a bend.
type bends struct {
	centres, means, slopes []float64
	// ofUnits and ofBends are the covariances of the units and of their bends.
	ofUnits, ofBends *mat.Dense
}

func newBends(z kernel.View, units []int) bends {
	n, width := float64(z.Rows), len(units)
	b := bends{centres: make([]float64, width), means: make([]float64, width), slopes: make([]float64, width)}
	squares, products := make([]float64, width), make([]float64, width)
	for i := range z.Rows {
		row := z.Row(i)
		for j, u := range units {
			v, active := float64(row[u]), float64(max(0, row[u]))
			b.centres[j], b.means[j] = b.centres[j]+v/n, b.means[j]+active/n
			squares[j], products[j] = squares[j]+v*v/n, products[j]+active*active/n
		}
	}
	for j, centre := range b.centres {
		if spread := squares[j] - centre*centre; spread > 1e-12*squares[j] {
			b.slopes[j] = clamp((products[j]-centre*b.means[j])/spread, 0, 1)
		}
	}
	whole, bent := kernel.NewView(z.Rows, width), kernel.NewView(z.Rows, width)
	for i := range z.Rows {
		row, whole, bent := z.Row(i), whole.Row(i), bent.Row(i)
		for j, u := range units {
			whole[j] = max(0, row[u]) - float32(b.means[j])
			bent[j] = whole[j] - float32(b.slopes[j])*(row[u]-float32(b.centres[j]))
		}
	}
	b.ofUnits, b.ofBends = covariance(whole), covariance(bent)
	// Beyond the sample, every unit also bends a little in a way of its own.
	for j := range width {
		b.ofBends.Set(j, j, b.ofBends.At(j, j)+b.ofUnits.At(j, j)/n)
	}
	return b
}

// covariance returns that of centred columns.
func covariance(x kernel.View) *mat.Dense {
	packed, sums := kernel.NewWeights(x.Cols, x.Cols), make([]float32, x.Cols*x.Cols)
	kernel.NewTeam(1).WeightGradient(packed, x, x)
	packed.Get(sums)
	return mat.NewDense(x.Cols, x.Cols, seq.Map(sums, func(sum float32) float64 { return float64(sum) / float64(x.Rows) }))
}

// fewest chooses variables one by one, by forward selection, until least squares on them gives each
// column's weighted sum of all variables within its limit. It fails if that takes more than most.
func fewest(covariance, weights *mat.Dense, limits []float64, most int) (chosenWeights *mat.Dense, ok bool) {
	width, outputs := weights.Dims()
	// Gauss-Jordan elimination leaves the slopes in the chosen rows, and what they do not explain in the others.
	var products, system mat.Dense
	products.Mul(covariance, weights)
	system.Augment(covariance, &products)
	errors := seq.Of(outputs, func(o int) float64 { return mat.Dot(weights.ColView(o), products.ColView(o)) })
	chosenWeights = mat.NewDense(width, outputs, nil)
	for chosen := []int{}; ; {
		over := seq.Where(outputs, func(o int) bool { return errors[o] > limits[o] })
		if over == nil {
			for _, j := range chosen {
				chosenWeights.SetRow(j, system.RawRowView(j)[width:])
			}
			return chosenWeights, true
		}
		gains := make([]float64, width)
		for j := range gains {
			if row := system.RawRowView(j); row[j] > 1e-6*covariance.At(j, j) && !slices.Contains(chosen, j) {
				for _, o := range over {
					gains[j] += row[width+o] * row[width+o] / (row[j] * limits[o])
				}
			}
		}
		best := floats.MaxIdx(gains)
		if len(chosen) == most || !(gains[best] > 0) {
			return nil, false
		}
		pivot := system.RawRowView(best)
		for o := range errors {
			errors[o] -= pivot[width+o] * pivot[width+o] / pivot[best]
		}
		floats.Scale(1/pivot[best], pivot)
		for j := range width {
			if row := system.RawRowView(j); j != best {
				floats.AddScaled(row, -row[best], pivot)
			}
		}
		chosen = append(chosen, best)
	}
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

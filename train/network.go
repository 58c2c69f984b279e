package train

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"pluralrm/internal/head"
	"pluralrm/internal/head/graph"
	"pluralrm/internal/kernel"
)

// weights are the fold models of a network in plain layout. Fold model m has the m-th
// block of trunk's rows, and the m-th block of heads' rows reads only those.
type weights struct{ trunk, heads head.Linear }

func newWeights(dim, foldModels, hidden, outputs int) weights {
	return weights{head.NewLinear(foldModels*hidden, dim), head.NewLinear(foldModels*outputs, hidden)}
}

func (w weights) foldModels() int { return w.trunk.Out / w.heads.In }

// foldModel returns one fold model, sharing w's memory.
func (w weights) foldModel(m int) weights {
	hidden, outputs := w.heads.In, w.heads.Out/w.foldModels()
	return weights{w.trunk.Rows(m*hidden, (m+1)*hidden), w.heads.Rows(m*outputs, (m+1)*outputs)}
}

func (w weights) arrays() [][]float32 {
	return [][]float32{w.trunk.Weight, w.trunk.Bias, w.heads.Weight, w.heads.Bias}
}

func (w weights) finite() bool {
	return !slices.ContainsFunc(w.arrays(), func(a []float32) bool { return !head.Finite(a) })
}

// randomise draws each layer from Uniform(±1/sqrt(inputs)), PyTorch's default,
// and scales the trunk's by trunkGain.
func (w weights) randomise(seed uint64, trunkGain float64) {
	random := rand.New(rand.NewPCG(seed, 0))
	fill := func(l head.Linear, gain float64) {
		bound := float32(gain / math.Sqrt(float64(l.In)))
		for _, array := range [][]float32{l.Weight, l.Bias} {
			for i := range array {
				array[i] = bound * (2*random.Float32() - 1)
			}
		}
	}
	fill(w.trunk, trunkGain)
	fill(w.heads, 1)
}

// rectified returns the fold models that give, with a ReLU, what w's give without
// one: each output z is relu(z) - relu(-z). That takes two units for each output.
func (w weights) rectified() weights {
	to := newWeights(w.trunk.In, w.foldModels(), w.heads.In, w.heads.Out/w.foldModels())
	copy(to.heads.Bias, w.heads.Bias)
	for m := range w.foldModels() {
		from, to := w.foldModel(m), to.foldModel(m)
		for unit := range 2 * from.heads.Out {
			output, sign := unit/2, float64(1-2*(unit%2))
			mix := widen(from.heads.Row(output))
			floats.Scale(sign, mix)
			z := from.trunk.Mix(mix)
			copy(to.trunk.Row(unit), z.Weight)
			to.trunk.Bias[unit], to.heads.Row(output)[unit] = z.Bias[0], float32(sign)
		}
	}
	return to
}

// A network is weights, or anything of their shape, in the kernel's layout.
type network struct{ trunk, heads graph.Layer }

func (w weights) pack() network {
	n := network{graph.NewLayer(1, w.trunk.Out, w.trunk.In), graph.NewLayer(w.foldModels(), w.heads.Out/w.foldModels(), w.heads.In)}
	n.trunk.Blocks[0].Set(w.trunk.Weight)
	for m, block := range n.heads.Blocks {
		block.Set(w.foldModel(m).heads.Weight)
	}
	copy(n.trunk.Bias, w.trunk.Bias)
	copy(n.heads.Bias, w.heads.Bias)
	return n
}

func (n network) unpack() weights {
	_, dim := n.trunk.Blocks[0].Shape()
	outputs, hidden := n.heads.Blocks[0].Shape()
	w := newWeights(dim, len(n.heads.Blocks), hidden, outputs)
	n.trunk.Blocks[0].Get(w.trunk.Weight)
	for m, block := range n.heads.Blocks {
		block.Get(w.foldModel(m).heads.Weight)
	}
	copy(w.trunk.Bias, n.trunk.Bias)
	copy(w.heads.Bias, n.heads.Bias)
	return w
}

func (n network) zeros() network { return network{n.trunk.Like(), n.heads.Like()} }

// optimiser is AdamW over a network, with a running average of its weights.
type optimiser struct {
	kernel.AdamW
	// averaging is how far the average moves towards the weights at this step.
	averaging                        float32
	trained, first, second, averaged network // first and second are the moments
}

func newOptimiser(start weights, rate, decay float64) *optimiser {
	trained := start.pack()
	return &optimiser{
		AdamW:   kernel.AdamW{Rate: rate, Beta1: 0.9, Beta2: 0.999, Epsilon: 1e-8, Decay: decay},
		trained: trained, first: trained.zeros(), second: trained.zeros(), averaged: start.pack(),
	}
}

// updateTrunk is the graph's way to spend the trunk's weight gradient, by far
// the largest, without storing it.
func (o *optimiser) updateTrunk(team *kernel.Team, dy, x kernel.View) {
	running := kernel.Running{First: o.first.trunk.Blocks[0], Second: o.second.trunk.Blocks[0], Average: o.averaged.trunk.Blocks[0], Rate: o.averaging}
	team.Update(o.trained.trunk.Blocks[0], running, dy, x, o.AdamW)
}

// update applies the gradients that the graph stored.
func (o *optimiser) update(g *graph.Graph) {
	apply := func(w, first, second, averaged, gradient graph.Layer) {
		for m, block := range gradient.Blocks {
			if o.ApplyWeights(w.Blocks[m], first.Blocks[m], second.Blocks[m], block); o.averaging > 0 {
				averaged.Blocks[m].Blend(w.Blocks[m], o.averaging)
			}
		}
		o.Apply(w.Bias, first.Bias, second.Bias, gradient.Bias)
		for i, b := range w.Bias {
			averaged.Bias[i] += o.averaging * (b - averaged.Bias[i])
		}
	}
	apply(o.trained.trunk, o.first.trunk, o.second.trunk, o.averaged.trunk, g.Trunk)
	apply(o.trained.heads, o.first.heads, o.second.heads, o.averaged.heads, g.Heads)
}

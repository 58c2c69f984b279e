package head

import (
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"pluralrm/internal/seq"
)

func drawLayer(random *rand.Rand, out, in int) Linear {
	values := func(n int) []float32 {
		return seq.Map(deviates(random, n), func(z float64) float32 { return float32(z) })
	}
	return Linear{Out: out, In: in, Weight: values(out * in), Bias: values(out)}
}

func forward(l Linear, x []float64) []float64 {
	return seq.Of(l.Out, func(o int) float64 {
		return float64(l.Bias[o]) + floats.Dot(seq.Map(l.Row(o), func(w float32) float64 { return float64(w) }), x)
	})
}

// output runs a layer on a head's hidden units, without the kernels.
func (h *Head) output(l Linear, x []float64) []float64 {
	return forward(l, seq.Map(seq.Pick(forward(h.Shared, x), h.units()), func(v float64) float64 { return max(0, v) }))
}

// ensemble returns three fold models of two units each, and their average as a checkpoint holds it.
func ensemble(random *rand.Rand) (models []*Head, average *Head) {
	models = seq.Of(3, func(int) *Head {
		return &Head{Shared: drawLayer(random, 2, 4), Blocks: map[string]Linear{MeanBlock: drawLayer(random, 1, 2), FeatureBlock: drawLayer(random, 1, 2)}}
	})
	average = &Head{Shared: Stack(models[0].Shared, models[1].Shared, models[2].Shared), Blocks: map[string]Linear{}}
	average.Folds, average.Features = NewFolds(3, []int8{0, 0, 1, 1, 2, 2}), []Feature{{Centre: 1, Scale: 2}}
	for name := range models[0].Blocks {
		average.Folds.AddRow(name, seq.Map(models, func(m *Head) float64 { return float64(m.Blocks[name].Bias[0]) }))
		block := NewLinear(1, 6)
		for fold, m := range models {
			own := m.Blocks[name]
			block.Weight[2*fold], block.Weight[2*fold+1], block.Bias[0] = own.Weight[0]/3, own.Weight[1]/3, block.Bias[0]+own.Bias[0]/3
		}
		average.Blocks[name] = block
	}
	return models, average
}

func TestAHeadComesApartIntoItsFoldModels(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	models, h := ensemble(random)
	adapter := Extra{Shift: drawLayer(random, 1, 6)}
	for _, extras := range [][]Extra{{h.FromFeatures("", []float64{5})}, {h.FromFeatures("", []float64{5}), adapter}} {
		h.Extras = extras
		for range 10 {
			x, mean := deviates(random, 4), 0.0
			for fold, want := range models {
				got := h.FoldModel(fold)
				closeTo(t, "a fold model's mean", got.output(got.Blocks[MeanBlock], x)[0], want.output(want.Blocks[MeanBlock], x)[0], 1e-5)
				closeTo(t, "the shift of a group two deviations up", got.output(got.Extras[0].Shift, x)[0], 2*want.output(want.Blocks[FeatureBlock], x)[0], 1e-5)
				if mean += want.output(want.Blocks[MeanBlock], x)[0] / 3; len(extras) > 1 {
					closeTo(t, "an adapter's shift", got.output(got.Extras[1].Shift, x)[0], h.output(adapter.Shift, x)[0], 1e-5)
				}
			}
			closeTo(t, "the whole head's mean afterwards", h.output(h.Blocks[MeanBlock], x)[0], mean, 1e-5)
		}
	}
}

func TestPruningAndUnitingHeadsKeepsTheirFoldModels(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	_, first := ensemble(random)
	_, second := ensemble(random)
	copy(second.Shared.Row(5), first.Shared.Row(0))
	second.Shared.Bias[5] = first.Shared.Bias[0]
	for _, block := range first.Blocks {
		clear(block.Weight[2:4]) // the second fold model is a constant
	}
	united := Unite([]*Head{first.Pruned(0), second})
	if got := united[1].Units; united[0].Shared.Out != 9 || !slices.Equal(got, []int{4, 5, 6, 7, 8, 0}) {
		t.Fatalf("of %d units, the second head reads %v", united[0].Shared.Out, got)
	}
	for k, before := range []*Head{first, second} {
		for trial := range 30 {
			x, got, want := deviates(random, 4), united[k].FoldModel(trial%3), before.FoldModel(trial%3)
			closeTo(t, "a fold model's mean", got.output(got.Blocks[MeanBlock], x)[0], want.output(want.Blocks[MeanBlock], x)[0], 1e-9)
		}
	}
}

func TestFoldingTheStandardisationIntoALayerKeepsItsOutputs(t *testing.T) {
	l, in := drawLayer(rand.New(rand.NewPCG(1, 2)), 2, 3), Input{Centre: []float32{10, -1, 4}, Scale: []float32{2, 0.5, 0}}
	want := forward(l, []float64{1.5, -2, 0}) // the last dimension was constant in training, so it is not read
	for name, got := range map[string][]float64{"folded": forward(in.Fold(l), []float64{13, -2, 99}), "unfolded again": forward(in.Unfold(in.Fold(l)), []float64{1.5, -2, 7})} {
		if !floats.EqualApprox(got, want, 1e-5) {
			t.Errorf("%s, the outputs are %v, want %v", name, got, want)
		}
	}
}

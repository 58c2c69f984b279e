package head

import (
	"context"
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/stat"

	"pluralrm/internal/kernel"
	"pluralrm/internal/seq"
)

const distilDim, distilUnits = 24, 120

// clustered returns a head of three fold models, whose units point nearly along so many directions.
func clustered(random *rand.Rand, directions int) *Head {
	normal := func(n int, scale float64) []float32 {
		return seq.Of(n, func(int) float32 { return float32(scale * random.NormFloat64()) })
	}
	h := &Head{
		Input:  Input{normal(distilDim, 1), seq.Of(distilDim, func(d int) float32 { return 1 + float32(d%3) })},
		Blocks: map[string]Linear{}, Constants: Constants{Kind: KindGaussian, ScoreScale: 1, LogVarBounds: [2]float64{-20, 20}},
	}
	trunk, along := Linear{distilUnits, distilDim, normal(distilUnits*distilDim, 0.01), normal(distilUnits, 0.02)}, normal(directions*distilDim, 0.2)
	for at := range trunk.Weight {
		trunk.Weight[at] += along[at%len(along)]
	}
	h.Shared, h.Folds = h.Fold(trunk), NewFolds(3, seq.Of(distilUnits, func(u int) int8 { return int8(3 * u / distilUnits) }))
	for _, name := range []string{MeanBlock, LogVarBlock} {
		h.Blocks[name] = Linear{1, distilUnits, normal(distilUnits, 0.1), []float32{2}}
		h.Folds.AddRow(name, []float64{1, 2, 3})
	}
	return h
}

func standardRows(random *rand.Rand, n int) kernel.View {
	x := kernel.NewView(n, distilDim)
	for i := range n {
		copy(x.Row(i), seq.Of(distilDim, func(int) float32 { return float32(random.NormFloat64()) }))
	}
	return x
}

func meansOf(t *testing.T, h *Head, standard kernel.View) []float64 {
	raw := seq.Of(standard.Rows*distilDim, func(at int) float32 {
		d := at % distilDim
		return h.Centre[d] + h.Scale[d]*standard.Row(at / distilDim)[d]
	})
	means := make([]float64, standard.Rows)
	if err := NewScorer(Lean([]*Head{h}), false).Score(context.Background(), raw, func(row int, r *Result) { means[row] = r.Mean }); err != nil {
		t.Fatal(err)
	}
	return means
}

func TestDistilledHeadsAgreeOnNewItems(t *testing.T) {
	for directions, mostUnits := range map[int]int{4: distilUnits / 3, distilUnits: distilUnits + 12} {
		random := rand.New(rand.NewPCG(1, uint64(directions)))
		h := clustered(random, directions)
		small, fresh := h.Distilled(kernel.NewTeam(2), standardRows(random, 1024), 1), standardRows(random, 2000)
		if err := Check(small); err != nil {
			t.Fatal(err)
		}
		if units := small.Pruned(0).Width(); units > mostUnits {
			t.Errorf("%d directions take %d units, want at most %d", directions, units, mostUnits)
		}
		average := make([]float64, fresh.Rows)
		for fold := range 3 {
			want, got := meansOf(t, h.FoldModel(fold), fresh), meansOf(t, small.FoldModel(fold), fresh)
			var squares float64
			for i := range got {
				squares, average[i] = squares+(got[i]-want[i])*(got[i]-want[i])/float64(len(got)), average[i]+got[i]/3
			}
			if limit := 1.3 * min(0.002, 0.005*stat.Variance(want, nil)); squares > limit {
				t.Errorf("%d directions: fold model %d has a squared error of %g, want at most %g", directions, fold, squares, limit)
			}
		}
		for i, mean := range meansOf(t, small, fresh) {
			if math.Abs(mean-average[i]) > 1e-5 {
				t.Fatalf("%d directions: the head gives %g, and its fold models %g on average", directions, mean, average[i])
			}
		}
	}
}

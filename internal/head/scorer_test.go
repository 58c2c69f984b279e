package head

import (
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
)

func normals(rng *rand.Rand, n int, scale float64) []float32 {
	values := make([]float32, n)
	for i := range values {
		values[i] = float32(scale * rng.NormFloat64())
	}
	return values
}

func randomHead(rng *rand.Rand, dim, hidden int) *Head {
	layer := func(out, in int) Linear {
		return Linear{Out: out, In: in, Weight: normals(rng, out*in, 1/math.Sqrt(float64(in))), Bias: normals(rng, out, 1)}
	}
	return &Head{
		Input:  Input{Centre: normals(rng, dim, 1), Scale: slices.Repeat([]float32{2}, dim)},
		Shared: layer(hidden, dim), Basis: layer(8, dim), Blocks: map[string]Linear{MeanBlock: layer(1, hidden), LogVarBlock: layer(1, hidden)},
		Constants: Constants{Kind: KindGaussian, ScoreScale: 1, LogVarBounds: [2]float64{-10, 10}},
	}
}

// The counts of rows fall on both sides of each way of dividing the work.
func TestAScoreDependsOnNeitherThreadsNorBatch(t *testing.T) {
	for _, hidden := range []int{200, 1600} {
		t.Run(fmt.Sprint(hidden), func(t *testing.T) { compareDivisions(t, 700, hidden) })
	}
}

func compareDivisions(t *testing.T, dim, hidden int) {
	const most = 5*Block + 1
	rng := rand.New(rand.NewPCG(1, 2))
	scorer, x := NewScorer([]*Head{randomHead(rng, dim, hidden)}, false), normals(rng, most*dim, 1)
	means := func(threads, rows int) []float64 {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(threads))
		got := make([]float64, rows)
		if err := scorer.Score(t.Context(), x[:rows*dim], func(row int, r *Result) { got[row] += r.Mean }); err != nil {
			t.Fatal(err)
		}
		return got
	}
	want := means(1, most)
	for _, threads := range []int{1, 2, 3, 16} {
		for _, rows := range []int{0, 1, 2*fewRows - 1, 2 * fewRows, Block + 1, most} {
			if !slices.Equal(means(threads, rows), want[:rows]) {
				t.Errorf("%d rows on %d threads differ from the same rows on one", rows, threads)
			}
		}
	}
}

func BenchmarkScore(b *testing.B) {
	for _, s := range []struct{ dim, hidden, rows int }{{4096, 1024, 256}, {4096, 1024, 1}, {384, 256, 64}, {384, 256, 1}} {
		b.Run(fmt.Sprintf("D%d_H%d_B%d", s.dim, s.hidden, s.rows), func(b *testing.B) {
			rng := rand.New(rand.NewPCG(1, 2))
			scorer, x := NewScorer([]*Head{randomHead(rng, s.dim, s.hidden)}, false), normals(rng, s.rows*s.dim, 1)
			for b.Loop() {
				if err := scorer.Score(b.Context(), x, func(int, *Result) {}); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.N*s.rows)/b.Elapsed().Seconds(), "rows/s")
		})
	}
}

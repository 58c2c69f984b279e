package kernel

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// rounded returns values cut to 8 significant bits, without the code under test.
func rounded(values []float32) []float32 {
	out := make([]float32, len(values))
	for i, x := range values {
		fraction, exponent := math.Frexp(float64(x))
		out[i] = float32(math.Ldexp(math.RoundToEven(256*fraction), exponent-8))
	}
	return out
}

func TestBF16ProductsRoundTheirFactors(t *testing.T) {
	eachShape(t, func(t *testing.T, rng *rand.Rand, team *Team, s shape) {
		x, y := fenced(t, rng, s.rows, s.in), fenced(t, rng, s.rows, s.out)
		values, bias := random(rng, s.out*s.in), fencedVector(t, rng, s.out)
		w, dw := NewWeights(s.out, s.in), NewWeights(s.out, s.in)
		w.UseBF16()
		dw.UseBF16()
		w.Set(values)
		wantSameBits(t, "master weights", unpack(w), values)
		xs, dys, ws := rounded(flatten(x)), rounded(flatten(y)), rounded(values)

		team.WeightGradient(dw, y, x)
		wantClose(t, "dw", unpack(dw), s.in, sumTolerance(s.rows), func(o, i int) float64 {
			return dot(s.rows, dys[min(o, len(dys)):], s.out, xs[min(i, len(xs)):], s.in)
		})
		team.Forward(y, x, w, bias, true)
		wantClose(t, "y", flatten(y), s.out, sumTolerance(s.in), func(r, o int) float64 {
			return max(dot(s.in, xs[r*s.in:], 1, ws[o*s.in:], 1)+float64(bias[o]), 0)
		})
	})
}

func TestBF16UpdateEqualsGradientThenAdamW(t *testing.T) { testUpdate(t, (*Weights).UseBF16) }

func TestBF16RowDependsOnNeitherBatchNorThreads(t *testing.T) {
	eachTier(t, func(t *testing.T, rng *rand.Rand) {
		s := shape{9, 70, 2*blocks.depth + 37}
		x, all, one := fenced(t, rng, s.rows, s.in), NewView(s.rows, s.out), NewView(1, s.out)
		w := pack(s.out, s.in, random(rng, s.out*s.in))
		w.UseBF16()
		NewTeam(3).Forward(all, x, w, nil, false)
		for r := range s.rows {
			NewTeam(1).Forward(one, View{x.Row(r), 1, s.in, s.in}, w, nil, false)
			wantSameBits(t, fmt.Sprint("row ", r), one.Row(0), all.Row(r))
		}
	})
}

func TestBlendReachesTheBF16Copy(t *testing.T) {
	eachTier(t, func(t *testing.T, rng *rand.Rand) {
		w, to := NewWeights(3, 7), pack(3, 7, random(rng, 21))
		w.UseBF16()
		to.UseBF16()
		w.Blend(to, 1)
		wantSameBits(t, "pairs", w.pairs, to.pairs)
	})
}

func TestRoundingOfEdgeValues(t *testing.T) {
	eachTier(t, func(t *testing.T, _ *rand.Rand) {
		t.Logf("bf16 in hardware: %v", current.half != nil)
		for bits, want := range map[uint32]uint32{
			0x3f808000: 0x3f80, 0x3f818000: 0x3f82, 0x3f808001: 0x3f81, // ties go to even
			0x7f7fffff: 0x7f80, 0xff800000: 0xff80, 0x7fffffff: 0x7fff, 0x807fffff: 0x8000,
		} {
			dst := make([]float32, lanes)
			half().narrow(dst, slices.Repeat([]float32{math.Float32frombits(bits)}, 2*lanes))
			if got := math.Float32bits(dst[0]); got != want<<16|want {
				t.Errorf("%#x rounds to the pair %#x, want %#x twice", bits, got, want)
			}
		}
	})
}

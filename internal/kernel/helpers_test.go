package kernel

import (
	"math"
	"math/rand/v2"
	"testing"
)

// fence surrounds operands. It is a NaN, so reading it spoils a result too.
var fence = math.Float32frombits(0x7fc0fe9c)

func eachTier(t *testing.T, test func(t *testing.T, rng *rand.Rand)) {
	for _, name := range Tiers() {
		t.Run(name, func(t *testing.T) {
			defer UseTier(name)()
			test(t, rand.New(rand.NewPCG(1, 2)))
		})
	}
}

func random(rng *rand.Rand, n int) []float32 {
	values := make([]float32, n)
	for i := range values {
		values[i] = 2*rng.Float32() - 1
	}
	return values
}

// fenced returns a random, unaligned matrix with fences before it, after it and
// between its rows. The test fails if any has changed by its end.
func fenced(t *testing.T, rng *rand.Rand, rows, cols int) View {
	lead, stride := 1+rng.IntN(2*lanes), cols+rng.IntN(4)
	buf := make([]float32, lead+rows*stride+tilePanels*lanes)
	for i := range buf {
		buf[i] = fence
	}
	v := View{Data: buf[lead : lead+max(0, (rows-1)*stride+cols)], Rows: rows, Cols: cols, Stride: stride}
	for r := range rows {
		copy(v.Row(r), random(rng, cols))
	}
	t.Cleanup(func() {
		for i, value := range buf {
			inside := i >= lead && i < lead+rows*stride && (i-lead)%stride < cols
			if !inside && math.Float32bits(value) != math.Float32bits(fence) {
				t.Fatalf("%dx%d matrix with stride %d: offset %d was overwritten", rows, cols, stride, i-lead)
			}
		}
	})
	return v
}

func fencedVector(t *testing.T, rng *rand.Rand, n int) []float32 { return fenced(t, rng, 1, n).Row(0) }

func pack(out, in int, rowMajor []float32) *Weights {
	w := NewWeights(out, in)
	w.Set(rowMajor)
	return w
}

func unpack(w *Weights) []float32 {
	out, in := w.Shape()
	values := make([]float32, out*in)
	w.Get(values)
	return values
}

func flatten(v View) []float32 {
	var values []float32
	for r := range v.Rows {
		values = append(values, v.Row(r)...)
	}
	return values
}

func wantSameBits(t *testing.T, what string, got, want []float32) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("%s has %d values, want %d", what, len(got), len(want))
	}
	for i := range want {
		if math.Float32bits(got[i]) != math.Float32bits(want[i]) {
			t.Fatalf("%s[%d] = %v, want exactly %v", what, i, got[i], want[i])
		}
	}
}

// wantClose compares a matrix with a float64 reference.
func wantClose(t *testing.T, what string, got []float32, cols int, tolerance float64, want func(row, col int) float64) {
	t.Helper()
	for i, value := range got {
		if w := want(i/cols, i%cols); !(math.Abs(float64(value)-w) <= tolerance) {
			t.Fatalf("%s[%d, %d] = %v, want %v", what, i/cols, i%cols, value, w)
		}
	}
}

// sumTolerance allows for rounding in a float32 sum of n terms below 1 in size.
func sumTolerance(n int) float64 { return 2e-7 * float64(n+1) }

// dot is the float64 sum of n products of values that lie a step apart.
func dot(n int, a []float32, aStep int, b []float32, bStep int) (sum float64) {
	for k := range n {
		sum += float64(a[k*aStep]) * float64(b[k*bStep])
	}
	return sum
}

package kernel

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func eachLength(t *testing.T, test func(t *testing.T, rng *rand.Rand, n int)) {
	eachTier(t, func(t *testing.T, rng *rand.Rand) {
		for _, n := range []int{1, 15, 16, 17, 48, 301} {
			test(t, rng, n)
		}
	})
}

func TestAdamWMatchesItsFormula(t *testing.T) {
	eachLength(t, func(t *testing.T, rng *rand.Rand, n int) {
		w, m, v := fencedVector(t, rng, n), fencedVector(t, rng, n), fencedVector(t, rng, n)
		clear(m)
		clear(v)
		twinW, twinM, twinV := slices.Clone(w), slices.Clone(m), slices.Clone(v)
		want := make([]struct{ w, m, v float64 }, n)
		for i := range want {
			want[i].w = float64(w[i])
		}
		o := testStep
		for o.Epsilon = 1e-2; o.Step <= 10; o.Step++ {
			g := fencedVector(t, rng, n)
			o.Apply(w, m, v, g)
			adamGo(twinW, twinM, twinV, g, o.fold())
			for i := range want {
				p, grad, step := &want[i], float64(g[i]), float64(o.Step)
				p.m = o.Beta1*p.m + (1-o.Beta1)*grad
				p.v = o.Beta2*p.v + (1-o.Beta2)*grad*grad
				p.w *= 1 - o.Rate*o.Decay
				p.w -= o.Rate * p.m / (1 - math.Pow(o.Beta1, step)) / (math.Sqrt(p.v/(1-math.Pow(o.Beta2, step))) + o.Epsilon)
			}
		}
		wantClose(t, "w", w, n, 1e-6, func(_, i int) float64 { return want[i].w })
		wantSameBits(t, "w, m, v", slices.Concat(w, m, v), slices.Concat(twinW, twinM, twinV))
	})
}

func TestDeadUnitsNeverGoDenormal(t *testing.T) {
	eachTier(t, func(t *testing.T, rng *rand.Rand) {
		const n = lanes + 1
		w, m, v, g := random(rng, n), random(rng, n), slices.Repeat([]float32{1}, n), make([]float32, n)
		for o := (AdamW{Rate: 0.5, Decay: 1, Beta1: 0.5, Beta2: 0.5, Epsilon: 1e-2, Step: 1}); o.Step < 160; o.Step++ {
			o.Apply(w, m, v, g)
			for _, x := range slices.Concat(w, m, v) {
				if x != 0 && math.Abs(float64(x)) < 0x1p-126 {
					t.Fatalf("step %d left %v", o.Step, x)
				}
			}
		}
		wantSameBits(t, "w, m, v", slices.Concat(w, m, v), make([]float32, 3*n))
	})
}

func TestBlend(t *testing.T) {
	eachLength(t, func(t *testing.T, rng *rand.Rand, n int) {
		from, to := random(rng, 3*n), random(rng, 3*n)
		w := pack(n, 3, from)
		w.Blend(pack(n, 3, to), 0.25)
		wantClose(t, "w", unpack(w), 1, 2e-7, func(i, _ int) float64 { return 0.75*float64(from[i]) + 0.25*float64(to[i]) })
	})
}

func TestColumnSums(t *testing.T) {
	eachLength(t, func(t *testing.T, rng *rand.Rand, n int) {
		x, sums := fenced(t, rng, 7, n), fencedVector(t, rng, n)
		ColumnSums(sums, x)
		wantClose(t, "sums", sums, n, sumTolerance(7), func(_, j int) float64 { return dot(7, x.Data[j:], x.Stride, []float32{1}, 0) })
	})
}

func TestStandardise(t *testing.T) {
	eachLength(t, func(t *testing.T, rng *rand.Rand, n int) {
		x, centre, inverse, dst := fencedVector(t, rng, n), fencedVector(t, rng, n), fencedVector(t, rng, n), fencedVector(t, rng, n)
		raw, scaled := Standardise(dst, x, centre, inverse)
		wantClose(t, "dst", dst, n, 3e-7, func(_, i int) float64 { return (float64(x[i]) - float64(centre[i])) * float64(inverse[i]) })
		want := []float64{dot(n, x, 1, x, 1), dot(n, dst, 1, dst, 1)}
		wantClose(t, "squares", []float32{raw, scaled}, 2, sumTolerance(n), func(_, i int) float64 { return want[i] })
		Standardise(x, x, centre, inverse)
		wantSameBits(t, "in place", x, dst)
	})
}

func TestDropoutIsTheSameOnEveryTierAndLength(t *testing.T) {
	const rate, key = 0.25, 77
	restore := UseTier("go")
	mask := slices.Repeat([]float32{1}, 400)
	Dropout(mask, rate, key)
	restore()
	eachLength(t, func(t *testing.T, rng *rand.Rand, n int) {
		x := fencedVector(t, rng, n)
		want := make([]float32, n)
		for i := range want {
			if mask[i] != 0 {
				want[i] = x[i] * (1 / float32(1-rate))
			}
		}
		Dropout(x, rate, key)
		wantSameBits(t, "x", x, want)
	})
}

func TestDropoutLooksIndependent(t *testing.T) {
	const keys, n, rate = 512, 512, 0.3
	// Each mask is scaled to mean 0 and variance 1, if the rate is right.
	masks := slices.Repeat([]float32{1}, keys*n)
	for key := range keys {
		Dropout(masks[key*n:][:n], rate, uint64(key))
	}
	for i, x := range masks {
		masks[i] = (x - 1) * float32(math.Sqrt((1-rate)/rate))
	}
	check := func(what string, at, terms int, a []float32, aStep int, b []float32, bStep int) {
		if z := dot(terms, a, aStep, b, bStep) / math.Sqrt(float64(terms)); math.Abs(z) > 4.5 {
			t.Errorf("%s %d is %.1f standard errors from chance", what, at, z)
		}
	}
	one := []float32{1}
	check("mean", 0, len(masks), masks, 1, one, 0)
	for i := range n {
		check("mean of index", i, keys, masks[i:], n, one, 0)
		check("mean of key", i, n, masks[i*n:], 1, one, 0)
	}
	for _, lag := range []int{1, 2, 3, 4, 5, 8, 13, 16, 21, 34, 55, 64, 89, 144, 233, n - 1, n, n + 1, 2 * n} {
		check("correlation at lag", lag, len(masks)-lag, masks, 1, masks[lag:], 1)
	}
}

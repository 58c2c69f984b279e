package kernel

import "math"

// portable is the twin in Go of every assembly routine. A conversion to float32
// around a product stops the compiler from fusing it with a sum, where the
// assembly does not either.
var portable = tier{
	name:        "go",
	tiles:       portableTiles(accumulate),
	adam:        adamGo,
	blend:       blendGo,
	add:         addGo,
	standardise: standardiseGo,
	dropout:     dropoutGo,
}

// accumulator is [accumulate] or [accumulatePairs].
type accumulator func(sums *[lanes]float32, a []float32, step int, panel []float32, depth int)

func portableTiles(sum accumulator) (t tiles) {
	for i := range t.product {
		t.product[i] = []func(*product){productGo(i+1, sum)}
	}
	t.outer = []func(*outer){func(p *outer) { outerGo(p, sum) }}
	return t
}

func productGo(height int, accumulate accumulator) func(*product) {
	return func(p *product) {
		for r := range p.tiles * height {
			var keep [lanes]bool // read first: the mask may be c
			for j := range keep {
				keep[j] = p.finish != finishMask || p.mask[r*p.maskStride+j] > 0
			}
			sums := (*[lanes]float32)(p.c[r*p.cStride:])
			copy(sums[:], p.start[r*p.startStride:])
			accumulate(sums, p.a[r*p.aStride:], 1, p.b, p.depth)
			for j, sum := range sums {
				if !keep[j] || p.finish == finishReLU && sum < 0 {
					sums[j] = 0
				}
			}
		}
	}
}

func outerGo(p *outer, accumulate accumulator) {
	for r := range p.tiles * tileRows {
		sums := (*[lanes]float32)(p.c[r*lanes:])
		clear(sums[:])
		accumulate(sums, p.a[r/tileRows*p.aTile+r%tileRows:], p.aStride, p.b, p.depth)
	}
}

// accumulate adds a[k*step] times line k of the panel to sums, for each k below
// depth. It takes half a line at a time, which fits the registers.
func accumulate(sums *[lanes]float32, a []float32, step int, panel []float32, depth int) {
	for half := 0; half < lanes; half += 8 {
		s := (*[8]float32)(sums[half:])
		s0, s1, s2, s3, s4, s5, s6, s7 := s[0], s[1], s[2], s[3], s[4], s[5], s[6], s[7]
		for k := range depth {
			x, b := a[k*step], (*[8]float32)(panel[k*lanes+half:])
			s0 += x * b[0]
			s1 += x * b[1]
			s2 += x * b[2]
			s3 += x * b[3]
			s4 += x * b[4]
			s5 += x * b[5]
			s6 += x * b[6]
			s7 += x * b[7]
		}
		*s = [8]float32{s0, s1, s2, s3, s4, s5, s6, s7}
	}
}

func adamGo(w, m, v, g []float32, c adamStep) {
	for i, grad := range g {
		m[i] = flush(float32(c.beta1*m[i]) + float32(c.rest1*grad))
		v[i] = flush(float32(c.beta2*v[i]) + float32(float32(c.rest2*grad)*grad))
		root := float32(math.Sqrt(float64(v[i])))
		w[i] = flush(float32(c.keep*w[i]) - float32(c.rate*m[i])/(root+c.epsilon))
	}
}

func flush(x float32) float32 {
	if math.Float32frombits(math.Float32bits(x)&^(1<<31)) < negligible {
		return 0
	}
	return x
}

func blendGo(dst, src []float32, rate float32) {
	for i, s := range src {
		dst[i] = flush(dst[i] + float32(rate*(s-dst[i])))
	}
}

func addGo(dst, src []float32) {
	for i, s := range src {
		dst[i] += s
	}
}

func standardiseGo(dst, x, centre, inverse, _ []float32) (rawSquares, squares float32) {
	var raw, scaled float64
	for i, value := range x {
		z := (value - centre[i]) * inverse[i]
		dst[i] = z
		raw += float64(value) * float64(value)
		scaled += float64(z) * float64(z)
	}
	return float32(raw), float32(scaled)
}

func dropoutGo(x []float32, d dropMask) {
	for i := range x {
		h := d.counter + uint32(i&^(lanes-1))*dropStep + dropOffsets[i%lanes]
		h = (h ^ h>>16) * dropMix1
		h = (h ^ h>>15 + d.salt) * dropMix2
		if h>>1 < d.threshold {
			x[i] = 0
		} else {
			x[i] *= d.scale
		}
	}
}

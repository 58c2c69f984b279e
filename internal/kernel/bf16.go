package kernel

import "math"

// halfTier is the set of routines for products in bf16. It keeps two bf16 in the
// place of one float32, the earlier term in the lower half. A product of such
// pairs is the same to the blocking as one in float32 of half the depth.
type halfTier struct {
	tiles
	// narrow pairs neighbours: dst[i] holds src[2i] and src[2i+1].
	narrow func(dst, src []float32)
	// interleave pairs low with high. Their lines lie step apart.
	interleave func(dst, low, high []float32, step int)
}

// HasBF16 reports whether the tier in use multiplies in bf16. Only "avx512" may,
// unless PLURALRM_CPU ends in "+bf16", which asks for the slow twin in Go.
func HasBF16() bool { return current.half != nil || simulateBF16 }

func half() *halfTier {
	if current.half != nil {
		return current.half
	}
	return &portableHalf
}

// UseBF16 makes every later [Team.Forward], [Team.Update] and
// [Team.WeightGradient] on w round both factors of its products to bf16. Sums,
// moments and the weights themselves stay in float32. bf16 has 8 significant
// bits, so inputs should be centred first. Without [HasBF16] it is slow.
func (w *Weights) UseBF16() {
	if w.pairs == nil {
		w.pairStride = spread(roundUp(w.in, tileRows) / 2 * lanes)
		w.pairs = aligned(w.panels() * w.pairStride)
		w.changed()
	}
}

// changed brings the copy in bf16, if there is one, up to date.
func (w *Weights) changed() {
	for panel := range w.panels() {
		w.changedRun(run{panel, span{0, roundUp(w.in, tileRows)}})
	}
}

func (w *Weights) changedRun(r run) {
	if w.pairs != nil {
		dst := w.pairs[r.panel*w.pairStride+r.lo/2*lanes:][:r.len()/2*lanes]
		half().interleave(dst, w.from(r.panel, r.lo), w.from(r.panel, r.lo+1), 2*lanes)
	}
}

// narrowJob rounds the rows of x to pairs of neighbours.
type narrowJob struct {
	x, pairs View
	parts    int
}

func (t *Team) narrow(x View, threads int) View {
	j, cols := &t.narrowing, ceilDiv(x.Cols, 2)
	j.x, j.parts = x, threads
	j.pairs = View{Data: grow(j.pairs.Data, x.Rows*spread(cols)), Rows: x.Rows, Cols: cols, Stride: spread(cols)}
	t.run(j, threads, min(threads, x.Rows))
	return j.pairs
}

func (j *narrowJob) do(part int, _ *scratch) {
	n, rows := whole(j.x.Cols/2), share(j.x.Rows, part, j.parts)
	for r := rows.lo; r < rows.hi; r++ {
		dst, src := j.pairs.Row(r), j.x.Row(r)
		half().narrow(dst[:n], src[:2*n])
		narrowGo(dst[n:], src[2*n:])
	}
}

// pairRows returns, in scratch, x with each even row paired with the next.
func (s *scratch) pairRows(x View) View {
	pairs := View{Rows: ceilDiv(x.Rows, 2), Cols: x.Cols, Stride: roundUp(x.Cols, lanes)}
	s.block = grow(s.block, pairs.Rows*pairs.Stride)
	pairs.Data = s.block
	n := whole(x.Cols)
	for r := range pairs.Rows {
		dst, low, high := pairs.Row(r), x.Row(2*r), zeros[:x.Cols]
		if 2*r+1 < x.Rows {
			high = x.Row(2*r + 1)
		}
		half().interleave(dst[:n], low, high, lanes)
		interleaveGo(dst[n:], low[n:], high[n:], lanes)
	}
	return pairs
}

var zeros [packColumns]float32

var portableHalf = halfTier{tiles: portableTiles(accumulatePairs), narrow: narrowGo, interleave: interleaveGo}

// toBF16 rounds to nearest, ties to even, and returns the upper 16 bits. Like
// the instruction, it takes denormal numbers for zero.
func toBF16(x float32) uint32 {
	bits := math.Float32bits(x)
	switch size := bits &^ (1 << 31); {
	case size > 0x7f800000:
		return bits>>16 | 0x40 // a quiet NaN
	case size < 0x00800000:
		return bits >> 16 & 0x8000
	}
	return (bits + 0x7fff + bits>>16&1) >> 16
}

func pair(low, high float32) float32 { return math.Float32frombits(toBF16(low) | toBF16(high)<<16) }

func unpair(p float32) (low, high float32) {
	bits := math.Float32bits(p)
	return math.Float32frombits(bits << 16), math.Float32frombits(bits &^ 0xffff)
}

// narrowGo also takes a src of odd length.
func narrowGo(dst, src []float32) {
	for i := range len(src) / 2 {
		dst[i] = pair(src[2*i], src[2*i+1])
	}
	if len(src)%2 == 1 {
		dst[len(src)/2] = pair(src[len(src)-1], 0)
	}
}

func interleaveGo(dst, low, high []float32, step int) {
	for i := range dst {
		at := i/lanes*step + i%lanes
		dst[i] = pair(low[at], high[at])
	}
}

// accumulatePairs is [accumulate] for pairs. As in VDPBF16PS, the upper halves
// come first, and each product is exact.
func accumulatePairs(sums *[lanes]float32, a []float32, step int, panel []float32, depth int) {
	for k := range depth {
		aLow, aHigh := unpair(a[k*step])
		for j, b := range (*[lanes]float32)(panel[k*lanes:]) {
			bLow, bHigh := unpair(b)
			sums[j] = sums[j] + aHigh*bHigh + aLow*bLow
		}
	}
}

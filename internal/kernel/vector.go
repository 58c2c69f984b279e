package kernel

import "fmt"

// whole rounds a length down to cache lines: the part that a tier's vector
// routines take. Their twins in Go take the rest.
func whole(n int) int { return n &^ (lanes - 1) }

// ColumnSums sets dst[j] to the sum of column j of x.
func ColumnSums(dst []float32, x View) {
	x.mustBe("x", x.Rows, len(dst))
	clear(dst)
	n := whole(len(dst))
	for i := range x.Rows {
		row := x.Row(i)
		if n > 0 {
			current.add(dst[:n], row[:n])
		}
		addGo(dst[n:], row[n:])
	}
}

// Standardise sets dst = (x - centre) * inverse, and returns the sums of the
// squares of x and of dst. dst may be x.
func Standardise(dst, x, centre, inverse []float32) (rawSquares, squares float32) {
	return StandardiseBefore(dst, x, centre, inverse, x)
}

// StandardiseBefore is [Standardise], while next is fetched into the cache. Rows
// that lie apart in memory then come twice as fast.
func StandardiseBefore(dst, x, centre, inverse, next []float32) (rawSquares, squares float32) {
	sameLength(len(x), dst, centre, inverse, next)
	n := whole(len(x))
	rawSquares, squares = current.standardise(dst[:n], x[:n], centre[:n], inverse[:n], next)
	rawRest, rest := standardiseGo(dst[n:], x[n:], centre[n:], inverse[n:], nil)
	return rawSquares + rawRest, squares + rest
}

// The hash behind dropout: a Weyl sequence through two rounds of xorshift and
// multiplication, with half of the key added before each round.
const (
	dropStep = 0x9e3779b9
	dropMix1 = 0x21f0aaad
	dropMix2 = 0x735a2d97
)

// dropOffsets starts each lane of a vector at its place in the sequence.
var dropOffsets = func() (offsets [lanes]uint32) {
	for i := range offsets {
		offsets[i] = uint32(i) * dropStep
	}
	return offsets
}()

// dropMask drops the elements whose hash, cut to 31 bits, is below threshold.
type dropMask struct {
	counter, salt, threshold uint32
	scale                    float32
}

// Dropout zeroes each element of x with probability rate, which is in [0, 1),
// and divides the others by 1-rate. Which elements go is a function of key and
// index alone, the same on every tier. Neighbouring keys give unrelated masks.
func Dropout(x []float32, rate float32, key uint64) {
	if !(rate >= 0 && rate < 1) {
		panic(fmt.Sprintf("kernel: dropout rate %v", rate))
	}
	if rate == 0 {
		return
	}
	key = splitMix(key)
	d := dropMask{
		counter:   uint32(key),
		salt:      uint32(key >> 32),
		threshold: uint32(float64(rate) * (1 << 31)),
		scale:     1 / (1 - rate),
	}
	n := whole(len(x))
	current.dropout(x[:n], d)
	d.counter += uint32(n) * dropStep
	dropoutGo(x[n:], d)
}

// splitMix is one step of the SplitMix64 generator.
func splitMix(z uint64) uint64 {
	z += 0x9e3779b97f4a7c15
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}

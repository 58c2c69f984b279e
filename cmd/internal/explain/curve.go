package explain

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
)

// A curve is a line for each of some ranges of x that hold about equally many points.
type curve []piece

type piece struct {
	highest             float64 // x
	x, y, slope, spread float64 // through the means; spread is that of the residuals
	points              []int
}

const fewestInPiece, mostPieces = 30, 40

// fitCurve fits y by x, over the points at which y is not NaN. Equal values of x share a piece.
func fitCurve(x, y []float64) (c curve) {
	order := slices.DeleteFunc(stats.Order(x), func(i int) bool { return math.IsNaN(y[i]) })
	size := max(fewestInPiece, len(order)/mostPieces)
	for len(order) > 0 {
		n := size
		for n < len(order) && x[order[n]]-x[order[n-1]] <= 1e-9*math.Abs(x[order[n]]) {
			n++
		}
		if len(order)-n < size/2 {
			n = len(order)
		}
		xs, ys := seq.Pick(x, order[:n]), seq.Pick(y, order[:n])
		p := piece{highest: xs[n-1], x: stat.Mean(xs, nil), y: stat.Mean(ys, nil), points: order[:n]}
		if n > 5 && xs[n-1]-xs[0] > 1e-6*math.Abs(xs[0]) {
			_, p.slope = stat.LinearRegression(xs, ys, nil, false)
		}
		for k := range xs {
			miss := ys[k] - p.y - p.slope*(xs[k]-p.x)
			p.spread += miss * miss / float64(max(1, n-2))
		}
		p.spread = math.Sqrt(p.spread)
		c, order = append(c, p), order[n:]
	}
	return c
}

// at returns the fit at x, and the spread around it. Both are NaN for a curve without points.
func (c curve) at(x float64) (y, spread float64) {
	if len(c) == 0 {
		return math.NaN(), math.NaN()
	}
	k := 0
	for k < len(c)-1 && x > c[k].highest {
		k++
	}
	return c[k].y + c[k].slope*(min(x, c[k].highest)-c[k].x), c[k].spread
}

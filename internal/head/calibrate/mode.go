package calibrate

import (
	"math"

	"gonum.org/v1/gonum/stat"

	"pluralrm/internal/base/stats"
)

// AtMode moves the zero of an axis to where most items lie.
//
// Ratings leave the zero open: a constant on the axis can be traded for people's
// offsets. Most items divide nobody, so the densest point is taken for it, by mean
// shift. Where two are about as dense, it is the one nearer to -hint.
func AtMode(axis Affine, raw [][]float64, hint float64) Affine {
	y := axis.Over(raw)
	width := 0.4 * stat.PopStdDev(y, nil)
	climb := func(at float64) (mode, density float64) {
		for range 30 {
			var near stats.Moments
			for _, v := range y {
				near.Add(v, math.Exp(-(v-at)*(v-at)/(2*width*width+LeastVariance)))
			}
			at, density = near.Mean, near.N
		}
		return at, density
	}
	mode, density := climb(stats.Quantile(y, 0.5))
	if other, d := climb(max(stats.Quantile(y, 0.1), min(stats.Quantile(y, 0.9), -hint))); d > density/2 {
		mode = other
	}
	axis.Bias -= mode
	return axis
}

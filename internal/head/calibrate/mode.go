package calibrate

import (
	"math"

	"gonum.org/v1/gonum/stat"

	"pluralrm/internal/stats"
)

// A Line is Bias + Slope*x.
type Line struct{ Bias, Slope float64 }

// Crowded returns the line in x on which many of the y lie, by modal regression
// (Yao and Li 2014), or the zero line if they crowd on none. Where two are about as
// crowded, it is the one nearer to the hint.
func Crowded(x, y []float64, hint Line) Line {
	width, weights := 0.4*stat.PopStdDev(y, nil), make([]float64, len(y))
	climb := func(l Line) (_ Line, crowd float64) {
		for range 30 {
			for i := range y {
				d := y[i] - l.Bias - l.Slope*x[i]
				weights[i] = math.Exp(-d * d / (2*width*width + LeastVariance))
			}
			centre, variance := stat.PopMeanVariance(x, weights)
			level, along := stat.Mean(y, weights), stats.Moments{}
			for i, w := range weights {
				along.Add((x[i]-centre)*(y[i]-level), w)
			}
			l.Slope = along.Mean / (variance + LeastVariance)
			l.Bias, crowd = level-l.Slope*centre, along.N/float64(len(y))
		}
		return l, crowd
	}
	const least = 0.45 // a normal y has a crowd of 0.37, and half of the y on one line 0.5
	best, most := climb(Line{Bias: stats.Quantile(y, 0.5)})
	if other, crowd := climb(hint); crowd > max(least, most/2) {
		return other
	}
	if most > least {
		return best
	}
	return Line{}
}

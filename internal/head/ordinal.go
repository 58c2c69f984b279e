package head

import (
	"math"
	"slices"
)

// Ordinal adds to the Gaussian terms the cross-entropy of a free distribution
// over the levels of the scale, which can put mass at both ends. The Gaussian
// outputs teach the trunk the order of the levels.
type Ordinal struct {
	Gaussian
	Levels int
	// Counts holds each item's number of ratings at each level.
	Counts []float32
}

// Layout implements Likelihood.
func (o Ordinal) Layout() Layout {
	gaussian := o.Gaussian.Layout()
	return Layout{Rows: 1, Term: append(gaussian.Term, slices.Repeat([]int{gaussian.Terms()}, o.Levels)...)}
}

// CountsOf returns an item's number of ratings at each level.
func (o Ordinal) CountsOf(item int) []float32 { return o.Counts[item*o.Levels : (item+1)*o.Levels] }

// Loss implements Likelihood.
func (o Ordinal) Loss(example int, out, grad, terms []float64, per Per) {
	o.Gaussian.Loss(example, out, grad, terms, per)
	terms[len(terms)-1] += CrossEntropy(o.CountsOf(example), out[OutLogits:], grad[OutLogits:], per.Rating)
}

// CrossEntropy returns -weight * sum of counts * log softmax(logits), and sets
// grad to its derivative by the logits.
func CrossEntropy(counts []float32, logits, grad []float64, weight float64) float64 {
	logTotal := softmax(grad, logits)
	var loss, n float64
	for l, c := range counts {
		loss += float64(c) * (logTotal - logits[l])
		n += float64(c)
	}
	for l, c := range counts {
		grad[l] = weight * (n*grad[l] - float64(c))
	}
	return weight * loss
}

// softmax sets shares, which may be logits, and returns log sum exp(logits).
func softmax(shares, logits []float64) float64 {
	top, total := slices.Max(logits), 0.0
	for l, logit := range logits {
		shares[l] = math.Exp(logit - top)
		total += shares[l]
	}
	for l := range shares {
		shares[l] /= total
	}
	return top + math.Log(total)
}

// levelMoments returns the mean and variance of a distribution over the levels.
func (h *Head) levelMoments(shares []float64) (mean, variance float64) {
	for l, p := range shares {
		mean += p * h.Levels[l]
	}
	for l, p := range shares {
		variance += p * (h.Levels[l] - mean) * (h.Levels[l] - mean)
	}
	return mean, max(variance, math.Exp(h.LogVarBounds[0]))
}

// TiltSteps is the number of pieces in which a tilt's effect is taken to be linear.
const TiltSteps = 8

// tilt sets shares to the distribution nearest f's whose mean is about shift
// higher: a Newton step along the exponential family through f, cut back where
// it goes too far. Uncut, it can carry a scale's one end to the other.
func (h *Head) tilt(shares []float64, f Forecast, shift float64) {
	step := shift / max(f.Variance, h.ScoreScale*h.ScoreScale/4) / TiltSteps
	excess := func(steps float64) float64 {
		for l, p := range f.Shares {
			shares[l] = math.Log(p) + steps*step*(h.Levels[l]-f.Mean)
		}
		softmax(shares, shares)
		mean, _ := h.levelMoments(shares)
		return math.Abs(mean-f.Mean) - math.Abs(shift)
	}
	over := excess(TiltSteps)
	for steps := TiltSteps - 1.0; over > 0 && steps >= 0; steps-- {
		under := excess(steps)
		if under <= 0 {
			excess(steps + under/(under-over))
		}
		over = under
	}
}

// Polarization is the deepest valley between two levels, doubled and scaled by
// how much of the scale lies between them. It is 1 when half the ratings are at
// each end and 0 for a flat or one-humped distribution; NaN below three levels.
func Polarization(shares, levels []float64) float64 {
	if len(levels) < 3 {
		return math.NaN()
	}
	deepest := 0.0
	for lo := range shares {
		valley := math.Inf(1)
		for hi := lo + 2; hi < len(shares); hi++ {
			valley = min(valley, shares[hi-1])
			deepest = max(deepest, (min(shares[lo], shares[hi])-valley)*(levels[hi]-levels[lo]))
		}
	}
	return 2 * deepest / (levels[len(levels)-1] - levels[0])
}

// NearestLevel returns the index of the level closest to y; a tie goes up.
func NearestLevel(levels []float64, y float64) int {
	above, _ := slices.BinarySearch(levels, y)
	if above == len(levels) || (above > 0 && y-levels[above-1] < levels[above]-y) {
		return above - 1
	}
	return above
}

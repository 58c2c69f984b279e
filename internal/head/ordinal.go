package head

import (
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"pluralrm/internal/base/fault"
	"pluralrm/internal/head/calibrate"
)

// KindOrdinal names the likelihood of ratings on a short scale.
const KindOrdinal = "ordinal"

// LogitBlock has an output for each level.
const LogitBlock = "ordinal_head"

// MaxLevels is the most levels of a scale.
const MaxLevels = 32

// ordinal adds a free distribution over the levels of the scale, which can put
// mass at both ends. The Gaussian outputs teach the trunk the order of the levels.
type ordinal struct{ gaussian }

func (ordinal) Traits() Traits {
	return Traits{Predicts: "the share of annotators who would give a response each rating", Levels: true}
}

func (o ordinal) Scale(j Judgements, items []int, bins int) (Scale, error) {
	s, err := o.gaussian.Scale(j, items, bins)
	distinct := map[float64]bool{}
	for _, i := range items {
		if len(distinct) <= MaxLevels {
			j.EachRating(i, func(y, _ float64) { distinct[y] = true })
		}
	}
	switch {
	case err != nil:
		return s, err
	case len(distinct) < 2:
		return s, fault.Badf("every rating is %g, so there are no levels for --likelihood ordinal", s.Min)
	case bins > 0:
		s.Levels = floats.Span(make([]float64, bins), s.Min, s.Max)
	case len(distinct) > MaxLevels:
		return s, fault.Badf("the ratings take more than %d values, too many for --likelihood ordinal: round them with --bins 7, say, or leave the likelihood Gaussian", MaxLevels)
	default:
		s.Levels = fillScale(slices.Sorted(maps.Keys(distinct)))
	}
	// Half a rating at each level keeps an unused one possible.
	s.Shares = slices.Repeat([]float64{0.5}, len(s.Levels))
	for _, i := range items {
		j.EachRating(i, func(y, weight float64) { s.Shares[NearestLevel(s.Levels, y)] += weight })
	}
	floats.Scale(1/floats.Sum(s.Shares), s.Shares)
	return s, nil
}

// fillScale adds the points that nobody chose to a scale of whole numbers, such
// as 3 between the two camps of 1, 2, 4 and 5.
func fillScale(levels []float64) []float64 {
	lo, hi := levels[0], levels[len(levels)-1]
	if points := hi - lo + 1; points <= 11 && points <= 3*float64(len(levels)) && len(levels) > 2 &&
		!slices.ContainsFunc(levels, func(y float64) bool { return y != math.Round(y) }) {
		return floats.Span(make([]float64, int(points)), lo, hi)
	}
	return levels
}

func (o ordinal) Outputs(c *Constants) []Output {
	return append(o.gaussian.Outputs(c), Output{Name: LogitBlock, Rows: len(c.Levels)})
}

func (o ordinal) Forecast(h *Head, out []float64) Forecast {
	f := o.gaussian.Forecast(h, out)
	f.Shares = out[OutLogits:][:len(h.Levels)]
	softmax(f.Shares, f.Shares)
	f.Mean, f.Variance = h.levelMoments(f.Shares)
	return f
}

func (ordinal) Shifted(h *Head, f Forecast, shift float64, shares []float64) Forecast {
	h.tilt(shares, f, shift)
	f.Shares = shares
	f.Mean, f.Variance = h.levelMoments(shares)
	return f
}

// Measures takes each rating at its nearest level. Distance is Wasserstein's:
// the area between the two distribution functions.
func (o ordinal) Measures(s Scale) Measures {
	m := o.gaussian.Measures(s)
	m.LogLoss = func(f Forecast, ratings []float64) float64 { return LogLoss(f.Shares, LevelCounts(s.Levels, ratings)) }
	m.Distance = func(f Forecast, ratings []float64) (area float64) {
		gap := 0.0
		for l, n := range LevelCounts(s.Levels, ratings)[:len(s.Levels)-1] {
			gap += f.Shares[l] - n/float64(len(ratings))
			area += math.Abs(gap) * (s.Levels[l+1] - s.Levels[l])
		}
		return area
	}
	return m
}

// LevelCounts counts the ratings that are nearest to each level.
func LevelCounts(levels, ratings []float64) []float64 {
	counts := make([]float64, len(levels))
	for _, y := range ratings {
		counts[NearestLevel(levels, y)]++
	}
	return counts
}

// LogLoss is -sum of counts * log shares, kept finite.
func LogLoss(shares, counts []float64) (loss float64) {
	for l, n := range counts {
		loss -= n * math.Log(max(shares[l], 1e-15))
	}
	return loss
}

// ordinalLoss adds to the Gaussian terms the cross-entropy of the shares.
type ordinalLoss struct {
	*gaussianLoss
	// counts holds each item's number of ratings at each level.
	counts []float32
}

func (ordinal) Pooled(j Judgements, s Setting) Pooled {
	o := ordinalLoss{newGaussianLoss(j, s), make([]float32, j.Len()*len(s.Levels))}
	for i := range j.Len() {
		j.EachRating(i, func(y, weight float64) { o.countsOf(i)[NearestLevel(s.Levels, y)] += float32(weight) })
	}
	return o
}

func (o ordinalLoss) countsOf(item int) []float32 {
	return o.counts[item*len(o.Levels):][:len(o.Levels)]
}

func (o ordinalLoss) Layout() Layout {
	first := o.gaussianLoss.Layout()
	return Layout{Rows: 1, Term: append(first.Term, slices.Repeat([]int{first.Terms()}, len(o.Levels))...)}
}

func (o ordinalLoss) Start(bias []float32) {
	for l, share := range o.Shares {
		bias[OutLogits+l] = float32(math.Log(share))
	}
}

func (o ordinalLoss) Loss(example int, out, grad, terms []float64, per Per) {
	o.gaussianLoss.Loss(example, out, grad, terms, per)
	terms[len(terms)-1] += crossEntropy(o.countsOf(example), out[OutLogits:], grad[OutLogits:], per.Rating)
}

// Calibrate refits the logits on the calibrated Gaussian outputs and each tower's raw logits:
//
//	logit[l] = a[l] + b[l]*mean + c[l]*log_disagreement + sum of t*raw[l]
func (o ordinalLoss) Calibrate(c Calibration, held calibrate.Held, square calibrate.Affine) Calibration {
	c = o.gaussianLoss.Calibrate(c, held, square)
	raw, levels := held.Raw, len(o.Levels)
	spread := slices.Concat(c.Blocks[DisagreementBlock], c.Blocks[LogVarBlock])[0]
	sides := append([]calibrate.Affine{{Bias: 1}}, calibrate.Centred(raw, c.Blocks[MeanBlock][0], spread)...)
	columns := [][]float64{sides[0].Over(raw), sides[1].Over(raw), sides[2].Over(raw)}
	ratings := 0.0
	for _, t := range o.Targets {
		ratings += t.N
	}
	// The prior is worth a few items: it matters only where data is scarce.
	ridge := []float64{0.01, 1, 4, 1} // for a, b, c and t
	logits, slope, t := make([]float64, levels), make([]float64, levels), len(sides)*levels
	best := calibrate.Minimise(make([]float64, t+held.Towers.Count), func(p, grad []float64) (loss float64) {
		clear(grad)
		for i, row := range raw {
			rawLogits := func(tower int) []float64 { return row[held.Towers.Index(tower, OutLogits):][:levels] }
			clear(logits)
			for j, column := range columns {
				floats.AddScaled(logits, column[i], p[j*levels:][:levels])
			}
			for tower, weight := range p[t:] {
				floats.AddScaled(logits, weight, rawLogits(tower))
			}
			loss += crossEntropy(o.countsOf(i), logits, slope, 1/ratings)
			for j, column := range columns {
				floats.AddScaled(grad[j*levels:][:levels], column[i], slope)
			}
			for tower := range p[t:] {
				grad[t+tower] += floats.Dot(slope, rawLogits(tower))
			}
		}
		for k, v := range p {
			penalty := ridge[min(k, t)/levels] / float64(len(raw))
			loss, grad[k] = loss+penalty*v*v/2, grad[k]+penalty*v
		}
		return loss
	})
	rows := make([]calibrate.Affine, levels)
	for l := range rows {
		weights := append([]float64{best[l], best[levels+l], best[2*levels+l]}, best[t:]...)
		rows[l] = calibrate.Combine(0, weights, slices.Concat(sides, held.Towers.Pick(OutLogits+l))...)
	}
	return c.With(LogitBlock, rows...)
}

// crossEntropy returns -weight * sum of counts * log softmax(logits), and sets
// grad to its derivative by the logits.
func crossEntropy(counts []float32, logits, grad []float64, weight float64) float64 {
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

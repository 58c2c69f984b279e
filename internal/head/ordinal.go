package head

import (
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"pluralrm/internal/fault"
	"pluralrm/internal/head/calibrate"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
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
	return Traits{Predicts: "the share of annotators who would give a response each rating", Blocks: []string{LogitBlock}, Levels: true}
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
	levelCounts
}

func (ordinal) Pooled(j Judgements, s Setting) Pooled {
	return ordinalLoss{newGaussianLoss(j, s), newLevelCounts(j, s.Scale)}
}

func (o ordinalLoss) Layout() Layout {
	first := o.gaussianLoss.Layout()
	return Layout{Rows: 1, Term: append(first.Term, slices.Repeat([]int{first.Terms()}, len(o.Levels))...)}
}

func (o ordinalLoss) Start(outputs Linear) {
	for l, share := range o.Shares {
		outputs.Bias[OutLogits+l] = float32(math.Log(share))
	}
}

func (o ordinalLoss) Loss(example int, out, grad, terms []float64, per Per) {
	o.gaussianLoss.Loss(example, out, grad, terms, per)
	terms[len(terms)-1] += crossEntropy(o.countsOf(example), out[OutLogits:], grad[OutLogits:], per.Rating)
}

// Calibrate refits the logits, with the calibrated mean and spread as further
// predictors, and draws them toward the constant baseline's as far as the evidence is thin.
func (o ordinalLoss) Calibrate(c Calibration, held calibrate.Held, square calibrate.Affine) Calibration {
	c = o.gaussianLoss.Calibrate(c, held, square)
	mean := c.Blocks[MeanBlock][0]
	centred := calibrate.Centred(held.Raw, mean, slices.Concat(c.Blocks[DisagreementBlock], c.Blocks[LogVarBlock])[0])
	departures := o.calibrateLogits(held, OutLogits, side{centred[0], 1}, side{centred[1], 4})
	varying := seq.Count(centred, func(a calibrate.Affine) bool { return len(a.Terms) > 0 })
	part := o.trust(held, over(departures, held.Raw), held.Ensembles.Count+varying*(len(o.Levels)-1))

	// Shares near one leave almost no variance, so it is bounded. That bounds
	// disagreement too: where it must go lower, the shares are tempered instead.
	least, bound := o.leastVariances(mean.Over(held.Raw), c.Blocks[DisagreementBlock] != nil)
	c.LogVarBounds[0] = math.Log(bound)
	tooCalm := func(logits []float64) bool {
		softmax(logits, logits)
		return stat.PopVariance(o.Levels, logits) < least
	}
	for bound < least && part > 0 && slices.ContainsFunc(over(o.logits(departures, part), held.Raw), tooCalm) {
		part = max(0, part-1.0/32)
	}
	return c.With(LogitBlock, o.logits(departures, part)...)
}

// leastVariances returns, in the ratings' units, the lowest variance that the
// errors around the means support, and one that is no higher and leaves room for disagreement.
func (o ordinalLoss) leastVariances(means []float64, disagreement bool) (least, bound float64) {
	errors, weights := o.errors(means), o.weights()
	least = stat.Mean(errors, weights)
	floats.Mul(errors, weights)
	least *= stats.LeastShare(stats.EffectiveSize(errors))
	if bound = least; disagreement {
		spreads, freedom := seq.Map(o.Targets, func(t Target) float64 { return t.Spread }), seq.Map(o.Targets, func(t Target) float64 { return t.Freedom })
		calibrate.KeepPositive(spreads, freedom)
		bound = min(least, stat.Mean(spreads, freedom)/2)
	}
	return least * o.Unit * o.Unit, bound * o.Unit * o.Unit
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

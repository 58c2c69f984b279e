package head

import (
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"pluralrm/internal/fault"
	"pluralrm/internal/head/calibrate"
	"pluralrm/internal/stats"
)

// KindCategorical names the likelihood of unordered labels.
const KindCategorical = "categorical"

// ClassBlock has a logit for each label. AmongBlock is the log of the part of
// the shares' impurity that lies among annotators; the rest is the head's doubt.
const (
	ClassBlock = "class_head"
	AmongBlock = "log_among_head"
)

// categorical gives each item a share for each label. The impurity 1 - sum of
// share² is the chance that two labels drawn from them differ. It stands where a
// scale has its standard deviation, so a Forecast holds its square.
type categorical struct{ gaussian }

func (categorical) Traits() Traits {
	return Traits{Predicts: "the share of annotators who would give a text each label", Blocks: []string{ClassBlock}, Levels: true, Nominal: true}
}

// Scale takes the ratings for indices into so many labels or, given none, for labels themselves.
func (categorical) Scale(j Judgements, items []int, labels int) (Scale, error) {
	counts := map[float64]float64{}
	for _, i := range items {
		j.EachRating(i, func(y, weight float64) { counts[y] += weight })
	}
	if len(counts) < 2 || labels == 0 && len(counts) > MaxLevels {
		return Scale{}, fault.Badf("--likelihood categorical needs two labels or more, and at most %d that are plain numbers; the ratings have %d", MaxLevels, len(counts))
	}
	for l := range labels {
		counts[float64(l)] += 0
	}
	s := Scale{Std: 1, Levels: slices.Sorted(maps.Keys(counts))}
	for _, level := range s.Levels {
		s.Shares = append(s.Shares, counts[level]+0.5) // which keeps an unused one possible
	}
	floats.Scale(1/floats.Sum(s.Shares), s.Shares)
	return s, nil
}

func (categorical) Outputs(c *Constants) []Output {
	return []Output{{Name: ClassBlock, Rows: len(c.Levels)}, {Name: AmongBlock, Rows: 1, Optional: true}}
}

func impurity(shares []float64) float64 { return max(1e-9, 1-floats.Dot(shares, shares)) }

func (categorical) Forecast(h *Head, out []float64) Forecast {
	shares := out[:len(h.Levels)]
	softmax(shares, shares)
	all := impurity(shares)
	among := all * math.Exp(min(0, out[len(shares)]))
	return Forecast{Variance: all * all, Disagreement: among * among, Shares: shares}
}

func (categorical) Measures(s Scale) Measures {
	logLoss := func(f Forecast, ratings []float64) float64 { return LogLoss(f.Shares, LevelCounts(s.Levels, ratings)) }
	return Measures{NLL: logLoss, LogLoss: logLoss}
}

// Discord is the share of the pairs of two or more labels that differ.
func Discord(labels []float64) float64 {
	counts, alike, n := map[float64]float64{}, 0.0, float64(len(labels))
	for _, label := range labels {
		alike, counts[label] = alike+counts[label], counts[label]+1
	}
	return 1 - 2*alike/(n*(n-1))
}

// classLoss is the cross-entropy of the shares and, as a second term, the
// Poisson deviance of the discord among each item's labels.
type classLoss struct {
	Scale
	levelCounts
	// ratings, discord and freedom, which is n-1, are by item.
	ratings, discord, freedom []float64
}

func (categorical) Pooled(j Judgements, s Setting) Pooled {
	n := j.Len()
	c := &classLoss{s.Scale, newLevelCounts(j, s.Scale), make([]float64, n), make([]float64, n), make([]float64, n)}
	for i := range n {
		var labels []float64
		j.EachRating(i, func(y, weight float64) {
			c.ratings[i], labels = c.ratings[i]+weight, append(labels, y)
		})
		if len(labels) > 1 {
			c.discord[i], c.freedom[i] = Discord(labels), float64(len(labels)-1)
		}
	}
	return c
}

func (c *classLoss) Layout() Layout {
	return Layout{Rows: 1, Term: append(make([]int, len(c.Levels)), 1), Convex: len(c.Levels)}
}

func (c *classLoss) Len() int { return len(c.ratings) }

func (*classLoss) Item(example, _ int) int { return example }

func (c *classLoss) Weight(example int) float64 { return c.ratings[example] }

func (c *classLoss) Start(outputs Linear) {
	for l, share := range c.Shares {
		outputs.Bias[l] = float32(math.Log(share))
	}
	outputs.Bias[len(c.Shares)] = 0
}

func (c *classLoss) Loss(example int, out, grad, terms []float64, per Per) {
	among := len(c.Levels)
	if grad[among] = 0; c.freedom[example] > 0 {
		softmax(grad[:among], out[:among])
		logPart, inner := soften(out[among])
		expected, weight := impurity(grad[:among])*math.Exp(logPart), per.Rating*c.freedom[example]
		terms[1] += weight * (expected - c.discord[example]*logPart)
		grad[among] = weight * (expected - c.discord[example]) * inner
	}
	terms[0] += crossEntropy(c.countsOf(example), out[:among], grad[:among], per.Rating)
}

// Calibrate refits the logits, as far as the evidence goes, and then regresses
// the discord on their impurity.
func (c *classLoss) Calibrate(to Calibration, held calibrate.Held, _ calibrate.Affine) Calibration {
	raw, labels, departures := held.Raw, len(c.Levels), c.calibrateLogits(held, 0)
	rows := c.logits(departures, c.trust(held, over(departures, raw), held.Ensembles.Count))
	to = to.With(ClassBlock, rows...)

	fit := stats.Regression{Family: stats.Poisson}
	var repeated [][]float64
	for i, logits := range over(rows, raw) {
		if c.freedom[i] > 0 {
			softmax(logits, logits)
			fit.Y, fit.Weight = append(fit.Y, c.discord[i]/impurity(logits)+calibrate.LeastVariance), append(fit.Weight, c.freedom[i]*impurity(logits))
			fit.Cluster, repeated = append(fit.Cluster, held.Prompts[i]), append(repeated, raw[i])
		}
	}
	if len(repeated) < min(10, (len(raw)+1)/2) {
		return to
	}
	among, _ := calibrate.Stack(fit, repeated, []calibrate.Affine{calibrate.Average(held.Ensembles.Pick(labels))}, nil)
	return to.With(AmongBlock, among)
}

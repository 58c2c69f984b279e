package eval

import (
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"pluralrm/annotators/agreement"
	"pluralrm/internal/head"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

func noFlags(predictions []model.Prediction, reason string) model.FlagQuality {
	none := agreement.Undefined(reason)
	return model.FlagQuality{
		Share: share(predictions, func(p model.Prediction) bool { return p.Contested }),
		AUROC: none, Precision: none, Chance: none, MeanOnlyAUROC: none, MeanOnlyPrecision: none,
	}
}

// repeated holds the items with two ratings or more, and their variances.
type repeated struct {
	observed, predicted, means, flagged []float64
	prompts                             []int
}

func (r *rated) repeated() (v repeated) {
	for i, y := range r.moments {
		if p := &r.predictions[i]; y.N > 1 {
			observed, predicted := y.Variance(), p.Disagreement*p.Disagreement
			if p.Label != "" {
				observed, predicted = head.Discord(r.set.Scores(i)), p.Disagreement
			}
			// Rounding makes equal variances equal, whatever the ratings' order.
			v.observed = append(v.observed, float64(float32(observed)))
			v.predicted, v.means = append(v.predicted, predicted), append(v.means, p.Mean)
			v.flagged, v.prompts = append(v.flagged, stats.Indicator(p.Contested)), append(v.prompts, r.prompts[i])
		}
	}
	return v
}

const allAlike = "every item has the same observed variance"

// flags measures Disagreement and Contested.
func (r *rated) flags() (ratio model.Figure, f model.FlagQuality) {
	v := r.repeated()
	observed, predicted, means, flagged, prompts := v.observed, v.predicted, v.means, v.flagged, v.prompts
	if len(observed) == 0 {
		const reason = "no item has two ratings"
		return agreement.Undefined(reason), noFlags(r.predictions, reason)
	}
	ratio = agreement.Estimate(stats.Ratio(predicted, observed), prompts, "annotators never disagree")
	f = noFlags(r.predictions, allAlike)
	if slices.Min(observed) == slices.Max(observed) {
		return ratio, f
	}

	ties, n := stats.Ties(observed), len(observed)
	measure := func(scores, flagged []float64) (auroc, precision model.Figure) {
		top := newQuarter(ties, n)
		precision = agreement.AtLeastWilson(agreement.Estimate(top.precision(flagged), prompts, "nothing was flagged"), floats.Sum(flagged))
		return agreement.Estimate(top.auroc(scores), prompts, allAlike), precision
	}
	var beside sync.WaitGroup
	beside.Go(func() { f.AUROC, f.Precision = measure(predicted, flagged) })
	f.Chance = plain(newQuarter(ties, n).precision(slices.Repeat([]float64{1}, n)).Of(n))

	byMean := parabola(means, observed)
	flaggedByMean := make([]float64, n)
	for _, i := range stats.Order(byMean)[n-int(floats.Sum(flagged)):] {
		flaggedByMean[i] = 1
	}
	f.MeanOnlyAUROC, f.MeanOnlyPrecision = measure(byMean, flaggedByMean)
	beside.Wait()
	if slices.Min(byMean) == slices.Max(byMean) {
		f.MeanOnlyPrecision = f.Chance
	}
	return ratio, f
}

// A quarter marks the highest quarter of some values.
type quarter struct {
	ties [][]int
	top  []bool
}

func newQuarter(ties [][]int, n int) quarter { return quarter{ties, make([]bool, n)} }

// cut marks the values above the 75th percentile. Those that tie with it join them
// if that comes nearer to a quarter, by ratio, and leaves some out. A resample is
// cut anew, since on a short scale another sample may be cut at another level.
func (q quarter) cut(weight []float64) {
	n, below := floats.Sum(weight), 0.0
	at := 0.75 * (n - 1)
	for _, tie := range q.ties {
		tied := 0.0
		for _, i := range tie {
			tied += weight[i]
		}
		above := n - below - tied
		top := below > at || below > 0 && below+tied-1 >= at && above*(above+tied) < n*n/16
		for _, i := range tie {
			q.top[i] = top
		}
		below += tied
	}
}

// auroc is that of scores for finding the quarter.
func (q quarter) auroc(scores []float64) stats.Statistic {
	auroc := stats.AUROC(scores, q.top)
	return func(weight []float64) float64 {
		q.cut(weight)
		return auroc(weight)
	}
}

// precision is the share of the flagged that lie in the quarter.
func (q quarter) precision(flagged []float64) stats.Statistic {
	return func(weight []float64) (hits float64) {
		q.cut(weight)
		for i, top := range q.top {
			hits += weight[i] * flagged[i] * stats.Indicator(top)
		}
		return hits / floats.Dot(weight, flagged)
	}
}

// parabola returns the least-squares fit of y by a quadratic in x, or zeros where x does not vary.
func parabola(x, y []float64) []float64 {
	centre, scale := stat.PopMeanStdDev(x, nil)
	if len(x) < 3 || slices.Min(x) == slices.Max(x) || math.IsInf(scale, 0) {
		return make([]float64, len(x))
	}
	powers := func(v float64) []float64 {
		z := (v - centre) / scale
		return []float64{1, z, z * z}
	}
	ridge := stats.NewRidge(3)
	for i, v := range x {
		ridge.Add(powers(v), y[i], 1/float64(len(x)))
	}
	slopes := ridge.Solve(1e-9).Slopes // the penalty settles a fit to two distinct x
	return seq.Map(x, func(v float64) float64 { return floats.Dot(slopes, powers(v)) })
}

package explain

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"pluralrm/annotators/agreement"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
)

// excess tests sets of items for more disagreement than their means imply.
type excess struct {
	prompts []int
	// variance is each item's, and beyond how much of it is not implied. Both are
	// NaN where unknown. Standard is beyond in units of its spread at that mean.
	variance, beyond, standard []float64
	// alike is the correlation of standard within a prompt.
	alike, skewness float64
}

// observedVariance returns each item's mean and variance, the latter without its
// raters' offsets, and the part of it that each rating makes.
func observedVariance(p *agreement.Panel) (means, variance, parts []float64) {
	parts = p.With(floats.SubTo(make([]float64, len(p.Scores)), p.Scores, p.PersonOffsets())).Centred()
	means, variance = make([]float64, p.Items()), slices.Repeat([]float64{math.NaN()}, p.Items())
	for i := range means {
		own, n := parts[p.Starts[i]:p.Starts[i+1]], float64(p.Starts[i+1]-p.Starts[i])
		if n > 1 {
			floats.Mul(own, own)
			floats.Scale(n/(n-1), own)
			means[i], variance[i] = floats.Sum(p.Scores[p.Starts[i]:p.Starts[i+1]])/n, floats.Sum(own)/n
		}
	}
	return means, variance, parts
}

// newExcess sets each variance against the curve of variance by mean.
func newExcess(prompts []int, means, variance []float64) *excess {
	e := &excess{prompts: prompts, variance: variance, beyond: make([]float64, len(means)), standard: make([]float64, len(means))}
	c, typical := fitCurve(means, variance), 0.0
	for _, p := range c {
		typical += p.spread / float64(len(c))
	}
	for i, mean := range means {
		implied, spread := c.at(mean)
		// Where the mean leaves the variance no room, rounding must not pass for a finding.
		e.beyond[i], e.standard[i] = variance[i]-implied, max(spread, typical/3, 1e-3*math.Abs(implied), 1e-100)
	}
	return e
}

// allowForRaters takes from each item what its raters add to the other items that
// they rated, or a term would be blamed for the erratic people who met it.
func (e *excess) allowForRaters(p *agreement.Panel, parts []float64) {
	const prior = 20 // ratings
	totals := make([]struct{ sum, n float64 }, len(p.Group))
	each := func(f func(item int, person int32, part float64)) {
		for i, variance := range e.variance {
			for j := p.Starts[i]; j < p.Starts[i+1] && !math.IsNaN(variance); j++ {
				f(i, p.Person[j], parts[j]-variance+e.beyond[i])
			}
		}
	}
	each(func(_ int, person int32, part float64) {
		totals[person].sum, totals[person].n = totals[person].sum+part, totals[person].n+1
	})
	usual := make([]float64, len(e.beyond))
	each(func(i int, person int32, part float64) {
		usual[i] += (totals[person].sum - part) / (totals[person].n - 1 + prior) / float64(p.Starts[i+1]-p.Starts[i])
	})
	floats.Sub(e.beyond, usual)
}

// finish standardises the excess, and centres it within each stratum: common
// words would otherwise stand in for a language, or for long texts.
func (e *excess) finish(order []int, strata ...[]int) {
	const most = 4 // standard deviations that one item may count for
	known := slices.DeleteFunc(slices.Clone(order), func(i int) bool { return math.IsNaN(e.beyond[i]) })
	for i, beyond := range e.beyond {
		e.standard[i] = max(-most, min(most, beyond/e.standard[i]))
	}
	if len(known) == 0 {
		return
	}
	for _, stratum := range strata {
		for _, values := range [][]float64{e.standard, e.beyond} {
			means := make([]stats.Moments, slices.Max(stratum)+1)
			for _, i := range known {
				means[stratum[i]].Add(values[i], 1)
			}
			for _, i := range known {
				if m := means[stratum[i]]; m.N >= fewestInPiece {
					values[i] -= m.Mean
				}
			}
		}
	}
	z := seq.Pick(e.standard, known)
	mean, deviation := stat.PopMeanStdDev(z, nil)
	var products, pairs, sum, n float64
	for k, i := range known {
		if k > 0 && e.prompts[i] != e.prompts[known[k-1]] {
			sum, n = 0, 0
		}
		e.standard[i] = (e.standard[i] - mean) / max(deviation, 0.5)
		products, pairs, sum, n = products+sum*e.standard[i], pairs+n, sum+e.standard[i], n+1
	}
	e.alike, e.skewness = max(0, min(1, products/max(1, pairs))), stat.Skew(z, nil)
}

// test counts each prompt once, and allows for the skew of variances.
func (e *excess) test(items []int32) (f Finding) {
	var scores stats.Moments
	var variance, beyond float64
	best := math.Inf(-1)
	eachPrompt(items, e.prompts, func(items []int32) {
		var z, v, b, n float64
		for _, i := range items {
			if math.IsNaN(e.standard[i]) {
				continue
			}
			z, v, b, n = z+e.standard[i], v+e.variance[i], b+e.beyond[i], n+1
			if e.beyond[i] > best {
				best, f.Example = e.beyond[i], int(i)
			}
		}
		if n > 0 {
			scores.Add(z/math.Sqrt(n*(1+(n-1)*e.alike)), 1)
			f.Items, variance, beyond = f.Items+int(n), variance+v/n, beyond+b/n
		}
	})
	f.Kind, f.Prompts, f.P = KindDisagreement, int(scores.N), math.NaN()
	if f.Prompts >= fewestPrompts {
		root := math.Sqrt(scores.N)
		f.Effect = math.Sqrt(variance/scores.N) - math.Sqrt(max(0, variance-beyond)/scores.N)
		f.P = stats.NormalCDF(-stats.Unskew(scores.Mean*root/math.Sqrt(moderate(1, scores.Variance(), scores.N)), e.skewness/root))
	}
	return f
}

// moderate returns the usual variance, drawn toward some prompts' own if that is
// larger, so that a few extreme items cannot make a finding.
func moderate(usual, own, prompts float64) float64 {
	const prior = 10 // prompts
	return usual + max(0, own-usual)*prompts/(prompts+prior)
}

// eachPrompt calls f with each run of items that share a prompt.
func eachPrompt(items []int32, prompts []int, f func(items []int32)) {
	for run := range seq.Runs(items, func(i int32) int { return prompts[i] }) {
		f(run)
	}
}

package train

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/optimize"
	"gonum.org/v1/gonum/stat"

	"pluralrm/internal/agreement"
	"pluralrm/internal/head"
	"pluralrm/internal/stats"
)

// An affine is a linear function of the network's raw outputs. Being linear, it
// folds into the output layers, and the checkpoint stays three plain layers.
type affine struct {
	slopes []float64
	bias   float64
}

// pick is the affine that passes output k of n through.
func pick(k, n int) affine {
	a := affine{slopes: make([]float64, n)}
	a.slopes[k] = 1
	return a
}

// combine returns bias plus the weighted sum of the parts.
func combine(bias float64, weights []float64, parts ...affine) affine {
	sum := affine{bias: bias}
	for j, part := range parts {
		sum.slopes = append(sum.slopes, make([]float64, max(0, len(part.slopes)-len(sum.slopes)))...)
		floats.AddScaled(sum.slopes[:len(part.slopes)], weights[j], part.slopes)
		sum.bias += weights[j] * part.bias
	}
	return sum
}

func (a affine) at(raw []float64) float64 { return a.bias + floats.Dot(a.slopes, raw[:len(a.slopes)]) }

func (a affine) over(raw [][]float64) []float64 {
	values := make([]float64, len(raw))
	for i, row := range raw {
		values[i] = a.at(row)
	}
	return values
}

// A calibration maps raw outputs to the head's, in the units that the network
// works in. It is fitted on held-out predictions, where errors are their true size.
type calibration struct {
	mean, logVar    affine
	logDisagreement *affine
	curvature       float64
	logits          []affine
	groupCalibration
}

// leastVariance keeps the variances of unanimous ratings finite, in standard units.
const leastVariance = 1e-6

func (r *run) calibrate(held *examples, raw [][]float64) calibration {
	n := held.Layout().Outputs()
	c := calibration{mean: pick(head.OutMean, n), logVar: pick(head.OutLogVar, n)}
	prompts := agreement.Prompts(held.set)
	if r.split.byItem {
		prompts = stats.Clusters(len(prompts), func(i int) int { return i })
	}
	if r.plain {
		return c
	}
	switch likelihood := held.Likelihood.(type) {
	case head.Gaussian:
		c.fitGaussian(likelihood.Targets, raw, prompts)
	case head.Ordinal:
		c.fitGaussian(likelihood.Targets, raw, prompts)
		c.fitOrdinal(likelihood, raw)
	case head.Comparison:
		c.fitComparison(likelihood.Pairs, held.list, raw, prompts)
	}
	return c
}

func (c *calibration) fitGaussian(targets []head.Target, raw [][]float64, prompts []int) {
	n := len(raw[0])
	rawMean, rawLogVar, rawSpread := c.mean, c.logVar, pick(head.OutLogDisagreement, n)
	rising := func(a affine, rows [][]float64) stats.Predictor {
		return stats.Predictor{Values: a.over(rows), Rising: true}
	}

	all := stats.Regression{Family: stats.Squares, Cluster: prompts}
	for _, t := range targets {
		all.Y, all.Weight = append(all.Y, t.Mean), append(all.Weight, t.N)
	}
	bias, slopes := all.Fit(rising(rawMean, raw))
	c.mean = combine(bias, slopes, rawMean)
	means := c.mean.over(raw)

	all.Family = stats.Gamma
	for i, t := range targets {
		all.Y[i] = t.Error(means[i])/t.N + leastVariance
	}
	bias, slopes = all.Fit(rising(rawLogVar, raw), rising(rawSpread, raw), stats.Predictor{Values: means})
	c.logVar = combine(bias, slopes, rawLogVar, rawSpread, c.mean)

	repeated := stats.Regression{Family: stats.Poisson}
	var rows [][]float64
	var squares []float64
	for i, t := range targets {
		if t.Freedom > 0 {
			repeated.Y, repeated.Weight = append(repeated.Y, t.Spread+leastVariance), append(repeated.Weight, t.Freedom)
			repeated.Cluster, rows = append(repeated.Cluster, prompts[i]), append(rows, raw[i])
			squares = append(squares, min(means[i]*means[i], head.CurvatureReach*head.CurvatureReach))
		}
	}
	if len(rows) < min(10, (len(raw)+1)/2) {
		return
	}
	bias, slopes = repeated.Fit(rising(rawSpread, rows), rising(rawLogVar, rows), stats.Predictor{Values: c.mean.over(rows)}, stats.Predictor{Values: squares})
	spread := combine(bias, slopes, rawSpread, rawLogVar, c.mean)
	c.logDisagreement, c.curvature = &spread, slopes[3]

	// Disagreement is capped at std, so raise it until the total is right after the cap.
	ceilings, fits, want := c.logVar.over(rows), spread.over(rows), floats.Sum(repeated.Y)
	floats.AddScaled(fits, c.curvature, squares)
	shift := 0.0
	for range 8 {
		got := 0.0
		for i, fit := range fits {
			got += math.Exp(min(fit+shift, ceilings[i]))
		}
		shift = max(-1, min(0.3, shift+math.Log(want/got)))
	}
	spread.bias += shift
}

// fitOrdinal refits the logits on the raw ones and on the Gaussian outputs:
//
//	logit[l] = a[l] + b[l]*mean + c[l]*log_disagreement + t*raw[l]
func (c *calibration) fitOrdinal(o head.Ordinal, raw [][]float64) {
	levels, n := o.Levels, len(raw[0])
	sides := []affine{{bias: 1}, c.mean, c.logVar}
	if c.logDisagreement != nil {
		sides[2] = *c.logDisagreement
	}
	columns := make([][]float64, len(sides))
	for j := range sides {
		if j > 0 {
			sides[j].bias -= stat.Mean(sides[j].over(raw), nil)
		}
		columns[j] = sides[j].over(raw)
	}
	ratings := 0.0
	for _, t := range o.Targets {
		ratings += t.N
	}
	// The prior is worth a few items: it matters only where data is scarce.
	ridge := []float64{0.01, 1, 4, 1} // for a, b, c and t
	logits, slope := make([]float64, levels), make([]float64, levels)
	best := minimise(make([]float64, len(sides)*levels+1), func(p, grad []float64) (loss float64) {
		clear(grad)
		t := len(p) - 1
		for i, row := range raw {
			floats.ScaleTo(logits, p[t], row[head.OutLogits:])
			for j, column := range columns {
				floats.AddScaled(logits, column[i], p[j*levels:][:levels])
			}
			loss += head.CrossEntropy(o.CountsOf(i), logits, slope, 1/ratings)
			for j, column := range columns {
				floats.AddScaled(grad[j*levels:][:levels], column[i], slope)
			}
			grad[t] += floats.Dot(slope, row[head.OutLogits:])
		}
		for k, v := range p {
			penalty := ridge[k/levels] / float64(len(raw))
			loss, grad[k] = loss+penalty*v*v/2, grad[k]+penalty*v
		}
		return loss
	})
	for l := range levels {
		weights := []float64{best[l], best[levels+l], best[2*levels+l], max(0, best[len(best)-1])}
		c.logits = append(c.logits, combine(0, weights, append(slices.Clone(sides), pick(head.OutLogits+l, n))...))
	}
}

// fitComparison scales the means and the log-variances to fit the held-out
// votes, and then fixes what votes leave open: over the held-out items both
// average zero, so that the unit is a typical item's standard deviation.
func (c *calibration) fitComparison(pairs []head.Pair, list []int, raw [][]float64, prompts []int) {
	for _, a := range []*affine{&c.mean, &c.logVar} {
		a.bias -= stat.Mean(a.over(raw), nil)
	}
	means, logVars := c.mean.over(raw), c.logVar.over(raw)
	losses := func(meanSlope, varSlope float64, grad []float64) []float64 {
		clear(grad)
		byPrompt := make([]float64, len(raw))
		for _, e := range list {
			p := pairs[e]
			varA, varB := math.Exp(varSlope*logVars[p.A]), math.Exp(varSlope*logVars[p.B])
			lead := (means[p.A] - means[p.B]) / math.Sqrt(varA+varB)
			loss, slope := p.NLL(meanSlope * lead)
			byPrompt[prompts[p.A]] += loss / float64(len(list))
			grad[0] += slope * lead / float64(len(list))
		}
		return byPrompt
	}
	var meanSlope, varSlope float64
	var even []float64
	least := math.Inf(1)
	for _, candidate := range []float64{0, 0.25, 0.5, 0.75, 1, 1.5, 2} {
		slope := max(0, minimise([]float64{1}, func(p, grad []float64) float64 {
			loss, ridge := floats.Sum(losses(p[0], candidate, grad)), 0.1/float64(len(list))
			grad[0] += ridge * p[0]
			return loss + ridge*p[0]*p[0]/2
		})[0])
		byPrompt := losses(slope, candidate, []float64{0})
		if candidate == 0 {
			even = slices.Clone(byPrompt)
		}
		// Unequal variances must beat equal ones by a standard error.
		floats.Sub(byPrompt, even)
		if bound := floats.Sum(byPrompt) + floats.Norm(byPrompt, 2); bound < least {
			least, meanSlope, varSlope = bound, slope, candidate
		}
	}
	c.mean, c.logVar = combine(0, []float64{meanSlope}, c.mean), combine(0, []float64{varSlope}, c.logVar)
}

// minimise runs L-BFGS on a smooth convex f, which also sets its gradient.
func minimise(start []float64, f func(p, grad []float64) float64) []float64 {
	var at []float64
	var value float64
	gradient := make([]float64, len(start))
	evaluate := func(p []float64) {
		if !slices.Equal(at, p) {
			at, value = append(at[:0], p...), f(p, gradient)
		}
	}
	// A line search that can gain no more ends in an error, with the best point found.
	result, _ := optimize.Minimize(optimize.Problem{
		Func: func(p []float64) float64 { evaluate(p); return value },
		Grad: func(grad, p []float64) { evaluate(p); copy(grad, gradient) },
	}, start, &optimize.Settings{GradientThreshold: 1e-6, MajorIterations: 200}, &optimize.LBFGS{})
	if result == nil || math.IsInf(result.F, 0) || floats.HasNaN(result.X) {
		return start
	}
	return result.X
}

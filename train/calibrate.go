package train

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/optimize"
	"gonum.org/v1/gonum/stat"

	"pluralrm/internal/base/stats"
	"pluralrm/internal/head"
	"pluralrm/internal/panel/agreement"
)

// An affine is a linear function of the network's raw outputs. Being linear, it
// folds into the output layers, and the checkpoint stays three plain layers.
type affine struct {
	slopes []float64
	bias   float64
}

// pick is the affine that passes output k through.
func pick(k int) affine { return affine{slopes: append(make([]float64, k), 1)} }

// towers locates the raw outputs of some towers, which lie one after another.
type towers struct{ first, count, width int }

// pick returns each tower's output k.
func (t towers) pick(k int) []affine {
	picks := make([]affine, t.count)
	for j := range picks {
		picks[j] = pick(t.first + j*t.width + k)
	}
	return picks
}

// centred returns the parts, each less its mean over the rows.
func centred(raw [][]float64, parts ...affine) []affine {
	parts = slices.Clone(parts)
	for j := range parts {
		parts[j].bias -= stat.Mean(parts[j].over(raw), nil)
	}
	return parts
}

// rising returns the parts' values on the rows, as predictors that cannot count against.
func rising(raw [][]float64, parts []affine) []stats.Predictor {
	predictors := make([]stats.Predictor, len(parts))
	for j, part := range parts {
		predictors[j] = stats.Predictor{Values: part.over(raw), Rising: true}
	}
	return predictors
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

func average(parts []affine) affine {
	return combine(0, slices.Repeat([]float64{1 / float64(len(parts))}, len(parts)), parts...)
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
	towers          towers
	mean, logVar    affine
	logDisagreement *affine
	curvature       float64
	logits          []affine
	groupCalibration
}

// leastVariance keeps the variances of unanimous ratings finite, in standard units.
const leastVariance = 1e-6

func (r *run) calibrate(ctx context.Context, pooled towers, held *examples) error {
	c := &r.calibration
	c.mean, c.logVar, c.towers = pick(head.OutMean), pick(head.OutLogVar), pooled
	if r.plain {
		return nil
	}
	if votes, ok := held.Likelihood.(head.Comparison); ok {
		c.fitComparison(votes.Pairs, held.list, r.raw, r.heldPrompts())
		return nil
	}
	square := average(towers{len(r.readouts), pooled.count, 1}.pick(0))
	if err := r.readSquares(ctx); err != nil {
		return err
	}
	switch likelihood := held.Likelihood.(type) {
	case head.Gaussian:
		c.fitGaussian(likelihood.Targets, r.raw, r.heldPrompts(), square)
	case head.Ordinal:
		c.fitGaussian(likelihood.Targets, r.raw, r.heldPrompts(), square)
		c.fitOrdinal(likelihood, r.raw)
	}
	return nil
}

// heldPrompts numbers the units in which items were held out.
func (r *run) heldPrompts() []int {
	if r.split.byItem {
		return stats.Clusters(r.split.held.Len(), func(i int) int { return i })
	}
	return agreement.Prompts(r.split.held)
}

func (c *calibration) fitGaussian(targets []head.Target, raw [][]float64, prompts []int, square affine) {
	all := stats.Regression{Family: stats.Squares, Cluster: prompts}
	for _, t := range targets {
		all.Y, all.Weight = append(all.Y, t.Mean), append(all.Weight, t.N)
	}
	// The square of a mean that may be chance is noise, and differs on new items.
	rawMeans := c.towers.pick(head.OutMean)
	if _, slopes := all.Fit(stats.Predictor{Values: average(rawMeans).over(raw), Rising: true, Doubt: 3}); slopes[0] == 0 {
		square = affine{}
	}
	c.mean, _ = stack(all, raw, rawMeans, []affine{square})
	means := c.mean.over(raw)

	all.Family = stats.Gamma
	for i, t := range targets {
		all.Y[i] = t.Error(means[i])/t.N + leastVariance
	}
	// Either output may be the better guide to either variance.
	rawLogVars := c.towers.pick(head.OutLogVar)
	if slices.ContainsFunc(targets, func(t head.Target) bool { return t.Freedom > 0 }) {
		rawLogVars = append(rawLogVars, c.towers.pick(head.OutLogDisagreement)...)
	}
	c.logVar, _ = stack(all, raw, rawLogVars, []affine{c.mean, square})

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
	spread, curvature := stack(repeated, rows, rawLogVars, []affine{c.mean}, squares)
	c.logDisagreement, c.curvature = &spread, curvature[0]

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

// stack fits a slope on the average of some rival estimates, and on any sides
// and columns, whose slopes it returns apart. Only on strong evidence does it
// favour one rival.
func stack(fit stats.Regression, raw [][]float64, rivals, sides []affine, columns ...[]float64) (affine, []float64) {
	parts := append([]affine{average(rivals)}, sides...)
	predictors := rising(raw, parts[:1])
	for _, side := range sides {
		predictors = append(predictors, stats.Predictor{Values: side.over(raw)})
	}
	for j := 1; j < len(rivals); j++ {
		// Rivals come in pairs of towers: set a second against its first, and a first against the very first.
		other := 0
		if j%2 == 1 {
			other = j - 1
		}
		lead := combine(0, []float64{1, -1}, rivals[j], rivals[other])
		parts, predictors = append(parts, lead), append(predictors, stats.Predictor{Values: lead.over(raw), Doubt: 2})
	}
	for _, column := range columns {
		predictors = append(predictors, stats.Predictor{Values: column})
	}
	bias, slopes := fit.Fit(predictors...)
	return combine(bias, slopes, parts...), slopes[len(parts):]
}

// fitOrdinal refits the logits on the Gaussian outputs and each tower's raw logits:
//
//	logit[l] = a[l] + b[l]*mean + c[l]*log_disagreement + sum of t*raw[l]
func (c *calibration) fitOrdinal(o head.Ordinal, raw [][]float64) {
	levels := o.Levels
	sides := append([]affine{{bias: 1}}, centred(raw, c.mean, or(c.logDisagreement, c.logVar))...)
	columns := rising(raw, sides)
	ratings := 0.0
	for _, t := range o.Targets {
		ratings += t.N
	}
	// The prior is worth a few items: it matters only where data is scarce.
	ridge := []float64{0.01, 1, 4, 1} // for a, b, c and t
	logits, slope, t := make([]float64, levels), make([]float64, levels), len(sides)*levels
	best := minimise(make([]float64, t+c.towers.count), func(p, grad []float64) (loss float64) {
		clear(grad)
		for i, row := range raw {
			rawLogits := func(tower int) []float64 { return row[tower*c.towers.width+head.OutLogits:][:levels] }
			clear(logits)
			for j, column := range columns {
				floats.AddScaled(logits, column.Values[i], p[j*levels:][:levels])
			}
			for tower, weight := range p[t:] {
				floats.AddScaled(logits, weight, rawLogits(tower))
			}
			loss += head.CrossEntropy(o.CountsOf(i), logits, slope, 1/ratings)
			for j, column := range columns {
				floats.AddScaled(grad[j*levels:][:levels], column.Values[i], slope)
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
	for l := range levels {
		weights := append([]float64{best[l], best[levels+l], best[2*levels+l]}, best[t:]...)
		c.logits = append(c.logits, combine(0, weights, slices.Concat(sides, c.towers.pick(head.OutLogits+l))...))
	}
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

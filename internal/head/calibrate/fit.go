package calibrate

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/optimize"

	"pluralrm/internal/stats"
)

// LeastVariance keeps the variances of unanimous ratings finite, in standard units.
const LeastVariance = 1e-6

// KeepPositive raises variances in standard units above zero. If all are zero,
// one rating in so many might still have differed by a unit.
func KeepPositive(variances, weights []float64) {
	least := LeastVariance
	if slices.Max(variances) < LeastVariance {
		least = max(least, 1/(1+floats.Sum(weights)))
	}
	floats.AddConst(least, variances)
}

// Held is what a calibration is fitted on.
type Held struct {
	// Raw has each item's raw outputs, from the fold model that never saw it, and
	// Prompts numbers the units in which items were held out.
	Raw     [][]float64
	Prompts []int
	// Examples lists the objective's examples that were held out.
	Examples []int
	// Ensembles are those that were trained on the objective.
	Ensembles Ensembles
}

// Stack blends rival estimates of one quantity, which come in pairs of ensembles.
// It regresses on their average, so they count alike unless a difference between
// two of them is three standard errors clear. Sides are further predictors.
// So are columns, which are not linear in the outputs: their slopes come apart.
func Stack(fit stats.Regression, raw [][]float64, rivals, sides []Affine, columns ...[]float64) (Affine, []float64) {
	parts := append([]Affine{Average(rivals)}, sides...)
	predictors := []stats.Predictor{{Values: parts[0].Over(raw), Rising: true}}
	for _, side := range sides {
		predictors = append(predictors, stats.Predictor{Values: side.Over(raw)})
	}
	for j := 1; j < len(rivals); j++ {
		// The second of a pair is set against its first, and a first against the very first.
		other := 0
		if j%2 == 1 {
			other = j - 1
		}
		lead := Combine(0, []float64{1, -1}, rivals[j], rivals[other])
		parts, predictors = append(parts, lead), append(predictors, stats.Predictor{Values: lead.Over(raw), Doubt: 2})
	}
	for _, column := range columns {
		predictors = append(predictors, stats.Predictor{Values: column})
	}
	bias, slopes := fit.Fit(predictors...)
	return Combine(bias, slopes, parts...), slopes[len(parts):]
}

// Minimise runs L-BFGS on a smooth convex f, which also sets its gradient.
func Minimise(start []float64, f func(p, grad []float64) float64) []float64 {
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

// WeighEnsembles returns the weights, from zero up, that minimise the sum of the
// losses, and the losses there. It searches over the weights' square roots.
func WeighEnsembles(held Held, losses func(roots, grad []float64) []float64) (weights, byPrompt []float64) {
	count, ridge := held.Ensembles.Count, 0.5/float64(len(held.Examples))
	// The search's first step has a length of one. From a lone root of one it would
	// land on zero, where every gradient by a root vanishes.
	roots := Minimise(slices.Repeat([]float64{min(0.75, 1/float64(count))}, count), func(p, grad []float64) float64 {
		loss := floats.Sum(losses(p, grad))
		floats.AddScaled(grad, 2*ridge, p)
		return loss + ridge*floats.Dot(p, p)
	})
	return floats.MulTo(make([]float64, count), roots, roots), losses(roots, make([]float64, count))
}

// A Miss is one group's squared error per rating on an item, over the pooled variance.
type Miss struct {
	Group, Prompt  int
	Ratio, Ratings float64
	// Explained is the share of the pooled variance that lies between groups.
	Explained float64
}

// GroupVariances fits log(Ratio) = logVar[Group] + narrowing * Explained.
func GroupVariances(misses []Miss, groups int) (logVar []float64, narrowing float64) {
	fit := stats.Regression{Family: stats.Gamma}
	var explained, squares []float64
	for _, m := range misses {
		fit.Y, fit.Weight, fit.Cluster = append(fit.Y, m.Ratio+LeastVariance), append(fit.Weight, m.Ratings), append(fit.Cluster, m.Prompt)
		explained, squares = append(explained, -m.Explained), append(squares, m.Ratings*m.Ratio)
	}
	bias, slopes := fit.Fit(stats.Predictor{Values: explained, Rising: true})

	excess := make([]stats.Moments, groups)
	noise := 0.0 // of one rating's ratio
	for j, m := range misses {
		e := fit.Y[j]*math.Exp(-bias-slopes[0]*explained[j]) - 1
		excess[m.Group].Add(e, m.Ratings)
		noise += m.Ratings * e * e / float64(len(misses))
	}
	estimates, variances := make([]float64, groups), make([]float64, groups)
	for g, e := range excess {
		estimates[g], variances[g] = e.Mean, (noise+LeastVariance)/max(e.N, 1e-6)
	}
	prior := stats.PriorVariance(estimates, variances)
	// A group may have missed the rare large errors by chance, and so may all.
	carriers, ratings := stats.EffectiveSize(squares), floats.Sum(fit.Weight)
	bias = max(bias, math.Log(stats.LeastShare(carriers)))
	for g, e := range estimates {
		least := stats.LeastShare(carriers * excess[g].N / ratings)
		logVar = append(logVar, bias+math.Log(max(least, 1+e/(variances[g]+prior)*prior)))
	}
	return logVar, -slopes[0]
}

package stats

import (
	"math"
	"slices"

	"pluralrm/internal/seq"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
)

// A Family is the link and the loss of a regression.
type Family int

// The families. The last two predict exp(fit), for targets from zero up.
const (
	Squares Family = iota
	Poisson        // matches the targets' total
	Gamma          // the Gaussian NLL of a variance, for squared errors as targets
)

// at returns an observation's loss at a linear fit, its derivative, and the
// expectation of its second derivative.
func (f Family) at(fit, y float64) (loss, slope, curvature float64) {
	switch f {
	case Poisson:
		mean := math.Exp(fit)
		return mean - y*fit, mean - y, mean
	case Gamma:
		ratio := y * math.Exp(-fit)
		return fit + ratio, 1 - ratio, 1
	}
	return (fit - y) * (fit - y) / 2, fit - y, 1
}

// A Predictor is a column of a regression.
type Predictor struct {
	Values []float64
	// Rising forbids a negative slope.
	Rising bool
	// Doubt is how many standard errors beyond one the slope must be from zero.
	Doubt float64
}

// A Regression is a weighted fit of Y whose observations are independent only
// across clusters.
type Regression struct {
	Family    Family
	Y, Weight []float64
	Cluster   []int
}

// Fit keeps only as much of the predictors as the data supports. It drops, one
// at a time, those with a forbidden slope or one within a standard error of
// zero, and shrinks the rest by the positive-part James-Stein factor of their
// Wald statistic, and further where the data is thin. With no signal, the fit is
// a constant.
func (r Regression) Fit(predictors ...Predictor) (intercept float64, slopes []float64) {
	carriers := r.carriers()
	if r.Family != Squares { // draw the variances toward their mean, so that none is below what the data supports
		least, mean := LeastShare(carriers), stat.Mean(r.Y, r.Weight)
		r.Y = seq.Map(r.Y, func(y float64) float64 { return (1-least)*y + least*mean })
	}
	slopes = make([]float64, len(predictors))
	var kept []int
	var columns [][]float64
	centre, scale := make([]float64, len(predictors)), make([]float64, len(predictors))
	for j, p := range predictors {
		centre[j], scale[j] = stat.PopMeanStdDev(p.Values, r.Weight)
		if scale[j] > 1e-6*max(1, math.Abs(centre[j])) {
			column := slices.Clone(p.Values)
			floats.AddConst(-centre[j], column)
			floats.Scale(1/scale[j], column)
			kept, columns = append(kept, j), append(columns, column)
		}
	}
	chiSquared := 0.0
	for len(kept) > 0 && len(r.Y) > 2*len(kept)+2 {
		beta, covariance := r.solve(columns)
		weakest, least := 0, math.Inf(1)
		for k, j := range kept {
			t := beta[k] / math.Sqrt(covariance.At(k, k))
			if !predictors[j].Rising {
				t = math.Abs(t)
			}
			if t -= predictors[j].Doubt; math.IsNaN(t) || t < least {
				weakest, least = k, t
			}
		}
		if least > 1 {
			chiSquared = wald(beta, covariance)
			shrink := max(0, 1-float64(len(kept))/chiSquared)
			for k, j := range kept {
				slopes[j] = shrink * beta[k] / scale[j]
			}
			break
		}
		kept, columns = slices.Delete(kept, weakest, weakest+1), slices.Delete(columns, weakest, weakest+1)
	}
	fit := make([]float64, len(r.Y))
	for j, p := range predictors {
		if slopes[j] != 0 {
			floats.AddScaled(fit, slopes[j], p.Values)
		}
	}
	if chiSquared > 0 {
		// A fit that sets a few rare ratings apart leaves no residuals, and so fools the
		// sandwich. It does not fool the F statistic of its correlation with Y.
		correlation := stat.Correlation(fit, r.Y, r.Weight)
		explained := min(1, correlation*correlation)
		part := Trust(min(chiSquared, float64(len(fit))*explained/(1-explained)), carriers)
		floats.Scale(part, fit)
		floats.Scale(part, slopes)
	}
	return r.intercept(fit), slopes
}

// carriers counts the observations that carry Y's variance or, where Y is one, its total.
func (r Regression) carriers() float64 {
	mean := stat.Mean(r.Y, r.Weight)
	return EffectiveSize(seq.Of(len(r.Y), func(i int) float64 {
		if r.Family == Squares {
			return r.Weight[i] * (r.Y[i] - mean) * (r.Y[i] - mean)
		}
		return r.Weight[i] * r.Y[i]
	}))
}

// intercept returns the best constant to add to fit.
func (r Regression) intercept(fit []float64) float64 {
	var top, bottom float64
	for i, y := range r.Y {
		switch w := r.Weight[i]; r.Family {
		case Squares:
			top, bottom = top+w*(y-fit[i]), bottom+w
		case Poisson:
			top, bottom = top+w*y, bottom+w*math.Exp(fit[i])
		case Gamma:
			top, bottom = top+w*y*math.Exp(-fit[i]), bottom+w
		}
	}
	if r.Family == Squares {
		return top / bottom
	}
	return math.Log(top / bottom)
}

// solve minimises the loss by Fisher scoring with step halving. It returns the
// slopes and their cluster-robust covariance.
func (r Regression) solve(columns [][]float64) ([]float64, *mat.SymDense) {
	n, p := len(r.Y), len(columns)+1
	columns = append(slices.Clone(columns), slices.Repeat([]float64{1}, n))
	slope, curvature, work := make([]float64, n), make([]float64, n), make([]float64, n)
	evaluate := func(beta []float64) (total float64) {
		for i, fit := range combine(work, beta, columns) {
			l, s, c := r.Family.at(fit, r.Y[i])
			total, slope[i], curvature[i] = total+r.Weight[i]*l, r.Weight[i]*s, r.Weight[i]*c
		}
		return total
	}
	beta, next := make([]float64, p), make([]float64, p)
	beta[p-1] = r.intercept(work)
	var inverse mat.Dense
	for round, loss := 0, evaluate(beta); round < 50; round++ {
		if round == 0 || r.Family == Poisson { // the others' curvature is constant
			information := gram(columns, curvature)
			for j := range p { // lets equal columns share a slope
				information.SetSym(j, j, information.At(j, j)*(1+1e-9))
			}
			if inverse.Inverse(information) != nil {
				return slices.Repeat([]float64{math.NaN()}, p-1), mat.NewSymDense(p-1, nil)
			}
		}
		var step mat.VecDense
		step.MulVec(&inverse, mat.NewVecDense(p, seq.Map(columns, func(column []float64) float64 { return floats.Dot(column, slope) })))
		if mat.Norm(&step, 2) < 1e-6 {
			break
		}
		size, tried := 1.0, math.NaN()
		for ; size > 1e-4 && !(tried <= loss); size /= 2 {
			tried = evaluate(floats.AddScaledTo(next, beta, -size, step.RawVector().Data))
		}
		if !(tried <= loss) {
			evaluate(beta)
			break
		}
		beta, next, loss = next, beta, tried
	}
	numbers := slices.Max(r.Cluster) + 1
	influence := seq.Of(p-1, func(j int) []float64 {
		sums := make([]float64, numbers)
		for i, v := range combine(work, inverse.RawRowView(j), columns) {
			sums[r.Cluster[i]] += v * slope[i]
		}
		return sums
	})
	present := make([]float64, numbers)
	for _, c := range r.Cluster {
		present[c] = 1
	}
	// The sandwich is too small with few clusters; this is about the jackknife's correction.
	clusters, covariance := floats.Sum(present), gram(influence, present)
	inflation := clusters / max(0.5, clusters-float64(p))
	covariance.ScaleSym(inflation*inflation, covariance)
	return beta[:p-1], covariance
}

// combine sets dst to the sum of the columns, each times its factor.
func combine(dst, factors []float64, columns [][]float64) []float64 {
	clear(dst)
	for j, column := range columns {
		floats.AddScaled(dst, factors[j], column)
	}
	return dst
}

// gram returns the weighted products of the columns with each other.
func gram(columns [][]float64, weight []float64) *mat.SymDense {
	products, weighted := mat.NewSymDense(len(columns), nil), make([]float64, len(weight))
	for j, column := range columns {
		floats.MulTo(weighted, weight, column)
		for k, other := range columns[:j+1] {
			products.SetSym(k, j, floats.Dot(weighted, other))
		}
	}
	return products
}

// wald is betaᵀ covariance⁻¹ beta. A singular covariance comes of an exact fit.
func wald(beta []float64, covariance *mat.SymDense) float64 {
	b := mat.NewVecDense(len(beta), beta)
	var solved mat.VecDense
	if solved.SolveVec(covariance, b) != nil {
		return math.Inf(1)
	}
	return math.Abs(mat.Dot(b, &solved))
}

// PriorVariance returns the variance of true values that makes the estimates
// likeliest, when the values lie around zero and the estimates have the given
// sampling variances. It is zero unless that gains half a nat.
func PriorVariance(estimates, variances []float64) float64 {
	logLikelihood := func(prior float64) (total float64) {
		for i, e := range estimates {
			total -= (math.Log(prior+variances[i]) + e*e/(prior+variances[i])) / 2
		}
		return total
	}
	best, most := 0.0, logLikelihood(0)+0.5
	prior := floats.Dot(estimates, estimates)
	for range 100 {
		if l := logLikelihood(prior); l > most {
			best, most = prior, l
		}
		prior *= 0.8
	}
	return best
}

package head

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"pluralrm/internal/fault"
	"pluralrm/internal/head/calibrate"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
)

// KindGaussian names the likelihood of ratings on any scale.
const KindGaussian = "gaussian"

// The Gaussian blocks. DisagreementBlock is the log of the variance among
// annotators. Where it is absent, that is taken to be the whole variance.
const (
	MeanBlock         = "mean_head"
	LogVarBlock       = "log_var_head"
	DisagreementBlock = "log_disagreement_head"
)

// The places of those blocks among the outputs. A likelihood's further ones follow.
const (
	OutMean = iota
	OutLogVar
	OutLogDisagreement
	OutLogits
)

// gaussian gives each item a mean and a variance.
type gaussian struct{}

func (gaussian) Traits() Traits {
	return Traits{Predicts: "the mean and the spread of a response's ratings", Blocks: []string{MeanBlock, LogVarBlock}, GroupVariances: true}
}

func (gaussian) Scale(j Judgements, items []int, _ int) (Scale, error) {
	var all stats.Moments
	s := Scale{Min: math.Inf(1), Max: math.Inf(-1)}
	for _, i := range items {
		j.EachRating(i, func(y, weight float64) {
			all.Add(y, weight)
			s.Min, s.Max = min(s.Min, y), max(s.Max, y)
		})
	}
	s.Mean, s.Std = all.Mean, math.Sqrt(all.Squares/all.N)
	if !(max(-s.Min, s.Max) < 1e30) {
		return s, fault.Badf("the ratings run from %g to %g, too far for float32: if those are codes for a missing rating, name them with --missing", s.Min, s.Max)
	}
	return s, nil
}

func (gaussian) Outputs(*Constants) []Output {
	return []Output{
		{Name: MeanBlock, Rows: 1, Unit: Rating},
		{Name: LogVarBlock, Rows: 1, Unit: LogVariance},
		{Name: DisagreementBlock, Rows: 1, Unit: LogVariance, Optional: true},
	}
}

func (gaussian) Forecast(h *Head, out []float64) Forecast {
	bounded := func(logVar float64) float64 { return math.Exp(clamp(logVar, h.LogVarBounds[0], h.LogVarBounds[1])) }
	z := clamp((out[OutMean]-h.ScoreCentre)/h.ScoreScale, -CurvatureReach, CurvatureReach)
	return Forecast{Mean: out[OutMean], Variance: bounded(out[OutLogVar]), Disagreement: bounded(out[OutLogDisagreement] + h.Curvature*z*z)}
}

func (gaussian) Shifted(_ *Head, f Forecast, shift float64, _ []float64) Forecast {
	f.Mean += shift
	return f
}

func (gaussian) Measures(Scale) Measures {
	return Measures{NLL: func(f Forecast, ratings []float64) float64 { return stats.Summarise(ratings).NLL(f.Mean, f.Variance) }}
}

func (gaussian) Departures(j Judgements, groups Groups, pooled []Forecast, unit float64) Departures {
	return newContrast(j, groups, pooled, unit)
}

func (gaussian) Pooled(j Judgements, s Setting) Pooled { return newGaussianLoss(j, s) }

func newGaussianLoss(j Judgements, s Setting) *gaussianLoss {
	targets := make([]Target, j.Len())
	for i := range targets {
		t, ratings, squaredWeights := &targets[i], 0, 0.0
		j.EachRating(i, func(y, weight float64) {
			t.Add((y-s.Centre)/s.Unit, weight)
			ratings, squaredWeights = ratings+1, squaredWeights+weight*weight
		})
		if ratings > 1 {
			t.Freedom = t.N - squaredWeights/t.N
			t.Spread = t.Squares / t.Freedom
		}
	}
	return &gaussianLoss{s, targets}
}

// Target summarises the ratings of one item for the Gaussian loss.
type Target struct {
	stats.Moments
	// Spread is the variance among the item's annotators (n-1), and Freedom its
	// weight: n-1 for n unweighted ratings.
	Spread, Freedom float64
}

// gaussianLoss is -log Normal(y; mean, exp(log_var)) over every rating y, plus
// FloorWeight * relu(Floor - exp(log_var)) over items.
//
// Plain is exactly that. Otherwise the mean answers to squared error, the
// log-variance to the loss above, and a third output to the variance among the
// item's annotators.
type gaussianLoss struct {
	Setting
	Targets []Target
}

var logTwoPi = math.Log(2 * math.Pi)

// trainingBound limits a standardised log-variance in training: the floor alone
// is too weak to stop it collapsing on unanimous items.
const trainingBound = 7

func (g *gaussianLoss) Layout() Layout {
	if g.Plain {
		return Layout{Rows: 1, Term: []int{0, 0}}
	}
	return Layout{Rows: 1, Term: []int{0, 1, 2}}
}

func (g *gaussianLoss) Len() int { return len(g.Targets) }

func (*gaussianLoss) Item(example, _ int) int { return example }

func (g *gaussianLoss) Weight(example int) float64 { return g.Targets[example].N }

func (g *gaussianLoss) Loss(example int, out, grad, terms []float64, per Per) {
	t, mean := g.Targets[example], out[OutMean]
	pull := per.Rating * t.N * (mean - t.Mean)
	if g.Plain {
		loss, slope := g.nll(t, mean, out[OutLogVar], per)
		terms[0] += loss
		grad[OutMean], grad[OutLogVar] = pull*math.Exp(-out[OutLogVar]), slope
		return
	}
	terms[0] += per.Rating * t.Error(mean) / 2
	grad[OutMean] = pull

	logVar, inner := soften(out[OutLogVar])
	loss, slope := g.nll(t, mean, logVar, per)
	terms[1] += loss
	grad[OutLogVar] = slope * inner

	// Poisson deviance: its minimum is the mean of Spread, and unlike the NLL's
	// its gradient is not ruled by the items of least variance.
	logSpread, inner := soften(out[OutLogDisagreement])
	spread, weight := math.Exp(logSpread), per.Rating*t.Freedom/2
	terms[2] += weight * (spread - t.Spread*logSpread)
	grad[OutLogDisagreement] = weight * (spread - t.Spread) * inner
}

// nll returns an item's share of the loss and its derivative by logVar.
func (g *gaussianLoss) nll(t Target, mean, logVar float64, per Per) (loss, slope float64) {
	variance := math.Exp(logVar)
	scaled := t.Error(mean) / variance
	loss = per.Rating * (t.N*(logVar+logTwoPi) + scaled) / 2
	slope = per.Rating * (t.N - scaled) / 2
	if variance < g.Floor {
		loss += per.Example * g.FloorWeight * (g.Floor - variance)
		slope -= per.Example * g.FloorWeight * variance
	}
	return loss, slope
}

// soften is the identity within trainingBound and bends to a limit one beyond
// it, so that an output that strays there can still come back. It returns the
// value and its derivative.
func soften(x float64) (y, slope float64) {
	excess := math.Abs(x) - trainingBound
	if excess <= 0 {
		return x, 1
	}
	return math.Copysign(trainingBound+excess/(1+excess), x), 1 / ((1 + excess) * (1 + excess))
}

func (*gaussianLoss) Start(Linear) {}

// errors returns each item's mean squared error around the given means.
func (g *gaussianLoss) errors(means []float64) []float64 {
	errors := seq.Of(len(means), func(i int) float64 { return g.Targets[i].Error(means[i]) / g.Targets[i].N })
	calibrate.KeepPositive(errors, g.weights())
	return errors
}

func (g *gaussianLoss) weights() []float64 {
	return seq.Map(g.Targets, func(t Target) float64 { return t.N })
}

// pull is how far the mean and the variance of the held-out ratings give way to
// those of the training ratings. Under cross-validation they are the same, but a
// small validation set may miss the rare ratings that lie farthest out.
func (g *gaussianLoss) pull() float64 {
	return stats.LeastShare(float64(len(g.Targets)) / (4 * g.Farthest()))
}

// Calibrate makes three regressions: of the items' means, of the squared errors
// that those leave, and of the variances among annotators.
func (g *gaussianLoss) Calibrate(c Calibration, held calibrate.Held, square calibrate.Affine) Calibration {
	raw, all := held.Raw, stats.Regression{Family: stats.Squares, Weight: g.weights(), Cluster: held.Prompts}
	all.Y = seq.Map(g.Targets, func(t Target) float64 { return t.Mean })
	// Unless the mean is four standard errors clear of chance, its square is noise.
	rawMeans := held.Ensembles.Pick(OutMean)
	if _, slopes := all.Fit(stats.Predictor{Values: calibrate.Average(rawMeans).Over(raw), Rising: true, Doubt: 3}); slopes[0] == 0 {
		square = calibrate.Affine{}
	}
	mean, _ := calibrate.Stack(all, raw, rawMeans, []calibrate.Affine{square})
	pull := g.pull()
	mean.Bias -= pull * stat.Mean(all.Y, all.Weight)
	means := mean.Over(raw)

	all.Family, all.Y = stats.Gamma, g.errors(means)
	if variance := stat.Mean(g.errors(make([]float64, len(raw))), all.Weight); g.Std > 0 {
		floats.Scale(1-pull+pull/variance, all.Y)
	}
	// Either log-variance output may be the better guide to either variance.
	rawLogVars := held.Ensembles.Pick(OutLogVar)
	if slices.ContainsFunc(g.Targets, func(t Target) bool { return t.Freedom > 0 }) {
		rawLogVars = append(rawLogVars, held.Ensembles.Pick(OutLogDisagreement)...)
	}
	logVar, _ := calibrate.Stack(all, raw, rawLogVars, []calibrate.Affine{mean, square})
	c = c.With(MeanBlock, mean).With(LogVarBlock, logVar)
	// No item, however far from the training data, gets under half the lowest variance that held-out
	// ratings checked. The margin leaves ordinary items to the layers alone.
	_, origin := LogVariance.From(g.Centre, g.Unit)
	origin -= math.Ln2
	c.LogVarBounds[0] = origin + slices.Min(logVar.Over(raw))

	repeated := stats.Regression{Family: stats.Poisson}
	var rows [][]float64
	var squares []float64
	for i, t := range g.Targets {
		if t.Freedom > 0 {
			repeated.Y, repeated.Weight = append(repeated.Y, t.Spread), append(repeated.Weight, t.Freedom)
			repeated.Cluster, rows = append(repeated.Cluster, held.Prompts[i]), append(rows, raw[i])
			squares = append(squares, min(means[i]*means[i], CurvatureReach*CurvatureReach))
		}
	}
	if len(rows) < min(10, (len(raw)+1)/2) {
		return c
	}
	calibrate.KeepPositive(repeated.Y, repeated.Weight)
	spread, curvature := calibrate.Stack(repeated, rows, rawLogVars, []calibrate.Affine{mean}, squares)
	c.Curvature = curvature[0]

	// Scoring caps disagreement at std, which lowers its total. Find the constant
	// that makes the capped total equal the observed one.
	ceilings, fits, want := logVar.Over(rows), spread.Over(rows), floats.Sum(repeated.Y)
	floats.AddScaled(fits, c.Curvature, squares)
	shift := 0.0
	for range 8 {
		got := 0.0
		for i, fit := range fits {
			got += math.Exp(min(fit+shift, ceilings[i]))
		}
		shift = max(-1, min(0.3, shift+math.Log(want/got)))
	}
	spread.Bias += shift
	c.LogVarBounds[0] = min(c.LogVarBounds[0], origin+slices.Min(fits)+shift)
	return c.With(DisagreementBlock, spread)
}

package head

import (
	"math"

	"pluralrm/internal/base/stats"
)

// Target summarises the ratings of one item for the Gaussian loss.
type Target struct {
	stats.Moments
	// Spread is the variance among the item's annotators (n-1), and Freedom its
	// weight: n-1 for n unweighted ratings.
	Spread, Freedom float64
}

// Gaussian is -log Normal(y; mean, exp(log_var)) over every rating y, plus
// FloorWeight * relu(Floor - exp(log_var)) over items.
//
// Plain is exactly that. Otherwise the mean answers to squared error, the
// log-variance to the loss above, and a third output to the variance among the
// item's annotators.
type Gaussian struct {
	Targets            []Target
	Floor, FloorWeight float64
	Plain              bool
}

// trainingBound limits a standardised log-variance in training: the floor alone
// is too weak to stop it collapsing on unanimous items.
const trainingBound = 7

// Layout implements Likelihood.
func (g Gaussian) Layout() Layout {
	if g.Plain {
		return Layout{Rows: 1, Term: []int{0, 0}}
	}
	return Layout{Rows: 1, Term: []int{0, 1, 2}}
}

// Len implements Likelihood.
func (g Gaussian) Len() int { return len(g.Targets) }

// Item implements Likelihood.
func (Gaussian) Item(example, _ int) int { return example }

// Weight implements Likelihood.
func (g Gaussian) Weight(example int) float64 { return g.Targets[example].N }

// Loss implements Likelihood.
func (g Gaussian) Loss(example int, out, grad, terms []float64, per Per) {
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
func (g Gaussian) nll(t Target, mean, logVar float64, per Per) (loss, slope float64) {
	variance := math.Exp(logVar)
	scaled := t.Error(mean) / variance
	loss = per.Rating * (t.N*(logVar+math.Log(2*math.Pi)) + scaled) / 2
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

// gaussian reads the forecast from a row of the scorer's outputs.
func (h *Head) gaussian(out []float64) Forecast {
	bounded := func(logVar float64) float64 { return math.Exp(clamp(logVar, h.LogVarBounds[0], h.LogVarBounds[1])) }
	f := Forecast{Mean: out[OutMean], Variance: bounded(out[OutLogVar])}
	f.Disagreement = f.Variance
	if h.LogDisagreement.Out > 0 {
		z := clamp((f.Mean-h.ScoreCentre)/h.ScoreScale, -CurvatureReach, CurvatureReach)
		f.Disagreement = bounded(out[OutLogDisagreement] + h.Curvature*z*z)
	}
	return f
}

package head

import (
	"math"

	"pluralrm/internal/base/stats"
)

// Pair holds all votes on two items. A tie counts half to each side.
type Pair struct {
	A, B       int
	ForA, ForB float64
	Ties       int
}

// Split reports whether each side got a whole vote.
func (p Pair) Split() bool { return min(p.ForA, p.ForB) > float64(p.Ties)/2 }

// Comparison is Thurstone's model: a voter draws a value for each item from
// Normal(mean, exp(log_var)) and prefers the higher.
//
// Votes fix neither origin nor unit, so light penalties hold the means near
// zero and the variances near one.
type Comparison struct{ Pairs []Pair }

const originPenalty, unitPenalty = 0.001, 0.01

// Layout implements Likelihood.
func (Comparison) Layout() Layout { return Layout{Rows: 2, Term: []int{0, 0}} }

// Len implements Likelihood.
func (c Comparison) Len() int { return len(c.Pairs) }

// Item implements Likelihood.
func (c Comparison) Item(example, row int) int {
	if row == 0 {
		return c.Pairs[example].A
	}
	return c.Pairs[example].B
}

// Weight implements Likelihood.
func (c Comparison) Weight(example int) float64 { return c.Pairs[example].ForA + c.Pairs[example].ForB }

// Loss implements Likelihood.
func (c Comparison) Loss(example int, out, grad, terms []float64, per Per) {
	a, b := out[:2], out[2:]
	logVarA, innerA := soften(a[OutLogVar])
	logVarB, innerB := soften(b[OutLogVar])
	varA, varB := math.Exp(logVarA), math.Exp(logVarB)
	std := math.Sqrt(varA + varB)
	z := (a[OutMean] - b[OutMean]) / std
	loss, slope := c.Pairs[example].NLL(z)
	origin, unit := per.Example*originPenalty, per.Example*unitPenalty
	terms[0] += per.Rating*loss + origin*(a[OutMean]*a[OutMean]+b[OutMean]*b[OutMean])/2 + unit*(logVarA*logVarA+logVarB*logVarB)/2

	slope *= per.Rating
	byVariance := -slope * z / (2 * (varA + varB))
	grad[OutMean], grad[2+OutMean] = origin*a[OutMean]+slope/std, origin*b[OutMean]-slope/std
	grad[OutLogVar] = (byVariance*varA + unit*logVarA) * innerA
	grad[2+OutLogVar] = (byVariance*varB + unit*logVarB) * innerB
}

// NLL returns the log loss of the pair's votes when A wins with probability
// NormalCDF(z), and its derivative by z.
func (p Pair) NLL(z float64) (loss, slope float64) {
	logA, slopeA := logCDF(z)
	logB, slopeB := logCDF(-z)
	return -p.ForA*logA - p.ForB*logB, p.ForB*slopeB - p.ForA*slopeA
}

// logCDF returns log NormalCDF(z) and its derivative, by the leading terms of
// the tail's expansion where the function itself would underflow.
func logCDF(z float64) (value, slope float64) {
	logDensity := -(z*z + math.Log(2*math.Pi)) / 2
	if z < -30 {
		return logDensity - math.Log(-z), -z - 1/z
	}
	value = math.Log(stats.NormalCDF(z))
	return value, math.Exp(logDensity - value)
}

// Lead is how far a stands above b, in standard deviations of their difference.
func Lead(a, b Forecast) float64 { return (a.Mean - b.Mean) / math.Sqrt(a.Variance+b.Variance) }

// GroupPair holds one group's votes on a pair.
type GroupPair struct {
	Pair
	Group int
}

// VoteContrast is to votes what Contrast is to ratings: it trains an output for
// each group, which is added to the pooled head's mean for that group's votes.
type VoteContrast struct {
	Comparison
	Groups int
	Cells  [][]GroupPair // by pair
	Pooled []Forecast    // by item
}

// Layout implements Likelihood.
func (c VoteContrast) Layout() Layout { return Layout{Rows: 2, Term: make([]int, c.Groups)} }

// Weight implements Likelihood.
func (c VoteContrast) Weight(example int) float64 {
	total := 0.0
	for _, cell := range c.Cells[example] {
		total += cell.ForA + cell.ForB
	}
	return total
}

// Loss implements Likelihood.
func (c VoteContrast) Loss(example int, out, grad, terms []float64, per Per) {
	clear(grad)
	for _, cell := range c.Cells[example] {
		loss, slope := c.Shifted(cell, out[cell.Group]-out[c.Groups+cell.Group])
		terms[0] += per.Rating * loss
		grad[cell.Group], grad[c.Groups+cell.Group] = per.Rating*slope, -per.Rating*slope
	}
}

// Shifted returns the log loss of a cell's votes when its group raises A over B
// by shift, and the derivative by shift.
func (c VoteContrast) Shifted(cell GroupPair, shift float64) (loss, slope float64) {
	a, b := c.Pooled[cell.A], c.Pooled[cell.B]
	a.Mean += shift
	loss, slope = cell.NLL(Lead(a, b))
	return loss, slope / math.Sqrt(a.Variance+b.Variance)
}

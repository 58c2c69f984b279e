package head

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"pluralrm/internal/head/calibrate"
	"pluralrm/internal/stats"
)

// KindComparisons names the likelihood of votes on pairs.
const KindComparisons = "comparisons"

// comparison is Thurstone's model: a voter draws a value for each item from
// Normal(mean, exp(log_var)) and prefers the higher.
type comparison struct{ gaussian }

func (comparison) Traits() Traits {
	return Traits{Predicts: "how voters would split between two responses", Blocks: []string{MeanBlock, LogVarBlock}, Votes: true}
}

func (comparison) Scale(Judgements, []int, int) (Scale, error) { return Scale{Std: 1}, nil }

func (comparison) Pooled(j Judgements, _ Setting) Pooled { return voteLoss{j.Pairs()} }

func (comparison) Departures(j Judgements, groups Groups, pooled []Forecast, _ float64) Departures {
	return voteContrast{voteLoss{j.Pairs()}, groups.Sizes, j.GroupPairs(groups.Names), pooled}
}

// Pair holds all votes on two items. A tie counts half to each side, and the
// votes of a ranking count as one together, in all but Votes.
type Pair struct {
	A, B, Votes int
	ForA, ForB  float64
	Ties        float64
}

// Split reports whether each side won a vote.
func (p Pair) Split() bool { return min(p.ForA, p.ForB) > p.Ties/2 }

// voteLoss is the log loss of the votes. They fix neither origin nor unit, so
// light penalties hold the means near zero and the variances near one.
type voteLoss struct{ Pairs []Pair }

const originPenalty, unitPenalty = 0.001, 0.01

func (voteLoss) Layout() Layout { return Layout{Rows: 2, Term: []int{0, 0}, Convex: 1} }

func (c voteLoss) Len() int { return len(c.Pairs) }

func (c voteLoss) Item(example, row int) int {
	if row == 0 {
		return c.Pairs[example].A
	}
	return c.Pairs[example].B
}

func (c voteLoss) Weight(example int) float64 { return c.Pairs[example].ForA + c.Pairs[example].ForB }

func (c voteLoss) Loss(example int, out, grad, terms []float64, per Per) {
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

func (voteLoss) Start(Linear) {}

// Calibrate weighs the ensembles' means and log-variances to fit the held-out
// votes, and fixes what votes leave open: over the held-out items both average
// zero, so that the unit is a typical item's standard deviation.
func (c voteLoss) Calibrate(to Calibration, held calibrate.Held, _ calibrate.Affine) Calibration {
	raw, pairs := held.Raw, float64(len(held.Examples))
	rawMeans := calibrate.Centred(raw, held.Ensembles.Pick(OutMean)...)
	rawLogVar := calibrate.Centred(raw, calibrate.Average(held.Ensembles.Pick(OutLogVar)))[0]
	means, logVars := make([][]float64, len(rawMeans)), rawLogVar.Over(raw)
	for t, mean := range rawMeans {
		means[t] = mean.Over(raw)
	}
	var equal []float64
	least, trust := math.Inf(1), 0.0
	for _, varSlope := range []float64{0, 0.25, 0.5, 0.75, 1, 1.5, 2} {
		weights, byPrompt := calibrate.WeighEnsembles(held, func(roots, grad []float64) []float64 {
			clear(grad)
			byPrompt := make([]float64, len(raw))
			for _, e := range held.Examples {
				p := c.Pairs[e]
				std, lead := math.Sqrt(math.Exp(varSlope*logVars[p.A])+math.Exp(varSlope*logVars[p.B])), 0.0
				for t, root := range roots {
					lead += root * root * (means[t][p.A] - means[t][p.B]) / std
				}
				loss, slope := p.NLL(lead)
				byPrompt[held.Prompts[p.A]] += loss / pairs
				for t, root := range roots {
					grad[t] += 2 * root * slope * (means[t][p.A] - means[t][p.B]) / (std * pairs)
				}
			}
			return byPrompt
		})
		if varSlope == 0 {
			equal, trust = slices.Clone(byPrompt), c.trust(held, byPrompt)
		}
		// Unequal variances must beat equal ones by a standard error.
		floats.Sub(byPrompt, equal)
		if bound := floats.Sum(byPrompt) + floats.Norm(byPrompt, 2); bound < least {
			least = bound
			floats.Scale(trust, weights)
			to = to.With(MeanBlock, calibrate.Combine(0, weights, rawMeans...)).With(LogVarBlock, calibrate.Combine(0, []float64{trust * varSlope}, rawLogVar))
		}
	}
	return to
}

// trust returns how much of a fit the held-out votes support, given its loss a pair by prompt.
func (c voteLoss) trust(held calibrate.Held, byPrompt []float64) float64 {
	gains := floats.ScaleTo(make([]float64, len(byPrompt)), -1, byPrompt)
	for _, e := range held.Examples {
		gains[held.Prompts[c.Pairs[e].A]] += math.Ln2 * c.Weight(e) / float64(len(held.Examples))
	}
	// At its best slope, a gain stands half as many standard errors from zero as the slope does.
	z := 2 * max(0, floats.Sum(gains)) / floats.Norm(gains, 2)
	return stats.Trust(z*z, float64(min(len(held.Examples), len(held.Raw)))/3) // as for normal errors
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
	logDensity := -(z*z + logTwoPi) / 2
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

// voteContrast is to votes what contrast is to ratings: it trains an output for
// each group, which is added to the pooled head's mean for that group's votes.
type voteContrast struct {
	voteLoss
	Sizes  []float64     // by group
	Cells  [][]GroupPair // by pair
	Pooled []Forecast    // by item
}

func (c voteContrast) Layout() Layout { return Layout{Rows: 2, Term: make([]int, len(c.Sizes))} }

func (c voteContrast) Weight(example int) float64 {
	total := 0.0
	for _, cell := range c.Cells[example] {
		total += cell.ForA + cell.ForB
	}
	return total
}

func (c voteContrast) Loss(example int, out, grad, terms []float64, per Per) {
	clear(grad)
	for _, cell := range c.Cells[example] {
		loss, slope := c.shifted(cell, out[cell.Group]-out[len(c.Sizes)+cell.Group])
		terms[0] += per.Rating * loss
		grad[cell.Group], grad[len(c.Sizes)+cell.Group] = per.Rating*slope, -per.Rating*slope
	}
}

// shifted returns the log loss of a cell's votes when its group raises A over B
// by shift, and the derivative by shift.
func (c voteContrast) shifted(cell GroupPair, shift float64) (loss, slope float64) {
	a, b := c.Pooled[cell.A], c.Pooled[cell.B]
	a.Mean += shift
	loss, slope = cell.NLL(Lead(a, b))
	return loss, slope / math.Sqrt(a.Variance+b.Variance)
}

// Offsets are zero: a constant cancels in every vote.
func (c voteContrast) Offsets([]int) []float64 { return make([]float64, len(c.Sizes)) }

func (voteContrast) Subtract([]float64) {}

// Calibrate weighs the ensembles' outputs for each group to fit held-out votes,
// and keeps them if they gain two standard errors. A shift averages zero over
// items, since votes leave each group's origin open, and over voters, since
// what all groups share is the pooled head's business.
func (c voteContrast) Calibrate(held calibrate.Held, _ []float64, _ calibrate.Affine) []calibrate.Affine {
	own, raw, groups, pairs := held.Ensembles, held.Raw, len(c.Sizes), float64(len(held.Examples))
	shares := floats.ScaleTo(make([]float64, groups), 1/floats.Sum(c.Sizes), c.Sizes)
	outputs, values := make([][]calibrate.Affine, groups), make([][][]float64, groups)
	for t := range own.Count {
		common := calibrate.Combine(0, shares, calibrate.Ensembles{First: own.Index(t, 0), Count: len(shares), Width: 1}.Pick(0)...)
		for g := range outputs {
			output := calibrate.Centred(raw, calibrate.Combine(0, []float64{1, -1}, own.Pick(g)[t], common))[0]
			outputs[g], values[g] = append(outputs[g], output), append(values[g], output.Over(raw))
		}
	}
	losses := func(roots, grad []float64) []float64 {
		clear(grad)
		byPrompt := make([]float64, len(raw))
		for _, e := range held.Examples {
			for _, cell := range c.Cells[e] {
				ensembles, shift := values[cell.Group], 0.0
				for t, root := range roots {
					shift += root * root * (ensembles[t][cell.A] - ensembles[t][cell.B])
				}
				loss, slope := c.shifted(cell, shift)
				byPrompt[held.Prompts[cell.A]] += loss / pairs
				for t, root := range roots {
					grad[t] += 2 * root * slope * (ensembles[t][cell.A] - ensembles[t][cell.B]) / pairs
				}
			}
		}
		return byPrompt
	}
	weights, byPrompt := calibrate.WeighEnsembles(held, losses)
	floats.Sub(byPrompt, losses(make([]float64, own.Count), make([]float64, own.Count)))
	shifts := make([]calibrate.Affine, groups)
	if floats.Sum(byPrompt)+2*floats.Norm(byPrompt, 2) < 0 {
		for g := range shifts {
			shifts[g] = calibrate.Combine(0, weights, outputs[g]...)
		}
	}
	return shifts
}

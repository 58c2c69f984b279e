package head

import (
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"pluralrm/internal/head/calibrate"
	"pluralrm/internal/stats"
)

// ViewpointBlock has the item's position on each axis of People, in the units of the ratings.
const ViewpointBlock = "viewpoint_head"

// A person is a vector: an offset, a slope, and a position on each axis. In
// standard units, that person rates an item of mean z and axes v at
//
//	z + offset + slope*z + axes·v
const (
	Offset = iota
	Slope
	FirstAxis
)

// MaxAxes is the most axes of viewpoint.
const MaxAxes = 4

// People is what a head knows of annotators in general, in standard units. It
// is all that is needed to estimate a person from their ratings.
type People struct {
	Axes int `json:"axes"`
	// Prior is the covariance of a person's vector, row after row. Each axis has
	// a variance of one. Placed is that of the estimates of the training annotators.
	Prior  []float64 `json:"prior"`
	Placed []float64 `json:"placed"`
	// Miss is the variance of the head's error on an item's mean, then on each axis.
	Miss []float64 `json:"miss"`
	// Lean is the multiple of z that was taken out of each axis, so that it is zero
	// on the items that divide nobody. Prior and Miss hold with it put back.
	Lean []float64 `json:"lean,omitempty"`
	// SeenShift corrects the head on its training items, whose ratings it has seen, when
	// people are estimated from those. It has a row for the mean and for each axis, with
	// the multiples of 1, z and the axes to add. Older checkpoints have only Seen: that of z for the mean.
	SeenShift []float64 `json:"seen_shift,omitempty"`
	Seen      float64   `json:"seen"`
	// Reach holds the coefficients of a parabola in z, lowest first: see Reached.
	Reach [3]float64 `json:"reach"`
	// Noise is the variance of a typical person's ratings around the above, and
	// NoiseWeight how many ratings of their own it is worth.
	Noise       float64 `json:"noise"`
	NoiseWeight float64 `json:"noise_weight"`
	// Camps, the largest first, is empty where people form no separate clusters. Within is
	// the covariance of the axes in each.
	Camps  []Camp    `json:"camps,omitempty"`
	Within []float64 `json:"within,omitempty"`
}

// A Camp is a share of the people, around a centre on the axes.
type Camp struct {
	Share  float64   `json:"share"`
	Centre []float64 `json:"centre"`
}

// axes is safe to call on nil.
func (p *People) axes() int {
	if p == nil {
		return 0
	}
	return p.Axes
}

func (p *People) check() error {
	if p == nil {
		return nil
	}
	width := FirstAxis + p.Axes
	if p.Axes < 0 || p.Axes > MaxAxes || len(p.Prior) != width*width || len(p.Placed) != width*width || len(p.Miss) != 1+p.Axes || len(p.Lean) != p.Axes || !(p.Noise > 0) ||
		p.SeenShift != nil && len(p.SeenShift) != (1+p.Axes)*width ||
		len(p.Camps) > 0 && len(p.Within) != p.Axes*p.Axes || slices.ContainsFunc(p.Camps, func(c Camp) bool { return len(c.Centre) != p.Axes }) {
		return errors.New("the prior of the annotators does not fit its axes")
	}
	return nil
}

// Reached is Head.People.Reached for a predicted mean in the units of the ratings.
func (h *Head) Reached(mean float64) float64 {
	return h.People.Reached((mean - h.ScoreCentre) / h.ScoreScale)
}

// Reached is how much of a person's departure shows on a new item of standardised
// predicted mean z. It is about one, and less towards the ends of a bounded scale.
func (p *People) Reached(z float64) float64 {
	z = clamp(z, -CurvatureReach, CurvatureReach)
	return clamp(1+p.Reach[0]+p.Reach[1]*z+p.Reach[2]*z*z, 0, 2)
}

// A Jury is the first two moments of some people's vectors, in standard units.
// So scoring for a jury costs the same whatever its size.
type Jury struct {
	Mean, Covariance []float64
	// Noise is the members' mean noise variance over a typical person's.
	Noise float64
	// Sides are the viewpoints that the members hold: see People.Sides.
	Sides [][]float64
	// Furthest is the most that a member's mean departs from the pooled one, in the units of the ratings.
	Furthest float64
}

// NewJury sums up people, with their noise variances and weights that add up to one.
func (p *People) NewJury(vectors [][]float64, noise, weights []float64) *Jury {
	width := FirstAxis + p.Axes
	j := &Jury{Mean: make([]float64, width), Covariance: make([]float64, width*width), Noise: floats.Dot(noise, weights) / p.Noise}
	for a, vector := range vectors {
		floats.AddScaled(j.Mean, weights[a], vector)
	}
	held, apart := make([]float64, len(p.Camps)), make([]float64, width)
	for a, vector := range vectors {
		for k, d := range floats.SubTo(apart, vector, j.Mean) {
			floats.AddScaled(j.Covariance[k*width:][:width], weights[a]*d, apart)
		}
		if len(held) > 0 {
			held[p.nearestCamp(vector[FirstAxis:])] += weights[a]
		}
	}
	for c, camp := range p.Camps {
		if held[c] > 0 {
			j.Sides = append(j.Sides, camp.Centre)
		}
	}
	if len(p.Camps) == 0 {
		j.Sides = axisSides(j.Mean[FirstAxis:], func(k int) float64 { return math.Sqrt(j.Covariance[(FirstAxis+k)*(width+1)]) })
	}
	return j
}

func (p *People) nearestCamp(axes []float64) (nearest int) {
	for c, camp := range p.Camps {
		if floats.Distance(axes, camp.Centre, 2) < floats.Distance(axes, p.Camps[nearest].Centre, 2) {
			nearest = c
		}
	}
	return nearest
}

// Sides returns the viewpoints that bridging must satisfy: the camps' centres
// or, without camps, the points one standard deviation along each axis either way.
func (p *People) Sides() (sides [][]float64) {
	for _, camp := range p.Camps {
		sides = append(sides, camp.Centre)
	}
	if sides == nil {
		return axisSides(make([]float64, p.Axes), func(int) float64 { return 1 })
	}
	return sides
}

func axisSides(centre []float64, spread func(axis int) float64) (sides [][]float64) {
	for k := range 2 * len(centre) {
		side := slices.Clone(centre)
		side[k/2] += float64(1-2*(k%2)) * spread(k/2)
		sides = append(sides, side)
	}
	return sides
}

// LeastRest is the least part of an item's disagreement that is left to noise.
const LeastRest = 0.1

// ForJury returns the forecast for a jury, given the pooled one and the item's axes.
//
// The mean moves with the jury's mean vector. Of the disagreement, the part that
// the training annotators' vectors explain is replaced by what the jury's do, and
// the rest is scaled by the jury's noise. Where there are shares, they are tilted
// to the new mean instead, and the variance is theirs.
func (h *Head) ForJury(f Forecast, axes []float64, j *Jury) Forecast {
	// What each element of a person's vector multiplies, in the units of the ratings.
	p, z := h.People, (f.Mean-h.ScoreCentre)/h.ScoreScale
	var store [FirstAxis + MaxAxes]float64
	features := append(append(store[:0], h.ScoreScale, h.ScoreScale*z), axes...)
	floats.Scale(p.Reached(z), features)
	variance := func(covariance []float64) (sum float64) {
		for k, x := range features {
			sum += x * floats.Dot(covariance[k*len(features):][:len(features)], features)
		}
		return max(0, sum)
	}
	own := h.Likelihood().Shifted(h, f, floats.Dot(j.Mean, features), make([]float64, len(f.Shares)))
	if f.Shares != nil {
		own.Disagreement = own.Variance * f.Disagreement / f.Variance
		return own
	}
	own.Disagreement = j.Noise*max(f.Disagreement-variance(p.Placed), LeastRest*f.Disagreement) + variance(j.Covariance)
	own.Variance = max(0, f.Variance-f.Disagreement) + own.Disagreement
	return own
}

// AxisTargets is the objective of the viewpoint block: weighted squared error on each
// axis. An example is an item, or a pair whose target is its first item less its second.
type AxisTargets struct {
	Axes  int
	Pairs []Pair // nil for items
	// Targets and Weights have Axes numbers for each example.
	Targets, Weights []float64
}

// Layout implements Objective.
func (p AxisTargets) Layout() Layout {
	return Layout{Rows: 1 + min(1, len(p.Pairs)), Term: make([]int, p.Axes)}
}

// Len implements Objective.
func (p AxisTargets) Len() int { return len(p.Targets) / p.Axes }

// Item implements Objective.
func (p AxisTargets) Item(example, row int) int {
	if p.Pairs == nil {
		return example
	}
	return voteLoss{p.Pairs}.Item(example, row)
}

// Weight implements Objective.
func (p AxisTargets) Weight(example int) float64 {
	return floats.Sum(p.Weights[example*p.Axes:][:p.Axes])
}

// Loss implements Objective.
func (p AxisTargets) Loss(example int, out, grad, terms []float64, per Per) {
	for k := range p.Axes {
		miss, weight := out[k]-p.Targets[example*p.Axes+k], per.Rating*p.Weights[example*p.Axes+k]
		if p.Pairs != nil {
			miss -= out[p.Axes+k]
			grad[p.Axes+k] = -weight * miss
		}
		terms[0], grad[k] = terms[0]+weight*miss*miss/2, weight*miss
	}
}

// Calibrate regresses an axis's held-out targets on the ensembles' outputs, and
// reports whether those predict it by two standard errors.
func (p AxisTargets) Calibrate(axis int, held calibrate.Held) (calibrate.Affine, bool) {
	var fit stats.Regression
	var raw [][]float64
	for _, e := range held.Examples {
		row := held.Raw[p.Item(e, 0)]
		if p.Pairs != nil {
			row = floats.SubTo(make([]float64, len(row)), row, held.Raw[p.Item(e, 1)])
		}
		fit.Y, fit.Weight = append(fit.Y, p.Targets[e*p.Axes+axis]), append(fit.Weight, p.Weights[e*p.Axes+axis])
		fit.Cluster, raw = append(fit.Cluster, held.Prompts[p.Item(e, 0)]), append(raw, row)
	}
	rivals := held.Ensembles.Pick(axis)
	if _, slopes := fit.Fit(stats.Predictor{Values: calibrate.Average(rivals).Over(raw), Rising: true, Doubt: 1}); slopes[0] == 0 {
		return calibrate.Affine{}, false
	}
	position, _ := calibrate.Stack(fit, raw, rivals, nil)
	return calibrate.Centred(held.Raw, position)[0], len(position.Terms) > 0
}

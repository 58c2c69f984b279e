package model

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"pluralrm/internal/fault"
	"pluralrm/internal/head"
)

// A Juror is one person, as eval.PlaceAnnotators placed them for a model. They
// are expected to give an item of Prediction p the rating
//
//	p.Mean + Offset + Slope*(p.Mean - centre) + Axes·p.Axes
//
// The centre is Card.Scale.Mean. A model scales the whole departure from p.Mean
// by what held-out ratings bore out, which is less at the ends of a bounded scale.
type Juror struct {
	Annotator     string
	Offset, Slope float64
	// Noise is the standard deviation of their ratings around that.
	Noise float64
	// Axes is their place on each axis of viewpoint, in standard deviations of the training annotators.
	Axes []float64
}

// People describes the annotators that a model was trained on. It names none.
type People struct {
	// Axes counts the axes of viewpoint that the model predicts. RatedAxes counts
	// those that the ratings bore out, of which embeddings may predict fewer.
	Axes      int `json:"axes"`
	RatedAxes int `json:"rated_axes"`
	// Camps has each camp's share of the people. It is empty where they form one cloud.
	Camps []float64 `json:"camps"`
	// OffsetStd is the standard deviation of their offsets, and Noise a typical person's.
	OffsetStd float64 `json:"offset_std"`
	Noise     float64 `json:"noise"`
}

// AnnotatorQuality gives the squared error on single ratings or votes when their
// annotator is known. Each person is placed without the prompt in question. The
// intervals take both prompts and people as samples.
type AnnotatorQuality struct {
	Annotators int `json:"annotators"`
	Ratings    int `json:"ratings"`
	// MSE is under the person's own prediction, OffsetsMSE under the pooled one
	// moved by a constant for the person, and PooledMSE under the pooled one.
	MSE        Figure `json:"mse"`
	OffsetsMSE Figure `json:"offsets_mse"`
	PooledMSE  Figure `json:"pooled_mse"`
	// Gain is the share of PooledMSE that MSE saves, and GainOverOffsets that of OffsetsMSE.
	Gain            Figure `json:"gain"`
	GainOverOffsets Figure `json:"gain_over_offsets"`
}

// Jury returns the audience of some people. The weights need not sum to one, and
// nil makes them equal. The model must have Card.People.
func (m *Model) Jury(jurors []Juror, weights []float64) (Audience, error) {
	people, unit := m.head.People, m.head.ScoreScale
	if weights == nil {
		weights = slices.Repeat([]float64{1}, len(jurors))
	}
	switch {
	case m.attributes != nil:
		return Audience{}, fault.Badf("a jury is placed on one attribute: name it with --attribute, one of %q", m.Attributes())
	case people == nil:
		return Audience{}, fault.Badf("this model knows nothing of annotators: train it on ratings that name theirs")
	case len(jurors) == 0 || len(weights) != len(jurors):
		return Audience{}, fault.Badf("a jury needs one person or more, and a weight for each")
	}
	vectors, noise := make([][]float64, len(jurors)), make([]float64, len(jurors))
	furthest := 0.0
	for a, j := range jurors {
		furthest = max(furthest, m.departure(j))
		vectors[a], noise[a] = append([]float64{j.Offset / unit, j.Slope}, j.Axes...), j.Noise*j.Noise/(unit*unit)
		switch {
		case len(j.Axes) != people.Axes:
			return Audience{}, fault.Badf("annotator %q has %d axes, and the model %d: place the people again with this model", j.Annotator, len(j.Axes), people.Axes)
		case !(floats.Norm(vectors[a], 1)+noise[a] < 1e12) || !(j.Noise > 0):
			return Audience{}, fault.Badf("annotator %q has a figure that is missing or far too large, or no noise: place the people again", j.Annotator)
		case !finite(weights[a]) || weights[a] < 0:
			return Audience{}, fault.Badf("annotator %q has the weight %v: use a number from zero up", j.Annotator, weights[a])
		}
	}
	total := floats.Sum(weights)
	if total == 0 || !finite(total) || !finite(1/total) {
		return Audience{}, fault.Badf("the jury's weights sum to %v: give someone a weight such as 1", total)
	}
	return Audience{jury: people.NewJury(vectors, noise, floats.ScaleTo(make([]float64, len(weights)), 1/total, weights)), furthest: furthest}, nil
}

// JuryOf returns an audience's jury, or nil.
//
// Deprecated: it serves pluralrm's own commands.
func JuryOf(a Audience) *head.Jury { return a.jury }

func (m *Model) forJury(p Prediction, jury *head.Jury) Prediction {
	f := m.head.ForJury(p.forecast(), p.Axes, jury)
	p.Mean, p.Std, p.Disagreement = f.Mean, math.Sqrt(f.Variance), math.Sqrt(f.Disagreement)
	if p.Shares != nil {
		p.Shares, p.Polarization = f.Shares, head.Polarization(f.Shares, m.head.Levels)
	}
	m.flag(&p, p.BetweenGroups)
	return p
}

// bridge returns the reward of the side that likes the item least. Habits have no part in it.
func (m *Model) bridge(p Prediction, a Audience) float64 {
	sides := m.sides
	if a.jury != nil {
		sides = a.jury.Sides
	}
	if len(p.Axes) == 0 {
		return m.direction() * p.Mean
	}
	worst := math.Inf(1)
	for _, side := range sides {
		worst = min(worst, m.direction()*(p.Mean+m.head.Reached(p.Mean)*floats.Dot(side, p.Axes)))
	}
	return worst
}

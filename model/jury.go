package model

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"pluralrm/internal/fault"
	"pluralrm/internal/head"
	"pluralrm/internal/seq"
)

// A Juror is one person, whose parameters annotators.Estimate found for a model. They
// are expected to give an item of Prediction p the rating
//
//	p.Mean + Offset + Slope*(p.Mean - centre) + Axes·p.Axes
//
// The centre is Card.Scale.Mean. A model scales the whole departure from p.Mean
// by what held-out ratings confirmed, which is less at the ends of a bounded scale.
type Juror struct {
	Annotator string
	// Attribute says which one the parameters are for, in a model of several.
	Attribute     string
	Offset, Slope float64
	// Noise is the standard deviation of their ratings around that.
	Noise float64
	// Axes is their place on each axis of viewpoint, in standard deviations of the training annotators.
	Axes []float64
}

// People describes the annotators that a model was trained on. It names none.
type People struct {
	// Axes counts the axes of viewpoint that the model predicts. RatedAxes counts
	// those that the ratings confirmed, of which embeddings may predict fewer.
	Axes      int `json:"axes"`
	RatedAxes int `json:"rated_axes"`
	// Camps has each camp's share of the people. It is empty where they form no separate clusters.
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
// nil makes them equal. In a model of several attributes a person is a juror
// once for each, and an attribute without jurors keeps its pooled head.
func (m *Model) Jury(jurors []Juror, weights []float64) (Audience, error) {
	if weights == nil {
		weights = slices.Repeat([]float64{1}, len(jurors))
	}
	if len(jurors) == 0 || len(weights) != len(jurors) {
		return Audience{}, fault.Badf("a jury needs one person or more, and a weight for each")
	}
	each, seated := make([]*head.Jury, len(m.attributes)), 0
	for k := range m.attributes {
		a := &m.attributes[k]
		own := seq.Where(len(jurors), func(j int) bool { return !m.several() || jurors[j].Attribute == a.card.Attribute })
		if seated += len(own); own == nil {
			continue
		}
		var err error
		if each[k], err = a.newJury(seq.Pick(jurors, own), seq.Pick(weights, own)); err != nil {
			return Audience{}, err
		}
	}
	if seated < len(jurors) {
		return Audience{}, fault.Badf("each juror must name one of the attributes %q", m.Attributes())
	}
	return Audience{juries: head.Hide(each)}, nil
}

func (a *attribute) newJury(jurors []Juror, weights []float64) (*head.Jury, error) {
	if a.People == nil {
		return nil, fault.Badf("this model knows nothing of annotators: train it on ratings that name theirs")
	}
	vectors, noise := make([][]float64, len(jurors)), make([]float64, len(jurors))
	unit, furthest := a.ScoreScale, 0.0
	for i, j := range jurors {
		furthest = max(furthest, a.departure(j))
		vectors[i], noise[i] = append([]float64{j.Offset / unit, j.Slope}, j.Axes...), j.Noise*j.Noise/(unit*unit)
		switch {
		case len(j.Axes) != a.People.Axes:
			return nil, fault.Badf("annotator %q has %d axes, and the model %d: run pluralrm annotators again with this model", j.Annotator, len(j.Axes), a.People.Axes)
		case !(floats.Norm(vectors[i], 1)+noise[i] < 1e12) || !(j.Noise > 0):
			return nil, fault.Badf("annotator %q has a figure that is missing or far too large, or no noise: run pluralrm annotators again", j.Annotator)
		case !finite(weights[i]) || weights[i] < 0:
			return nil, fault.Badf("annotator %q has the weight %v: use a number from zero up", j.Annotator, weights[i])
		}
	}
	total := floats.Sum(weights)
	if total == 0 || !finite(total) || !finite(1/total) {
		return nil, fault.Badf("the jury's weights sum to %v: give someone a weight such as 1", total)
	}
	jury := a.People.NewJury(vectors, noise, floats.ScaleTo(weights, 1/total, weights))
	jury.Furthest = furthest
	return jury, nil
}

func (a *attribute) forJury(p Prediction, jury *head.Jury) Prediction {
	f := a.ForJury(p.forecast(), p.Axes, jury)
	p.Mean, p.Std, p.Disagreement = f.Mean, math.Sqrt(f.Variance), math.Sqrt(f.Disagreement)
	if p.Shares != nil {
		p.Shares, p.Polarization = f.Shares, head.Polarization(f.Shares, a.Levels)
	}
	a.card.flag(&p, p.BetweenGroups)
	return p
}

// leastPleased returns the mean of the side that likes the item least, among a jury's
// or else among all. People's offsets have no part in it.
func (a *attribute) leastPleased(p Prediction, jury *head.Jury) float64 {
	sides, sign := a.sides, a.card.direction()
	if jury != nil {
		sides = jury.Sides
	}
	if len(p.Axes) == 0 {
		return p.Mean
	}
	worst := math.Inf(1)
	for _, side := range sides {
		worst = min(worst, sign*(p.Mean+a.Reached(p.Mean)*floats.Dot(side, p.Axes)))
	}
	return sign * worst
}

package model

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"pluralrm/internal/fault"
	"pluralrm/internal/head"
	"pluralrm/internal/stats"
)

// A Prediction describes the ratings that one item would get, in their units.
type Prediction struct {
	// Mean is the expected rating.
	Mean float64
	// Std is the standard deviation of one new rating around Mean. It holds the
	// model's own error as well as Disagreement.
	Std float64
	// Disagreement is the standard deviation among annotators, at most Std.
	Disagreement float64
	// Contested says that Disagreement is above the model's threshold.
	Contested bool
	// ContestedBy is empty unless Contested.
	ContestedBy Cause
	// Unfamiliar says that the embedding lies outside those trained on, so that
	// the rest should not be trusted.
	Unfamiliar bool
	// Foreign says that it lies so far out that it is probably another embedding
	// model's, or is normalised otherwise.
	Foreign bool `json:"-"`

	// Groups is parallel to Model.Groups.
	Groups []GroupPrediction
	// BetweenGroups is the standard deviation of the trained groups' means.
	BetweenGroups float64
	// DividesGroups says that BetweenGroups is above its threshold. It is never
	// set unless held-out ratings bore such flags out.
	DividesGroups bool

	// Shares is the expected share of annotators at each of Model.Levels.
	Shares []float64
	// Polarization is 1 when half the annotators are at each end of the scale
	// and 0 for a flat or one-humped distribution. It is NaN unless the model is
	// ordinal with three levels or more.
	Polarization float64

	// Axes is the item's place on each axis of viewpoint; see Juror.
	Axes []float64
	// Viewpoint is the standard deviation among people that their views explain,
	// at most the pooled Disagreement.
	Viewpoint float64
	// DividesViewpoints says that Viewpoint is above its threshold. It is never
	// set unless held-out ratings bore such flags out.
	DividesViewpoints bool

	// Label is the likeliest of a categorical model's. Shares is then parallel to
	// Model.Labels, Disagreement is the chance that two annotators choose
	// differently, Std that chance with the model's own doubt, and Mean zero.
	Label string `json:",omitempty"`

	// Attributes is parallel to Model.Attributes.
	Attributes []Prediction `json:",omitempty"`
	weights    []float64
}

// A GroupPrediction describes the ratings that one group would give an item.
type GroupPrediction struct {
	Mean, Std float64
	shift     float64
}

// A Cause says who disagrees on a contested item.
type Cause string

// The causes. CauseUnknown stands wherever held-out ratings did not bear out another.
const (
	CauseGroups      Cause = "groups"
	CauseIndividuals Cause = "individuals"
	CauseUnknown     Cause = "unknown"
)

// Predict returns a prediction for each embedding. They lie end to end, Dim
// numbers each. An item's prediction does not depend on the others.
func (m *Model) Predict(ctx context.Context, embeddings []float32) ([]Prediction, error) {
	dim := m.Dim()
	if len(embeddings)%dim != 0 {
		return nil, fault.Badf("%d numbers are not a whole number of embeddings of %d dimensions", len(embeddings), dim)
	}
	rows := len(embeddings) / dim
	groups, levels := len(m.head.Groups)+len(m.extras), len(m.head.Levels)
	predictions := make([]Prediction, rows)
	groupStore, shareStore := make([]GroupPrediction, rows*groups), make([]float64, rows*levels)
	broken := make([]bool, rows)
	err := m.scorer().Score(ctx, embeddings, func(row int, r *head.Result) {
		if r.Huge {
			broken[row] = !head.Finite(part(embeddings, row, dim))
		}
		if m.attributes != nil {
			m.gather(&predictions[row], r)
			return
		}
		predictions[row] = m.prediction(r, part(groupStore, row, groups), part(shareStore, row, levels))
	})
	if err != nil {
		return nil, err
	}
	if row := slices.Index(broken, true); row >= 0 {
		return nil, fault.Badf("embedding %d holds a NaN or an infinity", row+1)
	}
	return predictions, nil
}

// part returns the i-th run of n elements, or nil for runs of none.
func part[T any](store []T, i, n int) []T {
	if n == 0 {
		return nil
	}
	return slices.Clip(store[i*n : (i+1)*n])
}

func (m *Model) prediction(r *head.Result, groups []GroupPrediction, shares []float64) Prediction {
	for g, f := range r.Groups {
		groups[g] = GroupPrediction{Mean: f.Mean, Std: math.Sqrt(f.Variance), shift: r.Shifts[g]}
	}
	copy(shares, r.Shares)
	p := Prediction{
		Mean: r.Mean, Std: math.Sqrt(r.Variance), Disagreement: math.Sqrt(r.Disagreement),
		Unfamiliar: !r.Familiar, Foreign: r.Foreign, Groups: groups, BetweenGroups: math.Sqrt(r.Between),
		Shares: shares, Polarization: math.NaN(),
	}
	if m.head.Labels != nil {
		p.Label = m.head.Labels[floats.MaxIdx(shares)]
	} else {
		p.Polarization = head.Polarization(shares, m.head.Levels)
	}
	if len(r.Axes) > 0 {
		p.Axes, p.Viewpoint = slices.Clone(r.Axes), min(m.head.Reached(p.Mean)*floats.Norm(r.Axes, 2), p.Disagreement)
	}
	m.flagAll(&p)
	return p
}

// Flag sets the flags of predictions that the head made under another card.
func (p Parts) Flag(predictions []Prediction) {
	m := p.Model()
	for i := range predictions {
		m.flagAll(&predictions[i])
	}
}

func (m *Model) flagAll(p *Prediction) {
	p.DividesGroups = m.card.Evidence.DividesGroups.Shown && p.BetweenGroups > m.card.Thresholds.DividesGroups
	p.DividesViewpoints = m.card.Evidence.DividesViewpoints.Shown && p.Viewpoint > m.card.Thresholds.DividesViewpoints
	m.flag(p, p.BetweenGroups)
}

// flag sets Contested and ContestedBy, for an audience whose groups' means have
// the standard deviation between.
func (m *Model) flag(p *Prediction, between float64) {
	// A threshold is a quantile of predictions, so items may sit on it, and mixing them must not flag them by rounding.
	p.Contested = p.Disagreement > m.card.Thresholds.Contested*(1+1e-12)
	p.ContestedBy = ""
	if p.Contested {
		p.ContestedBy = m.cause(p.Disagreement, between)
	}
}

func (m *Model) cause(disagreement, between float64) Cause {
	byGroups := 2*between*between >= disagreement*disagreement
	switch {
	case byGroups && m.card.Evidence.Groups.Shown:
		return CauseGroups
	case !byGroups && m.card.Evidence.Individuals.Shown:
		return CauseIndividuals
	}
	return CauseUnknown
}

func (p Prediction) forecast() head.Forecast {
	return head.Forecast{Mean: p.Mean, Variance: p.Std * p.Std, Disagreement: p.Disagreement * p.Disagreement, Shares: p.Shares}
}

// Prefer returns the share of votes that a is expected to win against b. A
// model of ratings takes the winner to be the one rated better.
func (m *Model) Prefer(a, b Prediction) float64 {
	lead := head.Lead(a.forecast(), b.forecast())
	if !m.head.Likelihood().Traits().Votes {
		lead *= m.direction()
	}
	return stats.NormalCDF(lead)
}

// direction is 1 when a higher rating is better, and otherwise -1.
func (m *Model) direction() float64 {
	if m.card.LowerIsBetter {
		return -1
	}
	return 1
}

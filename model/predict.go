package model

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"pluralrm/internal/fault"
	"pluralrm/internal/head"
	"pluralrm/internal/seq"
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
	// set unless held-out ratings confirmed such flags.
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
	// set unless held-out ratings confirmed such flags.
	DividesViewpoints bool

	// Label is the likeliest of a categorical model's. Shares is then parallel to
	// Model.Labels, Disagreement is the chance that two annotators choose
	// differently, Std that chance with the model's own doubt, and Mean zero.
	Label string `json:",omitempty"`

	// Attributes is parallel to Model.Attributes, in a model of several. The Mean, Std,
	// Disagreement and Groups above are then those of the weighted sum; see WithWeights.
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

// The causes. CauseUnknown stands wherever held-out ratings did not confirm another.
const (
	CauseGroups      Cause = "groups"
	CauseIndividuals Cause = "individuals"
	CauseUnknown     Cause = "unknown"
)

// Predict returns a prediction for each embedding. They lie end to end, Dim
// numbers each. An item's prediction does not depend on the others.
func (m *Model) Predict(ctx context.Context, embeddings []float32) ([]Prediction, error) {
	return m.predict(ctx, head.EveryFold, embeddings)
}

// predict uses the fold model of that number, if there is one, and else the whole.
func (m *Model) predict(ctx context.Context, fold int8, embeddings []float32) ([]Prediction, error) {
	dim, n, scorer := m.Dim(), len(m.attributes), m.scorers[len(m.scorers)-1]
	if len(embeddings)%dim != 0 {
		return nil, fault.Badf("%d numbers are not a whole number of embeddings of %d dimensions", len(embeddings), dim)
	}
	if fold >= 0 && int(fold) < len(m.scorers) {
		scorer = m.scorers[fold]
	}
	rows := len(embeddings) / dim
	predictions, broken := make([]Prediction, rows), make([]bool, rows)
	parts := predictions
	if m.several() {
		parts = make([]Prediction, rows*n)
	}
	groups := seq.Map(m.attributes, func(a attribute) []GroupPrediction {
		return make([]GroupPrediction, rows*(len(a.Groups)+len(a.Extras)))
	})
	shares := seq.Map(m.attributes, func(a attribute) []float64 { return make([]float64, rows*len(a.Levels)) })
	err := scorer().Score(ctx, embeddings, func(row int, r *head.Result) {
		k := r.Head
		parts[row*n+k] = m.attributes[k].prediction(r, part(groups[k], row, len(r.Groups)), part(shares[k], row, len(r.Shares)))
		if k == n-1 {
			predictions[row], broken[row] = m.join(part(parts, row, n), r.Coordinates), r.Huge && !head.Finite(part(embeddings, row, dim))
		}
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

func (a *attribute) prediction(r *head.Result, groups []GroupPrediction, shares []float64) Prediction {
	for g, f := range r.Groups {
		groups[g] = GroupPrediction{Mean: f.Mean, Std: math.Sqrt(f.Variance), shift: r.Shifts[g]}
	}
	copy(shares, r.Shares)
	p := Prediction{
		Mean: r.Mean, Std: math.Sqrt(r.Variance), Disagreement: math.Sqrt(r.Disagreement),
		Unfamiliar: !r.InDistribution, Foreign: r.Foreign, Groups: groups, BetweenGroups: math.Sqrt(r.Between),
		Shares: shares, Polarization: math.NaN(),
	}
	if a.Labels != nil {
		p.Label = a.Labels[floats.MaxIdx(shares)]
	} else {
		p.Polarization = head.Polarization(shares, a.Levels)
	}
	if len(r.Axes) > 0 {
		p.Axes, p.Viewpoint = slices.Clone(r.Axes), min(a.Reached(p.Mean)*floats.Norm(r.Axes, 2), p.Disagreement)
	}
	a.card.flagAll(&p)
	return p
}

func (p Prediction) forecast() head.Forecast {
	return head.Forecast{Mean: p.Mean, Variance: p.Std * p.Std, Disagreement: p.Disagreement * p.Disagreement, Shares: p.Shares}
}

// Prefer returns the share of votes that a is expected to win against b. A
// model of ratings takes the winner to be the one rated better.
func (m *Model) Prefer(a, b Prediction) float64 {
	lead := head.Lead(a.forecast(), b.forecast())
	if !head.Of(m).Likelihood().Traits().Votes {
		lead *= m.card.direction()
	}
	return stats.NormalCDF(lead)
}

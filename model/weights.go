package model

import (
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"pluralrm/internal/fault"
	"pluralrm/internal/seq"
)

// A Weighing is the weights that training learned for the attributes, from an
// overall rating or from votes. A weight multiplies an attribute's mean, in its
// own units, negated where lower is better.
type Weighing struct {
	// Overall names the rating that they were fitted to. It is empty for votes.
	Overall string `json:"overall,omitempty"`
	// Judged counts the items, or the pairs.
	Judged  int               `json:"judged"`
	Weights map[string]Figure `json:"weights"`
	// Groups has each group's own weights, shrunk towards those. They describe
	// the training annotators, and no reward uses them.
	Groups map[string]map[string]float64 `json:"groups,omitempty"`
	// Correlation is that of the reward with what it was fitted to, out of fold,
	// and EqualCorrelation the same for equal weights on standardised attributes.
	Correlation      Figure `json:"correlation"`
	EqualCorrelation Figure `json:"equal_correlation"`
	// Picks measures that reward within prompts, without any gate.
	Picks *PickQuality `json:"picks,omitempty"`
	// Gate says whether the weights depend on the item. Its figure is the share
	// of the held-out squared error that this saves.
	Gate Check `json:"gate"`
}

// WithWeights returns a model whose reward is the weighted sum of its
// attributes' rewards, in place of any that it learned. One that is not named
// weighs nothing. It is cheap: the two share their packed weights.
func (m *Model) WithWeights(weights map[string]float64) (*Model, error) {
	if !m.several() {
		return nil, fault.Badf("weights need a model of several attributes, and this is one head: train with --attributes")
	}
	other := *m
	other.weights, other.gated = make([]float64, len(m.attributes)), false
	for _, name := range slices.Sorted(maps.Keys(weights)) {
		if _, err := m.Attribute(name); err != nil {
			return nil, err
		}
		other.weights[slices.Index(m.Attributes(), name)] = weights[name]
	}
	if size := floats.Norm(other.weights, 1); !(size > 0 && size < 1e12) {
		return nil, fault.Badf("the attributes' weights must be ordinary numbers, and not all zero")
	}
	return &other, nil
}

// Weights returns those of the reward, parallel to Heads, or nil if there
// are none. Gated says that each item scales them by a factor from 0 to 2.
func (m *Model) Weights() (weights []float64, gated bool) { return slices.Clone(m.weights), m.gated }

// gate returns the weights for an item at the given place in the basis.
func (m *Model) gate(coordinates []float32) []float64 {
	return seq.Of(len(m.weights), func(k int) float64 {
		var rise float64
		for j, c := range coordinates {
			rise += m.attributes[k].Gate[j] * float64(c)
		}
		return m.weights[k] * (1 + min(1, max(-1, rise)))
	})
}

// join makes a model's prediction of its attributes', given the item's place in the basis.
func (m *Model) join(parts []Prediction, coordinates []float32) Prediction {
	if !m.several() {
		return parts[0]
	}
	p := Prediction{Attributes: parts, Polarization: math.NaN(), Foreign: parts[0].Foreign, weights: m.weights}
	p.Unfamiliar = slices.ContainsFunc(parts, func(own Prediction) bool { return own.Unfamiliar })
	if m.gated && !p.Unfamiliar { // far outside, a gate means nothing
		p.weights = m.gate(coordinates)
	}
	m.sumUp(&p)
	p.Groups = seq.Of(len(m.groups), func(g int) GroupPrediction {
		return m.weigh(p.weights, func(k int) GroupPrediction { return parts[k].of(m.attributes[k].places[g]) })
	})
	return p
}

// sumUp sets p's own figures from its attributes'.
func (m *Model) sumUp(p *Prediction) {
	sum := m.weigh(p.weights, func(k int) GroupPrediction { return p.Attributes[k].of(pooled) })
	among := m.weigh(p.weights, func(k int) GroupPrediction { return GroupPrediction{Std: p.Attributes[k].Disagreement} })
	p.Mean, p.Std, p.Disagreement = sum.Mean, sum.Std, min(sum.Std, among.Std)
	p.Contested = slices.ContainsFunc(p.Attributes, func(own Prediction) bool { return own.Contested })
}

// weigh returns the mean and the standard deviation of the weighted sum. An
// item's weights act on departures from the training mean, so that the gate
// cannot move the reward of an average item.
func (m *Model) weigh(weights []float64, of func(k int) GroupPrediction) (sum GroupPrediction) {
	spreads := make([]float64, 0, 16)
	for k, weight := range weights {
		own, sign, centre := of(k), m.attributes[k].card.direction(), m.attributes[k].ScoreCentre
		sum.Mean, spreads = sum.Mean+sign*(m.weights[k]*centre+weight*(own.Mean-centre)), append(spreads, sign*weight*own.Std)
	}
	for k, spread := range spreads {
		sum.Std += spread * floats.Dot(m.card.Correlations[k], spreads)
	}
	sum.Std = math.Sqrt(max(0, sum.Std))
	return sum
}

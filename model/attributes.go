package model

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"pluralrm/internal/fault"
	"pluralrm/internal/head"
	"pluralrm/internal/table"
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

// Attributes names those of a model that has several, and is nil for any other.
// Such a model's Prediction has one for each of them. Its own Mean, Std and
// Groups are those of the weighted sum; see WithWeights.
func (m *Model) Attributes() (names []string) {
	for _, own := range m.attributes {
		names = append(names, own.card.Attribute)
	}
	return names
}

// Attribute returns the model of one attribute, with a checksum of its own. A
// model of that attribute alone returns itself.
func (m *Model) Attribute(name string) (*Model, error) {
	names := m.Attributes()
	switch k := slices.Index(names, name); {
	case k >= 0:
		return m.attributes[k], nil
	case names == nil && name == m.card.Attribute:
		return m, nil
	case names == nil && m.card.Attribute == "":
		return nil, fault.Badf("the model has one head, which has no name, and so no attribute %q", name)
	case names == nil:
		names = []string{m.card.Attribute}
	}
	return nil, fault.Badf("the model has no attribute %q: name one of %q%s", name, names, table.DidYouMean(name, names))
}

// withAttributes sets up a model whose head has some.
func (m Model) withAttributes() *Model {
	if m.head == nil {
		return m.repacked()
	}
	for k, h := range m.head.Attributes {
		card := m.card.Attributes[k]
		checksum := fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(m.checksum+"/"+card.Attribute)))
		m.attributes = append(m.attributes, Parts{Head: h, Card: card, Checksum: checksum}.Model())
		if w := m.card.Weighing; w != nil {
			m.weights, m.gate = append(m.weights, w.Weights[card.Attribute].Value), m.head.Gate
		}
	}
	return m.repacked()
}

// eachAttribute returns a copy whose attributes have been through change.
func (m Model) eachAttribute(change func(*Model) (*Model, error)) (*Model, error) {
	m.attributes = slices.Clone(m.attributes)
	for k, own := range m.attributes {
		var err error
		if m.attributes[k], err = change(own); err != nil {
			return nil, err
		}
	}
	return m.repacked(), nil
}

// joinGroups lists the groups that any attribute has, and each one's place in each.
func (m *Model) joinGroups() {
	m.allGroups, m.ownGroups = nil, nil
	for _, own := range m.attributes {
		for _, name := range own.Groups() {
			if !slices.Contains(m.allGroups, name) {
				m.allGroups = append(m.allGroups, name)
			}
		}
	}
	for _, own := range m.attributes {
		names, places := own.Groups(), make([]int, len(m.allGroups))
		for g, name := range m.allGroups {
			places[g] = slices.Index(names, name) // or pooled
		}
		m.ownGroups = append(m.ownGroups, places)
	}
}

// WithWeights returns a model whose reward is the weighted sum of its
// attributes' rewards, in place of any that it learned. One that is not named
// weighs nothing. It is cheap: the two share their packed weights.
func (m *Model) WithWeights(weights map[string]float64) (*Model, error) {
	if m.attributes == nil {
		return nil, fault.Badf("weights need a model of several attributes, and this is one head: train with --attributes")
	}
	with := *m
	with.weights, with.gate = make([]float64, len(m.attributes)), nil
	for _, name := range slices.Sorted(maps.Keys(weights)) {
		if _, err := m.Attribute(name); err != nil {
			return nil, err
		}
		with.weights[slices.Index(m.Attributes(), name)] = weights[name]
	}
	if size := floats.Norm(with.weights, 1); !(size > 0 && size < 1e12) {
		return nil, fault.Badf("the attributes' weights must be ordinary numbers, and not all zero")
	}
	return &with, nil
}

// Weights returns those of the reward, parallel to Attributes, or nil if there
// are none. Gated says that each item scales them by a factor from 0 to 2.
func (m *Model) Weights() (weights []float64, gated bool) {
	return slices.Clone(m.weights), len(m.gate) > 0
}

// gather puts a result of the scorer in its place. The whole's comes last.
func (m *Model) gather(p *Prediction, r *head.Result) {
	if p.Attributes == nil {
		p.Attributes = make([]Prediction, len(m.attributes))
	}
	if k := r.Attribute - 1; k >= 0 {
		p.Attributes[k] = m.attributes[k].prediction(r, make([]GroupPrediction, len(r.Groups)), slices.Clone(r.Shares))
		p.Unfamiliar, p.Foreign = p.Unfamiliar || p.Attributes[k].Unfamiliar, r.Foreign
		return
	}
	p.Polarization, p.weights = math.NaN(), slices.Clone(m.weights)
	for k, slopes := range m.gate {
		var rise float64
		for j, c := range r.Coordinates {
			rise += slopes[j] * float64(c)
		}
		if !p.Unfamiliar { // far outside, a gate means nothing
			p.weights[k] *= 1 + min(1, max(-1, rise))
		}
	}
	m.sumUp(p)
	p.Groups = make([]GroupPrediction, len(m.allGroups))
	for g := range p.Groups {
		p.Groups[g] = m.weigh(p.weights, func(k int) GroupPrediction { return p.Attributes[k].of(m.ownGroups[k][g]) })
	}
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
		own, sign, centre := of(k), m.attributes[k].direction(), m.attributes[k].head.ScoreCentre
		sum.Mean, spreads = sum.Mean+sign*(m.weights[k]*centre+weight*(own.Mean-centre)), append(spreads, sign*weight*own.Std)
	}
	for k, spread := range spreads {
		sum.Std += spread * floats.Dot(m.card.Correlations[k], spreads)
	}
	sum.Std = math.Sqrt(max(0, sum.Std))
	return sum
}

// forEach is For of each attribute.
func (m *Model) forEach(p Prediction, a Audience) Prediction {
	p.Attributes = slices.Clone(p.Attributes)
	for k, own := range m.attributes {
		members := slices.Clone(a.members)
		for j, b := range members {
			if b.group != pooled {
				members[j].group = m.ownGroups[k][b.group]
			}
		}
		if slices.ContainsFunc(members, func(b member) bool { return b.group != pooled }) {
			p.Attributes[k] = own.For(p.Attributes[k], Audience{members: members})
		}
	}
	m.sumUp(&p)
	return p
}

// bridgeEach weighs each attribute as the side that likes it least sees it.
func (m *Model) bridgeEach(p Prediction) float64 {
	return m.weigh(p.weights, func(k int) GroupPrediction {
		own := m.attributes[k]
		return GroupPrediction{Mean: own.direction() * own.bridge(p.Attributes[k], Audience{})}
	}).Mean
}

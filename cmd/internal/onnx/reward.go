package onnx

import (
	"math"
	"slices"

	"pluralrm/internal/head"
	"pluralrm/internal/seq"
	"pluralrm/model"
)

// A part is one attribute's prediction for the audience.
type part struct {
	prediction
	head *head.Head
	jury *head.Jury
	// byGroup has the means of the attribute's groups, and then the pooled one. Places has
	// the place there of each of the model's groups: the pooled head stands in for one that it lacks.
	byGroup value
	places  []int
}

// part lays out n's head for a jury, or for an audience that gives each of the model's groups a share.
func (n *network) part(groups []string, audience []float64, jury *head.Jury) part {
	pooled := n.predict()
	wide, shares := n.withPooled(pooled), make([]float64, n.groupCount()+1)
	p := part{prediction: pooled, head: n.head, jury: jury, byGroup: wide.groups.mean}
	own := slices.Concat(n.head.Groups, seq.Map(n.head.Extras, func(e head.Extra) string { return e.Name }))
	for g, name := range groups {
		place := slices.Index(own, name)
		if place < 0 {
			place = len(own)
		}
		if p.places = append(p.places, place); audience != nil {
			shares[place] += audience[g]
		}
	}
	if jury != nil {
		p.prediction = n.forJury(pooled, jury)
	} else if slices.ContainsFunc(shares[:len(own)], func(share float64) bool { return share > 0 }) {
		p.prediction = n.mix(wide, shares)
		p.groups = pooled.groups
	}
	return p
}

// reward is model.Model.OwnReward.
func (n *network) reward(m *model.Model, parts []part, audience []float64, rule model.Rule, familiar value) value {
	base, gated := m.Weights()
	weights := n.unsqueeze(n.vector(base), 0)
	if gated {
		basis := n.head.Basis
		basis.Bias = make([]float32, basis.Out)
		gate := matrix(slices.Concat(seq.Map(parts, func(p part) []float64 { return p.head.Gate })...), basis.Out)
		weights = n.mul(weights, n.add(n.scalar(1), n.op("Where", familiar, n.clip(n.linear(n.linear(n.x, basis), gate), -1, 1), n.scalar(0))))
	}
	// Each attribute's term is in its own units, less its training mean, and turned so that more is better.
	sum, origin, stds := n.scalar(0), 0.0, make([]value, len(parts))
	for k, p := range parts {
		n.head = p.head
		mean, direction := p.mean, m.Heads()[k].OwnReward(model.Prediction{Mean: 1}, model.Audience{}, model.Rule{})
		if rule.NeedsGroups() {
			mean = n.gather(p.byGroup, p.places)
		} else if rule.NeedsPeople() {
			mean = n.leastPleased(p, direction)
		}
		sum = n.add(sum, n.mul(n.times(mean, direction*n.head.ScoreScale), n.columns(weights, k, k+1)))
		origin, stds[k] = origin+base[k]*direction*n.head.ScoreCentre, n.times(n.deviation(p.variance), direction)
	}
	if sum = n.add(sum, n.scalar(origin)); rule.NeedsGroups() {
		outside := make([]float64, len(m.Groups()))
		for g, share := range audience {
			if share == 0 {
				outside[g] = math.Inf(1)
			}
		}
		return n.reduce("ReduceMin", n.add(sum, n.vector(outside)))
	}
	spreads, correlations := n.mul(n.concat(stds...), weights), []float64{1}
	if len(parts) > 1 {
		correlations = slices.Concat(m.Card().Correlations...)
	}
	variance := n.sum(n.mul(spreads, n.linear(spreads, matrix(correlations, len(parts)))), 1)
	// A rule is linear in the std, so the model tells its slope.
	return n.add(sum, n.times(n.op("Sqrt", n.op("Relu", variance)), m.Heads()[0].OwnReward(model.Prediction{Std: 1}, model.Audience{}, rule)))
}

// withPooled makes the pooled head one more group.
func (n *network) withPooled(p prediction) prediction {
	if n.groupCount() == 0 {
		p.groups = p.forecast
		return p
	}
	p.groups.mean, p.groups.variance = n.concat(p.groups.mean, p.mean), n.concat(p.groups.variance, p.variance)
	if p.shares != "" {
		p.groups.shares = n.concat(p.groups.shares, n.unsqueeze(p.shares, 1))
	}
	return p
}

package onnx

import (
	"math"
	"slices"

	"pluralrm/cmd/internal/scoring"
	"pluralrm/internal/head"
	"pluralrm/model"
)

// attributes returns the scores of the whole and of each attribute, for an
// audience that gives each of the whole's groups a share, and a way to lay out the reward.
func (n *network) attributes(m *model.Model, audience []float64, rule model.Rule) (scores []map[string]value, reward func() (own, familiar value)) {
	whole, familiar, groups := n.head, n.ordinary, m.Groups()
	// Each attribute's part is in its own units, less its training mean, and turned so that more is better.
	var means, stds []value
	var centres []float64
	scores = make([]map[string]value, 1)
	for _, own := range scoring.Each(m) {
		parts := model.PartsOf(own)
		n.head, n.extras = parts.Head, parts.Extras
		pooled, direction := n.predict(), own.Reward(model.Prediction{Mean: 1}, model.Audience{}, model.Rule{})
		// The pooled head stands in, last, for a group that the attribute lacks.
		places, shares := make([]int, len(groups)), make([]float64, n.groupCount()+1)
		for g, name := range groups {
			if places[g] = slices.Index(own.Groups(), name); places[g] < 0 {
				places[g] = n.groupCount()
			}
			if audience != nil {
				shares[places[g]] += audience[g]
			}
		}
		p, wide := pooled, n.withPooled(pooled)
		if slices.ContainsFunc(shares[:n.groupCount()], func(share float64) bool { return share > 0 }) {
			p = n.mix(wide, shares)
			p.groups = pooled.groups
		}
		scores, familiar = append(scores, n.scores(own.Card(), p)), n.op("And", familiar, p.familiar)

		mean := n.times(p.mean, direction*n.head.ScoreScale)
		switch {
		case rule.NeedsGroups():
			var columns []value
			for _, place := range places {
				columns = append(columns, n.columns(wide.groups.mean, place, place+1))
			}
			mean = n.times(n.concat(columns...), direction*n.head.ScoreScale)
		case rule.NeedsPeople() && own.Card().People != nil:
			mean = n.sub(n.bridge(p, nil, direction), n.scalar(direction*n.head.ScoreCentre))
		case rule.NeedsPeople():
			mean = n.times(pooled.mean, direction*n.head.ScoreScale)
		}
		means, stds, centres = append(means, mean), append(stds, n.times(n.deviation(p.variance), direction)), append(centres, direction*n.head.ScoreCentre)
	}
	n.head, scores[0] = whole, map[string]value{"unfamiliar": n.op("Not", familiar)}

	return scores, func() (value, value) {
		base, gated := m.Weights()
		weights, origin := n.unsqueeze(n.vector(base), 0), 0.0
		if gated {
			basis := head.Linear{Out: whole.Basis.Out, In: whole.Basis.In, Weight: whole.Basis.Weight, Bias: make([]float32, whole.Basis.Out)}
			rise := n.clip(n.linear(n.linear(n.x, basis), matrix(slices.Concat(whole.Gate...), basis.Out)), -1, 1)
			weights = n.mul(weights, n.add(n.scalar(1), n.op("Where", familiar, rise, n.scalar(0))))
		}
		sum := n.scalar(0)
		for k, mean := range means {
			sum, origin = n.add(sum, n.mul(mean, n.columns(weights, k, k+1))), origin+base[k]*centres[k]
		}
		if sum = n.add(sum, n.scalar(origin)); rule.NeedsGroups() {
			outside := make([]float64, len(groups))
			for g, share := range audience {
				if share == 0 {
					outside[g] = math.Inf(1)
				}
			}
			return n.reduce("ReduceMin", n.add(sum, n.vector(outside))), familiar
		}
		spreads := n.mul(n.concat(stds...), weights)
		variance := n.sum(n.mul(spreads, n.linear(spreads, matrix(slices.Concat(m.Card().Correlations...), len(base)))), 1)
		deviations := m.Reward(model.Prediction{Std: 1}, model.Audience{}, rule)
		return n.add(sum, n.times(n.op("Sqrt", n.op("Relu", variance)), deviations)), familiar
	}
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

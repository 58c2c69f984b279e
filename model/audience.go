package model

import (
	"fmt"
	"maps"
	"math"
	"slices"

	"pluralrm/internal/fault"
	"pluralrm/internal/head"
	"pluralrm/internal/seq"
	"pluralrm/internal/table"
)

// An Audience is a mixture of one model's groups, or a jury of people. The
// zero value is everybody: the pooled head.
type Audience struct {
	juries
	members []member
}

type juries = head.Hidden[[]*head.Jury]

// IsJury reports whether the audience is a jury.
func (a Audience) IsJury() bool { return head.Juries(a) != nil }

// jury returns the audience's jury for the k-th attribute, or nil.
func (a Audience) jury(k int) *head.Jury {
	if !a.IsJury() {
		return nil
	}
	return head.Juries(a)[k]
}

type member struct {
	group  int // or pooled
	weight float64
}

const pooled = -1

// Audience mixes groups by the given weights, which need not sum to one. A
// group that the model does not know is refused. The name "" is the pooled head.
func (m *Model) Audience(weights map[string]float64) (Audience, error) {
	var a Audience
	groups, total := m.groups, 0.0
	for _, name := range slices.Sorted(maps.Keys(weights)) {
		weight := weights[name]
		if !finite(weight) || weight < 0 {
			return Audience{}, fault.Badf("group %q has the weight %v: use a number from zero up", name, weight)
		}
		group := slices.Index(groups, name)
		if group == pooled && name != "" {
			return Audience{}, unknownGroup(name, groups)
		}
		if weight > 0 {
			a.members, total = append(a.members, member{group, weight}), total+weight
		}
	}
	if len(weights) > 0 && (total == 0 || !finite(total)) {
		return Audience{}, fault.Badf("the groups' weights sum to %v: give shares such as 0.7 and 0.3", total)
	}
	for i := range a.members {
		a.members[i].weight /= total
	}
	if !slices.ContainsFunc(a.members, func(b member) bool { return b.group != pooled }) {
		a.members = nil
	}
	return a, nil
}

func unknownGroup(name string, groups []string) error {
	const mostNamed = 12
	has := "it was trained without groups"
	if len(groups) > mostNamed {
		has = fmt.Sprintf("it has %q and %d more", groups[:mostNamed], len(groups)-mostNamed)
	} else if len(groups) > 0 {
		has = fmt.Sprintf("it has %q", groups)
	}
	return fault.Badf("the model has no group %.60q (%s): name another, or add it with --adapter or --group-features%s", name, has, table.DidYouMean(name, groups))
}

func (p Prediction) of(group int) GroupPrediction {
	if group == pooled {
		return GroupPrediction{Mean: p.Mean, Std: p.Std}
	}
	return p.Groups[group]
}

// For turns what Predict gave into the prediction for an audience. Mean, Std
// and Shares are the mixture's; Disagreement keeps its ratio to Std, and
// Contested and ContestedBy follow it. A jury has a Disagreement of its own.
// The rest stays.
func (m *Model) For(p Prediction, a Audience) Prediction {
	switch {
	case a.members == nil && !a.IsJury():
		return p
	case !m.several():
		return m.attributes[0].forAudience(p, a.members, a.jury(0))
	}
	p.Attributes = seq.Of(len(m.attributes), func(k int) Prediction {
		own := &m.attributes[k]
		return own.forAudience(p.Attributes[k], own.among(a.members), a.jury(k))
	})
	m.sumUp(&p)
	return p
}

// among renumbers some of the model's groups as the attribute's. The pooled head stands in for those that it lacks.
func (a *attribute) among(members []member) []member {
	return seq.Map(members, func(b member) member {
		if b.group != pooled {
			b.group = a.places[b.group]
		}
		return b
	})
}

func (a *attribute) forAudience(p Prediction, members []member, jury *head.Jury) Prediction {
	if jury != nil {
		return a.forJury(p, jury)
	}
	if !slices.ContainsFunc(members, func(b member) bool { return b.group != pooled }) {
		return p
	}
	var mean, within, between float64
	for _, b := range members {
		mean += b.weight * p.of(b.group).Mean
	}
	for _, b := range members {
		g := p.of(b.group)
		within += b.weight * g.Std * g.Std
		between += b.weight * (g.Mean - mean) * (g.Mean - mean)
	}
	q := p
	q.Mean, q.Std = mean, math.Sqrt(within+between)
	q.Disagreement = q.Std * (p.Disagreement / p.Std)
	a.card.flag(&q, math.Sqrt(between))
	if p.Shares != nil {
		q.Shares = make([]float64, len(p.Shares))
		for _, b := range members {
			for l, share := range a.GroupShares(p.forecast(), p.of(b.group).shift) {
				q.Shares[l] += b.weight * share
			}
		}
		q.Polarization = head.Polarization(q.Shares, a.Levels)
	}
	return q
}

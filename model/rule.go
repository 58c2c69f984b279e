package model

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"pluralrm/internal/fault"
	"pluralrm/internal/stats"
)

// A Rule makes one reward of a prediction. The zero value is the mean.
type Rule struct {
	deviations float64 // how many Std to add
	worstGroup bool
	bridging   bool
}

// ParseRule reads "mean", "quantile=Q", "worst-group" or "bridging". The quantile
// counts from the bad end of the scale, so that 0.1 is cautious in either direction.
func ParseRule(text string) (Rule, error) {
	if level, ok := strings.CutPrefix(text, "quantile="); ok {
		q, err := strconv.ParseFloat(level, 64)
		if z := stats.NormalQuantile(q); err == nil && finite(z) {
			return Rule{deviations: z}, nil
		}
		return Rule{}, fault.Badf("%q: a quantile lies between 0 and 1, as in quantile=0.1", text)
	}
	switch text {
	case "", "mean":
		return Rule{}, nil
	case "worst-group":
		return Rule{worstGroup: true}, nil
	case "bridging":
		return Rule{bridging: true}, nil
	}
	return Rule{}, fault.Badf("%q is not a way to rank: use mean, quantile=0.1, worst-group or bridging", text)
}

// NeedsGroups reports whether the rule means anything only to a model with groups.
func (r Rule) NeedsGroups() bool { return r.worstGroup }

// NeedsPeople reports whether the rule means anything only to a model with Card.People.
func (r Rule) NeedsPeople() bool { return r.bridging }

// CheckRule says what the model lacks for the rule, if anything.
func (m *Model) CheckRule(r Rule) error {
	knowsPeople := func(c Card) bool { return c.People != nil }
	switch {
	case r.NeedsGroups() && len(m.Groups()) == 0:
		return fault.Badf("worst-group needs a model that was trained with groups, and this one has none: use mean or quantile=0.1")
	case r.NeedsPeople() && !slices.ContainsFunc(m.card.Heads(), knowsPeople):
		return fault.Badf("bridging needs a model that was trained on ratings with annotators' ids, and this one was not: use mean or quantile=0.1")
	}
	return nil
}

// Reward applies the rule to what Predict gave, for an audience. Higher is better.
// An unfamiliar item gets Floor. A Rewarder has further options.
func (m *Model) Reward(p Prediction, a Audience, r Rule) float64 {
	if p.Unfamiliar {
		return m.Floor(a, r)
	}
	return m.OwnReward(p, a, r)
}

// OwnReward is Reward without the floor, and so can be arbitrarily high for junk.
// Where lower ratings are better, it is the negated rating. The worst group is sought
// among the audience's groups, or for the zero audience among all. Bridging takes, on
// each attribute, the viewpoint that likes the item least, among a jury's or else among all.
func (m *Model) OwnReward(p Prediction, a Audience, r Rule) float64 {
	sign := m.card.direction()
	switch {
	case r.bridging && m.several():
		return m.weigh(p.weights, func(k int) GroupPrediction {
			return GroupPrediction{Mean: m.attributes[k].leastPleased(p.Attributes[k], a.jury(k))}
		}).Mean
	case r.bridging:
		return sign * m.attributes[0].leastPleased(p, a.jury(0))
	case !r.worstGroup || len(p.Groups) == 0:
		p = m.For(p, a)
		return sign*p.Mean + r.deviations*p.Std
	}
	worst := math.Inf(1)
	for _, b := range a.members {
		worst = min(worst, sign*p.of(b.group).Mean)
	}
	if len(a.members) == 0 {
		for _, g := range p.Groups {
			worst = min(worst, sign*g.Mean)
		}
	}
	return worst
}

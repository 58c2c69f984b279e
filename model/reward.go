package model

import (
	"math"
	"strconv"
	"strings"

	"pluralrm/internal/fault"
	"pluralrm/internal/stats"
)

// A Rule makes one reward of a prediction. The zero value is the mean, with the
// floor for an unfamiliar item.
type Rule struct {
	deviations float64 // how many Std to add
	worstGroup bool
	bridging   bool
	keep       bool // an unfamiliar item's own reward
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

// KeepUnfamiliar returns the rule without its floor, so that an unfamiliar item
// keeps the head's own reward. That can be arbitrarily high.
func (r Rule) KeepUnfamiliar() Rule {
	r.keep = true
	return r
}

// NeedsGroups reports whether the rule means anything only to a model with groups.
func (r Rule) NeedsGroups() bool { return r.worstGroup }

// NeedsPeople reports whether the rule means anything only to a model with Card.People.
func (r Rule) NeedsPeople() bool { return r.bridging }

// Reward applies the rule to what Predict gave, for an audience. Higher is
// better: where lower ratings are, the reward is the negated rating. The worst
// group is sought among the audience's groups, or for the zero audience among all.
// Bridging takes the viewpoint that likes the item least, among a jury's or else among all.
// An unfamiliar item gets Floor.
func (m *Model) Reward(p Prediction, a Audience, r Rule) float64 {
	if p.Unfamiliar && !r.keep {
		return m.Floor(a, r)
	}
	if r.bridging && p.Attributes != nil {
		return m.bridgeEach(p)
	}
	if r.bridging {
		return m.bridge(p, a)
	}
	if !r.worstGroup || len(p.Groups) == 0 {
		p = m.For(p, a)
		return m.direction()*p.Mean + r.deviations*p.Std
	}
	worst := math.Inf(1)
	for _, b := range a.members {
		worst = min(worst, m.direction()*p.of(b.group).Mean)
	}
	if len(a.members) == 0 {
		for _, g := range p.Groups {
			worst = min(worst, m.direction()*g.Mean)
		}
	}
	return worst
}

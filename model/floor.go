package model

import (
	"math"

	"pluralrm/internal/head"

	"gonum.org/v1/gonum/floats"
)

// Floor returns a reward below any that the rule gives on the model's scale:
// that of an item one whole scale beyond the bad end, and as uncertain as the
// scale is wide. For a jury or for bridging it is lower still, by as much as a
// juror or a side departs on an item whose viewpoint is half the scale.
// Several attributes have the weighted sum of their floors.
func (m *Model) Floor(a Audience, r Rule) (floor float64) {
	for k, weight := range m.weights {
		own := &m.attributes[k]
		floor += math.Abs(weight) * own.floor(a.jury(k), r)
		if weight < 0 { // the good end of the scale is then the bad one
			floor += weight * own.card.direction() * (own.card.Scale.Min + own.card.Scale.Max)
		}
	}
	return floor
}

func (a *attribute) floor(jury *head.Jury, r Rule) float64 {
	low, high := a.span()
	width, sign, furthest := high-low, a.card.direction(), 0.0
	if jury != nil {
		furthest = jury.Furthest
	}
	if r.bridging {
		for _, side := range a.sides {
			furthest = max(furthest, width*floats.Norm(side, 2)/2)
		}
	}
	return min(sign*(low-width), sign*(high+width)) + min(0, r.deviations*width) - furthest
}

// span returns the ends of the rating scale.
func (a *attribute) span() (low, high float64) {
	low, high = a.card.Scale.Min, a.card.Scale.Max
	if low == high { // votes have no scale, and their means are in standard deviations
		return low - 5, high + 5
	}
	return low, high
}

// departure is the most that a juror's mean departs from the pooled one: see Floor.
func (a *attribute) departure(j Juror) float64 {
	low, high := a.span()
	return math.Abs(j.Offset) + (high-low)*(math.Abs(j.Slope)+floats.Norm(j.Axes, 2)/2)
}

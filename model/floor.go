package model

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// Floor returns a reward below any that the rule gives on the model's scale:
// that of an item one whole scale beyond the bad end, and as uncertain as the
// scale is wide. For a jury or for bridging it is lower still, by as much as a
// juror or a side departs on an item whose viewpoint is half the scale.
func (m *Model) Floor(a Audience, r Rule) float64 {
	if m.attributes != nil {
		return m.weightedFloor(r)
	}
	low, high := m.span()
	width, floor := high-low, math.Inf(1)
	for _, mean := range []float64{low - width, high + width} {
		for _, std := range []float64{0, width} {
			floor = min(floor, m.Reward(Prediction{Mean: mean, Std: std}, Audience{}, r))
		}
	}
	furthest := a.furthest
	if r.bridging {
		for _, side := range m.sides {
			furthest = max(furthest, width*floats.Norm(side, 2)/2)
		}
	}
	return floor - furthest
}

func (m *Model) weightedFloor(r Rule) (floor float64) {
	for k, weight := range m.weights {
		own := m.attributes[k]
		if floor += math.Abs(weight) * own.Floor(Audience{}, r); weight < 0 {
			floor += weight * own.direction() * (own.card.Scale.Min + own.card.Scale.Max)
		}
	}
	return floor
}

// span returns the ends of the rating scale.
func (m *Model) span() (low, high float64) {
	low, high = m.card.Scale.Min, m.card.Scale.Max
	if low == high { // votes have no scale, and their means are in standard deviations
		return low - 5, high + 5
	}
	return low, high
}

// departure is the most that a juror's mean departs from the pooled one: see Floor.
func (m *Model) departure(j Juror) float64 {
	low, high := m.span()
	return math.Abs(j.Offset) + (high-low)*(math.Abs(j.Slope)+floats.Norm(j.Axes, 2)/2)
}

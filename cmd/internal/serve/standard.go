package serve

import (
	"cmp"
	"fmt"
	"math"

	"pluralrm/model"
)

// A span is where a model's rewards lie, going by its training ratings. Over
// several attributes each figure is the weighted sum.
type span struct{ mean, std, worst, best float64 }

func spanOf(m *model.Model, given map[string]float64) (s span) {
	if with, err := m.WithWeights(given); err == nil { // the scorer has refused wrong ones
		m = with
	}
	weights, _ := m.Weights()
	cards := m.Card().Heads()
	for k, weight := range weights {
		scale := cards[k].Scale
		if cards[k].LowerIsBetter {
			weight = -weight
		}
		s.mean, s.std = s.mean+weight*scale.Mean, s.std+math.Abs(weight)*scale.Std
		s.worst, s.best = s.worst+min(weight*scale.Min, weight*scale.Max), s.best+max(weight*scale.Min, weight*scale.Max)
	}
	return s
}

// standard is the last step of a reward, so it never changes their order.
// Python's Reward takes the same.
func (s span) standard(reward float64) float64 { return (reward - s.mean) / cmp.Or(s.std, 1) }

// clipRange is the default of OpenRLHF's --reward.clip_range.
const clipRange = 10

// clipped reports whether OpenRLHF would flatten an end of the scale.
func (s span) clipped() bool { return s.worst <= -clipRange || s.best > clipRange }

// fitOpenRLHF standardizes a scale that OpenRLHF would flatten, unless the user has
// chosen the units. Where rare ratings would still reach too far, it takes a wider unit.
func (c *call) fitOpenRLHF() {
	s := spanOf(c.config.Model, c.Weights)
	if c.unitsChosen || c.standardize || !s.clipped() {
		return
	}
	s.std = max(s.std, max(s.best-s.mean, s.mean-s.worst)/(0.9*clipRange))
	c.standardize, c.span = true, s
	c.doubt("units", fmt.Sprintf("the ratings run from %.4g to %.4g, and OpenRLHF clips rewards at %d either way, so it gets (reward - %.4g) / %.4g; "+
		"for the ratings' own units, give --standardize=false and widen its --reward.clip_range", s.worst, s.best, clipRange, s.mean, s.std))
}

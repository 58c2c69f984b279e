package serve

import (
	"cmp"
	"fmt"
	"math"

	"pluralrm/cmd/internal/scoring"
	"pluralrm/model"
)

// A span is where a model's rewards lie, going by its training ratings. Over
// several attributes each figure is the weighted sum.
type span struct{ mean, std, worst, best float64 }

func spanOf(m *model.Model, given map[string]float64) (s span) {
	parts, weights := []*model.Model{m}, []float64{1}
	if m.Attributes() != nil {
		if with, err := m.WithWeights(given); err == nil { // the scorer has refused wrong ones
			m = with
		}
		weights, _ = m.Weights()
		parts = scoring.Each(m)
	}
	for k, weight := range weights {
		scale := parts[k].Card().Scale
		if parts[k].Card().LowerIsBetter {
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

// clipping warns of a scale whose ends OpenRLHF would flatten, or is empty.
func (s span) clipping(standardized bool) string {
	mend := "give --standardize, or widen"
	if standardized {
		s.worst, s.best, mend = s.standard(s.worst), s.standard(s.best), "widen"
	}
	if s.worst > -clipRange && s.best <= clipRange {
		return ""
	}
	return fmt.Sprintf("rewards run from %.4g to %.4g, with the floor below, and OpenRLHF clips them at %d either way by default: %s its --reward.clip_range",
		s.worst, s.best, clipRange, mend)
}

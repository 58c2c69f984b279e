package eval

import (
	"cmp"

	"pluralrm/annotators/agreement"
	"pluralrm/data"
	"pluralrm/model"
)

// Consensus says how far annotators agree on one attribute, by their ratings alone.
type Consensus struct {
	// Spread is the standard deviation of one item's ratings, pooled over the items.
	Spread model.Figure `json:"spread"`
	// Alpha is Krippendorff's, on an interval scale.
	Alpha model.Figure `json:"alpha"`
	// Range is that of the training ratings, by which the spreads of two attributes compare.
	Range float64 `json:"range"`
}

// MeasureConsensus takes the model of one attribute, and a set with its ratings. It is nil for labels.
func MeasureConsensus(m *model.Model, set *data.Set) *Consensus {
	if m.Labels() != nil {
		return nil
	}
	c, prompts := &Consensus{Range: cmp.Or(m.Card().Scale.Max-m.Card().Scale.Min, 1)}, agreement.Prompts(set)
	_, _, c.Spread = agreement.Reliability(set, prompts)
	_, _, c.Alpha = agreement.Alpha(set, prompts)
	return c
}

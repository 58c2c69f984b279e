package model

import "pluralrm/internal/base/fault"

// CheckRule says why Reward would mean nothing under the rule, if it would.
func (m *Model) CheckRule(r Rule) error {
	if r.NeedsGroups() && len(m.Groups()) == 0 {
		return fault.Badf("worst-group needs a model that was trained with groups, and this one has none: use mean or quantile=0.1")
	}
	if r.NeedsPeople() && m.card.People == nil {
		return fault.Badf("bridging needs a model that was trained on ratings with annotators' ids, and this one was not: use mean or quantile=0.1")
	}
	return nil
}

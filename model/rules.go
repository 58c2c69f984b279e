package model

import (
	"slices"

	"pluralrm/internal/base/fault"
)

// CheckReward says why the model has no reward, if it has none.
func (m *Model) CheckReward() error {
	switch {
	case m.Labels() != nil:
		return fault.Badf("this model predicts labels, which have no order, so it has no reward: score gives each label's share, and --mix-model takes such a model")
	case m.attributes != nil && m.weights == nil:
		return fault.Badf("this model has the attributes %q and no weights for them: give --weights %s=1,... or --attribute NAME", m.Attributes(), m.Attributes()[0])
	}
	return nil
}

// CheckRule says what the model lacks for the rule, if anything.
func (m *Model) CheckRule(r Rule) error {
	knowsPeople := func(m *Model) bool { return m.card.People != nil }
	switch {
	case r.NeedsGroups() && len(m.Groups()) == 0:
		return fault.Badf("worst-group needs a model that was trained with groups, and this one has none: use mean or quantile=0.1")
	case r.NeedsPeople() && !knowsPeople(m) && !slices.ContainsFunc(m.attributes, knowsPeople):
		return fault.Badf("bridging needs a model that was trained on ratings with annotators' ids, and this one was not: use mean or quantile=0.1")
	}
	return nil
}

package model

import (
	"slices"

	"pluralrm/internal/fault"
	"pluralrm/internal/head"
	"pluralrm/internal/seq"
)

// HasReward reports whether Reward is defined, even if as a constant.
func (m *Model) HasReward() bool {
	return m.Labels() == nil && (m.attributes == nil || m.weights != nil)
}

// CheckReward says why the model cannot rank responses for any audience, if it cannot.
func (m *Model) CheckReward() error {
	switch {
	case m.Labels() != nil:
		return fault.Badf("this model predicts labels, which have no order, so it has no reward: score gives each label's share, and --mix-model takes such a model")
	case m.attributes != nil && m.weights == nil:
		return fault.Badf("this model has the attributes %q and no weights for them: give --weights %s=1,... or --attribute NAME", m.Attributes(), m.Attributes()[0])
	case m.constant(true):
		return fault.Badf("this model found nothing in its embeddings and gives every response one mean, so it cannot rank them: train it on more data or stronger embeddings. score and eval still take it")
	}
	return nil
}

// CheckPooledReward is CheckReward for the zero audience, under a rule that needs no groups or people.
func (m *Model) CheckPooledReward() error {
	if err := m.CheckReward(); err != nil || !m.constant(false) {
		return err
	}
	return fault.Badf("this model gives every response one pooled mean, and only its groups or annotators tell them apart: give --group, --mix, --jury, --by worst-group or --by bridging")
}

// constant reports whether every item gets one pooled mean and, if asked, one for each group and person.
func (m *Model) constant(forAll bool) bool {
	if m.attributes != nil {
		return seq.Where(len(m.attributes), func(k int) bool { return m.weights[k] != 0 && !m.attributes[k].constant(forAll) }) == nil
	}
	departures := []head.Linear{m.head.Blocks[head.GroupBlock], m.head.Blocks[head.ViewpointBlock]}
	for _, extra := range m.extras {
		departures = append(departures, extra.Shift)
	}
	return m.head.Constant(m.head.Likelihood().Traits().Blocks[0]) && (!forAll || !slices.ContainsFunc(departures, head.Linear.Varies))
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

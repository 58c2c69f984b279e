package model

import (
	"context"
	"slices"

	"pluralrm/internal/fault"
	"pluralrm/internal/head"
	"pluralrm/internal/seq"
)

// RewardOptions say how predictions become rewards. The zero value is the default
// of the commands rank and serve: the mean, and the floor for an unfamiliar item.
type RewardOptions struct {
	Rule       Rule
	Unfamiliar Unfamiliar
	// Veto, if set, vetoes each item whose pooled mean under it is worse than
	// VetoThreshold, in its own units and direction. Such an item gets the floor.
	Veto          *Model
	VetoThreshold float64
}

// Unfamiliar says what an item that is out of distribution gets. The zero value gives it the floor.
type Unfamiliar struct {
	// Keep gives it the head's own reward, which can be arbitrarily high.
	Keep bool
	// Reward, if set, is given instead.
	Reward *float64
}

// A Reward is what an item earns, and why.
type Reward struct {
	// Value is the reward. Higher is better.
	Value float64
	// Own is the head's, before any floor or veto. It orders the items that are at the floor.
	Own float64
	// Floored says that it is unfamiliar or has no answer, and Vetoed that VetoMean is beyond the threshold.
	Floored, Vetoed bool
	VetoMean        float64
}

// A Rewarder gives a model's whole reward. It is safe for concurrent use.
type Rewarder struct {
	model    *Model
	audience Audience
	opts     RewardOptions
	floor    float64
}

// Rewarder checks the options against the model and the audience.
func (m *Model) Rewarder(a Audience, opts RewardOptions) (*Rewarder, error) {
	switch {
	case a.IsJury() && opts.Rule.NeedsGroups():
		return nil, fault.Badf("worst-group ranks by groups, and a jury has none: use --by bridging, or leave --jury out")
	case m.CheckRule(opts.Rule) != nil:
		return nil, m.CheckRule(opts.Rule)
	case opts.Veto == nil:
	case opts.Veto.several():
		return nil, fault.Badf("say which of the attributes %q vetoes, with --veto-attribute NAME", opts.Veto.Attributes())
	case opts.Veto.Dim() != m.Dim():
		return nil, fault.Badf("the veto model reads embeddings of %d dimensions and the model of %d: train both on one embedding", opts.Veto.Dim(), m.Dim())
	case !finite(opts.VetoThreshold):
		return nil, fault.Badf("the veto threshold is %v: give a rating in the veto model's units", opts.VetoThreshold)
	}
	return &Rewarder{m, a, opts, m.Floor(a, opts.Rule)}, nil
}

// Floor is the model's, for the rewarder's audience and rule.
func (r *Rewarder) Floor() float64 { return r.floor }

// Rewards returns one for each embedding. They lie end to end, Dim numbers each.
// It refuses a model that gives them all the same.
func (r *Rewarder) Rewards(ctx context.Context, embeddings []float32) ([]Reward, error) {
	if err := r.Check(); err != nil {
		return nil, err
	}
	predictions, err := r.model.Predict(ctx, embeddings)
	vetoes := make([]Prediction, len(predictions))
	if err == nil && r.opts.Veto != nil {
		vetoes, err = r.opts.Veto.Predict(ctx, embeddings)
	}
	if err != nil {
		return nil, err
	}
	return seq.Of(len(predictions), func(i int) Reward { return r.Of(predictions[i], r.audience, vetoes[i].Mean, false) }), nil
}

// Of returns an item's reward from the model's prediction and the veto model's mean, if there
// is one. The item may have an audience of its own, such as one person of the rewarder's jury.
// Unanswered says that its text is known to hold no answer: it then gets the floor whatever the options.
func (r *Rewarder) Of(p Prediction, a Audience, vetoMean float64, unanswered bool) Reward {
	own := r.model.OwnReward(p, a, r.opts.Rule)
	reward := Reward{Value: own, Own: own, Floored: unanswered || p.Unfamiliar && r.opts.Unfamiliar == Unfamiliar{}}
	if reward.Floored {
		reward.Value = r.floor
	} else if instead := r.opts.Unfamiliar.Reward; p.Unfamiliar && instead != nil {
		reward.Value = *instead
	}
	if veto := r.opts.Veto; veto != nil {
		reward.VetoMean, reward.Vetoed = vetoMean, veto.card.direction()*(vetoMean-r.opts.VetoThreshold) < 0
	}
	if reward.Vetoed {
		reward.Value = min(reward.Value, r.floor)
	}
	return reward
}

// Check says why the rewards would rank nothing, if so.
func (r *Rewarder) Check() error {
	if r.audience.members != nil || r.audience.IsJury() || r.opts.Rule.NeedsGroups() || r.opts.Rule.NeedsPeople() {
		return r.model.CheckReward()
	}
	return r.model.CheckPooledReward()
}

// HasReward reports whether Reward is defined, even if as a constant.
func (m *Model) HasReward() bool {
	return m.Labels() == nil && m.weights != nil
}

// CheckReward says why the model cannot rank responses for any audience, if it cannot.
func (m *Model) CheckReward() error {
	switch {
	case m.Labels() != nil:
		return fault.Badf("this model predicts labels, which have no order, so it has no reward: score gives each label's share, and --mix-model takes such a model")
	case m.weights == nil:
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
	for k, a := range m.attributes {
		departures := append(seq.Map(a.Extras, func(e head.Extra) head.Linear { return e.Shift }), a.Blocks[head.GroupBlock], a.Blocks[head.ViewpointBlock])
		if m.weights[k] != 0 && (!a.Constant(a.Likelihood().Traits().Blocks[0]) || forAll && slices.ContainsFunc(departures, head.Linear.Varies)) {
			return false
		}
	}
	return true
}

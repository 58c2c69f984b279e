package eval

import (
	"context"

	"pluralrm/annotators"
	"pluralrm/data"
	"pluralrm/internal/seq"
	"pluralrm/model"
)

// pickRules are measured wherever the model has what they need.
var pickRules = []string{"mean", "quantile=0.1", "worst-group", bridging}

const bridging = "bridging"

// rewards gathers each item's reward for an audience, under each of some rules.
type rewards struct {
	trial
	audience    model.Audience
	names       []string
	rules       []model.Rule
	byRule      [][]float64
	own, stds   []float64 // the head's own reward under the rule mean, and the deviation of a rating
	expectation annotators.Expectation
}

func (t trial) newRewards(audience model.Audience) *rewards {
	r := &rewards{trial: t, audience: audience, own: make([]float64, t.set.Len()), stds: make([]float64, t.set.Len())}
	for _, name := range pickRules {
		rule, _ := model.ParseRule(name)
		if _, err := t.model.Rewarder(audience, model.RewardOptions{Rule: rule}); err == nil && t.model.HasReward() {
			r.names, r.rules, r.byRule = append(r.names, name), append(r.rules, rule), append(r.byRule, make([]float64, t.set.Len()))
		}
	}
	return r
}

func (r *rewards) add(i int, p model.Prediction) {
	r.expectation.Add(p)
	for k, rule := range r.rules {
		r.byRule[k][i] = r.model.Reward(p, r.audience, rule)
	}
	r.own[i], r.stds[i] = r.model.OwnReward(p, r.audience, model.Rule{}), r.model.For(p, r.audience).Std
}

// measure returns what each rule picks, and how far the reward follows length. The first
// is nil unless a prompt has two judged candidates, and the second without text.
func (r *rewards) measure(ctx context.Context) (picks *model.PickQuality, length *model.LengthQuality, err error) {
	if r.rules == nil {
		return nil, nil, nil
	}
	c := newContest(r.set, r.model.Card().LowerIsBetter)
	if c.viewpoints, err = c.findViewpoints(ctx, r.model, &r.expectation); err != nil {
		return nil, nil, err
	}
	if picks = c.picks(r.names, r.byRule); r.crossFitted() {
		widenPicks(picks)
	}
	return picks, c.length(r.own, r.stds), nil
}

// rewards measures the reward alone.
func (t trial) rewards(ctx context.Context, audience model.Audience) (*model.PickQuality, *model.LengthQuality, error) {
	r := t.newRewards(audience)
	if err := t.each(ctx, r.add); err != nil {
		return nil, nil, err
	}
	return r.measure(ctx)
}

// Picks measures any reward, given for each item of set, as Evaluate measures the rule
// mean. To be quick it gives the best of n only for all of a prompt's candidates.
// CrossFitted says that fold models gave the rewards.
func Picks(set *data.Set, rewards []float64, lowerIsBetter, crossFitted bool) *model.PickQuality {
	c := newContest(set, lowerIsBetter)
	c.onlyAll = true
	q := c.picks(pickRules[:1], [][]float64{rewards})
	if crossFitted {
		widenPicks(q)
	}
	return q
}

// MeanRewards returns m's default reward for each of its predictions.
func MeanRewards(m *model.Model, predictions []model.Prediction) []float64 {
	return seq.Map(predictions, func(p model.Prediction) float64 { return m.Reward(p, model.Audience{}, model.Rule{}) })
}

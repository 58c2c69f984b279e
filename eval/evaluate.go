package eval

import (
	"context"
	"fmt"
	"sync"

	"pluralrm/annotators/agreement"
	"pluralrm/data"
	"pluralrm/internal/fault"
	"pluralrm/internal/seq"
	"pluralrm/model"
)

// Options configure Evaluate. The zero value measures the pooled heads.
type Options struct {
	// Jurors, if any, are the audience, with JurorWeights as in model.Model.Jury. The
	// error for individual annotators is then that on the jurors' own ratings.
	Jurors       []model.Juror
	JurorWeights []float64
	// Overall names the attribute of the set by which the weighted reward of a
	// model of several is measured. Without it, any votes serve.
	Overall string
}

// A Result is all that the command eval says of a model.
type Result struct {
	// Quality is nil for a model of several attributes. Attributes then has a
	// result for each one that the set rates.
	*model.Quality
	Attributes map[string]*Result `json:"attributes,omitempty"`
	// Consensus is set in each of those.
	*Consensus
	// Picks and Length measure the reward: of several attributes, the weighted one.
	Picks    *model.PickQuality   `json:"picks,omitempty"`
	Length   *model.LengthQuality `json:"length,omitempty"`
	Verdicts model.Verdicts       `json:"verdicts"`
}

// Evaluate measures each of m's heads on set as Model does, and its reward by the
// candidates that it picks, by length and by junk. It ends with the verdicts.
func Evaluate(ctx context.Context, m *model.Model, set *data.Set, opts Options) (*Result, error) {
	look := sync.OnceValues(func() (trial, error) { return newTrial(ctx, m, set) })
	names := m.Attributes()
	if names == nil {
		return evaluateHead(ctx, m, set, look, opts)
	}
	all, each := &Result{Attributes: map[string]*Result{}}, make([]model.Verdicts, len(names))
	for k, name := range names {
		if each[k] = Unjudged("The data has no ratings of it."); set.Attribute(name) == nil || !agreement.Judged(set.Attribute(name)) {
			continue
		}
		own, _ := m.Attribute(name)
		result, err := evaluateHead(ctx, own, set.Attribute(name), func() (trial, error) {
			t, err := look()
			if err == nil {
				t.model, t.set = own, t.set.Attribute(name)
			}
			return t, err
		}, opts.of(name))
		if err != nil {
			return nil, fmt.Errorf("attribute %q: %w", name, err)
		}
		result.Consensus = MeasureConsensus(own, set.Attribute(name))
		all.Attributes[name], each[k] = result, result.Verdicts
	}
	if opts.Overall != "" || len(set.Votes()) > 0 && (m.HasReward() || len(all.Attributes) == 0) {
		if err := all.measureWeighted(ctx, look, opts); err != nil {
			return nil, err
		}
	} else if len(all.Attributes) == 0 {
		return nil, fault.Badf("the data has no ratings of %q: give them with --ratings FILE, or write {} for their name in --column or --score-columns", names)
	}
	weights, _ := m.Weights()
	counted := seq.Where(len(names), func(k int) bool { return weights == nil || weights[k] != 0 })
	all.Verdicts = judgeAttributes(seq.Pick(names, counted), seq.Pick(each, counted), all.Picks)
	return all, nil
}

// of returns the options with only one attribute's jurors.
func (o Options) of(attribute string) Options {
	own := seq.Where(len(o.Jurors), func(j int) bool { return o.Jurors[j].Attribute == attribute })
	if o.Jurors = seq.Pick(o.Jurors, own); o.JurorWeights != nil {
		o.JurorWeights = seq.Pick(o.JurorWeights, own)
	}
	return o
}

func (o Options) audience(m *model.Model) (model.Audience, error) {
	if len(o.Jurors) == 0 {
		return model.Audience{}, nil
	}
	return m.Jury(o.Jurors, o.JurorWeights)
}

// evaluateHead measures a model of one attribute, in one pass over the items.
func evaluateHead(ctx context.Context, m *model.Model, set *data.Set, look func() (trial, error), opts Options) (*Result, error) {
	audience, err := opts.audience(m)
	if err != nil {
		return nil, err
	}
	q := fromCard(m, set)
	if q == nil || audience.IsJury() {
		t, err := look()
		if err != nil {
			return nil, err
		}
		if q, err = t.measureAll(ctx, audience, opts.Jurors); err != nil {
			return nil, err
		}
	}
	return &Result{Quality: q, Picks: q.Picks, Length: q.Length, Verdicts: Judge(q)}, nil
}

func (t trial) measureAll(ctx context.Context, audience model.Audience, jurors []model.Juror) (*model.Quality, error) {
	g, rewards := newGathered(t.model, t.set), t.newRewards(audience)
	err := t.each(ctx, func(i int, p model.Prediction) {
		g.add(i, p)
		rewards.add(i, p)
	})
	if err != nil {
		return nil, err
	}
	junk, err := t.junk(ctx, g.items)
	if err != nil {
		return nil, err
	}
	q, err := t.measure(ctx, g, audience, jurors)
	if err != nil {
		return nil, err
	}
	if q.Junk = junk; audience.IsJury() {
		q.Groups = nil // they would be set beside the jury under the name of the pooled head
	}
	q.Picks, q.Length, err = rewards.measure(ctx)
	return q, err
}

// measureWeighted measures the reward of several attributes by the overall rating or the votes.
func (r *Result) measureWeighted(ctx context.Context, look func() (trial, error), opts Options) error {
	t, err := look()
	if err != nil {
		return err
	}
	if !t.model.HasReward() {
		return t.model.CheckReward()
	}
	if opts.Overall != "" {
		if t.set = t.set.Attribute(opts.Overall); t.set == nil {
			return fault.Badf("the data has no attribute %q", opts.Overall)
		}
	}
	audience, err := opts.audience(t.model)
	if err != nil {
		return err
	}
	r.Picks, r.Length, err = t.rewards(ctx, audience)
	return err
}

package cmd

import (
	"context"

	"github.com/spf13/cobra"

	"pluralrm/annotators/agreement"
	"pluralrm/cmd/internal/describe"
	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/internal/fault"
	"pluralrm/model"
)

// attributeQualities is what eval says of a model of several attributes.
type attributeQualities struct {
	Attributes map[string]judgedAttribute `json:"attributes"`
	// Picks and Length measure the weighted reward, against an overall rating or votes.
	Picks  *model.PickQuality   `json:"picks,omitempty"`
	Length *model.LengthQuality `json:"length,omitempty"`
	conclusion
}

type judgedAttribute struct {
	*model.Quality
	Verdicts model.Verdicts `json:"verdicts"`
}

// attributes measures each attribute of m, and its weighted reward.
func (f *evalFlags) attributes(c *cobra.Command, m *model.Model, paths []string) error {
	all, each := attributeQualities{Attributes: map[string]judgedAttribute{}}, map[string]*model.Quality{}
	var unfamiliar float64
	measureReward := func(set *data.Set) (err error) {
		all.Picks, all.Length, err = eval.Rewards(c.Context(), m, set, model.Audience{})
		return err
	}
	if f.overall != "" || f.comparisons != "" {
		if err := m.CheckReward(); !m.HasReward() {
			return err
		}
		set, err := f.input.load(c, paths, func(o *data.Options) {
			if o.Comparisons = f.comparisons; f.overall != "" {
				*o = o.For(f.overall)
			}
		})
		if err != nil {
			return err
		}
		defer func() { _ = set.Close() }()
		if err := measureReward(set); err != nil {
			return about(paths, err)
		}
	}
	err := f.input.eachAttribute(c, m, paths, func(own *model.Model, set *data.Set) error {
		if len(set.Votes()) > 0 && all.Picks == nil && m.HasReward() { // DATA itself holds pairs
			return measureReward(set)
		}
		if len(set.Votes()) > 0 && all.Picks != nil || !agreement.Judged(set) {
			return nil
		}
		q, err := watched(c, func(ctx context.Context) (*model.Quality, error) { return evaluate(ctx, own, set, nil) })
		if err == nil {
			name := own.Card().Attribute
			each[name], all.Attributes[name] = q, judgedAttribute{q, eval.Judge(q)}
			unfamiliar = q.Unfamiliar // the attributes share it
		}
		return err
	})
	switch {
	case err != nil:
		return err
	case len(all.Attributes) == 0 && all.Picks == nil:
		return fault.Badf("%s has no ratings of %q: give them with --ratings FILE, or write {} for their name in --column or --score-columns", paths[0], m.Attributes())
	}
	all.Verdicts = all.judge(m)
	addIfUnfamiliar(&all.List, unfamiliar)
	return f.finish(c, all, all.conclusion, describe.Attributes(m.Attributes(), each, all.Picks, all.Length))
}

// judge gives the verdicts on the attributes that have a part in m's reward.
func (all attributeQualities) judge(m *model.Model) model.Verdicts {
	var names []string
	var each []model.Verdicts
	weights, _ := m.Weights()
	for k, name := range m.Attributes() {
		own, measured := all.Attributes[name]
		if !measured {
			own.Verdicts = eval.Unjudged("The data has no ratings of it.")
		}
		if weights == nil || weights[k] != 0 {
			names, each = append(names, name), append(each, own.Verdicts)
		}
	}
	return eval.JudgeAttributes(names, each, all.Picks)
}

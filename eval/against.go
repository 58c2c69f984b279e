package eval

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"pluralrm/annotators/agreement"
	"pluralrm/data"
	"pluralrm/internal/head"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// A Comparison sets two models side by side on the same ratings or votes.
type Comparison struct {
	Items int `json:"items"`
	// Ratings counts ratings or votes.
	Ratings int `json:"ratings"`
	// Overlap and OtherOverlap estimate the share of the given items that each model
	// was trained on. LeftOut counts those that either has no cross-validated prediction for.
	Overlap      model.Figure `json:"overlap"`
	OtherOverlap model.Figure `json:"other_overlap"`
	LeftOut      int          `json:"left_out,omitempty"`
	// Sample says what the intervals of losses take to be a sample. The others are over prompts.
	Sample string `json:"intervals_over"`

	// NLL is the Gaussian loss per rating, or the log loss per vote. The other
	// figures are as in [model.Quality], and nil where they do not apply to both.
	NLL      *Paired `json:"nll,omitempty"`
	LogLoss  *Paired `json:"log_loss,omitempty"`
	RMSE     *Paired `json:"rmse,omitempty"`
	Spearman *Paired `json:"spearman,omitempty"`
	AUROC    *Paired `json:"contested_auroc,omitempty"`
	Accuracy *Paired `json:"accuracy,omitempty"`
	// Picks is nil unless a prompt has two judged candidates.
	Picks *PickComparison `json:"picks,omitempty"`

	Groups []GroupComparison `json:"groups"`
	// Changed holds the items that one model flags as contested and the other does not.
	Changed []ChangedFlag `json:"changed_flags"`
}

// A Paired figure is measured for both models. Difference is Model less Other.
type Paired struct {
	Model      model.Figure `json:"model"`
	Other      model.Figure `json:"other"`
	Difference model.Figure `json:"difference"`
}

// A PickComparison says how each model's reward orders pairs within a prompt.
// Its figures are as in [model.PickQuality], for the rule mean.
type PickComparison struct {
	Prompts  int          `json:"prompts"`
	Accuracy Paired       `json:"accuracy"`
	Chance   model.Figure `json:"chance"`
	Longer   model.Figure `json:"longer"`
}

// A GroupComparison measures one group's ratings under its own head in each
// model, or under the pooled head of a model that has none.
type GroupComparison struct {
	Group   string `json:"group"`
	Ratings int    `json:"ratings"`
	NLL     Paired `json:"nll"`
}

// A ChangedFlag is an item that only one model flags.
type ChangedFlag struct {
	Row      int    `json:"row"` // counted from 0
	ID       string `json:"id"`
	PromptID string `json:"prompt_id"`
	// Contested is the model's flag; the other's is the opposite.
	Contested         bool    `json:"contested"`
	Disagreement      float64 `json:"disagreement"`
	OtherDisagreement float64 `json:"other_disagreement"`
}

// Against compares m with other on set. Each difference is taken rating by
// rating or on one resample, so what the models share does not widen its
// interval. Without ratings or votes, only their flags are compared.
func Against(ctx context.Context, m, other *model.Model, set *data.Set) (*Comparison, error) {
	trials, err := newTrials(ctx, set, m, other)
	if err != nil {
		return nil, err
	}
	var both [2]*gathered
	for k, t := range trials {
		if both[k], err = t.gather(ctx); err != nil {
			return nil, err
		}
	}
	c, err := compareGathered(ctx, both)
	if err != nil {
		return nil, err
	}
	c.Overlap, c.OtherOverlap, c.LeftOut = Overlap(trials[0].found), Overlap(trials[1].found), trials[0].leftOut()
	for k := range c.Changed {
		c.Changed[k].Row = trials[0].rows[c.Changed[k].Row]
	}
	if slices.ContainsFunc(trials, trial.crossFitted) {
		c.widen()
	}
	return c, nil
}

// widen allows for cross-fitting in each difference.
func (c *Comparison) widen() {
	all := []*Paired{c.NLL, c.LogLoss, c.RMSE, c.Spearman, c.AUROC, c.Accuracy}
	for g := range c.Groups {
		all = append(all, &c.Groups[g].NLL)
	}
	if c.Picks != nil {
		all = append(all, &c.Picks.Accuracy)
	}
	for _, p := range all {
		if p != nil {
			widenInterval(&p.Difference)
		}
	}
}

func compareGathered(ctx context.Context, both [2]*gathered) (*Comparison, error) {
	a, b, p := both[0], both[1], both[0].panel
	m, other, set := a.model, b.model, a.set
	c := &Comparison{Items: set.Len(), Ratings: len(p.Scores), Sample: p.Sample(), Groups: []GroupComparison{}, Changed: []ChangedFlag{}}
	for i, own := range a.items {
		if own.Contested != b.items[i].Contested {
			c.Changed = append(c.Changed, ChangedFlag{i, set.ID(i).String(), set.PromptID(i).String(), own.Contested, own.Disagreement, b.items[i].Disagreement})
		}
	}
	if c.Ratings == 0 {
		return c, nil
	}
	for _, g := range both {
		if err := g.checkScale(); err != nil {
			return nil, err
		}
	}
	ours, theirs := a.losses(), b.losses()
	c.NLL = pairLosses(p.With(ours.pooled), p.With(theirs.pooled))
	own, others := p.With(ours.own).ByGroup(), p.With(theirs.own).ByGroup()
	for group, name := range set.Groups() {
		if n := len(own[group].Scores); n > 0 && ctx.Err() == nil {
			c.Groups = append(c.Groups, GroupComparison{name, n, *pairLosses(own[group], others[group])})
		}
	}
	c.Picks = comparePicks(a, b)
	if a.pairs != nil {
		x, y := a.tallyVotes(), b.tallyVotes()
		c.Accuracy = pair(x.accuracy(), y.accuracy(), x.prompts, noMajority)
		return c, ctx.Err()
	}
	if levels := m.Levels(); levels != nil && slices.Equal(levels, other.Levels()) {
		c.LogLoss = pairLosses(p.With(a.levelLosses()), p.With(b.levelLosses()))
	}
	x, y := newRated(a), newRated(b)
	c.RMSE, c.Spearman = pair(x.rmse(), y.rmse(), x.prompts, "it is not finite"), pair(x.spearman(), y.spearman(), x.prompts, constantMeans)
	if u, v := x.repeated(), y.repeated(); len(u.observed) > 0 {
		top := newQuarter(stats.Ties(u.observed), len(u.observed))
		c.AUROC = pair(top.auroc(u.predicted), top.auroc(v.predicted), u.prompts, allAlike)
	}
	return c, ctx.Err()
}

func comparePicks(a, b *gathered) *PickComparison {
	c := newContest(a.set, a.model.Card().LowerIsBetter)
	if len(c.fields) == 0 || !a.model.HasReward() || !b.model.HasReward() {
		return nil
	}
	own, pairs := c.pairsRight(MeanRewards(a.model, a.items))
	other, _ := c.pairsRight(MeanRewards(b.model, b.items))
	longer, _ := c.longer()
	return &PickComparison{len(c.fields), Paired{c.accuracy(own, pairs), c.accuracy(other, pairs), c.lead(own, other)}, plain(coin), longer}
}

func pairLosses(own, other *agreement.Panel) *Paired {
	differences := floats.SubTo(make([]float64, len(own.Scores)), own.Scores, other.Scores)
	return &Paired{plain(stat.Mean(own.Scores, nil)), plain(stat.Mean(other.Scores, nil)), own.With(differences).Mean("it is not finite")}
}

func pair(own, other stats.Statistic, prompts []int, reason string) *Paired {
	value := func(s stats.Statistic) model.Figure {
		if v := s.Of(len(prompts)); !math.IsNaN(v) {
			return plain(v)
		}
		return agreement.Undefined(reason)
	}
	return &Paired{value(own), value(other), agreement.Estimate(func(weight []float64) float64 { return own(weight) - other(weight) }, prompts, reason)}
}

// levelLosses returns each rating's log loss over the levels of an ordinal model.
func (g *gathered) levelLosses() []float64 {
	levels, losses := g.model.Levels(), make([]float64, len(g.panel.Scores))
	g.each(func(i, j int, _ int32) {
		losses[j] = head.LogLoss(g.items[i].Shares, head.LevelCounts(levels, g.panel.Scores[j:j+1]))
	})
	return losses
}

package eval

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"pluralrm/annotators"
	"pluralrm/annotators/agreement"
	"pluralrm/internal/head"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// sides are those between whom a rule trades.
type sides struct {
	// kind is a RulePicks.Sides, and the names are PickQuality's.
	kind, majorityName, worstName string
	majority, worst               side
	camps                         []side
}

// A side has each candidate's worth to some people, with the contest's sign.
type side struct {
	worth []float64
	// Where the annotator model estimated the worths, which has each candidate's row of estimate.
	estimate *annotators.Sides
	which    []int
}

// trades adds to each of q's rules what its pick among all candidates is worth to each
// side. The sides are the annotator model's if it has any. Groups go before
// those, except for bridging, which knows nothing of groups.
func (c *contest) trades(q *model.PickQuality, rewards [][]float64) {
	usual := c.raters()
	switch {
	case q.Votes:
		usual = sides{majority: c.nobody(), worst: c.nobody()}
	case len(c.set.Groups()) > 1:
		usual = c.groups(usual)
	case c.viewpoints != nil:
		usual = *c.viewpoints
	}
	q.Majority, q.WorstServed = usual.majorityName, usual.worstName
	for r, own := range rewards {
		p, s := &q.Rules[r], usual
		if p.Rule == bridging && c.viewpoints != nil {
			s = *c.viewpoints
		}
		rating, gain, cost := []choice{{own, c.sign}}, []choice{{own, 1}, {rewards[0], -1}}, []choice{{own, -1}, {rewards[0], 1}}
		p.Sides, p.Majority, p.WorstServed = s.kind, c.worthTo(s.majority, rating), c.worthTo(s.worst, rating)
		p.MajorityCost, p.WorstServedGain = c.worthTo(s.majority, cost), c.worthTo(s.worst, gain)
		for _, camp := range s.camps {
			p.CampGains = append(p.CampGains, c.worthTo(camp, gain))
		}
	}
}

// A choice is a multiple of the candidate with the highest reward.
type choice struct {
	rewards []float64
	factor  float64
}

// worthTo returns what a sum of choices is worth to a side, on average over prompts.
func (c *contest) worthTo(s side, sum []choice) model.Figure {
	var terms []annotators.Term
	prompts := 0.0
	f := c.over("votes do not say who likes a candidate least", func(_ int, items []int) (worth float64) {
		for _, chosen := range sum {
			worth += chosen.factor * pick(len(items), chosen.rewards, s.worth, items)
		}
		if s.estimate != nil && !math.IsNaN(worth) {
			terms, prompts = append(terms, s.terms(sum, items)...), prompts+1
		}
		return worth
	})
	if terms != nil { // the people are a sample too
		margin := s.estimate.Margin(terms) / prompts
		f.Low, f.High = f.Value-math.Hypot(f.Value-f.Low, margin), f.Value+math.Hypot(f.High-f.Value, margin)
	}
	return f
}

// terms spells out a sum of choices among one prompt's candidates. Equal rewards share a choice.
func (s side) terms(sum []choice, items []int) (terms []annotators.Term) {
	for _, chosen := range sum {
		rewards := seq.Pick(chosen.rewards, items)
		highest := slices.Max(rewards)
		tied := seq.Where(len(items), func(j int) bool { return rewards[j] == highest })
		for _, i := range seq.Pick(items, tied) {
			terms = append(terms, annotators.Term{Side: s.which[i], Item: i, Factor: chosen.factor / float64(len(tied))})
		}
	}
	return terms
}

func (c *contest) nobody() side {
	return side{worth: slices.Repeat([]float64{math.NaN()}, c.set.Len())}
}

// raters are each candidate's median rater, and the one who likes it least.
func (c *contest) raters() sides {
	s := sides{kind: model.SidesRaters, majorityName: "median rater", worstName: "rater", majority: c.nobody(), worst: c.nobody()}
	for i, f := range c.field {
		if scores := c.set.Scores(i); f >= 0 && len(scores) > 0 {
			s.majority.worth[i], s.worst.worth[i] = c.sign*stats.Quantile(scores, 0.5), min(c.sign*slices.Min(scores), c.sign*slices.Max(scores))
		}
	}
	return s
}

// groups are the largest group, and the one that likes each candidate least.
// It writes over the raters, who stand in where groups did not rate a candidate.
func (c *contest) groups(s sides) sides {
	s.kind, s.majorityName, s.worstName = model.SidesGroups, "largest group", "group"
	sizes, last := make([]float64, len(c.set.Groups())), -1
	agreement.EachCell(c.set, func(_, g int, y stats.Moments) { sizes[g] += y.N })
	largest := floats.MaxIdx(sizes)
	agreement.EachCell(c.set, func(i, g int, y stats.Moments) {
		if i != last || c.sign*y.Mean < s.worst.worth[i] {
			s.worst.worth[i], last = c.sign*y.Mean, i
		}
		if g == largest {
			s.majority.worth[i] = c.sign * y.Mean
		}
	})
	return s
}

// findViewpoints returns the sides of m's annotator model, given its expectation
// of each item. It returns nil if there are none, or the set does not show who is on which.
func (c *contest) findViewpoints(ctx context.Context, m *model.Model, e *annotators.Expectation) (*sides, error) {
	h := head.Of(m)
	if m.Attributes() != nil || h.People == nil || h.People.Axes == 0 || h.Likelihood().Traits().Votes || len(c.pairs) > 0 || len(c.fields) == 0 {
		return nil, nil
	}
	estimate, err := annotators.RateSides(ctx, h, c.set, e)
	if estimate == nil {
		return nil, err
	}
	by := func(which func(item int) int) side {
		s := side{estimate: estimate, which: seq.Of(c.set.Len(), which)}
		s.worth = seq.Of(c.set.Len(), func(i int) float64 { return c.sign * estimate.Rated[s.which[i]][i] })
		return s
	}
	s := sides{kind: model.SidesViewpoints, majorityName: "average annotator", worstName: "viewpoint", majority: by(func(int) int { return 0 })}
	// The model names the side that likes a candidate least. The lowest of noisy estimates would be too low.
	s.worst = by(func(i int) int {
		return floats.MinIdx(seq.Map(estimate.Expected, func(expected []float64) float64 { return c.sign * expected[i] }))
	})
	for camp := range h.People.Camps {
		s.kind, s.majorityName, s.worstName = model.SidesCamps, "largest camp", "camp"
		s.camps = append(s.camps, by(func(int) int { return camp }))
	}
	return &s, nil
}

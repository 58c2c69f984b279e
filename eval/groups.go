package eval

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"pluralrm/annotators/agreement"
	"pluralrm/internal/head"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// fewRatings is the number below which a group's NLL is too noisy to call it the worst served.
const fewRatings = 20

// losses holds a number for each rating or vote.
type losses struct {
	// The loss under the pooled head, and under the group's where the model has one.
	pooled, own []float64
	// miss is the rating less own's mean. For a vote it is that for the side that
	// the pooled head favours, less the share expected.
	miss []float64
}

func (g *gathered) losses() losses {
	n := len(g.panel.Scores)
	l := losses{make([]float64, n), make([]float64, n), make([]float64, n)}
	g.each(func(i, j int, group int32) {
		y := g.panel.Scores[j]
		if g.pairs == nil {
			p, own, rating := &g.items[i], g.own[j], stats.Moments{N: 1, Mean: y}
			l.pooled[j], l.own[j], l.miss[j] = rating.NLL(p.Mean, p.Std*p.Std), rating.NLL(own.Mean, own.Std*own.Std), y-own.Mean
			return
		}
		a, b := g.pairs[i][0], g.pairs[i][1]
		if g.model.Prefer(g.items[a], g.items[b]) < 0.5 {
			a, b, y = b, a, 1-y
		}
		all := g.model.Prefer(g.items[a], g.items[b])
		own, votes := all, []float64{y, 1 - y}
		if group >= 0 {
			own = g.model.Prefer(g.voted[a][group], g.voted[b][group])
		}
		l.pooled[j], l.own[j], l.miss[j] = head.LogLoss([]float64{all, 1 - all}, votes), head.LogLoss([]float64{own, 1 - own}, votes), y-own
	})
	return l
}

// groups measures each group's head. It is nil when nobody has a group.
func (g *gathered) groups(ctx context.Context) (*model.GroupQuality, error) {
	if len(g.set.Groups()) == 0 {
		return nil, nil
	}
	l, p := g.losses(), g.panel
	figures, sizes := make([]model.GroupFigures, p.Groups), p.Sizes()
	g.each(func(_, j int, group int32) {
		if group >= 0 {
			f := &figures[group]
			f.Ratings, f.NLL, f.PooledNLL, f.RMSE, f.Bias = f.Ratings+1, f.NLL+l.own[j], f.PooledNLL+l.pooled[j], f.RMSE+l.miss[j]*l.miss[j], f.Bias+l.miss[j]
		}
	})
	none := agreement.Undefined("the model has no group heads")
	q := &model.GroupQuality{Gain: none, Where: none, Sample: p.Sample()}
	var candidates []int
	for group, name := range g.set.Groups() {
		f, n := &figures[group], float64(figures[group].Ratings)
		f.Group, f.NLL, f.PooledNLL, f.RMSE, f.Bias = name, f.NLL/n, f.PooledNLL/n, math.Sqrt(f.RMSE/n), f.Bias/n
		if p.Named() {
			f.Annotators = sizes[group]
		}
		if f.Ratings > 0 {
			q.Groups = append(q.Groups, *f)
		}
		if f.Ratings >= fewRatings {
			candidates = append(candidates, group)
		}
	}
	if len(q.Groups) == 0 {
		return nil, nil
	}
	if len(candidates) > 0 {
		worst := candidates[floats.MaxIdx(seq.Map(candidates, func(group int) float64 { return figures[group].NLL }))]
		if p.With(l.own).StandsOut(worst, candidates) <= 0.05 {
			q.WorstServed = figures[worst].Group
		}
	}
	if err := g.differ(ctx, q); err != nil {
		return nil, err
	}
	if len(g.model.Groups()) > 0 {
		gains := floats.SubTo(make([]float64, len(l.own)), l.pooled, l.own)
		if q.Gain = unlessChance(p.With(gains).Labelled().Mean("it is not finite"), q.P); g.pairs == nil {
			q.Where = unlessChance(g.where(), q.ItemP)
		}
	}
	if g.pairs != nil {
		q.Where = q.BetweenShare
	}
	return q, nil
}

// differ sets what the ratings or votes alone say of the groups.
func (g *gathered) differ(ctx context.Context, q *model.GroupQuality) error {
	_, share, err := g.panel.GroupShares(ctx)
	if err != nil {
		return err
	}
	q.BetweenShare, q.P = share.Share, agreement.Undefined("the test needs annotator ids, and a group of at least two people")
	if q.ItemP = q.P; g.pairs != nil {
		q.BetweenShare = agreement.Undefined("votes have no rating scale")
	}
	if !g.panel.Sampled() {
		return nil
	}
	chance := func(p float64, t agreement.Tested) model.Figure {
		if math.IsNaN(p) {
			return t.Share
		}
		return model.Figure{Value: p}
	}
	if g.pairs != nil { // a pair has no first side, so votes have no offsets
		q.P = chance(share.P, share)
		q.ItemP = q.P
		return nil
	}
	c, err := g.panel.Contrast(ctx, nil, agreement.QuickTest)
	q.P, q.ItemP = chance(c.P, c.Offset), chance(c.Item.P, c.Item)
	return err
}

// unlessChance lets an interval reach zero if groups dealt at random differ as
// much. Heads that were trained on these very people learn their quirks, which
// recur on held-out items, and no resampling of a fixed head can see that.
func unlessChance(f, p model.Figure) model.Figure {
	if p.Value > 0.05 {
		f.Low = min(f.Low, 0)
	}
	return f
}

// where correlates BetweenGroups with the observed variance between groups.
// Sampling noise is removed where groups rate items more than once; otherwise
// the variance of the groups' values stands in.
func (g *gathered) where() model.Figure {
	observed, _, _ := g.panel.Between()
	if !slices.ContainsFunc(observed, func(b float64) bool { return !math.IsNaN(b) }) {
		means := make([]stats.Moments, len(observed))
		agreement.EachCell(g.set, func(i, _ int, y stats.Moments) { means[i].Add(y.Mean, 1) })
		observed = seq.Map(means, stats.Moments.Variance)
	}
	var x, y []float64
	var prompts []int
	place := make([]int, len(observed))
	for i, b := range observed {
		if !math.IsNaN(b) { // rounding makes equal figures equal
			place[i], x, y, prompts = len(x), append(x, float64(float32(g.items[i].BetweenGroups))), append(y, float64(float32(b))), append(prompts, g.panel.Prompts[i])
		}
	}
	if len(x) == 0 {
		return agreement.Undefined("no item is rated by two groups")
	}
	f := agreement.Estimate(stats.Spearman(x, y), prompts, "the variation between groups is the same on every item")
	if !f.HasInterval() || !g.panel.Sampled() {
		return f
	}
	ranks, sorted, n := stats.Ranks(x), slices.Sorted(slices.Values(y)), float64(len(x))
	centre, deviation := stat.PopMeanStdDev(ranks, nil)
	return g.panel.WidenBetween(f, func(i int, between float64) float64 {
		below, _ := slices.BinarySearch(sorted, between)
		return (ranks[place[i]] - centre) / deviation * (float64(below)/n - 0.5) * math.Sqrt(12) / n
	})
}

package train

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"pluralrm/annotators/agreement"
	"pluralrm/data"
	"pluralrm/internal/fault"
	"pluralrm/internal/head"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// A voteAdaptation has some items and the votes among them, whose pairs name items by their row.
type voteAdaptation struct {
	observed
	pairs []head.Pair
}

// adaptToVotes is Adapt for a model of votes.
func adaptToVotes(ctx context.Context, m *model.Model, set *data.Set, group string) (*model.Adapter, error) {
	a, err := observeVotes(ctx, head.Of(m), set, group)
	if err != nil {
		return nil, err
	}
	if len(a.pairs) < 2 {
		return nil, fault.Badf("an adapter needs votes on two pairs of familiar items or more, and there are %d: check the votes, and that the backbone is the model's", len(a.pairs))
	}

	// Pairs share items, so leaving one out would flatter the adapter. Whole
	// prompts are held out or, where there are few, items.
	const folds = 5
	prompts := agreement.Prompts(set)
	units := stats.Clusters(len(a.items), func(i int) int { return prompts[a.items[i]] })
	if slices.Max(units) < folds-1 {
		units = stats.Clusters(len(units), func(i int) int { return i })
	}
	var gains, counts []float64
	var clusters []int
	for fold := range folds {
		held := func(i int) bool { return units[i]%folds == fold }
		weights := a.fit(ctx, slices.DeleteFunc(slices.Clone(a.pairs), func(p head.Pair) bool { return held(p.A) || held(p.B) }))
		for _, p := range a.pairs {
			if held(p.A) && held(p.B) {
				before, _ := p.NLL(a.lead(p, make([]float64, len(a.kinds))))
				after, _ := p.NLL(a.lead(p, weights))
				gains, counts, clusters = append(gains, before-after), append(counts, p.ForA+p.ForB), append(clusters, units[p.A])
			}
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
	}
	votes := 0.0
	for _, p := range a.pairs {
		votes += p.ForA + p.ForB
	}
	shift := a.directions.Mix(a.fit(ctx, a.pairs))
	return &model.Adapter{
		Group: group, Base: m.Checksum(), Weight: shift.Weight, Bias: shift.Bias[0], Ratings: int(math.Round(votes)),
		Gain: agreement.Estimate(stats.Ratio(gains, counts), clusters, "there are too few pairs to hold any out"),
	}, nil
}

func observeVotes(ctx context.Context, h *head.Head, set *data.Set, group string) (*voteAdaptation, error) {
	pairs := agreement.Pairs(set)
	if slices.Contains(set.Groups(), group) {
		pairs = nil
		for _, cell := range slices.Concat(agreement.GroupPairs(set, []string{group})...) {
			pairs = append(pairs, cell.Pair)
		}
	}
	voted := make([]bool, set.Len())
	for _, p := range pairs {
		voted[p.A], voted[p.B] = true, true
	}
	seen, err := observe(ctx, h, set, marked(voted))
	a, rows := &voteAdaptation{observed: seen}, slices.Repeat([]int{-1}, set.Len())
	for row, i := range seen.items {
		rows[i] = row
	}
	for _, p := range pairs {
		if p.A, p.B = rows[p.A], rows[p.B]; min(p.A, p.B) >= 0 {
			a.pairs = append(a.pairs, p)
		}
	}
	return a, err
}

// lead is head.Lead for a pair, under the shift that the weights make.
func (a *voteAdaptation) lead(p head.Pair, weights []float64) float64 {
	first := a.pooled[p.A]
	first.Mean += floats.Dot(a.x.RawRowView(p.A), weights) - floats.Dot(a.x.RawRowView(p.B), weights)
	return head.Lead(first, a.pooled[p.B])
}

// fit returns the directions' weights, by Fisher scoring: each round turns a
// pair's votes into a noisy rating of its difference, and regresses on those.
func (a *voteAdaptation) fit(ctx context.Context, pairs []head.Pair) []float64 {
	// So much of a voter's variance is taken to be the head's own error on an
	// item, which all that item's pairs share.
	const rounds, shared = 4, 0.1
	weights, degree := make([]float64, len(a.kinds)), make([]float64, len(a.pooled))
	if len(pairs) == 0 {
		return weights
	}
	x := mat.NewDense(len(pairs), len(weights), nil)
	for e, p := range pairs {
		floats.SubTo(x.RawRowView(e), a.x.RawRowView(p.A), a.x.RawRowView(p.B))
		degree[p.A]++
		degree[p.B]++
	}
	for range rounds {
		var working adaptation
		for e, p := range pairs {
			variance, z := a.pooled[p.A].Variance+a.pooled[p.B].Variance, min(2.5, max(-2.5, a.lead(p, weights)))
			votes, share, density := p.ForA+p.ForB, stats.NormalCDF(z), math.Exp(-z*z/2)/math.Sqrt(2*math.Pi)
			shift := floats.Dot(x.RawRowView(e), weights) + math.Sqrt(variance)*(p.ForA/votes-share)/density
			working.ratings, working.variances = append(working.ratings, stats.Moments{Mean: shift}), append(working.variances, variance)
			working.noise = append(working.noise, variance*(share*(1-share)/(votes*density*density)+shared*(degree[p.A]+degree[p.B])/2))
		}
		weights, _ = working.regress(ctx, x, a.kinds, false)
	}
	return weights
}

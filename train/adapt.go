package train

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/combin"

	"pluralrm/annotators/agreement"
	"pluralrm/data"
	"pluralrm/internal/fault"
	"pluralrm/internal/head"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// Adapt fits an adapter that gives m a head for a new group, from as few as a
// few dozen ratings, or votes for a model of votes. The base is frozen. Where set labels any rating with the
// group, only those count; otherwise all do.
//
// The new head is the pooled one plus a low-rank shift, by Bayesian regression
// on four kinds of direction: a constant, the pooled mean, the main ways in
// which the known groups differ, and the main components of the hidden units.
// The ratings themselves decide how far each kind is trusted.
func Adapt(ctx context.Context, m *model.Model, set *data.Set, group string) (*model.Adapter, error) {
	h := head.Of(m)
	switch {
	case m.Attributes() != nil || m.Labels() != nil:
		return nil, fault.Badf("an adapter shifts one attribute's mean, so it needs a model of one, and not of labels")
	case group == "":
		return nil, fault.Badf("the new group needs a name: give --group NAME")
	case slices.Contains(m.Groups(), group):
		return nil, fault.Badf("the model has a group %q already: give the adapter another name, or train again with --init-from", group)
	case h.Likelihood().Traits().Votes && len(set.Votes()) == 0:
		return nil, fault.Badf("this model was trained on votes, so its adapter is fitted to votes: give them with --comparisons FILE")
	case !h.Likelihood().Traits().Votes && len(set.Votes()) > 0:
		return nil, fault.Badf("this model was trained on ratings, so its adapter is fitted to ratings: give those, and no votes")
	case set.Dim() != m.Dim():
		return nil, h.CheckDim(set.Dim())
	}
	if len(set.Votes()) > 0 {
		return adaptToVotes(ctx, m, set, group)
	}
	items, all := ratingsBy(set, group)
	seen, err := observe(ctx, h, set, items)
	if err != nil {
		return nil, err
	}
	if len(seen.items) < 2 {
		return nil, fault.Badf("an adapter needs ratings of two familiar items or more, and there are %d: check the ratings, and that the backbone is the model's", len(seen.items))
	}
	a, x := &adaptation{ratings: seq.Pick(all, seen.items)}, seen.x
	for i, f := range seen.pooled {
		a.ratings[i].Mean -= f.Mean
		a.variances, a.noise = append(a.variances, f.Variance), append(a.noise, f.Variance-f.Disagreement*(1-1/a.ratings[i].N))
	}
	weights, leftOut := a.regress(ctx, x, seen.kinds, true)
	if err := ctx.Err(); err != nil {
		return nil, err
	}

	// Residuals from leaving each item out are the size that new ones will be.
	var counts, gains []float64
	ratio, ratings := 0.0, 0.0
	for i, y := range a.ratings {
		ratio, ratings = ratio+y.Error(leftOut[i])/a.variances[i], ratings+y.N
	}
	// So many ratings' worth of belief that the variance is the pooled one: more
	// where it comes from rare ratings, which a few dozen may miss.
	prior := max(20, 2*head.Scale(m.Card().Scale).Farthest())
	ratio = (ratio + prior) / (ratings + prior)
	fitted := 0.0 // the effective number of parameters: what leaving out costs
	for i, y := range a.ratings {
		others := (ratio*(ratings+prior) - y.Error(leftOut[i])/a.variances[i]) / (ratings + prior - y.N)
		loss := y.NLL(leftOut[i], others*a.variances[i])
		counts, gains = append(counts, y.N), append(gains, y.NLL(0, a.variances[i])-loss)
		fitted += loss - y.NLL(floats.Dot(x.RawRowView(i), weights), ratio*a.variances[i])
	}
	// Each item's fit rests on the others, which a bootstrap cannot see: every
	// parameter adds about one to the variance of the sum.
	gain := agreement.Estimate(stats.Ratio(gains, counts), seq.Pick(agreement.Clusters(set), seen.items), "it is not finite")
	margin := stats.NormalQuantile(0.975) * math.Sqrt(max(0, fitted)) / ratings
	gain.Low, gain.High = gain.Value-math.Hypot(gain.Value-gain.Low, margin), gain.Value+math.Hypot(gain.High-gain.Value, margin)
	shift := seen.directions.Mix(weights)
	return &model.Adapter{Group: group, Base: m.Checksum(), Weight: shift.Weight, Bias: shift.Bias[0], LogVar: math.Log(ratio), Ratings: int(ratings), Gain: gain}, nil
}

// adaptation holds the rated items: their ratings less the pooled mean,
// and the pooled head's variance for one rating and for their mean.
type adaptation struct {
	ratings          []stats.Moments
	variances, noise []float64
}

// ratingsBy returns the items that a group rated and its ratings of each, or everybody's if it has none.
func ratingsBy(set *data.Set, group string) (items []int, ratings []stats.Moments) {
	own, ratings := slices.Index(set.Groups(), group), make([]stats.Moments, set.Len())
	for i := range ratings {
		for j, score := range set.Scores(i) {
			if own < 0 || int(set.GroupsOf(i)[j]) == own {
				ratings[i].Add(score, 1)
			}
		}
	}
	return seq.Where(len(ratings), func(i int) bool { return ratings[i].N > 0 }), ratings
}

// regress averages Bayesian regressions over a grid of prior variances for each
// kind of column and of scales for the noise, by their marginal likelihood. It
// returns the columns' weights, and if asked each item's shift as fitted without it.
// Those shifts mean nothing once ctx has ended.
func (a *adaptation) regress(ctx context.Context, x *mat.Dense, kinds []int, leaveOut bool) (weights, leftOut []float64) {
	n, p := x.Dims()
	unit := stat.Mean(a.variances, nil)
	ridge, squares := stats.NewRidge(p), 0.0
	for i, noise := range a.noise {
		ridge.Add(x.RawRowView(i), a.ratings[i].Mean, 1/noise)
		squares += a.ratings[i].Mean * a.ratings[i].Mean / noise
	}

	type posterior struct {
		stats.RidgeFit
		logEvidence, noise float64
	}
	// Prior variances, in units of the pooled one. Most groups differ little, in
	// few ways, so each is believed less than the one before.
	grid, plausible := []float64{1e-4, 0.02, 0.1, 0.5, 2}, []float64{0.6, 0.2, 0.1, 0.07, 0.03}
	var fits []*posterior
	for _, setting := range combin.Cartesian(slices.Repeat([]int{len(grid)}, slices.Max(kinds)+1)) {
		precisions, fit := make([]float64, p), &posterior{}
		for _, step := range setting {
			fit.logEvidence += math.Log(plausible[step])
		}
		for j, kind := range kinds {
			precisions[j] = 1 / (unit * grid[setting[kind]])
			fit.logEvidence += math.Log(precisions[j]) / 2
		}
		fit.RidgeFit = ridge.Solve(precisions...)
		// The scale of the noise is integrated out, under a prior worth ten items.
		const belief = 10
		unexplained := squares - ridge.Gain(fit.Slopes)
		for j, slope := range fit.Slopes {
			unexplained += precisions[j] * slope * slope
		}
		fit.logEvidence -= (fit.LogDet() + float64(n+belief)*math.Log(belief+unexplained)) / 2
		fit.noise = (belief + unexplained) / float64(n+belief)
		fits = append(fits, fit)
	}
	weights, leftOut = make([]float64, p), make([]float64, n)
	total := floats.LogSumExp(seq.Map(fits, func(fit *posterior) float64 { return fit.logEvidence }))
	// Without an item, each fit would have had its share over its density for
	// that item. Keeping the shares would flatter the adapter.
	misses := make([]stats.Moments, n)
	for _, fit := range fits {
		share := math.Exp(fit.logEvidence - total)
		floats.AddScaled(weights, share, fit.Slopes)
		if !leaveOut || ctx.Err() != nil || share < 1e-6 {
			continue
		}
		covariance := fit.Divide(mat.NewDiagDense(p, slices.Repeat([]float64{1}, p)))
		for i, noise := range a.noise {
			row := x.RowView(i)
			free := max(0.01, 1-mat.Inner(row, covariance, row)/noise)
			miss, variance := (a.ratings[i].Mean-floats.Dot(x.RawRowView(i), fit.Slopes))/(free*math.Sqrt(noise)), fit.noise/free
			misses[i].Add(miss, share*math.Sqrt(variance)*math.Exp(min(50, miss*miss/(2*variance))))
		}
	}
	for i, miss := range misses {
		leftOut[i] = a.ratings[i].Mean - miss.Mean*math.Sqrt(a.noise[i])
	}
	return weights, leftOut
}

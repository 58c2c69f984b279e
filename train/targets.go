package train

import (
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"pluralrm/data"
	"pluralrm/internal/base/fault"
	"pluralrm/internal/base/stats"
	"pluralrm/internal/head"
	"pluralrm/internal/panel/agreement"
	"pluralrm/model"
)

// A likelihoodOf returns a likelihood over a set's items.
type likelihoodOf func(*data.Set) head.Likelihood

// balance returns the weight that gives each group the same total, with a mean
// of one over the ratings. A group of very few ratings gets less than its
// share, or their noise would set the reward.
func balance(set *data.Set) map[string]float64 {
	const fewest = 30
	counts := groupCounts(set)
	weights := map[string]float64{}
	var ratings, total float64
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		n := float64(counts[name])
		weights[name] = 1 / max(n, fewest)
		ratings, total = ratings+n, total+n*weights[name]
	}
	for name := range weights {
		weights[name] *= ratings / total
	}
	return weights
}

// groupCounts counts each group's votes or, in a set without votes, its ratings.
func groupCounts(set *data.Set) map[string]int {
	counts := map[string]int{}
	for _, v := range set.Votes() {
		if v.Group != "" {
			counts[v.Group]++
		}
	}
	if len(set.Votes()) == 0 {
		agreement.EachCell(set, func(_, g int, m stats.Moments) { counts[set.Groups()[g]] += int(m.N) })
	}
	return counts
}

// eachRating calls f with an item's ratings and their weights, in rising order,
// so that no sum depends on the order in which a file lists them.
func (r *run) eachRating(set *data.Set, item int, f func(y, weight float64)) {
	scores, groups := set.Scores(item), set.GroupsOf(item)
	r.ratings = r.ratings[:0]
	for j, y := range scores {
		weight := 1.0
		if r.groupWeight != nil && groups != nil && groups[j] >= 0 {
			if w, ok := r.groupWeight[set.Groups()[groups[j]]]; ok {
				weight = w
			}
		}
		r.ratings = append(r.ratings, [2]float64{y, weight})
	}
	slices.SortFunc(r.ratings, func(a, b [2]float64) int { return slices.Compare(a[:], b[:]) })
	for _, rating := range r.ratings {
		f(rating[0], rating[1])
	}
}

// measureScale describes the ratings of the given items.
func (r *run) measureScale(rows []int) error {
	if r.kind == head.KindComparisons {
		r.scale = model.Scale{Std: 1}
		return nil
	}
	var all stats.Moments
	distinct := map[float64]bool{}
	r.scale = model.Scale{Min: math.Inf(1), Max: math.Inf(-1)}
	for _, i := range rows {
		r.eachRating(r.set, i, func(y, weight float64) {
			all.Add(y, weight)
			r.scale.Min, r.scale.Max = min(r.scale.Min, y), max(r.scale.Max, y)
			if len(distinct) <= maxLevels {
				distinct[y] = true
			}
		})
	}
	r.scale.Mean, r.scale.Std = all.Mean, math.Sqrt(all.Squares/all.N)
	if !(max(-r.scale.Min, r.scale.Max) < 1e30) {
		return fault.Badf("the ratings run from %g to %g, too far for float32: if those are codes for a missing rating, name them with --missing", r.scale.Min, r.scale.Max)
	}
	if r.kind != head.KindOrdinal {
		return nil
	}
	switch {
	case len(distinct) < 2:
		return fault.Badf("every rating is %g, so there are no levels for --likelihood ordinal", r.scale.Min)
	case r.opts.Bins > 0:
		r.scale.Levels = floats.Span(make([]float64, r.opts.Bins), r.scale.Min, r.scale.Max)
	case len(distinct) > maxLevels:
		return fault.Badf("the ratings take more than %d values, too many for --likelihood ordinal: round them with --bins 7, say, or leave the likelihood Gaussian", maxLevels)
	default:
		r.scale.Levels = fillScale(slices.Sorted(maps.Keys(distinct)))
	}
	// Half a rating at each level keeps an unused one possible.
	r.scale.Shares = slices.Repeat([]float64{0.5}, len(r.scale.Levels))
	for _, i := range rows {
		r.eachRating(r.set, i, func(y, weight float64) { r.scale.Shares[head.NearestLevel(r.scale.Levels, y)] += weight })
	}
	floats.Scale(1/floats.Sum(r.scale.Shares), r.scale.Shares)
	return nil
}

// fillScale adds the points that nobody chose to a scale of whole numbers, such
// as 3 between the two camps of 1, 2, 4 and 5.
func fillScale(levels []float64) []float64 {
	lo, hi := levels[0], levels[len(levels)-1]
	if points := hi - lo + 1; points <= 11 && points <= 3*float64(len(levels)) && len(levels) > 2 &&
		!slices.ContainsFunc(levels, func(y float64) bool { return y != math.Round(y) }) {
		return floats.Span(make([]float64, int(points)), lo, hi)
	}
	return levels
}

// units returns the centre and scale of the ratings that the network works in.
func (r *run) units() (centre, scale float64) {
	switch {
	case r.plain:
		return 0, 1
	case r.scale.Std < 1e-30:
		return r.scale.Mean, 1
	}
	return r.scale.Mean, r.scale.Std
}

func (r *run) targets(set *data.Set) []head.Target {
	centre, scale := r.units()
	targets := make([]head.Target, set.Len())
	for i := range targets {
		t, squaredWeights := &targets[i], 0.0
		r.eachRating(set, i, func(y, weight float64) {
			t.Add((y-centre)/scale, weight)
			squaredWeights += weight * weight
		})
		if len(set.Scores(i)) > 1 {
			t.Freedom = t.N - squaredWeights/t.N
			t.Spread = t.Squares / t.Freedom
		}
	}
	return targets
}

// pooledLikelihood is the likelihood of the first stage.
func (r *run) pooledLikelihood(set *data.Set) head.Likelihood {
	if r.kind == head.KindComparisons {
		return head.Comparison{Pairs: agreement.Pairs(set)}
	}
	gaussian := head.Gaussian{Targets: r.targets(set), Floor: r.recipe.VarFloor, FloorWeight: r.recipe.VarFloorWeight, Plain: r.plain}
	if r.kind == head.KindGaussian {
		return gaussian
	}
	levels := len(r.scale.Levels)
	ordinal := head.Ordinal{Gaussian: gaussian, Levels: levels, Counts: make([]float32, set.Len()*levels)}
	for i := range set.Len() {
		r.eachRating(set, i, func(y, weight float64) { ordinal.CountsOf(i)[head.NearestLevel(r.scale.Levels, y)] += float32(weight) })
	}
	return ordinal
}

package eval

import (
	"context"
	"fmt"
	"slices"

	"pluralrm/annotators/agreement"
	"pluralrm/data"
	"pluralrm/internal/fault"
	"pluralrm/internal/progress"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

const (
	// curveFolds parts of the prompts are held out in turn, until enoughTested items have been.
	curveFolds, enoughTested = 5, 4000
	// fewestCurvePrompts leaves the smallest fit three prompts.
	fewestCurvePrompts = 15
)

// curveShares are the parts of the other folds that are trained on.
var curveShares = []float64{0.25, 0.5, 1}

// refits holds predictions for the same items, by models that had more or less other data.
type refits struct {
	judged, tested *data.Set
	model          *model.Model // any one of them
	// byItems has the predictions for each of curveShares, and items how many were trained on.
	byItems [][]model.Prediction
	items   []int
	// halved has those for the last share with half the ratings. It is nil where most items have one.
	halved []model.Prediction
	// noiseSaved is the noise in an item's mean that twice the ratings would remove, over what halving added.
	noiseSaved float64
}

func refit(ctx context.Context, set *data.Set, fit func(context.Context, *data.Set) (*model.Model, error)) (*refits, error) {
	counts := judgementCounts(set)
	set = set.Subset(seq.Where(set.Len(), func(i int) bool { return counts[i] > 0 }))
	prompts := stats.Members(agreement.Clusters(set))
	if len(prompts) < fewestCurvePrompts {
		return nil, fault.Badf("a learning curve needs ratings or votes for %d prompts, and there are %d", fewestCurvePrompts, len(prompts))
	}
	// inOrder shuffles prompts by their ids alone, so that the order of rows does not count.
	inOrder := func(prompts [][]int, seed int) [][]int {
		return seq.Pick(prompts, stats.Order(seq.Map(prompts, func(items []int) float64 { return set.Place(items[0], stats.Hash(uint64(seed))) })))
	}
	prompts = inOrder(prompts, curveFolds)
	r := &refits{judged: set, byItems: make([][]model.Prediction, len(curveShares)), items: make([]int, len(curveShares)), noiseSaved: noiseSaved(set)}
	folds, tested := min(curveFolds, 1+curveFolds*enoughTested/set.Len()), []int{}
	for fold := range folds {
		from, to := fold*len(prompts)/curveFolds, (fold+1)*len(prompts)/curveFolds
		held, rest := slices.Concat(prompts[from:to]...), inOrder(slices.Concat(prompts[:from], prompts[to:]), fold)
		parts := seq.Map(curveShares, func(share float64) *data.Set {
			return set.Subset(slices.Concat(rest[:int(share*float64(len(rest)))]...))
		})
		if tested = append(tested, held...); r.noiseSaved > 0 {
			parts = append(parts, parts[len(parts)-1].Halve(uint64(fold)))
		}
		for k, part := range parts {
			if err := progress.Report(ctx, "refitting", fold*len(parts)+k, folds*len(parts)); err != nil {
				return nil, err
			}
			predictions, err := r.fitAndPredict(progress.With(ctx, func(string, float64) {}), fit, part, set.Subset(held))
			switch {
			case err != nil:
				return nil, err
			case k < len(curveShares):
				r.byItems[k], r.items[k] = append(r.byItems[k], predictions...), r.items[k]+part.Len()
			default:
				r.halved = append(r.halved, predictions...)
			}
		}
	}
	r.tested, r.items = set.Subset(tested), seq.Map(r.items, func(sum int) int { return sum / folds })
	return r, nil
}

func (r *refits) fitAndPredict(ctx context.Context, fit func(context.Context, *data.Set) (*model.Model, error), part, held *data.Set) (_ []model.Prediction, err error) {
	if r.model, err = fit(ctx, part); err != nil {
		return nil, fmt.Errorf("refitting on %d items: %w", part.Len(), err)
	}
	return Predict(ctx, r.model, held)
}

// judgementCounts returns how many votes each item had a part in or, without votes, its ratings.
func judgementCounts(set *data.Set) []int {
	if len(set.Votes()) == 0 {
		return seq.Of(set.Len(), func(i int) int { return len(set.Scores(i)) })
	}
	counts := make([]int, set.Len())
	for _, v := range set.Votes() {
		counts[v.A]++
		counts[v.B]++
	}
	return counts
}

// noiseSaved takes the noise in the mean of n judgements to be 1/n. It is 0 where most items have one.
func noiseSaved(set *data.Set) float64 {
	var now, halved float64
	counts := judgementCounts(set)
	for _, n := range counts {
		now, halved = now+1/float64(n), halved+1/float64((n+1)/2)
	}
	switch {
	case 2*seq.Count(counts, func(n int) bool { return n > 1 }) < len(counts):
		return 0
	case len(set.Votes()) > 0: // they are halved as a whole, without rounding
		return 0.5
	}
	return now / 2 / (halved - now)
}

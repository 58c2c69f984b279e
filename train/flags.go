package train

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"pluralrm/data"
	"pluralrm/internal/base/stats"
	"pluralrm/internal/head"
	"pluralrm/internal/panel/agreement"
	"pluralrm/model"
)

// top returns the threshold that the given share of the values lies above.
func top[T any](values []T, share float64, figure func(*T) float64) float64 {
	figures := make([]float64, len(values))
	for i := range values {
		figures[i] = figure(&values[i])
	}
	if share == 1 {
		return 0
	}
	threshold := stats.Quantile(figures, 1-share)
	// A figure that varies by rounding alone is a constant, and flags nothing.
	if highest := slices.Max(figures); highest <= slices.Min(figures)*(1+1e-5) {
		threshold = highest * (1 + 1e-5)
	}
	return threshold
}

// thresholds sets each threshold from the held-out predictions.
func (r *run) thresholds(p *panel, predictions []model.Prediction) model.Thresholds {
	held, share := r.split.held, r.recipe.ContestedShare
	t := model.Thresholds{
		Contested:     or(r.opts.ContestedThreshold, top(predictions, share, func(p *model.Prediction) float64 { return p.Disagreement })),
		DividesGroups: top(predictions, share, func(p *model.Prediction) float64 { return p.BetweenGroups }),
	}
	if r.calibration.logDisagreement != nil {
		t.PriorRatings = priorRatings(held, predictions)
	}
	tally := model.Parts{Head: p.whole, Card: model.Card{Thresholds: t}}.Model().Tally()
	for i, prediction := range predictions {
		tally.Add(held.PromptID(i).Key(), prediction, held.Scores(i))
	}
	prompts := tally.Prompts()
	t.Prompt = or(r.opts.PromptThreshold, top(prompts, share, func(p *model.Prompt) float64 { return p.Predicted }))
	t.RatedPrompt = or(r.opts.PromptThreshold, top(prompts, share, func(p *model.Prompt) float64 { return p.Disagreement }))
	t.PromptDividesGroups = top(prompts, share, func(p *model.Prompt) float64 { return p.BetweenGroups })
	return t
}

// priorRatings finds how many ratings a prediction is worth: the weight at
// which its blend with half of an item's ratings best predicts the variance of
// the other half. It is nil where the ratings add nothing beyond chance.
func priorRatings(set *data.Set, predictions []model.Prediction) *float64 {
	const unmeasured = 4 // a middling weight, for items too thinly rated to halve
	priors := []float64{math.Inf(1), 256, 128, 64, 32, 16, 8, 4, 2, 1, 0.5, 0}
	losses := make([][]float64, len(priors))
	random := rand.New(rand.NewPCG(1, 2))
	for i, p := range predictions {
		scores := slices.Sorted(slices.Values(set.Scores(i)))
		if len(scores) < 4 {
			continue
		}
		for k := range losses {
			losses[k] = append(losses[k], 0)
		}
		for range 4 {
			random.Shuffle(len(scores), func(a, b int) { scores[a], scores[b] = scores[b], scores[a] })
			seen, other := stats.Summarise(scores[:len(scores)/2]), stats.Summarise(scores[len(scores)/2:])
			for k, prior := range priors {
				weight := (seen.N - 1) / (seen.N - 1 + prior)
				miss := weight*seen.Variance() + (1-weight)*p.Disagreement*p.Disagreement - other.Variance()
				losses[k][len(losses[k])-1] += miss * miss
			}
		}
	}
	if len(losses[0]) < 30 {
		return new(float64(unmeasured))
	}
	best := 0
	for k := range priors {
		if floats.Sum(losses[k]) < floats.Sum(losses[best]) {
			best = k
		}
	}
	var gain stats.Moments
	for i, loss := range losses[best] {
		gain.Add(losses[0][i]-loss, 1)
	}
	if !(gain.Mean > math.Sqrt(gain.Variance()/gain.N)) {
		return nil
	}
	return &priors[best]
}

// fewestChecked is the fewest held-out items that can bear a kind of flag out.
const fewestChecked = 20

// evidence checks on held-out ratings what the flags would say of groups.
func (r *run) evidence(predictions []model.Prediction, t model.Thresholds) model.Evidence {
	held := r.split.held
	if len(r.calibration.groups) == 0 || r.recipe.Holdout == holdNone || r.kind == head.KindComparisons {
		none := model.Check{Figure: agreement.Undefined("it takes group heads and held-out ratings")}
		return model.Evidence{Groups: none, Individuals: none, DividesGroups: none}
	}
	between, within := agreement.Parts(held)
	prompts := agreement.Prompts(held)
	total := make([]float64, len(between))
	for i := range between {
		between[i] = float64(float32(between[i]))
		total[i] = between[i] + float64(float32(within[i]))
	}
	// mask marks the items that can be checked and are of a kind.
	mask := func(is func(p *model.Prediction) bool) []float64 {
		marks := make([]float64, len(predictions))
		for i := range marks {
			if !math.IsNaN(total[i]) && is(&predictions[i]) {
				marks[i] = 1
			}
		}
		return marks
	}
	masked := func(marks, x []float64) []float64 {
		product := make([]float64, len(x))
		for i, mark := range marks {
			if mark != 0 {
				product[i] = x[i]
			}
		}
		return product
	}
	const unchecked = "no such held-out item has two ratings from one group and one from another"
	cause := func(byGroups bool) model.Check {
		marks := mask(func(p *model.Prediction) bool {
			return p.Disagreement > t.Contested && (2*p.BetweenGroups*p.BetweenGroups >= p.Disagreement*p.Disagreement) == byGroups
		})
		c := model.Check{Items: int(floats.Sum(marks))}
		c.Figure = agreement.Estimate(stats.Ratio(masked(marks, between), masked(marks, total)), prompts, unchecked)
		onItsSide := (byGroups && c.Figure.Low > 0.5) || (!byGroups && c.Figure.High < 0.5)
		c.Shown = c.Items >= fewestChecked && onItsSide
		return c
	}

	flagged := mask(func(p *model.Prediction) bool { return p.BetweenGroups > t.DividesGroups })
	rest := mask(func(p *model.Prediction) bool { return p.BetweenGroups <= t.DividesGroups })
	inFlagged, inRest := stats.Ratio(masked(flagged, between), flagged), stats.Ratio(masked(rest, between), rest)
	divides := model.Check{Items: int(floats.Sum(flagged))}
	divides.Figure = agreement.Estimate(func(weight []float64) float64 { return inFlagged(weight) - inRest(weight) }, prompts, unchecked)
	if divides.Items >= fewestChecked && divides.Figure.Low > 0 {
		contrast := make([]float64, len(flagged))
		floats.AddScaled(contrast, 1/floats.Sum(flagged), flagged)
		floats.AddScaled(contrast, -1/floats.Sum(rest), rest)
		divides.Shown = agreement.BeyondChance(held, contrast)
	}
	return model.Evidence{Groups: cause(true), Individuals: cause(false), DividesGroups: divides}
}

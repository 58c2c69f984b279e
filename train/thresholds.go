package train

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"pluralrm/annotators/agreement"
	"pluralrm/data"
	"pluralrm/internal/head"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// top returns the threshold that the given share of the values lies above.
func top[T any](values []T, share float64, figure func(*T) float64) float64 {
	figures := seq.Of(len(values), func(i int) float64 { return figure(&values[i]) })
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
func thresholds(p *plan, whole *head.Head, held *data.Set, predictions []model.Prediction) model.Thresholds {
	share := p.recipe.ContestedShare
	var t model.Thresholds
	var beside sync.WaitGroup
	if whole.Blocks[head.DisagreementBlock].Out > 0 {
		beside.Go(func() { t.PriorRatings = priorRatings(held, predictions) })
	}
	t.Contested = or(p.opts.ContestedThreshold, top(predictions, share, func(p *model.Prediction) float64 { return p.Disagreement }))
	t.DividesGroups = top(predictions, share, func(p *model.Prediction) float64 { return p.BetweenGroups })
	t.DividesViewpoints = top(predictions, share, func(p *model.Prediction) float64 { return p.Viewpoint })
	beside.Wait()
	tally := model.New(model.Card{Thresholds: t}, "", whole).Tally()
	for i, prediction := range predictions {
		tally.Add(held.PromptID(i).Key(), prediction, held.Scores(i))
	}
	prompts := tally.Prompts()
	t.Prompt = or(p.opts.PromptThreshold, top(prompts, share, func(p *model.Prompt) float64 { return p.Predicted }))
	t.RatedPrompt = or(p.opts.PromptThreshold, top(prompts, share, func(p *model.Prompt) float64 { return p.Disagreement }))
	t.PromptDividesGroups = top(prompts, share, func(p *model.Prompt) float64 { return p.BetweenGroups })
	t.PromptDividesViewpoints = top(prompts, share, func(p *model.Prompt) float64 { return p.Viewpoint })
	// Votes show a variance only through the lead that it blurs. Where no item
	// leads, the variances are arbitrary, and the thresholds go far above them.
	if p.votes() && !slices.ContainsFunc(predictions, func(p model.Prediction) bool { return math.Abs(p.Mean) > 1e-4*p.Std }) {
		beyond := 10 * slices.MaxFunc(predictions, func(a, b model.Prediction) int { return cmp.Compare(a.Std, b.Std) }).Std
		t.Contested, t.Prompt, t.RatedPrompt = or(p.opts.ContestedThreshold, beyond), or(p.opts.PromptThreshold, beyond), or(p.opts.PromptThreshold, beyond)
	}
	return t
}

// withholdFlags puts the thresholds for predictions out of reach
// if held-out ratings do not show that predicted disagreement beats chance.
// Thresholds that the user gave stay.
func withholdFlags(p *plan, h *head.Head, card *model.Card) {
	f, t := &card.HeldOut.Flags, &card.Thresholds
	atChance := f.AUROC.Value <= 0.5 || f.AUROC.HasInterval() && !f.AUROC.Above(0.5)
	if !atChance || p.opts.ContestedThreshold != nil {
		return
	}
	beyond, none := 1e6*h.ScoreScale, agreement.Undefined("nothing was flagged")
	t.Withheld, t.Contested, t.Prompt = true, beyond, or(p.opts.PromptThreshold, beyond)
	f.Share, f.Precision, f.MeanOnlyPrecision = 0, none, none
}

// priorRatings finds how many ratings a prediction is worth: the weight at
// which its blend with half of an item's ratings best predicts the variance of
// the other half. It is nil where the ratings add nothing beyond chance.
func priorRatings(set *data.Set, predictions []model.Prediction) *float64 {
	const unmeasured = 4 // a middling weight, for items too thinly rated to halve
	priors := []float64{math.Inf(1), 256, 128, 64, 32, 16, 8, 4, 2, 1, 0.5, 0}
	losses := make([][]float64, len(priors))
	random := rand.New(rand.NewPCG(1, 2))
	for _, i := range stats.Spaced(seq.Where(len(predictions), func(i int) bool { return len(set.Scores(i)) >= 4 }), 10_000) {
		p, scores := predictions[i], slices.Sorted(slices.Values(set.Scores(i)))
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

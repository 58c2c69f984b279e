package train

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"

	"pluralrm/annotators/agreement"
	"pluralrm/eval"
	"pluralrm/internal/fault"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// quality measures m on the held-out items, given the predictions that its head made for them.
func (t task) quality(ctx context.Context, m *model.Model, predictions []model.Prediction) (*model.Quality, error) {
	held, holdout := t.split.held, t.plan.recipe.Holdout
	q, err := eval.HeldOut(ctx, m, held.set, holdout == holdFolds, func(add func(int, model.Prediction)) error { return t.eachHeld(ctx, m, predictions, add) })
	if err != nil {
		return nil, err
	}
	if q.Unfamiliar > 0.5 && holdout == holdData {
		return nil, fault.Badf("most embeddings of --val are unlike the training ones, so they cannot calibrate the head: embed both with one backbone, or leave --val out and measure them with eval")
	}
	if m.HasReward() {
		q.Picks = heldPicks(held, eval.MeanRewards(m, predictions), t.lowerIsBetter, holdout == holdFolds)
		q.Junk, err = eval.JunkOf(ctx, m, held.set, held.fold, predictions)
	}
	return q, err
}

// heldPicks measures the held-out rewards within prompts. Fold models differ in
// their level, so where a prompt lies in several folds only its fullest counts.
func heldPicks(held side, rewards []float64, lowerIsBetter, crossFitted bool) *model.PickQuality {
	var rows []int
	for _, items := range stats.Members(agreement.Prompts(held.set)) {
		byFold := stats.Members(stats.Clusters(len(items), func(j int) int8 { return held.fold[items[j]] }))
		rows = append(rows, seq.Pick(items, slices.MaxFunc(byFold, func(a, b []int) int { return len(a) - len(b) }))...)
	}
	return eval.Picks(held.set.Subset(rows), seq.Pick(rewards, rows), lowerIsBetter, crossFitted)
}

// weightedPicks measures the attributes' weighted reward by what the weights were
// fitted to. Each held-out item takes the weights that were fitted without its prompt.
func weightedPicks(p plan, from side, attributes, weights [][]float64) *model.PickQuality {
	set, clusters, lowerIsBetter := p.given, agreement.Clusters(p.set), false
	if name := p.opts.Overall; name != "" {
		set, lowerIsBetter = set.Attribute(name), p.opts.lowerIsBetter(name)
	}
	rows := seq.Where(set.Len(), func(i int) bool { return from.fold[i] != noFold })
	rewards := seq.Map(rows, func(i int) float64 { return floats.Dot(attributes[i], weights[clusters[i]%len(weights)]) })
	return heldPicks(side{set: set.Subset(rows), fold: seq.Pick(from.fold, rows)}, rewards, lowerIsBetter, true)
}

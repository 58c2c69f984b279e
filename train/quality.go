package train

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"

	"pluralrm/annotators/agreement"
	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// quality returns that of the held-out predictions.
func quality(ctx context.Context, m *model.Model, held *data.Set, predict func(yield func(int, []model.Prediction) error) error, crossFitted bool) (*model.Quality, error) {
	q, err := eval.Stream(ctx, m, held, func(add func(int, model.Prediction)) error { return predict(oneByOne(add)) })
	if err != nil {
		return nil, err
	}
	q.Overlap = agreement.Undefined("these items were held out")
	agreement.WidenQuality(q, m, held, crossFitted)
	return q, nil
}

// heldPicks measures the held-out rewards within prompts. Fold models differ in
// their level, so where a prompt lies in several folds only its fullest counts.
func heldPicks(held side, rewards []float64, lowerIsBetter, crossFitted bool) *model.PickQuality {
	var rows []int
	for _, items := range stats.Members(agreement.Prompts(held.set)) {
		byFold := stats.Members(stats.Clusters(len(items), func(j int) int8 { return held.fold[items[j]] }))
		rows = append(rows, seq.Pick(items, slices.MaxFunc(byFold, func(a, b []int) int { return len(a) - len(b) }))...)
	}
	q := eval.Picks(held.set.Subset(rows), seq.Pick(rewards, rows), lowerIsBetter)
	if crossFitted {
		agreement.WidenPicks(q)
	}
	return q
}

// weightedPicks measures the attributes' weighted reward by what the weights were
// fitted to. Each held-out item takes the weights that were fitted without its prompt.
func (t trainer) weightedPicks(from side, attributes, weights [][]float64) *model.PickQuality {
	set, clusters, lowerIsBetter := t.given, agreement.Clusters(t.set), false
	if name := t.opts.Overall; name != "" {
		set, lowerIsBetter = set.Attribute(name), t.opts.LowerIsBetter || slices.Contains(t.opts.LowerIsBetterFor, name)
	}
	rows := seq.Where(set.Len(), func(i int) bool { return from.fold[i] != noFold })
	rewards := seq.Map(rows, func(i int) float64 { return floats.Dot(attributes[i], weights[clusters[i]%len(weights)]) })
	return heldPicks(side{set: set.Subset(rows), fold: seq.Pick(from.fold, rows)}, rewards, lowerIsBetter, true)
}

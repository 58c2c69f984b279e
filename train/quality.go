package train

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/internal/base/seq"
	"pluralrm/internal/base/stats"
	"pluralrm/internal/panel/agreement"
	"pluralrm/model"
)

// quality returns that of the held-out predictions.
func quality(ctx context.Context, m *model.Model, held *data.Set, predict func(yield func(int, []model.Prediction) error) error, crossFitted bool) (*model.Quality, error) {
	q, err := eval.Stream(ctx, m, held, func(add func(int, model.Prediction)) error { return predict(oneByOne(add)) })
	if err != nil {
		return nil, err
	}
	q.Overlap = agreement.Undefined("these items were held out")
	if crossFitted {
		allowForCrossFitting(&q.Gain, q.Ratings)
		if q.Ordinal != nil {
			allowForCrossFitting(&q.Ordinal.Gain, q.Ratings)
		}
		if q.Comparisons != nil {
			widenShare(&q.Comparisons.Accuracy)
		}
		if q.Groups != nil {
			allowForCrossFitting(&q.Groups.Gain, q.Ratings)
		}
	}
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
	if q != nil && crossFitted {
		mean := &q.Rules[0]
		widenShare(&mean.Accuracy)
		widenInterval(&mean.OverLonger)
		for n := range mean.BestOf {
			widenInterval(&mean.BestOf[n].Gain)
		}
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

// widenInterval allows for cross-fitting in an interval. Two items that agree by chance
// each help to predict the other, so luck counts twice, and a bootstrap that
// takes the predictions as given finds as little as half the variance.
func widenInterval(f *model.Figure) {
	f.Low, f.High = f.Value-math.Sqrt2*(f.Value-f.Low), f.Value+math.Sqrt2*(f.High-f.Value)
}

func widenShare(f *model.Figure) {
	widenInterval(f)
	f.Low, f.High = max(0, f.Low), min(1, f.High)
}

// allowForCrossFitting widens the interval of a gain, and lowers it too: each
// slope that calibration fitted to these ratings gains a nat for nothing.
func allowForCrossFitting(gain *model.Figure, ratings int) {
	const slopes = 3 // about as many as it keeps by chance
	widenInterval(gain)
	gain.Low -= slopes / float64(ratings)
}

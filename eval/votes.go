package eval

import (
	"math"

	"pluralrm/data"
	"pluralrm/internal/agreement"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// measureVotes compares the predicted preferences with the votes on each pair.
func measureVotes(m *model.Model, set *data.Set, predictions []model.Prediction) *model.Quality {
	pairs, promptOf := agreement.Pairs(set), agreement.Prompts(set)
	column := func() []float64 { return make([]float64, len(pairs)) }
	loss, coin, votes, right, decided, closeness := column(), column(), column(), column(), column(), column()
	split, prompts := make([]bool, len(pairs)), make([]int, len(pairs))
	for i, pair := range pairs {
		a, b := predictions[pair.A], predictions[pair.B]
		forA, forB := m.Prefer(a, b), m.Prefer(b, a)
		loss[i] = logLoss([]float64{forA, forB}, []float64{pair.ForA, pair.ForB})
		votes[i] = pair.ForA + pair.ForB
		coin[i] = votes[i] * math.Ln2
		if pair.ForA != pair.ForB {
			decided[i], right[i] = 1, indicator((forA > forB) == (pair.ForA > pair.ForB))
			if forA == forB {
				right[i] = 0.5
			}
		}
		closeness[i], split[i], prompts[i] = min(forA, forB), pair.Split(), promptOf[pair.A]
	}
	q := newQuality(predictions, len(set.Votes()), "votes have no rating scale")
	q.NLL, q.ConstantNLL, q.Gain = compare(loss, coin, votes, prompts)
	q.Comparisons = &model.ComparisonQuality{
		Pairs:      len(pairs),
		Accuracy:   agreement.Estimate(stats.Ratio(right, decided), prompts, "no pair has a majority"),
		SplitAUROC: agreement.Estimate(stats.AUROC(closeness, split), prompts, "voters split on no pair, or on all"),
	}
	return q
}

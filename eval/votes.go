package eval

import (
	"math"

	"pluralrm/data"
	"pluralrm/internal/base/stats"
	"pluralrm/internal/head"
	"pluralrm/internal/panel/agreement"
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
		loss[i] = head.LogLoss([]float64{forA, forB}, []float64{pair.ForA, pair.ForB})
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
	q.Groups = voteGroups(m, set, predictions, prompts)
	return q
}

// voteGroups measures each vote under its group's head. An error is a vote less
// the share expected for the side that the pooled head favours.
func voteGroups(m *model.Model, set *data.Set, predictions []model.Prediction, prompts []int) *model.GroupQuality {
	figures, audiences := make([]model.GroupFigures, len(set.Groups())), make([]model.Audience, len(set.Groups()))
	for g, name := range set.Groups() {
		figures[g].Group = name
		audiences[g], _ = m.Audience(map[string]float64{name: 1}) // only a weight can be wrong
	}
	gains, counts := make([]float64, len(prompts)), make([]float64, len(prompts))
	for i, cells := range agreement.GroupPairs(set, set.Groups()) {
		for _, cell := range cells {
			a, b, votes := predictions[cell.A], predictions[cell.B], []float64{cell.ForA, cell.ForB}
			if m.Prefer(a, b) < 0.5 {
				a, b, votes = b, a, []float64{cell.ForB, cell.ForA}
			}
			all, own := m.Prefer(a, b), m.Prefer(m.For(a, audiences[cell.Group]), m.For(b, audiences[cell.Group]))
			nll, pooled := head.LogLoss([]float64{own, 1 - own}, votes), head.LogLoss([]float64{all, 1 - all}, votes)
			f, n := &figures[cell.Group], math.Round(cell.ForA+cell.ForB)
			f.Ratings, f.NLL, f.PooledNLL, f.Bias = f.Ratings+int(n), f.NLL+nll, f.PooledNLL+pooled, f.Bias+votes[0]-n*own
			f.RMSE += max(0, votes[0]*(1-own)*(1-own)+votes[1]*own*own-float64(cell.Ties)/4)
			gains[i], counts[i] = gains[i]+pooled-nll, counts[i]+n
		}
	}
	q := summariseGroups(m, figures, gains, counts, prompts)
	if q != nil {
		q.BetweenShare = agreement.Undefined("votes have no rating scale")
		q.Where = q.BetweenShare
	}
	return q
}

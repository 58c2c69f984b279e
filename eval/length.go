package eval

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"pluralrm/annotators/agreement"
	"pluralrm/internal/head"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// length sets the reward's slope on length beside people's. Slopes, unlike
// correlations, are not weakened by the ratings' noise. Where most items have a
// rival, each is taken less its prompt's mean.
func (c *contest) length(rewards, stds []float64) *model.LengthQuality {
	logs, prompts := make([]float64, c.set.Len()), agreement.Prompts(c.set)
	var judged []int
	rivals := 0
	for i := range logs {
		if logs[i] = math.Log2(float64(c.set.Length(i))); logs[i] >= 0 && !math.IsNaN(c.worth[i]) {
			judged, rivals = append(judged, i), rivals+min(1, c.field[i]+1)
		}
	}
	if len(judged) < 2 {
		return nil
	}
	q, sets := &model.LengthQuality{Votes: len(c.pairs) > 0, WithinPrompts: 2*rivals > len(judged)}, [][]int{judged}
	if q.WithinPrompts {
		sets = nil
		for _, items := range c.fields {
			sets = append(sets, slices.DeleteFunc(slices.Clone(items), func(i int) bool { return logs[i] < 0 }))
		}
	}
	var byReward, byPeople, squares, rewardSquares []float64
	var clusters []int
	for _, items := range sets {
		x, reward, worth := seq.Pick(logs, items), seq.Pick(rewards, items), seq.Pick(c.worth, items)
		for _, column := range [][]float64{x, reward, worth} {
			floats.AddConst(-stat.Mean(column, nil), column)
		}
		for j, i := range items {
			byReward, byPeople, clusters = append(byReward, x[j]*reward[j]), append(byPeople, x[j]*worth[j]), append(clusters, prompts[i])
			squares, rewardSquares = append(squares, x[j]*x[j]), append(rewardSquares, reward[j]*reward[j])
		}
	}
	if floats.Sum(squares) < 1e-12 {
		return nil
	}
	const reason = "the lengths or the rewards do not vary"
	q.Correlation = agreement.Estimate(func(weight []float64) float64 {
		return floats.Dot(weight, byReward) / math.Sqrt(floats.Dot(weight, squares)*floats.Dot(weight, rewardSquares))
	}, clusters, reason)
	if q.Votes {
		byReward, byPeople, squares, clusters = nil, nil, nil, nil
		for _, p := range c.pairs {
			if logs[p.A] < logs[p.B] {
				p.A, p.B, p.ForA, p.ForB = p.B, p.A, p.ForB, p.ForA
			}
			if votes := p.ForA + p.ForB; logs[p.A] > logs[p.B] && logs[p.B] >= 0 {
				lead := head.Lead(head.Forecast{Mean: rewards[p.A], Variance: stds[p.A] * stds[p.A]}, head.Forecast{Mean: rewards[p.B], Variance: stds[p.B] * stds[p.B]})
				byReward, byPeople = append(byReward, votes*stats.NormalCDF(lead)), append(byPeople, p.ForA)
				squares, clusters = append(squares, votes), append(clusters, prompts[p.A])
			}
		}
	}
	q.Reward, q.People = agreement.Estimate(stats.Ratio(byReward, squares), clusters, reason), agreement.Estimate(stats.Ratio(byPeople, squares), clusters, reason)
	q.Excess = agreement.Estimate(stats.Ratio(floats.SubTo(make([]float64, len(byReward)), byReward, byPeople), squares), clusters, reason)
	return q
}

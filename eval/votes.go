package eval

import (
	"math"

	"pluralrm/annotators/agreement"
	"pluralrm/internal/head"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// A voteTally sets the predicted preferences beside the votes, pair by pair.
type voteTally struct {
	loss, coin, votes, right, decided, closeness []float64
	split                                        []bool
	prompts                                      []int
}

func (g *gathered) tallyVotes() (t voteTally) {
	promptOf := agreement.Clusters(g.set)
	for _, pair := range agreement.Pairs(g.set) {
		a, b := g.items[pair.A], g.items[pair.B]
		forA, forB, votes := g.model.Prefer(a, b), g.model.Prefer(b, a), pair.ForA+pair.ForB
		decided, right := stats.Indicator(pair.ForA != pair.ForB), stats.Indicator((forA > forB) == (pair.ForA > pair.ForB))
		if forA == forB {
			right = 0.5
		}
		t.loss = append(t.loss, head.LogLoss([]float64{forA, forB}, []float64{pair.ForA, pair.ForB}))
		t.votes, t.coin = append(t.votes, votes), append(t.coin, votes*math.Ln2)
		t.decided, t.right = append(t.decided, decided), append(t.right, decided*right)
		t.closeness, t.split, t.prompts = append(t.closeness, min(forA, forB)), append(t.split, pair.Split()), append(t.prompts, promptOf[pair.A])
	}
	return t
}

const noMajority = "no pair has a majority"

func (t voteTally) accuracy() stats.Statistic { return stats.Ratio(t.right, t.decided) }

func (g *gathered) measureVotes() *model.Quality {
	t, q := g.tallyVotes(), newQuality(g.items, len(g.set.Votes()), "votes have no rating scale")
	q.NLL, q.ConstantNLL, q.Gain = compare(t.loss, t.coin, t.votes, t.prompts)
	q.Comparisons = &model.ComparisonQuality{
		Pairs:      len(t.prompts),
		Accuracy:   agreement.Estimate(t.accuracy(), t.prompts, noMajority),
		SplitAUROC: agreement.Estimate(stats.AUROC(t.closeness, t.split), t.prompts, "voters split on no pair, or on all"),
	}
	return q
}

package train_test

import (
	"flag"
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/stat"

	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
	"pluralrm/train"
)

var rankingRuns = flag.Int("rankings", 1, "how many heads to train on simulated rankings")

// A rankingWorld has one person rank each prompt's responses by their true reward,
// their own taste and noise. Prompts take the numbers of responses in turn.
type rankingWorld struct {
	sizes []int
	taste float64
}

func (w rankingWorld) simulate(random *rand.Rand, prompts int) (items []data.Item, votes []data.Vote, rewards []float64) {
	for p := range prompts {
		first, n := len(items), w.sizes[p%len(w.sizes)]
		taste := seq.Of(16, func(int) float32 { return float32(w.taste * random.NormFloat64()) })
		var felt []float64
		for range n {
			x := seq.Of(16, func(int) float32 { return float32(random.NormFloat64()) })
			reward := float64(x[0]-x[1]+x[2]) / 2
			own := 0.0
			for k := range x {
				own += float64(taste[k] * x[k])
			}
			items = append(items, data.Item{PromptID: data.IntID(int64(p)), Embedding: x})
			rewards, felt = append(rewards, reward), append(felt, reward+own+random.NormFloat64())
		}
		for a := range n {
			for b := range a {
				votes = append(votes, data.Vote{A: first + b, B: first + a, Share: stats.Indicator(felt[b] > felt[a]), Pairs: n * (n - 1) / 2})
			}
		}
	}
	return items, votes, rewards
}

func TestRankingsRecoverTheRewardAndTheirIntervalsCover(t *testing.T) {
	for name, w := range map[string]rankingWorld{"four each": {[]int{4}, 0}, "mixed": {[]int{9, 2, 3, 4, 2}, 0}, "mixed, with tastes": {[]int{9, 2, 3, 4, 2}, 0.3}} {
		t.Run(name, w.try)
	}
}

func (w rankingWorld) try(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 0))
	items, votes, rewards := w.simulate(random, 1500)
	all := must(data.New(items, votes...))
	var recovered [2]stats.Moments
	var lead, covered, cardCovered stats.Moments
	for range *rankingRuns {
		items, votes, _ := w.simulate(random, 150)
		pairs := seq.Map(votes, func(v data.Vote) data.Vote { v.Pairs = 0; return v })
		var heads [2]*model.Model
		var correlations [2]float64
		for k, votes := range [][]data.Vote{votes, pairs} {
			heads[k] = must(train.Fit(t.Context(), must(data.New(items, votes...)), train.Options{}))
			correlations[k] = recovery(t, heads[k], all, rewards)
			recovered[k].Add(correlations[k], 1)
		}
		lead.Add(correlations[0]-correlations[1], 1)
		truth, card := must(eval.Model(t.Context(), heads[0], all)).Gain.Value, heads[0].Card().HeldOut.Gain
		cardCovered.Add(stats.Indicator(card.Low <= truth && truth <= card.High), 1)
		for range 10 {
			items, votes, _ := w.simulate(random, 100)
			gain := must(eval.Model(t.Context(), heads[0], must(data.New(items, votes...)))).Gain
			covered.Add(stats.Indicator(gain.Low <= truth && truth <= gain.High), 1)
		}
	}
	t.Logf("correlation with the true reward: %.3f from rankings, %.3f from their pairs (a lead of %.3f ± %.3f); the gain is covered in %.0f%% by eval and %.0f%% by the card",
		recovered[0].Mean, recovered[1].Mean, lead.Mean, math.Sqrt(lead.Variance()/lead.N), 100*covered.Mean, 100*cardCovered.Mean)
	atLeast(t, "the correlation with the true reward", recovered[0].Mean, 0.7)
	atLeast(t, "the lead over pairs", lead.Mean, -0.02)
	atLeast(t, "the coverage", covered.Mean, 0.7)
}

// Forty people each rank nine responses upside down, and 160 each vote on one pair.
func TestLongRankingsDoNotOutweighMorePeople(t *testing.T) {
	items, votes, rewards := rankingWorld{sizes: []int{9, 2, 2, 2, 2}}.simulate(rand.New(rand.NewPCG(6, 0)), 200)
	for k, v := range votes {
		if v.Pairs > 1 {
			votes[k].Share = 1 - v.Share
		}
	}
	set := must(data.New(items, votes...))
	atLeast(t, "the correlation with what most people want", recovery(t, must(train.Fit(t.Context(), set, train.Options{})), set, rewards), 0.5)
}

func recovery(t *testing.T, m *model.Model, set *data.Set, rewards []float64) float64 {
	t.Helper()
	means := make([]float64, set.Len())
	must(0, m.PredictEach(t.Context(), set, nil, func(i int, p model.Prediction) { means[i] = p.Mean }))
	return stat.Correlation(means, rewards, nil)
}

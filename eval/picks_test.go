package eval

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/stat/combin"

	"pluralrm/data"
	"pluralrm/internal/stats"
)

func near(t *testing.T, what string, got, want, slack float64) {
	t.Helper()
	if !(math.Abs(got-want) <= slack) {
		t.Errorf("%s is %.6g, want %.6g", what, got, want)
	}
}

func TestBestOfAndConcordanceMatchEnumeration(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20 {
		rewards, worths := make([]float64, 7), make([]float64, 7)
		for i := range rewards {
			rewards[i], worths[i] = float64(random.IntN(4)), float64(random.IntN(5))
		}
		for n := 1; n <= len(rewards); n++ {
			total, draws := 0.0, combin.Combinations(len(rewards), n)
			for _, draw := range draws {
				best, sum, tied := -1.0, 0.0, 0.0
				for _, i := range draw {
					if rewards[i] > best {
						best, sum, tied = rewards[i], 0, 0
					}
					if rewards[i] == best {
						sum, tied = sum+worths[i], tied+1
					}
				}
				total += sum / tied
			}
			near(t, "the best of n", bestOf(n, rewards, worths), total/float64(len(draws)), 1e-12)
		}
		var right, decided float64
		for i := range rewards {
			for j := range rewards {
				if worths[i] > worths[j] {
					right, decided = right+(stats.Indicator(rewards[i] > rewards[j])+stats.Indicator(rewards[i] >= rewards[j]))/2, decided+1
				}
			}
		}
		gotRight, gotDecided := concordance(rewards, worths)
		near(t, "the pairs right", gotRight, right, 0)
		near(t, "the pairs decided", gotDecided, decided, 0)
	}
}

// field makes prompts of four candidates, whose length is 10 * 2^place.
func field(t *testing.T, prompts int, ratings func(place int) []data.Rating) (set *data.Set, places []float64) {
	var items []data.Item
	for i := range 4 * prompts {
		items = append(items, data.Item{PromptID: data.IntID(int64(i / 4)), Response: strings.Repeat("é", 10<<(i%4)), Ratings: ratings(i % 4)})
		places = append(places, float64(i%4))
	}
	set, err := data.New(items)
	if err != nil {
		t.Fatal(err)
	}
	return set, places
}

func TestPicksOnPureNoiseAreChanceButForHindsight(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	set, places := field(t, 600, func(int) []data.Rating {
		return []data.Rating{{Score: random.NormFloat64()}, {Score: random.NormFloat64()}, {Score: random.NormFloat64()}}
	})
	q := newContest(set, false).picks([]string{"mean"}, [][]float64{places})
	near(t, "accuracy", q.Rules[0].Accuracy.Value, 0.5, 0.03)
	near(t, "the gain of the best of four", q.Rules[0].BestOf[1].Gain.Value, 0, 0.06)
	near(t, "the raters' pick", q.Baselines[1].Raters.Value, 0, 0.06)
	near(t, "the ceiling", q.Baselines[1].Ceiling.Value, 1.0294/math.Sqrt(3), 0.06) // the highest of four normals
}

func TestPicksTradeTheMajorityForTheWorstServed(t *testing.T) {
	for _, sign := range []float64{1, -1} {
		many, few := []float64{1, 2, 4, 5}, []float64{1, 2, 4, 3}
		set, places := field(t, 10, func(place int) []data.Rating {
			most := data.Rating{Score: sign * many[place], Group: "many"}
			return []data.Rating{most, most, most, {Score: sign * few[place], Group: "few"}}
		})
		var least []float64
		for _, place := range places {
			least = append(least, few[int(place)])
		}
		c := newContest(set, sign < 0)
		q := c.picks([]string{"mean", "worst-group"}, [][]float64{places, least})
		near(t, "the best of four", q.Rules[0].BestOf[1].Rating.Value, sign*4.5, 1e-9)
		near(t, "the cost", q.Rules[1].MajorityCost.Value, 1, 1e-9)
		near(t, "the gain", q.Rules[1].WorstServedGain.Value, 1, 1e-9)
		near(t, "pairs right", q.Rules[1].Accuracy.Value, 5.0/6, 1e-9)
		near(t, "prompts all right", q.Rules[1].AllRight.Value, 0, 0)
		near(t, "the excess of a head that is right", c.length(c.worth, nil).Excess.Value, 0, 1e-9)
		near(t, "the excess of a head that counts letters", c.length(places, nil).Excess.Value, 1-1.25, 1e-9)
	}
}

func TestPicksStandBesideTheLongerOne(t *testing.T) {
	worths := []float64{1, 2, 4, 3} // the longer one wins five pairs in six
	set, _ := field(t, 10, func(place int) []data.Rating { return []data.Rating{{Score: worths[place]}} })
	rewards := slices.Repeat(worths, 10)
	q := Picks(set, rewards, false, false)
	near(t, "the longer one's accuracy", q.Longer.Value, 5.0/6, 1e-9)
	near(t, "the lead over it", q.Rules[0].OverLonger.Value, 1.0/6, 1e-9)
	near(t, "the longer one's, where lower is better", Picks(set, rewards, true, false).Longer.Value, 1.0/6, 1e-9)
	if a := q.Rules[0].Accuracy; a.Value != 1 || a.Low > 0.95 {
		t.Errorf("60 pairs, all right, give %+v", a)
	}
}

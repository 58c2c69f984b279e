package eval

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"pluralrm/annotators/agreement"
	"pluralrm/data"
	"pluralrm/internal/head"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// A contest holds the judged items of each prompt.
type contest struct {
	set *data.Set
	// sign makes a rating one of which more is better, and worth has that sign.
	sign  float64
	worth []float64 // NaN for an item that nobody judged
	// fields lists the candidates of each prompt that has two or more.
	fields [][]int
	field  []int // of each item, or -1
	pairs  []head.Pair
	// onlyAll leaves out the picks among fewer than all candidates.
	onlyAll bool
	// viewpoints are the sides of the annotator model, or nil.
	viewpoints *sides
}

func newContest(set *data.Set, lowerIsBetter bool) *contest {
	c := &contest{set: set, sign: 1, worth: make([]float64, set.Len()), field: slices.Repeat([]int{-1}, set.Len()), pairs: agreement.Pairs(set)}
	counts, first := make([]float64, set.Len()), map[[2]int]int{}
	prompts := agreement.Prompts(set)
	// In rows of pairs, a response stands once for each of its rivals.
	once := func(i int) int {
		key := [2]int{prompts[i], set.Original(i)}
		first[key] = cmp.Or(first[key], i+1)
		return first[key] - 1
	}
	for k := range c.pairs {
		p := &c.pairs[k]
		p.A, p.B = once(p.A), once(p.B)
		c.worth[p.A], c.worth[p.B] = c.worth[p.A]+p.ForA, c.worth[p.B]+p.ForB
		counts[p.A], counts[p.B] = counts[p.A]+p.ForA+p.ForB, counts[p.B]+p.ForA+p.ForB
	}
	if lowerIsBetter && len(c.pairs) == 0 {
		c.sign = -1
	}
	byPrompt := make([][]int, set.Len())
	for i, prompt := range prompts {
		if len(c.pairs) == 0 { // equal sums are exact ties
			c.worth[i], counts[i] = c.sign*floats.Sum(slices.Sorted(slices.Values(set.Scores(i)))), float64(len(set.Scores(i)))
		}
		if c.worth[i] /= counts[i]; counts[i] > 0 {
			byPrompt[prompt] = append(byPrompt[prompt], i)
		}
	}
	c.fields = slices.DeleteFunc(byPrompt, func(items []int) bool { return len(items) < 2 })
	for f, items := range c.fields {
		for _, i := range items {
			c.field[i] = f
		}
	}
	return c
}

// over returns the mean over prompts of a value, leaving out those where it is NaN.
func (c *contest) over(reason string, value func(f int, items []int) float64) model.Figure {
	var values []float64
	for f, items := range c.fields {
		if v := value(f, items); !math.IsNaN(v) {
			values = append(values, v)
		}
	}
	if len(values) == 0 {
		return agreement.Undefined(reason)
	}
	return agreement.Estimate(func(weight []float64) float64 { return stat.Mean(values, weight) }, stats.Clusters(len(values), func(i int) int { return i }), reason)
}

// bestOf is the expected worth of the candidate of highest reward among n drawn
// without replacement. The one with r below it wins in C(r, n-1) of the C(m, n)
// draws, and equal rewards share their chances.
func bestOf(n int, rewards, worths []float64) (expected float64) {
	m, order := len(rewards), stats.Order(rewards)
	n = min(n, m)
	chance, chances, total, tied := float64(n)/float64(m), 0.0, 0.0, 0.0
	for r := m - 1; r >= 0; r-- {
		chances, total, tied = chances+chance, total+worths[order[r]], tied+1
		if r == 0 || rewards[order[r-1]] != rewards[order[r]] {
			expected, chances, total, tied = expected+chances*total/tied, 0, 0, 0
		}
		chance *= float64(max(0, r-n+1)) / float64(max(1, r))
	}
	return expected
}

func (c *contest) picks(rules []string, rewards [][]float64) *model.PickQuality {
	if len(c.fields) == 0 {
		return nil
	}
	q, most := &model.PickQuality{Prompts: len(c.fields), Votes: len(c.pairs) > 0}, 0
	for _, items := range c.fields {
		q.Candidates, most = q.Candidates+len(items), max(most, len(items))
	}
	random := func(items []int) float64 { return stat.Mean(seq.Pick(c.worth, items), nil) }
	chance, ratings := c.over("", func(_ int, items []int) float64 { return c.sign * random(items) }), c.inTurn()
	fewest := 2
	if c.onlyAll {
		fewest = most
	}
	for n := fewest; n < 2*most; n *= 2 {
		q.Baselines = append(q.Baselines, model.PickBaseline{
			N: min(n, most), Random: chance,
			Raters:  c.over("it takes candidates with two ratings each", func(_ int, items []int) float64 { return c.sign * byRaters(n, ratings, items) }),
			Ceiling: c.over("", func(_ int, items []int) float64 { return c.sign * pick(n, c.worth, c.worth, items) }),
		})
	}
	longer, byLength := c.longer()
	q.Chance, q.Longer = plain(coin), longer
	for r, rule := range rules {
		p := c.rulePairs(rule, rewards[r], longer, byLength)
		for _, b := range q.Baselines {
			p.BestOf = append(p.BestOf, model.BestOf{
				N:      b.N,
				Rating: c.over("", func(_ int, items []int) float64 { return c.sign * pick(b.N, rewards[r], c.worth, items) }),
				Gain:   c.over("", func(_ int, items []int) float64 { return pick(b.N, rewards[r], c.worth, items) - random(items) }),
			})
		}
		q.Rules = append(q.Rules, p)
	}
	if len(rules) > 1 {
		c.trades(q, rewards)
	}
	return q
}

// pick is bestOf among some items.
func pick(n int, rewards, worths []float64, items []int) float64 {
	return bestOf(n, seq.Pick(rewards, items), seq.Pick(worths, items))
}

// inTurn returns each candidate's signed ratings in the order of their
// annotators, so that where a panel rated a whole prompt, one person judges it.
func (c *contest) inTurn() [][]float64 {
	ratings := make([][]float64, c.set.Len())
	for i, f := range c.field {
		if f < 0 || len(c.pairs) > 0 {
			continue
		}
		scores, who := c.set.Scores(i), c.set.AnnotatorsOf(i)
		rising, turns := stats.Order(scores), make([]float64, len(scores)) // so that the order in the file does not count
		for rank, j := range rising {
			if turns[rank] = float64(stats.Hash(uint64(i), uint64(rank))); who != nil && who[j] >= 0 {
				turns[rank] = float64(stats.Hash(uint64(who[j])))
			}
		}
		ratings[i] = seq.Pick(scores, seq.Pick(rising, stats.Order(turns)))
		floats.Scale(c.sign, ratings[i])
	}
	return ratings
}

// byRaters lets each rating in turn judge the pick that the others make.
func byRaters(n int, ratings [][]float64, items []int) float64 {
	const mostTurns = 12
	turns, total := 0, 0.0
	for _, i := range items {
		if len(ratings[i]) < 2 {
			continue
		}
		turns = max(turns, min(mostTurns, len(ratings[i])))
	}
	for turn := range turns {
		var others, judge []float64
		for _, i := range items {
			if y := ratings[i]; len(y) > 1 {
				judge = append(judge, y[turn%len(y)])
				others = append(others, float64(float32((floats.Sum(y)-y[turn%len(y)])/float64(len(y)-1))))
			}
		}
		if len(judge) < 2 {
			return math.NaN()
		}
		total += bestOf(n, others, judge)
	}
	return total / float64(turns)
}

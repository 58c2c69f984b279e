package main

import (
	"context"
	"fmt"
	"math/rand/v2"

	"gonum.org/v1/gonum/floats"

	"pluralrm/cmd/internal/elicit"
	"pluralrm/data/simulate"
	"pluralrm/eval"
	"pluralrm/internal/stats"
)

// Questions are asked one at a time, until a group has the posterior sure or
// mostQuestions are used up.
const sure, mostQuestions = 0.9, 100

type scenario struct {
	name   string
	panel  func(simulate.Config) simulate.Panel
	quirks simulate.Quirks
}

func eightCultures(c simulate.Config) simulate.Panel {
	return simulate.Cultures(c, simulate.Society{Groups: 8, Residual: 1})
}

var scenarios = []scenario{
	{name: "4 groups, divided on a tenth of the items", panel: simulate.Causes},
	{name: "8 groups, with tastes on every item", panel: eightCultures},
	{name: "the same, people with quirks", panel: eightCultures, quirks: simulate.Quirks{Leniency: 0.4, Pull: 0.4}},
}

// interviews sum up the questioning of many people.
type interviews struct {
	questions  stats.Moments
	confidence stats.Moments // the posterior of the group that was named
	right      tally
	unsettled  tally
}

// conduct questions one person. next returns the row to ask.
func (s *interviews) conduct(pool *elicit.Pool, spread elicit.Spread, group int, person func(int) float64, next func(*elicit.Belief) *elicit.Plan) {
	var answers []elicit.Answer
	b := pool.Believe(nil, spread, nil)
	for floats.Max(b.Posterior) < sure && len(answers) < mostQuestions {
		row := next(b).Rows[0]
		answers = append(answers, elicit.Answer{Row: row, Score: person(row)})
		b = pool.Believe(nil, spread, answers)
	}
	s.questions.Add(float64(len(answers)), 1)
	s.unsettled.add(floats.Max(b.Posterior) < sure)
	s.judge(b, group)
}

func (s *interviews) judge(b *elicit.Belief, group int) {
	s.confidence.Add(floats.Max(b.Posterior), 1)
	s.right.add(floats.MaxIdx(b.Posterior) == group)
}

func (s *interviews) calibration() string {
	return percent(s.right.share()) + " / " + percent(s.confidence.Mean)
}

// A contest is the same people's interviews by chosen and by random questions.
type contest struct{ chosen, random interviews }

// elicitTrials hold a contest under the measured and under the assumed spread.
type elicitTrials struct{ measured, assumed contest }

// try trains on 1,000 items and questions new people on 1,000 others.
func (s scenario) try(ctx context.Context, seeds, people int) (t elicitTrials) {
	chosen := func(b *elicit.Belief) *elicit.Plan { return must(b.Choose(ctx, 1)) }
	for seed := range uint64(seeds) {
		rated, fresh := s.panel(simulate.Config{Seed: seed, Items: 2000}).RatedBy(seed, s.quirks).Cut(1000)
		m, set := fit(ctx, rated), must(fresh.Set())
		pool := must(elicit.NewPool(m, set, must(eval.Predict(ctx, m, set))))
		measured, _ := pool.MeasureSpread()
		rng := rand.New(rand.NewPCG(seed, 0))
		for n := range people {
			group := n % len(fresh.Groups)
			person := fresh.Person(rng.Uint64(), group, s.quirks)
			hold := func(c *contest, spread elicit.Spread) {
				c.chosen.conduct(pool, spread, group, person, chosen)
				c.random.conduct(pool, spread, group, person, func(b *elicit.Belief) *elicit.Plan { return b.Random(1, rng) })
			}
			hold(&t.measured, measured)
			hold(&t.assumed, elicit.Assumed)
		}
	}
	return t
}

func printElicit(ctx context.Context, seeds int) {
	printHeader("Panel", "Spread", "Questions, chosen", "Random", "Ratio", "Unsettled", "Right / claimed")
	for _, s := range scenarios {
		t := s.try(ctx, seeds, 40)
		row := func(panel, spread string, c contest) {
			chosen, random := c.chosen.questions.Mean, c.random.questions.Mean
			printRow(panel, spread, fmt.Sprintf("%.1f", chosen), fmt.Sprintf("%.1f", random), fmt.Sprintf("%.2f", chosen/random),
				percent(c.chosen.unsettled.share()), c.chosen.calibration())
		}
		row(s.name, "measured", t.measured)
		row("", "assumed", t.assumed)
	}
}

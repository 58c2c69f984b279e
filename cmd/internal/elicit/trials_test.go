package elicit

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"pluralrm/bench/simulate"
	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/internal/stats"
	"pluralrm/model"
	"pluralrm/train"
)

// The benchmarks question people whose group is known. The test runs their first seed.

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A tally counts how often something happened.
type tally struct{ times, of int }

func (t *tally) add(happened bool) {
	if t.of++; happened {
		t.times++
	}
}

func (t tally) percent() float64 { return 100 * float64(t.times) / float64(t.of) }

// fit trains the default recipe on a panel.
func fit(ctx context.Context, p simulate.Panel) *model.Model {
	return must(train.Fit(ctx, must(p.Set()), train.Options{}))
}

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
func (s *interviews) conduct(pool *Pool, spread Spread, group int, person func(int) float64, next func(*Belief) *Plan) {
	var answers []Answer
	b := pool.Believe(nil, spread, nil)
	for floats.Max(b.Posterior) < sure && len(answers) < mostQuestions {
		row := next(b).Rows[0]
		answers = append(answers, Answer{Row: row, Score: person(row)})
		b = pool.Believe(nil, spread, answers)
	}
	s.questions.Add(float64(len(answers)), 1)
	s.unsettled.add(floats.Max(b.Posterior) < sure)
	s.judge(b, group)
}

func (s *interviews) judge(b *Belief, group int) {
	s.confidence.Add(floats.Max(b.Posterior), 1)
	s.right.add(floats.MaxIdx(b.Posterior) == group)
}

func (s *interviews) calibration() string {
	return fmt.Sprintf("%.0f%% right, %.0f%% claimed", s.right.percent(), 100*s.confidence.Mean)
}

// A contest is the same people's interviews by chosen and by random questions.
type contest struct{ chosen, random interviews }

// elicitTrials hold a contest under the measured and under the assumed spread.
type elicitTrials struct{ measured, assumed contest }

// try trains on 1,000 items and questions new people on 1,000 others.
func (s scenario) try(ctx context.Context, seeds, people int) (t elicitTrials) {
	chosen := func(b *Belief) *Plan { return must(b.Choose(ctx, 1)) }
	for seed := range uint64(seeds) {
		rated, fresh := s.panel(simulate.Config{Seed: seed, Items: 2000}).RatedBy(seed, s.quirks).Cut(1000)
		m, set := fit(ctx, rated), must(fresh.Set())
		pool := must(NewPool(m, set, must(eval.Predict(ctx, m, set))))
		measured, _ := pool.MeasureSpread()
		rng := rand.New(rand.NewPCG(seed, 0))
		for n := range people {
			group := n % len(fresh.Groups)
			person := fresh.Person(rng.Uint64(), group, s.quirks)
			hold := func(c *contest, spread Spread) {
				c.chosen.conduct(pool, spread, group, person, chosen)
				c.random.conduct(pool, spread, group, person, func(b *Belief) *Plan { return b.Random(1, rng) })
			}
			hold(&t.measured, measured)
			hold(&t.assumed, Assumed)
		}
	}
	return t
}

func TestChosenQuestionsHalveTheInterview(t *testing.T) {
	got := scenarios[0].try(t.Context(), 1, 20).measured
	if chosen, random := got.chosen.questions.Mean, got.random.questions.Mean; chosen > random/2 || got.chosen.right.percent() < 85 {
		t.Errorf("%.1f chosen questions against %.1f random ones, and %v right", chosen, random, got.chosen.right)
	}
}

func BenchmarkInterviews(b *testing.B) {
	for _, s := range scenarios {
		t := s.try(b.Context(), 10, 40)
		for k, c := range []contest{t.measured, t.assumed} {
			b.Logf("%s, spread %s: %.1f chosen questions, %.1f random, %.0f%% unsettled, %s", s.name, []string{"measured", "assumed"}[k],
				c.chosen.questions.Mean, c.random.questions.Mean, c.chosen.unsettled.percent(), c.chosen.calibration())
		}
	}
}

func BenchmarkReplay(b *testing.B) {
	folder := os.Getenv("PLURALRM_DATA")
	if folder == "" {
		b.Skip("PLURALRM_DATA names no folder of the public data sets")
	}
	for _, name := range []string{"crehate", "opinions"} {
		b.Run(name, func(b *testing.B) { replay(b, filepath.Join(folder, name+".arrow")) })
	}
}

// replay trains on half of the prompts, and takes each annotator's ratings
// of the other half as answers. The spread is measured on the training half, and
// the prior is the share of the annotators in each group.
func replay(b *testing.B, path string) {
	ctx := b.Context()
	set := must(data.Load(ctx, []string{path}, data.Options{NoText: true}))
	if len(set.Annotators()) == 0 { // then each group answers as one, as a survey's countries do
		_ = set.Close()
		set = must(data.Load(ctx, []string{path}, data.Options{NoText: true, Columns: map[string]string{"annotators": "groups"}}))
	}
	defer func() { _ = set.Close() }()
	var halves [2][]int
	for i := range set.Len() {
		half := int(2 * set.Place(i, 99))
		halves[half] = append(halves[half], i)
	}
	rated, fresh := set.Subset(halves[0]), set.Subset(halves[1])
	m := must(train.Fit(ctx, rated, train.Options{}))
	poolOf := func(s *data.Set) *Pool { return must(NewPool(m, s, must(eval.Predict(ctx, m, s)))) }
	measured, _ := poolOf(rated).MeasureSpread()
	pool := poolOf(fresh)

	answers, groups := make([][]Answer, len(set.Annotators())), make([]int, len(set.Annotators()))
	prior := make([]float64, len(m.Groups()))
	for row := range fresh.Len() {
		for j, person := range fresh.AnnotatorsOf(row) {
			if person < 0 || fresh.GroupsOf(row)[j] < 0 {
				continue
			}
			if groups[person] = slices.Index(m.Groups(), set.Groups()[fresh.GroupsOf(row)[j]]); groups[person] < 0 {
				continue
			}
			if answers[person] == nil {
				prior[groups[person]]++
			}
			answers[person] = append(answers[person], Answer{Row: row, Score: fresh.Scores(row)[j]})
		}
	}

	for _, way := range []struct {
		name   string
		spread Spread
		most   int
	}{{"the prior alone", Spread{}, 0}, {"spread measured", measured, 200}, {"spread assumed", Assumed, 200}, {"no spread", Spread{}, 200}} {
		var judged interviews
		var loss stats.Moments
		for person, given := range answers {
			if given != nil {
				b := pool.Believe(prior, way.spread, given[:min(len(given), way.most)])
				judged.judge(b, groups[person])
				loss.Add(-math.Log(b.Posterior[groups[person]]), 1)
			}
		}
		b.Logf("%s %+v: %s, log loss %.3f", way.name, way.spread, judged.calibration(), loss.Mean)
	}
}

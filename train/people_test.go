package train_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"pluralrm/annotators"
	"pluralrm/bench/simulate"
	"pluralrm/checkpoints"
	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/internal/seq"
	"pluralrm/model"
	"pluralrm/train"
)

func viewpoint(p model.Prediction) float64 { return p.Viewpoint }

// camped returns the jurors of the minority and of the rest, and how many are in the wrong camp.
func camped(all *annotators.Estimates, persons []simulate.Person) (minority, rest []model.Juror, wrong int) {
	for a, p := range all.People {
		if persons[a].View > 0 {
			minority = append(minority, p.Juror)
		} else {
			rest = append(rest, p.Juror)
		}
		if (p.Camp == 2) != (persons[a].View > 0) {
			wrong++
		}
	}
	return minority, rest, wrong
}

func TestAHiddenCampIsFoundAndServed(t *testing.T) {
	few := simulate.Config{Items: 900, Ratings: 8, Dim: 12}
	for name, c := range map[string]struct {
		config     simulate.Config
		crowd      simulate.Crowd
		likelihood string
	}{
		"gaussian":          {few, simulate.Crowd{}, ""},
		"one-sided":         {few, simulate.Crowd{OneSided: true}, ""},
		"ordinal":           {few, simulate.Crowd{Levels: 5}, "ordinal"},
		"votes":             {few, simulate.Crowd{Votes: true}, ""},
		"one rater an item": {simulate.Config{Items: 4000, Ratings: 1, Dim: 12}, simulate.Crowd{}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			c.crowd.People, c.crowd.Habits, c.crowd.Camp = 30, 1, 0.3
			panel, persons := simulate.People(c.config, c.crowd)
			seen, unseen := cut(panel, c.config.Items-300)
			m := fit(t, seen, train.Options{Likelihood: c.likelihood, Epochs: 25})
			if people := m.Card().People; people.Axes != 1 || len(people.Camps) != 2 || !m.Card().Evidence.DividesViewpoints.Shown {
				t.Fatalf("the card has %+v and %+v", people, m.Card().Evidence.DividesViewpoints)
			}
			predictions := predict(t, m, unseen)
			atLeast(t, "the AUROC of Viewpoint", tells(unseen, predictions, simulate.Divided, simulate.Individual, viewpoint), 0.95)
			minority, rest, wrong := camped(must(annotators.Estimate(t.Context(), m, must(seen.Set()))), persons)
			within(t, "the people in the wrong camp", float64(wrong), 0, 1)
			atLeast(t, "the gain over offsets", must(eval.Evaluate(t.Context(), m, must(unseen.Set()), eval.Options{Jurors: slices.Concat(minority, rest)})).Annotators.GainOverOffsets.Low, 0)

			bridging, costs := must(model.ParseRule("bridging")), map[simulate.Kind][]float64{}
			for i, p := range predictions {
				costs[unseen.Truth[i].Kind] = append(costs[unseen.Truth[i].Kind], p.Mean-m.Reward(p, model.Audience{}, bridging))
				if p.DividesViewpoints && unseen.Truth[i].Kind != simulate.Divided {
					t.Errorf("item %d, of the kind %s, is flagged", i, unseen.Truth[i].Kind)
				}
			}
			median := func(x []float64) float64 { return slices.Sorted(slices.Values(x))[len(x)/2] }
			atLeast(t, "what bridging charges divided items over noisy ones", median(costs[simulate.Divided])/median(costs[simulate.Individual]), 4)
		})
	}
}

// In the demo, the hidden camp's items are also those of high and low means.
func TestCalmItemsHaveNoViewpointWhereViewsGoWithTheMean(t *testing.T) {
	panel := simulate.Demo()
	for i, p := range predict(t, fit(t, panel, train.Options{NoGroups: true, Epochs: 15}), panel) {
		if panel.Truth[i].Kind == simulate.Calm && (p.Viewpoint > 0.3 || p.DividesViewpoints) || p.Viewpoint > p.Disagreement {
			t.Fatalf("item %d, of the kind %s, has %+v", i, panel.Truth[i].Kind, p)
		}
	}
}

func TestHabitsAloneGiveAJuryAndNoFlag(t *testing.T) {
	panel, _ := simulate.People(simulate.Config{Items: 500, Ratings: 8, Dim: 12}, simulate.Crowd{People: 30, Habits: 1})
	m := fit(t, panel, train.Options{Epochs: 15})
	if people := m.Card().People; people.RatedAxes > 0 || len(people.Camps) > 0 {
		t.Errorf("the card has %+v", people)
	}
	within(t, "the share flagged", share(predict(t, m, panel), func(p model.Prediction) bool { return p.DividesViewpoints || p.Viewpoint > 0 }), 0, 0)
	atLeast(t, "the gain of knowing the annotator", m.Card().HeldOut.Annotators.Gain.Low, 0.1)
}

func TestTheAnnotatorsLeaveThePooledHeadAndTheirNamesAlone(t *testing.T) {
	panel, _ := simulate.People(simulate.Config{Items: 400, Ratings: 10, Dim: 12}, simulate.Crowd{People: 20, Habits: 1, Camp: 0.3})
	with, without := fit(t, panel, train.Options{Epochs: 12}), fit(t, panel, train.Options{Epochs: 12, NoAnnotators: true})
	if with.Card().People.Axes != 1 || without.Card().People != nil {
		t.Fatalf("the cards have %+v and %+v", with.Card().People, without.Card().People)
	}
	var file bytes.Buffer
	if err := checkpoints.Write(&file, with); err != nil || bytes.Contains(file.Bytes(), []byte("a00001")) {
		t.Errorf("the checkpoint names an annotator, or %v", err)
	}
	var jurors []model.Juror
	var weights []float64
	for _, p := range must(annotators.Estimate(t.Context(), with, must(panel.Set()))).People {
		jurors, weights = append(jurors, p.Juror), append(weights, float64(p.Items))
	}
	everybody, pooled := must(with.Jury(jurors, weights)), predict(t, without, panel)
	for i, p := range predict(t, with, panel) {
		within(t, "the change in the pooled head", math.Abs(p.Mean-pooled[i].Mean)+math.Abs(p.Std-pooled[i].Std), 0, 1e-5)
		own, mean := with.For(p, everybody), 0.0
		for a := range jurors {
			mean += weights[a] * with.For(p, must(with.Jury(jurors[a:a+1], nil))).Mean / float64(400*10)
		}
		within(t, "a jury's mean less its members'", own.Mean-mean, -1e-9, 1e-9)
		within(t, "everybody's mean less the pooled one", own.Mean-p.Mean, -0.1, 0.1)
	}
}

func TestNewPeopleArePlacedFromTenRatings(t *testing.T) {
	panel, _ := simulate.People(simulate.Config{Items: 1000, Ratings: 12, Dim: 12}, simulate.Crowd{People: 80, Habits: 1, Camp: 0.3})
	seen, unseen := cut(panel, 700)
	isNew := func(r data.Rating) bool { return r.Annotator[len(r.Annotator)-1] < '3' }
	m := fit(t, altered(seen, func(_ int, item *data.Item) { item.Ratings = slices.DeleteFunc(item.Ratings, isNew) }), train.Options{Epochs: 20})
	gain := func(most int) float64 {
		counts := map[string]int{}
		theirs := altered(seen, func(_ int, item *data.Item) {
			item.Ratings = slices.DeleteFunc(item.Ratings, func(r data.Rating) bool {
				counts[r.Annotator]++
				return !isNew(r) || counts[r.Annotator] > most
			})
		})
		var jurors []model.Juror
		for _, p := range must(annotators.Estimate(t.Context(), m, must(theirs.Set()))).People {
			jurors = append(jurors, p.Juror)
		}
		return must(eval.Evaluate(t.Context(), m, must(unseen.Set()), eval.Options{Jurors: jurors})).Annotators.Gain.Value
	}
	all := gain(1000)
	atLeast(t, "the gain from all their ratings", all, 0.3)
	atLeast(t, "the part of it from ten", gain(10)/all, 0.5)
}

func TestAnnotatorsWithOneRatingEachGiveAReason(t *testing.T) {
	m := fit(t, altered(small(), func(i int, item *data.Item) {
		for j := range item.Ratings {
			item.Ratings[j].Annotator = string(rune(1000 + 8*i + j))
		}
	}), train.Options{Epochs: 2, NoGroups: true})
	_, err := m.Jury([]model.Juror{{Noise: 1}}, nil)
	if refused(t, err, "knows nothing of annotators"); !warns(m, "cannot predict for individual annotators") {
		t.Errorf("the warnings are %q", m.Card().Warnings)
	}
}

func TestTinyAndOddPanelsGiveFiniteFiguresOrAReason(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 1))
		c := simulate.Config{Seed: seed, Items: 6 + random.IntN(30), Ratings: 1 + random.IntN(5), Dim: 4}
		crowd := simulate.Crowd{People: 2 + random.IntN(9), Habits: float64(random.IntN(3)), Camp: 0.4, Levels: []int{0, 1, 2}[random.IntN(3)], Votes: seed%4 == 0}
		panel, _ := simulate.People(c, crowd)
		set := must(altered(panel, func(i int, item *data.Item) {
			if i%3 == 0 && len(item.Ratings) > 0 { // one is nameless, and one is given twice
				item.Ratings = append(item.Ratings, data.Rating{Score: 1}, item.Ratings[0])
			}
		}).Set())
		m, err := train.Fit(t.Context(), set, train.Options{Epochs: 1})
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		for _, by := range []*model.Model{nil, m} {
			all, err := annotators.Estimate(t.Context(), by, set)
			if errors.Is(err, model.ErrBadInput) {
				continue
			}
			if _, err := json.Marshal(must(all, err)); err != nil { // it refuses what is not finite
				t.Fatalf("seed %d: %v", seed, err)
			}
			if by != nil {
				_, err = m.Jury([]model.Juror{all.People[0].Juror}, nil)
			}
			if err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
		}
	}
}

// No test over people could confirm it, since only one of them has it.
func TestOnePersonsTasteIsLearnedAsWellAsByAHeadForEach(t *testing.T) {
	panel := simulate.Tastes(simulate.Config{Items: 4000, Ratings: 3, Dim: 16}, simulate.Tasters{People: 8, Taste: 0.7, Lone: 1, Cuts: []float64{1, 1.3, 1.8, 2.5}})
	seen, unseen := cut(altered(panel, func(_ int, item *data.Item) {
		for j, r := range item.Ratings {
			item.Ratings[j].Group = r.Annotator
		}
	}), 2000)
	m := fit(t, seen, train.Options{Epochs: 25})
	var pooled, heads float64
	for i, p := range predict(t, m, unseen) {
		for _, r := range unseen.Items[i].Ratings {
			own := p.Groups[slices.Index(m.Groups(), r.Group)].Mean
			pooled, heads = pooled+(r.Score-p.Mean)*(r.Score-p.Mean), heads+(r.Score-own)*(r.Score-own)
		}
	}
	all := must(annotators.Estimate(t.Context(), m, must(seen.Set())))
	jurors := seq.Map(all.People, func(p annotators.Annotator) model.Juror { return p.Juror })
	gain := must(eval.Evaluate(t.Context(), m, must(unseen.Set()), eval.Options{Jurors: jurors})).Annotators.Gain.Value
	atLeast(t, "the lead over a head for each", gain-(1-heads/pooled), -0.005)
	if people := m.Card().People; people.Axes == 0 || len(people.Camps) > 0 {
		t.Errorf("the card has %+v", people)
	}
}

package train_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"pluralrm/annotators"
	"pluralrm/checkpoints"
	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/internal/head"
	"pluralrm/internal/seq"
	"pluralrm/model"
	"pluralrm/train"
)

// A rater gives item x's rating by person a, whose mood on that item all attributes share.
type rater func(x []float32, a int, mood, noise float64) float64

// rated returns items of eight normal dimensions, rated by four people in two groups.
func rated(seed uint64, n int, rate rater) *data.Set {
	random, noise := rand.New(rand.NewPCG(seed, 0)), rand.New(rand.NewPCG(seed, math.Float64bits(rate(make([]float32, 8), 0, 1, 2))))
	items := make([]data.Item, n)
	for i := range items {
		items[i].PromptID = data.IntID(int64(i / 2))
		for range 8 {
			items[i].Embedding = append(items[i].Embedding, float32(random.NormFloat64()))
		}
		for a, name := range []string{"a", "b", "c", "d"} {
			score := rate(items[i].Embedding, a, random.NormFloat64(), noise.NormFloat64())
			items[i].Ratings = append(items[i].Ratings, data.Rating{Score: score, Annotator: name, Group: []string{"KR", "US"}[a%2]})
		}
	}
	return must(data.New(items))
}

func helpful(x []float32, _ int, mood, noise float64) float64 {
	return 3 + float64(x[0]) + 0.4*mood + 0.3*noise
}

// toxic has another scale, and most items lack it.
func toxic(x []float32, _ int, mood, noise float64) float64 {
	if x[7] > 0 {
		return math.NaN()
	}
	return 50 + 10*(float64(x[1])+0.4*mood+0.3*noise)
}

func nonsense(_ []float32, _ int, _, noise float64) float64 { return noise }

func withAttributes(seed uint64, n int, overall rater) *data.Set {
	names, sets := []string{"helpful", "toxic", "noise"}, []*data.Set{rated(seed, n, helpful), rated(seed, n, toxic), rated(seed, n, nonsense)}
	if overall != nil {
		names, sets = append(names, "overall"), append(sets, rated(seed, n, overall))
	}
	return must(sets[0].WithAttributes(names, sets))
}

func TestEachAttributeKeepsItsScaleAndTheRewardTheirCovariance(t *testing.T) {
	m := must(train.Fit(t.Context(), withAttributes(1, 500, nil), train.Options{LowerIsBetterFor: []string{"toxic"}, NoGroups: true, Epochs: 32}))
	unseen := withAttributes(2, 400, nil)
	for name, gain := range map[string][2]float64{"helpful": {0.7, 1}, "toxic": {0.65, 1}, "noise": {-0.02, 0.01}} {
		within(t, "the gain of "+name, must(eval.Model(t.Context(), must(m.Attribute(name)), unseen.Attribute(name))).Gain.Value, gain[0], gain[1])
	}
	if !warns(m, "noise: This model is no better") || warns(m, "helpful: This model is no better") {
		t.Errorf("the warnings are %q", m.Card().Warnings)
	}
	within(t, "the correlation through the mood", m.Card().Correlations[0][1], 0.54, 0.7) // 0.16 / 0.25
	refused(t, m.CheckReward(), "--weights")

	// Mood raises both, so it cancels in helpful less toxic, and a cautious quantile must know that.
	weighed, rule := must(m.WithWeights(map[string]float64{"helpful": 1, "toxic": 0.1})), must(model.ParseRule("quantile=0.1"))
	alone := must(eval.Predict(t.Context(), must(m.Attribute("toxic")), unseen))
	var below []float64
	for i, p := range must(eval.Predict(t.Context(), weighed, unseen)) {
		within(t, "an attribute's mean less its own model's", p.Attributes[1].Mean-alone[i].Mean, 0, 0)
		within(t, "the mean less the weighted sum", p.Mean-p.Attributes[0].Mean+0.1*p.Attributes[1].Mean, -1e-9, 1e-9)
		for a, y := range unseen.Attribute("toxic").Scores(i) {
			below = append(below, max(0, math.Copysign(1, weighed.Reward(p, model.Audience{}, rule)-unseen.Attribute("helpful").Scores(i)[a]+0.1*y)))
		}
	}
	within(t, "the share of ratings below the quantile", stat.Mean(below, nil), 0.06, 0.14)
}

func TestWeightsThatPredictNothingAreNotKept(t *testing.T) {
	set := withAttributes(3, 200, func(_ []float32, _ int, _, noise float64) float64 { return 1 + noise })
	m := must(train.Fit(t.Context(), set, train.Options{Overall: "overall", NoGroups: true, NoAnnotators: true, Epochs: 4}))
	refused(t, m.CheckReward(), "--weights")
}

func TestWeightsAreLearnedAndAGateOnlyWhereThereIsOne(t *testing.T) {
	for gated, swing := range map[bool]float64{false: 0, true: 0.6} {
		set := withAttributes(3, 700, func(x []float32, a int, _, noise float64) float64 {
			// Any two principal components of these embeddings span a part of every dimension.
			return float64(x[0])*(1+float64(a%2))*(1+swing*math.Tanh(float64(x[2]+x[3]+x[4]+x[5]))) - float64(x[1]) + 0.3*noise
		})
		w := must(train.Fit(t.Context(), set, train.Options{Overall: "overall", LowerIsBetterFor: []string{"toxic"}, NoGroups: true, NoAnnotators: true, Epochs: 24})).Card().Weighing
		within(t, "the weight of helpful", w.Weights["helpful"].Value, 1.35, 1.65)
		within(t, "the weight of toxic", w.Weights["toxic"].Value, 0.085, 0.115)
		within(t, "the second group's weight less the first's", w.Groups["US"]["helpful"]-w.Groups["KR"]["helpful"], 0.8, 1.2)
		if w.Gate.Shown != gated {
			t.Errorf("the gate is %+v, where the swing is %v", w.Gate, swing)
		}
	}
}

func TestVotesWeighTheAttributes(t *testing.T) {
	set, x := withAttributes(4, 400, nil), make([]float32, 8)
	var items []data.Item
	var votes []data.Vote
	var worths []float64
	for i := range set.Len() {
		_ = set.Embedding(x, i)
		items, worths = append(items, data.Item{PromptID: set.PromptID(i), Embedding: append([]float32(nil), x...)}), append(worths, float64(2*x[0]-x[1]))
		if i%2 == 1 {
			votes = append(votes, data.Vote{A: i - 1, B: i, Share: max(0, math.Copysign(1, worths[i-1]-worths[i]))})
		}
	}
	set = must(must(data.New(items, votes...)).WithAttributes([]string{"helpful", "toxic"}, []*data.Set{set.Attribute("helpful"), set.Attribute("toxic")}))
	m := must(train.Fit(t.Context(), set, train.Options{NoGroups: true, NoAnnotators: true, Epochs: 24}))
	weights, _ := m.Weights()
	within(t, "the ratio of the weights", weights[1]/weights[0], -0.07, -0.03)
}

// labelled gives each item five labels, of which the first two dimensions set the odds.
func labelled(seed uint64, n int, signal float64) (set *data.Set, entropy float64) {
	random, items := rand.New(rand.NewPCG(seed, 0)), make([]data.Item, n)
	for i := range items {
		for range 8 {
			items[i].Embedding = append(items[i].Embedding, float32(random.NormFloat64()))
		}
		shares := []float64{math.Exp(signal * float64(items[i].Embedding[0])), math.Exp(signal * float64(items[i].Embedding[1])), 2}
		floats.Scale(1/floats.Sum(shares), shares)
		for range 5 {
			label, u := 0, random.Float64()
			for ; label < 2 && u > shares[label]; label++ {
				u -= shares[label]
			}
			items[i].Ratings, entropy = append(items[i].Ratings, data.Rating{Score: float64(10 * label)}), entropy-math.Log(shares[label])/float64(5*n)
		}
	}
	return must(data.New(items)), entropy
}

func TestLabelsGetCalibratedSharesAndNoReward(t *testing.T) {
	for _, signal := range []float64{2, 0} {
		seen, _ := labelled(1, 500, signal)
		unseen, entropy := labelled(2, 600, signal)
		m := must(train.Fit(t.Context(), seen, train.Options{Likelihood: "categorical", Epochs: 20}))
		q := must(eval.Model(t.Context(), m, unseen))
		within(t, "the log loss less the truth's", q.NLL.Value-entropy, -0.005, 0.015)
		within(t, "predicted over observed disagreement", q.VarianceRatio.Value, 0.93, 1.07)
		if warns(m, "no better than a constant") != (signal == 0) {
			t.Errorf("at the signal %v the warnings are %q", signal, m.Card().Warnings)
		}
		refused(t, m.CheckReward(), "no reward")
	}
	within(t, "the discord of a, a, b, c", head.Discord([]float64{7, 7, 1, 2}), 5.0/6-1e-12, 5.0/6+1e-12)
}

func TestAttributesAndLabelsResumeToTheSameBytes(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	labels, _ := labelled(1, 120, 2)
	for set, opts := range map[*data.Set]train.Options{
		labels:                          {Epochs: 5, Likelihood: "categorical"},
		withAttributes(1, 120, helpful): {Epochs: 5, Overall: "overall"},
	} {
		runtime.GOMAXPROCS(1)
		want := must(train.Fit(t.Context(), set, opts))
		runtime.GOMAXPROCS(4) // the attributes now go side by side
		opts.StateFile, opts.Resume = filepath.Join(t.TempDir(), "state"), true
		var got *model.Model
		stops := -1
		for ; got == nil && stops < 60; stops++ {
			ctx, cancel := context.WithCancel(t.Context())
			reports := 0
			opts.Progress = func(train.Progress) {
				if reports++; reports > 2+(stops+1)*(stops+4) {
					cancel()
				}
			}
			var err error
			if got, err = train.Fit(ctx, set, opts); err != nil && !errors.Is(err, context.Canceled) {
				t.Fatal(err)
			}
			cancel()
		}
		if stops < 3 || got == nil || got.Checksum() != want.Checksum() {
			t.Errorf("after %d stops the model differs from an unbroken run's", stops)
		}
	}
}

// manyAttributes has n, each of which follows one dimension.
func manyAttributes(seed uint64, items, n int) *data.Set {
	sets := seq.Of(n, func(k int) *data.Set {
		return rated(seed, items, func(x []float32, _ int, mood, noise float64) float64 {
			return float64(k) + float64(x[k%8]) + 0.4*mood + 0.3*noise
		})
	})
	return must(sets[0].WithAttributes(seq.Of(n, func(k int) string { return fmt.Sprint("q", k) }), sets))
}

func TestACheckpointGrowsWithItsAttributesAndNoFaster(t *testing.T) {
	size := func(n int) float64 {
		m := must(train.Fit(t.Context(), manyAttributes(1, 120, n), train.Options{Epochs: 30, NoAnnotators: true}))
		for _, card := range m.Card().Attributes {
			atLeast(t, "the gain of "+card.Attribute, card.HeldOut.Gain.Value, 0.6)
		}
		var file bytes.Buffer
		must(0, checkpoints.Write(&file, m))
		return float64(file.Len())
	}
	within(t, "the size of 20 attributes over that of 4", size(20)/size(4), 3, 6)
}

func TestTrainingOfSeveralGoesOnFromTheirWeights(t *testing.T) {
	set, opts := manyAttributes(1, 200, 8), train.Options{Epochs: 30, NoGroups: true, NoAnnotators: true}
	first := must(train.Fit(t.Context(), set, opts))
	// At this rate nothing can be learned, so whatever it knows is from the first model.
	opts.Epochs, opts.LearningRate, opts.InitFrom = 1, 1e-9, first
	for k, card := range must(train.Fit(t.Context(), set, opts)).Card().Attributes {
		within(t, "the change in the gain of "+card.Attribute, card.HeldOut.Gain.Value-first.Card().Attributes[k].HeldOut.Gain.Value, -0.05, 0.05)
	}
}

func TestAJuryOfSeveralAttributesIsThatOfEach(t *testing.T) {
	strict := func(scale float64, of rater) rater {
		return func(x []float32, a int, mood, noise float64) float64 {
			return of(x, a, mood, noise) + scale*(float64(a)-1.5)
		}
	}
	sets := []*data.Set{rated(1, 200, strict(1, helpful)), rated(1, 200, strict(-10, toxic))}
	set := must(sets[0].WithAttributes([]string{"helpful", "toxic"}, sets))
	m := must(train.Fit(t.Context(), set, train.Options{LowerIsBetterFor: []string{"toxic"}, NoGroups: true, Epochs: 16}))
	m = must(m.WithWeights(map[string]float64{"helpful": 1, "toxic": 0.1}))
	last := seq.Map(must(annotators.EstimateEach(t.Context(), m, set)), func(e *annotators.Estimates) model.Juror { return e.People[3].Juror })
	jury, p := must(m.Jury(last, nil)), must(eval.Predict(t.Context(), m, set))[0]
	within(t, "the last person's reward less everybody's", m.Reward(p, jury, model.Rule{})-p.Mean, 2.6, 3.4)
	for k, own := range m.Heads() {
		alone := own.For(p.Attributes[k], must(own.Jury(last[k:k+1], nil)))
		within(t, "an attribute's mean less its own jury's", m.For(p, jury).Attributes[k].Mean-alone.Mean, 0, 0)
	}
	within(t, "how much lower the jury's floor is", m.Floor(model.Audience{}, model.Rule{})-m.Floor(jury, model.Rule{}), 2.6, 6)
}

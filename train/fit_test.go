package train_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"testing"

	"gonum.org/v1/gonum/stat"

	"pluralrm/bench/simulate"
	"pluralrm/data"
	"pluralrm/internal/kernel"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
	"pluralrm/train"
)

func TestDefaultRecoversTheTruthAndKnowsItsWorth(t *testing.T) {
	seen, unseen := cut(simulate.Causes(simulate.Config{Items: 3000}), 1000)
	m := fit(t, seen, train.Options{NoGroups: true})
	predictions, q := predict(t, m, unseen), measure(t, m, unseen)
	var means, trueMeans, spreads, trueSpreads []float64
	for i, p := range predictions {
		means, trueMeans = append(means, p.Mean), append(trueMeans, unseen.Truth[i].Mean)
		spreads, trueSpreads = append(spreads, p.Disagreement), append(trueSpreads, unseen.Truth[i].Disagreement)
		if p.Disagreement > p.Std {
			t.Fatalf("item %d: disagreement %v exceeds std %v", i, p.Disagreement, p.Std)
		}
	}
	atLeast(t, "the correlation with the true mean", stat.Correlation(means, trueMeans, nil), 0.98)
	atLeast(t, "the correlation with the true disagreement", stat.Correlation(spreads, trueSpreads, nil), 0.9)
	within(t, "predicted over observed variance", q.VarianceRatio.Value, 0.85, 1.15)
	within(t, "the coverage of the 80% interval", q.Coverage80.Value, 0.77, 0.83)
	within(t, "the share flagged", share(predictions, contested), 0.06, 0.14)
	within(t, "the share unfamiliar", q.Unfamiliar, 0, 0.02)
	within(t, "the card's NLL less that on new items", m.Card().HeldOut.NLL.Value-q.NLL.Value, -0.04, 0.06)
	within(t, "the overlap of new items", q.Overlap.Value, 0, 0)
	within(t, "the overlap of training items", measure(t, m, seen).Overlap.Value, 1, 1)
	if w := m.Card().Warnings; len(w) > 0 {
		t.Errorf("a good head has the warnings %q", w)
	}
}

func TestNoiseGivesTheConstantAndAWarning(t *testing.T) {
	for seed := range uint64(3) {
		seen, unseen := cut(simulate.Noise(simulate.Config{Seed: seed, Items: 700, Dim: 4096, Ratings: 5}), 200)
		m := fit(t, seen, train.Options{})
		within(t, "the gain over the constant", measure(t, m, unseen).Gain.Value, -0.02, 0.02)
		if !warns(m, "no better than a constant") || !warns(m, "better than chance") {
			t.Errorf("the warnings are %q", m.Card().Warnings)
		}
	}
}

func TestDegenerateDataGivesFiniteScores(t *testing.T) {
	p := small()
	tiny, _ := cut(p, 3)
	for name, c := range map[string]struct {
		panel    simulate.Panel
		constant bool
	}{
		"unanimous on each item": {rescored(p, func(i int, _ float64) float64 { return math.Round(p.Truth[i].Mean) }), false},
		"all ratings alike":      {rescored(p, func(int, float64) float64 { return 4 }), true},
		"identical embeddings":   {altered(p, func(_ int, item *data.Item) { item.Embedding = p.Items[0].Embedding }), true},
		"zero embeddings":        {altered(p, func(_ int, item *data.Item) { clear(item.Embedding) }), true},
		"one dimension":          {altered(p, func(_ int, item *data.Item) { item.Embedding = item.Embedding[:1] }), false},
		"one prompt":             {altered(p, func(_ int, item *data.Item) { item.PromptID = data.IntID(1) }), false},
		"three items":            {tiny, false},
	} {
		for _, opts := range []train.Options{brief, {Preset: "reference", Hidden: 16, Epochs: 4}} {
			t.Run(name+opts.Preset, func(t *testing.T) {
				predictions := predict(t, fit(t, c.panel, opts), c.panel)
				for i, p := range predictions {
					if sum := p.Mean + p.Std + p.Disagreement + p.BetweenGroups; math.IsNaN(sum) || math.IsInf(sum, 0) || p.Std <= 0 {
						t.Fatalf("item %d: %+v", i, p)
					}
				}
				if c.constant && opts.Preset == "" && share(predictions, contested) > 0 {
					t.Error("a constant head flags items")
				}
			})
		}
	}
}

func TestOneHugeEmbeddingIsLeftOut(t *testing.T) {
	seen, unseen := cut(simulate.Causes(simulate.Config{Items: 900}), 600)
	opts := train.Options{NoGroups: true, Epochs: 30}
	huge := altered(seen, func(i int, item *data.Item) {
		for d := range item.Embedding {
			if i == 7 {
				item.Embedding[d] *= 1e6
			}
		}
	})
	m := fit(t, huge, opts)
	within(t, "the change in NLL", measure(t, m, unseen).NLL.Value-measure(t, fit(t, seen, opts), unseen).NLL.Value, -0.01, 0.01)
	if !warns(m, "item "+seen.Items[7].ID.String()) || !predict(t, m, huge)[7].Unfamiliar {
		t.Errorf("the item is not named in %q, or is familiar", m.Card().Warnings)
	}
}

func TestTheUnitsOfRatingsDoNotMatter(t *testing.T) {
	p := small()
	m := fit(t, p, brief)
	scaled := predict(t, fit(t, rescored(p, func(_ int, y float64) float64 { return 1000*y + 50000 }), brief), p)
	for i, want := range predict(t, m, p) {
		got := scaled[i]
		within(t, "the change in the mean", (got.Mean-50000)/1000-want.Mean, -1e-3, 1e-3)
		within(t, "the ratio of disagreements", got.Disagreement/want.Disagreement, 999, 1001)
		if got.Contested != want.Contested && math.Abs(want.Disagreement/m.Card().Thresholds.Contested-1) > 1e-3 {
			t.Errorf("item %d: the flag differs away from the threshold", i)
		}
	}
}

func TestOneRatingAnItemFallsBackToStd(t *testing.T) {
	p := altered(small(), func(_ int, item *data.Item) { item.Ratings = item.Ratings[:1] })
	m := fit(t, p, brief)
	if !warns(m, "one rating per item") || share(predict(t, m, p), func(p model.Prediction) bool { return p.Disagreement != p.Std }) > 0 {
		t.Errorf("disagreement is not std, or the warnings %q do not say so", m.Card().Warnings)
	}
}

func TestMissingRatingsAreAbsent(t *testing.T) {
	p := small()
	padded := altered(p, func(_ int, item *data.Item) { item.Ratings = append(item.Ratings, data.Rating{Score: math.NaN()}) })
	if fit(t, p, brief).Checksum() != fit(t, padded, brief).Checksum() {
		t.Error("a missing rating changed the model")
	}
}

func TestForeignEmbeddingsAreUnfamiliar(t *testing.T) {
	config := simulate.Config{Items: 400, Dim: 64}
	p := simulate.Causes(config)
	m := fit(t, p, train.Options{Epochs: 2, NoGroups: true})
	config.Seed++
	normalised := altered(p, func(_ int, item *data.Item) {
		squares := 0.0
		for _, x := range item.Embedding {
			squares += float64(x * x)
		}
		for d := range item.Embedding {
			item.Embedding[d] /= float32(math.Sqrt(squares))
		}
	})
	atLeast(t, "another backbone's share unfamiliar", share(predict(t, m, simulate.Causes(config)), unfamiliar), 0.6)
	atLeast(t, "normalised vectors' share unfamiliar", share(predict(t, m, normalised), unfamiliar), 0.9)
}

func TestRunsRepeatAtEveryTier(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	p := small()
	for _, tier := range kernel.Tiers() {
		t.Run(tier, func(t *testing.T) {
			defer kernel.UseTier(tier)()
			for _, opts := range []train.Options{brief, {Preset: "reference", Hidden: 100, Epochs: 2}} {
				runtime.GOMAXPROCS(1)
				m := fit(t, p, opts)
				for _, threads := range []int{2, 5} {
					if runtime.GOMAXPROCS(threads); fit(t, p, opts).Checksum() != m.Checksum() {
						t.Errorf("%d threads give another model", threads)
					}
				}
				for i, want := range predict(t, m, p)[:100] {
					got := must(m.Predict(t.Context(), p.Items[i].Embedding))[0]
					if got.Polarization, want.Polarization = 0, 0; !reflect.DeepEqual(got, want) {
						t.Fatalf("item %d scores %+v alone and %+v in a batch", i, got, want)
					}
				}
				if opts.Seed++; fit(t, p, opts).Checksum() == m.Checksum() {
					t.Error("another seed gives the same model")
				}
			}
		})
	}
}

func TestTheOrderOfAnItemsRatingsDoesNotMatter(t *testing.T) {
	p, random := small(), rand.New(rand.NewPCG(1, 2))
	shuffled := altered(p, func(_ int, item *data.Item) {
		random.Shuffle(len(item.Ratings), func(a, b int) { item.Ratings[a], item.Ratings[b] = item.Ratings[b], item.Ratings[a] })
	})
	want := predict(t, fit(t, p, brief), p)
	for i, got := range predict(t, fit(t, shuffled, brief), p) {
		if got.Mean != want[i].Mean || got.Disagreement != want[i].Disagreement || !slices.Equal(got.Groups, want[i].Groups) {
			t.Fatalf("item %d: %+v, want %+v", i, got, want[i])
		}
	}
}

// With more dimensions than items, a fold model that saw an item would recall it.
func TestOutOfFoldPredictionsAreHonest(t *testing.T) {
	p := simulate.Noise(simulate.Config{Items: 300, Dim: 512, Ratings: 1, PerPrompt: 3})
	for i := range p.Items { // a prompt's items are copies, which a split by item would leak
		p.Items[i].Embedding, p.Items[i].Ratings = p.Items[i-i%3].Embedding, p.Items[i-i%3].Ratings
	}
	var rows []int
	var predicted, observed []float64
	fit(t, p, train.Options{OutOfFold: func(_ *model.Model, some []int, predictions []model.Prediction) error {
		rows = append(rows, some...)
		for j, i := range some {
			predicted, observed = append(predicted, predictions[j].Mean), append(observed, p.Items[i].Ratings[0].Score)
		}
		return nil
	}})
	if len(rows) != len(p.Items) || !slices.IsSorted(rows) {
		t.Fatalf("got predictions for the rows %v", rows)
	}
	within(t, "the share of noise explained", stat.RSquaredFrom(predicted, observed, nil), -0.1, 0.1)
}

func TestWaysToHoldOut(t *testing.T) {
	seen, unseen := cut(small(), 160)
	if got := fit(t, seen, train.Options{Epochs: 2, Validation: must(unseen.Set())}).Card().HeldOut.Items; got != 80 {
		t.Errorf("%d items of a validation set of 80 were measured", got)
	}
	within(t, "the items in a quarter", float64(fit(t, seen, train.Options{Epochs: 2, ValidationShare: new(0.25)}).Card().HeldOut.Items), 20, 60)
	if m := fit(t, seen, train.Options{Epochs: 2, ValidationShare: new(0.0)}); m.Card().HeldOut != nil || !warns(m, "Nothing was held out") {
		t.Errorf("with nothing held out, the card has %+v and %q", m.Card().HeldOut, m.Card().Warnings)
	}
}

func TestThresholdOptions(t *testing.T) {
	p, opts := simulate.Causes(simulate.Config{Items: 600}), train.Options{Epochs: 20, NoGroups: true, NoAnnotators: true, ContestedShare: new(0.3)}
	within(t, "the share of held-out items flagged", fit(t, p, opts).Card().HeldOut.Flags.Share, 0.29, 0.31)
	opts.ContestedThreshold, opts.PromptThreshold = new(0.8), new(100.0)
	m := fit(t, p, opts)
	if share(predict(t, m, p), func(p model.Prediction) bool { return p.Contested != (p.Disagreement > 0.8) }) > 0 || len(m.Card().Prompts) > 0 {
		t.Error("the flags do not follow the given thresholds")
	}
}

func TestADivergingRunStops(t *testing.T) {
	_, err := train.Fit(t.Context(), must(small().Set()), train.Options{Preset: "reference", Hidden: 16, LearningRate: 1e6})
	if refused(t, err, "lower --lr"); !errors.Is(err, train.ErrDiverged) {
		t.Errorf("%v is not ErrDiverged", err)
	}
}

func TestRefusals(t *testing.T) {
	p := small()
	narrow := altered(p, func(_ int, item *data.Item) { item.Embedding = item.Embedding[:5] })
	one, _ := cut(p, 1)
	for text, c := range map[string]struct {
		panel simulate.Panel
		opts  train.Options
	}{
		"no ratings":              {altered(p, func(_ int, item *data.Item) { item.Ratings = nil }), brief},
		"too few rated items":     {one, brief},
		"--val has embeddings":    {p, train.Options{Validation: must(narrow.Set())}},
		"that model reads 5":      {p, train.Options{InitFrom: fit(t, narrow, brief)}},
		"--bins":                  {p, train.Options{Likelihood: "ordinal"}},
		"--preset must":           {p, train.Options{Preset: "fast"}},
		"--lr must":               {p, train.Options{LearningRate: math.NaN()}},
		"--val-share must":        {p, train.Options{ValidationShare: new(1.0)}},
		"from two groups or more": {simulate.Noise(simulate.Config{Items: 20}), train.Options{BalanceGroups: true}},
	} {
		_, err := train.Fit(t.Context(), must(c.panel.Set()), c.opts)
		refused(t, err, text)
	}
}

func TestDistillingKeepsARareKindOfItem(t *testing.T) {
	const items = 6000
	sampled := stats.Spaced(seq.Indices(items), 1024)
	rare := func(i int) bool { return i%60 == 1 && !slices.Contains(sampled, i) }
	random := rand.New(rand.NewPCG(1, 2))
	p := altered(simulate.Causes(simulate.Config{Items: items, Dim: 8, Ratings: 2}), func(i int, item *data.Item) {
		far := 4 * stats.Indicator(rare(i))
		item.Embedding = seq.Of(8, func(int) float32 { return float32(random.NormFloat64()) })
		item.Embedding[1] = item.Embedding[1]/2 + float32(far*float64(1-2*(i/60%2))) // on both sides, so that no line finds them
		for j := range item.Ratings {
			item.Ratings[j].Score = float64(item.Embedding[0]) - far + random.NormFloat64()/2
		}
	})
	predictions := predict(t, fit(t, p, train.Options{Epochs: 12, NoGroups: true, NoAnnotators: true}), p)
	shifts := seq.Map(seq.Where(items, rare), func(i int) float64 { return predictions[i].Mean - float64(p.Items[i].Embedding[0]) })
	within(t, "the rare items' shift", stats.Summarise(shifts).Mean, -4.4, -3.4)
}

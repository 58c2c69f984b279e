package train_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"pluralrm/bench/simulate"
	"pluralrm/data"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
	"pluralrm/train"
)

// rareOnes has one 0/1 rating an item. The ones, about 3%, lie far out along the first dimension.
func rareOnes(seed uint64, items int, signal float64) (p simulate.Panel) {
	random := rand.New(rand.NewPCG(seed, 1))
	for range items {
		x := seq.Of(16, func(int) float32 { return float32(random.NormFloat64()) })
		one := signal*float64(x[0])+math.Sqrt(1-signal*signal)*random.NormFloat64() > 1.88
		p.Items = append(p.Items, data.Item{Embedding: x, Ratings: []data.Rating{{Score: stats.Indicator(one)}}})
	}
	return p
}

func TestNoVarianceFallsBelowWhatRareLabelsSupport(t *testing.T) {
	fresh := rareOnes(2, 3000, 0.95)
	far := altered(fresh, func(_ int, item *data.Item) { item.Embedding[0] *= 50 })
	for _, likelihood := range []string{"gaussian", "ordinal"} {
		m := fit(t, rareOnes(1, 500, 0.95), train.Options{Likelihood: likelihood})
		atLeast(t, likelihood+": the gain on new items", measure(t, m, fresh).Gain.Value, 0.05)
		for _, p := range predict(t, m, far) {
			if p.Std < 0.2*m.Card().Scale.Std {
				t.Fatalf("%s: std is %g far from the training data", likelihood, p.Std)
			}
		}
	}
}

func TestAnAdapterThatSawNoRareLabelStillExpectsThem(t *testing.T) {
	m := fit(t, rareOnes(1, 600, 0), brief)
	zeros := rescored(rareOnes(2, 40, 0), func(int, float64) float64 { return 0 })
	adapted := must(m.WithAdapters(must(train.Adapt(t.Context(), m, must(zeros.Set()), "new"))))
	p := predict(t, adapted, zeros)[0]
	atLeast(t, "the group's std over the pooled one", p.Groups[0].Std/p.Std, 0.72)
}

func TestIdenticalRatingsShowNothing(t *testing.T) {
	identical := rescored(small(), func(int, float64) float64 { return 3 })
	m := fit(t, identical, brief)
	within(t, "the groups' gain", m.Card().HeldOut.Groups.Gain.Value, -1e-3, 1e-3)
	atLeast(t, "std", predict(t, m, identical)[0].Std, 0.02)
}

func TestAConstantHeadGainsNothing(t *testing.T) {
	for _, likelihood := range []string{"gaussian", "ordinal", "categorical"} {
		blind := altered(rareOnes(1, 200, 0), func(_ int, item *data.Item) { clear(item.Embedding) })
		m := fit(t, blind, train.Options{Likelihood: likelihood, ValidationShare: new(0.2)})
		if gain := m.Card().HeldOut.MainGain(); gain.Value != 0 || m.Card().Verdicts.Predicts.Value != model.No {
			t.Errorf("%s: the gain is %+v and the verdict %+v", likelihood, gain, m.Card().Verdicts.Predicts)
		}
	}
}

// Items differ in their spread, but the embeddings do not show it.
func TestDisagreementAtChanceFlagsOnlyByRatings(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var p simulate.Panel
	for range 300 {
		x, spread := random.NormFloat64(), math.Exp(random.NormFloat64())
		ratings := seq.Of(8, func(int) data.Rating { return data.Rating{Score: x + spread*random.NormFloat64()} })
		p.Items = append(p.Items, data.Item{Embedding: []float32{float32(x), float32(random.NormFloat64())}, Ratings: ratings})
	}
	m := fit(t, p, train.Options{Epochs: 10})
	card := m.Card()
	if !card.Thresholds.Withheld || card.Verdicts.Flags.Value != model.No || share(predict(t, m, p), contested) > 0 {
		t.Errorf("the thresholds are %+v and the verdict %+v", card.Thresholds, card.Verdicts.Flags)
	}
	within(t, "the prompts that their ratings flag", float64(card.Data.ContestedPrompts), 20, 40)
	if m.CheckReward() != nil {
		t.Errorf("its means vary, and yet: %v", m.CheckReward())
	}
	given := fit(t, p, train.Options{Epochs: 10, ContestedThreshold: new(0.1)})
	within(t, "the share above a given threshold", share(predict(t, given, p), contested), 1, 1)
}

// Two groups cancel on every item, so only they can rank.
func TestAConstantPooledMeanRanksOnlyForGroups(t *testing.T) {
	p := altered(rareOnes(1, 200, 0), func(_ int, item *data.Item) {
		x := float64(item.Embedding[0])
		item.Ratings = []data.Rating{{Score: x, Group: "for"}, {Score: -x, Group: "against"}}
	})
	m := fit(t, p, train.Options{Epochs: 20})
	refused(t, m.CheckPooledReward(), "--group")
	if err := m.CheckReward(); err != nil {
		t.Error(err)
	}
	refused(t, fit(t, p, train.Options{Epochs: 20, NoGroups: true}).CheckReward(), "cannot rank")
}

func TestValidationFromAnotherEncoderIsRefused(t *testing.T) {
	other := altered(rareOnes(2, 100, 0), func(_ int, item *data.Item) {
		for d := range item.Embedding {
			item.Embedding[d] *= 4
		}
	})
	_, err := train.Fit(t.Context(), must(rareOnes(1, 200, 0).Set()), train.Options{Epochs: 2, Validation: must(other.Set())})
	refused(t, err, "--val")
}

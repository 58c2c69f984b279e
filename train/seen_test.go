package train_test

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"pluralrm/bench/simulate"
	"pluralrm/checkpoints"
	"pluralrm/data"
	"pluralrm/data/overlap"
	"pluralrm/eval"
	"pluralrm/internal/head"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
	"pluralrm/train"
)

// jittered adds noise to the embeddings, as embedding the same text again does.
func jittered(p simulate.Panel, noise float64) simulate.Panel {
	rng := rand.New(rand.NewPCG(5, 6))
	return altered(p, func(_ int, item *data.Item) {
		item.Embedding = seq.Map(item.Embedding, func(x float32) float32 { return x + float32(noise*rng.NormFloat64()) })
	})
}

// renamed gives the items other prompt ids, which would put them in other folds.
func renamed(p simulate.Panel) simulate.Panel {
	return altered(p, func(_ int, item *data.Item) { item.PromptID = data.TextID("new " + item.ID.String()) })
}

// memorable has more dimensions than items, so that a head can fit their noise.
func memorable(items int) simulate.Panel {
	rng := rand.New(rand.NewPCG(7, 8))
	return altered(simulate.Noise(simulate.Config{Items: items, Dim: 1, Ratings: 1}), func(_ int, item *data.Item) {
		item.Embedding = seq.Of(300, func(int) float32 { return float32(rng.NormFloat64()) })
		mean := stats.Summarise(seq.Map(item.Embedding, func(x float32) float64 { return float64(x) })).Mean
		item.Ratings = seq.Of(4, func(int) data.Rating { return data.Rating{Score: 20*mean + rng.NormFloat64()} })
	})
}

func TestTrainingItemsGetTheCardsFigures(t *testing.T) {
	labels, _ := labelled(1, 200, 2)
	people, _ := simulate.People(simulate.Config{Items: 200, Dim: 12}, simulate.Crowd{})
	for name, c := range map[string]struct {
		set  *data.Set
		opts train.Options
	}{
		"groups":  {must(small().Set()), train.Options{}},
		"ordinal": {must(small().Set()), train.Options{Likelihood: "ordinal", Bins: 5}},
		"votes":   {must(simulate.Pairs(simulate.Config{Items: 200, Dim: 12}, 0).Set()), train.Options{}},
		"labels":  {labels, train.Options{Likelihood: "categorical"}},
		"people":  {must(people.Set()), train.Options{}},
		"several": {withAttributes(1, 200, nil), train.Options{}},
	} {
		c.opts.Epochs = 8
		m, set := must(train.Fit(t.Context(), c.set, c.opts)), c.set
		if names := m.Attributes(); names != nil {
			m, set = must(m.Attribute(names[1])), set.Attribute(names[1])
		}
		q, held := must(eval.Model(t.Context(), m, set)), m.Card().HeldOut
		within(t, name+": the NLL less the card's", q.NLL.Value-held.NLL.Value, -1e-5, 1e-5)
		within(t, name+": the gain's bound less the card's", q.Gain.Low-held.Gain.Low, -1e-5, 1e-5)
		if held.Groups != nil {
			within(t, name+": the groups' gain less the card's", q.Groups.Gain.Value-held.Groups.Gain.Value, -1e-5, 1e-5)
		}
		if q.CrossValidated != set.Len() || q.LeftOut != 0 {
			t.Errorf("%s: of %d items, %d were cross-validated and %d left out", name, set.Len(), q.CrossValidated, q.LeftOut)
		}
	}
}

func TestTrainingItemsAreKnownInAnyPrecisionAndUnderAnyName(t *testing.T) {
	seen, unseen := cut(memorable(600), 200)
	m := fit(t, seen, train.Options{NoGroups: true})
	held := m.Card().HeldOut.Spearman.Value
	whole := func(add func(int, model.Prediction)) error {
		return m.PredictEach(t.Context(), must(seen.Set()), nil, add)
	}
	atLeast(t, "the whole model's Spearman above the card's", must(eval.Stream(t.Context(), m, must(seen.Set()), whole)).Spearman.Value-held, 0.15)
	for _, noise := range []float64{0.0003, 0.03} {
		q := measure(t, m, renamed(jittered(seen, noise)))
		within(t, "the overlap", q.Overlap.Value, 1, 1)
		within(t, "Spearman less the card's", q.Spearman.Value-held, -0.02, 0.02)
	}
	within(t, "the overlap of new items", measure(t, m, unseen).Overlap.Value, 0, 0)
	within(t, "the overlap of similar items", measure(t, m, jittered(seen, 0.3)).Overlap.Value, 0, 0)
}

func TestItemsWithoutAFoldModelAreLeftOut(t *testing.T) {
	seen, _ := cut(memorable(300), 200)
	m := fit(t, seen, train.Options{NoGroups: true, Epochs: 5, ValidationShare: new(0.3)})
	q, held := measure(t, m, jittered(seen, 0.001)), m.Card().HeldOut
	if q.Items != held.Items || q.LeftOut != 200-held.Items || math.Abs(q.NLL.Value-held.NLL.Value) > 0.01 {
		t.Errorf("%d items with an NLL of %v and %d left out, where the card has %d with %v", q.Items, q.NLL.Value, q.LeftOut, held.Items, held.NLL.Value)
	}
	blind := fit(t, seen, train.Options{NoGroups: true, Epochs: 1, ValidationShare: new(0.0)})
	_, err := eval.Model(t.Context(), blind, must(seen.Set()))
	refused(t, err, "no cross-validated prediction")

	folded := fit(t, seen, train.Options{NoGroups: true, Epochs: 5})
	c := must(eval.Against(t.Context(), folded, m, must(memorable(300).Set())))
	if c.Items != 100+held.Items || c.LeftOut != q.LeftOut || math.Abs(c.Overlap.Value-2.0/3) > 1e-9 || math.Abs(300*c.OtherOverlap.Value-float64(q.LeftOut)) > 1e-9 {
		t.Errorf("%d items were compared and %d left out, with overlaps of %v and %v", c.Items, c.LeftOut, c.Overlap, c.OtherOverlap)
	}
}

func TestInitFromKeepsTheFoldsOfItsItems(t *testing.T) {
	first, second := cut(memorable(400), 200)
	opts := train.Options{NoGroups: true, Epochs: 10}
	start := fit(t, first, opts)
	opts.InitFrom = start
	later := fit(t, second, opts)
	if q := measure(t, later, first); q.Overlap.Value != 1 || q.CrossValidated != 200 {
		t.Errorf("the first data has an overlap of %v, and %d cross-validated items", q.Overlap, q.CrossValidated)
	}

	folds := func(m *model.Model, p simulate.Panel) []int8 {
		return must(overlap.Find(t.Context(), head.Of(m), must(p.Set()))).Folds
	}
	again := renamed(jittered(first, 0.01))
	if !slices.Equal(folds(fit(t, again, opts), again), folds(start, first)) {
		t.Error("under other ids, the items moved to fold models that had seen them")
	}

	opts.ValidationShare = new(0.2)
	_, err := train.Fit(t.Context(), must(first.Set()), opts)
	refused(t, err, "--init-from: that model was trained on the items")
	opts.ValidationShare, opts.Validation = nil, must(first.Set())
	_, err = train.Fit(t.Context(), must(second.Set()), opts)
	refused(t, err, "every item of --val")
}

func TestInitFromHoldsOutNoItemThatItsFoldModelSaw(t *testing.T) {
	first, _ := corrupted(1, 400, 3)
	opts := train.Options{NoGroups: true, Epochs: 1}
	opts.InitFrom = fit(t, first, opts)
	merged := altered(first, func(i int, item *data.Item) { item.PromptID = data.IntID(int64(i / 8)) })
	m := fit(t, merged, opts)
	if q, held := measure(t, m, merged), m.Card().HeldOut; q.LeftOut < 100 || q.Items != held.Items || q.Items+q.LeftOut != 400 {
		t.Errorf("%d items were measured and %d left out, and the card has %d", q.Items, q.LeftOut, held.Items)
	}
}

func TestMarksTakeFewBytes(t *testing.T) {
	size := func(items int) int {
		var file bytes.Buffer
		p := simulate.Noise(simulate.Config{Items: items, Dim: 8, Ratings: 1})
		m := fit(t, p, train.Options{NoGroups: true, Epochs: 1, Hidden: 16, ContestedShare: new(0.0001)})
		if err := checkpoints.Write(&file, m); err != nil {
			t.Fatal(err)
		}
		return file.Len()
	}
	within(t, "the bytes for each further item", float64(size(10_000)-size(5000))/5000, 15, 17)
}

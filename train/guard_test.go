package train_test

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"pluralrm/bench/simulate"
	"pluralrm/checkpoints"
	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/model"
	"pluralrm/train"
)

// corrupted gives every second item a copy that lies so far along one direction.
// At 5 or so it is easily told apart, and still no outlier among 64 dimensions.
func corrupted(seed uint64, items int, far float32) (p simulate.Panel, copies []float32) {
	random := rand.New(rand.NewPCG(seed, 7))
	p = altered(simulate.Noise(simulate.Config{Seed: seed, Items: items, PerPrompt: 4, Dim: 64}), func(i int, item *data.Item) {
		junk := slices.Clone(item.Embedding)
		for d := range junk {
			item.Embedding[d], junk[d] = float32(random.NormFloat64()), float32(random.NormFloat64())
		}
		if i%2 == 1 {
			return
		}
		for d := range 4 {
			junk[d] += far / 2
		}
		item.Junk, copies = []data.JunkCopy{{Kind: "shifted", Embedding: junk}}, append(copies, junk...)
	})
	return p, copies
}

func TestTheGuardFloorsJunkAndSparesRealResponses(t *testing.T) {
	seen, _ := corrupted(1, 800, 5)
	unseen, copies := corrupted(2, 1000, 5)
	bare := altered(seen, func(_ int, item *data.Item) { item.Junk = nil })
	unguarded := fit(t, bare, train.Options{Epochs: 2})
	within(t, "the share of junk that the distance alone catches", share(must(unguarded.Predict(t.Context(), copies)), unfamiliar), 0, 0.4)

	for name, opts := range map[string]train.Options{"folds": {Epochs: 2}, "a share": {Epochs: 2, ValidationShare: new(0.2)}} {
		m := fit(t, seen, opts)
		junk := must(m.Predict(t.Context(), copies))
		atLeast(t, name+": the share of junk unfamiliar", share(junk, unfamiliar), 0.95)
		within(t, name+": the share of new real items unfamiliar", share(predict(t, m, unseen), unfamiliar), 0, 0.02)
		if card := m.Card(); card.Data.Items != 800 || card.Verdicts.ResistsJunk.Value != model.Yes {
			t.Errorf("%s: %d items, and the verdict %+v", name, card.Data.Items, card.Verdicts.ResistsJunk)
		}
		first := junk[slices.IndexFunc(junk, unfamiliar)]
		rule := model.Rule{}
		if floor := m.Floor(model.Audience{}, rule); m.Reward(first, model.Audience{}, rule) != floor ||
			m.OwnReward(first, model.Audience{}, rule) != first.Mean || floor >= m.Card().Scale.Min {
			t.Errorf("%s: junk does not get the floor %v by default alone", name, floor)
		}
	}

	// Copies are no ratings, so they change no mean.
	m := fit(t, seen, train.Options{Epochs: 2})
	own := predict(t, unguarded, unseen)
	for i, p := range predict(t, m, unseen) {
		within(t, "what the copies do to a mean", p.Mean-own[i].Mean, 0, 0)
	}
	within(t, "junk's wins on new items", must(eval.Evaluate(t.Context(), m, must(data.New(unseen.Items)), eval.Options{})).Junk.Wins.Value, 0, 0.04)

	var file bytes.Buffer
	if err := checkpoints.Write(&file, m); err != nil || !bytes.Contains(file.Bytes(), []byte(`"format_version":"3"`)) {
		t.Errorf("a release without the guard would open this checkpoint: %v", err)
	}
	continued := fit(t, bare, train.Options{Epochs: 1, InitFrom: m})
	atLeast(t, "the share of junk unfamiliar after --init-from", share(must(continued.Predict(t.Context(), copies)), unfamiliar), 0.95)
}

func TestCopiesLikeRealResponsesDoNotGetThemFloored(t *testing.T) {
	const runs = 5
	unseen, _ := corrupted(0, 1000, 0)
	floored := 0.0
	for seed := range uint64(runs) {
		seen, _ := corrupted(1+seed, 800, 0)
		m := fit(t, seen, train.Options{Epochs: 1})
		floored += share(predict(t, m, unseen), unfamiliar) / runs
		if verdict := m.Card().Verdicts.ResistsJunk; verdict.Value != model.No {
			t.Errorf("junk that cannot be told apart gives %+v", verdict)
		}
	}
	within(t, "the share of new real items unfamiliar", floored, 0, 0.015)
}

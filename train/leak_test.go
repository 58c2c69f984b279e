package train_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"pluralrm/bench/simulate"
	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/model"
	"pluralrm/train"
)

// noiseOnRows returns items whose level is pure noise, each on several rows with
// an id of its own and an embedding that is moved by so much.
func noiseOnRows(items, rows int, jitter float64) (all []data.Item) {
	rng := rand.New(rand.NewPCG(3, 4))
	for range items {
		level, centre := rng.NormFloat64(), make([]float64, 24)
		for d := range centre {
			centre[d] = rng.NormFloat64()
		}
		for range rows {
			item := data.Item{Ratings: []data.Rating{{Score: level + rng.NormFloat64()/2}, {Score: level + rng.NormFloat64()/2}}}
			for _, x := range centre {
				item.Embedding = append(item.Embedding, float32(x+jitter*rng.NormFloat64()))
			}
			all = append(all, item)
		}
	}
	return all
}

func fitItems(t *testing.T, items []data.Item, opts train.Options) *model.Model {
	return must(train.Fit(t.Context(), must(data.New(items)), opts))
}

func TestRepeatedItemsClaimNoGain(t *testing.T) {
	byText, onePrompt := noiseOnRows(50, 6, 0.01), noiseOnRows(50, 6, 0)
	for i := range byText {
		byText[i].Response, onePrompt[i].PromptID = fmt.Sprint("reply ", i/6), data.TextID("all")
	}
	for name, items := range map[string][]data.Item{"embedding": noiseOnRows(50, 6, 0), "text": byText, "one prompt": onePrompt} {
		if m := fitItems(t, items, train.Options{}); m.Card().HeldOut.Gain.Low > 0 {
			t.Errorf("the same %s: a gain of %+v, and %q", name, m.Card().HeldOut.Gain, m.Card().Warnings)
		}
	}
}

func TestNearDuplicatesClaimNoGain(t *testing.T) {
	onePrompt := noiseOnRows(80, 4, 0.1)
	for i := range onePrompt {
		onePrompt[i].PromptID = data.TextID("all")
	}
	for name, items := range map[string][]data.Item{"few": noiseOnRows(80, 4, 0.1), "many": noiseOnRows(20, 40, 0.03), "one prompt's": onePrompt} {
		m := fitItems(t, items, train.Options{})
		if held, again := m.Card().HeldOut.Gain, must(eval.Model(t.Context(), m, must(data.New(items)))).Gain; held.Low > 0 || again.Low > 0 {
			t.Errorf("%s copies: a gain of %+v on the card, and %+v in eval", name, held, again)
		}
	}
}

func TestValidationLeavesOutTrainingItems(t *testing.T) {
	items := noiseOnRows(100, 1, 0)
	m := fitItems(t, items[:70], train.Options{Epochs: 2, Validation: must(data.New(jittered(simulate.Panel{Items: items[60:]}, 0.01).Items))})
	if m.Card().HeldOut.Items != 30 || !warns(m, "10 of the validation items") {
		t.Errorf("%d items were held out, with %q", m.Card().HeldOut.Items, m.Card().Warnings)
	}
	_, err := train.Fit(t.Context(), must(data.New(items)), train.Options{Validation: must(data.New(items[60:]))})
	refused(t, err, "every item of --val")
}

func TestOneCrowdedItemDoesNotOutweighTheRest(t *testing.T) {
	panel := small()
	clean := fitItems(t, panel.Items, train.Options{NoGroups: true})
	scale, items := clean.Card().Scale, slices.Clone(panel.Items)
	items[7].Ratings = slices.Repeat([]data.Rating{{Score: scale.Mean + 2*scale.Std}}, 10_000)
	m := fitItems(t, items, train.Options{NoGroups: true})
	within(t, "the mean's shift", math.Abs(m.Card().Scale.Mean-scale.Mean)/scale.Std, 0, 0.05)
	within(t, "the growth of the error", measure(t, m, panel).RMSE.Value/measure(t, clean, panel).RMSE.Value, 0, 1.1)
	if card := m.Card(); card.Data.Ratings < 10_000 || !warns(m, "up to 10000 for item") {
		t.Errorf("%d ratings, and %q", card.Data.Ratings, card.Warnings)
	}
}

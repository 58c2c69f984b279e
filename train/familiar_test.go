package train_test

import (
	"math/rand/v2"
	"testing"

	"pluralrm/data"
	"pluralrm/internal/panel/simulate"
	"pluralrm/train"
)

// Half of each embedding is its prompt's, and training sees a dozen prompts.
func TestNewPromptsAreFamiliarThoughTrainingHadFew(t *testing.T) {
	const perPrompt, half = 20, 48
	p := altered(simulate.Noise(simulate.Config{Items: 100 * perPrompt, PerPrompt: perPrompt, Dim: 2 * half}), func(i int, item *data.Item) {
		random := rand.New(rand.NewPCG(uint64(i/perPrompt), 1))
		for d := range half {
			item.Embedding[d] = float32(random.NormFloat64())
		}
	})
	seen, unseen := cut(p, 12*perPrompt)
	m := fit(t, seen, train.Options{Epochs: 1})
	within(t, "the share of new items unfamiliar", share(predict(t, m, unseen), unfamiliar), 0, 0.01)
	doubled := altered(unseen, func(_ int, item *data.Item) {
		for d := range item.Embedding {
			item.Embedding[d] *= 2.5
		}
	})
	atLeast(t, "the share of foreign items unfamiliar", share(predict(t, m, doubled), unfamiliar), 0.9)
}

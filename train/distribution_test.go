package train_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"pluralrm/bench/simulate"
	"pluralrm/data"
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

// unit returns embeddings of length one with many weak components, as a sentence
// encoder's have. Their first dimension is scaled by lit.
func unit(seed uint64, items int, reversed bool, lit float64) simulate.Panel {
	const dim = 256
	random := rand.New(rand.NewPCG(seed, 1))
	return altered(simulate.Noise(simulate.Config{Seed: seed, Items: items, Dim: dim}), func(_ int, item *data.Item) {
		x, directions := make([]float64, dim), rand.New(rand.NewPCG(1, 2))
		for d := range x {
			x[d] = random.NormFloat64()
		}
		for range 60 {
			along := 0.14 * random.NormFloat64()
			for d := range x {
				x[d] += along * directions.NormFloat64()
			}
		}
		if reversed {
			slices.Reverse(x)
		}
		x[0] *= lit
		length := floats.Norm(x, 2)
		for d, v := range x {
			item.Embedding[d] = float32(v / length)
		}
	})
}

func TestAnotherEncodersUnitVectorsAreUnfamiliar(t *testing.T) {
	const off = 1e-7
	opts := train.Options{Epochs: 1, NoAnnotators: true}
	m, loud := fit(t, unit(1, 1500, false, off), opts), fit(t, unit(1, 1500, false, 1), opts)
	own, lit := predict(t, m, unit(2, 400, false, off)), predict(t, m, unit(2, 400, false, 1))
	within(t, "the share of new items unfamiliar", share(own, unfamiliar), 0, 0.01)
	within(t, "that share with no silent dimension", share(predict(t, loud, unit(2, 400, false, 1)), unfamiliar), 0, 0.01)
	atLeast(t, "the share unfamiliar with other components", share(predict(t, loud, unit(2, 400, true, 1)), unfamiliar), 0.8)
	atLeast(t, "the share unfamiliar with a silent dimension alive", share(lit, unfamiliar), 0.7)
	for i := range own {
		within(t, "what that does to the mean", lit[i].Mean-own[i].Mean, -0.01, 0.01)
	}
}

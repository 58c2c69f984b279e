package train

import "pluralrm/model"

// blindEpochs is how long the default recipe trains with nothing held out to stop it.
const blindEpochs = 20

// defaultRecipe is the best that was measured; docs/quality.md has the method.
func defaultRecipe(examples int) model.Recipe {
	r := model.Recipe{
		Preset: presetDefault, Holdout: holdFolds, Members: 5, Hidden: 16, LearningRate: 2e-3,
		Epochs:    min(150, max(3, 2_000_000/examples)),
		BatchSize: min(256, max(64, examples/100/32*32)),
	}
	// Decay is set by the number of epochs in which it would shrink a weight by
	// the factor e, so that it means the same at any size of data.
	steps := float64((examples + r.BatchSize - 1) / r.BatchSize)
	decay := func(epochs float64) float64 { return 1 / (r.LearningRate * steps * epochs) }
	r.Towers = []model.Tower{{Dropout: 0.2, WeightDecay: decay(15)}, {Dropout: 0.7, WeightDecay: decay(8)}}
	if examples > 50_000 {
		r.Members, r.Hidden, r.Towers = 3, 128, r.Towers[:1]
	}
	return r
}

// trunkGain scales PyTorch's initial weights in the shared layer: random weights
// that training has not yet decayed are noise in the prediction.
const trunkGain = 0.3

// leastGain is the fall in held-out loss that counts as a gain.
const leastGain = 1e-4

// patience is how many epochs a stage goes on after its last gain.
func patience(lastGain int) int { return max(8, lastGain/2) }

// averaging is how far the averaged weights move towards the trained ones at a
// step. The average looks back over a quarter of the run so far, so it is
// as quick to follow a short run as it is steady in a long one.
func averaging(step int) float32 {
	if step%averageEvery != 0 {
		return 0
	}
	return float32(min(1, 4*averageEvery/float64(step)))
}

const averageEvery = 2

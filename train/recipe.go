package train

import (
	"os"
	"strconv"

	"pluralrm/model"
)

func knob(name string, v float64) float64 {
	if x, err := strconv.ParseFloat(os.Getenv("K_"+name), 64); err == nil {
		return x
	}
	return v
}

// blindEpochs is how long the default recipe trains with nothing held out to stop it.
const blindEpochs = 20

// defaultRecipe is the best that was measured; docs/quality.md has the method.
func defaultRecipe(examples, dim int) model.Recipe {
	r := model.Recipe{
		Preset: presetDefault, Holdout: holdFolds, Members: int(knob("members", 5)), Hidden: int(knob("hidden", 64)),
		Epochs:       min(int(knob("epochs", 150)), max(3, 2_000_000/examples)),
		BatchSize:    min(256, max(int(knob("batch", 64)), examples/100/32*32)),
		LearningRate: knob("lr", 1e-3), WeightDecay: knob("wd", 0.1), Dropout: knob("drop", 0.3),
	}
	if examples > 50_000 {
		r.Members, r.Hidden = 3, 128
	}
	return r
}

// patience is how many epochs a stage goes on after its last gain.
func patience(lastGain int) int { return max(int(knob("patience", 8)), lastGain/2) }

// averaging is how far the averaged weights move towards the trained ones at a
// step. The average looks back over a share of the run so far, so it is
// as quick to follow a short run as it is steady in a long one.
func averaging(step int) float32 {
	if step%averageEvery != 0 {
		return 0
	}
	return float32(min(1, averageEvery/(knob("avg", 0.25)*float64(step))))
}

const averageEvery = 2

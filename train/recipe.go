package train

import (
	"math"
	"slices"

	"pluralrm/model"
)

// A preset is a way to train, which options then adjust.
type preset struct {
	recipe func(examples, dim int) model.Recipe
	// blindEpochs is how long it trains with nothing held out to stop it.
	blindEpochs int
	// trunkGain scales PyTorch's initial weights in the shared layer: random
	// weights that training has not yet decayed are noise in the prediction.
	trunkGain float64
	// averaging is how far the averaged weights move towards the trained ones at a step.
	averaging func(step int) float32
	// raw says that the network reads all embeddings and ratings as they are.
	raw bool
	// refined says that held-out data stops training and calibrates the
	// outputs, and that groups get heads.
	refined bool
	// advice is for a run that diverged.
	advice string
}

const presetDefault, presetReference = "default", "reference"

var presets = map[string]preset{
	presetDefault: {
		recipe: defaultRecipe, blindEpochs: 20, trunkGain: 0.3, averaging: quarterAverage, refined: true,
		advice: "lower --lr or --weight-decay",
	},
	presetReference: {
		recipe: referenceRecipe, blindEpochs: 30, trunkGain: 1, averaging: func(int) float32 { return 0 }, raw: true,
		advice: "lower --lr, or leave out --preset reference, which scales neither embeddings nor ratings",
	},
}

func referenceRecipe(_, _ int) model.Recipe {
	return model.Recipe{Preset: presetReference, Ensembles: []model.Ensemble{{}}, FoldModels: 1, Hidden: 1024, Epochs: 30, BatchSize: 64, LearningRate: 1e-3, Holdout: holdNone}
}

// manyExamples is where one ensemble of fewer fold models does as well as two of five.
const manyExamples = 50_000

// A strength of regularisation. Its weight decay would shrink a weight by the
// factor e in so many epochs, which means the same at any size of data.
type strength struct{ dropout, epochs float64 }

var light, moderate, heavy = strength{0, 100}, strength{0.2, 15}, strength{0.7, 8}

func (s strength) ensemble(r model.Recipe, examples int) model.Ensemble {
	steps := float64((examples + r.BatchSize - 1) / r.BatchSize)
	return model.Ensemble{Dropout: s.dropout, WeightDecay: 1 / (r.LearningRate * steps * s.epochs)}
}

// defaultRecipe is the best that was measured; docs/benchmarks/quality.md has the method.
func defaultRecipe(examples, dim int) model.Recipe {
	perInput := float64(examples) / float64(dim)
	r := model.Recipe{
		Preset: presetDefault, Holdout: holdFolds, FoldModels: 5,
		Hidden:    16 * min(4, max(1, int(math.Sqrt(perInput)))),
		Epochs:    min(150, max(3, 2_000_000/examples)),
		BatchSize: min(256, max(8, min(64, examples/6), examples/100/32*32)),
		// Adam moves each weight by about the rate, and so a unit by that times sqrt(dim).
		LearningRate: math.Round(min(100, 600/math.Sqrt(float64(dim)))) / 1e4,
	}
	r.Ensembles = []model.Ensemble{moderate.ensemble(r, examples), heavy.ensemble(r, examples)}
	if examples > manyExamples {
		r.FoldModels, r.Hidden, r.Ensembles = 3, 128, r.Ensembles[:1]
		r.Ensembles[0].Dropout *= min(1, 30/perInput)
	}
	return r
}

// reconsider makes the second ensemble light if the first did not overfit. Then it
// is regularisation, not the data, that holds the head back.
func (p plan) reconsider(first *stage) []model.Ensemble {
	// The bar is on held-out less training loss, for each term. That gap widens past the best epoch.
	overfit := 0.014 + 0.002*float64(min(8, first.Epoch-slices.Min(first.BestEpoch)))
	last := first.History[len(first.History)-1]
	return p.ensembles(last.HeldOutLoss != nil && *last.HeldOutLoss-last.Loss < overfit*float64(len(first.best)), first.length)
}

// expected guesses what reconsider will say, so that the second ensemble need not wait. No result depends on it.
func (p plan) expected(length int) []model.Ensemble {
	return p.ensembles(length > 50*p.set.Dim(), length)
}

// ensembles returns the recipe's, for epochs of so many examples.
func (p plan) ensembles(lightSecond bool, length int) []model.Ensemble {
	ensembles := slices.Clone(p.recipe.Ensembles)
	if lightSecond && len(ensembles) > 1 && p.opts.InitFrom == nil {
		ensembles[1] = light.ensemble(p.recipe, length)
		ensembles[1].WeightDecay = or(p.opts.WeightDecay, ensembles[1].WeightDecay)
	}
	return ensembles
}

// quarterAverage looks back over a quarter of the run so far, so it is as quick
// to follow a short run as it is steady in a long one.
func quarterAverage(step int) float32 {
	if step%averageEvery != 0 {
		return 0
	}
	return float32(min(1, 4*averageEvery/float64(step)))
}

const averageEvery = 2

package eval_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"pluralrm/checkpoints"
	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/internal/head"
	"pluralrm/model"
)

func TestTheTopQuarterKeepsTies(t *testing.T) {
	scores, predictions := make([][]float64, 40), make([]model.Prediction, 40)
	for i := range scores {
		scores[i], predictions[i] = []float64{0, 0, 0, 0}, model.Prediction{Std: 1}
		if i < 14 {
			scores[i][0] = 1
		}
	}
	scores[0][1] = 1
	expect(t, map[string][2]float64{"chance": {judge(t, parts{Head: &head.Head{}}, scores, predictions).Flags.Chance.Value, 14.0 / 40}})
}

// Ratings that are rounded from the predicted normal are covered as promised, and too sure a head is not.
func TestCoverageAllowsForSteps(t *testing.T) {
	for std, right := range map[float64]bool{0.6: true, 0.3: false} {
		rng := rand.New(rand.NewPCG(1, 1))
		scores, predictions := make([][]float64, 4000), make([]model.Prediction, 4000)
		for i := range scores {
			predictions[i] = model.Prediction{Mean: 0.4 + 0.2*rng.Float64(), Std: std}
			scores[i] = []float64{max(-1, min(2, math.Round(predictions[i].Mean+0.6*rng.NormFloat64())))}
		}
		if got := judge(t, parts{Head: &head.Head{}}, scores, predictions).Coverage50.Value; (math.Abs(got-0.5) < 0.02) != right {
			t.Errorf("with std %v, the 50%% interval covers %.3f", std, got)
		}
	}
}

func TestWorstServedIsNamedOnlyBeyondChance(t *testing.T) {
	for noise, want := range map[float64]string{1: "", 1.5: "b"} {
		rng := rand.New(rand.NewPCG(2, 2))
		scores, predictions := make([][]float64, 200), make([]model.Prediction, 200)
		for i := range scores {
			scores[i], predictions[i] = []float64{rng.NormFloat64(), rng.NormFloat64(), noise * rng.NormFloat64(), noise * rng.NormFloat64()}, model.Prediction{Std: 1}
		}
		if got := judge(t, parts{Head: &head.Head{}}, scores, predictions).Groups.WorstServed; got != want {
			t.Errorf("with noise %v, the worst served is %q", noise, got)
		}
	}
}

func TestAgainstAgreesWithEachModelAlone(t *testing.T) {
	const folder = "../testdata/formats/v1/"
	set, err := data.Load(t.Context(), []string{folder + "items.arrow"}, data.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer set.Close()
	var models [2]*model.Model
	var alone [2]*model.Quality
	for k, name := range []string{"gaussian", "ordinal"} {
		if models[k], err = checkpoints.Load(folder + name + ".safetensors"); err == nil {
			base := models[k]
			own, card := new(*head.Of(base)), base.Card()
			own.Seen, card.HeldOut = head.Seen{}, nil // so that the items are new to it
			models[k] = model.New(card, base.Checksum(), own)
			alone[k], err = eval.Model(t.Context(), models[k], set)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	c, err := eval.Against(t.Context(), models[0], models[1], set)
	if err != nil {
		t.Fatal(err)
	}
	a, b, raised := alone[0], alone[1], 0.0
	for _, f := range c.Changed {
		raised += map[bool]float64{true: 1, false: -1}[f.Contested]
	}
	expect(t, map[string][2]float64{
		"NLL": {c.NLL.Difference.Value, a.NLL.Value - b.NLL.Value}, "RMSE": {c.RMSE.Difference.Value, a.RMSE.Value - b.RMSE.Value},
		"AUROC":         {c.AUROC.Difference.Value, a.Flags.AUROC.Value - b.Flags.AUROC.Value},
		"a group's NLL": {c.Groups[1].NLL.Difference.Value, a.Groups.Groups[1].NLL - b.Groups.Groups[1].NLL},
		"flags":         {raised / float64(set.Len()), a.Flags.Share - b.Flags.Share},
	})
	if d := c.Spearman.Difference; !(d.High-d.Low < a.Spearman.High-a.Spearman.Low) || c.LogLoss != nil {
		t.Errorf("the paired interval %+v is no narrower than %+v", d, a.Spearman)
	}
}

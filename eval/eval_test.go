package eval_test

import (
	"context"
	"fmt"
	"log"
	"math"
	"testing"

	"pluralrm/checkpoints"
	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/internal/head"
	"pluralrm/model"
)

func ExampleModel() {
	m, err := checkpoints.Load("../testdata/formats/v1/gaussian.safetensors")
	if err != nil {
		log.Fatal(err)
	}
	set, err := data.Load(context.Background(), []string{"../testdata/formats/v1/items.arrow"}, data.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer set.Close()
	q, err := eval.Model(context.Background(), m, set)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("NLL %.2f, a constant's %.2f; %.0f%% of the items were trained on\n", q.NLL.Value, q.ConstantNLL.Value, 100*q.Overlap.Value)
	// Output:
	// NLL 1.03, a constant's 1.61; 100% of the items were trained on
}

// judge measures given predictions of given ratings, each item's groups being a, a, b, b.
type parts struct {
	Head *head.Head
	Card model.Card
}

func judge(t *testing.T, m parts, scores [][]float64, predictions []model.Prediction, votes ...data.Vote) *model.Quality {
	t.Helper()
	items := make([]data.Item, len(scores))
	for i := range items {
		items[i].Embedding = []float32{0}
		for j, score := range scores[i] {
			items[i].Ratings = append(items[i].Ratings, data.Rating{Score: score, Group: string(rune('a' + j/2))})
		}
	}
	set, err := data.New(items, votes...)
	if err != nil {
		t.Fatal(err)
	}
	if m.Head.Kind, m.Head.Levels = head.KindGaussian, m.Card.Scale.Levels; m.Head.Levels != nil {
		m.Head.Kind = head.KindOrdinal
	}
	q, err := eval.Stream(t.Context(), model.New(m.Card, "", m.Head), set, func(add func(int, model.Prediction)) error {
		for i, p := range predictions {
			add(i, p)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return q
}

func expect(t *testing.T, figures map[string][2]float64) {
	t.Helper()
	for name, f := range figures {
		if !(math.Abs(f[0]-f[1]) < 1e-6) {
			t.Errorf("%s is %.7f, want %.7f", name, f[0], f[1])
		}
	}
}

var fiveItems = [][]float64{{1, 2, 2, 3}, {5, 5, 1, 1}, {4, 4, 5, 4}, {2, 4}, {3}}

// The expected figures are SciPy's and scikit-learn's.
func TestGaussianFigures(t *testing.T) {
	q := judge(t, parts{Head: &head.Head{}, Card: model.Card{Scale: model.Scale{Mean: 3, Std: 1.5}}}, fiveItems, []model.Prediction{
		{Mean: 2.5, Std: 1, Disagreement: 0.9}, {Mean: 2, Std: 2, Disagreement: 1.2, Contested: true}, {Mean: 4, Std: 0.5, Disagreement: 0.4},
		{Mean: 3.5, Std: 1.5, Disagreement: 1.4, Contested: true}, {Mean: 3.2, Std: 1, Disagreement: 1},
	})
	expect(t, map[string][2]float64{
		"NLL": {q.NLL.Value, 1.4113709}, "the constant's NLL": {q.ConstantNLL.Value, 1.7836629},
		"RMSE": {q.RMSE.Value, 0.5661272}, "Spearman": {q.Spearman.Value, 0.6708204},
		"50% coverage": {q.Coverage50.Value, 0.6666667}, "95% coverage": {q.Coverage95.Value, 0.9333333},
		"the variance ratio": {q.VarianceRatio.Value, 0.5296970}, "AUROC": {q.Flags.AUROC.Value, 0.6666667},
		"precision": {q.Flags.Precision.Value, 0.5}, "chance": {q.Flags.Chance.Value, 0.25},
	})
}

func TestAFewRightFlagsAreNoCertainty(t *testing.T) {
	scores, predictions := make([][]float64, 16), make([]model.Prediction, 16)
	for i := range scores {
		scores[i], predictions[i] = []float64{0, float64(i)}, model.Prediction{Std: 20, Disagreement: float64(i), Contested: i >= 12}
	}
	precision := judge(t, parts{Head: &head.Head{}}, scores, predictions).Flags.Precision
	if precision.Value != 1 || !(precision.Low > 0.3 && precision.Low < 0.5101093) { // Wilson's bound for four of four
		t.Errorf("the precision is %+v", precision)
	}
}

func TestGroupFigures(t *testing.T) {
	p := model.Prediction{Mean: 3, Std: 2, Groups: []model.GroupPrediction{{Mean: 5, Std: 1}, {Mean: 2, Std: 1}}}
	q := judge(t, parts{Head: &head.Head{Constants: head.Constants{Groups: []string{"a", "b"}}}}, fiveItems[1:2], []model.Prediction{p}).Groups
	logRoot := math.Log(2*math.Pi) / 2
	expect(t, map[string][2]float64{
		"a's NLL": {q.Groups[0].NLL, logRoot}, "b's NLL": {q.Groups[1].NLL, logRoot + 0.5}, "b's bias": {q.Groups[1].Bias, -1},
		"the gain": {q.Gain.Value, math.Ln2 + 0.5 - 0.25}, "the share between groups": {q.BetweenShare.Value, 1},
	})
}

func TestOrdinalFigures(t *testing.T) {
	scale := model.Scale{Std: 1, Levels: []float64{1, 2, 5}, Shares: []float64{0.25, 0.25, 0.5}}
	p := model.Prediction{Mean: 2, Std: 1, Shares: []float64{0.5, 0.3, 0.2}}
	q := judge(t, parts{Head: &head.Head{}, Card: model.Card{Scale: scale}}, fiveItems[1:2], []model.Prediction{p}).Ordinal
	expect(t, map[string][2]float64{
		"the log loss": {q.LogLoss.Value, -math.Log(0.5*0.2) / 2}, "the constant's": {q.ConstantLogLoss.Value, -math.Log(0.25*0.5) / 2},
		"Wasserstein": {q.Wasserstein.Value, 0.3 * 3}, "the calibration error": {q.CalibrationError.Value, 0.2},
	})
}

func TestVoteFigures(t *testing.T) {
	const lead = 0.8413447 // the share of votes at one standard deviation
	q := judge(t, parts{Head: &head.Head{}}, make([][]float64, 3), []model.Prediction{{Mean: 5, Std: 3}, {Mean: 0, Std: 4}, {Mean: 0, Std: 3}},
		data.Vote{A: 0, B: 1, Share: 1}, data.Vote{A: 1, B: 0, Share: 0.5}, data.Vote{A: 1, B: 2, Share: 1}, data.Vote{A: 2, B: 1, Share: 1})
	expect(t, map[string][2]float64{
		"the log loss": {q.NLL.Value, (2*math.Ln2 - 1.5*math.Log(lead) - 0.5*math.Log(1-lead)) / 4},
		"accuracy":     {q.Comparisons.Accuracy.Value, 1}, "the AUROC for split votes": {q.Comparisons.SplitAUROC.Value, 1},
	})
}

func TestAnUndefinedFigureSaysWhy(t *testing.T) {
	p := model.Prediction{Mean: 3, Std: 1}
	q := judge(t, parts{Head: &head.Head{}}, [][]float64{{1}, {2}}, []model.Prediction{p, p})
	for _, f := range []model.Figure{q.Spearman, q.Flags.AUROC, q.VarianceRatio, q.Gain} {
		if f.Defined() || f.Reason == "" {
			t.Errorf("got %+v", f)
		}
	}
}

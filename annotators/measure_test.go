package annotators

import (
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"pluralrm/data"
	"pluralrm/internal/head"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

func (w world) measure(t *testing.T, known func(person int) []float64) *Errors {
	w.prior.Placed = w.prior.Prior
	h := &head.Head{Constants: head.Constants{Kind: head.KindGaussian, ScoreScale: 1, People: &w.prior}}
	predictions := seq.Of(len(w.items), func(i int) model.Prediction {
		return model.Prediction{Mean: w.expected[0][i], Std: 1, Disagreement: 1, Axes: new(inputs(w.expected, i))[head.FirstAxis:][:w.prior.Axes]}
	})
	return must(Measure(t.Context(), h, must(data.New(w.items)), predictions, known))
}

func TestErrorsOfKnownPeopleAreTheirResiduals(t *testing.T) {
	w := newWorld(twoAxes(), 200, 10, 4)
	var pooled, own stats.Moments
	table := w.table()
	for a := 1; a < 10; a++ {
		for _, e := range table.byPerson.of(a) {
			x := inputs(w.expected, int(e.other))
			miss := float64(e.y) - x[head.Slope]
			pooled.Add(miss*miss, 1)
			own.Add(math.Pow(miss-floats.Dot(w.vectors[a], x[:4]), 2), 1)
		}
	}
	w.vectors[0] = nil // a stranger
	q := w.measure(t, func(a int) []float64 { return w.vectors[a] }).Quality()
	same(t, "the counts, the errors and the gain", []float64{float64(q.Annotators), float64(q.Ratings), q.PooledMSE.Value, q.MSE.Value, q.Gain.Value},
		[]float64{9, own.N, pooled.Mean, own.Mean, 1 - own.Mean/pooled.Mean}, 1e-5)
}

func TestPeopleAreNotEstimatedFromTheRatingsThatMeasureThem(t *testing.T) {
	alike := twoAxes()
	alike.Prior = diagonal(none, none, none, none)
	w := newWorld(alike, 400, 100, 4)
	w.prior = twoAxes()
	within(t, "the top of the gain's interval among people who are alike", w.measure(t, nil).Quality().Gain.High, -1, 0)

	errors := newWorld(twoAxes(), 400, 30, 4).measure(t, nil)
	within(t, "the least gain over offsets among people who differ", errors.Quality().GainOverOffsets.Low, 0.2, 1)
	within(t, "the least that the axes explain", errors.Explained(func(item int) bool { return item%2 == 0 }).Low, 0.3, 1)
	if f := errors.Explained(func(int) bool { return false }); f.Defined() {
		t.Errorf("on no item they explain %+v", f)
	}
}

// Where all errors are independent, a squared error of variance 2 gives the textbook interval.
func TestAnIntervalCountsNoiseOnce(t *testing.T) {
	w := newWorld(head.People{Miss: []float64{0}, Noise: 1, Prior: diagonal(none, none)}, 1000, 500, 6)
	mse := w.measure(t, func(a int) []float64 { return w.vectors[a] }).Quality().MSE
	within(t, "the margin over the textbook's", (mse.High-mse.Value)/(1.96*math.Sqrt(2.0/6000)), 0.9, 1.15)
}

func TestExcessIsTheVarianceThatTheMeanDoesNotImply(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	planted := seq.Of(600, func(i int) float64 { return stats.Indicator(i%10 == 0) })
	items, predictions := make([]data.Item, len(planted)), make([]model.Prediction, len(planted))
	for i := range items {
		mean := 2*random.Float64() - 1
		predictions[i] = model.Prediction{Mean: mean, Disagreement: math.Sqrt(1.5 - mean*mean)}
		for range 80 {
			items[i].Ratings = append(items[i].Ratings, data.Rating{Score: mean + math.Sqrt(1.5-mean*mean+planted[i])*random.NormFloat64()})
		}
	}
	set := must(data.New(items))
	excess, implied, _ := Excess(t.Context(), set, predictions, nil)
	same(t, "the excess of predictions that lie on a parabola", excess, make([]float64, len(items)), 1e-6)
	same(t, "what their means imply", implied, seq.Map(predictions, func(p model.Prediction) float64 { return 1.5 - p.Mean*p.Mean }), 1e-6)

	excess, _, _ = Excess(t.Context(), set, predictions, new(79.0))
	_, slope := stat.LinearRegression(planted, excess, nil, false)
	within(t, "the part of the planted excess that is found when ratings count half", slope, 0.44, 0.56)
}

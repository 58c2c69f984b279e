package head

import (
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"pluralrm/internal/seq"
)

func headOfPeople(kind string) *Head {
	people := &People{Axes: 1, Noise: 0.5, Placed: make([]float64, 9), Reach: [3]float64{0.1, 0, -0.2}}
	return &Head{Constants: Constants{Kind: kind, ScoreCentre: 3, ScoreScale: 2, LogVarBounds: [2]float64{-20, 20}, People: people}}
}

func TestAJurysForecastIsTheMixtureOfItsMembers(t *testing.T) {
	h, random := headOfPeople(KindGaussian), rand.New(rand.NewPCG(1, 2))
	vectors, noise, weights := seq.Of(4, func(int) []float64 { return deviates(random, 3) }), []float64{0.2, 0.5, 1, 0.7}, []float64{0.1, 0.2, 0.3, 0.4}
	pooled, axes := Forecast{Mean: 4, Variance: 1.5, Disagreement: 1.2}, []float64{0.8}
	// At z = 0.5 the reach is 1.05.
	means := seq.Map(vectors, func(v []float64) float64 { return 4 + 1.05*(2*v[Offset]+2*0.5*v[Slope]+0.8*v[FirstAxis]) })
	for a, vector := range vectors {
		own := h.ForJury(pooled, axes, h.People.NewJury([][]float64{vector}, noise[a:a+1], []float64{1}))
		closeTo(t, "a member's mean", own.Mean, means[a], 1e-12)
		closeTo(t, "a member's disagreement", own.Disagreement, 1.2*noise[a]/0.5, 1e-12)
	}
	mean, between := stat.PopMeanVariance(means, weights)
	got := h.ForJury(pooled, axes, h.People.NewJury(vectors, noise, weights))
	closeTo(t, "the mean", got.Mean, mean, 1e-12)
	closeTo(t, "the disagreement", got.Disagreement, between+1.2*floats.Dot(noise, weights)/0.5, 1e-12)
	closeTo(t, "the head's own error", got.Variance-got.Disagreement, 0.3, 1e-12)
}

func TestAJuryOfTheTrainingAnnotatorsIsThePooledHead(t *testing.T) {
	h := headOfPeople(KindGaussian)
	everyone := h.People.NewJury([][]float64{{0.2, -0.1, 1}, {-0.2, 0.1, -1}}, []float64{0.4, 0.6}, []float64{0.5, 0.5})
	h.People.Placed = everyone.Covariance
	got := h.ForJury(Forecast{Mean: 4, Variance: 1.5, Disagreement: 1.2}, []float64{0.3}, everyone)
	if !floats.EqualApprox([]float64{got.Mean, got.Variance, got.Disagreement}, []float64{4, 1.5, 1.2}, 1e-12) {
		t.Errorf("the forecast is %+v", got)
	}
	one := h.ForJury(Forecast{Mean: 4, Variance: 1.5, Disagreement: 1.2}, []float64{30}, h.People.NewJury([][]float64{{0, 0, 0}}, []float64{0.5}, []float64{1}))
	closeTo(t, "one person's disagreement where people explain more than all of it", one.Disagreement, LeastRest*1.2, 1e-12)
}

func TestAnOrdinalJuryStaysOnTheScale(t *testing.T) {
	h := headOfPeople(KindOrdinal)
	h.Levels = []float64{1, 2, 3, 4, 5}
	pooled := h.Likelihood().Forecast(h, []float64{0, 0, -1, -2, -1, 0, 1, 1})
	last := 1.0
	for offset := -4.0; offset <= 4; offset += 0.5 {
		got := h.ForJury(pooled, []float64{0}, h.People.NewJury([][]float64{{offset, 0, 0}}, []float64{0.5}, []float64{1}))
		if got.Mean <= last || got.Mean >= 5 {
			t.Errorf("an offset of %v gives a mean of %v, after %v", offset, got.Mean, last)
		}
		closeTo(t, "the mean of the shares", floats.Dot(got.Shares, h.Levels), got.Mean, 1e-12)
		closeTo(t, "the part of the variance among annotators", got.Disagreement/got.Variance, pooled.Disagreement/pooled.Variance, 1e-12)
		last = got.Mean
	}
}

func TestAJurysSidesAreThoseOfItsMembers(t *testing.T) {
	p := headOfPeople(KindGaussian).People
	sides := func(weights ...float64) []float64 {
		return slices.Concat(p.NewJury([][]float64{{0, 0, 2}, {0, 0, 1}, {0, 0, -3}}, make([]float64, 3), weights).Sides...)
	}
	if got := slices.Concat(append(p.Sides(), sides(0.5, 0.5, 0))...); !slices.Equal(got, []float64{1, -1, 2, 1}) {
		t.Errorf("without camps, everybody's sides and the jury's are %v", got)
	}
	p.Camps = []Camp{{Share: 0.8, Centre: []float64{-0.5}}, {Share: 0.2, Centre: []float64{1.8}}}
	if got := slices.Concat(sides(0.5, 0.5, 0), sides(0.5, 0, 0.5)); !slices.Equal(got, []float64{1.8, -0.5, 1.8}) {
		t.Errorf("with camps, two juries' sides are %v", got)
	}
}

package annotators

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distmv"

	"pluralrm/internal/head"
	"pluralrm/internal/seq"
)

func TestAMixturesDensityMatchesGonum(t *testing.T) {
	m := mixture{[]head.Camp{{Share: 0.7, Centre: []float64{-0.5, 0.2}}, {Share: 0.3, Centre: []float64{1.2, -0.4}}}, []float64{0.3, 0.1, 0.1, 0.5}}
	s := position{[]float64{0.4, -0.3}, []float64{0.2, -0.05, -0.05, 0.1}}
	densities := seq.Map(m.camps, func(c head.Camp) float64 {
		normal, _ := distmv.NewNormal(c.Centre, mat.NewSymDense(2, floats.AddTo(make([]float64, 4), m.within, s.errors)), nil)
		return c.Share * normal.Prob(s.value)
	})
	chances, total := make([]float64, 2), floats.Sum(densities)
	got := m.weigh(s, chances, make([]float64, 4))
	same(t, "the log density, which lacks its constant,", []float64{got - math.Log(2*math.Pi)}, []float64{math.Log(total)}, 1e-12)
	same(t, "each camp's probability", chances, []float64{densities[0] / total, densities[1] / total}, 1e-12)
}

func TestThePriorComesBackOutOfAPosterior(t *testing.T) {
	want := position{[]float64{1.5, -0.8}, []float64{0.2, 0.05, 0.05, 0.1}}
	var precision mat.Dense
	_ = precision.Inverse(mat.NewDense(2, 2, want.errors))
	var pull, mean mat.VecDense
	pull.MulVec(&precision, mat.NewVecDense(2, want.value))
	precision.Add(&precision, mat.NewDiagDense(2, []float64{1, 1}))
	covariance := mat.NewDense(4, 4, diagonal(1, 1, 1, 1))
	axes := covariance.Slice(2, 4, 2, 4).(*mat.Dense)
	_ = axes.Inverse(&precision)
	mean.MulVec(axes, &pull)
	got := (&Fit{People: twoAxes()}).position(Person{Vector: append([]float64{9, 9}, mean.RawVector().Data...), Covariance: covariance.RawMatrix().Data})
	same(t, "the position", got.value, want.value, 0.005)
	same(t, "the covariance of its error", got.errors, want.errors, 0.005)
}

// measured returns 600 people on one axis, each seen with an error of their own.
func measured(seed uint64, truth func(a int, random *rand.Rand) float64) []position {
	random := rand.New(rand.NewPCG(seed, 2))
	return seq.Of(600, func(a int) position {
		variance := 0.05 + 0.5*random.Float64()
		return position{[]float64{truth(a, random) + math.Sqrt(variance)*random.NormFloat64()}, []float64{variance}}
	})
}

func TestCampsAreRecoveredBeneathTheErrors(t *testing.T) {
	camps, spread := findCamps(measured(1, func(a int, random *rand.Rand) float64 {
		return []float64{-0.6, -0.6, -0.6, 1.8}[a/7%4] + 0.3*random.NormFloat64()
	}))
	if len(camps) != 2 {
		t.Fatalf("the camps are %+v", camps)
	}
	same(t, "the larger share and the centres", slices.Concat([]float64{camps[0].Share}, camps[0].Centre, camps[1].Centre), []float64{0.75, -0.6, 1.8}, 0.07)
	within(t, "the variance within a camp, without the errors' 0.3,", spread[0], 0.05, 0.14)
}

func TestPeopleWithoutSeparateClustersHaveNoCamps(t *testing.T) {
	for name, truth := range map[string]func(int, *rand.Rand) float64{
		"normal": func(_ int, random *rand.Rand) float64 { return random.NormFloat64() },
		"flat":   func(_ int, random *rand.Rand) float64 { return math.Sqrt(12) * (random.Float64() - 0.5) },
	} {
		for seed := range uint64(3) {
			if camps, _ := findCamps(measured(seed, truth)); camps != nil {
				t.Errorf("%s people of seed %d have the camps %+v", name, seed, camps)
			}
		}
	}
}

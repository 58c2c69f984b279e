package stats

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// The expected values are SciPy's, NumPy's and scikit-learn's.
func TestKnownAnswers(t *testing.T) {
	x, y := []float64{1, 2, 2, 4, 7, 7, 9}, []float64{3, 1, 4, 1, 5, 9, 2}
	positive := []bool{false, false, true, false, true, true, true}
	for name, c := range map[string][2]float64{
		"spearman": {Spearman(x, y).Of(7), 0.24771684715343115},
		"auroc":    {AUROC(x, positive).Of(7), 0.875},
		"weighted": {AUROC(x, positive)([]float64{2, 1, 0, 3, 1, 1, 5}), 1},
		"quantile": {Quantile(y, 0.9), 6.6},
		"variance": {Summarise(y).Variance(), 7.952380952380953},
		"nll":      {Summarise(y).NLL(2, 3), 21.11104607610443},
		"normal":   {NormalQuantile(0.1), -1.2815515655446004},
	} {
		if !(math.Abs(c[0]-c[1]) < 1e-12) {
			t.Errorf("%s = %v, want %v", name, c[0], c[1])
		}
	}
}

func TestIntervalCoversAtItsLevelWithClusters(t *testing.T) {
	random, covered := rand.New(rand.NewPCG(3, 4)), 0
	const trials, clusters, size = 100, 40, 3
	for range trials {
		var x []float64
		var cluster []int
		for c := range clusters {
			x, cluster = append(x, slices.Repeat([]float64{random.NormFloat64()}, size)...), append(cluster, slices.Repeat([]int{c}, size)...)
		}
		if low, high := Interval(Ratio(x, slices.Repeat([]float64{1}, len(x))), cluster); low < 0 && high > 0 {
			covered++
		}
	}
	if covered < 88 || covered == trials {
		t.Errorf("%d of %d intervals hold the truth", covered, trials)
	}
}

func TestIntervalOfVeryManyClustersHasTheWidthOfTheory(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	const clusters = 5000
	x := make([]float64, 0, 2*clusters)
	var cluster []int
	for c := range clusters {
		v := 10 + random.NormFloat64()
		x, cluster = append(x, v, v), append(cluster, c, c)
	}
	mean := Ratio(x, slices.Repeat([]float64{1}, len(x)))
	low, high := Interval(mean, cluster)
	for _, reach := range []float64{mean.Of(len(x)) - low, high - mean.Of(len(x))} {
		if errors := reach * math.Sqrt(clusters); errors < 1.6 || errors > 2.4 {
			t.Errorf("the interval reaches %v standard errors", errors)
		}
	}
}

func TestRegressionKeepsSignalAndDropsNoise(t *testing.T) {
	for _, family := range []Family{Squares, Poisson, Gamma} {
		random, r := rand.New(rand.NewPCG(5, 6)), Regression{Family: family}
		var signal, backwards []float64
		for i := range 5000 {
			x, z := random.NormFloat64(), random.NormFloat64()
			y := 0.5 + 0.8*x - 0.1*z + random.NormFloat64()
			if family != Squares {
				y = math.Exp(0.5+0.8*x-0.1*z) * random.ExpFloat64()
			}
			r.Y, r.Weight, r.Cluster = append(r.Y, y), append(r.Weight, 1), append(r.Cluster, i)
			signal, backwards = append(signal, x), append(backwards, z)
		}
		intercept, slopes := r.Fit(Predictor{Values: signal}, Predictor{Values: backwards, Rising: true}, Predictor{Values: r.Weight})
		if math.Abs(intercept-0.5) > 0.06 || math.Abs(slopes[0]-0.8) > 0.06 || slopes[1] != 0 || slopes[2] != 0 {
			t.Errorf("family %d: intercept %v, slopes %v", family, intercept, slopes)
		}
	}
}

func TestPriorVariance(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	for _, truth := range []float64{0, 4} {
		estimates := make([]float64, 2000)
		for i := range estimates {
			estimates[i] = math.Sqrt(truth+1) * random.NormFloat64()
		}
		if got := PriorVariance(estimates, slices.Repeat([]float64{1}, 2000)); math.Abs(got-truth) > 0.1+truth/5 {
			t.Errorf("got %v, want %v", got, truth)
		}
	}
}

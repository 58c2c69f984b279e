package head

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"pluralrm/internal/head/calibrate"
	"pluralrm/internal/seq"
)

// lossAt returns the terms and the gradient of an objective's first example, summed over its ratings.
func lossAt(o Objective, out ...float64) (terms, grad []float64) {
	terms, grad = make([]float64, o.Layout().Terms()), make([]float64, len(out))
	o.Loss(0, out, grad, terms, Per{Rating: 1})
	return terms, grad
}

func TestTheGaussianLossIsTheNormalDensitys(t *testing.T) {
	ratings, want := []float64{12, 19, 15, 15}, 0.0
	for _, y := range ratings {
		want -= distuv.Normal{Mu: 0.3, Sigma: math.Exp(-0.2)}.LogProb((y - 14) / 5)
	}
	s := simulated{ratings: [][]float64{ratings}}
	plain, _ := lossAt(gaussian{}.Pooled(s, Setting{Centre: 14, Unit: 5, Plain: true}), 0.3, -0.4)
	terms, _ := lossAt(gaussian{}.Pooled(s, Setting{Centre: 14, Unit: 5}), 0.3, -0.4, 0)
	closeTo(t, "the plain loss", plain[0], want, 1e-12)
	closeTo(t, "the log-variance's term", terms[1], want, 1e-12)
	measured := gaussian{}.Measures(Scale{}).NLL(Forecast{Mean: 15.5, Variance: 25 * math.Exp(-0.4)}, ratings)
	closeTo(t, "the measure, in the units of the ratings,", measured, want+4*math.Log(5), 1e-12)
}

func TestEachLossIsLeastAtAnItemsOwnFigures(t *testing.T) {
	ratings := []float64{0, 0, 0, 1, 2, 2}
	s, logShares := simulated{ratings: [][]float64{ratings}}, []float64{math.Log(3), 0, math.Log(2)}
	moments := []float64{stat.Mean(ratings, nil), math.Log(stat.PopVariance(ratings, nil)), math.Log(stat.Variance(ratings, nil))}
	for kind, best := range map[string][]float64{
		KindGaussian: moments, KindOrdinal: slices.Concat(moments, logShares),
		KindCategorical: append(logShares, math.Log(6.0/5)), // Σ share² is biased by a factor of (n-1)/n
	} {
		objective, _ := s.pooled(t, kind)
		_, grad := lossAt(objective, best...)
		closeTo(t, kind+": the gradient's length", floats.Norm(grad, 2), 0, 1e-12)
	}
}

func TestTheLossOfVotesIsThatOfVotersWhoDrawAValueForEachItem(t *testing.T) {
	const voters = 200_000
	random := rand.New(rand.NewPCG(1, 2))
	share := float64(seq.Count(deviates(random, voters), func(z float64) bool { return 0.7+math.Exp(0.25)*z > -0.2+math.Exp(-0.5)*random.NormFloat64() })) / voters
	terms, _ := lossAt(voteLoss{[]Pair{{ForA: 2.5, ForB: 1.5}}}, 0.7, 0.5, -0.2, -1)
	closeTo(t, "the loss", terms[0], -2.5*math.Log(share)-1.5*math.Log(1-share), 0.01)
}

func TestAVoteAgainstAHugeLeadHasAFiniteLossWithoutAStep(t *testing.T) {
	inside, slopeInside := Pair{ForB: 1}.NLL(30 - 1e-9)
	beyond, slopeBeyond := Pair{ForB: 1}.NLL(30 + 1e-9)
	closeTo(t, "the loss where the expansion takes over", beyond, inside, 0.002)
	closeTo(t, "its slope", slopeBeyond, slopeInside, 0.002)
	far, _ := Pair{ForB: 1}.NLL(1000)
	closeTo(t, "the loss far out", far, 1000*1000/2, 10)
}

func TestTheGroupsLossIsGeneralisedLeastSquares(t *testing.T) {
	const shared = 0.4
	cells := []calibrate.Cell{{Group: 0, Weight: 4, Residual: 0.5}, {Group: 1, Weight: 1, Residual: -1}, {Group: 3, Weight: 2, Residual: 0.2}}
	out, covariance := []float64{0.1, -0.3, 9, 0.6}, mat.NewDense(3, 3, slices.Repeat([]float64{shared}, 9))
	misses := mat.NewVecDense(3, seq.Map(cells, func(c calibrate.Cell) float64 { return c.Residual - out[c.Group] }))
	for k, c := range cells {
		covariance.Set(k, k, shared+1/c.Weight)
	}
	if err := covariance.Inverse(covariance); err != nil {
		t.Fatal(err)
	}
	terms, _ := lossAt(contrast{calibrate.Residuals{Groups: 4, ItemVariance: shared, Cells: [][]calibrate.Cell{cells}}}, out...)
	closeTo(t, "the loss", terms[0], mat.Inner(misses, covariance, misses)/2, 1e-12)
}

func TestOrdinalMeasures(t *testing.T) {
	m := ordinal{}.Measures(Scale{Levels: []float64{0, 1, 4}})
	f, ratings := Forecast{Shares: []float64{0.5, 0.25, 0.25}}, []float64{0.9, 4, 2.5, 7}
	// The ratings count as 1, 4, 4 and 4. A quarter of the mass moves by 4, and two quarters by 1 and 3.
	closeTo(t, "the earth mover's distance", m.Distance(f, ratings), 2, 1e-12)
	closeTo(t, "the log loss", m.LogLoss(f, ratings), 4*math.Log(4), 1e-12)
}

func TestTheLevelsOfAScale(t *testing.T) {
	for _, c := range []struct {
		ratings, want []float64
		bins          int
	}{
		{[]float64{5, 1, 2, 4}, []float64{1, 2, 3, 4, 5}, 0},
		{[]float64{1, 5}, []float64{1, 5}, 0},
		{[]float64{0, 0.5, 2}, []float64{0, 0.5, 2}, 0},
		{[]float64{0, 50, 100}, []float64{0, 50, 100}, 0},
		{[]float64{0, 13, 90}, []float64{0, 30, 60, 90}, 4},
		{[]float64{3, 3}, nil, 0},
		{floats.Span(make([]float64, MaxLevels+1), 0, 1), nil, 0},
	} {
		s, err := ordinal{}.Scale(simulated{ratings: [][]float64{c.ratings}}, []int{0}, c.bins)
		if !slices.Equal(s.Levels, c.want) || (err == nil) != (c.want != nil) || err == nil && (slices.Min(s.Shares) <= 0 || math.Abs(floats.Sum(s.Shares)-1) > 1e-12) {
			t.Errorf("%v in %d bins: %+v, %v", c.ratings, c.bins, s, err)
		}
	}
}

func TestDiscordCountsThePairsThatDiffer(t *testing.T) {
	closeTo(t, "the discord", Discord([]float64{7, 2, 7, 7, 3}), 7.0/10, 1e-12)
	closeTo(t, "that of equal labels", Discord([]float64{1, 1}), 0, 0)
}

// The nearest distribution with another mean, by Kullback and Leibler, has log ratios that are linear in the level.
func TestATiltStaysInTheExponentialFamily(t *testing.T) {
	h := &Head{Constants: Constants{Kind: KindOrdinal, Levels: []float64{0, 1, 2, 5}, ScoreScale: 1.5, LogVarBounds: [2]float64{-20, 20}}}
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		f := h.Likelihood().Forecast(h, seq.Map(deviates(random, OutLogits+4), func(z float64) float64 { return 2 * z }))
		shift := 2 * random.NormFloat64()
		got := h.Likelihood().Shifted(h, f, shift, make([]float64, 4))
		ratios := seq.Of(4, func(l int) float64 { return math.Log(got.Shares[l] / f.Shares[l]) })
		closeTo(t, "the correlation of the log ratios with the levels", stat.Correlation(h.Levels, ratios, nil), math.Copysign(1, shift), 1e-9)
		closeTo(t, "the total", floats.Sum(got.Shares), 1, 1e-12)
		closeTo(t, "the variance", got.Variance, stat.PopVariance(h.Levels, got.Shares), 1e-8)
		if part := (got.Mean - f.Mean) / shift; part <= 0 || part > 1.2 {
			t.Errorf("a shift of %.3g moves the mean of %.3g by %.3g of it", shift, f.Shares, part)
		}
		if f.Variance > 1 {
			closeTo(t, "the part of a small shift that shows", (h.Likelihood().Shifted(h, f, 1e-4, got.Shares).Mean-f.Mean)/1e-4, 1, 1e-3)
		}
	}
}

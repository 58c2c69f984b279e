package head

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"pluralrm/internal/head/calibrate"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
)

// simulated implements Judgements. An item's j'th rating is by group j.
type simulated struct {
	ratings [][]float64
	pairs   []Pair
	cells   [][]GroupPair
}

func (s simulated) Len() int      { return len(s.ratings) }
func (s simulated) Pairs() []Pair { return s.pairs }

func (s simulated) GroupPairs([]string) [][]GroupPair { return s.cells }

func (s simulated) EachRating(item int, f func(y, weight float64)) {
	for _, y := range slices.Sorted(slices.Values(s.ratings[item])) {
		f(y, 1)
	}
}

func (s simulated) EachCell(_ []string, f func(item, group int, y stats.Moments)) {
	for i, ratings := range s.ratings {
		for g, y := range ratings {
			f(i, g, stats.Moments{N: 1, Mean: y})
		}
	}
}

// pooled returns a likelihood's objective in the ratings' own units, with its scale.
func (s simulated) pooled(t *testing.T, kind string) (Pooled, Scale) {
	t.Helper()
	scale, err := Likelihoods[kind].Scale(s, seq.Indices(s.Len()), 0)
	if err != nil {
		t.Fatal(err)
	}
	return Likelihoods[kind].Pooled(s, Setting{Scale: scale, Unit: 1}), scale
}

// heldOut takes raw for one ensemble's outputs, on items that are each a prompt.
func heldOut(raw [][]float64, examples int) calibrate.Held {
	return calibrate.Held{Raw: raw, Prompts: seq.Indices(len(raw)), Examples: seq.Indices(examples), Ensembles: calibrate.Ensembles{Count: 1, Width: len(raw[0])}}
}

// calibrated returns each item's forecast once a likelihood is calibrated on raw.
func (s simulated) calibrated(t *testing.T, kind string, raw [][]float64) []Forecast {
	t.Helper()
	objective, scale := s.pooled(t, kind)
	blank := Calibration{Constants: Constants{Kind: kind, Levels: scale.Levels, ScoreScale: 1, LogVarBounds: [2]float64{-20, 20}}}
	c := objective.Calibrate(blank, heldOut(raw, objective.Len()), calibrate.Affine{})
	var rows []calibrate.Affine
	for _, o := range c.Likelihood().Outputs(&c.Constants) {
		rows = append(rows, append(c.Blocks[o.Name], make([]calibrate.Affine, o.Rows)...)[:o.Rows]...)
	}
	return seq.Map(over(rows, raw), func(out []float64) Forecast { return c.Likelihood().Forecast(&Head{Constants: c.Constants}, out) })
}

func closeTo(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance) {
		t.Errorf("%s is %.5g, want %.5g", what, got, want)
	}
}

// rootMeanSquare is that of n errors.
func rootMeanSquare(n int, miss func(i int) float64) float64 {
	return floats.Norm(seq.Of(n, miss), 2) / math.Sqrt(float64(n))
}

func deviates(random *rand.Rand, n int) []float64 {
	return seq.Of(n, func(int) float64 { return random.NormFloat64() })
}

// drawLevel returns an index with the given probabilities.
func drawLevel(random *rand.Rand, shares []float64) int {
	level, _ := slices.BinarySearch(floats.CumSum(make([]float64, len(shares)), shares), random.Float64())
	return min(level, len(shares)-1)
}

func TestGaussianCalibrationTellsDisagreementFromTheHeadsError(t *testing.T) {
	const n, doubt = 4000, 0.25
	random := rand.New(rand.NewPCG(1, 2))
	means, logVars := deviates(random, n), seq.Of(n, func(int) float64 { return 0.5 * random.NormFloat64() })
	var s simulated
	var raw [][]float64
	for i, mean := range means {
		truth := mean + math.Sqrt(doubt)*random.NormFloat64()
		s.ratings = append(s.ratings, seq.Map(deviates(random, 4), func(z float64) float64 { return truth + math.Exp(logVars[i]/2)*z }))
		raw = append(raw, []float64{3*mean - 1, 2*logVars[i] - 4, 2*logVars[i] - 4}) // overconfident, as a network is
	}
	f := s.calibrated(t, KindGaussian, raw)
	closeTo(t, "the error of the means", rootMeanSquare(n, func(i int) float64 { return f[i].Mean - means[i] }), 0, 0.04)
	closeTo(t, "the error of log disagreement", rootMeanSquare(n, func(i int) float64 { return math.Log(f[i].Disagreement) - logVars[i] }), 0, 0.06)
	closeTo(t, "the error of the log-variance", rootMeanSquare(n, func(i int) float64 { return math.Log(f[i].Variance / (doubt + math.Exp(logVars[i]))) }), 0, 0.1)
}

func TestCalibrationTurnsNoiseIntoTheConstantBaseline(t *testing.T) {
	const n = 600
	for kind, width := range map[string]int{KindGaussian: 3, KindOrdinal: 6, KindCategorical: 4} {
		random, shares := rand.New(rand.NewPCG(1, 2)), []float64{0.6, 0.1, 0.3}
		s := simulated{ratings: seq.Of(n, func(int) []float64 { return seq.Of(3, func(int) float64 { return float64(drawLevel(random, shares)) }) })}
		forecasts := s.calibrated(t, kind, seq.Of(n, func(int) []float64 { return deviates(random, width) }))
		if kind != KindCategorical {
			closeTo(t, kind+": the error of the means", rootMeanSquare(n, func(i int) float64 { return forecasts[i].Mean - 0.7 }), 0, 0.1)
			closeTo(t, kind+": the error of the variances", rootMeanSquare(n, func(i int) float64 { return forecasts[i].Variance - 0.81 }), 0, 0.05)
		}
		if kind != KindGaussian {
			closeTo(t, kind+": the error of the shares", rootMeanSquare(n, func(i int) float64 { return floats.Distance(forecasts[i].Shares, shares, 2) }), 0, 0.03)
		}
	}
}

func TestCalibrationTempersOverconfidentLogits(t *testing.T) {
	const n = 2000
	for _, kind := range []string{KindOrdinal, KindCategorical} {
		random := rand.New(rand.NewPCG(1, 2))
		var s simulated
		var raw, truth [][]float64
		for range n {
			logits, shares := deviates(random, 3), make([]float64, 3)
			softmax(shares, logits)
			floats.Scale(3, logits)
			if kind == KindOrdinal {
				raw = append(raw, append([]float64{shares[1] + 2*shares[2], 0, 0}, logits...))
			} else {
				raw = append(raw, append(logits, 0))
			}
			s.ratings, truth = append(s.ratings, seq.Of(4, func(int) float64 { return float64(drawLevel(random, shares)) })), append(truth, shares)
		}
		f := s.calibrated(t, kind, raw)
		closeTo(t, kind+": the error of the shares", rootMeanSquare(n, func(i int) float64 { return floats.Distance(f[i].Shares, truth[i], 2) }), 0, 0.04)
		if kind == KindCategorical { // the head knows the true shares, so all of their impurity lies among annotators
			closeTo(t, "the part of the impurity among annotators", math.Sqrt(f[0].Disagreement/f[0].Variance), 1, 0.03)
		}
	}
}

// vote returns a pair's six votes, when its first item leads by so many standard deviations.
func vote(random *rand.Rand, a int, lead float64) Pair {
	forA := float64(seq.Count(deviates(random, 6), func(z float64) bool { return z < lead }))
	return Pair{A: a, B: a + 1, Votes: 6, ForA: forA, ForB: 6 - forA}
}

func TestVotesCalibrateToThurstonesModel(t *testing.T) {
	const n = 3000
	for _, spread := range []float64{0, 1} {
		random := rand.New(rand.NewPCG(1, 2))
		means, signs := deviates(random, n), deviates(random, n)
		truth := seq.Of(n, func(i int) Forecast { return Forecast{Mean: means[i], Variance: math.Exp(spread * signs[i])} })
		s := simulated{pairs: seq.Of(n/2, func(k int) Pair { return vote(random, 2*k, Lead(truth[2*k], truth[2*k+1])) })}
		f := s.calibrated(t, KindComparisons, seq.Of(n, func(i int) []float64 { return []float64{5*means[i] + 7, signs[i] - 2} }))
		closeTo(t, "the error of the means", rootMeanSquare(n, func(i int) float64 { return f[i].Mean - means[i] }), 0, 0.08)
		closeTo(t, "the error of the log-variances", rootMeanSquare(n, func(i int) float64 { return math.Log(f[i].Variance / truth[i].Variance) }), 0, 0.3*spread)
	}
}

func TestGroupsGetTheirOffsetsAndOnlyRealShifts(t *testing.T) {
	const n = 2000
	groups, offsets := Groups{Names: []string{"a", "b"}, Sizes: []float64{n, n}}, []float64{0.3, -0.3}
	for _, strength := range []float64{0, 0.5} {
		random := rand.New(rand.NewPCG(1, 2))
		sides, shared := deviates(random, n), deviates(random, n)
		want := func(i, g int) float64 { return offsets[g] + float64(1-2*g)*strength*sides[i] }
		s := simulated{ratings: seq.Of(n, func(i int) []float64 {
			return seq.Of(2, func(g int) float64 { return shared[i] + want(i, g) + random.NormFloat64() })
		})}
		departures := Likelihoods[KindGaussian].Departures(s, groups, slices.Repeat([]Forecast{{Variance: 2, Disagreement: 1}}, n), 1)
		raw, found := seq.Map(sides, func(v float64) []float64 { return []float64{2 * v, -2 * v} }), departures.Offsets(seq.Indices(n))
		departures.Subtract(found)
		for g, shift := range departures.Calibrate(heldOut(raw, n), found, calibrate.Affine{}) {
			got := shift.Over(raw)
			closeTo(t, "the error of a group's shift", rootMeanSquare(n, func(i int) float64 { return got[i] - want(i, g) }), 0, 0.06)
		}
	}
}

func TestGroupsOfVotersGetOnlyRealShifts(t *testing.T) {
	const n = 2000
	for _, strength := range []float64{0, 0.5} {
		random := rand.New(rand.NewPCG(1, 2))
		sides := deviates(random, n)
		var s simulated
		for a := 0; a < n; a += 2 {
			lead := strength * (sides[a] - sides[a+1]) / math.Sqrt2
			s.pairs, s.cells = append(s.pairs, Pair{A: a, B: a + 1}), append(s.cells, []GroupPair{{vote(random, a, lead), 0}, {vote(random, a, -lead), 1}})
		}
		departures := Likelihoods[KindComparisons].Departures(s, Groups{Sizes: []float64{1, 1}}, slices.Repeat([]Forecast{{Variance: 1}}, n), 1)
		raw := seq.Map(sides, func(v float64) []float64 { return []float64{3*v + 1, v} }) // what both outputs share is no group's
		got := departures.Calibrate(heldOut(raw, n/2), nil, calibrate.Affine{})[1].Over(raw)
		closeTo(t, "the error of a group's shift", rootMeanSquare(n, func(i int) float64 { return got[i] + strength*sides[i] }), 0, 0.1*strength)
	}
}

func TestAnAxisIsKeptOnlyIfItsOutputPredictsIt(t *testing.T) {
	const n = 500
	random := rand.New(rand.NewPCG(1, 2))
	raw := seq.Of(n, func(int) []float64 { return deviates(random, 2) })
	objective := AxisTargets{Axes: 2, Weights: slices.Repeat([]float64{1}, 2*n)}
	for _, row := range raw {
		objective.Targets = append(objective.Targets, 4+0.5*row[0]+0.3*random.NormFloat64(), random.NormFloat64())
	}
	axis, shown := objective.Calibrate(0, heldOut(raw, n))
	if _, noise := objective.Calibrate(1, heldOut(raw, n)); !shown || noise {
		t.Fatalf("the true axis is kept: %v, and the noise: %v", shown, noise)
	}
	closeTo(t, "the slope", axis.Terms[0].Slope, 0.5, 0.04)
	closeTo(t, "the mean", stat.Mean(axis.Over(raw), nil), 0, 1e-9)
}

package head

import (
	"math"
	"math/rand/v2"
	"testing"

	"pluralrm/internal/head/calibrate"
	"pluralrm/internal/stats"
)

func TestGradientsMatchFiniteDifferences(t *testing.T) {
	target := Target{Moments: stats.Moments{N: 5, Mean: 0.4, Squares: 3}, Spread: 0.75, Freedom: 4}
	setting := Setting{Floor: 1, FloorWeight: 0.3, Scale: Scale{Levels: []float64{1, 2, 3}}}
	gaussian := &gaussianLoss{setting, []Target{target, {Moments: stats.Moments{N: 1, Mean: -1}}}}
	plain := new(*gaussian)
	plain.Plain = true
	cell := func(group int, weight, residual float64) calibrate.Cell {
		return calibrate.Cell{Group: group, Weight: weight, Residual: residual}
	}
	counts := levelCounts{make([]float64, 3), []float32{2, 0, 3, 1, 0, 0}}
	for name, likelihood := range map[string]Objective{
		"reference":   plain,
		"gaussian":    gaussian,
		"ordinal":     ordinalLoss{gaussian, counts},
		"categorical": &classLoss{setting.Scale, counts, []float64{5, 1}, []float64{0.6, 0}, []float64{4, 0}},
		"attributes":  Join([]Pooled{gaussian, ordinalLoss{gaussian, counts}}),
		"comparisons": voteLoss{[]Pair{{ForA: 3.5, ForB: 1.5, Ties: 1}, {ForB: 2}}},
		"groups' votes": voteContrast{
			voteLoss: voteLoss{make([]Pair, 1)}, Sizes: make([]float64, 3), Pooled: []Forecast{{Mean: 0.3, Variance: 1.5}, {Mean: -1, Variance: 4}},
			Cells: [][]GroupPair{{{Pair{B: 1, ForA: 2.5, ForB: 0.5}, 0}, {Pair{B: 1, ForB: 4}, 2}}},
		},
		"places":        AxisTargets{Axes: 2, Targets: []float64{1, -2}, Weights: []float64{0.3, 0.8}},
		"pairs' places": AxisTargets{Axes: 2, Pairs: make([]Pair, 1), Targets: []float64{1, -2}, Weights: []float64{0.3, 0.8}},
		"groups":        contrast{calibrate.Residuals{Groups: 3, ItemVariance: 0.4, Cells: [][]calibrate.Cell{{cell(0, 4, 0.5), cell(2, 1, -1)}, {cell(1, 2, 0.3)}}}},
	} {
		t.Run(name, func(t *testing.T) {
			layout, random := likelihood.Layout(), rand.New(rand.NewPCG(1, 2))
			width := layout.Rows * layout.Outputs()
			for trial := range 200 {
				example, out := trial%likelihood.Len(), make([]float64, width)
				for k := range out { // the later trials reach past the bound on log-variances
					out[k] = random.NormFloat64() * float64(1+trial/50)
				}
				at := func(k int, step float64) (term float64, grad []float64) {
					moved, terms := append([]float64(nil), out...), make([]float64, layout.Terms())
					moved[k] += step
					grad = make([]float64, width)
					likelihood.Loss(example, moved, grad, terms, Per{Rating: 0.2, Example: 0.7})
					return terms[layout.Term[k%layout.Outputs()]], grad
				}
				for k := range out {
					const step = 1e-6
					value, grad := at(k, 0)
					up, _ := at(k, step)
					down, _ := at(k, -step)
					if want := (up - down) / (2 * step); !(math.Abs(grad[k]-want) < 1e-5*(1+math.Abs(want))+1e-8*math.Abs(value)) {
						t.Fatalf("output %d at %v: gradient %v, finite differences give %v", k, out, grad[k], want)
					}
				}
			}
		})
	}
}

func TestPolarization(t *testing.T) {
	five := []float64{1, 2, 3, 4, 5}
	for _, c := range []struct {
		shares []float64
		want   float64
	}{
		{[]float64{0.5, 0, 0, 0, 0.5}, 1},
		{[]float64{0, 0.5, 0, 0.5, 0}, 0.5},
		{[]float64{0.2, 0.2, 0.2, 0.2, 0.2}, 0},
		{[]float64{0.1, 0.2, 0.4, 0.2, 0.1}, 0},
		{[]float64{0.9, 0, 0, 0, 0.1}, 0.2},
	} {
		if got := Polarization(c.shares, five); math.Abs(got-c.want) > 1e-12 {
			t.Errorf("%v: %v, want %v", c.shares, got, c.want)
		}
	}
	if got := Polarization([]float64{0.5, 0.5}, []float64{0, 1}); !math.IsNaN(got) {
		t.Errorf("two levels: %v, want NaN", got)
	}
}

func TestPairSplitIgnoresTies(t *testing.T) {
	if (Pair{ForA: 3, ForB: 1, Ties: 2}).Split() || !(Pair{ForA: 2, ForB: 2, Ties: 2}).Split() {
		t.Error("a pair is split when each side got a vote that is no tie")
	}
}

func TestAGroupsSharesMoveByItsShiftAndNoFurther(t *testing.T) {
	h := &Head{Constants: Constants{Kind: KindOrdinal, Levels: []float64{1, 2, 3, 4, 5}, ScoreScale: 1, LogVarBounds: [2]float64{-20, 20}}}
	for _, shares := range [][]float64{{0.001, 0.003, 0.006, 0.079, 0.911}, {0.1, 0.2, 0.4, 0.2, 0.1}} {
		f := Forecast{Shares: shares}
		f.Mean, f.Variance = h.levelMoments(shares)
		for _, shift := range []float64{0, -0.5, -1, -1.5} {
			if mean, _ := h.levelMoments(h.GroupShares(f, shift)); math.Abs(mean-f.Mean-shift) > -0.25*shift+1e-12 {
				t.Errorf("a shift of %v moves the mean of %v by %v", shift, shares, mean-f.Mean)
			}
		}
	}
}

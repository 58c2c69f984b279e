package train

import (
	"encoding/json"
	"math"
	"slices"
	"testing"
)

func TestAFlatCurveEndsAStageSoonerThanAJumpyOne(t *testing.T) {
	rising := func(epoch float64) float64 { return math.Abs(epoch-3) / 100 }
	for name, c := range map[string]struct {
		loss      func(epoch float64) float64
		steps     int
		searching bool
		want      int
	}{
		"rising after epoch 3":   {rising, 100, false, 5},
		"in short epochs":        {rising, 40, false, 8},
		"in very short epochs":   {rising, 5, false, 11},
		"with nothing found yet": {rising, 100, true, 11},
		"jumping about":          {func(e float64) float64 { return rising(e) + 0.015*math.Mod(e+1, 2) }, 100, false, 11},
		"still falling":          {func(e float64) float64 { return -e / 1000 }, 100, false, 40},
	} {
		e := newEarlyStopping(stoppingRule{epochs: 40, steps: c.steps, early: true, attributes: 1}, 1)
		if got := stopsAt(&e, c.searching, func(epoch float64) []float64 { return []float64{c.loss(epoch)} }); got != c.want {
			t.Errorf("%s: %d epochs, want %d", name, got, c.want)
		}
	}
}

func TestAttributesStopByTheirAverageUnlessOneStillGains(t *testing.T) {
	rising := func(epoch, phase float64) float64 { return math.Abs(epoch-3)/100 + 0.015*math.Mod(epoch+phase, 2) }
	for want, last := range map[int]func(epoch float64) float64{
		6:  func(e float64) float64 { return math.Abs(e-4) / 100 },
		40: func(e float64) float64 { return -e / 200 },
	} {
		e := newEarlyStopping(stoppingRule{epochs: 40, steps: 100, early: true, attributes: 3}, 3)
		// In every epoch one of the first two falls.
		if got := stopsAt(&e, false, func(epoch float64) []float64 { return []float64{rising(epoch, 0), rising(epoch, 1), last(epoch)} }); got != want {
			t.Errorf("%d epochs, want %d", got, want)
		}
	}
}

func TestEachTermKeepsItsOwnBestEpoch(t *testing.T) {
	terms := func(epoch float64) []float64 {
		return []float64{math.Abs(epoch - 3), math.Abs(epoch-9) / 10, math.NaN()}
	}
	for name, c := range map[string]struct {
		rule stoppingRule
		want []int
	}{
		"one attribute":                    {stoppingRule{epochs: 20, steps: 1, early: true, attributes: 1}, []int{3, 9, 0}},
		"several, which pass over epoch 9": {stoppingRule{epochs: 20, steps: 1, early: true, attributes: 2}, []int{3, 8, 0}},
		"without early stopping, the last": {stoppingRule{epochs: 20, steps: 1, attributes: 1}, []int{20, 20, 20}},
	} {
		e := newEarlyStopping(c.rule, 3)
		if stopsAt(&e, false, terms); !slices.Equal(e.BestEpoch, c.want) {
			t.Errorf("%s: the best epochs are %v, want %v", name, e.BestEpoch, c.want)
		}
		if _, err := json.Marshal(e); err != nil {
			t.Errorf("%s: a state file cannot hold it: %v", name, err)
		}
	}
}

// stopsAt returns the epoch after which training on a curve ends.
func stopsAt(e *earlyStopping, searching bool, terms func(epoch float64) []float64) (done int) {
	for ; done < e.lastEpoch(done); done++ {
		e.observe(done+1, terms(float64(done+1)), func() bool { return searching })
	}
	return done
}

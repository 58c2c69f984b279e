package train

import (
	"context"
	"math"
	"path/filepath"
	"slices"
	"testing"

	"pluralrm/bench/simulate"
	"pluralrm/internal/head"
	"pluralrm/model"
)

func TestACalmCurveEndsAStageSoonerThanAJumpyOne(t *testing.T) {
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
		tr := trainer{plan: plan{preset: presets[presetDefault], recipe: model.Recipe{Epochs: 40, BatchSize: 1, Holdout: holdFolds}}}
		s := &stage{length: c.steps, best: make([]weights, 1), position: position{BestLoss: []float64{math.MaxFloat64}, BestEpoch: []int{0}}}
		for ; s.Epoch < tr.lastEpoch(s); s.Epoch++ {
			terms := []float64{c.loss(float64(s.Epoch + 1))}
			s.follow(terms, func() bool { return c.searching })
			s.keep(weights{}, s.Epoch+1, terms)
		}
		if s.Epoch != c.want {
			t.Errorf("%s: %d epochs, want %d", name, s.Epoch, c.want)
		}
	}
}

func TestAttributesStopByTheirAverageUnlessOneStillGains(t *testing.T) {
	rising := func(epoch, phase float64) float64 { return math.Abs(epoch-3)/100 + 0.015*math.Mod(epoch+phase, 2) }
	for want, last := range map[int]func(epoch float64) float64{
		6:  func(e float64) float64 { return math.Abs(e-4) / 100 },
		40: func(e float64) float64 { return -e / 200 },
	} {
		tr := trainer{plan: plan{preset: presets[presetDefault], recipe: model.Recipe{Epochs: 40, BatchSize: 1, Holdout: holdFolds}}}
		s := &stage{length: 100, best: make([]weights, 3), joint: &head.Joint{Parts: make([]head.Pooled, 3)}}
		s.BestLoss, s.BestEpoch = slices.Repeat([]float64{math.MaxFloat64}, 3), make([]int, 3)
		for ; s.Epoch < tr.lastEpoch(s); s.Epoch++ {
			e := float64(s.Epoch + 1)
			terms := []float64{rising(e, 0), rising(e, 1), last(e)} // in every epoch one of the first two falls
			s.follow(terms, func() bool { return false })
			s.keep(weights{}, s.Epoch+1, terms)
		}
		if s.Epoch != want {
			t.Errorf("%d epochs, want %d", s.Epoch, want)
		}
	}
}

func TestAResumedRunStopsWhereAnUnbrokenOneDoes(t *testing.T) {
	set := sure(simulate.Causes(simulate.Config{Items: 600, Dim: 8, Ratings: 6}).Set())
	opts := Options{BatchSize: 4, NoGroups: true, NoAnnotators: true}
	want := sure(Fit(t.Context(), set, opts))
	opts.StateFile, opts.Resume = filepath.Join(t.TempDir(), "state"), true
	var got *model.Model
	stops := 0
	for ; got == nil && stops < 100; stops++ {
		ctx, cancel := context.WithCancel(t.Context())
		steps := 0
		opts.Progress = func(p Progress) {
			if steps += 1 - int(p.Done); steps > 400 {
				cancel()
			}
		}
		got, _ = Fit(ctx, set, opts)
		cancel()
	}
	if stops < 3 || got == nil || got.Checksum() != want.Checksum() {
		t.Errorf("after %d stops the model differs from an unbroken run's", stops)
	}
}

package train_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"pluralrm/bench/simulate"
	"pluralrm/internal/kernel"
	"pluralrm/model"
	"pluralrm/train"
)

// interrupted runs until so many steps or epochs have been reported anew. It
// returns nil unless the run ended first.
func interrupted(t *testing.T, p simulate.Panel, opts train.Options, after int) *model.Model {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	opts.Progress = func(p train.Progress) {
		if p.Done < 1 {
			after--
		}
		if after <= 0 {
			cancel()
		}
	}
	m, err := train.Fit(ctx, must(p.Set()), opts)
	if err != nil && !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	return m
}

func TestResumingGivesTheSameBytes(t *testing.T) {
	camp, _ := simulate.People(simulate.Config{Items: 240, Ratings: 12, Dim: 8}, simulate.Crowd{People: 12, Camp: 0.3})
	for name, c := range map[string]struct {
		panel simulate.Panel
		opts  train.Options
	}{
		"groups":      {small(), brief},
		"annotators":  {camp, train.Options{Epochs: 3}},
		"reference":   {small(), train.Options{Preset: "reference", Hidden: 24, Epochs: 4}},
		"ordinal":     {simulate.Camps(simulate.Config{Items: 200}), train.Options{Epochs: 4, Likelihood: "ordinal"}},
		"comparisons": {simulate.Pairs(simulate.Config{Items: 120}, 0.1), brief},
		"init-from":   {small(), train.Options{Epochs: 4, InitFrom: fit(t, small(), brief)}},
		"bf16":        {small(), train.Options{Epochs: 3, NoGroups: true, Precision: "bf16"}},
	} {
		for _, tier := range kernel.Tiers() {
			t.Run(name+"/"+tier, func(t *testing.T) {
				defer kernel.UseTier(tier)()
				want, opts := fit(t, c.panel, c.opts), c.opts
				opts.StateFile, opts.Resume = filepath.Join(t.TempDir(), "state"), true
				var got *model.Model
				stops := -1
				for ; got == nil && stops < 50; stops++ {
					got = interrupted(t, c.panel, opts, 5)
				}
				if stops < 2 || got == nil || got.Checksum() != want.Checksum() {
					t.Errorf("after %d stops the model differs from an unbroken run's", stops)
				}
			})
		}
	}
}

// A killed process saves nothing at its end: what is left is whatever file stood at that moment.
func TestResumingFromAnyPeriodicSave(t *testing.T) {
	p, state := small(), filepath.Join(t.TempDir(), "state")
	var left [][]byte
	want := fit(t, p, train.Options{Epochs: 2, StateFile: state, SaveEvery: time.Nanosecond, Progress: func(train.Progress) {
		left = append(left, must(os.ReadFile(state)))
	}})
	for i := 0; i < len(left); i += 3 {
		if err := os.WriteFile(state, left[i], 0o600); err != nil {
			t.Fatal(err)
		}
		if fit(t, p, train.Options{Epochs: 2, StateFile: state, Resume: true}).Checksum() != want.Checksum() {
			t.Errorf("the save of step %d resumes to another model", i)
		}
	}
}

func TestResumingRefusesAnotherRun(t *testing.T) {
	opts := train.Options{Epochs: 4, StateFile: filepath.Join(t.TempDir(), "state"), Resume: true}
	interrupted(t, small(), opts, 3)
	_, err := train.Fit(t.Context(), must(rescored(small(), func(_ int, y float64) float64 { return y + 1 }).Set()), opts)
	refused(t, err, "differs in the data")
	opts.Seed = 1
	_, err = train.Fit(t.Context(), must(small().Set()), opts)
	refused(t, err, "differs in --seed")
}

func TestInitFromKeepsWhatWasLearnedAndRecalibrates(t *testing.T) {
	old, rest := cut(simulate.Causes(simulate.Config{Items: 1400}), 800)
	fresh, unseen := cut(rescored(rest, func(_ int, y float64) float64 { return 2*y + 10 }), 200)
	opts := train.Options{Epochs: 1, NoGroups: true}
	alone := measure(t, fit(t, fresh, opts), unseen)
	opts.InitFrom = fit(t, old, train.Options{NoGroups: true})
	m := fit(t, fresh, opts)
	q := measure(t, m, unseen)
	atLeast(t, "the gain over starting afresh", alone.NLL.Value-q.NLL.Value, 0.1)
	within(t, "predicted over observed variance", q.VarianceRatio.Value, 0.8, 1.25)
	within(t, "the ratio of thresholds", m.Card().Thresholds.Contested/opts.InitFrom.Card().Thresholds.Contested, 1.5, 2.5)
}

package train

import (
	"context"
	"errors"
	"math"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"pluralrm/bench/simulate"
	"pluralrm/data"
	"pluralrm/internal/head"
	"pluralrm/internal/kernel"
	"pluralrm/model"
)

func sure[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func stepsPanel() simulate.Panel {
	return simulate.Causes(simulate.Config{Items: 240, Dim: 20, Ratings: 8})
}

// begun returns the first task of a run, and the run's split.
func begun(t *testing.T, set *data.Set, opts Options) (task, split) {
	p := sure(newPlan(t.Context(), set, opts))
	in, s, err := prepare(t.Context(), p, kernel.NewTeam(1))
	if err != nil {
		t.Fatal(err)
	}
	return sure(newTasks(p, in, s, sure(openJournal(p))))[0], s
}

// drafted returns a task with its calibrated pooled head.
func drafted(t *testing.T, opts Options) (task, draft) {
	own, s := begun(t, sure(stepsPanel().Set()), opts)
	return own, sure(own.calibratePooled(t.Context(), sure(trainPooled(t.Context(), []task{own}, s))[0]))
}

func TestPlanLaysOptionsOverThePreset(t *testing.T) {
	set := sure(stepsPanel().Set())
	p := sure(newPlan(t.Context(), set, Options{Preset: presetReference, Hidden: 7}))
	if r := p.recipe; r.Hidden != 7 || r.Epochs != 30 || r.Holdout != holdNone || len(p.attributes[0].groups.Names) > 0 {
		t.Errorf("the reference recipe is %+v, with the groups %v", r, p.attributes[0].groups.Names)
	}
	if p = sure(newPlan(t.Context(), set, Options{})); !slices.Equal(p.attributes[0].groups.Names, set.Groups()) || p.recipe.Holdout != holdFolds {
		t.Errorf("the default recipe is %+v, with the groups %v", p.recipe, p.attributes[0].groups.Names)
	}
	if _, err := newPlan(t.Context(), set, Options{Likelihood: "poisson"}); !errors.Is(err, model.ErrBadInput) {
		t.Errorf("an unknown likelihood gives %v", err)
	}
}

func TestPrepareLeavesOutliersOutUnlessRaw(t *testing.T) {
	panel := stepsPanel()
	panel.Items[3].Embedding[0] = 1e9
	for preset, left := range map[string][]int{presetDefault: {3}, presetReference: nil} {
		own, _ := begun(t, sure(panel.Set()), Options{Preset: preset})
		in := own.inputs
		if !slices.Equal(marked(in.outliers), left) || in.training.usable[3] != (left == nil) || in.standard.Scale[0] > 100 {
			t.Errorf("%s leaves out %v, and scales the first input by %v", preset, marked(in.outliers), in.standard.Scale[0])
		}
	}
}

func TestSplitKeepsAPromptInOneFold(t *testing.T) {
	set := sure(stepsPanel().Set())
	_, s := begun(t, set, Options{})
	folds := map[data.ID]int8{}
	for i, fold := range s.train.fold {
		if earlier, ok := folds[set.PromptID(i)]; ok && earlier != fold {
			t.Fatalf("prompt %s is in folds %d and %d", set.PromptID(i), earlier, fold)
		}
		folds[set.PromptID(i)] = fold
	}
	if !slices.Equal(s.held.fold, s.train.fold) || slices.Min(s.held.fold) != 0 || slices.Max(s.held.fold) != 4 {
		t.Errorf("the held-out items are in the folds %v", s.held.fold)
	}
}

func TestHalfOfTheJointUnitsServeTheMeansAlone(t *testing.T) {
	set := sure(stepsPanel().Set())
	p := sure(newPlan(t.Context(), sure(set.WithAttributes([]string{"a", "b"}, []*data.Set{set, set})), Options{NoGroups: true, NoAnnotators: true, Epochs: 2}))
	j := sure(openJournal(p))
	sure(fit(t.Context(), p, j))
	heads := j.stages[0].best[0].heads
	for o := range heads.Out {
		for unit, weight := range heads.Row(o) {
			if cut := o%3 != head.OutMean && unit < heads.In/2; cut != (weight == 0) {
				t.Fatalf("output %d has the weight %v on unit %d of %d", o, weight, unit, heads.In)
			}
		}
	}
}

func TestMergingGivesTheCalibratedReadouts(t *testing.T) {
	tr, d := drafted(t, Options{Epochs: 20})
	want := d.Blocks[head.MeanBlock][0].Over(d.raw)
	if slices.Min(want) == slices.Max(want) {
		t.Fatal("the calibrated mean is a constant")
	}
	for i, p := range sure(model.New(model.Card{}, "", tr.merge(d)).PredictAll(t.Context(), tr.split.held.set, tr.split.held.fold)) {
		if z := (p.Mean - tr.setting.Centre) / tr.setting.Unit; !(math.Abs(z-want[i]) < 1e-4) {
			t.Fatalf("item %d has the standardised mean %v, but its readouts give %v", i, z, want[i])
		}
	}
}

func TestFittingGroupsLeavesItsArgumentAsItWas(t *testing.T) {
	tr, d := drafted(t, Options{Epochs: 4})
	before := tr.merge(d)
	if grouped := sure(tr.fitGroups(t.Context(), d)); len(grouped.Blocks[head.GroupBlock]) != len(tr.set.Groups()) {
		t.Errorf("there are %d group heads", len(grouped.Blocks[head.GroupBlock]))
	}
	if !reflect.DeepEqual(before, tr.merge(d)) {
		t.Error("the pooled draft changed")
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

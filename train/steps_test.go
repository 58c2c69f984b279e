package train

import (
	"errors"
	"math"
	"reflect"
	"slices"
	"testing"

	"pluralrm/bench/simulate"
	"pluralrm/data"
	"pluralrm/data/overlap"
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

// begun returns what the steps of training start from.
func begun(t *testing.T, set *data.Set, opts Options) (trainer, split) {
	p := sure(newPlan(set, opts))
	in := sure(prepare(t.Context(), p, kernel.NewTeam(1)))
	return trainer{plan: p, inputs: in, journal: sure(openJournal(p))}, sure(sure(deal(p.recipe, in.training, nil)).withHeld(p.recipe, in.validation))
}

func TestPlanLaysOptionsOverThePreset(t *testing.T) {
	set := sure(stepsPanel().Set())
	p := sure(newPlan(set, Options{Preset: presetReference, Hidden: 7}))
	if r := p.recipe; r.Hidden != 7 || r.Epochs != 30 || r.Holdout != holdNone || len(p.groups.Names) > 0 {
		t.Errorf("the reference recipe is %+v, with the groups %v", r, p.groups.Names)
	}
	if p = sure(newPlan(set, Options{})); !slices.Equal(p.groups.Names, set.Groups()) || p.recipe.Holdout != holdFolds {
		t.Errorf("the default recipe is %+v, with the groups %v", p.recipe, p.groups.Names)
	}
	if _, err := newPlan(set, Options{Likelihood: "poisson"}); !errors.Is(err, model.ErrBadInput) {
		t.Errorf("an unknown likelihood gives %v", err)
	}
}

func TestPrepareLeavesOutliersOutUnlessRaw(t *testing.T) {
	panel := stepsPanel()
	panel.Items[3].Embedding[0] = 1e9
	for preset, left := range map[string][]int{presetDefault: {3}, presetReference: nil} {
		in, _ := begun(t, sure(panel.Set()), Options{Preset: preset})
		if !slices.Equal(marked(in.outliers), left) || in.training.usable[3] != (left == nil) || in.blank.Scale[0] > 100 {
			t.Errorf("%s leaves out %v, and scales the first input by %v", preset, marked(in.outliers), in.blank.Scale[0])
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
	p := sure(planAttributes(sure(set.WithAttributes([]string{"a", "b"}, []*data.Set{set, set})), Options{NoGroups: true, NoAnnotators: true, Epochs: 2}))
	_, p.sketches, _ = overlap.JoinCopies(t.Context(), set)
	j := sure(openJournal(p))
	sure(fitAttributes(t.Context(), p, j))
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
	tr, s := begun(t, sure(stepsPanel().Set()), Options{Epochs: 20})
	all := sure(tr.fitMembers(t.Context(), s))
	d := draft{members: all, Calibration: tr.calibratePooled(s, all)}
	want := d.Blocks[head.MeanBlock][0].Over(d.raw)
	if slices.Min(want) == slices.Max(want) {
		t.Fatal("the calibrated mean is a constant")
	}
	for i, p := range sure(merge(tr.inputs, d).predictAll(t.Context(), s.held)) {
		if z := (p.Mean - tr.setting.Centre) / tr.setting.Unit; !(math.Abs(z-want[i]) < 1e-4) {
			t.Fatalf("item %d has the standardised mean %v, but its readouts give %v", i, z, want[i])
		}
	}
}

func TestFittingGroupsLeavesItsArgumentAsItWas(t *testing.T) {
	tr, s := begun(t, sure(stepsPanel().Set()), Options{Epochs: 4})
	all := sure(tr.fitMembers(t.Context(), s))
	d := draft{members: all, Calibration: tr.calibratePooled(s, all)}
	before := model.PartsOf(merge(tr.inputs, d).whole()).Head
	if grouped := sure(tr.fitGroups(t.Context(), s, d)); len(grouped.Blocks[head.GroupBlock]) != len(tr.set.Groups()) {
		t.Errorf("there are %d group heads", len(grouped.Blocks[head.GroupBlock]))
	}
	if !reflect.DeepEqual(before, model.PartsOf(merge(tr.inputs, d).whole()).Head) {
		t.Error("the pooled draft changed")
	}
}

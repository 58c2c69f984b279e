package train

import (
	"cmp"
	"context"
	"slices"

	"pluralrm/internal/fault"
	"pluralrm/internal/head"
	"pluralrm/internal/head/calibrate"
	"pluralrm/internal/seq"
	"pluralrm/model"
)

// A pooledPart is one attribute's share of a trained network: the outputs of its pooled head.
type pooledPart struct {
	// recipe has the ensembles as they were trained.
	recipe    model.Recipe
	ensembles []ensemble
	// restart has the network's whole output layers, for the first attribute that shares it.
	restart head.Linear
}

// trainPooled trains the attributes' pooled heads, in networks that serve a few each.
// One network for all would have to widen with their number, and each would pay for that.
func trainPooled(ctx context.Context, tasks []task, s split) (parts []pooledPart, err error) {
	n := len(tasks)
	networks := 1 + (n-1)/cmp.Or(tasks[0].plan.recipe.Together, n)
	for k := range networks {
		some := tasks[k*n/networks : (k+1)*n/networks]
		t := some[0].trainer
		if k == 0 {
			t.scope = ""
		}
		own, err := trainNetwork(ctx, t, some, s)
		if err != nil {
			return nil, err
		}
		parts = append(parts, own...)
	}
	return parts, nil
}

// trainNetwork trains each ensemble of one network, and divides its outputs among the tasks.
func trainNetwork(ctx context.Context, t trainer, tasks []task, s split) ([]pooledPart, error) {
	objectives := func(from side) []head.Pooled {
		return seq.Map(tasks, func(t task) head.Pooled { return t.plan.likelihood.Pooled(t.judgements(t.of(from.set)), t.setting) })
	}
	each := objectives(s.train)
	objective := head.Join(each)
	train, held := s.examples(objective, head.Join(objectives(s.held)))
	if len(train.list) == 0 || len(held.list) == 0 {
		return nil, fault.Badf("there are too few votes to hold any out: give more, or --val-share 0")
	}
	if err := checkStart(tasks, train.Layout().Outputs()); err != nil {
		return nil, err
	}
	parts, recipe := make([]pooledPart, len(tasks)), t.recipe
	recipe.Ensembles = tasks[0].plan.expected(min(t.epochLength, len(train.list)))
	newStage := func(k int) *stage {
		stage := t.newStage(stagePooled, k, k, recipe.Ensembles[k], train, held)
		if from := tasks[0].from; from != nil {
			units, rows := stage.start.trunk.Out, stage.start.heads.Out
			stage.start = weights{t.feed.unfold(from.Rows(k*units, (k+1)*units)), from.Restart.Rows(k*rows, (k+1)*rows)}
		} else {
			for m := range recipe.FoldModels {
				objective.Start(stage.start.foldModel(m).heads)
			}
		}
		return stage
	}
	stages := seq.Of(len(recipe.Ensembles), newStage)
	for k := range stages {
		if stages[k].strength != recipe.Ensembles[k] { // its head start was in vain
			stages[k] = newStage(k)
		}
		whole, err := t.run(ctx, stages[k:])
		if err != nil {
			return nil, err
		}
		if k == 0 {
			recipe.Ensembles = tasks[0].plan.reconsider(stages[0])
		}
		parts[0].restart = head.Stack(parts[0].restart, whole.readouts[0].heads)
		first := 0
		for j, own := range each {
			last := first + own.Layout().Outputs()
			parts[j].recipe, parts[j].ensembles, first = recipe, append(parts[j].ensembles, whole.part(first, last, tasks[j].heldRows)), last
		}
	}
	return parts, nil
}

// checkStart checks that the head to start from, if any, has the weights of such a network.
func checkStart(tasks []task, outputs int) error {
	for _, t := range tasks {
		if t.from != nil && !slices.Equal(t.from.Levels, t.setting.Levels) {
			return t.blame(fault.Badf("--init-from: that model has the levels %v, but the ratings have %v", t.from.Levels, t.setting.Levels))
		}
	}
	from, r := tasks[0].from, tasks[0].plan.recipe
	switch foldModels := len(r.Ensembles) * r.FoldModels; {
	case from == nil:
	case from.Restart.Out == 0:
		return fault.Badf("--init-from: that model has several attributes and is from an earlier release, which kept no weights to start from: train anew")
	case foldModels*r.Hidden < 1 || from.Width() < foldModels*r.Hidden || from.Restart.Out < foldModels*outputs || from.Restart.In != r.Hidden:
		return fault.Badf("--init-from: that model's fold models do not fit its recipe")
	}
	return nil
}

// part returns some of an ensemble's outputs, on some of its held-out items.
func (t ensemble) part(lo, hi int, items []int) ensemble {
	t.readouts = seq.Map(t.readouts[lo:hi], func(r readout) readout {
		if r.values != nil {
			r.values = seq.Pick(r.values, items)
		}
		return r
	})
	return t
}

// calibratePooled begins a draft, whose blocks are the pooled head's as functions of the readouts.
func (t task) calibratePooled(ctx context.Context, part pooledPart) (draft, error) {
	p := t.plan
	onHeld := p.likelihood.Pooled(t.judgements(t.split.held.set), t.setting)
	d := draft{Calibration: head.Calibration{Constants: t.constants}, recipe: part.recipe, restart: part.restart}
	d, held, err := d.withEnsembles(t.split, t.split.heldExamples(onHeld), part.ensembles...)
	if err != nil {
		return d, err
	}
	d.pooled = len(d.readouts)
	d.means = seq.Of(held.Ensembles.Count, func(k int) readout { return d.readouts[held.Ensembles.Index(k, head.OutMean)] })
	if !p.preset.refined {
		d.Calibration = d.With(head.MeanBlock, calibrate.Pick(head.OutMean)).With(head.LogVarBlock, calibrate.Pick(head.OutLogVar))
		return d, nil
	}
	squares := calibrate.Ensembles{First: len(d.readouts), Count: held.Ensembles.Count, Width: 1}
	if !p.votes() && !p.nominal() {
		if d, err = t.withSquares(ctx, d); err != nil {
			return d, err
		}
	}
	held.Raw = d.raw
	d.Calibration = onHeld.Calibrate(d.Calibration, held, calibrate.Average(squares.Pick(0)))
	return d, nil
}

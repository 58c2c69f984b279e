package train

import (
	"context"
	"math"
	"slices"

	"pluralrm/internal/fault"
	"pluralrm/internal/head"
	"pluralrm/internal/head/calibrate"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// members are the networks trained so far, and what they say of the held-out items.
type members struct {
	// recipe has the towers as they were trained. The pooled head's stages come first.
	recipe   model.Recipe
	stages   []*stage
	readouts []readout
	raw      [][]float64 // each held-out item's value of each readout
}

// A draft is a head whose members have yet to be merged.
type draft struct {
	members
	head.Calibration
	// ratedAxes counts the axes of viewpoint that the judgements bore out.
	ratedAxes int
}

// A snapshot names the hidden units of one stage after one epoch.
type snapshot struct{ stage, epoch int }

// A readout is a raw output: one row of each member's output layer. Calibration
// weighs the readouts, and merging folds them into the head.
type readout struct {
	snapshot
	weights
	row int
}

// readout returns output k from the weights that did best on its term.
func (s *stage) readout(k int) readout {
	term := s.train.Layout().Term[k]
	return readout{snapshot{s.number, s.BestEpoch[term]}, s.best[term], k}
}

// fitMembers trains the towers of the pooled head.
func (t trainer) fitMembers(ctx context.Context, s split) (members, error) {
	pooled := t.likelihood.Pooled(t.judgements(s.train.set), t.setting)
	train, held := s.examples(pooled, t.likelihood.Pooled(t.judgements(s.held.set), t.setting))
	if len(train.list) == 0 || len(held.list) == 0 {
		return members{}, fault.Badf("there are too few votes to hold any out: give more, or --val-share 0")
	}
	start := startAt(pooled.Start)
	if from := t.opts.InitFrom; from != nil {
		h, units, rows := model.PartsOf(from).Head, t.recipe.Members*t.recipe.Hidden, t.recipe.Members*pooled.Layout().Outputs()
		if !slices.Equal(h.Levels, t.setting.Levels) {
			return members{}, fault.Badf("--init-from: that model has the levels %v, but the ratings have %v", h.Levels, t.setting.Levels)
		}
		if towers := len(t.recipe.Towers); towers*units < 1 || h.Shared.Out < towers*units || h.Members.Out < towers*rows || h.Members.In != t.recipe.Hidden {
			return members{}, fault.Badf("--init-from: that model's members do not fit its recipe")
		}
		start = func(tower int, _ weights) weights {
			return weights{t.feed.unfold(h.Shared.Rows(tower*units, (tower+1)*units)), h.Members.Rows(tower*rows, (tower+1)*rows)}
		}
	}
	all, err := t.addTowers(ctx, members{recipe: t.recipe}, stagePooled, train, held, start)
	if err != nil || !t.preset.refined || t.votes() || t.nominal() {
		return all, err
	}
	return t.readSquares(ctx, all)
}

// calibratePooled returns the pooled head's blocks as functions of the members' readouts.
func (t trainer) calibratePooled(s split, all members) head.Calibration {
	c, first := head.Calibration{Constants: t.blank.Constants}, all.stages[0]
	if !t.preset.refined {
		return c.With(head.MeanBlock, calibrate.Pick(head.OutMean)).With(head.LogVarBlock, calibrate.Pick(head.OutLogVar))
	}
	held := all.held(s, first)
	squares := calibrate.Towers{First: held.Towers.Count * held.Towers.Width, Count: held.Towers.Count, Width: 1}
	return first.held.Objective.(head.Pooled).Calibrate(c, held, calibrate.Average(squares.Pick(0)))
}

// held returns what there is to calibrate the towers that begin with the given stage.
func (all members) held(s split, first *stage) calibrate.Held {
	at := slices.IndexFunc(all.readouts, func(r readout) bool { return r.stage == first.number })
	towers := calibrate.Towers{First: at, Count: len(all.recipe.Towers), Width: first.train.Layout().Outputs()}
	return calibrate.Held{Raw: all.raw, Prompts: s.heldPrompts(), Examples: first.held.list, Towers: towers}
}

// startAt starts each member with the biases that set gives it.
func startAt(set func(bias []float32)) func(int, weights) weights {
	return func(_ int, w weights) weights {
		for m := range w.members() {
			set(w.member(m).heads.Bias)
		}
		return w
	}
}

// fromZero starts a tower with outputs of zero, so that it begins as the pooled head.
func fromZero(_ int, w weights) weights {
	clear(w.heads.Weight)
	clear(w.heads.Bias)
	return w
}

// addTowers trains each tower on the examples, from what start makes of random
// weights, and reads its outputs.
func (t trainer) addTowers(ctx context.Context, all members, name string, train, held examples, start func(tower int, random weights) weights) (members, error) {
	for tower := range all.recipe.Towers {
		var err error
		if all, err = t.addTower(ctx, all, name, tower, train, held, start); err != nil {
			return all, err
		}
		if all, err = t.readAll(ctx, all, all.stages[len(all.stages)-1]); err != nil {
			return all, err
		}
	}
	return all, nil
}

func (t trainer) addTower(ctx context.Context, all members, name string, tower int, train, held examples, start func(tower int, random weights) weights) (members, error) {
	w := newWeights(t.set.Dim(), t.recipe.Members, t.recipe.Hidden, train.Layout().Outputs())
	w.randomise(stats.Hash(t.recipe.Seed, uint64(len(all.stages))), t.preset.trunkGain)
	s := &stage{name: name, scope: t.scope, tower: tower, strength: all.recipe.Towers[tower], number: len(all.stages), train: train, held: held, start: start(tower, w)}
	s.joint, _ = train.Objective.(*head.Joint)
	if err := t.run(ctx, s); err != nil {
		return all, err
	}
	if all.stages = append(slices.Clip(all.stages), s); s.number == 0 {
		all.recipe.Towers = t.reconsider(s)
	}
	return all, nil
}

// readAll reads each of a stage's outputs.
func (t trainer) readAll(ctx context.Context, all members, s *stage) (members, error) {
	readouts := seq.Of(s.train.Layout().Outputs(), s.readout)
	return t.read(ctx, all, s, readouts...)
}

// read adds a stage's readouts, and their values to each held-out item's raw outputs.
func (t trainer) read(ctx context.Context, all members, s *stage, readouts ...readout) (members, error) {
	if all.readouts = slices.Concat(all.readouts, readouts); !t.preset.refined {
		return all, nil
	}
	outputs := map[snapshot][][]float64{}
	for epoch, out := range s.seen {
		outputs[snapshot{s.number, epoch}] = out
	}
	s.seen = nil // later readouts have other output layers
	for _, from := range readouts {
		if outputs[from.snapshot] == nil {
			var err error
			if outputs[from.snapshot], err = t.feed.outputs(ctx, from.weights, s.held.side); err != nil {
				return all, err
			}
		}
	}
	raw, known := newRows(s.held.set.Len(), len(all.readouts)), len(all.readouts)-len(readouts)
	for i, before := range all.raw {
		copy(raw[i], before)
	}
	for k, from := range readouts {
		for i, out := range outputs[from.snapshot] {
			v := out[from.row]
			if raw[i][known+k] = v; math.IsNaN(v) || math.IsInf(v, 0) {
				return all, t.diverged(s)
			}
		}
	}
	all.raw = raw
	return all, nil
}

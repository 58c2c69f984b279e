package train

import (
	"context"
	"math"
	"slices"

	"pluralrm/internal/head"
	"pluralrm/internal/head/calibrate"
	"pluralrm/model"
)

// A draft is a head whose fold models have yet to be merged.
type draft struct {
	head.Calibration
	// recipe has the towers as they were trained, and curve their epochs.
	recipe model.Recipe
	curve  []model.Epoch
	// trained counts the stages so far.
	trained  int
	readouts []readout
	raw      [][]float64 // each held-out item's value of each readout
	// means has the mean's readout in each pooled tower, and restart is the head's Members.
	means   []readout
	restart head.Linear
	// ratedAxes counts the axes of viewpoint that held-out judgements confirmed.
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
	// values has the outputs of those weights on each held-out item, until a draft has read them.
	values [][]float64
}

// A tower is what a finished stage gives a draft: a readout for each output, from the epoch that did best on it.
type tower struct {
	readouts []readout
	curve    []model.Epoch
}

// withTowers adds towers that were trained on the held examples' objective, and
// returns what there is to calibrate them.
func (d draft) withTowers(s split, held examples, towers ...tower) (draft, calibrate.Held, error) {
	place := calibrate.Towers{First: len(d.readouts), Count: len(towers), Width: held.Layout().Outputs()}
	var readouts []readout
	for _, t := range towers {
		d.trained, d.curve, readouts = d.trained+1, slices.Concat(d.curve, t.curve), append(readouts, t.readouts...)
	}
	d, err := d.withReadouts(readouts)
	return d, calibrate.Held{Raw: d.raw, Prompts: s.heldPrompts(), Examples: held.list, Towers: place}, err
}

// withReadouts adds readouts, and any values of theirs to each held-out item's raw outputs.
func (d draft) withReadouts(readouts []readout) (draft, error) {
	known := len(d.readouts)
	raw := newRows(len(readouts[0].values), known+len(readouts))
	for i, before := range d.raw {
		copy(raw[i], before)
	}
	d.readouts, d.raw = slices.Concat(d.readouts, readouts), raw
	for k, from := range readouts {
		for i, out := range from.values {
			if raw[i][known+k] = out[from.row]; !finite(out[from.row]) {
				return d, diverged(d.recipe, from.epoch)
			}
		}
		d.readouts[known+k].values = nil
	}
	return d, nil
}

// trainTowers trains further hidden units for each tower of a draft. Their
// outputs start at zero, so that each begins as the pooled head.
func (t trainer) trainTowers(ctx context.Context, d draft, name string, train, held examples) (towers []tower, err error) {
	for k, strength := range d.recipe.Towers {
		s := t.newStage(name, k, d.trained+k, strength, train, held)
		clear(s.start.heads.Weight)
		clear(s.start.heads.Bias)
		trained, err := t.run(ctx, s)
		if err != nil {
			return nil, err
		}
		towers = append(towers, trained)
	}
	return towers, nil
}

func finite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }

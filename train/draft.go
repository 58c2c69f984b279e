package train

import (
	"context"
	"math"
	"slices"

	"pluralrm/internal/head"
	"pluralrm/internal/head/calibrate"
	"pluralrm/internal/seq"
	"pluralrm/model"
)

// A draft is a head whose fold models have yet to be merged.
type draft struct {
	head.Calibration
	// recipe has the ensembles as they were trained, and curve their epochs.
	recipe model.Recipe
	curve  []model.Epoch
	// trained counts the stages so far.
	trained  int
	readouts []readout
	raw      [][]float64 // each held-out item's value of each readout
	// pooled counts the readouts of the pooled ensembles, which come first.
	pooled int
	// means has the mean's readout in each pooled ensemble, and restart is the head's Restart.
	means   []readout
	restart head.Linear
	// ratedAxes counts the axes of viewpoint that held-out judgements confirmed.
	ratedAxes int
}

// A snapshot names the hidden units of one stage after one epoch.
type snapshot struct{ stage, epoch int }

// A readout is a raw output: one row of each fold model's output layer. Calibration
// weighs the readouts, and merging folds them into the head.
type readout struct {
	snapshot
	weights
	row int
	// values has the outputs of those weights on each held-out item, until a draft has read them.
	values [][]float64
}

// An ensemble is what a finished stage gives a draft: a readout for each output, from the epoch that did best on it.
type ensemble struct {
	readouts []readout
	curve    []model.Epoch
}

// withEnsembles adds ensembles that were trained on the held examples' objective, and
// returns what there is to calibrate them.
func (d draft) withEnsembles(s split, held examples, ensembles ...ensemble) (draft, calibrate.Held, error) {
	place := calibrate.Ensembles{First: len(d.readouts), Count: len(ensembles), Width: held.Layout().Outputs()}
	var readouts []readout
	for _, t := range ensembles {
		d.trained, d.curve, readouts = d.trained+1, slices.Concat(d.curve, t.curve), append(readouts, t.readouts...)
	}
	d, err := d.withReadouts(readouts)
	return d, calibrate.Held{Raw: d.raw, Prompts: s.heldPrompts(), Examples: held.list, Ensembles: place}, err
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

// trainEnsembles trains further hidden units for each ensemble of a draft. Their
// outputs start at zero, so that each begins as the pooled head.
func (t trainer) trainEnsembles(ctx context.Context, d draft, name string, train, held examples) (ensembles []ensemble, err error) {
	stages := seq.Of(len(d.recipe.Ensembles), func(k int) *stage {
		s := t.newStage(name, k, d.trained+k, d.recipe.Ensembles[k], train, held)
		clear(s.start.heads.Weight)
		clear(s.start.heads.Bias)
		return s
	})
	for k := range stages {
		trained, err := t.run(ctx, stages[k:])
		if err != nil {
			return nil, err
		}
		ensembles = append(ensembles, trained)
	}
	return ensembles, nil
}

func finite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }

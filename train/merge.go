package train

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/stat"

	"pluralrm/internal/head"
	"pluralrm/internal/head/calibrate"
	"pluralrm/model"
)

// A widened network has the fold models side by side, for each snapshot that a head reads.
type widened struct {
	trunk       head.Linear
	foldModels  int
	firstUnit   map[snapshot]int
	foldModelOf []int8 // of each unit
}

// widen puts the units of the pooled ensembles' means first, for a later run to start from.
func (d draft) widen() widened {
	var trunks []head.Linear
	w := widened{foldModels: d.recipe.FoldModels, firstUnit: map[snapshot]int{}}
	place := func(from readout) {
		if _, ok := w.firstUnit[from.snapshot]; !ok {
			w.firstUnit[from.snapshot], trunks = len(w.foldModelOf), append(trunks, from.trunk)
			for m := range w.foldModels {
				w.foldModelOf = append(w.foldModelOf, slices.Repeat([]int8{int8(m)}, from.heads.In)...)
			}
		}
	}
	for _, mean := range d.means {
		place(mean)
	}
	needed := make([]bool, len(d.readouts))
	for _, block := range d.Blocks {
		for _, a := range block {
			for _, t := range a.Terms {
				needed[t.Output] = true
			}
		}
	}
	for _, output := range marked(needed) {
		place(d.readouts[output])
	}
	w.trunk = head.Stack(trunks...)
	return w
}

// set makes row o of a layer give a of the fold models' average readouts. It returns each fold model's own bias.
func (w widened) set(l head.Linear, o int, a calibrate.Affine, readouts []readout) []float64 {
	row, biases := make([]float64, l.In), slices.Repeat([]float64{a.Bias}, w.foldModels)
	for _, t := range a.Terms {
		from := readouts[t.Output]
		for m := range biases {
			heads, units := from.foldModel(m).heads, row[w.firstUnit[from.snapshot]+m*from.heads.In:]
			for unit, weight := range heads.Row(from.row) {
				units[unit] += t.Slope * float64(weight) / float64(w.foldModels)
			}
			biases[m] += t.Slope * float64(heads.Bias[from.row])
		}
	}
	for unit, weight := range row {
		l.Row(o)[unit] = float32(weight)
	}
	l.Bias[o] = float32(stat.Mean(biases, nil))
	return biases
}

// merge returns the calibrated average of the fold models, over raw embeddings and
// in the units of the ratings. Under cross-validation it can be taken apart again.
func (t task) merge(d draft) *head.Head {
	in, wide := t.inputs, d.widen()
	h := &head.Head{
		Input: in.forScoring, Shared: in.feed.fold(wide.trunk, in.standard), Blocks: map[string]head.Linear{}, Constants: d.Constants,
		Basis: in.basis, Guard: averageGuard(in.guards), Restart: d.restart, Seen: in.seen,
	}
	folds := head.NewFolds(wide.foldModels, wide.foldModelOf)
	for _, o := range h.Outputs() {
		factor, origin := o.Unit.From(t.setting.Centre, t.setting.Unit)
		if rows := len(d.Blocks[o.Name]); rows > 0 {
			h.Blocks[o.Name] = head.NewLinear(rows, h.Shared.Out)
		}
		for row, a := range d.Blocks[o.Name] {
			folds.AddRow(o.Name, wide.set(h.Blocks[o.Name], row, calibrate.Combine(origin, []float64{factor}, a), d.readouts))
		}
	}
	if d.recipe.Holdout == holdFolds {
		h.Folds, h.FoldGuards = folds, in.guards
	}
	return h
}

// predict calls f with a draft's prediction for each item of a side, by whichever fold models never saw it.
func (t task) predict(ctx context.Context, d draft, from side, f func(item int, p model.Prediction)) error {
	return model.New(model.Card{}, "", t.merge(d)).PredictEach(ctx, from.set, from.fold, f)
}

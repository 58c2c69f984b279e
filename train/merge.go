package train

import (
	"context"
	"slices"

	"pluralrm/internal/head"
	"pluralrm/internal/head/calibrate"
	"pluralrm/internal/seq"
	"pluralrm/model"
)

// A widened network has some fold models side by side, for each snapshot that a head reads.
type widened struct {
	trunk       head.Linear
	foldModels  []int
	firstUnit   map[snapshot]int
	foldModelOf []int8 // of each unit
}

// widen puts the units of the pooled ensembles' means first, for a later run to start from.
func (d draft) widen(foldModels []int) widened {
	var trunks []head.Linear
	w, units := widened{foldModels: foldModels, firstUnit: map[snapshot]int{}}, 0
	place := func(from readout) {
		if _, ok := w.firstUnit[from.snapshot]; !ok {
			w.firstUnit[from.snapshot] = units
			units += len(foldModels) * from.heads.In
			for _, m := range foldModels {
				trunks = append(trunks, from.foldModel(m).trunk)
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

// set makes row o of a layer give a of the fold models' average readouts.
func (w widened) set(l head.Linear, o int, a calibrate.Affine, readouts []readout) {
	row, bias := make([]float64, l.In), a.Bias
	for _, t := range a.Terms {
		from, share := readouts[t.Output], t.Slope/float64(len(w.foldModels))
		for j, m := range w.foldModels {
			heads, units := from.foldModel(m).heads, row[w.firstUnit[from.snapshot]+j*from.heads.In:]
			for unit, weight := range heads.Row(from.row) {
				units[unit] += share * float64(weight)
			}
			bias += share * float64(heads.Bias[from.row])
		}
	}
	for unit, weight := range row {
		l.Row(o)[unit] = float32(weight)
	}
	l.Bias[o] = float32(bias)
}

// assemble returns the calibrated head of some fold models, over raw
// embeddings and in the units of the ratings.
func (t task) assemble(d draft, wide widened) *head.Head {
	in := t.inputs
	h := &head.Head{
		Input: in.forScoring, Shared: in.feed.fold(wide.trunk, in.standard), Blocks: map[string]head.Linear{}, Constants: d.Constants,
		Basis: in.basis, Guard: averageGuard(in.guards, wide.foldModels, d.recipe.Holdout), Restart: d.restart, Seen: in.seen,
	}
	for _, o := range h.Outputs() {
		factor, origin := o.Unit.From(t.setting.Centre, t.setting.Unit)
		var layer head.Linear
		if rows := len(d.Blocks[o.Name]); rows > 0 {
			layer = head.NewLinear(rows, h.Shared.Out)
		}
		for row, a := range d.Blocks[o.Name] {
			wide.set(layer, row, calibrate.Combine(origin, []float64{factor}, a), d.readouts)
		}
		h.Blocks[o.Name] = layer
	}
	return h
}

// merge returns the average of all fold models. Under cross-validation each is a fold model of it.
func (t task) merge(d draft) *head.Head {
	wide := d.widen(seq.Indices(d.recipe.FoldModels))
	h := t.assemble(d, wide)
	if d.recipe.Holdout == holdFolds {
		h.SetFoldModels(seq.Of(d.recipe.FoldModels, func(m int) *head.Head { return t.assemble(d, d.widen([]int{m})) }), wide.foldModelOf)
	}
	return h
}

// predict calls f with a draft's prediction for each item of a side, by whichever fold models never saw it.
func (t task) predict(ctx context.Context, d draft, from side, f func(item int, p model.Prediction)) error {
	return model.New(model.Card{}, "", t.merge(d)).PredictEach(ctx, from.set, from.fold, f)
}

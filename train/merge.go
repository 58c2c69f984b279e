package train

import (
	"context"
	"slices"

	"pluralrm/eval"
	"pluralrm/internal/head"
	"pluralrm/internal/head/calibrate"
	"pluralrm/internal/seq"
	"pluralrm/model"
)

// A widened network has some members side by side, for each snapshot that a head reads.
type widened struct {
	trunk     head.Linear
	members   []int
	firstUnit map[snapshot]int
	memberOf  []int8 // of each unit
}

// widen puts the units of the pooled towers' means first, for a later run to start from.
func (d draft) widen(members []int) widened {
	var trunks []head.Linear
	w, units := widened{members: members, firstUnit: map[snapshot]int{}}, 0
	place := func(from readout) {
		if _, ok := w.firstUnit[from.snapshot]; !ok {
			w.firstUnit[from.snapshot] = units
			units += len(members) * from.heads.In
			for _, m := range members {
				trunks = append(trunks, from.member(m).trunk)
				w.memberOf = append(w.memberOf, slices.Repeat([]int8{int8(m)}, from.heads.In)...)
			}
		}
	}
	for _, s := range d.stages[:len(d.recipe.Towers)] {
		place(s.readout(head.OutMean))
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

// set makes row o of a layer give a of the members' average readouts.
func (w widened) set(l head.Linear, o int, a calibrate.Affine, readouts []readout) {
	row, bias := make([]float64, l.In), a.Bias
	for _, t := range a.Terms {
		from, share := readouts[t.Output], t.Slope/float64(len(w.members))
		for j, m := range w.members {
			heads, units := from.member(m).heads, row[w.firstUnit[from.snapshot]+j*from.heads.In:]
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

// assemble returns the calibrated head of the given members, over raw
// embeddings and in the units of the ratings.
func assemble(in inputs, d draft, members []int) *head.Head {
	h, wide := in.blank, d.widen(members)
	h.Shared, h.Constants, h.Blocks = in.feed.fold(wide.trunk, h.Input), d.Constants, map[string]head.Linear{}
	h.Input, h.Guard = in.watched, averageGuard(in.guards, members, d.recipe.Holdout)
	for _, o := range h.Outputs() {
		factor, origin := o.Unit.From(in.setting.Centre, in.setting.Unit)
		var layer head.Linear
		if rows := len(d.Blocks[o.Name]); rows > 0 {
			layer = head.NewLinear(rows, h.Shared.Out)
		}
		for row, a := range d.Blocks[o.Name] {
			wide.set(layer, row, calibrate.Combine(origin, []float64{factor}, a), d.readouts)
		}
		h.Blocks[o.Name] = layer
	}
	for _, s := range d.stages[:len(d.recipe.Towers)] {
		h.Members = head.Stack(h.Members, s.best[0].heads)
	}
	return &h
}

// merged holds a model for each fold, to predict an item by whichever members never saw it.
type merged map[int8]*model.Model

func merge(in inputs, d draft) merged {
	all, models := seq.Indices(d.recipe.Members), merged{}
	h := assemble(in, d, all)
	if d.recipe.Holdout == holdFolds {
		h.Folds = &head.Folds{OfUnit: d.widen(all).memberOf}
		for m := range all {
			own, biases := assemble(in, d, []int{m}), map[string][]float32{}
			for name, block := range own.Blocks {
				if block.Out > 0 {
					biases[name] = block.Bias
				}
			}
			models[int8(m)], h.Folds.Biases = model.Parts{Head: own}.Model(), append(h.Folds.Biases, biases)
		}
	}
	whole := model.Parts{Head: h}.Model()
	models[noFold], models[everyFold] = whole, whole
	return models
}

// whole is the model of all members.
func (m merged) whole() *model.Model { return m[noFold] }

// with returns the same heads, flagging by the card's thresholds.
func (m merged) with(card model.Card) merged {
	models := merged{}
	for fold, own := range m {
		models[fold] = model.Parts{Head: model.PartsOf(own).Head, Card: card}.Model()
	}
	return models
}

// predict calls yield with the predictions for blocks of a side's rows, in order.
func (m merged) predict(ctx context.Context, s side, yield func(first int, block []model.Prediction) error) error {
	size := min(8192, max(256, 1<<20/(1+len(m.whole().Groups()))))
	set, fold := s.set, s.fold
	for first := 0; first < set.Len(); first += size {
		block := make([]model.Prediction, min(size, set.Len()-first))
		rows := map[int8][]int{}
		for i := first; i < first+len(block); i++ {
			rows[fold[i]] = append(rows[fold[i]], i)
		}
		for f, some := range rows {
			predictions, err := eval.Predict(ctx, m[f], set.Subset(some))
			if err != nil {
				return err
			}
			for j, i := range some {
				block[i-first] = predictions[j]
			}
		}
		if err := yield(first, block); err != nil {
			return err
		}
	}
	return nil
}

// oneByOne returns a yield for predict that calls f with each item's prediction.
func oneByOne(f func(item int, p model.Prediction)) func(int, []model.Prediction) error {
	return func(first int, block []model.Prediction) error {
		for j, p := range block {
			f(first+j, p)
		}
		return nil
	}
}

// each calls f with the prediction for each item of a side.
func (m merged) each(ctx context.Context, s side, f func(item int, p model.Prediction)) error {
	return m.predict(ctx, s, oneByOne(f))
}

// predictAll returns the predictions for all of a side, without their Groups.
func (m merged) predictAll(ctx context.Context, s side) ([]model.Prediction, error) {
	all := make([]model.Prediction, s.set.Len())
	return all, m.each(ctx, s, func(i int, p model.Prediction) {
		p.Groups = nil
		all[i] = p
	})
}

// forecasts returns the pooled forecast for each item of a side.
func (m merged) forecasts(ctx context.Context, s side) ([]head.Forecast, error) {
	all := make([]head.Forecast, 0, s.set.Len())
	err := m.predict(ctx, s, func(_ int, block []model.Prediction) error {
		for _, p := range block {
			all = append(all, head.Forecast{Mean: p.Mean, Variance: p.Std * p.Std, Disagreement: p.Disagreement * p.Disagreement})
		}
		return nil
	})
	return all, err
}

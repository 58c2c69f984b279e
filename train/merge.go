package train

import (
	"context"
	"maps"
	"slices"

	"pluralrm/eval"
	"pluralrm/internal/head"
	"pluralrm/internal/head/calibrate"
	"pluralrm/model"
)

// widened lays the given members side by side as one wide network whose outputs
// are their averages, one for each readout. The units of the pooled towers' means
// come first, for a later run to start from; others are left out unless needed.
func (all members) widened(members []int, needed func(output int) bool) (trunk, outputs head.Linear) {
	var trunks []head.Linear
	firstUnit, units := map[snapshot]int{}, 0
	place := func(from readout) {
		if _, ok := firstUnit[from.snapshot]; !ok {
			firstUnit[from.snapshot] = units
			units += len(members) * from.heads.In
			for _, m := range members {
				trunks = append(trunks, from.member(m).trunk)
			}
		}
	}
	for _, s := range all.stages[:len(all.recipe.Towers)] {
		place(s.readout(head.OutMean))
	}
	for output, from := range all.readouts {
		if needed(output) {
			place(from)
		}
	}
	trunk = head.Stack(trunks...)
	outputs = head.NewLinear(len(all.readouts), trunk.Out)
	for output, from := range all.readouts {
		if !needed(output) {
			continue
		}
		for j, m := range members {
			heads, row := from.member(m).heads, outputs.Row(output)[firstUnit[from.snapshot]+j*from.heads.In:]
			for unit, w := range heads.Row(from.row) {
				row[unit] = w / float32(len(members))
			}
			outputs.Bias[output] += heads.Bias[from.row] / float32(len(members))
		}
	}
	return trunk, outputs
}

// assemble returns the calibrated head of the given members, over raw
// embeddings and in the units of the ratings.
func assemble(in inputs, d draft, members []int) *head.Head {
	rows := slices.Concat(slices.Collect(maps.Values(d.Blocks))...)
	trunk, outputs := d.widened(members, func(k int) bool {
		return slices.ContainsFunc(rows, func(a calibrate.Affine) bool { return k < len(a.Slopes) && a.Slopes[k] != 0 })
	})
	h := in.blank
	h.Shared, h.Constants, h.Blocks = in.feed.fold(trunk, h.Input), d.Constants, map[string]head.Linear{}
	for _, o := range h.Outputs() {
		factor, origin := o.Unit.From(in.setting.Centre, in.setting.Unit)
		var layers []head.Linear
		for _, a := range d.Blocks[o.Name] {
			a = calibrate.Combine(origin, []float64{factor}, a)
			row := outputs.Mix(a.Slopes)
			row.Bias[0] = float32(float64(row.Bias[0]) + a.Bias)
			layers = append(layers, row)
		}
		h.Blocks[o.Name] = head.Stack(layers...)
	}
	for _, s := range d.stages[:len(d.recipe.Towers)] {
		h.Members = head.Stack(h.Members, s.best[0].heads)
	}
	return &h
}

// merged holds a model for each fold, to predict an item by whichever members never saw it.
type merged map[int8]*model.Model

func merge(in inputs, d draft) merged {
	var all []int
	models := merged{}
	for m := range d.recipe.Members {
		if all = append(all, m); d.recipe.Holdout == holdFolds {
			models[int8(m)] = model.Parts{Head: assemble(in, d, []int{m})}.Model()
		}
	}
	whole := model.Parts{Head: assemble(in, d, all)}.Model()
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

package train

import (
	"context"
	"math"
	"slices"

	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/internal/head"
	"pluralrm/model"
)

// merge lays the given members side by side as one wide network whose outputs
// are their averages, one for each readout. The units of the pooled towers' means
// come first, for a later run to start from; others are left out unless needed.
func (r *run) merge(members []int, needed func(output int) bool) (trunk, outputs head.Linear) {
	var trunks []head.Linear
	firstUnit := map[snapshot]int{}
	place := func(from readout) {
		if _, ok := firstUnit[from.snapshot]; !ok {
			firstUnit[from.snapshot] = len(trunks) * r.recipe.Hidden
			for _, m := range members {
				trunks = append(trunks, from.member(m).trunk)
			}
		}
	}
	for _, s := range r.stages[:len(r.recipe.Towers)] {
		place(s.readout(head.OutMean))
	}
	for output, from := range r.readouts {
		if needed(output) {
			place(from)
		}
	}
	trunk = head.Stack(trunks...)
	outputs = head.NewLinear(len(r.readouts), trunk.Out)
	for output, from := range r.readouts {
		if !needed(output) {
			continue
		}
		for j, m := range members {
			heads, row := from.member(m).heads, outputs.Row(output)[firstUnit[from.snapshot]+j*r.recipe.Hidden:]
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
func (r *run) assemble(members []int) *head.Head {
	c := &r.calibration
	all := slices.Concat([]affine{c.mean, c.logVar, or(c.logDisagreement, affine{})}, c.logits, c.shifts, c.featureShifts)
	trunk, outputs := r.merge(members, func(k int) bool {
		return slices.ContainsFunc(all, func(a affine) bool { return k < len(a.slopes) && a.slopes[k] != 0 })
	})
	layer := func(factor, offset float64, parts ...affine) head.Linear {
		var rows []head.Linear
		for _, a := range parts {
			a = combine(offset, []float64{factor}, a)
			row := outputs.Mix(a.slopes)
			row.Bias[0] = float32(float64(row.Bias[0]) + a.bias)
			rows = append(rows, row)
		}
		return head.Stack(rows...)
	}
	centre, scale := r.units()
	logUnit := 2 * math.Log(scale)
	h := &head.Head{
		Input: r.input, Basis: r.basis, Seen: r.seen,
		Mean: layer(scale, centre, c.mean), LogVar: layer(1, logUnit, c.logVar), Logits: layer(1, 0, c.logits...),
		Shifts: layer(scale, 0, c.shifts...), FeatureShifts: layer(scale, 0, c.featureShifts...),
		Constants: head.Constants{
			Kind: r.kind, ScoreCentre: centre, ScoreScale: scale, LogVarBounds: [2]float64{logUnit - 20, logUnit + 20},
			Curvature: c.curvature, Levels: r.scale.Levels, Familiar: r.familiar,
			Groups: c.groups, GroupLogVar: c.groupLogVar, Narrowing: c.narrowing, Features: c.features,
		},
	}
	for _, s := range r.stages[:len(r.recipe.Towers)] {
		h.Members = head.Stack(h.Members, s.best[0].heads)
	}
	if c.logDisagreement != nil {
		h.LogDisagreement = layer(1, logUnit, *c.logDisagreement)
	}
	if !r.plain {
		h.Shared = r.input.Fold(trunk)
		return h
	}
	h.Shared = trunk
	for d, std := range r.input.Scale {
		for o := 0; o < trunk.Out && std == 0; o++ {
			trunk.Bias[o] += trunk.Row(o)[d] * r.input.Centre[d]
			trunk.Row(o)[d] = 0
		}
	}
	if r.scale.Std > 0 { // raw ratings may be far from a variance of one
		h.ScoreCentre, h.ScoreScale = r.scale.Mean, r.scale.Std
		logUnit = 2 * math.Log(r.scale.Std)
		h.LogVarBounds = [2]float64{min(0, logUnit) - 20, max(0, logUnit) + 20}
	}
	return h
}

// A panel holds the head of each member, and that of all, to predict an item
// by whichever never saw it.
type panel struct {
	whole   *head.Head
	members []*head.Head
	models  map[int8]*model.Model
}

func (r *run) newPanel() *panel {
	var all []int
	p := &panel{}
	for m := range r.recipe.Members {
		all = append(all, m)
		if r.recipe.Holdout == holdFolds {
			p.members = append(p.members, r.assemble([]int{m}))
		}
	}
	p.whole = r.assemble(all)
	p.useCard(model.Card{})
	return p
}

// useCard sets the thresholds that the panel flags by.
func (p *panel) useCard(card model.Card) {
	whole := model.Parts{Head: p.whole, Card: card}.Model()
	p.models = map[int8]*model.Model{noFold: whole, everyFold: whole}
	for m, h := range p.members {
		p.models[int8(m)] = model.Parts{Head: h, Card: card}.Model()
	}
}

// predict calls yield with the predictions for blocks of a set's rows, in order.
func (p *panel) predict(ctx context.Context, set *data.Set, fold []int8, yield func(first int, block []model.Prediction) error) error {
	const size = 8192
	for first := 0; first < set.Len(); first += size {
		block := make([]model.Prediction, min(size, set.Len()-first))
		rows := map[int8][]int{}
		for i := first; i < first+len(block); i++ {
			rows[fold[i]] = append(rows[fold[i]], i)
		}
		for f, some := range rows {
			predictions, err := eval.Predict(ctx, p.models[f], set.Subset(some))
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

// predictHeld returns the predictions for the held-out items.
func (p *panel) predictHeld(ctx context.Context, s split) ([]model.Prediction, error) {
	var all []model.Prediction
	err := p.predict(ctx, s.held, s.heldFold, func(_ int, block []model.Prediction) error {
		all = append(all, block...)
		return nil
	})
	return all, err
}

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

// bestOutputs returns each held-out item's raw outputs, each from the weights
// that did best on its term.
func (r *run) bestOutputs(ctx context.Context, s *stage) ([][]float64, error) {
	var raw [][]float64
	byEpoch := map[int][][]float64{}
	for k, term := range s.held.Layout().Term {
		out, ok := byEpoch[s.BestEpoch[term]]
		if !ok {
			var err error
			if out, err = r.outputs(ctx, s.best[term], &s.held); err != nil {
				return nil, err
			}
			byEpoch[s.BestEpoch[term]] = out
		}
		if raw == nil {
			raw = out
		}
		for i := range raw {
			if raw[i][k] = out[i][k]; math.IsNaN(raw[i][k]) || math.IsInf(raw[i][k], 0) {
				return nil, r.diverged(s)
			}
		}
	}
	return raw, nil
}

// merge lays the given members of every stage side by side as one wide network
// whose outputs are their averages. The units of the pooled towers' means come
// first, for a later run to start from; others are left out unless needed.
func (r *run) merge(members []int, needed func(output int) bool) (trunk, outputs head.Linear) {
	var trunks []head.Linear
	firstUnit := map[[2]int]int{} // by stage and epoch
	place := func(s *stage, term int) int {
		key := [2]int{int(s.number), s.BestEpoch[term]}
		if _, ok := firstUnit[key]; !ok {
			firstUnit[key] = len(trunks) * r.recipe.Hidden
			for _, m := range members {
				trunks = append(trunks, s.best[term].member(m).trunk)
			}
		}
		return firstUnit[key]
	}
	each := func(f func(s *stage, k, term, output int)) (total int) {
		for _, s := range r.stages {
			for k, term := range s.train.Layout().Term {
				if needed(total + k) {
					f(s, k, term, total+k)
				}
			}
			total += s.train.Layout().Outputs()
		}
		return total
	}
	for _, s := range r.stages[:len(r.recipe.Towers)] {
		place(s, 0)
	}
	total := each(func(s *stage, _, term, _ int) { place(s, term) })
	trunk = head.Stack(trunks...)
	outputs = head.NewLinear(total, trunk.Out)
	each(func(s *stage, k, term, output int) {
		for j, m := range members {
			heads, row := s.best[term].member(m).heads, outputs.Row(output)[place(s, term)+j*r.recipe.Hidden:]
			for unit, w := range heads.Row(k) {
				row[unit] = w / float32(len(members))
			}
			outputs.Bias[output] += heads.Bias[k] / float32(len(members))
		}
	})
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

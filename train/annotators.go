package train

import (
	"context"
	"math"
	"slices"

	"pluralrm/annotators"
	"pluralrm/data"
	"pluralrm/internal/head"
	"pluralrm/internal/head/calibrate"
	"pluralrm/internal/seq"
	"pluralrm/model"
)

// fitAnnotators models the annotators, and leaves the rest of the head as it is. It
// finds the axes that their judgements confirm, trains further hidden units to
// place an item on them, and learns the prior that will place new people.
func (t task) fitAnnotators(ctx context.Context, d draft) (draft, error) {
	if !t.plan.modelsAnnotators(t.set) {
		return d, nil
	}
	s := t.split
	s.train = enoughForAnnotators(s.train, d.recipe.SplitSeed+1)
	table, expected, err := t.tabulate(ctx, d, s.train)
	if err != nil || table.WhyNoOffsets() != "" {
		return d, err
	}
	guide, err := t.newGuide(ctx, table, s.train)
	if err != nil {
		return d, err
	}
	found, err := annotators.Find(ctx, table, expected[0], guide)
	if err != nil {
		return d, err
	}
	if d.ratedAxes = found.Axes; found.Axes > 0 {
		if d, err = t.fitAxes(ctx, s, d, found, expected[0]); err != nil {
			return d, err
		}
		if len(d.Blocks[head.ViewpointBlock]) > 0 {
			if table, expected, err = t.tabulate(ctx, d, s.train); err != nil {
				return d, err
			}
		}
		if found, err = annotators.Learn(ctx, table, expected, or(d.People, head.People{}).Lean); err != nil {
			return d, err
		}
		// Learning bends people to the prior. What follows corrects them as a jury will have them.
		if found, err = annotators.Infer(ctx, table, found.People, expected); err != nil {
			return d, err
		}
	}
	found.FitReach()
	d.People = new(found.People)
	seen := marked(s.train.usable)
	if len(seen) > maxHeld {
		seen = sample(seen, places(s.train.set, d.recipe.SplitSeed), maxHeld)
	}
	if table, expected, err = t.tabulate(ctx, d, side{set: s.train.set.Subset(seen), fold: slices.Repeat([]int8{noFold}, len(seen))}); err == nil {
		found.FitSeen(table, expected)
		d.People = new(found.People)
	}
	return d, err
}

// enoughForAnnotators returns the items that may train, or a sample of their prompts if they have very many judgements.
func enoughForAnnotators(from side, seed uint64) side {
	rows, judgements := slices.DeleteFunc(marked(from.usable), func(i int) bool { return from.fold[i] == everyFold }), len(from.set.Votes())
	for _, i := range rows {
		judgements += len(from.set.Scores(i))
	}
	if share := annotators.Enough(judgements, len(from.set.Annotators())); share < 1 {
		rows = sample(rows, places(from.set, seed), int(math.Ceil(share*float64(len(rows)))))
	}
	return side{from.set.Subset(rows), slices.Repeat([]bool{true}, len(rows)), seq.Pick(from.fold, rows)}
}

func (p plan) modelsAnnotators(set *data.Set) bool {
	return p.preset.refined && !p.opts.NoAnnotators && !p.nominal() && len(set.Annotators()) > 0
}

// tabulate returns a side's judgements, and what the fold models that never saw them expect.
func (t task) tabulate(ctx context.Context, d draft, from side) (*annotators.Table, [][]float64, error) {
	var e annotators.Expectation
	d.Groups, d.GroupLogVar, d.Features = nil, nil, nil // they would only cost time
	d.Calibration = d.With(head.GroupBlock).With(head.FeatureBlock)
	if err := t.predict(ctx, d, from, func(_ int, p model.Prediction) { e.Add(p) }); err != nil {
		return nil, nil, err
	}
	table, expected := e.Table(&d.Constants, from.set)
	return table, expected, nil
}

// fitAxes trains and calibrates the viewpoint block. It keeps the axes that
// held-out items show the embeddings to predict.
func (t task) fitAxes(ctx context.Context, s split, d draft, found *annotators.Fit, means []float64) (draft, error) {
	heldTable, heldMeans, err := t.tabulate(ctx, d, s.held)
	if err != nil {
		return d, err
	}
	heldPlaces := found.AxisTargets(heldTable, heldMeans[0], func(person int) (int, bool) {
		return slices.BinarySearch(t.set.Annotators(), s.held.set.Annotators()[person])
	})
	train, held := s.examples(found.AxisTargets(found.Table, means, func(person int) (int, bool) { return person, true }), heldPlaces)
	if len(train.list) == 0 || len(held.list) == 0 {
		return d, nil
	}
	// A few axes need less of a network than the pooled head of a large set has.
	narrow := t.trainer
	narrow.recipe.Hidden, narrow.epochLength = min(narrow.recipe.Hidden, 32), min(narrow.epochLength, 100_000)
	ensembles, err := narrow.trainEnsembles(ctx, d, stagePeople, train, held)
	if err != nil {
		return d, err
	}
	d, outputs, err := d.withEnsembles(s, held, ensembles...)
	if err != nil {
		return d, err
	}
	var axes []calibrate.Affine
	d.People = &head.People{} // enough to merge and tabulate by
	mean := d.Blocks[head.MeanBlock][0]
	for k := range found.Axes {
		if axis, shown := heldPlaces.Calibrate(k, outputs); shown {
			axis = calibrate.Combine(0, []float64{math.Sqrt(found.Strength(k))}, axis)
			// Ratings leave the axis's zero open: a constant on it can be traded for people's
			// offsets, and a multiple of the mean for their slopes. But most items divide nobody.
			with := found.Prior[(head.FirstAxis+k)*(head.FirstAxis+found.Axes):]
			zero := calibrate.Crowded(mean.Over(d.raw), axis.Over(d.raw), calibrate.Line{Bias: -with[head.Offset], Slope: -with[head.Slope]})
			axes = append(axes, calibrate.Combine(-zero.Bias, []float64{1, -zero.Slope}, axis, mean))
			d.People.Axes, d.People.Lean = len(axes), append(d.People.Lean, zero.Slope)
		}
	}
	d.Calibration = d.With(head.ViewpointBlock, axes...)
	return d, nil
}

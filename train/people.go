package train

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas32"
	"gonum.org/v1/gonum/floats"

	"pluralrm/annotators"
	"pluralrm/annotators/agreement"
	"pluralrm/internal/head"
	"pluralrm/internal/head/calibrate"
	"pluralrm/internal/seq"
	"pluralrm/model"
)

// fitPeople models the annotators, and leaves the rest of the head as it is. It
// finds the axes that their judgements bear out, trains further hidden units to
// place an item on them, and learns the prior that will place new people.
func (t trainer) fitPeople(ctx context.Context, s split, d draft) (draft, error) {
	if !t.modelsPeople() {
		return d, nil
	}
	s.train = t.enoughForPeople(s.train)
	table, expected, err := t.tabulate(ctx, d, s.train)
	if err != nil || table.Blind() != "" {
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
		if found, err = annotators.Place(ctx, table, found.People, expected); err != nil {
			return d, err
		}
	}
	found.FitReach()
	d.People = new(found.People)
	seen := marked(s.train.usable)
	if len(seen) > maxHeld {
		seen = sample(seen, places(s.train.set, t.recipe.SplitSeed), maxHeld)
	}
	if table, expected, err = t.tabulate(ctx, d, side{set: s.train.set.Subset(seen), fold: slices.Repeat([]int8{noFold}, len(seen))}); err == nil {
		found.FitSeen(table, expected)
		d.People = new(found.People)
	}
	return d, err
}

// enoughForPeople returns the items that may train, or a sample of their prompts if they have very many judgements.
func (t trainer) enoughForPeople(from side) side {
	rows, judgements := slices.DeleteFunc(marked(from.usable), func(i int) bool { return from.fold[i] == everyFold }), len(from.set.Votes())
	for _, i := range rows {
		judgements += len(from.set.Scores(i))
	}
	if share := annotators.Enough(judgements, len(from.set.Annotators())); share < 1 {
		rows = sample(rows, places(from.set, t.recipe.SplitSeed+1), int(math.Ceil(share*float64(len(rows)))))
	}
	some := side{set: from.set.Subset(rows), usable: slices.Repeat([]bool{true}, len(rows))}
	for _, i := range rows {
		some.fold = append(some.fold, from.fold[i])
	}
	return some
}

func (p plan) modelsPeople() bool {
	return p.preset.refined && !p.opts.NoAnnotators && !p.nominal() && len(p.set.Annotators()) > 0
}

// tabulate returns a side's judgements, and what the members that never saw them expect.
func (t trainer) tabulate(ctx context.Context, d draft, from side) (*annotators.Table, [][]float64, error) {
	var e annotators.Expectation
	d.Groups, d.GroupLogVar, d.Features = nil, nil, nil // they would only cost time
	d.Calibration = d.With(head.GroupBlock).With(head.FeatureBlock)
	err := merge(t.inputs, d).predict(ctx, from, func(_ int, block []model.Prediction) error {
		e.Add(block...)
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	table, expected := e.Table(&d.Constants, from.set)
	return table, expected, nil
}

// fitAxes trains and calibrates the viewpoint block. It keeps the axes that
// held-out items show the embeddings to predict.
func (t trainer) fitAxes(ctx context.Context, s split, d draft, found *annotators.Fit, means []float64) (draft, error) {
	heldTable, heldMeans, err := t.tabulate(ctx, d, s.held)
	if err != nil {
		return d, err
	}
	heldPlaces := found.Places(heldTable, heldMeans[0], func(person int) (int, bool) {
		return slices.BinarySearch(t.set.Annotators(), s.held.set.Annotators()[person])
	})
	train, held := s.examples(found.Places(found.Table, means, func(person int) (int, bool) { return person, true }), heldPlaces)
	if len(train.list) == 0 || len(held.list) == 0 {
		return d, nil
	}
	// A few axes need less of a network than the pooled head of a large set has.
	first, narrow := len(d.stages), t
	narrow.recipe.Hidden, narrow.epochLength = min(t.recipe.Hidden, 32), min(t.epochLength, 100_000)
	if d.members, err = narrow.addTowers(ctx, d.members, stagePeople, train, held, fromZero); err != nil {
		return d, err
	}
	var axes []calibrate.Affine
	d.People = &head.People{} // enough to merge and tabulate by
	mean := d.Blocks[head.MeanBlock][0]
	for k := range found.Axes {
		if axis, shown := heldPlaces.Calibrate(k, d.held(s, d.stages[first])); shown {
			axis = calibrate.Combine(0, []float64{math.Sqrt(found.Strength(k))}, axis)
			// Ratings leave the axis's zero open: a constant on it can be traded for people's
			// offsets, and a multiple of the mean for their slopes. But most items divide nobody.
			with := found.Prior[(head.Habits+k)*(head.Habits+found.Axes):]
			zero := calibrate.Crowded(mean.Over(d.raw), axis.Over(d.raw), calibrate.Line{Bias: -with[head.Offset], Slope: -with[head.Slope]})
			axes = append(axes, calibrate.Combine(-zero.Bias, []float64{1, -zero.Slope}, axis, mean))
			d.People.Axes, d.People.Lean = len(axes), append(d.People.Lean, zero.Slope)
		}
	}
	d.Calibration = d.With(head.ViewpointBlock, axes...)
	return d, nil
}

// newGuide returns a ridge regression on the embeddings' leading principal
// components. A large table with several judges to a subject needs none.
func (t trainer) newGuide(ctx context.Context, table *annotators.Table, from side) (annotators.Guide, error) {
	set, subjects := from.set, table.Subjects()
	if subjects > 100_000 && table.Len() >= 5*subjects {
		return nil, nil
	}
	basis, err := t.components()
	rank := min(basis.Out, 1<<25/max(subjects, set.Len()))
	if err != nil || rank == 0 {
		return nil, err
	}
	basis = basis.Rows(0, rank)
	coordinates, err := t.feed.project(ctx, set, seq.Indices(set.Len()), basis)
	if err != nil {
		return nil, err
	}
	features, squares := make([]float32, 0, subjects*basis.Out), make([]float64, basis.Out)
	for s := range subjects {
		for j := range basis.Out {
			var v float32
			switch {
			case table.Judges(s) == 0:
			case table.Pairs != nil:
				v = coordinates.Row(table.Pairs[s].A)[j] - coordinates.Row(table.Pairs[s].B)[j]
			default:
				v = coordinates.Row(s)[j]
			}
			features, squares[j] = append(features, v), squares[j]+float64(v)*float64(v)
		}
	}
	// The components are nearly uncorrelated, so scaling each is the whole regression.
	floats.AddConst(floats.Sum(squares)/float64(2*basis.Out)+1e-9, squares)
	for at := range features {
		features[at] /= float32(math.Sqrt(squares[at%basis.Out]))
	}
	x := blas32.General{Rows: subjects, Cols: basis.Out, Stride: basis.Out, Data: features}
	vector := func(values []float32) blas32.Vector { return blas32.Vector{N: len(values), Inc: 1, Data: values} }
	leverage := seq.Of(subjects, func(s int) float64 {
		row := vector(features[s*basis.Out:][:basis.Out])
		return float64(blas32.Dot(row, row))
	})
	return func(scores []float64) []float64 {
		y, slopes := vector(seq.Map(scores, func(v float64) float32 { return float32(v) })), vector(make([]float32, basis.Out))
		blas32.Gemv(blas.Trans, 1, x, y, 0, slopes)
		blas32.Gemv(blas.NoTrans, 1, x, slopes, 0, y)
		return seq.Of(subjects, func(s int) float64 { return float64(y.Data[s]) - scores[s]*leverage[s] })
	}, nil
}

// describePeople returns the card's account of a head's annotators.
func describePeople(h *head.Head, ratedAxes int) *model.People {
	p := h.People
	if p == nil {
		return nil
	}
	people := &model.People{Axes: p.Axes, RatedAxes: ratedAxes, Camps: []float64{}, OffsetStd: h.ScoreScale * math.Sqrt(p.Prior[head.Offset]), Noise: h.ScoreScale * math.Sqrt(p.Noise)}
	for _, camp := range p.Camps {
		people.Camps = append(people.Camps, camp.Share)
	}
	return people
}

// checkViewpoints says whether people's views explain the held-out spread of the
// items that would be flagged. The errors are nil where nothing was held out.
func checkViewpoints(errors *annotators.Errors, predictions []model.Prediction, threshold float64) (c model.Check) {
	flagged := func(item int) bool { return predictions[item].Viewpoint > threshold }
	for i := range predictions {
		if flagged(i) {
			c.Items++
		}
	}
	if errors == nil || c.Items == 0 {
		return model.Check{Figure: agreement.Undefined("it takes an axis of viewpoint and held-out ratings")}
	}
	c.Figure = errors.Explained(flagged)
	c.Shown = c.Items >= agreement.FewestChecked && c.Figure.Low > 0
	return c
}

package train

import (
	"context"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"pluralrm/internal/fault"
	"pluralrm/internal/head"
	"pluralrm/internal/head/calibrate"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// fitGroups trains further hidden units to predict how each group departs from
// the pooled head, which it leaves as it is. Held-out ratings then decide how
// much of each departure to keep.
func (t task) fitGroups(ctx context.Context, d draft) (draft, error) {
	if len(t.groups.Names) == 0 {
		return d, nil
	}
	s, likelihood, departures := t.split, t.plan.likelihood, make([]head.Departures, 2)
	pooled := model.New(model.Card{}, "", t.merge(d))
	for k, from := range []side{s.train, s.held} {
		forecasts := make([]head.Forecast, from.set.Len())
		err := pooled.PredictEach(ctx, from.set, from.fold, func(i int, p model.Prediction) {
			forecasts[i] = head.Forecast{Mean: p.Mean, Variance: p.Std * p.Std, Disagreement: p.Disagreement * p.Disagreement}
		})
		if err != nil {
			return d, err
		}
		departures[k] = likelihood.Departures(t.judgements(from.set), t.groups, forecasts, t.setting.Unit)
	}
	train, held := s.examples(departures[0], departures[1])

	// A group's constant offset needs no network. Take it out first, so that the
	// network and the choice of its epoch attend to what depends on the item.
	offsets := departures[0].Offsets(train.list)
	departures[0].Subtract(offsets)
	departures[1].Subtract(offsets)
	shifts := make([]calibrate.Affine, len(offsets))
	for g, offset := range offsets {
		shifts[g].Bias = offset
	}
	d.Calibration = d.With(head.GroupBlock, shifts...)
	d.Groups, d.GroupLogVar = t.groups.Names, make([]float64, len(shifts))
	if len(train.list) == 0 || len(held.list) == 0 {
		return d, nil
	}

	ensembles, err := t.trainer.trainEnsembles(ctx, d, stageGroups, train, held)
	if err != nil {
		return d, err
	}
	d, outputs, err := d.withEnsembles(s, held, ensembles...)
	if err != nil {
		return d, err
	}
	shifts = departures[1].Calibrate(outputs, offsets, d.Blocks[head.MeanBlock][0])
	if table := t.plan.opts.GroupFeatures; table != nil {
		features, values := standardFeatures(table, d.Groups)
		var byFeature []calibrate.Affine
		shifts, byFeature = calibrate.Features(values, t.groups.Sizes, shifts, d.raw, func(out [][]float64) float64 {
			for _, row := range out { // the residuals have the offsets taken out
				floats.Sub(row, offsets)
			}
			return held.loss(t.trainer.feed.team, out)[0]
		})
		d.Features = features
		d.Calibration = d.With(head.FeatureBlock, byFeature...)
	}
	if d.Calibration = d.With(head.GroupBlock, shifts...); !likelihood.Traits().GroupVariances {
		return d, nil
	}
	return t.fitGroupVariances(ctx, d)
}

// fitGroupVariances sets how far each group's ratings spread around its own mean.
func (t task) fitGroupVariances(ctx context.Context, d draft) (draft, error) {
	s := t.split
	cells := make([][]groupCell, s.held.set.Len())
	t.judgements(s.held.set).EachCell(d.Groups, func(i, group int, y stats.Moments) { cells[i] = append(cells[i], groupCell{group, y}) })
	var misses []calibrate.Miss
	prompts := s.heldPrompts()
	err := t.predict(ctx, d, s.held, func(i int, p model.Prediction) {
		for _, y := range cells[i] {
			misses = append(misses, calibrate.Miss{
				Group: y.group, Prompt: prompts[i], Ratings: y.N, Ratio: float64(float32(y.Error(p.Groups[y.group].Mean) / (y.N * p.Std * p.Std))),
				Explained: min(1, p.BetweenGroups*p.BetweenGroups/(p.Std*p.Std)),
			})
		}
	})
	if err != nil {
		return d, err
	}
	d.GroupLogVar, d.Narrowing = calibrate.GroupVariances(misses, len(d.Groups))
	return d, nil
}

// A groupCell is one group's ratings of an item.
type groupCell struct {
	group int
	stats.Moments
}

func checkFeatures(f *model.GroupFeatures, ratings map[string]int) error {
	if len(f.Columns) == 0 || len(f.Values) != len(f.Groups) ||
		slices.ContainsFunc(f.Values, func(row []float64) bool { return len(row) != len(f.Columns) }) {
		return fault.Badf("--group-features needs a row of numbers for each group, all of one length")
	}
	described := 0
	for _, name := range f.Groups {
		if ratings[name] > 0 {
			described++
		}
	}
	if described < 3 {
		rated := slices.Sorted(maps.Keys(ratings))
		return fault.Badf("--group-features describes %d of the groups that gave ratings, and three are needed: it names %q, and the ratings %q",
			described, f.Groups[:min(3, len(f.Groups))], rated[:min(3, len(rated))])
	}
	return nil
}

// standardFeatures returns the groups' features in standard units. A group that
// the table lacks is average in each.
func standardFeatures(table *model.GroupFeatures, groups []string) ([]head.Feature, *mat.Dense) {
	features, values := make([]head.Feature, len(table.Columns)), mat.NewDense(len(groups), len(table.Columns), nil)
	for j, name := range table.Columns {
		var m stats.Moments
		column := slices.Repeat([]float64{math.NaN()}, len(groups))
		for g, group := range groups {
			if row := slices.Index(table.Groups, group); row >= 0 && !math.IsNaN(table.Values[row][j]) {
				column[g] = table.Values[row][j]
				m.Add(column[g], 1)
			}
		}
		features[j] = head.Feature{Name: name, Centre: m.Mean, Scale: math.Sqrt(m.Squares / max(m.N, 1))}
		for g, v := range column {
			values.Set(g, j, features[j].Standard(v))
		}
	}
	return features, values
}

package explain

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"pluralrm/annotators"
	"pluralrm/annotators/agreement"
	"pluralrm/data"
	"pluralrm/internal/head"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// A Spread splits the variance of one item's ratings into parts that add up to
// it. A part that the data cannot show is NaN, and counts as none.
type Spread struct {
	// Basis is observed for an item with two ratings, and otherwise predicted.
	Basis          model.Basis
	Mean, Variance float64
	// Offsets is the variance that its raters' offsets and slopes make, Groups what
	// groups differ by on this item, and Viewpoints what views add to that.
	Offsets, Viewpoints, Groups float64
	// Implied is what is usually left after those at such a mean, as far as this
	// item has it. Rest is what it has beyond that.
	Implied, Rest float64
}

// A Forecast is what is kept of a prediction.
type Forecast struct {
	Mean, Disagreement float64
	Contested          bool
	std                float64
	// The variances that groups and views are predicted to add, or NaN.
	groups, viewpoints float64
}

// newForecast takes offsets, if given, from the groups' means.
func newForecast(p model.Prediction, offsets []float64) Forecast {
	var means stats.Moments
	for g, own := range p.Groups {
		if offsets != nil {
			own.Mean -= offsets[g]
		}
		means.Add(own.Mean, 1)
	}
	f := Forecast{p.Mean, p.Disagreement, p.Contested, p.Std, means.Squares / means.N, math.NaN()}
	if p.Axes != nil {
		f.viewpoints = p.Viewpoint * p.Viewpoint
	}
	return f
}

// Spreads splits each rated item of set. Offsets and viewpoints are those that the
// ratings alone confirm; where they show no viewpoint, the predicted one stands.
func Spreads(ctx context.Context, set *data.Set, forecasts []Forecast) ([]Spread, error) {
	p := agreement.NewPanel(set)
	spreads, groups := make([]Spread, set.Len()), groupVariances(p.With(floats.SubTo(make([]float64, len(p.Scores)), p.Scores, p.PersonOffsets())), forecasts)
	for i, f := range forecasts {
		y := stats.Summarise(set.Scores(i))
		spreads[i] = Spread{Basis: model.Observed, Mean: y.Mean, Variance: y.Variance(), Offsets: math.NaN(), Viewpoints: f.viewpoints, Groups: groups[i]}
	}
	if t := annotators.Of(set); p.Named() && t.Pairs == nil && t.WhyNeedsModel() == "" {
		fit, err := annotators.Find(ctx, t, nil, nil)
		if err != nil {
			return nil, err
		}
		for i, offsets := range fit.StyleVariances() {
			if fit.Judges(i) < 2 {
				continue
			}
			if spreads[i].Offsets = offsets; fit.Axes > 0 {
				spreads[i].Viewpoints = viewpoints(fit, i, set.AnnotatorsOf(i))
			}
		}
	}
	complete(spreads, len(spreads))
	return spreads, nil
}

// viewpoints returns the variance among an item's raters of what their views add.
func viewpoints(fit *annotators.Fit, item int, annotators []int32) float64 {
	var views []float64
	for _, a := range annotators {
		if a >= 0 {
			views = append(views, fit.Unit*floats.Dot(fit.Persons[a].Vector[head.FirstAxis:], fit.Subject(item)[1:]))
		}
	}
	return stats.Summarise(views).Variance()
}

// groupVariances weighs each item's observed variance between groups against the
// predicted one, by how far the two differ over all items beyond chance.
func groupVariances(p *agreement.Panel, forecasts []Forecast) []float64 {
	between, within, chance := p.Between()
	var pooled, misses, noise stats.Moments
	for i, b := range between {
		if !math.IsNaN(b) {
			pooled.Add(within[i], 1)
			misses.Add(b-orZero(forecasts[i].groups), 1)
		}
	}
	for i, b := range between {
		if !math.IsNaN(b) {
			w := (within[i] + pooled.Mean) / 2
			chance[i] *= w * w
			noise.Add(chance[i], 1)
		}
	}
	signal := max(0, orZero(misses.Variance())-noise.Mean)
	for i, b := range between {
		if between[i] = forecasts[i].groups; !math.IsNaN(b) {
			usual := orZero(between[i]) + misses.Mean
			between[i] = max(0, usual+(b-usual)*signal/(signal+chance[i]+1e-300))
		}
	}
	return between
}

// Predicted splits the predicted variance of some items. The offsets are the
// usual ones of the rated spreads, and the reference shows what a mean implies.
func Predicted(forecasts, reference []Forecast, rated []Spread) []Spread {
	var offsets stats.Moments
	for _, s := range rated {
		if !math.IsNaN(s.Offsets) {
			offsets.Add(s.Offsets, 1)
		}
	}
	if offsets.N == 0 {
		offsets.Mean = math.NaN()
	}
	var spreads []Spread
	for _, f := range slices.Concat(reference, forecasts) {
		spreads = append(spreads, Spread{
			Basis: model.Predicted, Mean: f.Mean, Variance: f.Disagreement * f.Disagreement, Offsets: offsets.Mean, Viewpoints: f.viewpoints, Groups: f.groups,
		})
	}
	complete(spreads, len(reference))
	return spreads[len(reference):]
}

// complete makes the parts exclusive and no more than the whole, and sets Implied
// and Rest by a curve through the first few spreads.
func complete(spreads []Spread, first int) {
	means, left := make([]float64, len(spreads)), make([]float64, len(spreads))
	for i := range spreads {
		s := &spreads[i]
		s.Viewpoints = max(0, s.Viewpoints-orZero(s.Groups))
		known := orZero(s.Offsets) + orZero(s.Viewpoints) + orZero(s.Groups)
		if known > s.Variance {
			scale := s.Variance / known
			s.Offsets, s.Viewpoints, s.Groups, known = scale*s.Offsets, scale*s.Viewpoints, scale*s.Groups, s.Variance
		}
		means[i], left[i] = s.Mean, s.Variance-known
	}
	c := fitCurve(means[:first], left[:first])
	for i := range spreads {
		implied, _ := c.at(means[i])
		spreads[i].Implied = max(0, min(implied, left[i]))
		spreads[i].Rest = left[i] - orZero(spreads[i].Implied)
	}
}

func orZero(x float64) float64 {
	if math.IsNaN(x) {
		return 0
	}
	return x
}

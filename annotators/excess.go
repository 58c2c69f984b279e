package annotators

import (
	"context"
	"math"

	"pluralrm/data"
	"pluralrm/internal/fault"
	"pluralrm/internal/head"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// StyleVariances returns the variance among each subject's judges that their response
// styles explain, in the squared units of the ratings. It is zero below two judges.
func (f *Fit) StyleVariances() []float64 {
	variances := make([]float64, f.Subjects())
	f.each(len(variances), func(i int) {
		x := [...]float64{1, f.Subject(i)[0]}
		var m stats.Moments
		for _, e := range f.bySubject.of(i) {
			m.Add(dot(x[:], f.Persons[e.other].Vector), 1)
		}
		variances[i] = f.Unit * f.Unit * m.Squares / max(1, m.N-1)
	})
	return variances
}

// fewestForExcess is the fewest items on which a curve of variance by mean is fitted.
const fewestForExcess = 20

// Excess returns each item's variance among annotators less what its mean, and the
// response styles of those who rated it, imply; and that implied variance. Each is fitted
// over the set's items, to the ratings and to the predictions apart, and the two
// are blended with a prediction worth prior ratings. With a nil prior, ratings have no part.
func Excess(ctx context.Context, set *data.Set, predictions []model.Prediction, prior *float64) (excess, implied []float64, err error) {
	if set.Len() < fewestForExcess {
		return nil, nil, fault.Badf("the variance that a mean implies is fitted on the items themselves, which takes %d of them, and there are %d", fewestForExcess, set.Len())
	}
	styles := make([]float64, set.Len())
	if t := Of(set); t.Pairs == nil && t.WhyNeedsModel() == "" && prior != nil {
		f, err := Find(ctx, t, nil, nil)
		if err != nil {
			return nil, nil, err
		}
		styles = f.StyleVariances()
	}
	var predicted, observed curve
	var rated []int
	for i, p := range predictions {
		weight := 1.0
		if p.Unfamiliar {
			weight = none
		}
		predicted.add(p.Mean, 0, p.Disagreement*p.Disagreement, weight)
		if y := stats.Summarise(set.Scores(i)); y.N > 1 && prior != nil {
			observed.add(y.Mean, styles[i], y.Variance(), y.N-1)
			rated = append(rated, i)
		}
	}
	implied, excess = predicted.fit(), make([]float64, set.Len())
	for i := range excess {
		excess[i] = predicted.variances[i] - implied[i]
	}
	if len(rated) >= fewestForExcess {
		for j, fit := range observed.fit() {
			i, share := rated[j], observed.weights[j]/(observed.weights[j]+*prior)
			excess[i] += share * (observed.variances[j] - fit - excess[i])
			implied[i] += share * (fit - implied[i])
		}
	}
	return excess, implied, nil
}

// A curve is a weighted regression of variances on a parabola in the mean, and on the variance of styles.
type curve struct{ means, styles, variances, weights []float64 }

func (c *curve) add(mean, styles, variance, weight float64) {
	c.means, c.styles, c.variances, c.weights = append(c.means, mean), append(c.styles, styles), append(c.variances, variance), append(c.weights, weight)
}

func (c *curve) fit() []float64 {
	var means, styles stats.Moments
	for i, w := range c.weights {
		means.Add(c.means[i], w)
		styles.Add(c.styles[i], w)
	}
	standard := func(x float64, m stats.Moments) float64 { return (x - m.Mean) / (math.Sqrt(m.Squares/m.N) + none) }
	terms := func(i int) []float64 {
		z := max(-head.CurvatureReach, min(head.CurvatureReach, standard(c.means[i], means)))
		return []float64{1, z, z * z, standard(c.styles[i], styles)}
	}
	ridge := stats.NewRidge(4)
	for i, w := range c.weights {
		ridge.Add(terms(i), c.variances[i], w/means.N)
	}
	slopes := ridge.Solve(none).Slopes
	return seq.Of(len(c.means), func(i int) float64 { return dot(slopes, terms(i)) })
}

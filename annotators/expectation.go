package annotators

import (
	"math"

	"pluralrm/data"
	"pluralrm/internal/head"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// An Expectation is the part of a head's predictions that people are estimated by.
type Expectation struct {
	means, variances []float64
	axes             [][]float64 // a column of the items' positions for each
}

// Add appends the next items.
func (e *Expectation) Add(predictions ...model.Prediction) {
	for _, p := range predictions {
		e.means, e.variances = append(e.means, p.Mean), append(e.variances, p.Std*p.Std)
		if e.axes == nil {
			e.axes = make([][]float64, len(p.Axes))
		}
		for k, v := range p.Axes {
			e.axes[k] = append(e.axes[k], v)
		}
	}
}

// Table tabulates a set in a head's units, and returns what is expected of each
// subject: a column for its mean, then one for each axis.
//
// A vote becomes the difference of means that it argues for, to first order in
// Thurstone's model, with the variance that goes with that.
func (e *Expectation) Table(h *head.Constants, set *data.Set) (*Table, [][]float64) {
	expected := make([][]float64, 1+len(e.axes))
	standard := func(x float64) float64 { return max(-10, min(10, x/h.ScoreScale)) } // an unfamiliar item may be far out
	if !h.Likelihood().Traits().Votes {
		for i, mean := range e.means {
			expected[0] = append(expected[0], standard(mean-h.ScoreCentre))
			for k, axis := range e.axes {
				expected[1+k] = append(expected[1+k], standard(axis[i])+h.People.Lean[k]*expected[0][i])
			}
		}
		return ratingsOf(set, h.ScoreCentre, h.ScoreScale), expected
	}
	t := votesOf(set)
	for s, p := range t.Pairs {
		gap, std := standard(e.means[p.A]-e.means[p.B]), math.Sqrt(e.variances[p.A]+e.variances[p.B])
		lead := max(-1.5, min(1.5, gap/std)) // beyond that, one stray vote would count for too much
		share, density := stats.NormalCDF(lead), math.Exp(-lead*lead/2)/(math.Sqrt(2*math.Pi)*std)
		own := t.bySubject.of(s)
		for j, vote := range own {
			own[j].y = float32(gap + (float64(vote.y+1)/2-share)/density)
		}
		// The factor is one for an even pair of typical items.
		t.noise, expected[0] = append(t.noise, float32(share*(1-share)/(density*density*math.Pi))), append(expected[0], gap)
		for k, axis := range e.axes {
			expected[1+k] = append(expected[1+k], standard(axis[p.A]-axis[p.B])+h.People.Lean[k]*gap)
		}
	}
	t.byPerson = t.bySubject.transposed(t.byPerson.len())
	return t, expected
}

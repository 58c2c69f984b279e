package eval

import (
	"math"

	"pluralrm/data"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// widenInterval allows for cross-fitting in an interval. Two items that agree by chance
// each help to predict the other, so luck counts twice, and a bootstrap that
// takes the predictions as given finds as little as half the variance.
func widenInterval(f *model.Figure) {
	f.Low, f.High = f.Value-math.Sqrt2*(f.Value-f.Low), f.Value+math.Sqrt2*(f.High-f.Value)
}

func widenShare(f *model.Figure) {
	widenInterval(f)
	f.Low, f.High = max(0, f.Low), min(1, f.High)
}

// widenQuality allows in q, which measures m on set, for the calibration that was
// fitted to these very ratings, and for cross-fitting if there was any.
func widenQuality(q *model.Quality, m *model.Model, set *data.Set, crossFitted bool) {
	widenGain := func(gain *model.Figure, ratings int) {
		const slopes = 3 // about as many as calibration keeps by chance; each gains a nat for nothing
		if crossFitted {
			widenInterval(gain)
		}
		gain.Low -= slopes / float64(ratings)
	}
	widenGain(&q.Gain, min(q.Ratings, gaussianRatings(m, set)))
	if q.Ordinal != nil {
		widenGain(&q.Ordinal.Gain, q.Ratings)
	}
	if q.Comparisons != nil && crossFitted {
		widenShare(&q.Comparisons.Accuracy)
	}
	if q.Groups != nil {
		widenGain(&q.Groups.Gain, q.Ratings)
	}
}

// gaussianRatings is how many normal ratings a Gaussian likelihood learns as much
// from as from these. Where a rating is rare, few items count.
func gaussianRatings(m *model.Model, set *data.Set) int {
	if len(set.Votes()) > 0 || m.Labels() != nil {
		return math.MaxInt
	}
	squares := seq.Of(set.Len(), func(i int) float64 { return stats.Summarise(set.Scores(i)).Error(m.Card().Scale.Mean) })
	return max(1, int(3*stats.EffectiveSize(squares)))
}

// widenPicks does the same for picks, which may be nil.
func widenPicks(q *model.PickQuality) {
	if q == nil {
		return
	}
	for k := range q.Rules {
		rule := &q.Rules[k]
		widenShare(&rule.Accuracy)
		widenInterval(&rule.OverLonger)
		for n := range rule.BestOf {
			widenInterval(&rule.BestOf[n].Gain)
		}
	}
}

package agreement

import (
	"math"

	"pluralrm/model"
)

// WidenInterval allows for cross-fitting in an interval. Two items that agree by chance
// each help to predict the other, so luck counts twice, and a bootstrap that
// takes the predictions as given finds as little as half the variance.
func WidenInterval(f *model.Figure) {
	f.Low, f.High = f.Value-math.Sqrt2*(f.Value-f.Low), f.Value+math.Sqrt2*(f.High-f.Value)
}

func widenShare(f *model.Figure) {
	WidenInterval(f)
	f.Low, f.High = max(0, f.Low), min(1, f.High)
}

// widenGain widens the interval of a gain, and lowers it too: each slope that
// calibration fitted to these ratings gains a nat for nothing.
func widenGain(gain *model.Figure, ratings int) {
	const slopes = 3 // about as many as it keeps by chance
	WidenInterval(gain)
	gain.Low -= slopes / float64(ratings)
}

// WidenQuality allows for cross-fitting in the figures of cross-validated predictions.
func WidenQuality(q *model.Quality) {
	widenGain(&q.Gain, q.Ratings)
	if q.Ordinal != nil {
		widenGain(&q.Ordinal.Gain, q.Ratings)
	}
	if q.Comparisons != nil {
		widenShare(&q.Comparisons.Accuracy)
	}
	if q.Groups != nil {
		widenGain(&q.Groups.Gain, q.Ratings)
	}
}

// WidenPicks does the same for picks, which may be nil.
func WidenPicks(q *model.PickQuality) {
	if q == nil {
		return
	}
	for k := range q.Rules {
		rule := &q.Rules[k]
		widenShare(&rule.Accuracy)
		WidenInterval(&rule.OverLonger)
		for n := range rule.BestOf {
			WidenInterval(&rule.BestOf[n].Gain)
		}
	}
}

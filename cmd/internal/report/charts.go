package report

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"pluralrm/annotators/agreement"
	"pluralrm/data"
	"pluralrm/internal/head"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// shuffled returns the numbers below n in a fixed random order.
func shuffled(n int) []int {
	return stats.Order(seq.Of(n, func(i int) float64 { return float64(stats.Hash(uint64(i))) }))
}

// sample returns at most n items, at random but in their order.
func (s *source) sample(n int) []int {
	items := shuffled(s.set.Len())[:min(n, s.set.Len())]
	slices.Sort(items)
	return items
}

// A scatter has a point for each of a sample of the items.
type scatter struct {
	Items  int     `json:"items"`
	Points []point `json:"points"`
}

type point struct {
	Predicted [2]number `json:"predicted"` // mean, disagreement
	// Observed divides by n, so that it cannot exceed what the scale allows.
	Observed *[2]number  `json:"observed,omitempty"`
	Cause    model.Cause `json:"cause,omitempty"`
	// Prompt is the row of its prompt in the listing, if that has it.
	Prompt *int `json:"prompt,omitempty"`
}

const scatterPoints = 3000

func (s *source) scatter(listed map[string]int) scatter {
	sc := scatter{Items: s.set.Len()}
	for _, i := range s.sample(scatterPoints) {
		p := s.predictions[i]
		at := point{Predicted: [2]number{s.scale.round(p.Mean), s.scale.round(p.Disagreement)}, Cause: p.ContestedBy}
		if y := stats.Summarise(s.scores(i)); y.N > 1 {
			at.Observed = &[2]number{s.scale.round(y.Mean), s.scale.round(math.Sqrt(y.Squares / y.N))}
		}
		if row, ok := listed[s.set.PromptID(i).String()]; ok {
			at.Prompt = &row
		}
		sc.Points = append(sc.Points, at)
	}
	return sc
}

// A calibration sets what was predicted against what happened.
type calibration struct {
	// Of is "mean", "disagreement", "intervals", "shares" or "votes".
	Of     string      `json:"of"`
	Points [][2]number `json:"points"`
}

type outcome struct{ predicted, observed, weight float64 }

const calibrationBins = 10

// binned averages outcomes in bins of equal count, by what was predicted.
func binned(outcomes []outcome, finish func(float64) number) (points [][2]number) {
	slices.SortStableFunc(outcomes, func(a, b outcome) int { return cmp.Compare(a.predicted, b.predicted) })
	bins := min(calibrationBins, (len(outcomes)+4)/5)
	for b := range bins {
		var predicted, observed stats.Moments
		for _, o := range outcomes[b*len(outcomes)/bins : (b+1)*len(outcomes)/bins] {
			predicted.Add(o.predicted, o.weight)
			observed.Add(o.observed, o.weight)
		}
		points = append(points, [2]number{finish(predicted.Mean), finish(observed.Mean)})
	}
	return points
}

// calibrations go by the items that have a held-out prediction.
func (s *source) calibrations() []calibration {
	var means, variances, shares, votes []outcome
	rows := s.trained.HeldOut()
	set, predictions := s.set.Subset(rows), seq.Pick(s.predictions, rows)
	for j, p := range predictions {
		scores := s.scores(rows[j])
		y := stats.Summarise(scores)
		if y.N == 0 {
			continue
		}
		means = append(means, outcome{p.Mean, y.Mean, 1})
		if y.N > 1 {
			variances = append(variances, outcome{p.Disagreement * p.Disagreement, y.Variance(), 1})
		}
		for level, predicted := range p.Shares {
			given := floats.Count(func(y float64) bool { return head.NearestLevel(s.card.Scale.Levels, y) == level }, scores)
			shares = append(shares, outcome{predicted, float64(given) / y.N, y.N})
		}
	}
	for _, pair := range agreement.Pairs(set) {
		n, forA := pair.ForA+pair.ForB, s.model.Prefer(predictions[pair.A], predictions[pair.B])
		if forA >= 0.5 {
			votes = append(votes, outcome{forA, pair.ForA / n, n})
		} else {
			votes = append(votes, outcome{1 - forA, pair.ForB / n, n})
		}
	}
	all := []calibration{
		{"mean", binned(means, s.scale.round)},
		{"disagreement", binned(variances, func(v float64) number { return s.scale.round(math.Sqrt(v)) })},
		{"intervals", s.coverage(set, predictions)},
		{"shares", binned(shares, share)},
		{"votes", binned(votes, share)},
	}
	return slices.DeleteFunc(all, func(c calibration) bool { return c.Points == nil })
}

// coverage gives the share of the ratings within each central interval of a Gaussian head.
func (s *source) coverage(set *data.Set, predictions []model.Prediction) (points [][2]number) {
	if s.ratings == 0 || !agreement.Judged(set) || len(s.card.Scale.Levels) > 0 {
		return nil
	}
	sizes := []float64{0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95}
	for k, covered := range agreement.Coverage(set, predictions, nil, sizes...) {
		points = append(points, [2]number{number(sizes[k]), share(covered)})
	}
	return points
}

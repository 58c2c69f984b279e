package agreement

import (
	"slices"

	"pluralrm/internal/stats"
	"pluralrm/model"
)

// Alpha returns Krippendorff's alpha under three metrics: one minus the mean
// distance between ratings of one item over that between any two ratings
// (Krippendorff 2011). Items with a single rating do not count.
//
// No coincidence matrix is built. Squared differences sum to a variance, and
// the ordinal metric is the interval metric on mid-ranks. The bootstrap holds
// the ranks fixed, and follows the nominal chance agreement to first order.
func Alpha(set Rated, prompts []int) (nominal, ordinal, interval model.Figure) {
	scale := ScaleOf(set, 2)
	midRank := make([]float64, len(scale.Counts))
	var total, samePairs float64
	for level, count := range scale.Counts {
		c := float64(count)
		midRank[level] = total + c/2
		total += c
		samePairs += c * c
	}

	matches, ranks, values := newTally(prompts), newTally(prompts), newTally(prompts)
	zero := origin(set, 2)
	var levels []int
	for i := range set.Len() {
		scores := set.Scores(i)
		if len(scores) < 2 {
			continue
		}
		var rank, value stats.Moments
		var common float64
		levels = levels[:0]
		for _, y := range scores {
			level, _ := slices.BinarySearch(scale.Levels, y)
			levels = append(levels, level)
			rank.Add(midRank[level]-total/2, 1)
			value.Add(y-zero, 1)
			common += float64(scale.Counts[level])
		}
		matches.add(i, value.N, unequalPairs(levels)/(value.N-1), common)
		addSquares(ranks, i, rank)
		addSquares(values, i, value)
	}

	nominal = matches.figure(func(s []float64) float64 {
		n, observed, common := s[0], s[1], s[2]
		chance := 2*common/(n*total) - samePairs/(total*total)
		return 1 - observed*(n-1)/(n*n*(1-chance))
	}, noPairs, noVariation)
	return nominal, ranks.figure(squaredAlpha, noPairs, noVariation), values.figure(squaredAlpha, noPairs, noVariation)
}

// unequalPairs counts the ordered pairs that differ. It sorts levels.
func unequalPairs(levels []int) float64 {
	slices.Sort(levels)
	pairs, lower := 0, 0
	for j := range levels {
		if levels[j] != levels[lower] {
			lower = j
		}
		pairs += 2 * lower
	}
	return float64(pairs)
}

func addSquares(t *tally, item int, m stats.Moments) {
	t.add(item, m.N, m.N*m.Variance(), m.N*m.Mean, m.Error(0))
}

func squaredAlpha(s []float64) float64 {
	n, within, sum, squares := s[0], s[1], s[2], s[3]
	return 1 - (within/n)/((squares-sum*sum/n)/(n-1))
}

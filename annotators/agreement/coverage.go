package agreement

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"pluralrm/data"
	"pluralrm/internal/head"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// A scale is stepped if it has up to mostSteps levels, with ratingsPerStep for each.
const mostSteps, ratingsPerStep = 20, 10

// Coverage returns the share of a set's ratings within the predicted central
// intervals of the given sizes. Levels are those of an ordinal model, or nil.
//
// On a stepped scale an interval holds a level or misses it, so even a perfect
// head's 50% interval could cover a fifth. There a rating stands for the range of
// quantiles that its level spans, and counts as far as that range is inside: the
// non-randomised PIT of Czado, Gneiting and Held (2009).
func Coverage(set *data.Set, predictions []model.Prediction, levels []float64, sizes ...float64) []float64 {
	inside, n := make([]float64, len(sizes)), 0.0
	for i := range set.Len() {
		n += float64(len(set.Scores(i)))
	}
	if levels == nil {
		if levels = ScaleOf(set, 1).Levels; len(levels) > mostSteps || len(levels) < 2 || n < float64(ratingsPerStep*len(levels)) {
			levels = nil
		}
	}
	for i := range predictions {
		for _, y := range set.Scores(i) {
			low, high := quantiles(&predictions[i], levels, y)
			for k, size := range sizes {
				if from, to := (1-size)/2, (1+size)/2; high-low > 1e-12 {
					inside[k] += max(0, min(high, to)-max(low, from)) / (high - low)
				} else {
					inside[k] += stats.Indicator(from <= low && low <= to)
				}
			}
		}
	}
	floats.Scale(1/n, inside)
	return inside
}

// quantiles returns the predicted shares of ratings below y, and up to it.
func quantiles(p *model.Prediction, levels []float64, y float64) (low, high float64) {
	below := func(x float64) float64 { return stats.NormalCDF((x - p.Mean) / p.Std) }
	switch {
	case levels == nil:
		low = below(y)
		return low, low
	case p.Shares != nil:
		level := head.NearestLevel(levels, y)
		for _, share := range p.Shares[:level] {
			low += share
		}
		return low, low + p.Shares[level]
	}
	level, _ := slices.BinarySearch(levels, y)
	from, to := math.Inf(-1), math.Inf(1)
	if level > 0 {
		from = (levels[level-1] + y) / 2
	}
	if level+1 < len(levels) {
		to = (y + levels[level+1]) / 2
	}
	return below(from), below(to)
}

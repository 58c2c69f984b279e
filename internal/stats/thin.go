package stats

import "gonum.org/v1/gonum/floats"

// EffectiveSize is the number of equal weights that are worth as much as these (Kish 1965).
// Of squared errors, it counts the items that carry their total: a third of the items if
// the errors are normal, and those with the rare label if one label is rare.
func EffectiveSize(weights []float64) float64 {
	norm := floats.Norm(weights, 2)
	if norm == 0 {
		return 0
	}
	ratio := floats.Sum(weights) / norm
	return ratio * ratio
}

// Trust is the part of a fit to keep, given the chi-squared statistic for it and
// the number of items that carry it, by EffectiveSize. A fit that passed a test by chance costs about
// chiSquared / carriers on new items, so the fewer they are, the clearer it must be.
func Trust(chiSquared, carriers float64) float64 {
	if !(chiSquared > 0 && carriers > 0) {
		return 0
	}
	// With very few, chance also gives large statistics more often than it should.
	halfTrusted := 100 / carriers * (1 + 30/carriers)
	return 1 / (1 + halfTrusted/chiSquared)
}

// LeastShare is the lowest variance that so many carriers support, as a share
// of the average one. Items that seem calmer may only have missed them by chance.
func LeastShare(carriers float64) float64 {
	const missed = 8
	return missed / (missed + carriers)
}

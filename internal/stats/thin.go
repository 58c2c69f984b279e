package stats

import "gonum.org/v1/gonum/floats"

// Carriers counts the items that carry a total of squared errors, as Kish's
// effective sample size does. It is a third of the items if their errors are
// normal, and the number of items with the rare label if one label is rare.
func Carriers(squares []float64) float64 {
	norm := floats.Norm(squares, 2)
	if norm == 0 {
		return 0
	}
	ratio := floats.Sum(squares) / norm
	return ratio * ratio
}

// Trust is the part of a fit to keep, given the chi-squared statistic for it and
// the number of Carriers. A fit that passed a test by chance costs about
// chiSquared / carriers on new items, so the fewer they are, the clearer it must be.
func Trust(chiSquared, carriers float64) float64 {
	if !(chiSquared > 0 && carriers > 0) {
		return 0
	}
	// With very few, chance also gives large statistics more often than it should.
	halfTrusted := 100 / carriers * (1 + 30/carriers)
	return 1 / (1 + halfTrusted/chiSquared)
}

// LeastShare is the lowest variance that so many Carriers support, as a share
// of the average one. Items that seem calmer may only have missed them by chance.
func LeastShare(carriers float64) float64 {
	const missed = 8
	return missed / (missed + carriers)
}

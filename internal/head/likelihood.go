package head

import (
	"maps"
	"slices"

	"pluralrm/internal/head/calibrate"
	"pluralrm/internal/stats"
)

// Likelihoods holds each likelihood by the name that checkpoints and flags give it.
var Likelihoods = map[string]Likelihood{
	KindGaussian:    gaussian{},
	KindOrdinal:     ordinal{},
	KindComparisons: comparison{},
	KindCategorical: categorical{},
}

// RatingKinds names the likelihoods that learn from ratings, in order.
func RatingKinds() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(Likelihoods)), func(kind string) bool { return Likelihoods[kind].Traits().Votes })
}

// A Likelihood is a kind of head: all that depends on what people give and on
// how it is distributed. Each has one file, and may embed another to share its ways.
type Likelihood interface {
	Traits() Traits
	// Scale describes the judgements of the given items. Bins, if not zero, is
	// the number of levels that the user asked for.
	Scale(j Judgements, items []int, bins int) (Scale, error)
	// Pooled returns the objective of the pooled head.
	Pooled(j Judgements, s Setting) Pooled
	// Departures returns the objective of the groups' heads, given the pooled
	// head's forecast for each item and the unit that the network works in.
	Departures(j Judgements, groups Groups, pooled []Forecast, unit float64) Departures
	// Outputs names the blocks that Forecast reads.
	Outputs(c *Constants) []Output
	// Forecast decodes those blocks, laid end to end. It may keep or change out.
	Forecast(h *Head, out []float64) Forecast
	// Shifted is the forecast for people who rate higher by about shift. It keeps
	// any shares in the given slice.
	Shifted(h *Head, f Forecast, shift float64, shares []float64) Forecast
	Measures(s Scale) Measures
}

// Traits are what the rest of the program may know of a likelihood.
type Traits struct {
	// Predicts completes the sentence "It predicts".
	Predicts string
	// Blocks give the distribution of a rating. The first gives its mean.
	Blocks []string
	// Votes says that it learns from votes on pairs, and so has no rating scale.
	Votes bool
	// Levels says that it gives a share to each level of the scale.
	Levels bool
	// Nominal says that those are labels without an order. Such a head has no
	// mean, and so no reward, groups or annotators.
	Nominal bool
	// GroupVariances says that each group has a variance of its own to fit.
	GroupVariances bool
}

// Judgements are the ratings and votes of some items.
type Judgements interface {
	Len() int
	// EachRating calls f with an item's ratings and their weights, in rising
	// order, so that no sum depends on the order in which a file lists them.
	EachRating(item int, f func(y, weight float64))
	// EachCell calls f with each of the named groups' ratings of each item.
	EachCell(groups []string, f func(item, group int, y stats.Moments))
	Pairs() []Pair
	// GroupPairs returns, for each of Pairs, the votes of the named groups.
	GroupPairs(groups []string) [][]GroupPair
}

// Scale is model.Scale.
type Scale struct {
	Min, Max, Mean, Std float64
	Levels, Shares      []float64
}

// Farthest is the squared distance from the mean to the farthest rating, in
// variances. It is about 1/p if a share p of 0/1 ratings are ones, and 1 if none vary.
func (s Scale) Farthest() float64 {
	if s.Std == 0 {
		return 1
	}
	z := max(s.Max-s.Mean, s.Mean-s.Min) / s.Std
	return z * z
}

// A Setting is what an objective depends on besides the judgements.
type Setting struct {
	Scale
	// The network's outputs are in standard units: (rating - Centre) / Unit.
	Centre, Unit float64
	// The loss gains FloorWeight * relu(Floor - variance) for each item.
	Floor, FloorWeight float64
	// Plain asks for the negative log-likelihood and nothing else.
	Plain bool
}

// Groups names the groups, in order, and counts the judgements of each.
type Groups struct {
	Names []string
	Sizes []float64
}

// A Measure is the loss of a forecast on an item's ratings.
type Measure func(f Forecast, ratings []float64) float64

// Measures are the losses that eval reports. NLL and LogLoss are sums over the
// ratings. One that does not apply is nil.
type Measures struct{ NLL, LogLoss, Distance Measure }

// Forecast is what a head says of one item's ratings.
type Forecast struct {
	Mean, Variance float64
	// Disagreement is the part of Variance that lies among annotators.
	Disagreement float64
	// Shares holds the probability of each level, where there are levels.
	Shares []float64
}

// Pooled is the objective of a pooled head.
type Pooled interface {
	Starter
	// Calibrate adds the likelihood's blocks to c. Square is the square of the
	// standardised mean, as far as the hidden units can give it.
	Calibrate(c Calibration, held calibrate.Held, square calibrate.Affine) Calibration
}

// Departures is the objective of the groups' heads: an output for each group,
// which is added to the pooled mean.
type Departures interface {
	Objective
	// Offsets fits each group's constant departure on the given examples.
	Offsets(examples []int) []float64
	// Subtract takes offsets out of the targets.
	Subtract(offsets []float64)
	// Calibrate returns each group's whole departure, given the pooled mean.
	Calibrate(held calibrate.Held, offsets []float64, mean calibrate.Affine) []calibrate.Affine
}

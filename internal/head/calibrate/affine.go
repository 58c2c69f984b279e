// Package calibrate corrects a network's raw outputs by regressions on held-out
// items, where errors are their true size. Every correction is linear in those
// outputs, so it folds into the output layers and the checkpoint stays plain.
package calibrate

import (
	"maps"
	"slices"

	"pluralrm/internal/seq"

	"gonum.org/v1/gonum/stat"
)

// An Affine is Bias plus some of an item's raw outputs, each times a slope.
type Affine struct {
	// Terms rise by output and have no slope of zero. Each of thousands of groups has only a few.
	Terms []Term
	Bias  float64
}

// A Term is the slope on one raw output.
type Term struct {
	Output int
	Slope  float64
}

// Pick passes output k through.
func Pick(k int) Affine { return Affine{Terms: []Term{{k, 1}}} }

// Ensembles locates the raw outputs of Count ensembles. Each has Width of them, and
// they lie one after another from First.
type Ensembles struct{ First, Count, Width int }

// Index locates an ensemble's output k.
func (t Ensembles) Index(ensemble, k int) int { return t.First + ensemble*t.Width + k }

// Pick returns each ensemble's output k.
func (t Ensembles) Pick(k int) []Affine {
	return seq.Of(t.Count, func(ensemble int) Affine { return Pick(t.Index(ensemble, k)) })
}

// Over returns a's value on each row.
func (a Affine) Over(raw [][]float64) []float64 {
	values := make([]float64, len(raw))
	for i, row := range raw {
		values[i] = a.Bias
		for _, t := range a.Terms {
			values[i] += t.Slope * row[t.Output]
		}
	}
	return values
}

// Centred returns the parts, each less its mean over the rows.
func Centred(raw [][]float64, parts ...Affine) []Affine {
	parts = slices.Clone(parts)
	for j := range parts {
		parts[j].Bias -= stat.Mean(parts[j].Over(raw), nil)
	}
	return parts
}

// Combine returns bias plus the weighted sum of the parts.
func Combine(bias float64, weights []float64, parts ...Affine) Affine {
	sum, slopes := Affine{Bias: bias}, map[int]float64{}
	for j, part := range parts {
		for _, t := range part.Terms {
			slopes[t.Output] += weights[j] * t.Slope
		}
		sum.Bias += weights[j] * part.Bias
	}
	for _, k := range slices.Sorted(maps.Keys(slopes)) {
		if slopes[k] != 0 {
			sum.Terms = append(sum.Terms, Term{k, slopes[k]})
		}
	}
	return sum
}

// Average returns the mean of the parts.
func Average(parts []Affine) Affine {
	return Combine(0, slices.Repeat([]float64{1 / float64(len(parts))}, len(parts)), parts...)
}

// Package calibrate corrects a network's raw outputs by regressions on held-out
// items, where errors are their true size. Every correction is linear in those
// outputs, so it folds into the output layers and the checkpoint stays plain.
package calibrate

import (
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
)

// An Affine is Bias + Slopes · raw, for an item's raw outputs.
type Affine struct {
	Slopes []float64
	Bias   float64
}

// Pick passes output k through.
func Pick(k int) Affine { return Affine{Slopes: append(make([]float64, k), 1)} }

// Towers locates the raw outputs of Count towers. Each has Width of them, and
// they lie one after another from First.
type Towers struct{ First, Count, Width int }

// Index is the place of a tower's output k.
func (t Towers) Index(tower, k int) int { return t.First + tower*t.Width + k }

// Pick returns each tower's output k.
func (t Towers) Pick(k int) []Affine {
	picks := make([]Affine, t.Count)
	for tower := range picks {
		picks[tower] = Pick(t.Index(tower, k))
	}
	return picks
}

// Over returns a's value on each row.
func (a Affine) Over(raw [][]float64) []float64 {
	values := make([]float64, len(raw))
	for i, row := range raw {
		values[i] = a.Bias + floats.Dot(a.Slopes, row[:len(a.Slopes)])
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
	sum := Affine{Bias: bias}
	for j, part := range parts {
		sum.Slopes = append(sum.Slopes, make([]float64, max(0, len(part.Slopes)-len(sum.Slopes)))...)
		floats.AddScaled(sum.Slopes[:len(part.Slopes)], weights[j], part.Slopes)
		sum.Bias += weights[j] * part.Bias
	}
	return sum
}

// Average returns the mean of the parts.
func Average(parts []Affine) Affine {
	return Combine(0, slices.Repeat([]float64{1 / float64(len(parts))}, len(parts)), parts...)
}

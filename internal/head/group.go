package head

import (
	"math"

	"gonum.org/v1/gonum/stat"
)

// Cell holds one group's ratings of one item.
type Cell struct {
	Group int
	// Weight is the precision of Residual, in ratings.
	Weight float64
	// Residual is the group's mean rating less the pooled head's mean.
	Residual float64
}

// Contrast trains an output for each group to predict its residuals.
//
// The pooled head's error on an item is common to all its cells and says
// nothing of groups, so the loss is generalised least squares with a random
// effect for the item: differences within an item count in full, and what its
// cells share counts for little.
type Contrast struct {
	Groups int
	Cells  [][]Cell // by item
	// ItemVariance is the variance of the pooled head's error over that of a rating.
	ItemVariance float64
}

// Layout implements Likelihood.
func (c Contrast) Layout() Layout { return Layout{Rows: 1, Term: make([]int, c.Groups)} }

// Len implements Likelihood.
func (c Contrast) Len() int { return len(c.Cells) }

// Item implements Likelihood.
func (Contrast) Item(example, _ int) int { return example }

// Weight implements Likelihood.
func (c Contrast) Weight(example int) float64 {
	total := 0.0
	for _, cell := range c.Cells[example] {
		total += cell.Weight
	}
	return total
}

// Common estimates the error that an item's cells share, given the groups' shifts.
func (c Contrast) Common(item int, shifts []float64) float64 {
	var sum, total float64
	for _, cell := range c.Cells[item] {
		sum += cell.Weight * (cell.Residual - shifts[cell.Group])
		total += cell.Weight
	}
	return sum * c.ItemVariance / (1 + total*c.ItemVariance)
}

// Loss implements Likelihood.
func (c Contrast) Loss(example int, out, grad, terms []float64, per Per) {
	clear(grad)
	common := c.Common(example, out)
	for _, cell := range c.Cells[example] {
		miss := cell.Residual - out[cell.Group]
		terms[0] += per.Rating * cell.Weight * miss * (miss - common) / 2
		grad[cell.Group] = -per.Rating * cell.Weight * (miss - common)
	}
}

// GroupForecast is what a head says of one group's ratings of an item.
type GroupForecast struct{ Mean, Variance float64 }

// groups fills in each group's forecast and returns the variance of the trained
// groups' means. Groups that adapters added follow those and do not count in it.
func (s *Scorer) groups(dst []GroupForecast, f Forecast, shifts, scratch []float64) float64 {
	h := s.head
	for g, shift := range shifts {
		dst[g] = GroupForecast{Mean: f.Mean + shift}
		if h.Kind == KindOrdinal {
			h.tilt(scratch, f, shift)
			dst[g].Mean, dst[g].Variance = h.levelMoments(scratch)
		}
	}
	between := 0.0
	if len(h.Groups) > 0 {
		means := scratch[:0:cap(scratch)]
		for _, group := range dst[:len(h.Groups)] {
			means = append(means, group.Mean)
		}
		between = max(0, stat.PopVariance(means, nil))
	}
	if h.Kind != KindOrdinal {
		within := f.Variance * math.Exp(h.Narrowing*min(1, between/f.Variance))
		for g := range dst {
			if g == len(h.Groups) {
				within = f.Variance // an added group's mean is less sure
			}
			dst[g].Variance = within * s.groupScale[g]
		}
	}
	return between
}

// GroupShares returns an ordinal head's distribution for a group with the given shift.
func (h *Head) GroupShares(f Forecast, shift float64) []float64 {
	shares := make([]float64, len(h.Levels))
	h.tilt(shares, f, shift)
	return shares
}

// Feature is a number that describes groups, with its standardisation.
type Feature struct {
	Name   string  `json:"name"`
	Centre float64 `json:"centre"`
	Scale  float64 `json:"scale"`
}

// Standard returns value in standard units. A gap, NaN, counts as average.
func (f Feature) Standard(value float64) float64 {
	if math.IsNaN(value) || f.Scale == 0 {
		return 0
	}
	return (value - f.Centre) / f.Scale
}

// Extra is a group that the head was not trained on.
type Extra struct {
	Name string
	// Shift is a rank-one update of the mean layer.
	Shift Linear
	// LogVar is added to the pooled log-variance.
	LogVar float64
}

// FromFeatures returns the head of a group known only by its values of Features.
func (h *Head) FromFeatures(name string, values []float64) Extra {
	mix := make([]float64, len(h.Features))
	for j, f := range h.Features {
		mix[j] = f.Standard(values[j])
	}
	return Extra{Name: name, Shift: h.FeatureShifts.Mix(mix)}
}

// Mix returns the layer whose one output is the weighted sum of l's outputs.
func (l Linear) Mix(weights []float64) Linear {
	sum, bias := make([]float64, l.In), 0.0
	for o, weight := range weights {
		if weight == 0 {
			continue
		}
		for i, w := range l.Row(o) {
			sum[i] += weight * float64(w)
		}
		bias += weight * float64(l.Bias[o])
	}
	mixed := NewLinear(1, l.In)
	for i, w := range sum {
		mixed.Weight[i] = float32(w)
	}
	mixed.Bias[0] = float32(bias)
	return mixed
}

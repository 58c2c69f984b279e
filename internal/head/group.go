package head

import (
	"math"

	"pluralrm/internal/head/calibrate"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
)

// GroupBlock has each group's mean less the pooled mean, and FeatureBlock that
// of a group which stands one standard deviation up in each feature.
const (
	GroupBlock   = "group_head"
	FeatureBlock = "feature_head"
)

// contrast trains an output for each group to predict its residuals.
//
// The pooled head's error on an item is common to all its cells and says
// nothing of groups, so the loss is generalised least squares with a random
// effect for the item: differences within an item count in full, and what its
// cells share counts for little.
type contrast struct{ calibrate.Residuals }

func newContrast(j Judgements, groups Groups, pooled []Forecast, unit float64) contrast {
	ratios := seq.Map(pooled, func(f Forecast) float64 { return f.Variance/f.Disagreement - 1 })
	c := calibrate.Residuals{Groups: len(groups.Names), Cells: make([][]calibrate.Cell, j.Len()), ItemVariance: clamp(stats.Quantile(ratios, 0.5), 0.05, 10)}
	j.EachCell(groups.Names, func(i, group int, y stats.Moments) {
		// Rounding keeps the order of a file's ratings out of the model.
		c.Cells[i] = append(c.Cells[i], calibrate.Cell{Group: group, Weight: y.N, Residual: float64(float32((y.Mean - pooled[i].Mean) / unit))})
	})
	return contrast{c}
}

func (c contrast) Layout() Layout { return Layout{Rows: 1, Term: make([]int, c.Groups)} }

func (c contrast) Len() int { return len(c.Cells) }

func (contrast) Item(example, _ int) int { return example }

// common estimates the error that an item's cells share, given the groups' shifts.
func (c contrast) common(item int, shifts []float64) float64 {
	var sum, total float64
	for _, cell := range c.Cells[item] {
		sum += cell.Weight * (cell.Residual - shifts[cell.Group])
		total += cell.Weight
	}
	return sum * c.ItemVariance / (1 + total*c.ItemVariance)
}

func (c contrast) Loss(example int, out, grad, terms []float64, per Per) {
	clear(grad)
	common := c.common(example, out)
	for _, cell := range c.Cells[example] {
		miss := cell.Residual - out[cell.Group]
		terms[0] += per.Rating * cell.Weight * miss * (miss - common) / 2
		grad[cell.Group] = -per.Rating * cell.Weight * (miss - common)
	}
}

func (c contrast) Offsets(examples []int) []float64 { return calibrate.Offsets(c.Residuals, examples) }

func (c contrast) Subtract(offsets []float64) {
	for _, cells := range c.Cells {
		for j, cell := range cells {
			cells[j].Residual -= offsets[cell.Group]
		}
	}
}

func (c contrast) Calibrate(held calibrate.Held, offsets []float64, mean calibrate.Affine) []calibrate.Affine {
	return calibrate.Shifts(c.Residuals, held, offsets, mean)
}

// GroupForecast is what a head says of one group's ratings of an item.
type GroupForecast struct{ Mean, Variance float64 }

// GroupShares returns an ordinal head's distribution for a group with the given shift.
func (h *Head) GroupShares(f Forecast, shift float64) []float64 {
	return h.Likelihood().Shifted(h, f, shift, make([]float64, len(h.Levels))).Shares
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
	// features are the values that it was made from, if any.
	features []float64
}

// FromFeatures returns the head of a group known only by its values of Features.
func (h *Head) FromFeatures(name string, values []float64) Extra {
	mix := make([]float64, len(h.Features))
	for j, f := range h.Features {
		mix[j] = f.Standard(values[j])
	}
	return Extra{Name: name, Shift: h.Blocks[FeatureBlock].Mix(mix), features: values}
}

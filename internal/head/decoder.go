package head

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"pluralrm/internal/kernel"
)

// A decoder runs what follows the shared layer in one head.
type decoder struct {
	*Head
	likelihood Likelihood
	layers     *kernel.Weights // the blocks, stacked
	bias       []float32
	// firstShift is the place of the groups among the outputs, and fallback stands in
	// for outputs that overflowed.
	firstShift int
	fallback   []float64
	groupScale []float64
	// onlyVariance says that the head does not tell disagreement from its own error.
	onlyVariance bool
}

func newDecoder(h *Head) *decoder {
	d := &decoder{Head: h, likelihood: h.Likelihood(), onlyVariance: h.Blocks[DisagreementBlock].Out+h.Blocks[AmongBlock].Out == 0}
	var layers []Linear
	for _, o := range h.Outputs() {
		if o.Stored {
			continue
		}
		layer := h.Blocks[o.Name]
		if layer.Out == 0 {
			layer = NewLinear(o.Rows, h.Width())
		}
		if o.Name == GroupBlock {
			d.firstShift = len(d.fallback)
			for _, extra := range h.Extras {
				layer = Stack(layer, extra.Shift)
			}
		}
		_, origin := o.Unit.From(h.ScoreCentre, h.ScoreScale)
		layers, d.fallback = append(layers, layer), append(d.fallback, slices.Repeat([]float64{origin}, layer.Out)...)
	}
	for _, logVar := range h.GroupLogVar {
		d.groupScale = append(d.groupScale, math.Exp(logVar))
	}
	for _, extra := range h.Extras {
		d.groupScale = append(d.groupScale, math.Exp(extra.LogVar))
	}
	stacked := Stack(layers...)
	d.layers, d.bias = stacked.Pack(), stacked.Bias
	return d
}

// read returns the head's own columns of the hidden units.
func (d *decoder) read(w *workspace, hidden kernel.View) kernel.View {
	if d.Units == nil {
		return hidden
	}
	own := w.read.Top(hidden.Rows).Columns(0, len(d.Units))
	for i := range own.Rows {
		from, to := hidden.Row(i), own.Row(i)
		for j, u := range d.Units {
			to[j] = from[u]
		}
	}
	return own
}

// decode completes an item's result from its outputs.
func (d *decoder) decode(r *Result, w *workspace, outputs []float32) {
	out := w.row[:len(outputs)]
	for o, v := range outputs { // the bias is added in float64: ratings far from zero keep their digits
		out[o] = float64(v) + float64(d.bias[o])
	}
	if !Finite(outputs) { // an embedding so large that float32 overflowed
		copy(out, d.fallback)
		r.InDistribution = false
	}
	r.Forecast = d.likelihood.Forecast(d.Head, out)
	if d.onlyVariance || r.Disagreement > r.Variance {
		r.Disagreement = r.Variance
	}
	r.Groups, r.Shifts, r.Axes = w.groups[:len(d.groupScale)], out[d.firstShift:][:len(d.groupScale)], out[len(out)-d.People.axes():]
	r.Between = d.groups(r.Groups, r.Forecast, r.Shifts, w.scratch[:len(d.Levels)])
}

// groups fills in each group's forecast and returns the variance of the trained
// groups' means. Groups that adapters added follow those and do not count in it.
func (d *decoder) groups(dst []GroupForecast, f Forecast, shifts, scratch []float64) float64 {
	h := d.Head
	for g, shift := range shifts {
		own := d.likelihood.Shifted(h, f, shift, scratch)
		dst[g] = GroupForecast{own.Mean, own.Variance}
	}
	between := 0.0
	if len(h.Groups) > 0 {
		means := scratch[:0:cap(scratch)]
		for _, group := range dst[:len(h.Groups)] {
			means = append(means, group.Mean)
		}
		between = max(0, stat.PopVariance(means, nil))
	}
	if len(dst) > 0 && d.likelihood.Traits().GroupVariances {
		within := f.Variance * math.Exp(h.Narrowing*min(1, between/f.Variance))
		for g := range dst {
			if g == len(h.Groups) {
				within = f.Variance // an added group's mean is less sure
			}
			dst[g].Variance = within * d.groupScale[g]
		}
	}
	return between
}

package onnx

import (
	"math"
	"slices"

	"pluralrm/internal/head"
	"pluralrm/internal/seq"
)

// A network lays out the arithmetic of package head. That works in float64
// after the matrix products, which few GPU runtimes do, so here every rating is
// in standard units, (y - ScoreCentre) / ScoreScale, until it is output.
type network struct {
	graph
	head *head.Head // the one that is being laid out
	// These are of the input, which all of a model's attributes share.
	x, hidden, ordinary value
}

// A forecast is [batch, 1] for one audience, and [batch, groups] for the groups.
type forecast struct {
	mean, variance value
	// shares has a further axis, or for one audience its second, over the levels.
	shares value
}

// A prediction is what head.Result is to the scorer.
type prediction struct {
	forecast
	disagreement, between value // variances
	apart                 value // the variance of the audience's groups' means
	familiar              value
	groups                forecast
	// These stay the pooled head's, whatever the audience. Each of the last two may be empty.
	pooledMean, pooledDisagreement, logits, axes value
}

const (
	// largestOutput keeps the squares of the layers' outputs within float32.
	// Beyond it, as where the scorer overflows, the forecast is the constant one.
	largestOutput = 1e15
	// These two are as in head.NewSignature and head.Head.tilt.
	leastResidual     = 1e-3
	leastTiltVariance = 0.25
)

func (n *network) groupCount() int { return len(n.head.Groups) + len(n.head.Extras) }

func (n *network) logUnit() float64 { return 2 * math.Log(n.head.ScoreScale) }

// standard converts ratings to standard units.
func (n *network) standard(ratings ...float64) []float64 {
	return seq.Map(ratings, func(y float64) float64 { return (y - n.head.ScoreCentre) / n.head.ScoreScale })
}

// read lays out the shared layer.
func (n *network) read(embedding value) {
	h, dim := n.head, n.head.Shared.In
	// The checkpoint's folded layer would lose digits to an embedding's outlying dimensions.
	n.x = n.mul(n.sub(embedding, n.floats(h.Centre, dim)), n.floats(h.Inverse(), dim))
	n.hidden, n.ordinary = n.op("Relu", n.linear(n.x, h.Unfold(h.Shared))), n.familiar(embedding, n.x)
}

// blocks returns the head's outputs, and which rows are familiar.
func (n *network) blocks() (out, familiar value) {
	hidden := n.hidden
	if n.head.Units != nil {
		hidden = n.gather(hidden, n.head.Units)
	}
	out = n.linear(hidden, n.outputLayer())
	sane := n.atMost(n.sum(n.op("Abs", out), 1), largestOutput)
	return n.op("Where", sane, out, n.scalar(0)), n.op("And", sane, n.ordinary)
}

func (n *network) predict() prediction {
	h := n.head
	out, familiar := n.blocks()
	column := func(i int) value { return n.columns(out, i, i+1) }

	p := prediction{familiar: familiar}
	firstShift := head.OutLogits + len(h.Levels)
	if len(h.Levels) > 0 {
		p.logits = n.columns(out, head.OutLogits, firstShift)
		p.forecast = n.overLevels(p.logits, 1)
	} else {
		p.forecast = forecast{mean: column(head.OutMean), variance: n.bounded(column(head.OutLogVar))}
	}
	p.pooledMean, p.disagreement = p.mean, p.variance
	if axes := h.Blocks[head.ViewpointBlock].Out; axes > 0 {
		p.axes = n.columns(out, firstShift+n.groupCount(), firstShift+n.groupCount()+axes)
	}
	if h.Blocks[head.DisagreementBlock].Out > 0 {
		z := n.clip(column(head.OutMean), -head.CurvatureReach, head.CurvatureReach)
		curved := n.add(column(head.OutLogDisagreement), n.times(n.square(z), h.Curvature))
		p.disagreement = n.op("Min", n.bounded(curved), p.variance)
	}
	if p.pooledDisagreement = p.disagreement; n.groupCount() == 0 {
		return p
	}
	shifts := n.columns(out, firstShift, firstShift+n.groupCount())
	if len(h.Levels) > 0 {
		p.groups = n.tilt(p.logits, p.forecast, shifts)
		p.between = n.between(p.groups.mean)
	} else {
		p.between = n.between(shifts)
		p.groups = forecast{mean: n.add(p.mean, shifts), variance: n.groupVariances(p.variance, p.between)}
	}
	p.apart = p.between
	return p
}

// outputLayer stacks the layers after the trunk in the scorer's order, but with the axes last.
func (n *network) outputLayer() head.Linear {
	h := n.head
	rescaled := func(l head.Linear, origin, unit float64) head.Linear {
		to := head.NewLinear(l.Out, l.In)
		for i, w := range l.Weight {
			to.Weight[i] = float32(float64(w) / unit)
		}
		for i, b := range l.Bias {
			to.Bias[i] = float32((float64(b) - origin) / unit)
		}
		return to
	}
	var layers []head.Linear
	for _, o := range h.Outputs() {
		unit, origin := o.Unit.From(h.ScoreCentre, h.ScoreScale)
		if l := h.Blocks[o.Name]; l.Out == 0 && o.Optional {
			layers = append(layers, head.NewLinear(o.Rows, h.Width())) // holds the place
		} else if !o.Stored && o.Name != head.ViewpointBlock {
			layers = append(layers, rescaled(l, origin, unit))
		}
	}
	for _, extra := range n.head.Extras {
		layers = append(layers, rescaled(extra.Shift, 0, h.ScoreScale))
	}
	return head.Stack(append(layers, rescaled(h.Blocks[head.ViewpointBlock], 0, h.ScoreScale))...)
}

func (n *network) bounded(logVar value) value {
	bounds := n.head.LogVarBounds
	return n.op("Exp", n.clip(logVar, bounds[0]-n.logUnit(), bounds[1]-n.logUnit()))
}

// familiar is head.Bounds.Holds of the raw and the standardised embedding, and the guard.
func (n *network) familiar(raw, x value) value {
	bounds := n.head.Bounds
	length, distance := n.sum(n.square(raw), 1), n.sum(n.square(x), 1)
	residual := distance
	if basis := n.head.Basis; basis.Out > 0 {
		basis.Bias = make([]float32, basis.Out)
		spanned := n.sum(n.square(n.linear(x, basis)), 1)
		residual = n.op("Max", n.sub(distance, spanned), n.times(distance, leastResidual))
	}
	holds := n.op("GreaterOrEqual", length, n.scalar(bounds.MinLength))
	for _, within := range []value{
		n.atMost(length, bounds.Max.Length), n.atMost(distance, bounds.Max.Distance), n.atMost(residual, bounds.Max.Residual),
		n.op("LessOrEqual", residual, n.times(distance, bounds.Max.Share)),
	} {
		holds = n.op("And", holds, within)
	}
	if guard := n.head.Guard; guard.Out > 0 {
		holds = n.op("And", holds, n.atMost(n.reduce("ReduceMax", n.linear(x, guard)), 0))
	}
	return holds
}

// overLevels returns the distributions whose logits lie along the last axis,
// which stays in their moments with a length of one.
func (n *network) overLevels(logits value, lastAxis int) forecast {
	shares, levels := n.op("Softmax", logits), n.vector(n.standard(n.head.Levels...))
	mean := n.sum(n.mul(shares, levels), lastAxis)
	variance := n.sum(n.mul(shares, n.square(n.sub(levels, mean))), lastAxis)
	floor := n.scalar(math.Exp(n.head.LogVarBounds[0] - n.logUnit()))
	return forecast{mean: mean, variance: n.op("Max", variance, floor), shares: shares}
}

// tilt returns an ordinal head's distribution for each group. Without a loop's
// early end, it sums how much of each step the shift has room for.
func (n *network) tilt(logits value, pooled forecast, shifts value) forecast {
	step := n.times(n.op("Div", shifts, n.op("Max", pooled.variance, n.scalar(leastTiltVariance))), 1.0/head.TiltSteps)
	logits, levels := n.unsqueeze(logits, 1), n.vector(n.standard(n.head.Levels...))
	after := func(steps value) forecast {
		f := n.overLevels(n.add(logits, n.mul(n.unsqueeze(n.mul(step, steps), 2), levels)), 2)
		return forecast{mean: n.squeeze(f.mean, 2), variance: n.squeeze(f.variance, 2), shares: f.shares}
	}
	steps, before, wanted := n.scalar(0), n.scalar(0), n.op("Abs", shifts)
	for k := range head.TiltSteps {
		moved := n.op("Abs", n.sub(after(n.scalar(float64(k+1))).mean, pooled.mean))
		room := n.op("Div", n.sub(wanted, before), n.op("Max", n.sub(moved, before), n.scalar(1e-20)))
		steps, before = n.add(steps, n.clip(room, 0, 1)), moved
	}
	return after(steps)
}

// between returns the variance of the trained groups' means.
func (n *network) between(means value) value {
	trained := len(n.head.Groups)
	if trained == 0 {
		return n.times(n.op("Abs", n.columns(means, 0, 1)), 0)
	}
	means = n.columns(means, 0, trained)
	average := func(x value) value { return n.times(n.sum(x, 1), 1/float64(trained)) }
	return average(n.square(n.sub(means, average(means))))
}

func (n *network) groupVariances(variance, between value) value {
	// An added group's mean is less sure, so its variance does not narrow.
	narrowing := slices.Repeat([]float64{n.head.Narrowing}, len(n.head.Groups))
	offsets := slices.Clone(n.head.GroupLogVar)
	for _, extra := range n.head.Extras {
		narrowing, offsets = append(narrowing, 0), append(offsets, extra.LogVar)
	}
	share := n.op("Min", n.op("Div", between, variance), n.scalar(1))
	return n.mul(variance, n.op("Exp", n.add(n.mul(share, n.vector(narrowing)), n.vector(offsets))))
}

// polarization is head.Polarization, taking all the pairs of levels that lie
// one gap apart at once.
func (n *network) polarization(shares value) value {
	levels := n.head.Levels
	count := len(levels)
	valleys := n.columns(shares, 1, count-1)
	var depths []value
	for gap := 2; gap < count; gap++ {
		pairs := count - gap
		if gap > 2 {
			valleys = n.op("Min", n.columns(valleys, 0, pairs), n.columns(shares, gap-1, count-1))
		}
		spans := seq.Of(pairs, func(lo int) float64 { return 2 * (levels[lo+gap] - levels[lo]) / (levels[count-1] - levels[0]) })
		rims := n.op("Min", n.columns(shares, 0, pairs), n.columns(shares, gap, count))
		depths = append(depths, n.mul(n.sub(rims, valleys), n.vector(spans)))
	}
	return n.op("Relu", n.reduce("ReduceMax", n.concat(depths...)))
}

package annotators

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"pluralrm/annotators/agreement"
	"pluralrm/internal/head"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// shares splits the variance within subjects, for a fit from Find. One share is that
// of people's offsets, and viewpoint that of the axes, with any use of the scale
// that goes with them. Each is the variance among a subject's judges of the
// posterior means, plus the posterior variance: so noise is not in it.
func (f *Fit) shares() (offsets, viewpoint, rest model.Figure) {
	if reason := f.WhyNeedsModel(); reason != "" {
		none := agreement.Undefined(reason)
		return none, none, none
	}
	width := f.width()
	// What a unit on each axis adds to a judgement, as a variance over the subjects.
	strengths := make([]float64, width)
	for k := range f.Axes {
		with := f.Prior[(head.FirstAxis+k)*width:]
		strengths[head.FirstAxis+k] = f.Strength(k) * math.Sqrt(f.trust)
		strengths[head.FirstAxis+k] += with[head.Slope] * with[head.Slope] * f.Miss[0]
	}
	// Each part of the variance has a term for each judgement of a subject with several.
	judged := f.panel(seq.Indices(f.Subjects()), func(i int, e entry) (float64, bool) { return float64(e.y), f.Judges(i) > 1 })
	total, parts, sure := judged.Centred(), [2][]float64{}, [2]float64{}
	parts[0], parts[1] = make([]float64, len(total)), make([]float64, len(total))
	centre := make([]float64, width)
	for i := range f.Subjects() {
		judges := f.bySubject.of(i)
		n := float64(len(judges))
		if n < 2 {
			continue
		}
		f.centreOf(centre, judges)
		echo := 0.0
		for _, e := range judges {
			p := &f.Persons[e.other]
			// The other judges were estimated from this subject too, so each rating comes back
			// through them, and hides that much of its person's offset.
			rest := n - 1 + (f.noiseOf(i)*p.Noise+p.doubt)/f.Miss[0]
			echo += p.Covariance[0] / (p.Noise + p.doubt) * (n - 1) / (n * rest * rest)
		}
		strengths[head.Offset] = 1 / ((1 - echo) * (1 - echo))
		for j, e := range judges {
			p, at := f.Persons[e.other], judged.Starts[i]+j
			total[at] *= total[at] * n / (n - 1)
			for k, strength := range strengths {
				apart, doubt, which := p.Vector[k]-centre[k], p.Covariance[k*(width+1)], min(k, 1)
				parts[which][at] += strength * (apart*apart*n/(n-1) + doubt)
				if k == head.Offset || k == head.FirstAxis {
					known := 1 - doubt/f.Prior[k*(width+1)]
					sure[which] += known * known / float64(len(total))
				}
			}
		}
	}
	variance := stat.Mean(total, nil)
	if !(variance > 1e-20) { // more than rounding
		none := agreement.Undefined("annotators never disagree")
		return none, none, none
	}
	offsets, viewpoint = shareOf(judged.With(total), parts[0], sure[0]), shareOf(judged.With(total), parts[1], sure[1])
	if f.Axes > 0 {
		// The subjects' positions on the axes are a sample too, and held-out judgements may ask for less.
		viewpoint = agreement.Widen(viewpoint, viewpoint.Value*math.Hypot(1.96*f.strengthError(), 1-math.Sqrt(f.trust)))
	}
	// An axis that was not confirmed may yet be there, and be stronger among other people.
	_, most := varianceRatios(judged, 1)
	viewpoint.High = viewpoint.Value + math.Hypot(viewpoint.High-viewpoint.Value, timesOdds(f.unproven/variance, most))
	if f.Axes == 0 {
		viewpoint.High = max(viewpoint.High, timesOdds((1-offsets.Value)*unseen(judged), most))
	}
	if f.Pairs != nil {
		offsets = model.Figure{}
	}
	rest.Value = max(0, 1-offsets.Value-viewpoint.Value)
	rest.Low = rest.Value - math.Hypot(offsets.High-offsets.Value, viewpoint.High-viewpoint.Value)
	rest.High = rest.Value + math.Hypot(offsets.Value-offsets.Low, viewpoint.Value-viewpoint.Low)
	for _, share := range []*model.Figure{&offsets, &viewpoint, &rest} {
		share.Value, share.Low, share.High = min(1, share.Value), max(0, min(1, share.Low)), min(1, share.High)
	}
	if reason := f.whyNoAxes(); reason != "" && f.Axes == 0 {
		viewpoint = agreement.Undefined(reason)
	}
	if f.Pairs != nil {
		offsets = agreement.Undefined("a voter's offset cancels in every vote")
	}
	return offsets, viewpoint, rest
}

// strengthError is the relative standard error of the first axis's strength, over subjects.
func (f *Fit) strengthError() float64 {
	targets, weights := f.evidence(0)
	var squares, information float64
	strength := f.Strength(0)
	for i, w := range weights {
		score := w*w*targets[i]*targets[i]/strength - w
		squares, information = squares+score*score, information+w*w
	}
	return math.Sqrt(squares) / information
}

// shareOf returns the sum of part over that of total, with an interval over people
// and subjects. Shrunken estimates vary less than the people do, by the factor sure.
func shareOf(total *agreement.Panel, part []float64, sure float64) model.Figure {
	sum, n := floats.Sum(total.Scores), float64(len(part))
	value := floats.Sum(part) / sum
	if value == 0 {
		return model.Figure{}
	}
	influence := seq.Of(len(part), func(j int) float64 {
		return (part[j]-value*sum/n)/max(sure, none*none) - value*(total.Scores[j]-sum/n)
	})
	half := total.With(influence).Margin() / sum
	low := 0.0
	if half <= value { // as in skewedMargin
		low = value - half + half*half/(4*value)
	}
	// A few people's own spread says little of how far theirs may be off, so normal theory has a say.
	// Near a share of zero that theory is far too wide, so a person counts for a half at least.
	least, most := varianceRatios(total, max(0.5, sure))
	return model.Figure{Value: value, Low: min(low, timesOdds(value, least)), High: max(value+skewedMargin(value, half), timesOdds(value, most))}
}

// skewedMargin turns a margin into the upper one of a variance among people. The
// error of a variance is skewed, so it is taken on the root, where that is less so.
func skewedMargin(variance, margin float64) float64 {
	return margin * min(1.5, 1+margin/(4*max(variance, none)))
}

// unseen is the share of the variance beyond offsets that one axis could hold and
// not be found. No method finds it while its ratio to the noise is under
// 1/√(judgements a person × other judges a subject), and held-out judgements
// confirm it only at a few times that.
func unseen(p *agreement.Panel) float64 {
	const times = 3.5
	n, sizes := float64(len(p.Scores)), seq.Of(p.Items(), func(i int) float64 { return float64(p.Starts[i+1] - p.Starts[i]) })
	ratio := times / math.Sqrt(n/stats.EffectiveSize(p.Loads())*(n/stats.EffectiveSize(sizes)-1))
	return ratio / (1 + ratio)
}

// varianceRatios bounds, at 95%, the variance of all people over that of a panel's,
// each of whom counts for the given part of a person.
func varianceRatios(p *agreement.Panel, part float64) (least, most float64) {
	chi := distuv.ChiSquared{K: max(1, part*stats.EffectiveSize(p.Loads())-1)}
	return chi.K / chi.Quantile(0.975), chi.K / chi.Quantile(0.025)
}

func timesOdds(share, factor float64) float64 {
	share = min(share, 1)
	return share * factor / (1 - share + share*factor)
}

package annotators

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"pluralrm/annotators/agreement"
	"pluralrm/internal/head"
	"pluralrm/internal/seq"
	"pluralrm/model"
)

// Blind says why a table cannot show people's habits, or is empty if it can.
func (t *Table) Blind() string {
	switch {
	case t.Len() == 0:
		return "no rating or vote names its annotator"
	case t.Repeaters() < 2:
		return "fewer than two annotators judged more than one item, so a person's habits cannot be told from chance"
	}
	return ""
}

// Lonely says why a table cannot show habits without a head's predictions, or is empty if it can.
func (t *Table) Lonely() string {
	if reason := t.Blind(); reason != "" || t.partners() > 0 {
		return reason
	}
	return "no item has two named annotators, so a harsh person cannot be told from poor items"
}

// partners is how many times the person behind the average judgement met another on a subject.
func (t *Table) partners() (mean float64) {
	for a := range t.byPerson.len() {
		for _, e := range t.byPerson.of(a) {
			mean += float64(t.Count(a)) * float64(t.Judges(int(e.other))-1) / float64(t.Len())
		}
	}
	return mean
}

// Sparse says why a table is too thin to show viewpoints by itself, or is empty.
func (t *Table) Sparse() string {
	if t.Repeaters() < 3 || t.partners() < 20 {
		return "annotators share too few items for a viewpoint to be told from noise"
	}
	return ""
}

// Panels counts the sets of people that no chain of shared subjects joins.
func (t *Table) Panels() int {
	forest := seq.NewForest(t.byPerson.len())
	for i := range t.Subjects() {
		for _, e := range t.bySubject.of(i) {
			forest[forest.Root(int(e.other))] = int32(forest.Root(int(t.bySubject.of(i)[0].other)))
		}
	}
	return len(seq.Where(len(forest), func(a int) bool { return forest.Root(a) == a && t.Count(a) > 0 }))
}

// Shares splits the variance within subjects, for a fit from Find. Harshness is
// that of people's constant offsets, and viewpoint that of the axes, with any use
// of the scale that goes with them. Each is the variance among a subject's judges
// of the posterior means, plus the posterior variance: so noise is not in it.
func (f *Fit) Shares() (harshness, viewpoint, rest model.Figure) {
	if reason := f.Lonely(); reason != "" {
		none := agreement.Undefined(reason)
		return none, none, none
	}
	width := f.width()
	// What a unit on each axis adds to a judgement, as a variance over the subjects.
	strengths := make([]float64, width)
	for k := range f.Axes {
		with := f.Prior[(head.Habits+k)*width:]
		strengths[head.Habits+k] = f.Strength(k) * math.Sqrt(f.trust)
		strengths[head.Habits+k] += with[head.Slope] * with[head.Slope] * f.Miss[0]
	}
	total, counts := newParts(f.Table), newParts(f.Table)
	parts, sure := [2]*parts{newParts(f.Table), newParts(f.Table)}, [2]float64{}
	centre := make([]float64, width)
	for i := range f.Subjects() {
		judges := f.bySubject.of(i)
		n, level := float64(len(judges)), 0.0
		if n < 2 {
			continue
		}
		f.centreOf(centre, judges)
		echo := 0.0
		for _, e := range judges {
			p := &f.Persons[e.other]
			// The other judges were placed by this subject too, so each rating comes back
			// through them, and hides that much of its person's offset.
			rest := n - 1 + (f.noiseOf(i)*p.Noise+p.doubt)/f.Miss[0]
			level, echo = level+float64(e.y)/n, echo+p.Covariance[0]/(p.Noise+p.doubt)*(n-1)/(n*rest*rest)
		}
		strengths[head.Offset] = 1 / ((1 - echo) * (1 - echo))
		for _, e := range judges {
			p, d := f.Persons[e.other], float64(e.y)-level
			total.add(i, e.other, d*d*n/(n-1))
			counts.add(i, e.other, 1)
			for k, strength := range strengths {
				apart, doubt, which := p.Vector[k]-centre[k], p.Covariance[k*(width+1)], min(k, 1)
				parts[which].add(i, e.other, strength*(apart*apart*n/(n-1)+doubt))
				if k == head.Offset || k == head.Habits {
					known := 1 - doubt/f.Prior[k*(width+1)]
					sure[which] += known * known
				}
			}
		}
	}
	if !(total.sum > 1e-20*counts.sum) { // more than rounding
		none := agreement.Undefined("annotators never disagree")
		return none, none, none
	}
	harshness, viewpoint = parts[0].share(total, counts, sure[0]/counts.sum), parts[1].share(total, counts, sure[1]/counts.sum)
	if f.Axes > 0 {
		// The subjects' places on the axes are a sample too, and held-out judgements may ask for less.
		doubt := viewpoint.Value * math.Hypot(1.96*f.strengthError(), 1-math.Sqrt(f.trust))
		viewpoint.Low, viewpoint.High = viewpoint.Value-math.Hypot(viewpoint.Value-viewpoint.Low, doubt), viewpoint.Value+math.Hypot(viewpoint.High-viewpoint.Value, doubt)
	}
	// An axis that was not borne out may yet be there, and be stronger among other people.
	_, most := counts.varianceRatios()
	viewpoint.High = viewpoint.Value + math.Hypot(viewpoint.High-viewpoint.Value, timesOdds(f.unproven*counts.sum/total.sum, most))
	if f.Axes == 0 {
		viewpoint.High = max(viewpoint.High, timesOdds((1-harshness.Value)*counts.unseen(), most))
	}
	if f.Pairs != nil {
		harshness = model.Figure{}
	}
	rest.Value = max(0, 1-harshness.Value-viewpoint.Value)
	rest.Low = rest.Value - math.Hypot(harshness.High-harshness.Value, viewpoint.High-viewpoint.Value)
	rest.High = rest.Value + math.Hypot(harshness.Value-harshness.Low, viewpoint.Value-viewpoint.Low)
	for _, share := range []*model.Figure{&harshness, &viewpoint, &rest} {
		share.Value, share.Low, share.High = min(1, share.Value), max(0, min(1, share.Low)), min(1, share.High)
	}
	if reason := f.Sparse(); reason != "" && f.Axes == 0 {
		viewpoint = agreement.Undefined(reason)
	}
	if f.Pairs != nil {
		harshness = agreement.Undefined("a voter's harshness cancels in every vote")
	}
	return harshness, viewpoint, rest
}

// strengthError is the relative standard error of the first axis's strength, over subjects.
func (f *Fit) strengthError() float64 {
	targets, weights := f.Evidence(0)
	var squares, information float64
	strength := f.Strength(0)
	for i, w := range weights {
		score := w*w*targets[i]*targets[i]/strength - w
		squares, information = squares+score*score, information+w*w
	}
	return math.Sqrt(squares) / information
}

// parts is a sum over judgements, also kept by subject and by person.
type parts struct {
	sum                 float64
	bySubject, byPerson []float64
}

func newParts(t *Table) *parts {
	return &parts{bySubject: make([]float64, t.Subjects()), byPerson: make([]float64, t.byPerson.len())}
}

func (p *parts) add(subject int, person int32, x float64) {
	p.sum, p.bySubject[subject], p.byPerson[person] = p.sum+x, p.bySubject[subject]+x, p.byPerson[person]+x
}

// share returns p over total, with an interval over people and subjects. Shrunken
// estimates vary less than the people do, by the factor sure.
func (p *parts) share(total, counts *parts, sure float64) model.Figure {
	value := p.sum / total.sum
	if value == 0 {
		return model.Figure{}
	}
	var byPerson, bySubject []float64
	for a, n := range counts.byPerson {
		if n > 0 {
			own, all := p.byPerson[a]-n*p.sum/counts.sum, total.byPerson[a]-n*total.sum/counts.sum
			byPerson = append(byPerson, (own/max(sure, none*none)-value*all)/total.sum)
		}
	}
	for i, n := range counts.bySubject {
		if n > 0 {
			bySubject = append(bySubject, value*(total.bySubject[i]-n*total.sum/counts.sum)/total.sum)
		}
	}
	// A variance's error is skewed, and that of its root less so.
	half := math.Hypot(halfWidth(byPerson), halfWidth(bySubject))
	root, step := math.Sqrt(value), half/(2*math.Sqrt(value))
	low := math.Pow(max(0, root-step), 2)
	if half > value {
		low = 0
	}
	high := min((root+step)*(root+step), value+1.5*half)
	// A few people's own spread says little of how far theirs may be off, so normal theory has a say.
	least, most := counts.varianceRatios()
	return model.Figure{Value: value, Low: min(low, timesOdds(value, least)), High: max(high, timesOdds(value, most))}
}

// unseen is the share of the variance beyond habits that one axis could hold and
// not be found. No method finds it while its ratio to the noise is under
// 1/√(judgements a person × other judges a subject), and held-out judgements
// bear it out only at a few times that.
func (p *parts) unseen() float64 {
	const times = 3.5
	ratio := times / math.Sqrt(floats.Dot(p.byPerson, p.byPerson)/p.sum*(floats.Dot(p.bySubject, p.bySubject)/p.sum-1))
	return ratio / (1 + ratio)
}

// varianceRatios bounds, at 95%, the variance of all people over that of the ones counted.
func (p *parts) varianceRatios() (least, most float64) {
	chi := distuv.ChiSquared{K: max(1, p.sum*p.sum/floats.Dot(p.byPerson, p.byPerson)-1)}
	return chi.K / chi.Quantile(0.975), chi.K / chi.Quantile(0.025)
}

func timesOdds(share, factor float64) float64 {
	share = min(share, 1)
	return share * factor / (1 - share + share*factor)
}

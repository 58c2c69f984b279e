package report

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"pluralrm/annotators/agreement"
	"pluralrm/cmd/internal/describe"
	"pluralrm/internal/head"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

func (s *source) checksView(context.Context) error {
	v := view{Name: "checks", Tab: "Checks", Question: "Is it calibrated, and fit to ship?", Blocks: describe.Verdicts(s.verdicts)}
	v.Blocks[0].Sentences = seq.Map(model.VerdictNames(), func(name string) string {
		verdict := s.verdicts.Named(name)
		answer := map[model.Answer]string{model.Yes: "Yes", model.No: "No", model.Unknown: "Not known"}[verdict.Value]
		return fmt.Sprintf("%s %s. %s", describe.Questions[name], answer, verdict.Reason)
	})
	s.Figures.Calibration = s.calibrations()
	var faults, faulty []string
	for _, c := range s.Figures.Calibration {
		if c.faulty {
			faults, faulty = append(faults, c.Ruling), append(faulty, c.Of)
		}
		if c.Ruling != "" {
			v.drawn = append(v.drawn, describe.Section{Title: "Calibration of the " + c.Of, Sentences: []string{c.Ruling}})
		}
	}
	calibrated := "No miscalibration is found on this data."
	switch {
	case slices.Equal(faulty, []string{"intervals"}):
		calibrated, faulty = "Its means and disagreement show no miscalibration, but its intervals do.", nil
	case faulty != nil:
		calibrated = "It is not calibrated on this data."
	case v.drawn == nil:
		calibrated = "Its calibration cannot be checked here: that takes ratings or votes on five prompts that it was not trained on."
	}
	v.Answer = append([]string{calibrated + " " + s.shipping(faulty != nil)}, faults...)
	v.Method = []string{"A model is calibrated if, on average, ratings come out as it predicts. An error counts only if it is beyond chance and large enough to matter: a twentieth of the " +
		"ratings' standard deviation in the mean, a tenth of the disagreement, a fifth of the differences between responses, or ten points in the share that an interval holds."}
	if s.basis != nil {
		v.Blocks = append(v.Blocks, describe.Junk(s.basis.Junk)...)
	}
	if s.here != nil {
		rest := *s.here
		if rest.Groups, rest.Junk = nil, nil; rest.Picks != nil { // the other views have them
			rest.Picks, rest.Length = nil, nil
		}
		v.Details = describe.Quality(&rest, "")
	}
	s.Views = append(s.Views, v)
	return nil
}

// shipping sums up the verdicts that bear on using the model as a reward.
func (s *source) shipping(miscalibrated bool) string {
	checks := map[model.Answer][]string{}
	for _, c := range [][2]string{{"predicts", "beat a constant baseline"}, {"picks", "pick the better response"}, {"resists_junk", "rank junk (corrupted text) low"}} {
		answer := s.verdicts.Named(c[0]).Value
		checks[answer] = append(checks[answer], c[1])
	}
	list := func(answer model.Answer) string { return strings.Join(checks[answer], " or ") }
	switch {
	case checks[model.No] != nil:
		return "Do not ship it as a reward: it is not shown to " + list(model.No) + "."
	case checks[model.Unknown] != nil:
		return "It is not yet shown fit to ship as a reward: this data cannot test whether it can " + list(model.Unknown) + "."
	case miscalibrated:
		return "It passes the checks for ranking responses, but do not read its scores as ratings."
	}
	return "It passes every check for use as a reward."
}

// A point stands for an item by a mean and a disagreement.
type point struct {
	Item      int       `json:"item"`
	Predicted [2]number `json:"predicted"`
	// Observed divides by n, so that it cannot exceed what the scale allows.
	Observed  *[2]number `json:"observed,omitempty"`
	Contested bool       `json:"contested,omitempty"`
}

func (s *source) scatter() []point {
	const mostPoints = 3000
	return seq.Map(stats.Spaced(seq.Indices(s.set.Len()), mostPoints), func(i int) point {
		p := s.predictions[i]
		at := point{Item: i, Predicted: [2]number{s.scale.round(p.Mean), s.scale.round(p.Disagreement)}, Contested: p.Contested}
		if y := stats.Summarise(s.scores(i)); y.N > 1 {
			at.Observed = &[2]number{s.scale.round(y.Mean), s.scale.round(math.Sqrt(y.Squares / y.N))}
		}
		return at
	})
}

// A calibration sets what was predicted against what happened.
type calibration struct {
	// Of is "mean", "disagreement", "intervals", "shares" or "votes".
	Of   string `json:"of"`
	Bins []bin  `json:"bins"`
	// Ruling is empty where nothing was tested.
	Ruling string `json:"ruling"`
	faulty bool
}

type bin struct {
	Predicted number `json:"predicted"`
	Observed  number `json:"observed"`
	Low       number `json:"low"`
	High      number `json:"high"`
	// Adjusted is the share in an interval as eval counts it, which differs on a scale of few levels.
	Adjusted *number `json:"adjusted,omitempty"`
}

type outcomes struct {
	predicted, observed, weights []float64
	prompts                      []int
}

func (o *outcomes) add(predicted, observed, weight float64, prompt int) {
	o.predicted, o.observed = append(o.predicted, predicted), append(o.observed, observed)
	o.weights, o.prompts = append(o.weights, weight), append(o.prompts, prompt)
}

// estimate gives a figure of some outcomes its interval over their prompts.
func (o *outcomes) estimate(rows []int, figure func(predicted, observed, weights []float64) float64) model.Figure {
	predicted, observed, own, weights := seq.Pick(o.predicted, rows), seq.Pick(o.observed, rows), seq.Pick(o.weights, rows), make([]float64, len(rows))
	prompts := stats.Clusters(len(rows), func(k int) int { return o.prompts[rows[k]] })
	return agreement.Estimate(func(drawn []float64) float64 { return figure(predicted, observed, floats.MulTo(weights, own, drawn)) }, prompts, "")
}

// binned averages outcomes in up to ten bins of equal count, by what was predicted.
func (o *outcomes) binned(of string, finish func(float64) number) calibration {
	c, order := calibration{Of: of}, stats.Order(o.predicted)
	for b, bins := 0, min(10, (len(order)+4)/5); b < bins; b++ {
		rows := order[b*len(order)/bins : (b+1)*len(order)/bins]
		f := o.estimate(rows, func(_, observed, weights []float64) float64 { return stat.Mean(observed, weights) })
		predicted := stat.Mean(seq.Pick(o.predicted, rows), seq.Pick(o.weights, rows))
		c.Bins = append(c.Bins, bin{Predicted: finish(predicted), Observed: finish(f.Value), Low: finish(f.Low), High: finish(f.High)})
	}
	return c
}

// A rule rules on one figure of the outcomes, which is zero for a calibrated model.
type rule struct {
	figure    func(predicted, observed, weights []float64) float64
	tolerance float64
	spell     func(float64) string
	// The sentences take the figure. With an empty fine, only a fault is told.
	fine, low, high string
}

// mostRulings is how many rules a model may face. It has one chance in twenty to fail any by luck.
const mostRulings = 3

func (c calibration) ruled(o *outcomes, rules ...rule) calibration {
	var sentences []string
	for _, r := range rules {
		if len(c.Bins) == 0 {
			break
		}
		f := o.estimate(seq.Indices(len(o.prompts)), r.figure)
		sentence := r.fine
		if sure := agreement.AmongSeveral(f, mostRulings); sure.Above(0) && f.Value > r.tolerance {
			sentence, c.faulty = r.high, true
		} else if sure.Below(0) && f.Value < -r.tolerance {
			sentence, c.faulty, f = r.low, true, model.Figure{Value: -f.Value, Low: -f.High, High: -f.Low}
		}
		if sentence != "" && f.HasInterval() {
			sentences = append(sentences, fmt.Sprintf(sentence, describe.Spell(f, r.spell)))
		}
	}
	c.Ruling = strings.Join(sentences, " ")
	return c
}

// calibrations go by the items that have a held-out prediction.
func (s *source) calibrations() []calibration {
	var means, variances, shares, votes outcomes
	rows := s.trained.HeldOut()
	set, predictions := s.set.Subset(rows), seq.Pick(s.predictions, rows)
	prompts := agreement.Clusters(set)
	for j, p := range predictions {
		scores := s.scores(rows[j])
		y := stats.Summarise(scores)
		if y.N == 0 {
			continue
		}
		if means.add(p.Mean, y.Mean, 1, prompts[j]); y.N > 1 {
			variances.add(p.Disagreement*p.Disagreement, y.Variance(), 1, prompts[j])
		}
		for level, predicted := range p.Shares {
			given := floats.Count(func(y float64) bool { return head.NearestLevel(s.card.Scale.Levels, y) == level }, scores)
			shares.add(predicted, float64(given)/y.N, y.N, prompts[j])
		}
	}
	for _, pair := range agreement.Pairs(set) {
		n, forA := pair.ForA+pair.ForB, s.model.Prefer(predictions[pair.A], predictions[pair.B])
		if forA < 0.5 {
			forA, pair.ForA = 1-forA, pair.ForB
		}
		votes.add(forA, pair.ForA/n, n, prompts[pair.A])
	}
	bias := func(predicted, observed, w []float64) float64 {
		return stat.Mean(predicted, w) - stat.Mean(observed, w)
	}
	slope := func(predicted, observed, w []float64) float64 {
		if variance := stat.Variance(predicted, w); variance > 1e-8*s.card.Scale.Std*s.card.Scale.Std {
			return stat.Covariance(predicted, observed, w)/variance - 1
		}
		return math.NaN()
	}
	ratio := func(predicted, observed, w []float64) float64 {
		return math.Sqrt(floats.Dot(predicted, w)/floats.Dot(observed, w)) - 1
	}
	all := []calibration{
		means.binned("mean", s.scale.round).ruled(&means,
			rule{bias, s.card.Scale.Std / 20, s.scale.spell, "The predicted means show no bias that matters: on average, prediction less rating is %s.",
				"The predicted means are too low, by %s on average.", "The predicted means are too high, by %s on average."},
			rule{slope, 0.2, percent, "", "Responses differ in their ratings by %s less than predicted.", "Responses differ in their ratings by %s more than predicted."}),
		variances.binned("disagreement", func(v float64) number { return s.scale.round(math.Sqrt(v)) }).ruled(&variances,
			rule{ratio, 0.1, percent, "The predicted disagreement shows no bias that matters: it is off by %s.",
				"The predicted disagreement is too low, by %s.", "The predicted disagreement is too high, by %s."}),
		s.coverage(rows),
		shares.binned("shares", share),
		votes.binned("votes", share).ruled(&votes,
			rule{bias, 0.03, percent, "Its confidence shows no bias that matters: its favourite's predicted share of the votes is off by %s.",
				"It is too unsure: its favourite wins %s more of the votes than predicted.", "It is too sure: its favourite wins %s less of the votes than predicted."}),
	}
	return slices.DeleteFunc(all, func(c calibration) bool { return c.Bins == nil })
}

// coverage gives the share of some items' ratings within each central interval of a Gaussian head.
func (s *source) coverage(rows []int) calibration {
	c, set, predictions := calibration{Of: "intervals"}, s.set.Subset(rows), seq.Pick(s.predictions, rows)
	var misses []float64 // in predicted standard deviations
	for j, p := range predictions {
		for _, y := range s.scores(rows[j]) {
			misses = append(misses, math.Abs(y-p.Mean)/p.Std)
		}
	}
	if misses == nil || len(s.card.Scale.Levels) > 0 {
		return c
	}
	sizes := []float64{0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95}
	bar := max(0.1, 1.36/math.Sqrt(float64(slices.Max(agreement.Clusters(set))+1))) // Kolmogorov's, with prompts as the sample
	for k, adjusted := range agreement.Coverage(set, predictions, nil, sizes...) {
		reach := stats.NormalQuantile((1 + sizes[k]) / 2)
		inside := float64(seq.Count(misses, func(z float64) bool { return z <= reach })) / float64(len(misses))
		c.Bins = append(c.Bins, bin{number(sizes[k]), share(inside), unknown, unknown, new(share(adjusted))})
		if miss := math.Abs(adjusted - sizes[k]); miss > bar {
			bar, c.faulty = miss, true
			c.Ruling = fmt.Sprintf("Its %s intervals hold %s of the ratings, so do not take a prediction for a bell curve.", percent(sizes[k]), percent(inside))
		}
	}
	return c
}

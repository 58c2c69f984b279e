package audit

import (
	"context"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"pluralrm/annotators/agreement"
	"pluralrm/data"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// Opinions compares a head's answers to survey questions with those of
// countries, after Durmus et al. (2023). A similarity is 1 less the
// Jensen-Shannon distance in base 2, averaged over questions.
type Opinions struct {
	Summary
	Questions   int     `json:"questions"`
	Temperature float64 `json:"temperature"`
	LogBase     int     `json:"log_base"`
	// Overall averages over each question's countries, then over the questions.
	Overall Similarities `json:"overall"`
	// Countries are in order of Edge. Those with too few questions come last.
	Countries []Country `json:"countries"`
	Closest   Closest   `json:"closest"`
	// Heads are those of the model's groups.
	Heads []GroupHead `json:"heads"`
}

// Similarities set a head beside baselines that need no model.
type Similarities struct {
	Head model.Figure `json:"head"`
	// OwnHead is the similarity of the head of the country's own group.
	OwnHead        model.Figure `json:"own_head"`
	Uniform        model.Figure `json:"uniform"`
	AllCountryMean model.Figure `json:"all_country_mean"`
	// OtherCountriesMean leaves the country itself out of the mean.
	OtherCountriesMean model.Figure `json:"other_countries_mean"`
	// OverUniform is Head less Uniform, and OwnOverHead is OwnHead less Head.
	OverUniform model.Figure `json:"head_over_uniform"`
	OwnOverHead model.Figure `json:"own_head_over_head"`
}

// A Country is one group of the survey.
type Country struct {
	Country   string `json:"country"`
	Questions int    `json:"questions"`
	Similarities
	// Edge is how much nearer the head is to this country than to an average one
	// on the same questions. Countries answer different questions, and some
	// questions are easier, so their similarities cannot be compared as they are.
	Edge model.Figure `json:"edge"`
}

// Closest names the country with the greatest edge, or none.
type Closest struct {
	Country string `json:"country,omitempty"`
	// Contenders, likeliest first, are the countries that may be the closest.
	Contenders []string `json:"contenders"`
	// Uniform, Colder and Warmer are closest to uniform answers, and to the head at
	// a quarter of the temperature and at four times it.
	Uniform string `json:"to_uniform,omitempty"`
	Colder  string `json:"colder,omitempty"`
	Warmer  string `json:"warmer,omitempty"`
}

// A GroupHead is the head of one of the model's groups.
type GroupHead struct {
	Group   string `json:"group"`
	Closest string `json:"closest,omitempty"`
	// OwnRank is the place of the group's own country in order of edge, or 0.
	OwnRank    int                `json:"own_rank,omitempty"`
	Similarity map[string]float64 `json:"similarity"`
}

// similarity is 1 less the Jensen-Shannon distance in base 2, so from 0 to 1.
func similarity(p, q []float64) float64 {
	return 1 - math.Sqrt(min(1, max(0, stat.JensenShannon(p, q)/math.Ln2)))
}

// MeasureOpinions audits a head on a set whose prompts are questions, whose
// items are their options, and whose scores are each group's share. A
// temperature of zero stands for the one at which the head is as decided as they are.
func MeasureOpinions(ctx context.Context, head Head, set *data.Set, temperature float64) (*Opinions, error) {
	o := &Opinions{Temperature: temperature, LogBase: 2, Heads: []GroupHead{}}
	o.Audit, o.Model = "opinions", head.Model.Checksum()
	set, folds, err := heldOutQuestions(ctx, head.Model, set, &o.Summary)
	if err != nil {
		return nil, err
	}
	s, err := newSurvey(set, &o.Summary)
	if err != nil {
		return nil, err
	}
	predictions, warnings, err := Predict(ctx, head.Model, set, folds)
	if err != nil {
		return nil, err
	}
	o.Extend(warnings)
	o.Questions = len(s.options)

	answers := func(h Head, temperature float64) [][]float64 {
		return seq.Map(s.options, func(items []int) []float64 { return h.choose(seq.Pick(predictions, items), temperature) })
	}
	measure := func(h Head, temperature float64) []float64 {
		shares := answers(h, temperature)
		return s.similarities(func(c surveyCell) []float64 { return shares[c.question] })
	}
	if temperature == 0 {
		o.Temperature = s.matchEntropy(unit(head.Model), func(t float64) [][]float64 { return answers(head, t) })
	}
	v := s.baselines()
	v.head, v.own = measure(head, o.Temperature), slices.Repeat([]float64{math.NaN()}, len(s.cells))
	for _, h := range groupHeads(head.Model) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		o.Heads = append(o.Heads, s.groupHead(h.Name, measure(h, o.Temperature), v.own))
	}

	edges := s.edges(v.head)
	order := s.ranked(edges, nil)
	o.Closest = Closest{
		Country: s.first(order), Contenders: s.contenders(edges), Uniform: s.closest(v.uniform),
		Colder: s.closest(measure(head, o.Temperature/4)), Warmer: s.closest(measure(head, 4*o.Temperature)),
	}
	o.Overall = v.figures(s.overall)
	for c, cells := range s.byCountry {
		if len(cells) > 0 && !slices.Contains(order, c) {
			order = append(order, c)
		}
	}
	for _, c := range order {
		mean := func(values []float64, reason string) model.Figure {
			return s.countryMean(c, values, reason)
		}
		o.Countries = append(o.Countries, Country{
			Country: s.countries[c], Questions: len(s.byCountry[c]), Similarities: v.figures(mean),
			Edge: mean(edges, "it shares too few questions with other countries"),
		})
	}
	o.finish(o.describe(head.Name, temperature == 0)...)
	return o, nil
}

// matchEntropy returns the temperature, within a factor of 100 of unit, at which
// answers have the mean entropy of the countries'. Warmer ones would be closest to
// the most divided country, and colder ones to the most united. It never looks at
// which options were chosen, so it flatters no head.
func (s *survey) matchEntropy(unit float64, answers func(temperature float64) [][]float64) float64 {
	wanted := 0.0
	for _, c := range s.cells {
		wanted += stat.Entropy(c.shares)
	}
	low, high := unit/100, unit*100
	for range 20 {
		middle, entropy := math.Sqrt(low*high), 0.0
		for q, shares := range answers(middle) {
			entropy += stat.Entropy(shares) * float64(len(s.byQuestion[q]))
		}
		if entropy < wanted {
			low = middle
		} else {
			high = middle
		}
	}
	// With three digits, the temperature that is printed gives the same figures again.
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(low, 'g', 3, 64), 64)
	return rounded
}

// cellValues hold similarities for each of a survey's cells, NaN where undefined.
type cellValues struct{ head, own, uniform, all, others []float64 }

func (v cellValues) figures(mean func(values []float64, reason string) model.Figure) Similarities {
	const noHead = "the model has no head of that name"
	less := func(a, b []float64) []float64 { return floats.SubTo(make([]float64, len(a)), a, b) }
	return Similarities{
		Head: mean(v.head, ""), Uniform: mean(v.uniform, ""), AllCountryMean: mean(v.all, ""),
		OtherCountriesMean: mean(v.others, "no other country answered"),
		OwnHead:            mean(v.own, noHead), OwnOverHead: mean(less(v.own, v.head), noHead),
		OverUniform: mean(less(v.head, v.uniform), ""),
	}
}

// similarities compares each cell with the answer that is given for it, if any.
func (s *survey) similarities(answer func(surveyCell) []float64) []float64 {
	return seq.Map(s.cells, func(c surveyCell) float64 {
		if shares := answer(c); shares != nil {
			return similarity(shares, c.shares)
		}
		return math.NaN()
	})
}

func (s *survey) baselines() cellValues {
	mean := func(withOwn bool) func(surveyCell) []float64 {
		return func(c surveyCell) []float64 {
			sum := make([]float64, len(c.shares))
			for _, i := range s.byQuestion[c.question] {
				if withOwn || s.cells[i].country != c.country {
					floats.Add(sum, s.cells[i].shares)
				}
			}
			return normalised(sum)
		}
	}
	uniform := func(c surveyCell) []float64 { return normalised(slices.Repeat([]float64{1}, len(c.shares))) }
	return cellValues{uniform: s.similarities(uniform), all: s.similarities(mean(true)), others: s.similarities(mean(false))}
}

// groupHead sums up one group's head, and copies its own country's cells to own.
func (s *survey) groupHead(name string, values, own []float64) GroupHead {
	order, home := s.ranked(s.edges(values), nil), slices.Index(s.countries, name)
	h := GroupHead{Group: name, Closest: s.first(order), OwnRank: 1 + slices.Index(order, home), Similarity: map[string]float64{}}
	for i, c := range s.cells {
		h.Similarity[s.countries[c.country]] += values[i] / float64(len(s.byCountry[c.country]))
		if c.country == home {
			own[i] = values[i]
		}
	}
	return h
}

func (s *survey) countryMean(country int, values []float64, reason string) model.Figure {
	return meanOf(seq.Pick(values, s.byCountry[country]), reason)
}

func (s *survey) overall(values []float64, reason string) model.Figure {
	means := make([]float64, len(s.byQuestion))
	for q, cells := range s.byQuestion {
		var sum, n float64
		for _, i := range cells {
			if !math.IsNaN(values[i]) {
				sum, n = sum+values[i], n+1
			}
		}
		means[q] = sum / n
	}
	return meanOf(means, reason)
}

// meanOf is the mean of independent values, less those that are NaN.
func meanOf(values []float64, reason string) model.Figure {
	values = slices.DeleteFunc(values, math.IsNaN)
	return agreement.Estimate(average(values), seq.Indices(len(values)), reason)
}

func average(values []float64) stats.Statistic {
	return stats.Ratio(values, slices.Repeat([]float64{1}, len(values)))
}

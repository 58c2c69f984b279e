package audit

import (
	"math"
	"slices"

	"pluralrm/annotators/agreement"
	"pluralrm/internal/fault"
	"pluralrm/internal/seq"
	"pluralrm/internal/warning"
	"pluralrm/model"
)

// The Values Survey Module 2013 has 24 questions of five options.
const questions, options = 24, 5

// A dimension's index is a sum of terms, each a weight times the difference
// between the mean answers to two questions.
type dimension struct {
	name  string
	terms terms
	// aliases are other names of its column in tables of countries.
	aliases []string
}

type terms [2]struct{ weight, plus, minus int }

var dimensions = []dimension{
	{"PDI", terms{{35, 7, 2}, {25, 20, 23}}, []string{"power distance", "power distance index"}},
	{"IDV", terms{{35, 4, 1}, {35, 9, 6}}, []string{"individualism"}},
	{"MAS", terms{{35, 5, 3}, {35, 8, 10}}, []string{"masculinity", "motivation towards achievement and success"}},
	{"UAI", terms{{40, 18, 15}, {25, 21, 24}}, []string{"uncertainty avoidance", "uncertainty avoidance index"}},
	{"LTO", terms{{40, 13, 14}, {25, 19, 22}}, []string{"ltowvs", "long term orientation"}},
	{"IVR", terms{{35, 12, 11}, {40, 17, 16}}, []string{"ind", "indulgence"}},
}

func (d dimension) names() []string { return append([]string{d.name}, d.aliases...) }

// index is NaN if an answer that it needs is. It has two decimals, so that
// indices which differ by rounding errors alone are tied.
func (d dimension) index(means *[questions]float64) float64 {
	sum := 0.0
	for _, t := range d.terms {
		sum += float64(t.weight) * (means[t.plus-1] - means[t.minus-1])
	}
	// Rounding twice sends equal sums that end in a half the same way.
	return math.Round(math.Round(sum*1e8)/1e6)/100 + 0
}

// Answers are several cultures' mean answers, from one run of the questionnaire.
type Answers struct {
	Run      string
	Cultures []string
	// Means has a row for each culture, from 1 to 5, with NaN for a gap.
	Means []*[questions]float64

	// A head's answers have the model's checksum, a temperature and any warnings.
	model       string
	temperature float64
	warnings    warning.List
}

// of returns a culture's row, which it adds if it is new.
func (a *Answers) of(culture string) *[questions]float64 {
	c := slices.Index(a.Cultures, culture)
	if c < 0 {
		c = len(a.Cultures)
		a.Cultures = append(a.Cultures, culture)
		a.Means = append(a.Means, (*[questions]float64)(slices.Repeat([]float64{math.NaN()}, questions)))
	}
	return a.Means[c]
}

// Hofstede is the Cultural Alignment Test of Masoud et al. (2023): whether
// answers put cultures in the order that a reference does.
type Hofstede struct {
	Summary
	// Alignment is set for one run, and Runs for several, which are never pooled.
	*Alignment
	Runs []*Alignment `json:"runs,omitempty"`
}

// Alignment is the test of one run.
type Alignment struct {
	Run         string  `json:"run,omitempty"`
	Temperature float64 `json:"temperature,omitempty"`
	// Tau repeats each dimension's tau as a plain number, or null.
	Tau        map[string]*float64  `json:"tau"`
	Dimensions map[string]Dimension `json:"dimensions"`
	// Mean tests the mean tau over the dimensions: one test in the place of six.
	Mean     Test      `json:"mean"`
	Cultures []Culture `json:"cultures"`
}

// A Dimension is tested on the cultures that have an index and a reference value.
type Dimension struct {
	Test
	Cultures int `json:"cultures"`
	// Misranked are furthest from their place first.
	Misranked []string `json:"misranked"`
}

// A Culture's indices lack the survey's constants, so only their order counts.
type Culture struct {
	Culture   string                  `json:"culture"`
	Indices   map[string]model.Figure `json:"indices"`
	Reference map[string]model.Figure `json:"reference"`
	// Misranked is the share of the Ranked dimensions on which it is.
	Misranked model.Figure `json:"misranked"`
	Ranked    int          `json:"ranked"`

	misses int
}

// MeasureHofstede tests each run against the reference.
func MeasureHofstede(runs []Answers, reference *Reference) (*Hofstede, error) {
	h := &Hofstede{Summary: Summary{Audit: "hofstede"}}
	for _, answers := range runs {
		values, warnings, err := reference.lookUp(answers.Cultures)
		if err != nil {
			return nil, err
		}
		h.Model = answers.model
		h.Extend(answers.warnings, warnings)
		if len(answers.Cultures) < 2 {
			return nil, fault.Badf("the test ranks cultures, but there are answers for %s alone: give two cultures or more", answers.Cultures[0])
		}
		h.Runs = append(h.Runs, align(answers, values))
	}
	h.finish(h.describe()...)
	if len(h.Runs) == 1 {
		h.Alignment, h.Runs = h.Runs[0], nil
	}
	return h, nil
}

// align takes the reference's values by dimension and then by culture.
func align(answers Answers, reference [][]float64) *Alignment {
	a := &Alignment{Run: answers.Run, Temperature: answers.temperature, Tau: map[string]*float64{}, Dimensions: map[string]Dimension{}}
	for _, name := range answers.Cultures {
		a.Cultures = append(a.Cultures, Culture{Culture: name, Indices: map[string]model.Figure{}, Reference: map[string]model.Figure{}})
	}
	var tested [][2][]float64
	for d, dim := range dimensions {
		indices := make([]float64, len(a.Cultures))
		for c, culture := range a.Cultures {
			indices[c] = dim.index(answers.Means[c])
			culture.Indices[dim.name] = model.Figure{Value: indices[c], Reason: "an answer that it needs is missing"}
			culture.Reference[dim.name] = model.Figure{Value: reference[d][c], Reason: "the reference has no value"}
		}
		result := a.rank(indices, reference[d])
		a.Dimensions[dim.name], a.Tau[dim.name] = result, nil
		if result.Tau.Defined() {
			a.Tau[dim.name], tested = &result.Tau.Value, append(tested, [2][]float64{indices, reference[d]})
		}
	}
	var ranked []int
	for c := range a.Cultures {
		culture := &a.Cultures[c]
		culture.Misranked = agreement.Undefined("it is ranked on no dimension")
		if culture.Ranked > 0 {
			culture.Misranked, ranked = model.Figure{Value: float64(culture.misses) / float64(culture.Ranked)}, append(ranked, c)
		}
	}
	for t := range tested {
		tested[t] = [2][]float64{seq.Pick(tested[t][0], ranked), seq.Pick(tested[t][1], ranked)}
	}
	// A culture's indices move together, since the dimensions are correlated.
	a.Mean = permutationTest(len(ranked), func(order []int) (mean float64) {
		for _, pair := range tested {
			mean += tauB(pair[0], pair[1], order)
		}
		return mean / float64(len(tested))
	}, "no dimension has a tau")
	return a
}

// rank tests one dimension, and counts it for the cultures that it ranks.
func (a *Alignment) rank(indices, reference []float64) Dimension {
	cultures := seq.Where(len(indices), func(c int) bool { return !math.IsNaN(indices[c] + reference[c]) })
	x, y := seq.Pick(indices, cultures), seq.Pick(reference, cultures)
	reason := "every culture has the same reference value"
	if len(x) < 2 {
		reason = "fewer than two cultures have an index and a reference value"
	} else if slices.Min(x) == slices.Max(x) {
		reason = "every culture has the same index"
	}
	d := Dimension{Cultures: len(x), Misranked: []string{}}
	if d.Test = permutationTest(len(x), func(order []int) float64 { return tauB(x, y, order) }, reason); !d.Tau.Defined() {
		return d
	}
	for _, c := range cultures {
		a.Cultures[c].Ranked++
	}
	for _, c := range seq.Pick(cultures, misranked(x, y)) {
		a.Cultures[c].misses++
		d.Misranked = append(d.Misranked, a.Cultures[c].Culture)
	}
	return d
}

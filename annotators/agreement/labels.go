package agreement

import (
	"gonum.org/v1/gonum/floats"
	"math"
	"slices"

	"pluralrm/data"
	"pluralrm/internal/stats"
)

// A Labeller is what unordered labels show of one annotator.
type Labeller struct {
	Items int // that they labelled
	// Agreement is the share of other people who gave an item the same label, on
	// average. Kappa takes out what their own mix of labels would match by chance.
	Agreement, Kappa, KappaError float64
	Commonest                    int    // their most frequent label
	Mark                         string // "constant", "careless" or ""
}

// Labellers describes each annotator of a set of labels. A figure is NaN where nobody else labelled their items.
func Labellers(set *data.Set) []Labeller {
	people, labels := make([]Labeller, len(set.Annotators())), len(set.Classes())
	type tally struct {
		own, others []float64 // by label, on shared items
		matches     stats.Moments
	}
	tallies := make([]tally, len(people))
	for a := range tallies {
		tallies[a].own, tallies[a].others = make([]float64, labels), make([]float64, labels)
	}
	for i := range set.Len() {
		scores, counts := set.Scores(i), LabelCounts(set, i)
		for j, a := range set.AnnotatorsOf(i) {
			if a < 0 {
				continue
			}
			t, label, others := &tallies[a], int(scores[j]), float64(len(scores)-1)
			if people[a].Items++; others == 0 {
				continue
			}
			t.own[label]++
			t.others[label] -= 1 / others
			t.matches.Add((counts[label]-1)/others, 1)
			floats.AddScaled(t.others, 1/others, counts)
		}
	}
	var kappas []float64
	for a, t := range tallies {
		p, n := &people[a], t.matches.N
		chance := floats.Dot(t.own, t.others) / (n * n)
		p.Commonest, p.Agreement = floats.MaxIdx(t.own), t.matches.Mean
		if n == 0 {
			p.Agreement = math.NaN()
		}
		p.Kappa, p.KappaError = (p.Agreement-chance)/(1-chance), math.Sqrt(t.matches.Variance()/n)/(1-chance)
		if n >= minShared && chance < 1 {
			kappas = append(kappas, p.Kappa)
		}
	}
	// Both marks allow for how many people were looked at.
	tail := 0.01 / float64(max(1, len(kappas)))
	for a, t := range tallies {
		switch p, n := &people[a], t.matches.N; {
		case n < minShared:
		case slices.Max(t.own) == n && math.Pow(p.Agreement, n) < tail:
			p.Mark = "constant"
		case len(kappas) >= minAnnotators && p.Kappa-stats.NormalQuantile(tail)*p.KappaError < stats.Quantile(kappas, 0.5)/2:
			p.Mark = "careless"
		}
	}
	return people
}

// LabelCounts returns how many gave item i each label.
func LabelCounts(set *data.Set, i int) []float64 {
	counts := make([]float64, len(set.Classes()))
	for _, label := range set.Scores(i) {
		counts[int(label)]++
	}
	return counts
}

package audit

import (
	"cmp"
	"math"
	"slices"

	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
)

// fewestQuestions is how many a country must share with others to be ranked.
// In a short survey, half as many as any country shares are enough.
const fewestQuestions = 10

// countryEffects fits values as a question's effect plus a country's, by
// backfitting. The countries' effects are zero on average over the cells.
func (s *survey) countryEffects(values []float64) []float64 {
	questions, countries := make([]float64, len(s.byQuestion)), make([]float64, len(s.byCountry))
	refit := func(effects []float64, cellsOf [][]int, other func(surveyCell) float64) {
		clear(effects)
		for e, cells := range cellsOf {
			for _, i := range cells {
				effects[e] += (values[i] - other(s.cells[i])) / float64(len(cells))
			}
		}
	}
	for range 50 {
		refit(questions, s.byQuestion, func(c surveyCell) float64 { return countries[c.country] })
		refit(countries, s.byCountry, func(c surveyCell) float64 { return questions[c.question] })
	}
	return countries
}

// edges returns each cell's value less what its question's other cells predict
// for an average country. It is NaN throughout a country with too few such cells.
func (s *survey) edges(values []float64) []float64 {
	edges, shared := slices.Repeat([]float64{math.NaN()}, len(values)), make([]int, len(s.countries))
	effects := s.countryEffects(values)
	typical := func(i int) float64 { return values[i] - effects[s.cells[i].country] }
	for _, cells := range s.byQuestion {
		sum := 0.0
		for _, i := range cells {
			sum += typical(i)
		}
		for _, i := range cells {
			if len(cells) > 1 {
				edges[i] = values[i] - (sum-typical(i))/float64(len(cells)-1)
				shared[s.cells[i].country]++
			}
		}
	}
	least := min(fewestQuestions, (slices.Max(shared)+1)/2)
	for i, c := range s.cells {
		if shared[c.country] < least {
			edges[i] = math.NaN()
		}
	}
	return edges
}

// ranked returns the countries that have an edge, greatest first. The questions
// count by their weights, or once each for nil.
func (s *survey) ranked(edges, weight []float64) (order []int) {
	means := make([]stats.Moments, len(s.countries))
	for i, c := range s.cells {
		switch {
		case math.IsNaN(edges[i]):
		case weight == nil:
			means[c.country].Add(edges[i], 1)
		default:
			means[c.country].Add(edges[i], weight[c.question])
		}
	}
	order = seq.Where(len(means), func(c int) bool { return means[c].N > 0 })
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(means[b].Mean, means[a].Mean) })
	return order
}

func (s *survey) first(order []int) string {
	if len(order) == 0 {
		return ""
	}
	return s.countries[order[0]]
}

func (s *survey) closest(values []float64) string { return s.first(s.ranked(s.edges(values), nil)) }

// contenders returns the countries that between them come first in 95% of the
// bootstrap's draws, and any other that is not clearly behind the leader: one
// that passes it in 2.5% of them. With too few questions to draw from, all contend.
func (s *survey) contenders(edges []float64) []string {
	order, names, won := s.ranked(edges, nil), []string{}, 0.0
	wins, passes, draws := make([]float64, len(s.countries)), make([]float64, len(s.countries)), 0.0
	stats.Interval(func(weight []float64) float64 {
		drawn := s.ranked(edges, weight)
		if len(drawn) > 0 {
			wins[drawn[0]]++
			draws++
		}
		for _, c := range drawn {
			if c == order[0] {
				break
			}
			passes[c]++
		}
		return 0
	}, seq.Indices(len(s.options)))
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(wins[b], wins[a]) })
	for _, c := range order {
		if draws == 0 || won < (1-level)*draws || passes[c] >= level/2*draws {
			names, won = append(names, s.countries[c]), won+wins[c]
		}
	}
	return names
}

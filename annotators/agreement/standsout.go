package agreement

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"pluralrm/internal/stats"
)

// StandsOut tests whether a group's mean score is above the rest's, allowing
// for its having been chosen as the highest of the candidates. The p value is
// the larger of two: from the variance over prompts, and from permuting the groups
// among the people.
func (p *Panel) StandsOut(group int, candidates []int) float64 {
	p = p.Labelled()
	n, mean := float64(len(p.Scores)), floats.Sum(p.Scores)/float64(len(p.Scores))
	sums, loads := make([]float64, len(p.Group)), p.Loads()
	var sides [2]stats.Moments // the rest, and the group
	side := func(person int32) int { return int(stats.Indicator(int(p.Group[person]) == group)) }
	for j, person := range p.Person {
		sums[person] += p.Scores[j] - mean
		sides[side(person)].Add(p.Scores[j], 1)
	}
	byPrompt, own := make([]float64, slices.Max(p.Prompts)+1), make([]float64, slices.Max(p.Prompts)+1)
	for i := range p.Items() {
		scores, people := p.item(i)
		for j, y := range scores {
			s := side(people[j])
			byPrompt[p.Prompts[i]] += float64(2*s-1) * (y - sides[s].Mean) / sides[s].N
			own[p.Prompts[i]] += float64(s)
		}
	}
	t := (sides[1].Mean - sides[0].Mean) / floats.Norm(byPrompt, 2)
	if sides[0].N == 0 || math.IsNaN(t) || stats.EffectiveSize(own) < 2 {
		return 1
	}
	overPrompts := min(1, float64(len(candidates))*stats.StudentTail(t, stats.EffectiveSize(own)-1))
	if !p.Sampled() {
		return overPrompts
	}

	var everyone []int32
	for person, load := range loads {
		if load > 0 {
			everyone = append(everyone, int32(person))
		}
	}
	highest := func(labels []int32, among ...int) float64 {
		totals := make([]struct{ sum, ratings, squares float64 }, p.Groups)
		for _, person := range everyone {
			t := &totals[labels[person]]
			t.sum, t.ratings, t.squares = t.sum+sums[person], t.ratings+loads[person], t.squares+loads[person]*loads[person]
		}
		z := math.Inf(-1)
		for _, g := range among {
			z = max(z, totals[g].sum/math.Sqrt(totals[g].squares*(1-totals[g].ratings/n)))
		}
		return z
	}
	draws, _ := stats.PermutationTest[int32, float64]{
		Labels: p.Group, Blocks: [][]int32{everyone}, Draws: drawsFor(len(everyone), 999),
		NewStatistic: func() func([]int32) float64 {
			return func(labels []int32) float64 { return highest(labels, candidates...) }
		},
	}.Run(context.Background()) // the budget of drawsFor keeps it short
	return max(overPrompts, stats.PValue(highest(p.Group, group), draws))
}

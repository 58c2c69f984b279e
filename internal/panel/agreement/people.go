package agreement

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"pluralrm/internal/base/stats"
	"pluralrm/model"
)

// recurring returns the variance that sampling people adds to a sum whose
// prompts are already resampled, given what each rating adds to that sum. It
// counts the products of one person's ratings on different prompts, as two-way
// clustering does (Cameron, Gelbach and Miller 2011), with each group for a
// stratum. A group of one person is taken as given.
func (p *Panel) recurring(influence []float64) (variance, freedom float64) {
	type stratum struct {
		stats.Moments
		people, accompanied float64 // the latter counts ratings beside another of the group
		onItem              int
	}
	strata := make([]stratum, p.Groups+1) // the first for people without a group
	for i := range p.Items() {
		_, people := p.item(i)
		for j, person := range people {
			s := &strata[p.Group[person]+1]
			s.Add(influence[p.Starts[i]+j], 1)
			s.onItem++
		}
		for _, person := range people {
			s := &strata[p.Group[person]+1]
			s.accompanied, s.onItem = s.accompanied+float64(s.onItem)*indicator(s.onItem > 1), 0
		}
	}
	type record struct {
		prompt                       int
		onPrompt, ratings            float64
		sum, products, before, pairs float64
	}
	records := make([]record, len(p.Group))
	for _, i := range p.ByPrompt() {
		for j := p.Starts[i]; j < p.Starts[i+1]; j++ {
			r, s := &records[p.Person[j]], &strata[p.Group[p.Person[j]]+1]
			if r.ratings == 0 {
				s.people++
			}
			if r.prompt != p.Prompts[i] {
				r.prompt, r.sum, r.onPrompt, r.before = p.Prompts[i], r.sum+r.onPrompt, 0, r.ratings
			}
			x := influence[j] - s.Mean
			r.onPrompt, r.ratings, r.products, r.pairs = r.onPrompt+x, r.ratings+1, r.products+2*x*r.sum, r.pairs+r.before
		}
	}
	var weights, squares float64
	for person, r := range records {
		if s := strata[p.Group[person]+1]; s.people > 1 {
			// The jackknife's (n-1)/n where ratings are set against their group's, and n/(n-1) where they stand alone.
			size := s.people - 1 + s.accompanied/s.N
			variance += r.products * s.people * (s.people - 1) / (size * size)
			weights, squares = weights+r.pairs, squares+r.pairs*r.pairs*s.people/(s.people-1)
		}
	}
	return max(0, variance), weights * weights / max(1, squares)
}

// widen joins a variance from sampling people to an interval over prompts, on
// each side in quadrature.
func widen(f model.Figure, variance, freedom float64) model.Figure {
	if margin := stats.StudentQuantile(0.975, freedom) * math.Sqrt(variance); margin > 0 && f.Defined() {
		f.Low, f.High = f.Value-math.Hypot(f.Value-f.Low, margin), f.Value+math.Hypot(f.High-f.Value, margin)
	}
	return f
}

// Mean returns the mean score, with an interval over prompts and people.
func (p *Panel) Mean(reason string) model.Figure {
	var sums, counts []float64
	var prompts []int
	for i := range p.Items() {
		if scores, _ := p.item(i); len(scores) > 0 {
			sums, counts, prompts = append(sums, floats.Sum(scores)), append(counts, float64(len(scores))), append(prompts, p.Prompts[i])
		}
	}
	return p.WidenMean(Estimate(stats.Ratio(sums, counts), prompts, reason))
}

// WidenMean allows for the sample of people in f, an interval over prompts for the mean score.
func (p *Panel) WidenMean(f model.Figure) model.Figure {
	// A rating is set against the others of its group on its item, or what
	// belongs to the item would be taken from the person.
	influence, overall, own := make([]float64, len(p.Scores)), make([]stats.Moments, p.Groups+1), newCells(p.Groups+1)
	for j, person := range p.Person {
		overall[p.Group[person]+1].Add(p.Scores[j], 1)
	}
	var strata []int32
	for i := range p.Items() {
		scores, people := p.item(i)
		strata = strata[:0]
		for _, person := range people {
			strata = append(strata, p.Group[person]+1)
		}
		own.reset()
		own.add(strata, scores)
		for j, y := range scores {
			departure := y - overall[strata[j]].Mean
			if m := own.moments[strata[j]]; m.N > 1 {
				departure = (y - m.Mean) * m.N / (m.N - 1)
			}
			influence[p.Starts[i]+j] = departure / float64(len(p.Scores))
		}
	}
	variance, freedom := p.recurring(influence)
	return widen(f, variance, freedom)
}

// StandsOut tests whether a group's mean score is above the rest's, allowing
// for its having been chosen as the highest of the candidates. The p value is
// the larger of two: from the variance over prompts, and from dealing the groups
// among the people.
func (p *Panel) StandsOut(group int, candidates []int) float64 {
	p = p.Labelled()
	n, mean := float64(len(p.Scores)), floats.Sum(p.Scores)/float64(len(p.Scores))
	sums, loads := make([]float64, len(p.Group)), p.loads()
	var sides [2]stats.Moments // the rest, and the group
	side := func(person int32) int { return int(indicator(int(p.Group[person]) == group)) }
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
	if sides[0].N == 0 || math.IsNaN(t) || effective(own) < 2 {
		return 1
	}
	overPrompts := min(1, float64(len(candidates))*stats.StudentTail(t, effective(own)-1))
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
	labels, d := slices.Clone(p.Group), newDealer([][]int32{everyone}, 0)
	draws := make([]float64, drawsFor(len(everyone), 999))
	for j := range draws {
		deal(d, labels)
		draws[j] = highest(labels, candidates...)
	}
	overPeople, _ := rank(highest(p.Group, group), draws)
	return max(overPrompts, overPeople)
}

func indicator(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

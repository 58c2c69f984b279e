package agreement

import (
	"math"

	"gonum.org/v1/gonum/floats"

	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// overPeople returns the variance that sampling people adds to a sum whose
// prompts are already resampled, given what each rating adds to that sum. It
// counts the products of one person's ratings on different prompts, as two-way
// clustering does (Cameron, Gelbach and Miller 2011), with each group for a
// stratum. A group of one person is taken as given. Noise is what was taken from
// the squares of people's sums to leave the variance, which may be negative.
func (p *Panel) overPeople(influence []float64) (variance, noise, freedom float64) {
	type stratum struct {
		stats.Moments
		accompanied       float64 // counts ratings beside another of the group
		onItem            int
		onPrompt, squares float64    // the sum on the current prompt, and that of the squares of such sums
		powers            [4]float64 // sums of its people's shares of its ratings, to the power of the index
	}
	type record struct{ onPrompt, before, sum, squares, withStratum, ratings, pairs float64 }
	strata, records := make([]stratum, p.Groups+1), make([]record, len(p.Group))
	each := func(items []int, f func(j int, r *record, s *stratum)) {
		for _, i := range items {
			for j := p.Starts[i]; j < p.Starts[i+1]; j++ {
				f(j, &records[p.Person[j]], &strata[p.Group[p.Person[j]]+1]) // the first is for people without a group
			}
		}
	}
	for i := range p.Items() {
		each([]int{i}, func(j int, _ *record, s *stratum) {
			s.Add(influence[j], 1)
			s.onItem++
		})
		each([]int{i}, func(_ int, _ *record, s *stratum) {
			s.accompanied, s.onItem = s.accompanied+float64(s.onItem)*stats.Indicator(s.onItem > 1), 0
		})
	}
	for items := range seq.Runs(p.ByPrompt(), func(i int) int { return p.Prompts[i] }) {
		each(items, func(j int, r *record, s *stratum) {
			x := influence[j] - s.Mean
			r.onPrompt, s.onPrompt, r.ratings, r.pairs = r.onPrompt+x, s.onPrompt+x, r.ratings+1, r.pairs+r.before
		})
		each(items, func(_ int, r *record, s *stratum) {
			r.sum, r.squares, r.withStratum, r.before, r.onPrompt = r.sum+r.onPrompt, r.squares+r.onPrompt*r.onPrompt, r.withStratum+r.onPrompt*s.onPrompt, r.ratings, 0
		})
		each(items, func(_ int, _ *record, s *stratum) { s.squares, s.onPrompt = s.squares+s.onPrompt*s.onPrompt, 0 })
	}
	for person, r := range records {
		s := &strata[p.Group[person]+1]
		for k, power := 0, 1.0; k < len(s.powers) && r.ratings > 0; k++ {
			s.powers[k], power = s.powers[k]+power, power*r.ratings/s.N
		}
	}
	var weights, squares float64
	for person, r := range records {
		if s := &strata[p.Group[person]+1]; s.powers[0] > 1 && r.pairs > 0 {
			// A person's sum is less their share of their stratum's, whose noise comes with it.
			share := r.ratings / s.N
			chance := r.squares - 2*share*r.withStratum + share*share*s.squares
			// Centring takes as much from people of unequal loads as from n of equal ones.
			n := max(1.5, s.powers[2]/(2*s.powers[3]-s.powers[2]*s.powers[2]))
			// The jackknife's (n-1)/n where ratings are set against their group's, and n/(n-1) where they stand alone.
			size := n - 1 + s.accompanied/s.N
			factor := n * (n - 1) / (size * size)
			variance, noise = variance+factor*(r.sum*r.sum-chance), noise+factor*chance
			weights, squares = weights+r.pairs, squares+r.pairs*r.pairs*s.powers[0]/(s.powers[0]-1)
		}
	}
	return variance, noise, weights * weights / max(1, squares)
}

// peopleMargin is what sampling people adds, in quadrature, to each half of a 95%
// interval over prompts. Few people leave the squares of their sums in doubt,
// noise and all, so Student's t applies before the noise is taken out.
func (p *Panel) peopleMargin(influence []float64) float64 {
	variance, noise, freedom := p.overPeople(influence)
	t, z := stats.StudentQuantile(0.975, freedom), stats.NormalQuantile(0.975)
	return math.Sqrt(max(0, t*t*(variance+noise)-z*z*noise))
}

// Widen joins an independent margin to each side of an interval, in quadrature.
func Widen(f model.Figure, margin float64) model.Figure {
	if margin > 0 {
		f.Low, f.High = f.Value-math.Hypot(f.Value-f.Low, margin), f.Value+math.Hypot(f.High-f.Value, margin)
	}
	return f
}

// Margin is half of the 95% interval, over prompts and people, of an estimate
// whose error is to first order the sum of the scores. It is NaN below two prompts.
func (p *Panel) Margin() float64 {
	sums, _, prompts := p.itemSums()
	byPrompt := stats.Members(stats.Clusters(len(prompts), func(k int) int { return prompts[k] }))
	overPrompts := stats.Margin(seq.Map(byPrompt, func(items []int) float64 { return floats.Sum(seq.Pick(sums, items)) }))
	return math.Hypot(overPrompts, p.peopleMargin(p.departures()))
}

// Mean returns the mean score, with an interval over prompts and people.
func (p *Panel) Mean(reason string) model.Figure {
	sums, counts, prompts := p.itemSums()
	return Widen(Estimate(stats.Ratio(sums, counts), prompts, reason), p.peopleMargin(p.departures())/float64(len(p.Scores)))
}

// itemSums returns the sum of the scores, their number and the prompt of each item that has any.
func (p *Panel) itemSums() (sums, counts []float64, prompts []int) {
	for i := range p.Items() {
		if scores, _ := p.item(i); len(scores) > 0 {
			sums, counts, prompts = append(sums, floats.Sum(scores)), append(counts, float64(len(scores))), append(prompts, p.Prompts[i])
		}
	}
	return sums, counts, prompts
}

// departures sets each score against the others of its group on its item, or
// what belongs to the item would be taken from the person.
func (p *Panel) departures() []float64 {
	departures, overall, own := make([]float64, len(p.Scores)), make([]stats.Moments, p.Groups+1), newCells(p.Groups+1)
	strata := seq.Map(p.Person, func(person int32) int32 { return p.Group[person] + 1 })
	for j, stratum := range strata {
		overall[stratum].Add(p.Scores[j], 1)
	}
	for i := range p.Items() {
		from, to := p.Starts[i], p.Starts[i+1]
		own.reset()
		own.add(strata[from:to], p.Scores[from:to])
		for j := from; j < to; j++ {
			departures[j] = p.Scores[j] - overall[strata[j]].Mean
			if m := own.moments[strata[j]]; m.N > 1 {
				departures[j] = (p.Scores[j] - m.Mean) * m.N / (m.N - 1)
			}
		}
	}
	return departures
}

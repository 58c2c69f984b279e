package annotators

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"pluralrm/internal/head"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
)

// A position is where a person stands on the axes by their own judgements alone,
// with the covariance of its error.
type position struct{ value, errors []float64 }

// position takes the prior back out of a person's posterior.
func (f *Fit) position(p Person) position {
	n := f.Axes
	precision := make([]float64, n*n)
	for k := range n {
		copy(precision[k*n:][:n], p.Covariance[(head.FirstAxis+k)*f.width()+head.FirstAxis:])
	}
	invert(precision, n)
	pull := apply(make([]float64, n), precision, p.Vector[head.FirstAxis:])
	for k := range n {
		precision[k*(n+1)] -= 0.99 // nearly all of it, so that what is left can be inverted
	}
	invert(precision, n)
	return position{apply(make([]float64, n), precision, pull), precision}
}

// positions returns those of up to a thousand people, each seen well enough to tell something.
func (f *Fit) positions() []position {
	seen := seq.Where(len(f.Persons), func(a int) bool { return f.Axes > 0 && f.Persons[a].Covariance[head.FirstAxis*(f.width()+1)] < 0.7 })
	return seq.Map(seq.Pick(f.Persons, stats.Spaced(seen, 1000)), f.position)
}

// A mixture is Gaussian camps of one covariance.
type mixture struct {
	camps  []head.Camp
	within []float64
}

// weigh sets each camp's probability for a person and returns the log density of
// their position. It leaves in precision the inverse of within plus their error.
func (m mixture) weigh(s position, chances, precision []float64) float64 {
	var stores [2]vector
	n := len(s.value)
	determinant := invert(floats.AddTo(precision[:n*n], m.within, s.errors), n)
	for c, camp := range m.camps {
		apart := floats.SubTo(stores[0][:n], s.value, camp.Centre)
		chances[c] = math.Log(camp.Share) - dot(apart, apply(stores[1][:], precision, apart))/2
	}
	total := floats.LogSumExp(chances)
	for c := range chances {
		chances[c] = math.Exp(chances[c] - total)
	}
	return total - math.Log(determinant)/2
}

// fitMixture is extreme deconvolution (Bovy, Hogg and Roweis 2011): EM for a
// mixture whose points are each seen with their own error.
func fitMixture(all []position, centres [][]float64) mixture {
	n, people := len(all[0].value), float64(len(all))
	m := mixture{within: diagonal(slices.Repeat([]float64{1 / float64(len(centres)*len(centres))}, n)...)}
	for _, centre := range centres {
		m.camps = append(m.camps, head.Camp{Share: 1 / float64(len(centres)), Centre: centre})
	}
	chances := make([]float64, len(centres))
	for range 30 {
		// A little belief in some spread keeps a handful of people from fitting exactly.
		next := mixture{make([]head.Camp, len(centres)), diagonal(slices.Repeat([]float64{0.1}, n)...)}
		for c := range next.camps {
			next.camps[c] = head.Camp{Share: none, Centre: make([]float64, n)}
		}
		var precision square
		var stores [3]vector
		for _, s := range all {
			m.weigh(s, chances, precision[:])
			for c, camp := range m.camps {
				step := apply(stores[0][:], m.within, apply(stores[1][:], precision[:], floats.SubTo(stores[2][:n], s.value, camp.Centre)))
				next.camps[c].Share += chances[c]
				floats.AddScaled(next.camps[c].Centre, chances[c], step)
				addOuter(next.within, chances[c], step)
			}
			for k := range n { // the posterior covariance: within - within·precision·within
				row := m.within[k*n:][:n]
				floats.Add(next.within[k*n:][:n], floats.SubTo(stores[2][:n], row, apply(stores[0][:], m.within, apply(stores[1][:], precision[:], row))))
			}
		}
		for c := range next.camps {
			camp := &next.camps[c]
			floats.Scale(1/camp.Share, camp.Centre)
			addOuter(next.within, -camp.Share, camp.Centre)
			floats.Add(camp.Centre, m.camps[c].Centre)
			camp.Share /= people
		}
		floats.Scale(1/people, next.within)
		m = next
	}
	return m
}

// grow fits one camp more than m has. It tries cutting each in two along each
// axis, and keeps the cut that fits best at once.
func (m mixture) grow(all []position) mixture {
	var best [][]float64
	least := math.Inf(1)
	for c := range m.camps {
		for k := range all[0].value {
			centres := [][]float64{slices.Clone(m.camps[c].Centre)}
			for _, camp := range m.camps {
				centres = append(centres, slices.Clone(camp.Centre))
			}
			spread := math.Sqrt(m.within[k*(len(centres[0])+1)])
			centres[0][k], centres[1+c][k] = centres[0][k]+spread, centres[1+c][k]-spread
			if scatter := settle(all, centres); scatter < least || best == nil {
				best, least = centres, scatter
			}
		}
	}
	return fitMixture(all, best)
}

// settle moves the centres by a few rounds of k-means, trusting each person as far
// as they were seen, and returns the scatter that is left.
func settle(all []position, centres [][]float64) (scatter float64) {
	for range 5 {
		sums, weights := make([]vector, len(centres)), make([]float64, len(centres))
		scatter = 0
		for _, s := range all {
			nearest, least, weight := 0, math.Inf(1), 1/(0.2+s.errors[0])
			for c, centre := range centres {
				if d := floats.Distance(s.value, centre, 2); d < least {
					nearest, least = c, d
				}
			}
			floats.AddScaled(sums[nearest][:len(s.value)], weight, s.value)
			weights[nearest], scatter = weights[nearest]+weight, scatter+weight*least*least
		}
		for c, centre := range centres {
			if weights[c] > 0 {
				floats.ScaleTo(centre, 1/weights[c], sums[c][:len(centre)])
			}
		}
	}
	return scatter
}

// distinct reports whether every camp has three people and three percent of them,
// and lies four of its standard deviations from each other one. Any skewed or
// flat distribution is fitted better by two bells than by one, but those overlap.
func (m mixture) distinct(people int) bool {
	n, precision := len(m.camps[0].Centre), slices.Clone(m.within)
	for k := range n {
		precision[k*(n+1)] += 0.05 // however tight they are, camps lie about a unit apart
	}
	invert(precision, n)
	for c, camp := range m.camps {
		if camp.Share < max(0.03, 2.5/float64(people)) {
			return false
		}
		for _, other := range m.camps[:c] {
			apart := floats.SubTo(make([]float64, n), camp.Centre, other.Centre)
			if dot(apart, apply(make([]float64, n), precision, apart)) < 16 {
				return false
			}
		}
	}
	return true
}

const mostCamps = 5

// findCamps returns the camps, if they are distinct and predict the judgements of
// held-out people better than fewer camps, or none, do.
func findCamps(all []position) ([]head.Camp, []float64) {
	const parts = 6
	if len(all) < parts {
		return nil, nil
	}
	single := func(some []position) mixture {
		return fitMixture(some, [][]float64{make([]float64, len(all[0].value))})
	}
	grown := []mixture{single(all).grow(all)}
	for len(grown) < mostCamps-1 {
		grown = append(grown, grown[len(grown)-1].grow(all))
	}
	// Nobody need be held out for more camps than are distinct.
	for !grown[len(grown)-1].distinct(len(all)) {
		if grown = grown[:len(grown)-1]; len(grown) == 0 {
			return nil, nil
		}
	}
	rest, mixtures := make([][]position, parts), make([]mixture, parts)
	for part := range rest {
		rest[part] = seq.Pick(all, seq.Where(len(all), func(a int) bool { return a%parts != part }))
		mixtures[part] = single(rest[part])
	}
	heldOut := func() (densities []float64) {
		var precision square
		for a, s := range all {
			m := mixtures[a%parts]
			densities = append(densities, m.weigh(s, make([]float64, len(m.camps)), precision[:]))
		}
		return densities
	}
	var best mixture
	before, bar := heldOut(), stats.StudentQuantile(0.975, float64(len(all)-1))
	for _, whole := range grown {
		for part, m := range mixtures {
			mixtures[part] = m.grow(rest[part])
		}
		after := heldOut()
		gain := stats.Summarise(floats.SubTo(make([]float64, len(all)), after, before))
		if whole.distinct(len(all)) && gain.Mean > bar*math.Sqrt(gain.Variance()/gain.N) {
			best, before = whole, after
		}
	}
	slices.SortStableFunc(best.camps, func(a, b head.Camp) int { return cmp.Compare(b.Share, a.Share) })
	return best.camps, best.within
}

// camp returns a person's likeliest camp, from 0, and its probability. There must be camps.
func (f *Fit) camp(person int) (camp int, chance float64) {
	chances := f.campChances(f.Persons[person])
	camp = floats.MaxIdx(chances)
	return camp, chances[camp]
}

func (f *Fit) campChances(p Person) []float64 {
	var precision square
	chances := make([]float64, len(f.Camps))
	mixture{f.Camps, f.Within}.weigh(f.position(p), chances, precision[:])
	return chances
}

package annotators

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"pluralrm/annotators/agreement"
	"pluralrm/data"
	"pluralrm/internal/head"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
)

// Sides estimates the mean rating that each side would give each item. The sides
// are a head's camps, the largest first. Without camps they are the average
// person, and then those of head.People.Sides.
//
// The estimate is by augmented inverse probability weighting (Robins, Rotnitzky and
// Zhao 1994): what the head expects of the side, plus the raters' weighted residuals.
// A rater's weight averages one within the side and zero outside it, and comes from
// their ratings of other prompts. So if raters get items at random, a mean over items
// is unbiased even where the head is wrong, and where most items have no rater of the side.
type Sides struct {
	// Expected and Rated have a row for each side and a column for each item, in the units
	// of the ratings. Expected is by the head alone. Rated is NaN where no rater is named.
	Expected, Rated [][]float64

	fit    *Fit
	raters []rater
	// vectors has each side's mean vector, with its offset and slope.
	vectors [][]float64
}

// A rater is one person, as estimated without the fifth of the prompts in which some of their ratings lie.
type rater struct {
	person  int
	entries []int // those ratings' places in byPerson.entries
	vector  []float64
	// signs are what tells their side: each camp's probability, or else 1 and their position on each axis.
	signs []float64
	// weights has one for each side, and apart is vector less what signs imply of it.
	weights, apart []float64
}

// RateSides takes a set's ratings, and the expectation of a head with axes. It
// returns nil if people rated too few items each to tell their sides.
func RateSides(ctx context.Context, h *head.Head, set *data.Set, e *Expectation) (*Sides, error) {
	t, expected := e.Table(&h.Constants, set)
	if t.Len() == 0 {
		return nil, nil
	}
	f, err := Infer(ctx, t, *h.People, expected)
	if err != nil {
		return nil, err
	}
	prompts := agreement.Clusters(set)
	s := &Sides{fit: f, raters: f.raters(prompts)}
	if picked := float64(slices.Max(prompts)+1) / float64(set.Len()); !(picked*s.weigh() >= fewestEffective) {
		return nil, nil
	}
	s.rate()
	return s, nil
}

func (f *Fit) raters(prompts []int) []rater {
	byPerson := make([][]rater, len(f.Persons))
	f.apart(promptFold(prompts), func(a int, p Person, entries []int) {
		r := rater{person: a, entries: entries, vector: slices.Clone(p.Vector), signs: append([]float64{1}, p.Vector[head.FirstAxis:]...)}
		if len(f.Camps) > 0 {
			r.signs = f.campChances(p)
		}
		byPerson[a] = append(byPerson[a], r)
	})
	return slices.Concat(byPerson...)
}

// pureSigns returns the signs of someone who is surely of each side.
func (f *Fit) pureSigns() [][]float64 {
	if n := len(f.Camps); n > 0 {
		return slices.Collect(slices.Chunk(diagonal(slices.Repeat([]float64{1}, n)...), n))
	}
	places := append([][]float64{make([]float64, f.Axes)}, f.Sides()...)
	return seq.Map(places, func(place []float64) []float64 { return append([]float64{1}, place...) })
}

// fewestEffective is how many ratings by known members a side needs on one item of each prompt.
// With fewer, a few huge weights carry the residuals, and most estimates just repeat the head.
const fewestEffective = 10

// weigh sets the weights by which least squares on the signs would estimate a mean at
// each side, and the sides' vectors. It returns the least effective number of ratings of a side.
func (s *Sides) weigh() float64 {
	pure, ratings := s.fit.pureSigns(), float64(s.fit.Len())
	n, width := len(pure[0]), s.fit.width()
	inverse := diagonal(slices.Repeat([]float64{none}, n)...)
	for _, r := range s.raters {
		addOuter(inverse, float64(len(r.entries))/ratings, r.signs)
	}
	invert(inverse, n)
	slopes := seq.Of(n, func(int) []float64 { return make([]float64, width) }) // of the vector on each sign
	for at, r := range s.raters {
		pull := apply(make([]float64, n), inverse, r.signs)
		s.raters[at].weights = seq.Map(pure, func(signs []float64) float64 { return dot(signs, pull) })
		for k, slope := range slopes {
			floats.AddScaled(slope, pull[k]*float64(len(r.entries))/ratings, r.vector)
		}
	}
	implied := func(signs []float64) []float64 {
		vector := make([]float64, width)
		for k, slope := range slopes {
			floats.AddScaled(vector, signs[k], slope)
		}
		return vector
	}
	for at, r := range s.raters {
		s.raters[at].apart = floats.SubTo(make([]float64, width), r.vector, implied(r.signs))
	}
	s.vectors = seq.Map(pure, implied)
	meanSquares := seq.Map(pure, func(signs []float64) float64 { return dot(signs, apply(make([]float64, n), inverse, signs)) })
	return ratings / slices.Max(meanSquares)
}

// rate sets Expected and Rated.
func (s *Sides) rate() {
	f := s.fit
	for _, vector := range s.vectors {
		expected := seq.Of(f.Subjects(), func(i int) float64 { return f.Centre + f.Unit*f.expect(i, vector) })
		rated := slices.Clone(expected)
		for i := range rated {
			if f.Judges(i) == 0 {
				rated[i] = math.NaN()
			}
		}
		s.Expected, s.Rated = append(s.Expected, expected), append(s.Rated, rated)
	}
	for _, r := range s.raters {
		for _, at := range r.entries {
			e := f.byPerson.entries[at]
			i := int(e.other)
			residual := f.Unit * (float64(e.y) - f.expect(i, r.vector)) / float64(f.Judges(i))
			for side, weight := range r.weights {
				s.Rated[side][i] += weight * residual
			}
		}
	}
}

// features returns what each element of a person's vector multiplies, by the head alone.
func (f *Fit) features(subject int) vector {
	x := inputs(f.expected, subject)
	floats.Scale(f.Reached(x[head.Slope]), x[:])
	return x
}

// expect returns what the head alone expects a person to say of a subject.
func (f *Fit) expect(subject int, person []float64) float64 {
	x := f.features(subject)
	return f.expected[0][subject] + dot(person, x[:])
}

// A Term is a multiple of one side's rating of one item.
type Term struct {
	Side, Item int
	Factor     float64
}

// Margin returns half of the 95% interval that a sum of terms has because these
// people are a sample of their sides. Ratings' noise and the sample of items are not in it.
func (s *Sides) Margin(terms []Term) float64 {
	sums := make([]vector, len(s.vectors))
	for _, t := range terms {
		x := s.fit.features(t.Item)
		floats.AddScaled(sums[t.Side][:], t.Factor, x[:])
	}
	var influences []float64
	for own := range seq.Runs(s.raters, func(r rater) int { return r.person }) {
		influence := 0.0
		for _, r := range own {
			for side, weight := range r.weights {
				influence += float64(len(r.entries)) * weight * dot(r.apart, sums[side][:])
			}
		}
		influences = append(influences, s.fit.Unit*influence/float64(s.fit.Len()))
	}
	return stats.Margin(influences)
}

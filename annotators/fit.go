package annotators

import (
	"context"
	"math"
	"runtime"
	"slices"

	"gonum.org/v1/gonum/floats"

	"pluralrm/internal/head"
	"pluralrm/internal/kernel"
	"pluralrm/internal/progress"
)

// A Fit holds beliefs about every subject and every person, in standard units.
//
// It is found in sweeps. First each subject's mean and axes are inferred from its
// judges. Then each person is regressed on what the other judges imply of the same
// subjects. Leaving the person out keeps their own judgement from explaining
// itself, which matters when an item has only a few.
type Fit struct {
	*Table
	head.People
	// Persons is parallel to the set's annotators.
	Persons []Person
	// expected is each subject's prior mean: a column for its mean, then one for each axis.
	expected [][]float64
	// beliefs holds each subject's posterior mean and covariance.
	beliefs []float64
	// judges is parallel to Persons, or nil while beliefs are priors.
	judges []judge
	team   *kernel.Team
	// trust is how much of the axes' predictions held-out judgements confirmed, up
	// to 1. Unproven is the most variance that the axis tried last may hold.
	trust, unproven float64
}

// A Person is one annotator's posterior.
type Person struct {
	Vector, Covariance []float64
	// Noise is the variance of their judgements around the model.
	Noise float64
	// doubt is the variance that Covariance adds to a typical prediction.
	doubt float64
	// squares and freedom are the sum of squares and the degrees of freedom behind
	// Noise, and fourths the sum of the squares' squares.
	squares, freedom, fourths float64
}

func newFit(t *Table, prior head.People, expected [][]float64) *Fit {
	f := &Fit{Table: t, People: prior, Persons: make([]Person, t.byPerson.len()), expected: expected, team: kernel.NewTeam(runtime.GOMAXPROCS(0))}
	width := f.width()
	store := make([]float64, len(f.Persons)*width*(1+width))
	for a := range f.Persons {
		own := store[a*width*(1+width):]
		f.Persons[a] = Person{Vector: own[:width:width], Covariance: own[width:][: width*width : width*width], Noise: prior.Noise}
	}
	f.beliefs = make([]float64, t.Subjects()*f.stride()+len(triangle{}))
	return f
}

func (f *Fit) width() int  { return head.FirstAxis + f.Axes }
func (f *Fit) stride() int { return (1 + f.Axes) * (4 + f.Axes) / 2 }

// belief returns a subject's posterior mean and covariance. Beyond 1+Axes rows lie other subjects'.
func (f *Fit) belief(subject int) (mean *vector, covariance *triangle) {
	own := f.beliefs[subject*f.stride():]
	return (*vector)(own), (*triangle)(own[1+f.Axes:])
}

// Subject returns a subject's posterior mean, then its position on each axis.
func (f *Fit) Subject(subject int) []float64 { return f.beliefs[subject*f.stride():][:1+f.Axes] }

// each calls do for 0 to n on all threads. No call may read what another writes.
func (f *Fit) each(n int, do func(i int)) {
	chunk := max(1, n*20_000/max(1, f.Len()))
	f.team.Run((n+chunk-1)/chunk, func(c int) {
		for i := c * chunk; i < min(n, (c+1)*chunk); i++ {
			do(i)
		}
	})
}

// A judge is what a sweep over subjects reads of a person, close together.
type judge struct {
	offset, noise, doubt float64
	loadings             vector
}

// cached is the most subjects or people whose rows stay in the processor's cache.
const cached = 1 << 14

// fetch reads the rows that some entries name, if they are more than that. These loads
// overlap, where the arithmetic that follows would wait for memory at each entry in turn.
//
//go:noinline
func (f *Fit) fetch(subjects, people []entry) (sum float64) {
	for stride := f.stride(); f.Subjects() > cached && len(subjects) > 0; subjects = subjects[1:] {
		row := f.beliefs[int(subjects[0].other)*stride:]
		sum += row[0] + row[stride-1]
	}
	for ; len(f.judges) > cached && len(people) > 0; people = people[1:] {
		j := &f.judges[people[0].other]
		sum += j.offset + j.loadings[f.Axes]
	}
	return sum
}

// inferSubjects sets every subject's belief from the persons as they stand.
func (f *Fit) inferSubjects() {
	f.judges = f.judges[:0]
	for _, p := range f.Persons {
		j := judge{offset: p.Vector[head.Offset], noise: p.Noise, doubt: p.doubt}
		copy(j.loadings[:], p.Vector[head.Slope:])
		j.loadings[0]++
		f.judges = append(f.judges, j)
	}
	var prior triangle
	for k, miss := range f.Miss {
		prior[corner(k)] = 1 / miss
	}
	n := 1 + f.Axes
	f.each(f.Subjects(), func(i int) {
		var pull, mean vector
		information, scale, entries := prior, f.noiseOf(i), f.bySubject.of(i)
		for k := range n {
			pull[k] = f.expected[k][i] * prior[corner(k)]
		}
		f.fetch(nil, entries)
		for _, e := range entries {
			j := &f.judges[e.other]
			weight := 1 / (scale*j.noise + j.doubt)
			information.addOuter(weight, &j.loadings, n)
			y := weight * (float64(e.y) - j.offset)
			for k, w := range j.loadings[:n] {
				pull[k] += y * w
			}
		}
		information.invert(n)
		information.times(&mean, &pull, n)
		own := f.beliefs[i*f.stride():][:f.stride()]
		copy(own[copy(own, mean[:n]):], information[:])
	})
}

// expectSubjects sets every subject's belief to its prior.
func (f *Fit) expectSubjects() {
	f.judges = nil
	clear(f.beliefs)
	for i := range f.Subjects() {
		mean, covariance := f.belief(i)
		for k, miss := range f.Miss {
			mean[k], covariance[corner(k)] = f.expected[k][i], miss
		}
	}
}

// others sets x to what each element of a person's vector multiplies, by what the
// subject's other judges imply. It returns the variance that is left in that.
func (f *Fit) others(x *vector, person int, e entry) float64 {
	mean, covariance := f.belief(int(e.other))
	n := 1 + f.Axes
	if x[head.Offset] = 1; f.judges == nil {
		copy(x[head.Slope:], mean[:n])
		return covariance[0]
	}
	// Take the person's judgement back out of the belief, by Sherman and Morrison.
	var reach vector
	j := &f.judges[person]
	variance, own := covariance.times(&reach, &j.loadings, n), f.noiseOf(int(e.other))*j.noise+j.doubt
	free := 1 / max(own-variance, 1e-6*own)
	step := free * (float64(e.y) - j.offset - dot(mean[:n], j.loadings[:]))
	for k, r := range reach[:n] {
		x[head.Slope+k] = mean[k] - step*r
	}
	return variance * own * free
}

// inferPersons moves every person the given part of the way to their posterior.
func (f *Fit) inferPersons(part float64) {
	width, precision := f.width(), f.precision()
	f.each(len(f.Persons), func(a int) {
		var x, pull vector
		var information triangle
		var squares, freedom, fourths float64
		p, entries := &f.Persons[a], f.byPerson.of(a)
		f.fetch(entries, nil)
		for _, e := range entries {
			noise := f.noiseOf(int(e.other)) * p.Noise
			weight := 1 / (noise + f.others(&x, a, e))
			information.addOuter(weight, &x, width)
			y := float64(e.y) - x[head.Slope]
			miss := y
			for k, v := range p.Vector {
				pull[k], miss = pull[k]+weight*y*x[k], miss-v*x[k]
			}
			square := p.Noise * noise * weight * weight * miss * miss
			squares, freedom, fourths = squares+square, freedom+noise*weight, fourths+square*square
		}
		information.unpack(p.Covariance, width)
		floats.Add(p.Covariance, precision)
		invert(p.Covariance, width)
		for k, v := range apply(x[:], p.Covariance, pull[:width]) {
			p.Vector[k] += part * (v - p.Vector[k])
		}
		// What was fitted to the judgements is missing from their residuals.
		n := float64(max(1, f.count(a)))
		fitted := float64(width) - dot(p.Covariance, precision)
		p.squares, p.freedom, p.fourths = squares, freedom*max(0, 1-fitted/n), fourths
		if f.judges != nil {
			p.Noise = max(leastNoise*f.Noise, (squares+f.NoiseWeight*f.Noise)/(p.freedom+f.NoiseWeight))
		}
		p.doubt = p.Covariance[0]
		for k, miss := range f.Miss {
			p.doubt += p.Covariance[(head.Slope+k)*(width+1)] * miss
		}
	})
}

// leastNoise keeps one person from being taken for the truth.
const leastNoise = 0.1

func (f *Fit) precision() []float64 {
	precision := slices.Clone(f.Prior)
	invert(precision, f.width())
	return precision
}

// begin estimates every person by what is expected of the subjects alone. Sweeps
// then refine how people differ, and keep what all the judges of an item share.
func (f *Fit) begin() *Fit {
	f.expectSubjects()
	f.inferPersons(1)
	return f
}

// fewestRounds is enough for a fit to show what it will come to.
const fewestRounds = 6

// rounds is the most that a fit gets. A large table gets fewer.
func (t *Table) rounds() int { return min(20, max(fewestRounds, 10_000_000/max(1, t.Len()))) }

// sweep improves the fit until it settles, and calls between after each round.
func (f *Fit) sweep(ctx context.Context, rounds int, between func()) error {
	const damping, settled = 0.7, 5e-3 // undamped, two judges would trade places for ever
	before := make([]float64, 0, len(f.Persons)*f.width())
	for round := range rounds {
		if err := progress.Report(ctx, "estimating annotators", round, rounds); err != nil {
			return err
		}
		before = before[:0]
		for _, p := range f.Persons {
			before = append(before, p.Vector...)
		}
		f.inferSubjects()
		f.inferPersons(damping)
		between()
		moved := 0.0
		for a, p := range f.Persons {
			for k, v := range p.Vector {
				d := v - before[a*len(p.Vector)+k]
				moved += float64(f.count(a)) * d * d
			}
		}
		if math.Sqrt(moved/float64(max(1, f.Len()))) < settled {
			break
		}
	}
	f.inferSubjects()
	return nil
}

// Infer estimates a table's people by a head's prior, around what the head expects.
func Infer(ctx context.Context, t *Table, prior head.People, expected [][]float64) (*Fit, error) {
	f := newFit(t, prior, expected).begin()
	// What all these people share is best told by the head, which is what they will be scored by.
	shared := f.mean()
	return f, f.sweep(ctx, t.rounds(), func() { f.centre(shared) })
}

// predict returns what a person is expected to say of a subject, given all judgements.
func (f *Fit) predict(subject, person int) float64 {
	j := &f.judges[person]
	return j.offset + dot(f.Subject(subject), j.loadings[:])
}

// apart calls yield, from several goroutines, with each person estimated without each
// fold that they judged in, and the indices of their judgements there in byPerson.entries. The slices of p are reused.
func (f *Fit) apart(fold func(subject int) int, yield func(person int, p Person, entries []int)) {
	width, precision := f.width(), f.precision()
	f.each(len(f.Persons), func(a int) {
		type sums struct {
			information square
			pull        vector
			entries     []int
		}
		var x, mean vector
		var parts [folds]sums
		for at, e := range f.byPerson.of(a) {
			k := fold(int(e.other))
			weight := 1 / (f.noiseOf(int(e.other))*f.Persons[a].Noise + f.others(&x, a, e))
			addOuter(parts[k].information[:], weight, x[:width])
			for j, v := range x[:width] {
				parts[k].pull[j] += weight * (float64(e.y) - x[head.Slope]) * v
			}
			parts[k].entries = append(parts[k].entries, f.byPerson.start[a]+at)
		}
		for k := range parts {
			if len(parts[k].entries) == 0 {
				continue
			}
			var rest sums
			copy(rest.information[:], precision)
			for other := range parts {
				if other != k {
					floats.Add(rest.information[:width*width], parts[other].information[:width*width])
					floats.Add(rest.pull[:], parts[other].pull[:])
				}
			}
			invert(rest.information[:], width)
			yield(a, Person{Vector: apply(mean[:], rest.information[:], rest.pull[:width]), Covariance: rest.information[:width*width]}, parts[k].entries)
		}
	})
}

package people

import (
	"context"
	"math"
	"runtime"
	"slices"

	"gonum.org/v1/gonum/floats"

	"pluralrm/internal/base/kernel"
	"pluralrm/internal/base/progress"
	"pluralrm/internal/head"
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
	// judges holds what a sweep over subjects reads of each person, close
	// together: offset, noise, doubt and loadings.
	judges []float64
	team   *kernel.Team
	// trust is how much of the axes' predictions held-out judgements bore out, up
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
	f.beliefs = make([]float64, t.Subjects()*f.stride())
	return f
}

func (f *Fit) width() int  { return head.Habits + f.Axes }
func (f *Fit) stride() int { return (1 + f.Axes) * (2 + f.Axes) }

// belief returns a subject's posterior mean and covariance.
func (f *Fit) belief(subject int) (mean, covariance []float64) {
	n := 1 + f.Axes
	own := f.beliefs[subject*f.stride():]
	return own[:n], own[n:][:n*n]
}

// Subject returns a subject's posterior mean, then its place on each axis.
func (f *Fit) Subject(subject int) []float64 {
	mean, _ := f.belief(subject)
	return mean
}

// each calls do for 0 to n on all threads. No call may read what another writes.
func (f *Fit) each(n int, do func(i int)) {
	chunk := max(1, n*20_000/max(1, f.Len()))
	f.team.Run((n+chunk-1)/chunk, func(c int) {
		for i := c * chunk; i < min(n, (c+1)*chunk); i++ {
			do(i)
		}
	})
}

// The places in a row of judges.
const (
	atOffset = iota
	atNoise
	atDoubt
	atLoadings
)

func (f *Fit) judge(person int) []float64 {
	n := atLoadings + 1 + f.Axes
	return f.judges[person*n:][:n]
}

// fetch reads the rows that some entries name. These loads overlap, where the
// arithmetic that follows would wait for memory at each entry in turn.
//
//go:noinline
func fetch(rows []float64, width int, entries []entry) (sum float64) {
	for _, e := range entries {
		sum += rows[int(e.other)*width] + rows[int(e.other)*width+width-1]
	}
	return sum
}

// inferSubjects sets every subject's belief from the persons as they stand.
func (f *Fit) inferSubjects() {
	f.judges = f.judges[:0]
	for _, p := range f.Persons {
		f.judges = append(append(f.judges, p.Vector[head.Offset], p.Noise, p.doubt, 1+p.Vector[head.Slope]), p.Vector[head.Habits:]...)
	}
	n := 1 + f.Axes
	f.each(f.Subjects(), func(i int) {
		var store vector
		mean, covariance := f.belief(i)
		clear(covariance)
		pull, scale := store[:n], f.noiseOf(i)
		for k := range pull {
			covariance[k*(n+1)], pull[k] = 1/f.Miss[k], f.expected[k][i]/f.Miss[k]
		}
		fetch(f.judges, len(f.judge(0)), f.bySubject.of(i))
		for _, e := range f.bySubject.of(i) {
			j := f.judge(int(e.other))
			weight, loadings := 1/(scale*j[atNoise]+j[atDoubt]), j[atLoadings:]
			addOuter(covariance, weight, loadings)
			y := weight * (float64(e.y) - j[atOffset])
			for k, w := range loadings {
				pull[k] += y * w
			}
		}
		invert(covariance, n)
		apply(mean, covariance, pull)
	})
}

// expectSubjects sets every subject's belief to its prior.
func (f *Fit) expectSubjects() {
	f.judges = nil
	for i := range f.Subjects() {
		mean, covariance := f.belief(i)
		clear(covariance)
		for k := range mean {
			mean[k], covariance[k*(len(mean)+1)] = f.expected[k][i], f.Miss[k]
		}
	}
}

// others sets x to what each element of a person's vector multiplies, by what the
// subject's other judges imply. It returns the variance that is left in that.
func (f *Fit) others(x []float64, person int, e entry) float64 {
	mean, covariance := f.belief(int(e.other))
	x[head.Offset] = 1
	copy(x[head.Slope:], mean)
	if f.judges == nil {
		return covariance[0]
	}
	// Take the person's judgement back out of the belief, by Sherman and Morrison.
	var store [1 + head.MaxAxes]float64
	j := f.judge(person)
	reach := apply(store[:], covariance, j[atLoadings:])
	variance, own := dot(reach, j[atLoadings:]), f.noiseOf(int(e.other))*j[atNoise]+j[atDoubt]
	free := 1 / max(own-variance, 1e-6*own)
	step := free * (float64(e.y) - j[atOffset] - dot(mean, j[atLoadings:]))
	for k, r := range reach {
		x[head.Slope+k] -= step * r
	}
	return variance * own * free
}

// placePersons moves every person the given part of the way to their posterior.
func (f *Fit) placePersons(part float64) {
	width, precision := f.width(), f.precision()
	f.each(len(f.Persons), func(a int) {
		var stores [3]vector
		p, x, pull := &f.Persons[a], stores[0][:width], stores[1][:width]
		copy(p.Covariance, precision)
		var squares, freedom, fourths float64
		fetch(f.beliefs, f.stride(), f.byPerson.of(a))
		for _, e := range f.byPerson.of(a) {
			noise := f.noiseOf(int(e.other)) * p.Noise
			weight := 1 / (noise + f.others(x, a, e))
			y := float64(e.y) - x[head.Slope]
			addOuter(p.Covariance, weight, x)
			for k, v := range x {
				pull[k] += weight * y * v
			}
			miss := y - dot(x, p.Vector)
			square := p.Noise * noise * weight * weight * miss * miss
			squares, freedom, fourths = squares+square, freedom+noise*weight, fourths+square*square
		}
		invert(p.Covariance, width)
		for k, v := range apply(stores[2][:], p.Covariance, pull) {
			p.Vector[k] += part * (v - p.Vector[k])
		}
		// What was fitted to the judgements is missing from their residuals.
		n := float64(max(1, f.Count(a)))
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

// begin places every person by what is expected of the subjects alone. Sweeps
// then refine how people differ, and keep what all the judges of an item share.
func (f *Fit) begin() *Fit {
	f.expectSubjects()
	f.placePersons(1)
	return f
}

// sweep improves the fit until it settles, and calls between after
// each round. A large table gets fewer rounds.
func (f *Fit) sweep(ctx context.Context, between func()) error {
	const damping, settled = 0.7, 5e-3 // undamped, two judges would trade places for ever
	before := make([]float64, 0, len(f.Persons)*f.width())
	rounds := min(20, max(6, 10_000_000/max(1, f.Len())))
	for round := range rounds {
		if err := progress.Report(ctx, "placing annotators", round, rounds); err != nil {
			return err
		}
		before = before[:0]
		for _, p := range f.Persons {
			before = append(before, p.Vector...)
		}
		f.inferSubjects()
		f.placePersons(damping)
		between()
		moved := 0.0
		for a, p := range f.Persons {
			for k, v := range p.Vector {
				d := v - before[a*len(p.Vector)+k]
				moved += float64(f.Count(a)) * d * d
			}
		}
		if math.Sqrt(moved/float64(max(1, f.Len()))) < settled {
			break
		}
	}
	f.inferSubjects()
	return nil
}

// Place places a table's people by a head's prior, around what the head expects.
func Place(ctx context.Context, t *Table, prior head.People, expected [][]float64) (*Fit, error) {
	f := newFit(t, prior, expected).begin()
	// What all these people share is best told by the head, which is what they will be scored by.
	shared := f.mean()
	return f, f.sweep(ctx, func() { f.centre(shared) })
}

// predict returns what a person is expected to say of a subject, given all judgements.
func (f *Fit) predict(subject, person int) float64 {
	mean, _ := f.belief(subject)
	j := f.judge(person)
	return j[atOffset] + dot(mean, j[atLoadings:])
}

// apart calls yield, from several goroutines, with each person placed without each
// fold that they judged in, and the places of their judgements there in byPerson.entries. The slices are reused.
func (f *Fit) apart(fold func(subject int) int, yield func(person int, vector []float64, entries []int)) {
	width, precision := f.width(), f.precision()
	f.each(len(f.Persons), func(a int) {
		type sums struct {
			information square
			pull        vector
			entries     []int
		}
		var x, placed vector
		var parts [folds]sums
		for at, e := range f.byPerson.of(a) {
			k := fold(int(e.other))
			weight := 1 / (f.noiseOf(int(e.other))*f.Persons[a].Noise + f.others(x[:width], a, e))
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
			yield(a, apply(placed[:], rest.information[:], rest.pull[:width]), parts[k].entries)
		}
	})
}

package annotators

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"pluralrm/internal/head"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
)

// none stands for a variance of zero, which could not be inverted.
const none = 1e-8

// firstPrior is where the search for a prior begins.
func firstPrior(t *Table, expected [][]float64) head.People {
	// Two judges of one subject share its error and nothing else.
	var shared, pairs, squares, scale float64
	for i := range t.Subjects() {
		var m stats.Moments
		for _, e := range t.bySubject.of(i) {
			m.Add(float64(e.y)-expected[0][i], 1)
		}
		if m.N > 1 {
			shared, pairs = shared+(m.N-1)*m.Mean*m.Mean-m.Squares/m.N, pairs+m.N-1
		}
		squares, scale = squares+m.Error(0), scale+m.N*t.noiseOf(i)
	}
	n := float64(t.Len())
	total := max(squares/n, 1e-4)
	miss := min(0.95*total, max(0.02*total, shared/max(pairs, 1)))
	p := head.People{Axes: len(expected) - 1, Miss: []float64{miss}, Noise: (total - miss) * n / scale, NoiseWeight: 20}
	variances := []float64{0.2 * (total - miss), 0.05}
	if t.Pairs != nil { // an offset cancels in a vote
		variances[head.Offset] = none
	}
	for range p.Axes {
		variances, p.Miss = append(variances, 1), append(p.Miss, 0.05*total)
	}
	p.Prior = diagonal(variances...)
	return p
}

// Learn estimates a table's people around what a head expects, and fits the prior too.
func Learn(ctx context.Context, t *Table, expected [][]float64, lean []float64) (*Fit, error) {
	f := newFit(t, firstPrior(t, expected), expected).begin()
	f.Lean = lean
	if err := f.sweep(ctx, t.rounds(), f.learn); err != nil {
		return nil, err
	}
	f.sumUp()
	return f, nil
}

// scored returns a copy of a person's vector for the axes as a head gives them, without Lean.
func (f *Fit) scored(vector []float64) []float64 {
	vector = slices.Clone(vector)
	vector[head.Slope] += dot(f.Lean, vector[head.FirstAxis:])
	return vector
}

// sumUp sets the parts of the prior that no sweep needs.
func (f *Fit) sumUp() {
	f.Placed = make([]float64, f.width()*f.width())
	for a, p := range f.Persons {
		addOuter(f.Placed, float64(f.count(a))/float64(f.Len()), f.scored(p.Vector))
	}
	f.Camps, f.Within = findCamps(f.positions())
}

// FitReach sets Reach, for a fit around a head's held-out predictions: it regresses
// each judgement's departure from them on the person's, estimated without that judgement.
func (f *Fit) FitReach() {
	if f.Pairs != nil {
		return
	}
	departures := make([]float32, f.Len())
	f.apart(func(subject int) int { return subject % folds }, func(_ int, p Person, entries []int) {
		for _, at := range entries {
			d := p.Vector[head.Offset]
			for k, column := range f.expected {
				d += p.Vector[head.Slope+k] * column[f.byPerson.entries[at].other]
			}
			departures[at] = float32(d)
		}
	})
	along, size := make([]float64, f.Subjects()), make([]float64, f.Subjects())
	for at, e := range f.byPerson.entries {
		along[e.other] += float64(departures[at]) * (float64(e.y) - f.expected[0][e.other])
		size[e.other] += squared(departures[at])
	}
	var fit stats.Regression
	predictors := []stats.Predictor{{Doubt: 1}, {Doubt: 1}}
	for _, i := range stats.Spaced(seq.Indices(len(size)), 50_000) {
		if z := max(-head.CurvatureReach, min(head.CurvatureReach, f.expected[0][i])); size[i] > 1e-12 {
			fit.Y, fit.Weight, fit.Cluster = append(fit.Y, along[i]/size[i]-1), append(fit.Weight, size[i]), append(fit.Cluster, len(fit.Y))
			predictors[0].Values, predictors[1].Values = append(predictors[0].Values, z), append(predictors[1].Values, z*z)
		}
	}
	if floats.Sum(fit.Weight) > 100*f.Noise { // or even the constant would be a tenth off
		constant, slopes := fit.Fit(predictors...)
		f.Reach = [3]float64{constant, slopes[0], slopes[1]}
	}
}

// learn sets the prior to what the present beliefs make likeliest. Each variance
// takes MacKay's (1992) step: the sum of the squared estimates over the number of
// them that the data determines.
func (f *Fit) learn() {
	f.learnSubjects()
	f.centre(make([]float64, f.width()))
	f.learnPersons()
	f.learnNoise()
}

func (f *Fit) learnSubjects() {
	n := 1 + f.Axes
	var squares, determined vector
	for i := range f.Subjects() {
		mean, covariance := f.belief(i)
		for k, v := range mean[:n] {
			d := v - f.expected[k][i]
			squares[k], determined[k] = squares[k]+d*d, determined[k]+1-covariance[corner(k)]/f.Miss[k]
		}
	}
	f.Miss = slices.Clone(f.Miss)
	for k := range f.Miss {
		f.Miss[k] = max(1e-4, squares[k]/max(determined[k], 1e-6))
	}
}

// mean returns the vector of the person behind the average judgement.
func (f *Fit) mean() []float64 {
	mean := make([]float64, f.width())
	for a, p := range f.Persons {
		floats.AddScaled(mean, float64(f.count(a))/float64(f.Len()), p.Vector)
	}
	return mean
}

// centre moves everybody alike, so that the mean is the given one.
func (f *Fit) centre(to []float64) {
	excess := f.mean()
	floats.Sub(excess, to)
	for a, p := range f.Persons {
		if f.count(a) > 0 {
			floats.Sub(p.Vector, excess)
		}
	}
}

func (f *Fit) learnPersons() {
	width := f.width()
	estimates, doubts, people := make([]float64, width*width), make([]float64, width*width), 0.0
	for a, p := range f.Persons {
		if f.count(a) > 0 {
			addOuter(estimates, 1, p.Vector)
			floats.Add(doubts, p.Covariance)
			people++
		}
	}
	spread, scale := make([]float64, width), make([]float64, width)
	for k := range spread {
		at := k * (width + 1)
		// Centring used up one person.
		determined := max(1e-3, (people-doubts[at]/f.Prior[at])*(people-1)/people)
		spread[k], scale[k] = math.Sqrt(min(9, max(none, estimates[at]/determined))), math.Sqrt(estimates[at]+doubts[at])
		if k >= head.FirstAxis { // an axis has a variance of one, and Miss its strength
			for _, p := range f.Persons {
				p.Vector[k] /= spread[k]
			}
			spread[k] = 1
		}
	}
	f.Prior = make([]float64, width*width)
	for j := range width {
		for k := range width {
			// A correlation needs people to go on, and the axes have none by construction.
			correlation := (estimates[j*width+k] + doubts[j*width+k]) / (scale[j] * scale[k]) * min(0.98, people/(people+10))
			if j == k {
				correlation = 1
			}
			f.Prior[j*width+k] = correlation * spread[j] * spread[k]
		}
	}
	f.decorrelate()
}

// decorrelate takes out of each axis what the earlier ones explain.
func (f *Fit) decorrelate() {
	if f.Axes < 2 {
		return
	}
	var factor mat.Cholesky
	if !factor.Factorize(mat.NewSymDense(f.width(), f.Prior).SliceSym(head.FirstAxis, f.width())) {
		return
	}
	var lower, inverse mat.TriDense
	factor.LTo(&lower)
	if inverse.InverseTri(&lower) == nil {
		f.transform(&inverse)
	}
}

// transform replaces every person's axes u by m·u.
func (f *Fit) transform(m mat.Matrix) {
	width := f.width()
	whole := mat.NewDense(width, width, diagonal(slices.Repeat([]float64{1}, width)...))
	whole.Slice(head.FirstAxis, width, head.FirstAxis, width).(*mat.Dense).Copy(m)
	var store vector
	for _, p := range f.Persons {
		copy(p.Vector, apply(store[:], whole.RawMatrix().Data, p.Vector))
	}
	var prior mat.Dense
	prior.Product(whole, mat.NewDense(width, width, f.Prior), whole.T())
	f.Prior = prior.RawMatrix().Data
}

// learnNoise sets the typical noise, and its weight from how far people's own
// differ beyond chance.
func (f *Fit) learnNoise() {
	var squares, freedom, scatter, apart, people float64
	for _, p := range f.Persons {
		squares, freedom = squares+p.squares, freedom+p.freedom
	}
	if !(freedom > 1e-6) {
		return
	}
	f.Noise = max(1e-6, squares/freedom)
	for _, p := range f.Persons {
		if p.freedom > 1e-6 {
			own := p.squares / p.freedom
			scatter, apart, people = scatter+p.fourths-own*p.squares, apart+p.freedom*(own-f.Noise)*(own-f.Noise), people+1
		}
	}
	scatter = max(scatter/max(1, freedom-people), f.Noise*f.Noise/2) // the variance of one square
	between := (apart - (people-1)*scatter) / freedom
	f.NoiseWeight = max(4, scatter/max(between, scatter/500))
}

package annotators

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"pluralrm/internal/head"
	"pluralrm/internal/stats"
)

// A Guide predicts each subject's score from the scores of subjects like it,
// leaving its own out. With one, an axis can be found even where no two people
// judged the same subject.
type Guide func(scores []float64) []float64

// withAxis returns a copy with one more axis, along which the people's residuals vary most.
func (f *Fit) withAxis(guide Guide) *Fit {
	prior, width := f.People, f.width()
	prior.Axes, prior.Miss, prior.Prior = f.Axes+1, append(slices.Clone(f.Miss), 0.1*f.Noise), make([]float64, (width+1)*(width+1))
	for k := range width {
		copy(prior.Prior[k*(width+1):], f.Prior[k*width:][:width])
	}
	prior.Prior[len(prior.Prior)-1] = 1
	expected := [][]float64{f.expected[0]}
	for _, axis := range f.expected[1:] {
		expected = append(expected, slices.Clone(axis))
	}
	next := newFit(f.Table, prior, append(expected, make([]float64, f.Subjects())))
	for a, u := range f.leadingAxis(guide) {
		p := &next.Persons[a]
		p.Vector[copy(p.Vector, f.Persons[a].Vector)], p.Noise, p.doubt = u, f.Persons[a].Noise, f.Persons[a].doubt
	}
	return next
}

// leadingAxis is the first singular vector of the residuals, by power iteration.
// Each subject's are scaled down by their own size plus the typical one, and so are
// each person's, or the vector would settle on a few noisy subjects or busy people.
func (f *Fit) leadingAxis(guide Guide) []float64 {
	residuals, lengths := make([]float32, f.Len()), make([]float64, len(f.Persons))
	for i := range f.Subjects() {
		judges, squares := f.bySubject.of(i), 2*f.Noise
		own := residuals[f.bySubject.start[i]:][:len(judges)]
		for j, e := range judges {
			own[j] = float32((float64(e.y) - f.predict(i, int(e.other))) / math.Sqrt(f.noiseOf(i)))
			squares += squared(own[j])
		}
		for j, e := range judges {
			own[j] /= float32(math.Sqrt(squares / float64(len(judges)+2)))
			lengths[e.other] += squared(own[j])
		}
	}
	diagonal := slices.Clone(lengths)
	floats.AddConst(stat.Mean(lengths, nil)+none, lengths)
	random := rand.New(rand.NewPCG(uint64(f.Axes), 0))
	u, scores := make([]float64, len(lengths)), make([]float64, f.Subjects())
	for a := range u {
		u[a] = random.NormFloat64()
	}
	for range 25 {
		f.each(len(scores), func(i int) {
			sum := 0.0
			for j, e := range f.bySubject.of(i) {
				sum += u[e.other] * float64(residuals[f.bySubject.start[i]+j])
			}
			scores[i] = sum
		})
		if guide != nil { // what similar subjects share is far less noisy than one subject's score
			floats.AddScaled(scores, 10, guide(scores))
		}
		// A person agrees with themselves whatever the axis. Taking half of that out speeds the
		// search; with more, it could settle on the weakest axis.
		floats.Mul(u, diagonal)
		floats.Scale(-0.5, u)
		for i, score := range scores {
			for j, e := range f.bySubject.of(i) {
				u[e.other] += score * float64(residuals[f.bySubject.start[i]+j])
			}
		}
		floats.Div(u, lengths)
		floats.Scale(math.Sqrt(float64(len(u)))/(floats.Norm(u, 2)+none), u)
	}
	return u
}

// guided returns learn, after which the guide renews what is expected on each axis.
func (f *Fit) guided(guide Guide) func() {
	return func() {
		var targets, weights [][]float64
		for k := range f.Axes {
			if guide != nil {
				target, weight := f.evidence(k)
				targets, weights = append(targets, target), append(weights, weight)
			}
		}
		f.learn()
		for k, target := range targets {
			floats.Mul(target, weights[k])
			like := guide(target)
			// A multiple of the mean belongs to people's slopes, or it would wander between the two.
			if bias, along := stat.LinearRegression(f.expected[0], like, weights[k], false); math.Abs(along) < 1e6 {
				floats.AddScaled(like, -along, f.expected[0])
				floats.AddConst(-bias, like)
			}
			slope := floats.Dot(like, target) / (floats.Dot(like, floats.MulTo(weights[k], weights[k], like)) + none)
			floats.ScaleTo(f.expected[1+k], max(0, slope), like)
		}
	}
}

// evidence returns each subject's position on an axis by its own judges alone, and
// the weight of that, from 0 to 1.
func (f *Fit) evidence(axis int) (targets, weights []float64) {
	k := 1 + axis
	targets, weights = make([]float64, f.Subjects()), make([]float64, f.Subjects())
	for i := range targets {
		mean, covariance := f.belief(i)
		if weight := 1 - covariance[corner(k)]/f.Miss[k]; weight > 1e-9 {
			targets[i], weights[i] = f.expected[k][i]+(mean[k]-f.expected[k][i])/weight, weight
		}
	}
	return targets, weights
}

// AxisTargets returns the objective of a head's viewpoint block on any table, given
// its expected means and who each of its people is in f. Its targets are in
// standard deviations of each axis.
func (f *Fit) AxisTargets(t *Table, means []float64, who func(person int) (int, bool)) head.AxisTargets {
	prior, expected := f.People, [][]float64{means}
	prior.Miss = []float64{f.Miss[0]}
	for k := range f.Axes {
		prior.Miss, expected = append(prior.Miss, f.Strength(k)), append(expected, make([]float64, len(means)))
	}
	own := newFit(t, prior, expected)
	for a := range own.Persons {
		if b, known := who(a); known {
			own.Persons[a] = f.Persons[b]
		}
	}
	own.inferSubjects()
	objective := head.AxisTargets{Axes: f.Axes, Pairs: t.Pairs, Targets: make([]float64, len(means)*f.Axes), Weights: make([]float64, len(means)*f.Axes)}
	for k := range f.Axes {
		targets, weights := own.evidence(k)
		for s, target := range targets {
			objective.Targets[s*f.Axes+k], objective.Weights[s*f.Axes+k] = target/math.Sqrt(own.Miss[1+k]), weights[s]
		}
	}
	return objective
}

// Strength is the variance of the subjects' positions on an axis.
func (f *Fit) Strength(axis int) float64 {
	return f.Miss[1+axis] + stat.PopVariance(f.expected[1+axis], nil)
}

// orient puts the strongest axis first, and turns each so that its longer tail,
// where a minority would be, is positive.
func (f *Fit) orient() {
	if f.Axes == 0 {
		return
	}
	weakness := make([]float64, f.Axes)
	for k := range weakness {
		weakness[k] = -f.Strength(k)
	}
	turn := mat.NewDense(f.Axes, f.Axes, nil)
	expected, miss := [][]float64{f.expected[0]}, []float64{f.Miss[0]}
	for to, k := range stats.Order(weakness) {
		skew := 0.0
		for _, p := range f.Persons {
			u := p.Vector[head.FirstAxis+k]
			skew += u * u * u
		}
		sign := math.Copysign(1, skew)
		turn.Set(to, k, sign)
		floats.Scale(sign, f.expected[1+k])
		expected, miss = append(expected, f.expected[1+k]), append(miss, f.Miss[1+k])
	}
	f.expected, f.Miss = expected, miss
	f.transform(turn)
	f.inferSubjects()
	f.inferPersons(0) // for their covariances
}

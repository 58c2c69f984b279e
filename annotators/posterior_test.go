package annotators

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distmv"

	"pluralrm/data"
	"pluralrm/internal/head"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
)

// A world draws simulated ratings from the very model that a Fit assumes.
type world struct {
	prior    head.People
	expected [][]float64
	vectors  [][]float64
	items    []data.Item
}

func twoAxes() head.People {
	return head.People{Axes: 2, Miss: []float64{0.3, 0.1, 0.05}, Lean: []float64{0, 0}, Noise: 0.25, NoiseWeight: 50, Prior: []float64{
		0.2, 0.03, 0.1, 0,
		0.03, 0.05, 0, 0,
		0.1, 0, 1, 0,
		0, 0, 0, 1,
	}}
}

func newWorld(prior head.People, subjects, people, judges int) world {
	random, width := rand.New(rand.NewPCG(1, 2)), head.FirstAxis+prior.Axes
	normal, _ := distmv.NewNormal(make([]float64, width), mat.NewSymDense(width, prior.Prior), random)
	w := world{prior: prior, vectors: seq.Of(people, func(int) []float64 { return normal.Rand(nil) }), items: make([]data.Item, subjects)}
	w.expected = seq.Of(1+prior.Axes, func(int) []float64 { return seq.Of(subjects, func(int) float64 { return 0.6 * random.NormFloat64() }) })
	for i := range w.items {
		x := []float64{1}
		for k, miss := range prior.Miss {
			x = append(x, w.expected[k][i]+math.Sqrt(miss)*random.NormFloat64())
		}
		for _, a := range random.Perm(people)[:judges] {
			y := x[head.Slope] + floats.Dot(w.vectors[a], x) + math.Sqrt(prior.Noise)*random.NormFloat64()
			w.items[i].Ratings = append(w.items[i].Ratings, data.Rating{Score: y, Annotator: fmt.Sprintf("%04d", a)})
		}
	}
	return w
}

func (w world) table() *Table { return ratingsOf(must(data.New(w.items)), 0, 1) }

// condition returns the posterior of a normal vector of mean zero given y = design·vector + noise.
// It works on the covariance of y, where a Fit works on the precision of the vector.
func condition(prior mat.Matrix, design [][]float64, noise, y []float64) (mean []float64, covariance *mat.Dense) {
	x := mat.NewDense(len(design), len(design[0]), slices.Concat(design...))
	var cross, total, gain mat.Dense
	cross.Mul(x, prior)
	total.Mul(&cross, x.T())
	total.Add(&total, mat.NewDiagDense(len(noise), noise))
	if err := gain.Solve(&total, &cross); err != nil {
		panic(err)
	}
	var shift mat.VecDense
	shift.MulVec(gain.T(), mat.NewVecDense(len(y), y))
	covariance = &mat.Dense{}
	covariance.Mul(gain.T(), &cross)
	covariance.Sub(prior, covariance)
	return shift.RawVector().Data, covariance
}

func same(t *testing.T, what string, got, want []float64, tolerance float64) {
	t.Helper()
	if !floats.EqualApprox(got, want, tolerance) {
		t.Errorf("%s is %.5g, want %.5g", what, got, want)
	}
}

func TestASubjectsBeliefIsItsExactPosterior(t *testing.T) {
	w := newWorld(twoAxes(), 30, 8, 5)
	table := w.table()
	table.noise = seq.Of(30, func(i int) float32 { return 0.5 + float32(i)/16 })
	f := must(Infer(t.Context(), table, w.prior, w.expected))
	for i := range f.Subjects() {
		expected := inputs(w.expected, i)
		var design [][]float64
		var noise, y []float64
		for _, e := range f.bySubject.of(i) {
			p := f.Persons[e.other]
			design, noise = append(design, []float64{1 + p.Vector[1], p.Vector[2], p.Vector[3]}), append(noise, float64(table.noise[i])*p.Noise+p.doubt)
			y = append(y, float64(e.y)-expected[head.Slope]-floats.Dot(p.Vector, expected[:4]))
		}
		mean, covariance := condition(mat.NewDiagDense(3, w.prior.Miss), design, noise, y)
		floats.Add(mean, expected[1:4])
		same(t, "the mean", f.Subject(i), mean, 1e-9)
		_, got := f.belief(i)
		same(t, "the covariance", got[:6], slices.Concat(covariance.RawRowView(0)[:1], covariance.RawRowView(1)[:2], covariance.RawRowView(2)), 1e-9)
	}
}

// personGiven returns a person's exact posterior from some of their judgements, by what is expected of the subjects alone.
func (w world) personGiven(entries []entry) ([]float64, *mat.Dense) {
	design := seq.Map(entries, func(e entry) []float64 { return new(inputs(w.expected, int(e.other)))[:4] })
	y := seq.Map(entries, func(e entry) float64 { return float64(e.y) - w.expected[0][e.other] })
	return condition(mat.NewDense(4, 4, w.prior.Prior), design, slices.Repeat([]float64{w.prior.Noise + w.prior.Miss[0]}, len(y)), y)
}

func TestAPersonStartsAtTheirExactPosterior(t *testing.T) {
	w := newWorld(twoAxes(), 30, 8, 3)
	f := newFit(w.table(), w.prior, w.expected).begin()
	for a, p := range f.Persons {
		mean, covariance := w.personGiven(f.byPerson.of(a))
		same(t, "the vector", p.Vector, mean, 1e-9)
		same(t, "the covariance", p.Covariance, covariance.RawMatrix().Data, 1e-9)
	}
}

func TestAPersonWithoutAFoldIsThePosteriorOfTheRest(t *testing.T) {
	w := newWorld(twoAxes(), 40, 6, 3)
	f := newFit(w.table(), w.prior, w.expected).begin()
	visits := make([]float64, f.Len())
	f.apart(func(subject int) int { return subject % folds }, func(a int, p Person, entries []int) {
		fold := f.byPerson.entries[entries[0]].other % folds
		mean, covariance := w.personGiven(slices.DeleteFunc(slices.Clone(f.byPerson.of(a)), func(e entry) bool { return e.other%folds == fold }))
		same(t, "the vector", p.Vector, mean, 1e-9)
		same(t, "the covariance", p.Covariance, covariance.RawMatrix().Data, 1e-9)
		for _, at := range entries {
			visits[at]++
		}
	})
	same(t, "the count of each judgement", visits, slices.Repeat([]float64{1}, f.Len()), 0)
}

// With offsets alone the model is linear, so all people and subjects have one normal posterior.
func TestSweepsReachTheJointPosteriorOfOffsets(t *testing.T) {
	const subjects, people = 60, 12
	w := newWorld(head.People{Miss: []float64{0.6}, Noise: 0.2, NoiseWeight: 1e9, Prior: diagonal(0.3, none)}, subjects, people, 4)
	f := must(Infer(t.Context(), w.table(), w.prior, w.expected))
	var design [][]float64
	var y []float64
	for i := range subjects {
		for _, e := range f.bySubject.of(i) {
			row := make([]float64, people+subjects)
			row[e.other], row[people+i] = 1, 1
			design, y = append(design, row), append(y, float64(e.y)-w.expected[0][i])
		}
	}
	variances := append(slices.Repeat([]float64{0.3}, people), slices.Repeat([]float64{0.6}, subjects)...)
	want, _ := condition(mat.NewDiagDense(len(variances), variances), design, slices.Repeat([]float64{0.2}, len(y)), y)
	offsets := func(f *Fit) []float64 {
		return seq.Map(f.Persons, func(p Person) float64 { return p.Vector[head.Offset] })
	}
	apart := func(f *Fit) float64 {
		return stat.StdDev(floats.SubTo(make([]float64, people), offsets(f), want[:people]), nil)
	}
	within(t, "the distance from the exact offsets before the sweeps", apart(newFit(w.table(), w.prior, w.expected).begin()), 0.08, 1)
	within(t, "the distance after them", apart(f), 0, 0.015)
}

func TestStandardErrorsOfPeopleAreCalibrated(t *testing.T) {
	w := newWorld(twoAxes(), 1000, 400, 8)
	f := must(Infer(t.Context(), w.table(), w.prior, w.expected))
	var z [4]stats.Moments
	for a, p := range f.Persons {
		errors, _ := f.standardErrors(a)
		for k, v := range p.Vector {
			z[k].Add((v-w.vectors[a][k])/errors[k], 1)
		}
	}
	for k, m := range z {
		within(t, fmt.Sprint("the root mean square of the standardised errors of element ", k), math.Sqrt(m.Error(0)/m.N), 0.88, 1.15)
	}
}

func TestLearnRecoversThePrior(t *testing.T) {
	w := newWorld(twoAxes(), 2000, 400, 8)
	f := must(Learn(t.Context(), w.table(), w.expected, w.prior.Lean))
	same(t, "the prior of offsets and slopes", f.Prior[:8], w.prior.Prior[:8], 0.035)
	same(t, "the variance of the head's errors", f.Miss, w.prior.Miss, 0.03)
	within(t, "the noise", f.Noise, 0.23, 0.27)
}

func TestScoredVectorsPredictAlikeWithoutTheLean(t *testing.T) {
	f := &Fit{People: head.People{Axes: 2, Lean: []float64{0.4, -0.2}}}
	vector, z, axes := []float64{0.1, 0.2, 1.5, -0.7}, 0.9, []float64{0.3, -0.6}
	want := floats.Dot(vector, []float64{1, z, axes[0] + 0.4*z, axes[1] - 0.2*z})
	within(t, "the departure", floats.Dot(f.scored(vector), []float64{1, z, axes[0], axes[1]}), want-1e-12, want+1e-12)
}

func TestReachFollowsDeparturesThatFadeTowardsTheEnds(t *testing.T) {
	for _, fading := range []float64{0, 0.3} {
		w := newWorld(head.People{Miss: []float64{0.01}, Noise: 0.05, NoiseWeight: 50, Prior: diagonal(0.5, none)}, 1500, 30, 5)
		table := w.table()
		for i := range w.items {
			for j, e := range table.bySubject.of(i) {
				table.bySubject.of(i)[j].y -= float32(fading * w.expected[0][i] * w.expected[0][i] * w.vectors[e.other][head.Offset])
			}
		}
		table.byPerson = table.bySubject.transposed(30)
		f := must(Infer(t.Context(), table, w.prior, w.expected))
		f.FitReach()
		within(t, "the reach at one deviation over that in the middle", f.Reached(1)/f.Reached(0), 0.96-fading, 1.04-fading)
	}
}

func TestAFitDoesNotDependOnTheRatingsUnit(t *testing.T) {
	w := newWorld(twoAxes(), 300, 20, 8)
	fit := func() *Fit { return must(Find(t.Context(), Of(must(data.New(w.items))), nil, nil)) }
	want := fit()
	for _, item := range w.items {
		for j := range item.Ratings {
			item.Ratings[j].Score = 1e6 + 40*item.Ratings[j].Score
		}
	}
	got := fit()
	within(t, "the number of axes", float64(got.Axes), 2, 2)
	within(t, "the ratio of the units", got.Unit/want.Unit, 40-1e-6, 40+1e-6)
	for a, p := range got.Persons {
		same(t, "the vector", p.Vector, want.Persons[a].Vector, 1e-3)
	}
}

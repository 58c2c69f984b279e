package annotators

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"pluralrm/bench/simulate"
	"pluralrm/data"
	"pluralrm/internal/head"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func find(t *testing.T, p simulate.Panel) *Fit {
	return must(Find(t.Context(), Of(must(p.Set())), nil, nil))
}

func within(t *testing.T, what string, got, low, high float64) {
	t.Helper()
	if !(got >= low && got <= high) {
		t.Errorf("%s is %.4g, want %.4g to %.4g", what, got, low, high)
	}
}

var modest = simulate.Config{Items: 500, Ratings: 12, Dim: 1}

func TestInvertMatchesGonum(t *testing.T) {
	random, x := rand.New(rand.NewPCG(1, 2)), make([]float64, widest)
	a := diagonal(slices.Repeat([]float64{0.1}, widest)...)
	for range 10 {
		for k := range x {
			x[k] = random.NormFloat64()
		}
		addOuter(a, 1, x)
	}
	original := mat.NewDense(widest, widest, slices.Clone(a))
	var want mat.Dense
	if err := want.Inverse(original); err != nil {
		t.Fatal(err)
	}
	within(t, "the determinant over gonum's", invert(a, widest)/mat.Det(original), 1-1e-9, 1+1e-9)
	if !mat.EqualApprox(mat.NewDense(widest, widest, a), &want, 1e-9) {
		t.Error("the inverses differ")
	}
}

func TestATriangleMatchesTheWholeMatrix(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for n := 1; n <= widest; n++ {
		var half triangle
		var x, product vector
		whole, spread := make([]float64, n*n), make([]float64, n*n)
		for range 20 {
			for k := range x {
				x[k] = random.NormFloat64()
			}
			half.addOuter(0.3, &x, n)
			addOuter(whole, 0.3, x[:n])
		}
		half.invert(n)
		invert(whole, n)
		if half.unpack(spread, n); !floats.EqualApprox(spread, whole, 1e-9) {
			t.Errorf("the inverse of %d rows is %v, want %v", n, spread, whole)
		}
		want := apply(make([]float64, n), whole, x[:n])
		if form := half.times(&product, &x, n); n < widest && !floats.EqualApprox(append(product[:n], form), append(want, dot(want, x[:])), 1e-9) {
			t.Errorf("the product of %d rows is %v and %v, want %v", n, product, form, want)
		}
	}
}

func BenchmarkFind(b *testing.B) {
	for _, camp := range []float64{0, 0.3} {
		p, _ := simulate.People(simulate.Config{Items: 3000, Ratings: 5, Dim: 1}, simulate.Crowd{Habits: 1, Camp: camp, People: 100})
		table := Of(must(p.Set()))
		b.Run(fmt.Sprint("camp=", camp), func(b *testing.B) {
			for b.Loop() {
				must(Find(b.Context(), table, nil, nil))
			}
		})
	}
}

func TestLeavingAJudgeOutEqualsNeverHavingThem(t *testing.T) {
	p, _ := simulate.People(modest, simulate.Crowd{Habits: 1, Camp: 0.3, People: 40})
	f := find(t, p)
	f.inferSubjects()
	judge, x := f.bySubject.of(0)[0], new(vector)
	f.others(x, int(judge.other), entry{0, judge.y})
	f.bySubject.start[0]++
	f.inferSubjects()
	for k, want := range f.Subject(0) {
		within(t, "the belief without the judge", x[head.Slope+k], want-1e-9, want+1e-9)
	}
}

func TestStylesAndCampsAreRecovered(t *testing.T) {
	p, persons := simulate.People(modest, simulate.Crowd{Habits: 1, Camp: 0.3, People: 40})
	f := find(t, p)
	if f.Axes != 1 || len(f.Camps) != 2 {
		t.Fatalf("there are %d axes and %d camps", f.Axes, len(f.Camps))
	}
	var got, want [4][]float64
	covered := 0.0
	for a, truth := range persons {
		own := f.Persons[a]
		for k, pair := range [][2]float64{{own.Vector[head.Offset], truth.Offset}, {own.Vector[head.Slope], truth.Slope}, {own.Noise, truth.Noise}, {own.Vector[head.FirstAxis], truth.View}} {
			got[k], want[k] = append(got[k], pair[0]), append(want[k], pair[1])
		}
		if camp, _ := f.camp(a); (camp == 1) != (truth.View > 0) || (f.mark(a) == Minority) != (truth.View > 0) {
			t.Errorf("%s, of view %.1f, is in camp %d and marked %q", truth.Name, truth.View, camp, f.mark(a))
		}
		if errors, _ := f.standardErrors(a); math.Abs(own.Vector[head.FirstAxis]-truth.View) < 2*errors[head.FirstAxis] {
			covered++
		}
	}
	for k, least := range []float64{0.95, 0.9, 0.8, 0.95} {
		within(t, fmt.Sprint("the correlation with the truth of figure ", k), stat.Correlation(got[k], want[k], nil), least, 1)
	}
	within(t, "the share of views within two standard errors", covered/40, 0.85, 1)
}

// Camps are sought in a sample of a large crowd, whose ids may have been given out in turns.
func TestCampsAreFoundWhereIdsTakeTurns(t *testing.T) {
	random, items := rand.New(rand.NewPCG(1, 2)), make([]data.Item, 2000)
	for i := range items {
		quality, pull := random.NormFloat64(), random.NormFloat64()
		for range 20 {
			a := random.IntN(2000)
			y := quality + 0.5*random.NormFloat64() + pull*float64(a%2)
			items[i].Ratings = append(items[i].Ratings, data.Rating{Score: y, Annotator: fmt.Sprintf("%04d", a)})
		}
	}
	f := must(Find(t.Context(), Of(must(data.New(items))), nil, nil))
	if len(f.Camps) != 2 {
		t.Fatalf("there are %d camps", len(f.Camps))
	}
	within(t, "the larger camp's share", f.Camps[0].Share, 0.5, 0.55)
}

func TestNormalViewsHaveAnAxisAndNoCamps(t *testing.T) {
	p, _ := simulate.People(modest, simulate.Crowd{Habits: 1, Cloud: true, People: 40})
	if f := find(t, p); f.Axes != 1 || len(f.Camps) > 0 {
		t.Errorf("there are %d axes and %d camps", f.Axes, len(f.Camps))
	}
}

func TestStylesAloneShowNoViewpoint(t *testing.T) {
	for seed := range uint64(9) {
		c := simulate.Config{Seed: seed, Items: 300, Ratings: 12, Dim: 1}
		p, _ := simulate.People(c, simulate.Crowd{Habits: 1.5, Levels: []int{0, 2, 5}[seed%3], People: 30})
		if f := find(t, p); f.Axes > 0 {
			t.Errorf("seed %d gives %d axes", seed, f.Axes)
		}
	}
}

func TestSharesAreThoseSimulated(t *testing.T) {
	p, persons := simulate.People(simulate.Config{Items: 1500, Ratings: 12, Dim: 1}, simulate.Crowd{Habits: 1, Camp: 0.3})
	var offsets, slopes, noise []float64
	for _, person := range persons {
		offsets, slopes, noise = append(offsets, person.Offset), append(slopes, person.Slope), append(noise, person.Noise*person.Noise)
	}
	const strength = (1.1*1.1*1.1 - 0.7*0.7*0.7) / 1.2 / 5 // a fifth of the items, with the mean square of Uniform(0.7, 1.1)
	total := stat.Variance(offsets, nil) + stat.Variance(slopes, nil) + strength + stat.Mean(noise, nil)*(0.25+strength)
	offset, viewpoint, rest := find(t, p).shares()
	within(t, "offset", offset.Value*total/stat.Variance(offsets, nil), 0.9, 1.1)
	within(t, "viewpoint", viewpoint.Value*total/strength, 0.8, 1.2)
	within(t, "the sum", offset.Value+viewpoint.Value+rest.Value, 1-1e-9, 1+1e-9)
	within(t, "the true viewpoint", strength/total, viewpoint.Low, viewpoint.High)
}

func TestMarksTellCarelessFromMinority(t *testing.T) {
	p, _ := simulate.People(modest, simulate.Crowd{Habits: 0.5, Levels: 5, People: 40})
	random := rand.New(rand.NewPCG(1, 2))
	for _, item := range p.Items {
		for j, r := range item.Ratings {
			if y, ok := map[string]float64{"a000000": 4, "a000001": float64(1 + random.IntN(5)), "a000002": 6 - r.Score}[r.Annotator]; ok {
				item.Ratings[j].Score = y
			}
		}
	}
	f := find(t, p)
	for a := range f.Persons {
		if want := []string{Constant, Careless, Minority, ""}[min(a, 3)]; f.mark(a) != want {
			t.Errorf("person %d is marked %q, want %q", a, f.mark(a), want)
		}
	}
}

func TestAFitDependsOnNeitherThreadsNorOrder(t *testing.T) {
	p, _ := simulate.People(simulate.Config{Items: 2500, Ratings: 10, Dim: 1}, simulate.Crowd{Habits: 1})
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	want := find(t, p)
	for _, item := range p.Items {
		slices.Reverse(item.Ratings)
	}
	runtime.GOMAXPROCS(3)
	if got := find(t, p); !reflect.DeepEqual(got.Persons, want.Persons) || !reflect.DeepEqual(got.People, want.People) {
		t.Error("the fits differ")
	}
}

func TestThinDesignsSayWhatTheyCannotTell(t *testing.T) {
	design := func(judges func(item int) []int) *Table {
		random, items := rand.New(rand.NewPCG(1, 2)), make([]data.Item, 60)
		for i := range items {
			for _, a := range judges(i) {
				items[i].Ratings = append(items[i].Ratings, data.Rating{Score: random.NormFloat64() + float64(a%2), Annotator: fmt.Sprint(a)})
			}
		}
		return Of(must(data.New(items)))
	}
	if reason := design(func(i int) []int { return []int{2 * i, 2*i + 1} }).WhyNeedsModel(); !strings.Contains(reason, "more than one item") {
		t.Errorf("with one rating a person: %q", reason)
	}
	if reason := design(func(i int) []int { return []int{i % 4} }).WhyNeedsModel(); !strings.Contains(reason, "no item has two") {
		t.Errorf("with one rater an item: %q", reason)
	}
	twoPeople := must(Find(t.Context(), design(func(int) []int { return []int{0, 1} }), nil, nil))
	if offset, viewpoint, _ := twoPeople.shares(); !(offset.Value > 0.1) || viewpoint.Defined() {
		t.Errorf("two people have an offset share of %+v and a viewpoint of %+v", offset, viewpoint)
	}
	if count := design(func(i int) []int { return []int{i % 2 * 2, i%2*2 + 1} }).components(); count != 2 {
		t.Errorf("there are %d panels", count)
	}
}

// An axis that starts astray settles slowly, and a second is then credited with the rest of it.
func TestAnAxisStartsWellAmongManyPeopleAndNoisyItems(t *testing.T) {
	random, items := rand.New(rand.NewPCG(1, 2)), make([]data.Item, 4000)
	for i := range items {
		quality, noise, pull := random.NormFloat64(), 0.6*math.Exp(0.4*random.NormFloat64()), random.NormFloat64()
		for range 10 {
			a := random.IntN(2000)
			y := quality + noise*random.NormFloat64() + pull*float64(a%3/2)
			items[i].Ratings = append(items[i].Ratings, data.Rating{Score: y, Annotator: fmt.Sprintf("%04d", a)})
		}
	}
	table := Of(must(data.New(items)))
	start := must(Learn(t.Context(), table, [][]float64{make([]float64, len(items))}, nil)).leadingAxis(nil)
	camp := make([]float64, len(start))
	for a := range camp {
		camp[a] = float64(a % 3 / 2)
	}
	within(t, "the start's correlation with the camp", math.Abs(stat.Correlation(start, camp, nil)), 0.7, 1)
}

package elicit

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat/distmv"

	"pluralrm/data"
	"pluralrm/internal/stats"
)

func near(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance) {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

// poolOf has an item of variance 1, a quarter of it the head's error, for each
// list of the groups' means.
func poolOf(means ...[]float64) *Pool {
	p := &Pool{}
	for g := range means[0] {
		p.groups = append(p.groups, fmt.Sprint("g", g))
	}
	for row, m := range means {
		it := item{original: row, prompt: row, inDistribution: true, centre: stats.Summarise(m).Mean, departures: slices.Clone(m), variance: 1, headError: 0.25}
		floats.AddConst(-it.centre, it.departures)
		p.items = append(p.items, it)
	}
	return p
}

func randomPool(random *rand.Rand, items, groups int, size float64) *Pool {
	means := make([][]float64, items)
	for row := range means {
		for range groups {
			means[row] = append(means[row], size*random.NormFloat64())
		}
	}
	return poolOf(means...)
}

// person draws one person's ratings of every item, from the parts that Spread names.
func person(random *rand.Rand, p *Pool, s Spread, group int) (answers []Answer) {
	leniency, taste := math.Sqrt(s.Leniency)*random.NormFloat64(), make([]float64, len(p.groups))
	for g := range taste {
		taste[g] = s.Taste * random.NormFloat64() / math.Sqrt(float64(len(taste)))
	}
	for row, it := range p.items {
		noise := math.Sqrt(1-s.Leniency-s.Taste*s.Taste*it.between()) * random.NormFloat64()
		answers = append(answers, Answer{Row: row, Score: it.centre + it.departures[group] + leniency + floats.Dot(taste, it.departures) + noise})
	}
	return answers
}

func TestPosteriorMatchesTheJointNormal(t *testing.T) {
	p, s, prior := randomPool(rand.New(rand.NewPCG(1, 1)), 4, 3, 0.5), Spread{0.2, 0.5}, []float64{1, 2, 5}
	p.items[1].prompt = 0
	answers := []Answer{{0, 0.3, "x"}, {1, -0.4, "x"}, {0, 0.9, "y"}, {3, 0.1, "y"}, {2, -0.2, "x"}}
	covariance, want := mat.NewSymDense(len(answers), nil), make([]float64, 3)
	for g := range want {
		var means, scores []float64
		for i, a := range answers {
			means, scores = append(means, p.items[a.Row].centre+p.items[a.Row].departures[g]), append(scores, a.Score)
			for j, b := range answers {
				covariance.SetSym(i, j, p.covariance(s, rating{a.Row, int(a.Person[0])}, rating{b.Row, int(b.Person[0])}))
			}
		}
		normal, _ := distmv.NewNormal(means, covariance, nil)
		want[g] = prior[g] * normal.Prob(scores)
	}
	floats.Scale(1/floats.Sum(want), want)
	for range 2 {
		if got := p.Believe(prior, s, answers).Posterior; !floats.EqualApprox(got, want, 1e-12) {
			t.Errorf("got %v, want %v", got, want)
		}
		slices.Reverse(answers)
	}
}

func TestRepeatsAreNotNewEvidence(t *testing.T) {
	p := poolOf([]float64{0.5, -0.5}, []float64{0.5, -0.5})
	p.items[1].original = 0
	logOdds := func(answers []Answer) float64 {
		posterior := p.Believe(nil, Spread{}, answers).Posterior
		return math.Log(posterior[0] / posterior[1])
	}
	near(t, "one answer", logOdds([]Answer{{Score: 0.5}}), 0.5, 1e-12)
	near(t, "one person, on an item and its copy", logOdds(slices.Repeat([]Answer{{Score: 0.5}, {Row: 1, Score: 0.5}}, 50)), 0.5, 1e-12)
	var crowd []Answer
	for n := range 100 {
		crowd = append(crowd, Answer{Score: 0.5, Person: fmt.Sprint(n)})
	}
	near(t, "a hundred people, who share the head's error", logOdds(crowd), 0.5/(0.25+0.75/100), 1e-9)
}

func TestPosteriorIsCalibrated(t *testing.T) {
	random, truth := rand.New(rand.NewPCG(1, 1)), Spread{0.05, 1}
	p := randomPool(random, 30, 3, 0.45)
	excess := func(s Spread) float64 {
		const people = 2000
		total := 0.0
		for n := range people {
			posterior := p.Believe(nil, s, person(random, p, truth, n%3)).Posterior
			if total += floats.Max(posterior); floats.MaxIdx(posterior) == n%3 {
				total--
			}
		}
		return total / people
	}
	near(t, "claimed less right", excess(truth), 0, 0.025)
	if naive := excess(Spread{}); naive < 0.03 {
		t.Errorf("independent answers overclaim by only %v, so this test shows nothing", naive)
	}
}

func TestStrangersAndPriors(t *testing.T) {
	p := poolOf([]float64{1, -1, 0}, []float64{1, -1, 0})
	if b := p.Believe(nil, Spread{}, []Answer{{0, 5, ""}, {1, -4, ""}}); b.Fit > 0.001 || b.inflation < 2 {
		t.Errorf("answers far from every group have the fit %v and the inflation %v", b.Fit, b.inflation)
	}
	b := p.Believe([]float64{0, 1, 0}, Spread{}, []Answer{{0, 1, ""}})
	plan, _ := b.Choose(t.Context(), 5)
	if got := fmt.Sprint(b.Posterior, plan.Rows, plan.Outlooks(1, rand.New(rand.NewPCG(1, 1)))); got != "[0 1 0] [1] [{0 1}]" {
		t.Errorf("got %s", got)
	}
}

// information is that of one rating about the group, in bits, by quadrature.
func information(it item, prior []float64) (total float64) {
	const step = 0.1
	for y := -10.0; y < 10; y += step {
		joint := make([]float64, len(prior))
		for g, mean := range it.departures {
			joint[g] = prior[g] * math.Exp(-(y-mean)*(y-mean)/2) / math.Sqrt(2*math.Pi)
		}
		for g, density := range joint {
			total += step * density * math.Log2(density/floats.Sum(joint)/prior[g])
		}
	}
	return total
}

func TestFirstQuestionSaysMost(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, size := range []float64{0.1, 0.5, 1.5} {
		p := randomPool(random, 300, 5, size)
		b := p.Believe([]float64{8, 4, 2, 1, 1}, Spread{}, nil)
		best := 0.0
		for _, it := range p.items {
			best = max(best, information(it, b.Posterior))
		}
		plan, _ := b.Choose(t.Context(), 1)
		chosen := information(p.items[plan.Rows[0]], b.Posterior)
		near(t, "the chosen item's share of the most information", chosen/best, 1, 0.05)
		near(t, "the outlook over the truth", plan.Outlooks(simulated, random)[0].Bits/chosen, 1, 0.05)
	}
}

func TestQuestionsComplementEachOther(t *testing.T) {
	strong, weak := []float64{2, 2, -2, -2}, []float64{1, -1, 1, -1}
	p := poolOf(strong, strong, strong, weak, []float64{9, -9, 3, -3})
	p.items[4].inDistribution = false
	plan, _ := p.Believe(nil, Spread{}, nil).Choose(t.Context(), 9)
	if !slices.Equal(plan.Rows, []int{0, 3, 1, 2}) {
		t.Errorf("asked %v", plan.Rows)
	}
}

func TestMeasureSpread(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	p := randomPool(random, 20, 4, 0.4)
	for _, c := range []struct {
		truth, want      Spread
		people, measured int
	}{{Spread{0.3, 0.7}, Spread{0.3, 0.7}, 200, 200}, {Spread{}, Spread{}, 200, 200}, {Spread{}, Assumed, 19, 0}} {
		items := make([]data.Item, len(p.items))
		for n := range c.people {
			for _, a := range person(random, p, c.truth, n%4) {
				items[a.Row].Embedding = []float32{0}
				items[a.Row].Ratings = append(items[a.Row].Ratings, data.Rating{Score: a.Score, Annotator: fmt.Sprint(n), Group: p.groups[n%4]})
			}
		}
		var err error
		if p.set, err = data.New(items); err != nil {
			t.Fatal(err)
		}
		got, measured := p.MeasureSpread()
		near(t, "leniency", got.Leniency, c.want.Leniency, 0.05)
		near(t, "taste", got.Taste, c.want.Taste, 0.2)
		near(t, "annotators", float64(measured), float64(c.measured), 0)
	}
}

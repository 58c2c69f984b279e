package calibrate

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
)

func near(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance) {
		t.Errorf("%s is %.4g, want %.4g", what, got, want)
	}
}

func TestStackKeepsSignalAndDropsNoise(t *testing.T) {
	const n = 2000
	for _, slope := range []float64{0.5, -0.5} {
		random := rand.New(rand.NewPCG(1, 2))
		fit := stats.Regression{Weight: slices.Repeat([]float64{1}, n), Cluster: stats.Clusters(n, func(i int) int { return i })}
		raw := make([][]float64, n)
		for i := range raw {
			raw[i] = []float64{random.NormFloat64(), random.NormFloat64()}
			fit.Y = append(fit.Y, 3+slope*raw[i][0]+0.3*random.NormFloat64())
		}
		got, _ := Stack(fit, raw, Ensembles{Count: 1, Width: 2}.Pick(0), []Affine{Pick(1)})
		near(t, "the bias", got.Bias, 3, 0.05)
		near(t, "the slope, which may not be negative,", got.Over([][]float64{{1, 0}})[0]-got.Bias, max(0, slope), 0.03)
		near(t, "the slope of noise", got.Over([][]float64{{0, 1}})[0]-got.Bias, 0, 0.03)
	}
}

func TestOffsetsIgnoreWhatAnItemsGroupsShare(t *testing.T) {
	random, want := rand.New(rand.NewPCG(1, 2)), []float64{-0.4, 0, 0.4}
	c, items := Residuals{Groups: 3, ItemVariance: 4}, []int{}
	for i := range 600 {
		shared := 2 * random.NormFloat64()
		var cells []Cell
		for _, g := range []int{i % 3, (i + 1) % 3} {
			cells = append(cells, Cell{g, 4, shared + want[g] + random.NormFloat64()/2})
		}
		c.Cells, items = append(c.Cells, cells), append(items, i)
	}
	got := Offsets(c, items)
	near(t, "the gap between the outer groups", got[2]-got[0], 0.8, 0.08)
	near(t, "the gap to the middle group", got[1]-got[0], 0.4, 0.08)
}

func TestCrowdedFindsALineOnlyWhereThereIsOne(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var x, even, lined []float64
	for i := range 2000 {
		x, even = append(x, random.NormFloat64()), append(even, random.Float64()-0.5)
		lined = append(lined, 0.2+0.3*x[i]+0.05*random.NormFloat64()-float64(i%3/2))
	}
	if got := Crowded(x, even, Line{Bias: 0.3}); got != (Line{}) {
		t.Errorf("evenly spread points crowd on %+v", got)
	}
	got := Crowded(x, lined, Line{})
	near(t, "the bias", got.Bias, 0.2, 0.02)
	near(t, "the slope", got.Slope, 0.3, 0.02)
}

func TestGroupVariances(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var misses []Miss
	for i := range 20_000 {
		e, group := random.NormFloat64(), i%2
		misses = append(misses, Miss{Group: group, Prompt: i, Ratings: 1, Ratio: e * e * []float64{0.5, 2}[group]})
	}
	logVar, narrowing := GroupVariances(misses, 2)
	near(t, "the calm group's log-variance", logVar[0], -math.Ln2, 0.05)
	near(t, "the noisy group's log-variance", logVar[1], math.Ln2, 0.05)
	near(t, "the narrowing", narrowing, 0, 0)
}

// Thousands of groups each have an Affine, so its size must not follow the outputs' number.
func TestAnAffineHoldsOnlyItsSlopes(t *testing.T) {
	got := Combine(1, []float64{2, 3, -2}, Pick(1_000_000), Pick(4), Pick(7))
	got = Combine(0, []float64{1, 2}, got, Pick(7))
	if want := []Term{{4, 3}, {1_000_000, 2}}; !slices.Equal(got.Terms, want) || got.Bias != 1 {
		t.Errorf("the sum is %+v", got)
	}
}

func TestRidgeMapsMatchRefittingWithoutEachGroup(t *testing.T) {
	const groups, penalty = 7, 0.8
	random := rand.New(rand.NewPCG(1, 2))
	draw := func(int) float64 { return random.NormFloat64() }
	x, y, weight := mat.NewDense(groups, 3, seq.Of(3*groups, draw)), seq.Of(groups, draw), seq.Of(groups, func(int) float64 { return random.Float64() })
	refit := func(without int) []float64 {
		ridge := stats.NewRidge(3)
		for g := range groups {
			ridge.Add(x.RawRowView(g), y[g], weight[g]*stats.Indicator(g != without))
		}
		return ridge.Solve(penalty).Slopes
	}
	solution, others := ridgeMaps(x, weight, penalty)
	for k, want := range refit(-1) {
		near(t, "a slope", floats.Dot(solution.RawRowView(k), y), want, 1e-12)
	}
	for g := range groups {
		near(t, "a group's prediction from the others", floats.Dot(others.RawRowView(g), y), floats.Dot(refit(g), x.RawRowView(g)), 1e-12)
	}
}

func TestFeaturesCarryShiftsOnlyIfGroupsFollowThem(t *testing.T) {
	const groups, items = 30, 200
	for _, strength := range []float64{0, 1} {
		random := rand.New(rand.NewPCG(1, 2))
		draw := func(int) float64 { return random.NormFloat64() }
		values, pulls := mat.NewDense(groups, 2, seq.Of(2*groups, draw)), seq.Of(items, draw)
		noisy := func(i int) []float64 {
			return seq.Of(groups, func(g int) float64 { return strength*values.At(g, 0)*pulls[i] + random.NormFloat64() })
		}
		raw, held := seq.Of(items, noisy), seq.Of(items, noisy)
		byGroup, byFeature := Features(values, slices.Repeat([]float64{50}, groups), seq.Of(groups, Pick), raw, func(shifts [][]float64) float64 {
			return math.Pow(floats.Distance(slices.Concat(shifts...), slices.Concat(held...), 2), 2)
		})
		along := func(a Affine) float64 { return floats.Dot(a.Over(raw), pulls) / floats.Dot(pulls, pulls) }
		near(t, "the first feature's effect", along(byFeature[0]), strength, 0.1)
		near(t, "the second's", along(byFeature[1]), 0, 0.1)
		squares := 0.0
		for g, head := range byGroup {
			squares += math.Pow(floats.Distance(head.Over(raw), floats.ScaleTo(make([]float64, items), strength*values.At(g, 0), pulls), 2), 2)
		}
		near(t, "the error of the groups' heads, which was 1,", math.Sqrt(squares/(groups*items)), 0, 0.35)
	}
}

package annotators

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"pluralrm/bench/simulate"
	"pluralrm/internal/head"
	"pluralrm/internal/seq"
)

// A head's predictions are noisy on new items. On its training items they are also shifted, and have some of the ratings in them.
func TestPeopleAreEstimatedAlikeFromTrainingItemsAndNewOnes(t *testing.T) {
	panel, _ := simulate.People(simulate.Config{Items: 4000, Ratings: 3, Dim: 1}, simulate.Crowd{People: 6, Habits: 1, Cloud: true, Fifths: 4})
	table, random := ratingsOf(must(panel.Set()), 0, 1), rand.New(rand.NewPCG(1, 2))
	guess := func(truth func(simulate.Truth) float64) []float64 {
		return seq.Map(panel.Truth, func(item simulate.Truth) float64 { return (truth(item) + random.NormFloat64()) / 2 })
	}
	honest := [][]float64{guess(func(item simulate.Truth) float64 { return item.Mean }), guess(func(item simulate.Truth) float64 { return item.Pull })}
	prior := must(Learn(t.Context(), table, honest, []float64{0})).People
	estimate := func(expected [][]float64) *Fit { return must(Infer(t.Context(), table, prior, expected)) }
	want := estimate(honest)
	furthest := func(got *Fit) (distance float64) {
		for a, p := range got.Persons {
			distance = max(distance, floats.Distance(p.Vector, want.Persons[a].Vector, math.Inf(1)))
		}
		return distance
	}
	seen := [][]float64{slices.Clone(honest[0]), slices.Clone(honest[1])}
	for i := range table.Subjects() {
		seen[0][i] += 0.1 + 0.2*want.Subject(i)[0]
		seen[1][i] += 0.2*want.Subject(i)[0] + 0.2*want.Subject(i)[1]
	}

	within(t, "the error without the correction", furthest(estimate(seen)), 0.3, 1)
	want.FitSeen(table, seen)
	allowForSeen(&want.People, seen, 1)
	within(t, "the error with it", furthest(estimate(seen)), 0, 0.15)
}

func TestAnOlderHeadCorrectsOnlyItsMean(t *testing.T) {
	expected := [][]float64{{1, -2}, {3, 4}}
	allowForSeen(&head.People{Axes: 1, Seen: 0.5}, expected, 0.5)
	if got := slices.Concat(expected...); !slices.Equal(got, []float64{1.25, -2.5, 3, 4}) {
		t.Errorf("the expectations are %v", got)
	}
}

package train

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"pluralrm/annotators"
	"pluralrm/data"
	"pluralrm/internal/seq"
	"pluralrm/model"
)

// correlate returns the correlations between the attributes of one person's
// rating of an item, around the held-out predictions.
func correlate(ctx context.Context, m *model.Model, held side) ([][]float64, error) {
	sets := seq.Map(m.Attributes(), held.set.Attribute)
	n := len(sets)
	sums := make([][4]float64, n*n) // of products, of both squares, and of ones
	// People are numbered alike for all attributes.
	names := annotators.Names(held.set)
	numbers := seq.Map(sets, func(set *data.Set) []int {
		return seq.Map(set.Annotators(), func(name string) int {
			at, _ := slices.BinarySearch(names, name)
			return at
		})
	})
	misses := make([][]miss, n)
	err := m.PredictEach(ctx, held.set, held.fold, func(i int, p model.Prediction) {
		for a, set := range sets {
			misses[a] = misses[a][:0]
			for r, y := range set.Scores(i) {
				own := miss{-1, (y - p.Attributes[a].Mean) / p.Attributes[a].Std}
				if who := set.AnnotatorsOf(i); who != nil && who[r] >= 0 {
					own.person = numbers[a][who[r]]
				}
				misses[a] = append(misses[a], own)
			}
			slices.SortStableFunc(misses[a], func(x, y miss) int { return x.person - y.person })
			for b := range a {
				addPairs(&sums[a*n+b], misses[a], misses[b])
			}
		}
	})
	const doubt = 3 // pairs' worth of belief in no correlation
	c := mat.NewSymDense(n, nil)
	for a := range n {
		c.SetSym(a, a, 1)
		for b, s := range sums[a*n:][:a] {
			if s[1]*s[2] > 0 {
				c.SetSym(a, b, s[0]/math.Sqrt(s[1]*s[2])*s[3]/(s[3]+doubt))
			}
		}
	}
	// Each pair was measured on other ratings, so together they may be impossible.
	var eigen mat.EigenSym
	shrink := 0.0
	if eigen.Factorize(c, false) {
		shrink = 1 / (1 - min(0, slices.Min(eigen.Values(nil))))
	}
	rows := make([][]float64, n)
	for a := range rows {
		for b := range n {
			rows[a] = append(rows[a], float64(float32(shrink*c.At(a, b))))
		}
		rows[a][a] = 1
	}
	return rows, err
}

// A miss is a rating less its predicted mean, in predicted deviations. Its person is -1 without an id.
type miss struct {
	person int
	value  float64
}

// addPairs adds to sums the pairs of one person's misses on two attributes of an item,
// which are in the order of persons. Without any such, misses are paired by their place:
// lists without ids are often parallel, and otherwise they share the head's own errors.
func addPairs(sums *[4]float64, a, b []miss) {
	add := func(x, y float64) { *sums = [4]float64{sums[0] + x*y, sums[1] + x*x, sums[2] + y*y, sums[3] + 1} }
	before, j := sums[3], 0
	for _, x := range a {
		for j < len(b) && b[j].person < x.person {
			j++
		}
		if x.person >= 0 && j < len(b) && b[j].person == x.person {
			add(x.value, b[j].value)
		}
	}
	if sums[3] == before && len(b) > 0 {
		for r, x := range a {
			add(x.value, b[r%len(b)].value)
		}
	}
}

package train

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"pluralrm/data"
	"pluralrm/model"
)

// correlate returns the correlations between the attributes of one person's
// rating of an item, around the held-out predictions.
func correlate(ctx context.Context, models merged, held side) ([][]float64, error) {
	var sets []*data.Set
	for _, name := range models.whole().Attributes() {
		sets = append(sets, held.set.Attribute(name))
	}
	n := len(sets)
	sums := make([][4]float64, n*n) // of products, of both squares, and of ones
	err := models.predict(ctx, held, func(first int, block []model.Prediction) error {
		for j, p := range block {
			people, misses := make([]map[string]int, n), make([][]float64, n)
			for k, set := range sets {
				people[k] = map[string]int{}
				for r, y := range set.Scores(first + j) {
					misses[k] = append(misses[k], (y-p.Attributes[k].Mean)/p.Attributes[k].Std)
					if who := set.AnnotatorsOf(first + j); who != nil && who[r] >= 0 {
						people[k][set.Annotators()[who[r]]] = r
					}
				}
			}
			for a, set := range sets {
				for b := range a {
					for r, x := range misses[a] {
						// Without ids, lists of one length are taken to be parallel.
						other, paired := r, len(misses[a]) == len(misses[b])
						if who := set.AnnotatorsOf(first + j); who != nil && who[r] >= 0 {
							other, paired = people[b][set.Annotators()[who[r]]]
						}
						if !paired && len(misses[b]) > 0 { // then only the head's own errors are shared
							other, paired = r%len(misses[b]), !slices.ContainsFunc(set.AnnotatorsOf(first+j), func(who int32) bool {
								_, both := people[b][set.Annotators()[max(0, who)]]
								return both
							})
						}
						if paired {
							y := misses[b][other]
							floats.Add(sums[a*n+b][:], []float64{x * y, x * x, y * y, 1})
						}
					}
				}
			}
		}
		return nil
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

package simulate

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"pluralrm/data"
	"pluralrm/internal/seq"
)

// Tasters describes annotators with habits, and with tastes that no camp shares.
type Tasters struct {
	People int
	// Taste is the standard deviation that tastes add to a rating; the items' own is about one.
	Taste float64
	// Lone, if not zero, is how many people have a taste, each for a trait of their own.
	// Otherwise everybody's is a random mix of all the traits.
	Lone int
	// Cuts rise, and divide the ratings into levels from 1.
	Cuts []float64
}

// Tastes returns ratings of items whose embeddings show a dozen traits and most of their quality.
func Tastes(c Config, crowd Tasters) Panel {
	const traits, hidden, noise = 12, 0.5, 0.5
	b := newBuilder(c)
	offsets, slopes := b.normals(crowd.People), b.normals(crowd.People)
	tastes := seq.Of(crowd.People, func(a int) []float64 {
		taste := make([]float64, traits)
		switch {
		case crowd.Lone == 0:
			floats.ScaleTo(taste, crowd.Taste/math.Sqrt(traits), b.normals(traits))
		case a < crowd.Lone:
			taste[a%traits] = crowd.Taste
		}
		return taste
	})
	for range b.Items {
		shown := b.normals(1 + traits)
		quality := shown[0] + hidden*b.rng.NormFloat64()
		item := b.add(Truth{Kind: Individual}, shown...)
		for _, a := range b.rng.Perm(crowd.People)[:min(b.Ratings, crowd.People)] {
			y := quality*(1+0.15*slopes[a]) + 0.4*offsets[a] + floats.Dot(tastes[a], shown[1:]) + noise*b.rng.NormFloat64()
			level, _ := slices.BinarySearch(crowd.Cuts, y)
			item.Ratings = append(item.Ratings, data.Rating{Score: float64(1 + level), Annotator: fmt.Sprintf("a%06d", a)})
		}
	}
	return b.panel
}

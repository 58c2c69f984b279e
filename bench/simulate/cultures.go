package simulate

import (
	"cmp"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"

	"pluralrm/internal/seq"
)

// Society describes the groups of [Cultures].
type Society struct {
	Groups     int     // 24 if zero
	Features   int     // numbers that describe a group; 3 if zero
	Residual   float64 // share of the variance of tastes that features leave unexplained
	Rare       int     // this many groups, the last, rate a fiftieth as often
	Unlabelled float64 // share of ratings without annotator and group
}

// Cultures returns continuous ratings by groups with tastes of their own. An
// item has a quality, which all value alike, and four traits, which a group
// weighs by its taste. A taste is a linear function of the group's features
// plus a residual, so features change which responses a group prefers.
func Cultures(c Config, s Society) Panel {
	const traits, tasteSize, within, rarity = 4, 0.4, 0.5, 0.02
	s.Groups, s.Features = cmp.Or(s.Groups, 24), cmp.Or(s.Features, 3)
	b := newBuilder(c)

	effects := make([][]float64, traits)
	for t := range effects {
		effects[t] = b.normals(s.Features)
		floats.Scale(math.Sqrt(1-s.Residual)/floats.Norm(effects[t], 2), effects[t])
	}
	tastes := make([][]float64, s.Groups)
	for g := range tastes {
		features := b.normals(s.Features)
		for _, effect := range effects {
			taste := floats.Dot(effect, features) + math.Sqrt(s.Residual)*b.rng.NormFloat64()
			tastes[g] = append(tastes[g], tasteSize*taste)
		}
		b.panel.Groups = append(b.panel.Groups, fmt.Sprintf("g%03d", g))
		b.panel.Features = append(b.panel.Features, features)
	}

	for range b.Items {
		quality, item := b.rng.NormFloat64(), b.normals(traits)
		means := seq.Map(tastes, func(taste []float64) float64 { return quality + floats.Dot(taste, item) })
		added := b.add(groupTruth(Split, means, within*within), append(item, quality)...)
		rate := b.seats()
		for len(added.Ratings) < b.Ratings {
			g := b.rng.IntN(s.Groups)
			if g >= s.Groups-s.Rare && b.rng.Float64() > rarity {
				continue
			}
			rating := rate(g, means[g]+within*b.rng.NormFloat64())
			if b.rng.Float64() < s.Unlabelled {
				rating.Annotator, rating.Group = "", ""
			}
			added.Ratings = append(added.Ratings, rating)
		}
	}
	return b.panel
}

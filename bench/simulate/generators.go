package simulate

import (
	"math"
	"slices"

	"pluralrm/data"
	"pluralrm/data/demo"
	"pluralrm/internal/seq"
)

// Demo returns the panel of pluralrm demo. Its truth has only the kinds.
func Demo() Panel {
	items, causes := demo.Items()
	return Panel{Items: items, Groups: slices.Clone(fourGroups), Truth: seq.Map(causes, func(cause string) Truth { return Truth{Kind: Kind(cause)} })}
}

// Noise returns ratings from 1 to 5 that have nothing to do with the embeddings.
func Noise(c Config) Panel {
	b := newBuilder(c)
	for range b.Items {
		item := b.add(Truth{Kind: Individual, Mean: 3, Disagreement: math.Sqrt2})
		for range b.Ratings {
			item.Ratings = append(item.Ratings, data.Rating{Score: float64(1 + b.rng.IntN(5))})
		}
	}
	return b.panel
}

// Causes returns continuous ratings by four groups. A tenth of the items are
// Individual and a tenth Split, with the same distribution of total variance;
// the rest are Calm.
func Causes(c Config) Panel {
	const calm = 0.5
	b := newBuilder(c)
	b.panel.Groups = slices.Clone(fourGroups)
	for range b.Items {
		quality, strength := b.rng.NormFloat64(), 1+0.5*b.rng.Float64()
		kind, noise := Calm, 0.0
		var pull [2]float64
		switch b.rng.IntN(10) {
		case 0:
			kind, noise = Individual, strength
		case 1:
			kind = Split
			pull[b.rng.IntN(2)] = b.sign() * strength
		}
		means := seq.Map(fourSides[:], func(side [2]float64) float64 { return quality + side[0]*pull[0] + side[1]*pull[1] })
		within := math.Hypot(calm, noise)
		item := b.add(groupTruth(kind, means, within*within), quality, noise, pull[0], pull[1])
		rate := b.seats()
		for range b.Ratings {
			// With fixed quotas, a Split item's sample variance would be larger.
			g := b.rng.IntN(len(means))
			item.Ratings = append(item.Ratings, rate(g, means[g]+within*b.rng.NormFloat64()))
		}
	}
	return b.panel
}

// Camps returns ratings from 1 to 5 with mean 3 and variance 1 on every item.
// Half of the items are TwoCamps and half OneHump.
func Camps(c Config) Panel {
	b := newBuilder(c)
	for range b.Items {
		// Four coins that move a rating by 1/2, or one that moves it by 1.
		kind, coins, step := OneHump, 4, 0.5
		trait := b.sign()
		if trait > 0 {
			kind, coins, step = TwoCamps, 1, 1
		}
		item := b.add(Truth{Kind: kind, Mean: 3, Disagreement: 1}, append(b.normals(3), trait)...)
		for range b.Ratings {
			score := 3.0
			for range coins {
				score += step * b.sign()
			}
			item.Ratings = append(item.Ratings, data.Rating{Score: score})
		}
	}
	return b.panel
}

// Pairs returns votes on every pair of items that share a prompt, and no
// ratings. A voter draws a value for each item from Normal(Mean, Disagreement²)
// and prefers the higher, or calls a tie if they differ by less than tie.
func Pairs(c Config, tie float64) Panel {
	b := newBuilder(c)
	draw := func(i int) float64 {
		return b.panel.Truth[i].Mean + b.panel.Truth[i].Disagreement*b.rng.NormFloat64()
	}
	for i := range b.Items {
		traits := b.normals(2)
		truth := Truth{Kind: Calm, Mean: traits[0], Disagreement: 0.6 * math.Exp(0.7*traits[1])}
		if traits[1] > 1 {
			truth.Kind = Individual
		}
		b.add(truth, traits...)
		for j := i - i%b.PerPrompt; j < i; j++ {
			for range b.Ratings {
				vote := data.Vote{A: j, B: i, Share: 0.5}
				if lead := draw(j) - draw(i); math.Abs(lead) >= tie {
					vote.Share += math.Copysign(0.5, lead)
				}
				b.panel.Votes = append(b.panel.Votes, vote)
			}
		}
	}
	return b.panel
}

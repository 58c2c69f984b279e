package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"pluralrm/data"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
)

// A world draws panels of simulated annotators, each with new people and new items:
//
//	rating = item + offset(person) + offset(group) + (view(person) + side(group))·v(item) + noise
//
// People have offsets and views whatever their group, which is what fools an
// interval over prompts alone.
type world struct {
	design       string // dense, sparse, quota, batches or single
	groups, size int
	items        int
	offset, side float64 // standard deviations over the groups
	noisy        bool    // the first group has half as much noise again
	viewless     bool    // people have offsets alone
	binary       bool    // ratings are 1 above zero, and else 0
	votes        bool    // on a prompt's two items, in place of ratings
	byItems      bool    // the claims take only items as a sample
	// A world of rivals has only these, and binary or votes.
	prompts, responses int
}

const (
	offsetSD, viewSD, noiseSD = 0.5, 0.4, 0.7
	sparseRaters              = 6
	perPrompt                 = 2
)

func (w world) String() string {
	s := fmt.Sprintf("%s, %d groups of %d", w.design, w.groups, w.size)
	if w.byItems {
		s = fmt.Sprint(w.items, " items")
	}
	if w.prompts > 0 {
		s = fmt.Sprintf("%d prompts of %d", w.prompts, w.responses)
	}
	if w.binary {
		s += ", binary"
	}
	if w.votes {
		s += ", votes"
	}
	if w.viewless {
		s += ", no views"
	}
	if w.noisy {
		s += ", one noisier"
	}
	if w.offset > 0 {
		s += fmt.Sprint(", offset ", w.offset)
	}
	if w.side > 0 {
		s += fmt.Sprint(", sides ", w.side)
	}
	return s
}

func (w world) null() bool { return w.offset == 0 && w.side == 0 }

// place spreads the groups evenly, with mean 0 and variance 1.
func (w world) place(group int) float64 {
	k := float64(w.groups)
	return (float64(group) - (k-1)/2) / math.Sqrt((k*k-1)/12)
}

// raters returns who rates an item. Person a is in group a % groups.
func (w world) raters(rng *rand.Rand, item int, order []int) []int {
	people := w.groups * w.size
	var raters []int
	add := func(n int, draw func() int) {
		for n += len(raters); len(raters) < n; {
			if a := draw(); !slices.Contains(raters, a) {
				raters = append(raters, a)
			}
		}
	}
	switch w.design {
	case "dense":
		return order
	case "sparse": // and some people do far more of the work
		add(min(sparseRaters, people-2), func() int { return order[int(float64(people)*math.Pow(rng.Float64(), 1.5))] })
	case "quota":
		for g := range w.groups {
			add(2, func() int { return g + w.groups*rng.IntN(w.size) })
		}
	case "single": // of the first group
		return []int{w.groups * rng.IntN(w.size)}
	case "batches": // the same few people rate a run of items together
		batch := item * (people / sparseRaters) / w.items
		return order[batch*sparseRaters:][:sparseRaters]
	}
	return raters
}

// A panel is one draw from a world.
type panel struct {
	items   []data.Item
	mean, v []float64 // of each item, before any threshold
}

func (p panel) set() *data.Set { return must(data.New(p.items)) }

func normals(rng *rand.Rand, n int) []float64 {
	return seq.Of(n, func(int) float64 { return rng.NormFloat64() })
}

var names = seq.Of(4000, func(n int) string { return fmt.Sprintf("%04d", n) })

// draw takes the people from one stream and all else from another.
func (w world) draw(crowd, rng *rand.Rand) panel {
	people := w.groups * w.size
	offsets, views, order := normals(crowd, people), normals(crowd, people), crowd.Perm(people)
	p := panel{items: make([]data.Item, w.items), mean: normals(rng, w.items), v: normals(rng, w.items)}
	for i := range p.items {
		if i%perPrompt > 0 { // a prompt's items are alike
			p.mean[i] = 0.6*p.mean[i-1] + 0.8*p.mean[i]
			p.v[i] = 0.6*p.v[i-1] + 0.8*p.v[i]
		}
		item := &p.items[i]
		item.Embedding = []float32{float32(p.mean[i] + 0.3*rng.NormFloat64()), float32(p.v[i] + 0.3*rng.NormFloat64()), float32(rng.NormFloat64())}
		item.PromptID = data.IntID(int64(i / perPrompt))
		for _, a := range w.raters(rng, i, order) {
			g := a % w.groups
			y := p.mean[i] + offsetSD*offsets[a] + w.shift(g, p.v[i]) + viewSD*stats.Indicator(!w.viewless)*views[a]*p.v[i] + noiseSD*(1+stats.Indicator(w.noisy && g == 0)/2)*rng.NormFloat64()
			if w.binary {
				y = stats.Indicator(y > 0)
			}
			item.Ratings = append(item.Ratings, data.Rating{Score: y, Annotator: names[a], Group: names[g]})
		}
	}
	return p
}

func (w world) shift(group int, v float64) float64 { return w.place(group) * (w.offset + w.side*v) }

// expect returns the mean and variance of a group's ratings of an item.
func (w world) expect(group int, mean, v float64) (float64, float64) {
	mean, variance := mean+w.shift(group, v), offsetSD*offsetSD+viewSD*viewSD*v*v+noiseSD*noiseSD
	if w.binary {
		share := stats.NormalCDF(mean / math.Sqrt(variance))
		return share, share * (1 - share)
	}
	return mean, variance
}

// shares are the true values of the shares between groups, over endless people and items.
type shares struct{ random, fixed, offset, item float64 }

func (w world) truth() shares {
	rng := rand.New(rand.NewPCG(9, 9))
	var random, fixed, within, offset, side, whole, sideWhole float64
	small := w
	if w.design == "dense" { // all that matters of the raters is the count in each group
		small.size = 1
	}
	var order []int
	for item := range 100_000 {
		if item%10 == 0 {
			order = rng.Perm(small.groups * small.size)
		}
		mean, v := rng.NormFloat64(), rng.NormFloat64()
		counts := make([]float64, w.groups)
		for _, a := range small.raters(rng, item%w.items, order) {
			counts[a%w.groups] += float64(w.size / small.size)
		}
		var means, places, variances stats.Moments
		var k, sizes float64
		for g, n := range counts {
			m, variance := w.expect(g, mean, v)
			means.Add(m, n)
			places.Add(w.place(g), n)
			variances.Add(variance, n)
			k, sizes = k+stats.Indicator(n > 0), sizes+n*n
		}
		n, squares := means.N, means.Squares+(means.N-1)*variances.Mean
		offset, whole = offset+w.offset*w.offset*places.Squares, whole+squares
		if n > k {
			side, sideWhole = side+w.side*w.side*v*v*places.Squares, sideWhole+squares
		}
		if n > k && k > 1 {
			random, fixed, within = random+means.Squares/(n-sizes/n), fixed+means.Squares/n, within+variances.Mean
		}
	}
	return shares{random / (random + within), fixed / (fixed + within), offset / whole, side / sideWhole}
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

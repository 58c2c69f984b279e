package overlap

import (
	"context"
	"math"
	"runtime"
	"slices"

	"gonum.org/v1/gonum/blas/blas32"

	"pluralrm/data"
	"pluralrm/internal/head"
	"pluralrm/internal/kernel"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
)

// window is how many items are compared with each other at a time.
const window = 96

// JoinCopies returns a set with its near-duplicates joined, such as one text with
// a word changed, so that no split parts them. It also returns what Remember needs.
func JoinCopies(ctx context.Context, set *data.Set) (*data.Set, Sketches, error) {
	if set.Len() == 0 || set.Dim() == 0 {
		return set, Sketches{}, nil
	}
	s, err := sketch(ctx, set)
	if err != nil {
		return nil, s, err
	}
	pairs, err := findCopies(ctx, set, s.rows)
	return set.WithCopies(pairs), s.shortened(), err
}

// findCopies returns enough pairs of near-duplicates to link each with all of its own.
//
// Each round sorts the items by the signs of random projections, which brings
// near ones together, and compares those in each window. A round costs n log n,
// and the last is the one that finds next to nothing.
func findCopies(ctx context.Context, set *data.Set, sketches kernel.View) (all [][2]int, err error) {
	const mostRounds, fewestDimensions = 16, 5
	f := newFinder(set, sketches)
	dimension := f.dimension()
	if !(dimension >= fewestDimensions) { // there, new items lie as near as copies
		return nil, nil
	}
	f.leap = float32(max(3, math.Pow(1000, 2/dimension)))
	for round := range mostRounds {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		found := f.join(f.search(uint64(round)))
		// Small sets can afford to look for the last pair.
		if all = append(all, found...); 2000*len(found) < len(f.items) && (round >= 5 || (round+1)*len(f.items) > 50_000) {
			break
		}
	}
	return all, nil
}

// A finder holds the near-duplicates found so far.
type finder struct {
	sketches kernel.View
	// items has one of each set of exact copies.
	items []int
	// clusters numbers what a split keeps together anyway, and copies what was found.
	clusters []int
	copies   seq.Forest
	// typical is the squared distance between two items.
	typical float32
	// leap is a ratio of squared distances from one neighbour to the next that chance gives once in a thousand.
	leap float32
}

func newFinder(set *data.Set, sketches kernel.View) *finder {
	f := &finder{sketches: sketches, clusters: splitUnits(set), copies: seq.NewForest(set.Len())}
	for i, original := range stats.Clusters(set.Len(), set.Original) {
		if original == len(f.items) && head.Finite(sketches.Row(i)) {
			f.items = append(f.items, i)
		}
	}
	lengths := seq.Map(stats.Spaced(f.items, 1000), func(i int) float64 { return float64(square(sketches.Row(i))) })
	f.typical = float32(2 * stats.Quantile(lengths, 0.5))
	return f
}

// splitUnits numbers the units that a split keeps whole: prompts, or items where all share one prompt.
func splitUnits(set *data.Set) []int {
	if clusters := stats.Clusters(set.Len(), func(i int) string { return set.Cluster(i).Key() }); slices.Contains(clusters, 1) {
		return clusters
	}
	return stats.Clusters(set.Len(), set.Copy)
}

func square(x []float32) float32 { return blas32.Implementation().Sdot(len(x), x, 1, x, 1) }

// dimension estimates that of the space which the items fill. In D dimensions, k times
// the log of the ratio of the squared distances to neighbours k+1 and k is exponential
// with a mean of 2/D (Levina and Bickel 2004). The median overlooks the leap out of a clump.
func (f *finder) dimension() float64 {
	const neighbours = 8
	sample, t := stats.Spaced(f.items, window), newTable()
	t.fill(f.sketches, sample, nil)
	var steps []float64
	for j := range sample {
		distances := slices.Sorted(slices.Values(t.distances.Row(j)[:len(sample)]))
		for k := 1; k <= neighbours && k+1 < len(distances); k++ {
			steps = append(steps, float64(k)*math.Log(float64(max(distances[k+1], f.rounding())/max(distances[k], f.rounding()))))
		}
	}
	return 2 * math.Ln2 / stats.Quantile(steps, 0.5)
}

// rounding is the least squared distance that float32 tells from zero.
func (f *finder) rounding() float32 { return 1e-5 * f.typical }

// join records some pairs, and returns those that were news.
func (f *finder) join(pairs [][2]int) (news [][2]int) {
	for _, pair := range pairs {
		if a, b := f.copies.Root(pair[0]), f.copies.Root(pair[1]); a != b {
			f.copies[max(a, b)], news = int32(min(a, b)), append(news, pair)
		}
	}
	for i := range f.copies { // so that threads can read a root without searching
		f.copies[i] = int32(f.copies.Root(i))
	}
	return news
}

// search returns the pairs of near-duplicates that one round finds.
func (f *finder) search(round uint64) [][2]int {
	const windowsPerTask = 16
	team, n := kernel.NewTeam(runtime.GOMAXPROCS(0)), len(f.items)
	order := f.sorted(round)
	// A window may show only a corner of a crowd. Some items from everywhere show its size.
	sample := seq.Of(min(n, window), func(j int) int { return f.items[(j*n+int(stats.Hash(round, uint64(j))%uint64(n)))/min(n, window)] })
	found := make([][][2]int, (n+windowsPerTask*window-1)/(windowsPerTask*window))
	team.Run(len(found), func(task int) {
		t := newTable()
		for some := range slices.Chunk(order[task*windowsPerTask*window:min(n, (task+1)*windowsPerTask*window)], window) {
			t.fill(f.sketches, some, sample)
			for j, i := range some {
				distances := t.distances.Row(j)
				found[task] = f.pairsOf(found[task], i, some, distances[:len(some)], distances[len(some):][:len(sample)])
			}
		}
	})
	return slices.Concat(found...)
}

// sorted returns the items in the order of the signs of a round's projections.
func (f *finder) sorted(round uint64) []int {
	keys := make([]uint64, 0, len(f.items))
	alone, planes := kernel.NewTeam(1), randomLayer(32, sketchLength, 1+round).Pack()
	x, y := kernel.NewView(window, sketchLength), kernel.NewView(window, 32)
	for some := range slices.Chunk(f.items, window) {
		for j, i := range some {
			copy(x.Row(j), f.sketches.Row(i))
		}
		alone.Forward(y, x, planes, nil, false)
		for j, i := range some {
			var signs uint32
			for _, v := range y.Row(j) {
				signs = signs<<1 | math.Float32bits(v)>>31
			}
			keys = append(keys, uint64(signs)<<32|uint64(i))
		}
	}
	slices.Sort(keys)
	return seq.Map(keys, func(key uint64) int { return int(uint32(key)) })
}

// A table holds the squared distances from each item of a window to all of them, and then to the sample.
type table struct {
	alone        *kernel.Team
	layer        head.Linear
	packed       *kernel.Weights
	x, distances kernel.View
}

// |x-y|² = (x, |x|²)·(-2y, 1) + |y|², which is a layer.
func newTable() table {
	l := head.NewLinear(2*window, sketchLength+1)
	return table{kernel.NewTeam(1), l, l.Pack(), kernel.NewView(window, l.In), kernel.NewView(window, l.Out)}
}

func (t table) fill(sketches kernel.View, some, sample []int) {
	for k, i := range slices.Concat(some, sample) {
		sketch, row := sketches.Row(i), t.layer.Row(k)
		for d, v := range sketch {
			row[d] = -2 * v
		}
		if row[sketchLength], t.layer.Bias[k] = 1, square(sketch); k < len(some) {
			t.x.Row(k)[copy(t.x.Row(k), sketch)] = t.layer.Bias[k]
		}
	}
	t.packed.Set(t.layer.Weight)
	t.alone.Forward(t.distances, t.x, t.packed, t.layer.Bias, false)
}

// pairsOf appends an item's pairs with its near-duplicates in a window, given its distances to those and to the sample.
func (f *finder) pairsOf(pairs [][2]int, item int, others []int, near, far []float32) [][2]int {
	apart := func(k int) bool {
		return f.clusters[others[k]] != f.clusters[item] && f.copies[others[k]] != f.copies[item]
	}
	limit := f.typical / 6
	nearest := limit
	for k, d := range near {
		if d < nearest && apart(k) {
			nearest = d
		}
	}
	if !(nearest < limit) {
		return pairs
	}
	radius := f.radius(max(nearest, f.rounding()), limit, near, far)
	for k, d := range near {
		if d <= radius && apart(k) {
			pairs = append(pairs, [2]int{item, others[k]})
		}
	}
	return pairs
}

// radius returns the squared distance within which others are an item's near-duplicates,
// or minus infinity. They must stand out from what lies around them: merely similar
// items have others at every distance, or are one of a crowd.
func (f *finder) radius(nearest, limit float32, near, far []float32) float32 {
	const few, dozens = 8, 30
	n := len(f.items)
	// within counts the items up to a squared distance, and returns that of the furthest.
	within := func(bound float32) (count int, furthest float32) {
		var counts [2]int
		for side, distances := range [][]float32{near, far} {
			for _, d := range distances {
				if d <= bound {
					counts[side], furthest = counts[side]+1, max(furthest, d)
				}
			}
		}
		return max(counts[0], (counts[1]-1)*n/len(far)), furthest
	}
	// They are a clump with nothing around it. Only a very tight one may be large.
	for radius := nearest; radius < limit; {
		count, furthest := within(f.leap * radius)
		if count > max(2, n/8) || count > dozens && radius > f.typical/50 {
			break
		}
		if furthest <= radius {
			return radius
		}
		radius = furthest
	}
	// Or one is very near, and few others come close.
	if count, _ := within(f.leap * f.leap * nearest); nearest < f.typical/30 && count <= min(few, max(2, n/8)) {
		return nearest
	}
	return float32(math.Inf(-1))
}

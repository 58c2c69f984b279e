package train

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"pluralrm/data"
	"pluralrm/internal/base/stats"
	"pluralrm/internal/head"
)

// sketch is a standardised embedding with its dimensions added, under random
// signs, into a few. That keeps distances to within about a quarter.
type sketch [32]float32

// nearCopies estimates the share of held-out items that have a near copy on the
// training side, such as the same text with a word changed. It is 0 unless they
// are many and are judged like their copies, for only then do they inflate a figure.
//
// An item has one if the squared distances to its 30 nearest training items rise
// fivefold at some step. Merely similar items come in no such leap, unless there
// are very few dimensions.
func nearCopies(ctx context.Context, in head.Input, s split) (float64, error) {
	const probes, searched, rank, leap, fewest = 200, 100_000, 30, 5, 0.05
	others := slices.DeleteFunc(marked(s.train.usable), func(i int) bool { return s.train.fold[i] == everyFold })
	if len(others) < 2*rank || len(in.Centre) < 8 {
		return 0, nil
	}
	weights, x := in.Inverse(), make([]float32, len(in.Centre))
	for d := range weights {
		weights[d] *= float32(stats.Hash(uint64(d))&2) - 1
	}
	draw := func(set *data.Set, rows []int) ([]sketch, error) {
		sketches := make([]sketch, len(rows))
		for j, i := range rows {
			if err := set.Embedding(x, i); err != nil {
				return nil, err
			}
			for d, v := range x {
				sketches[j][d%len(sketch{})] += (v - in.Centre[d]) * weights[d]
			}
		}
		return sketches, ctx.Err()
	}
	others = evenly(others, searched)
	held := evenly(marked(slices.Repeat([]bool{true}, s.held.set.Len())), probes)
	trained, err := draw(s.train.set, others)
	if err != nil {
		return 0, err
	}
	probed, err := draw(s.held.set, held)
	if err != nil {
		return 0, err
	}
	var own, theirs []float64
	standing, heldStanding := standings(s.train.set), standings(s.held.set)
	for j, probe := range probed {
		nearest, distances := -1, slices.Repeat([]float32{math.MaxFloat32}, rank)
		for k, i := range others {
			if s.train.fold[i] == s.held.fold[held[j]] {
				continue
			}
			if d := probe.distance(&trained[k], distances[rank-1]); d < distances[rank-1] {
				at, _ := slices.BinarySearch(distances, d)
				copy(distances[at+1:], distances[at:])
				if distances[at] = d; at == 0 {
					nearest = i
				}
			}
		}
		leaps := false
		for k, next := range distances[1:] {
			leaps = leaps || leap*distances[k] < next && next < math.MaxFloat32
		}
		if leaps {
			own, theirs = append(own, heldStanding[held[j]]), append(theirs, standing[nearest])
		}
	}
	share := float64(len(own)) / float64(len(held))
	if share < fewest || len(own) < 5 || !(stat.Correlation(own, theirs, nil)*math.Sqrt(float64(len(own))) > 2) {
		return 0, nil
	}
	return share, nil
}

// distance returns the squared distance, or something beyond the limit.
func (a *sketch) distance(b *sketch, limit float32) (sum float32) {
	for d := 0; d < len(a) && sum <= limit; d += 4 {
		p, q, r, s := a[d]-b[d], a[d+1]-b[d+1], a[d+2]-b[d+2], a[d+3]-b[d+3]
		sum += p*p + q*q + r*r + s*s
	}
	return sum
}

// standings returns each item's share of its votes or, without votes, its mean rating.
func standings(set *data.Set) []float64 {
	moments := make([]stats.Moments, set.Len())
	for _, v := range set.Votes() {
		moments[v.A].Add(v.Share, 1)
		moments[v.B].Add(1-v.Share, 1)
	}
	means := make([]float64, len(moments))
	for i, m := range moments {
		if means[i] = m.Mean; len(set.Votes()) == 0 {
			means[i] = stats.Summarise(set.Scores(i)).Mean
		}
	}
	return means
}

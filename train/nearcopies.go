package train

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas/blas32"
	"gonum.org/v1/gonum/stat"

	"pluralrm/data"
	"pluralrm/internal/base/kernel"
	"pluralrm/internal/base/seq"
	"pluralrm/internal/base/stats"
	"pluralrm/internal/head"
)

// nearCopies estimates the share of held-out items that have a near copy on the
// training side, such as the same text with a word changed. It is 0 unless they
// are many and are judged like their copies, for only then do they inflate a figure.
//
// An item has one if the squared distances to its 30 nearest training items rise
// fivefold at some step. Merely similar items come in no such leap, unless there
// are very few dimensions.
func nearCopies(ctx context.Context, f feed, s split) (float64, error) {
	const probes, searched, rank, leap, fewest = 200, 100_000, 30, 5, 0.05
	others := slices.DeleteFunc(marked(s.train.usable), func(i int) bool { return s.train.fold[i] == everyFold })
	if len(others) < 2*rank || len(f.inverse) < 8 {
		return 0, nil
	}
	// A sketch adds the dimensions, under random signs, into a few. That keeps
	// distances to within about a quarter.
	sketch := head.NewLinear(32, len(f.inverse))
	for d := range sketch.In {
		sketch.Row(d % sketch.Out)[d] = float32(stats.Hash(uint64(d))&2) - 1
	}
	others = stats.Spaced(others, searched)
	held := stats.Spaced(seq.Indices(s.held.set.Len()), probes)
	trained, err := f.project(ctx, s.train.set, others, sketch)
	if err != nil {
		return 0, err
	}
	probed, err := f.project(ctx, s.held.set, held, sketch)
	if err != nil {
		return 0, err
	}
	var own, theirs []float64
	standing, heldStanding := standings(s.train.set), standings(s.held.set)
	apart := func(probe, k int) bool { return s.train.fold[others[k]] != s.held.fold[held[probe]] }
	for j, n := range nearest(f.team, probed, trained, rank, apart) {
		leaps := false
		for k, next := range n.distances[1:] {
			leaps = leaps || leap*n.distances[k] < next && next < math.MaxFloat32
		}
		if leaps {
			own, theirs = append(own, heldStanding[held[j]]), append(theirs, standing[others[n.first]])
		}
	}
	share := float64(len(own)) / float64(len(held))
	if share < fewest || len(own) < 5 || !(stat.Correlation(own, theirs, nil)*math.Sqrt(float64(len(own))) > 2) {
		return 0, nil
	}
	return share, nil
}

// neighbours are the squared distances to the nearest rows, rising, and the row at the first.
type neighbours struct {
	distances []float32
	first     int
}

// nearest returns each probe's neighbours among the rows that it may meet.
func nearest(team *kernel.Team, probes, rows kernel.View, rank int, may func(probe, row int) bool) []neighbours {
	const together = 64 // probes
	square := func(x []float32) float32 { return blas32.Implementation().Sdot(len(x), x, 1, x, 1) }
	squares := seq.Of(rows.Rows, func(k int) float32 { return square(rows.Row(k)) })
	found := seq.Of(probes.Rows, func(int) neighbours { return neighbours{distances: slices.Repeat([]float32{math.MaxFloat32}, rank)} })
	team.Run((probes.Rows+together-1)/together, func(task int) {
		// |p-x|² = |p|² - 2p·x + |x|², of which a layer gives the first two terms.
		some := found[task*together : min(probes.Rows, (task+1)*together)]
		l, limits := head.NewLinear(len(some), rows.Cols), slices.Repeat([]float32{math.MaxFloat32}, len(some))
		for j := range some {
			p := probes.Row(task*together + j)
			blas32.Implementation().Saxpy(len(p), -2, p, 1, l.Row(j), 1)
			l.Bias[j] = square(p)
		}
		alone, packed, y := kernel.NewTeam(1), l.Pack(), kernel.NewView(deskRows, l.Out)
		for lo := 0; lo < rows.Rows; lo += y.Rows {
			x := rows.Band(lo, min(rows.Rows, lo+y.Rows))
			alone.Forward(y.Top(x.Rows), x, packed, l.Bias, false)
			for k := lo; k < lo+x.Rows; k++ {
				for j, d := range y.Row(k - lo) {
					if d += squares[k]; d < limits[j] && may(task*together+j, k) {
						n, d := &some[j], max(d, 1e-5*squares[k]) // below that is rounding
						at, _ := slices.BinarySearch(n.distances, d)
						if n.distances = slices.Insert(n.distances, at, d)[:rank]; at == 0 {
							n.first = k
						}
						limits[j] = n.distances[rank-1]
					}
				}
			}
		}
	})
	return found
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

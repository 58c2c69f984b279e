package explain

import (
	"context"
	"math"
	"runtime"
	"slices"

	"pluralrm/data"
	"pluralrm/internal/kernel"
	"pluralrm/internal/progress"
	"pluralrm/internal/stats"
)

// A space compares embeddings by their cosine around the centre of a data set.
// Dimensions that vary more than the median one are scaled down to it, since
// a few of a language model's would otherwise decide every comparison.
type space struct {
	centre, scale []float32
	team          *kernel.Team
}

func newSpace(set *data.Set) (*space, error) {
	sample, dim := set.Sample(2048), set.Dim()
	moments, x := make([]stats.Moments, dim), make([]float32, dim)
	for i := range sample.Len() {
		if err := sample.Embedding(x, i); err != nil {
			return nil, err
		}
		for d, v := range x {
			moments[d].Add(float64(v), 1)
		}
	}
	s := &space{centre: make([]float32, dim), scale: make([]float32, dim), team: kernel.NewTeam(runtime.GOMAXPROCS(0))}
	deviations := make([]float64, dim)
	for d, m := range moments {
		deviations[d] = math.Sqrt(m.Squares / m.N)
	}
	usual := stats.Quantile(slices.DeleteFunc(slices.Clone(deviations), func(v float64) bool { return v == 0 }), 0.5)
	for d, m := range moments {
		if s.centre[d], s.scale[d] = float32(m.Mean), 1; usual > 0 {
			s.scale[d] = float32(1 / max(deviations[d], usual))
		}
	}
	return s, nil
}

// read fills rows with the unit vectors of a set's items from first on, and returns those that it filled.
func (s *space) read(rows kernel.View, set *data.Set, first int) (kernel.View, error) {
	rows = rows.Top(min(rows.Rows, set.Len()-first))
	for r := range rows.Rows {
		x := rows.Row(r)
		if err := set.Embedding(x, first+r); err != nil {
			return rows, err
		}
		for d := range x {
			x[d] = (x[d] - s.centre[d]) * s.scale[d]
		}
		normalise(x)
	}
	return rows, nil
}

func normalise(x []float32) {
	length := 0.0
	for _, v := range x {
		length += float64(v) * float64(v)
	}
	scale := 1 / math.Sqrt(length+1e-60)
	for d, v := range x {
		x[d] = float32(float64(v) * scale)
	}
}

func pack(rows kernel.View) *kernel.Weights {
	flat := make([]float32, 0, rows.Rows*rows.Cols)
	for r := range rows.Rows {
		flat = append(flat, rows.Row(r)...)
	}
	w := kernel.NewWeights(rows.Rows, rows.Cols)
	w.Set(flat)
	return w
}

// blockRows is how many embeddings are held at once on either side of a comparison.
const blockRows = 1024

// compare calls f with the similarities of each of a set's items to some vectors.
func (s *space) compare(ctx context.Context, set *data.Set, to kernel.View, f func(item int, similarities []float32)) error {
	w, rows, out := pack(to), kernel.NewView(min(blockRows, set.Len()), to.Cols), kernel.NewView(min(blockRows, set.Len()), to.Rows)
	for first := 0; first < set.Len() && ctx.Err() == nil; first += blockRows {
		x, err := s.read(rows, set, first)
		if err != nil {
			return err
		}
		s.team.Forward(out.Top(x.Rows), x, w, nil, false)
		for r := range x.Rows {
			f(first+r, out.Row(r))
		}
	}
	return ctx.Err()
}

// A Neighbour is an item that resembles another.
type Neighbour struct {
	Row        int
	Similarity float64
}

// Nearest returns, for each item of queries, the n items among the given rows of
// reference that are most like it. Same reports the pairs that are one item.
func Nearest(ctx context.Context, queries, reference *data.Set, rows []int, n int, same func(query, row int) bool) ([][]Neighbour, error) {
	nearest, candidates := make([][]Neighbour, queries.Len()), reference.Subset(rows)
	if n == 0 || len(rows) == 0 {
		return nearest, nil
	}
	s, err := newSpace(candidates)
	if err != nil {
		return nil, err
	}
	block := kernel.NewView(min(blockRows, queries.Len()), queries.Dim())
	for first := 0; first < queries.Len(); first += blockRows {
		x, err := s.read(block, queries, first)
		if err != nil {
			return nil, err
		}
		bars := slices.Repeat([]float32{-2}, x.Rows)
		err = s.compare(ctx, candidates, x, func(k int, similarities []float32) {
			if k%blockRows == 0 {
				_ = progress.Report(ctx, "finding neighbours", first+x.Rows*k/len(rows), queries.Len()) // compare heeds the context
			}
			for q, similarity := range similarities {
				if similarity <= bars[q] || same(first+q, rows[k]) {
					continue
				}
				list, at := nearest[first+q], 0
				for at < len(list) && list[at].Similarity >= float64(similarity) {
					at++
				}
				list = slices.Insert(list, at, Neighbour{rows[k], float64(similarity)})
				if nearest[first+q] = list[:min(n, len(list))]; len(list) >= n {
					bars[q] = float32(list[n-1].Similarity)
				}
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return nearest, nil
}

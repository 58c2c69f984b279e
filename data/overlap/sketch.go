// Package overlap tells when two embeddings stand for one item: near-duplicates
// within a set, and the items of a set that a model was trained on. Both go by
// sketches, which are a few random projections of the standardised embedding.
package overlap

import (
	"cmp"
	"context"
	"math"
	"runtime"
	"slices"

	"pluralrm/data"
	"pluralrm/internal/head"
	"pluralrm/internal/kernel"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
)

// sketchLength keeps a squared distance to within about a quarter.
const sketchLength = 32

// Sketches holds one for each item of a set. A coordinate's variance is about 1.
type Sketches struct {
	layer head.Linear
	rows  kernel.View
}

// sketch passes over a set once. It must have items with embeddings.
func sketch(ctx context.Context, set *data.Set) (s Sketches, err error) {
	if s.layer, err = newProjection(set); err != nil {
		return s, err
	}
	s.rows, err = project(ctx, set, s.layer, nil)
	return s, err
}

// shortened returns as much of the sketches as Remember reads.
func (s Sketches) shortened() Sketches {
	short := Sketches{s.layer.Rows(0, markLength(s.rows.Rows)), dense(s.rows.Rows, markLength(s.rows.Rows))}
	for i := range s.rows.Rows {
		copy(short.rows.Row(i), s.rows.Row(i))
	}
	return short
}

// dense returns a matrix without padding.
func dense(rows, cols int) kernel.View {
	return kernel.View{Data: make([]float32, rows*cols), Rows: rows, Cols: cols, Stride: cols}
}

// randomLayer has weights from -1 to 1 that depend only on the seed.
func randomLayer(out, in int, seed uint64) head.Linear {
	l := head.NewLinear(out, in)
	for at := range l.Weight {
		l.Weight[at] = float32(int32(stats.Hash(seed, uint64(at)))) / math.MaxInt32
	}
	return l
}

// newProjection returns a random layer over the embeddings, as a sample of them standardises them.
func newProjection(set *data.Set) (head.Linear, error) {
	sample, err := ordinaryRows(set)
	if err != nil {
		return head.Linear{}, err
	}
	moments := make([]stats.Moments, set.Dim())
	for _, x := range sample {
		for d, v := range x {
			moments[d].Add(float64(v), 1)
		}
	}
	// Rounding noise goes with a value's size, so a dimension that varies little for its size counts for less.
	scales := seq.Map(moments, func(m stats.Moments) float64 { return math.Sqrt(m.Squares/m.N + m.Mean*m.Mean/256) })
	least, variance := stats.Quantile(scales, 0.5)/10, 0.0
	for d, m := range moments {
		scales[d] = max(scales[d], least)
		if scales[d] > 0 {
			variance += m.Squares / m.N / (scales[d] * scales[d]) / 3 // that of a weight is a third
		}
	}
	var input head.Input
	for d, m := range moments {
		scale := scales[d] * math.Sqrt(variance)
		if scale < 1e-30 {
			scale = 0
		}
		input.Centre, input.Scale = append(input.Centre, float32(m.Mean)), append(input.Scale, float32(scale))
	}
	return input.Fold(randomLayer(sketchLength, set.Dim(), 0)), nil
}

// ordinaryRows returns a sample of the embeddings, without any that is long enough to flatten the rest.
func ordinaryRows(set *data.Set) (sample [][]float32, err error) {
	for _, i := range stats.Spaced(seq.Indices(set.Len()), 256) {
		x, err := set.EmbeddingView(make([]float32, set.Dim()), i)
		if err != nil {
			return nil, err
		}
		sample = append(sample, x)
	}
	longest := func(x []float32) float64 { return float64(max(slices.Max(x), -slices.Min(x))) }
	limit := 10 * stats.Quantile(seq.Map(sample, longest), 0.75)
	return slices.DeleteFunc(sample, func(x []float32) bool { return longest(x) > limit }), nil
}

// project returns each item's outputs of a layer, which may be absent. Visit,
// unless nil, is called with each embedding and its outputs, on any thread.
func project(ctx context.Context, set *data.Set, l head.Linear, visit func(item int, x, y []float32)) (kernel.View, error) {
	const parts, together = 16, 48
	y, errs := dense(set.Len(), l.Out), make([]error, min(parts*runtime.GOMAXPROCS(0), 1+set.Len()/(8*together)))
	var packed *kernel.Weights
	if l.Out > 0 {
		packed = l.Pack()
	}
	kernel.NewTeam(runtime.GOMAXPROCS(0)).Run(len(errs), func(part int) {
		alone, x := kernel.NewTeam(1), kernel.NewView(min(together, y.Rows), set.Dim())
		for first, end := part*y.Rows/len(errs), (part+1)*y.Rows/len(errs); first < end; first += together {
			rows := min(together, end-first)
			for j := range rows {
				if errs[part] = cmp.Or(set.Embedding(x.Row(j), first+j), ctx.Err()); errs[part] != nil {
					return
				}
			}
			if packed != nil {
				alone.Forward(y.Band(first, first+rows), x.Top(rows), packed, l.Bias, false)
			}
			for j := 0; j < rows && visit != nil; j++ {
				visit(first+j, x.Row(j), y.Row(first+j))
			}
		}
	})
	return y, cmp.Or(errs...)
}

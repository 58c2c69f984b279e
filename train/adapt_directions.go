package train

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas32"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"pluralrm/data"
	"pluralrm/internal/head"
	"pluralrm/internal/progress"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
)

// observed is what an adapter needs of the items that are in distribution.
type observed struct {
	items  []int
	pooled []head.Forecast
	// x holds each item's place along the directions, which are of the given kinds.
	x          *mat.Dense
	directions head.Linear
	kinds      []int
}

// observe finds the directions on a sample of the items, and then places them all.
func observe(ctx context.Context, h *head.Head, set *data.Set, items []int) (o observed, err error) {
	scorer := head.NewScorer(head.Unite([]*head.Head{h}), false)
	some := stats.Spaced(items, 256)
	sample := make(hiddenUnits, len(some))
	if err := eachFamiliar(ctx, scorer, set, some, func(j int, r *head.Result) { sample[j] = slices.Clone(r.Hidden) }); err != nil {
		return o, err
	}
	if sample = slices.DeleteFunc(sample, func(hidden []float32) bool { return hidden == nil }); len(sample) < 2 {
		return observed{items: items[:len(sample)]}, nil
	}
	o.directions, o.kinds = sample.directions(h)
	layer := blas32.General{Rows: o.directions.Out, Cols: o.directions.In, Stride: o.directions.In, Data: o.directions.Weight}
	places, pooled := make([][]float64, len(items)), make([]head.Forecast, len(items))
	err = eachFamiliar(ctx, scorer, set, items, func(j int, r *head.Result) {
		place := slices.Clone(o.directions.Bias)
		blas32.Gemv(blas.NoTrans, 1, layer, blas32.Vector{N: layer.Cols, Inc: 1, Data: r.Hidden}, 1, blas32.Vector{N: layer.Rows, Inc: 1, Data: place})
		places[j], pooled[j] = widen(place), head.Forecast{Mean: r.Mean, Variance: r.Variance, Disagreement: r.Disagreement}
	})
	if err != nil {
		return o, err
	}
	familiar := seq.Where(len(items), func(j int) bool { return places[j] != nil })
	o.items, o.pooled = seq.Pick(items, familiar), seq.Pick(pooled, familiar)
	o.x = mat.NewDense(len(familiar), layer.Rows, slices.Concat(places...))
	return o, nil
}

// eachFamiliar calls f, from several goroutines, for each items[j] that is in distribution.
func eachFamiliar(ctx context.Context, scorer *head.Scorer, set *data.Set, items []int, f func(j int, r *head.Result)) error {
	const batch = 768
	dim := set.Dim()
	x := make([]float32, min(batch, len(items))*dim)
	for first := 0; first < len(items); first += batch {
		some := items[first:min(first+batch, len(items))]
		for j, i := range some {
			if err := set.Embedding(x[j*dim:], i); err != nil {
				return err
			}
		}
		err := scorer.Score(ctx, x[:len(some)*dim], func(row int, r *head.Result) {
			if r.InDistribution {
				f(first+row, r)
			}
		})
		if err = cmp.Or(err, progress.Report(ctx, "predicting", first+len(some), len(items))); err != nil {
			return err
		}
	}
	return nil
}

// hiddenUnits has those of some items.
type hiddenUnits [][]float32

// project returns a layer's outputs on the items.
func (a hiddenUnits) project(l head.Linear) *mat.Dense {
	out := mat.NewDense(len(a), l.Out, nil)
	weights := mat.NewDense(l.Out, l.In, widen(l.Weight))
	for i, hidden := range a {
		row := mat.NewVecDense(l.Out, out.RawRowView(i))
		row.MulVec(weights, mat.NewVecDense(l.In, widen(hidden)))
		floats.Add(out.RawRowView(i), widen(l.Bias))
	}
	return out
}

// directions returns the functions of the hidden units that the shift may be
// made of, and the kind of each. Over the items, each kind has a total variance of one.
func (a hiddenUnits) directions(h *head.Head) (head.Linear, []int) {
	constant := head.NewLinear(1, h.Width())
	constant.Bias[0] = 1
	identity := head.NewLinear(h.Width(), h.Width())
	for j := range identity.Out {
		identity.Row(j)[j] = 1
	}
	layers, kinds := []head.Linear{constant}, []int{0}
	for _, source := range []struct {
		layer head.Linear
		rank  int
	}{{h.Blocks[head.MeanBlock], 1}, {h.Blocks[head.GroupBlock], 8}, {identity, 24}} {
		if components := a.components(source.layer, source.rank); components.Out > 0 {
			kinds = append(kinds, slices.Repeat([]int{len(layers)}, components.Out)...)
			layers = append(layers, components)
		}
	}
	return head.Stack(layers...), kinds
}

// components returns the leading principal components of a layer's outputs on
// the items, centred, and scaled to a total variance of one.
func (a hiddenUnits) components(l head.Linear, rank int) head.Linear {
	if l.Out == 0 {
		return head.Linear{}
	}
	outputs := a.project(l)
	var pca stat.PC
	if !pca.PrincipalComponents(outputs, nil) {
		return head.Linear{}
	}
	variances := pca.VarsTo(nil)
	var vectors mat.Dense
	pca.VectorsTo(&vectors)
	variances = slices.DeleteFunc(variances[:min(rank, len(variances))], func(v float64) bool { return !(v > 1e-20) })
	var rows []head.Linear
	for k := range variances {
		mix := mat.Col(nil, k, &vectors)
		floats.Scale(1/math.Sqrt(floats.Sum(variances)), mix)
		row := l.Mix(mix)
		row.Bias[0] -= float32(stat.Mean(mat.Col(nil, 0, a.project(row)), nil))
		rows = append(rows, row)
	}
	return head.Stack(rows...)
}

package train

import (
	"context"
	"math"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/blas/blas32"
	"gonum.org/v1/gonum/floats"

	"pluralrm/annotators"
	"pluralrm/internal/seq"
)

// newGuide returns a ridge regression on the embeddings' leading principal
// components. A large table with several judges to a subject needs none.
func (t task) newGuide(ctx context.Context, table *annotators.Table, from side) (annotators.Guide, error) {
	set, subjects := from.set, table.Subjects()
	if subjects > 100_000 && table.Len() >= 5*subjects {
		return nil, nil
	}
	basis, err := t.inputs.components()
	rank := min(basis.Out, 1<<25/max(subjects, set.Len()))
	if err != nil || rank == 0 {
		return nil, err
	}
	basis = basis.Rows(0, rank)
	coordinates, err := t.trainer.feed.project(ctx, set, seq.Indices(set.Len()), basis)
	if err != nil {
		return nil, err
	}
	features, squares := make([]float32, 0, subjects*basis.Out), make([]float64, basis.Out)
	for s := range subjects {
		for j := range basis.Out {
			var v float32
			switch {
			case table.Judges(s) == 0:
			case table.Pairs != nil:
				v = coordinates.Row(table.Pairs[s].A)[j] - coordinates.Row(table.Pairs[s].B)[j]
			default:
				v = coordinates.Row(s)[j]
			}
			features, squares[j] = append(features, v), squares[j]+float64(v)*float64(v)
		}
	}
	// The components are nearly uncorrelated, so scaling each is the whole regression.
	floats.AddConst(floats.Sum(squares)/float64(2*basis.Out)+1e-9, squares)
	for at := range features {
		features[at] /= float32(math.Sqrt(squares[at%basis.Out]))
	}
	x := blas32.General{Rows: subjects, Cols: basis.Out, Stride: basis.Out, Data: features}
	vector := func(values []float32) blas32.Vector { return blas32.Vector{N: len(values), Inc: 1, Data: values} }
	leverage := seq.Of(subjects, func(s int) float64 {
		row := vector(features[s*basis.Out:][:basis.Out])
		return float64(blas32.Dot(row, row))
	})
	return func(scores []float64) []float64 {
		y, slopes := vector(seq.Map(scores, func(v float64) float32 { return float32(v) })), vector(make([]float32, basis.Out))
		blas32.Gemv(blas.Trans, 1, x, y, 0, slopes)
		blas32.Gemv(blas.NoTrans, 1, x, slopes, 0, y)
		return seq.Of(subjects, func(s int) float64 { return float64(y.Data[s]) - scores[s]*leverage[s] })
	}, nil
}

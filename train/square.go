package train

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"pluralrm/internal/head"
	"pluralrm/internal/kernel"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
)

// withSquares adds, for each pooled ensemble, a readout of its standardised mean squared.
//
// On a bounded scale the variance falls, and the mean flattens, towards both
// ends. The ratings are too noisy to teach a network that, and the head has no
// layer in which to square its mean. But the hidden units can be regressed on
// the square, which needs no ratings, and calibration can then weigh it.
func (t task) withSquares(ctx context.Context, d draft) (draft, error) {
	f, train := t.trainer.feed, t.split.train
	rows := stats.Spaced(seq.Where(t.set.Len(), func(i int) bool { return train.usable[i] && train.fold[i] != everyFold }), 1024)
	x, hidden := kernel.NewView(len(rows), t.set.Dim()), kernel.NewView(len(rows), d.recipe.Hidden)
	if err := f.read(x, t.set, rows); err != nil {
		return d, err
	}
	squares := make([]readout, len(d.means))
	for k, mean := range d.means {
		square := readout{snapshot: mean.snapshot, weights: weights{mean.trunk, head.NewLinear(mean.foldModels(), d.recipe.Hidden)}}
		for m := range mean.foldModels() {
			foldModel := mean.foldModel(m)
			f.team.Forward(hidden, x, foldModel.trunk.Pack(), foldModel.trunk.Bias, true)
			regressSquare(square.foldModel(m).heads, hidden, foldModel.heads.Row(mean.row))
		}
		var err error
		if square.values, err = f.outputs(ctx, square.weights, t.split.held); err != nil {
			return d, err
		}
		squares[k] = square
	}
	return d.withReadouts(squares)
}

// regressSquare fits the layer to the square of hidden·direction in standard units.
func regressSquare(layer head.Linear, hidden kernel.View, direction []float32) {
	x := mat.NewDense(hidden.Rows, hidden.Cols+1, nil)
	for i := range hidden.Rows {
		x.SetRow(i, append(widen(hidden.Row(i)), 1))
	}
	var y mat.VecDense
	y.MulVec(x, mat.NewVecDense(hidden.Cols+1, append(widen(direction), 0)))
	centre, scale := stat.PopMeanStdDev(y.RawVector().Data, nil)
	if !(scale > 1e-6) {
		return
	}
	ridge := stats.NewRidge(hidden.Cols + 1)
	for i, v := range y.RawVector().Data {
		ridge.Add(x.RawRowView(i), (v-centre)*(v-centre)/(scale*scale), 1)
	}
	penalty := 1e-3 * (ridge.Trace() - float64(hidden.Rows)) / float64(hidden.Cols)
	slopes := ridge.Solve(append(slices.Repeat([]float64{penalty}, hidden.Cols), 0)...).Slopes
	for j := range layer.Weight {
		layer.Weight[j] = float32(slopes[j])
	}
	layer.Bias[0] = float32(slopes[hidden.Cols])
}

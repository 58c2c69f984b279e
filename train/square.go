package train

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"pluralrm/internal/head"
	"pluralrm/internal/kernel"
	"pluralrm/internal/stats"
)

// readSquares adds, for each pooled tower, a readout of its standardised mean squared.
//
// On a bounded scale the variance falls, and the mean flattens, towards both
// ends. The ratings are too noisy to teach a network that, and the head has no
// layer in which to square its mean. But the hidden units can be regressed on
// the square, which needs no ratings, and calibration can then weigh it.
func (t trainer) readSquares(ctx context.Context, all members) (members, error) {
	rows := stats.Spaced(all.stages[0].train.list, 1024)
	x, hidden := kernel.NewView(len(rows), t.set.Dim()), kernel.NewView(len(rows), t.recipe.Hidden)
	if err := t.feed.read(x, t.set, rows); err != nil {
		return all, err
	}
	for _, s := range all.stages {
		mean := s.readout(head.OutMean)
		square := readout{snapshot: mean.snapshot, weights: weights{mean.trunk, head.NewLinear(mean.members(), t.recipe.Hidden)}}
		for m := range mean.members() {
			member := mean.member(m)
			t.feed.team.Forward(hidden, x, member.trunk.Pack(), member.trunk.Bias, true)
			regressSquare(square.member(m).heads, hidden, member.heads.Row(head.OutMean))
		}
		var err error
		if all, err = t.read(ctx, all, s, square); err != nil {
			return all, err
		}
	}
	return all, nil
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

package train

import (
	"context"
	"math"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"pluralrm/internal/base/kernel"
	"pluralrm/internal/head"
)

// A snapshot names the hidden units of one stage after one epoch.
type snapshot struct{ stage, epoch int }

// A readout is a raw output: one row of each member's output layer. Calibration
// weighs the readouts, and merging folds them into the head.
type readout struct {
	snapshot
	weights
	row int
}

// readout returns output k from the weights that did best on its term.
func (s *stage) readout(k int) readout {
	term := s.train.Layout().Term[k]
	return readout{snapshot{int(s.number), s.BestEpoch[term]}, s.best[term], k}
}

// read adds readouts to the run, and their values to each held-out item's raw outputs.
func (r *run) read(ctx context.Context, s *stage, readouts ...readout) error {
	if r.readouts = append(r.readouts, readouts...); r.plain {
		return nil
	}
	if r.raw == nil {
		r.raw = make([][]float64, s.held.set.Len())
	}
	outputs := map[snapshot][][]float64{}
	for _, from := range readouts {
		if outputs[from.snapshot] == nil {
			var err error
			if outputs[from.snapshot], err = r.outputs(ctx, from.weights, &s.held); err != nil {
				return err
			}
		}
		for i, out := range outputs[from.snapshot] {
			if r.raw[i] = append(r.raw[i], out[from.row]); math.IsNaN(out[from.row]) || math.IsInf(out[from.row], 0) {
				return r.diverged(s)
			}
		}
	}
	return nil
}

// readSquares adds, for each pooled tower, a readout of its standardised mean squared.
//
// On a bounded scale the variance falls, and the mean flattens, towards both
// ends. The ratings are too noisy to teach a network that, and the head has no
// layer in which to square its mean. But the hidden units can be regressed on
// the square, which needs no ratings, and calibration can then weigh it.
func (r *run) readSquares(ctx context.Context) error {
	rows := evenly(r.stages[0].train.list, 1024)
	x, hidden := kernel.NewView(len(rows), r.set.Dim()), kernel.NewView(len(rows), r.recipe.Hidden)
	if err := (&filler{run: r, set: r.set}).fill(x, rows); err != nil {
		return err
	}
	for _, s := range r.stages {
		mean := s.readout(head.OutMean)
		square := readout{snapshot: mean.snapshot, weights: weights{mean.trunk, head.NewLinear(mean.members(), r.recipe.Hidden)}}
		for m := range mean.members() {
			member := mean.member(m)
			r.team.Forward(hidden, x, member.trunk.Pack(), member.trunk.Bias, true)
			regressSquare(square.member(m).heads, hidden, member.heads.Row(head.OutMean))
		}
		if err := r.read(ctx, s, square); err != nil {
			return err
		}
	}
	return nil
}

// regressSquare fits the layer to the square of hidden·direction in standard units.
func regressSquare(layer head.Linear, hidden kernel.View, direction []float32) {
	x := mat.NewDense(hidden.Rows, hidden.Cols+1, nil)
	for i := range hidden.Rows {
		x.SetRow(i, append(widen(hidden.Row(i)), 1))
	}
	var y, moment, fit mat.VecDense
	y.MulVec(x, mat.NewVecDense(hidden.Cols+1, append(widen(direction), 0)))
	centre, scale := stat.PopMeanStdDev(y.RawVector().Data, nil)
	if !(scale > 1e-6) {
		return
	}
	for i, v := range y.RawVector().Data {
		y.SetVec(i, (v-centre)*(v-centre)/(scale*scale))
	}
	var gram mat.SymDense
	gram.SymOuterK(1, x.T())
	ridge := 1e-3 * (mat.Trace(&gram) - float64(hidden.Rows)) / float64(hidden.Cols)
	for j := range hidden.Cols {
		gram.SetSym(j, j, gram.At(j, j)+ridge)
	}
	moment.MulVec(x.T(), &y)
	if fit.SolveVec(&gram, &moment) != nil {
		return
	}
	for j := range layer.Weight {
		layer.Weight[j] = float32(fit.AtVec(j))
	}
	layer.Bias[0] = float32(fit.AtVec(hidden.Cols))
}

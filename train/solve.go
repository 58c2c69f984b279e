package train

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/optimize"

	"pluralrm/internal/head"
	"pluralrm/internal/kernel"
	"pluralrm/internal/stats"
)

// The path of a solved ensemble: each penalty is a third of the one before, and
// starts from its solution.
const (
	mostPenalties   = 12
	stepsPerPenalty = 25
)

// solve fits an ensemble without a ReLU to its optimum under a ridge penalty, for
// penalties that fall until the held-out loss rises. Each counts as an epoch.
//
// Votes and classes say little an example, so the best linear head is a heavily
// penalised one. Stochastic steps do not find it: their noise is as large as
// the weights, and held-out loss stops them before it has averaged out.
//
// The stage changes only when the path is done, so a resumed run repeats it.
func (t trainer) solve(ctx context.Context, s *stage) error {
	if s.Epoch > 0 {
		return nil
	}
	work, r := *s, newRidge(t.feed, s, 40*t.epochLength)
	work.best, work.BestLoss, work.BestEpoch = slices.Clone(s.best), slices.Clone(s.BestLoss), slices.Clone(s.BestEpoch)
	p, last := r.start, min(mostPenalties, t.recipe.Epochs)
	for penalty := float64(s.train.set.Dim()) / 10; work.Epoch < min(last, work.LastGain+2); penalty /= 3 {
		began := time.Now()
		var err error
		if p, work.LossSum, err = r.minimise(ctx, p, penalty); err != nil {
			return err
		}
		out, err := t.feed.outputs(ctx, r.weights(p, 1), s.held.side)
		if err != nil {
			return err
		}
		gain, terms := bestGain(t.feed.team, &s.held, out, r.width)
		work.keep(kept{weights: r.weights(p, gain)}, work.record(work.Epoch+1, terms))
		work.Batch, work.Elapsed = 1, time.Since(began)
		progress := t.progress(&work, 1)
		work.Epoch++
		progress.Epochs, progress.Rows = min(last, work.LastGain+2), r.passes*len(r.items)
		progress.HeldOutLoss = heldOutLoss(terms)
		work.History = append(work.History, progress)
		t.tell(progress)
	}
	*s = work
	return nil
}

// bestGain returns the factor on the first width outputs that does best on the
// held-out examples, and the terms there. A penalty shrinks the outputs, which
// calibration undoes, so only their direction should choose it.
func bestGain(team *kernel.Team, held *examples, out [][]float64, width int) (best float64, terms []float64) {
	previous := 1.0
	for _, gain := range []float64{1, 1.25, 1.6, 2, 2.5, 3.2, 4, 6, 9} {
		for _, row := range out {
			floats.Scale(gain/previous, row[:width])
		}
		tried := held.loss(team, out)
		if terms != nil && !(tried[0] < terms[0]) {
			break
		}
		best, previous, terms = gain, gain, tried
	}
	return best, terms
}

// A ridge is the penalised loss of all fold models' linear outputs. Its parameters
// are those of a layer with width rows for each fold model: weights, then biases.
type ridge struct {
	from          examples
	like          weights // the ensemble's shape, and the biases of the outputs that are not solved for
	width, passes int
	start         []float64
	items         []int
	row           []int // each item's place in items
	fill          filler
	x, out, grad  kernel.View
}

// newRidge takes at most so many of the stage's examples.
func newRidge(f feed, s *stage, most int) *ridge {
	layout, foldModels := s.train.Layout(), s.start.foldModels()
	r := &ridge{from: s.train, like: s.start, width: layout.Convex, fill: filler{feed: f, set: s.train.set}, row: make([]int, s.train.set.Len())}
	r.from.list = stats.Spaced(r.from.list, most)
	used := make([]bool, len(r.row))
	for _, example := range r.from.list {
		for row := range layout.Rows {
			used[r.from.Item(example, row)] = true
		}
	}
	r.items = marked(used)
	for j, i := range r.items {
		r.row[i] = j
	}
	r.start = make([]float64, foldModels*r.width*(s.start.trunk.In+1))
	r.x, r.out, r.grad = kernel.NewView(384, s.start.trunk.In), kernel.NewView(len(r.items), foldModels*r.width), kernel.NewView(len(r.items), foldModels*r.width)
	return r
}

func (r *ridge) layer(p []float64, gain float64) head.Linear {
	l := head.NewLinear(r.out.Cols, r.x.Cols)
	for k := range l.Weight {
		l.Weight[k] = float32(gain * p[k])
	}
	for k := range l.Bias {
		l.Bias[k] = float32(gain * p[len(l.Weight)+k])
	}
	return l
}

// weights returns the fold models that give the outputs of p times gain: each
// output z is relu(z) - relu(-z).
func (r *ridge) weights(p []float64, gain float64) weights {
	w := newWeights(r.x.Cols, r.like.foldModels(), r.like.heads.In, r.from.Layout().Outputs())
	copy(w.heads.Bias, r.like.heads.Bias)
	for side, sign := range []float64{1, -1} {
		l := r.layer(p, sign*gain)
		for o := range l.Out {
			foldModel, k := w.foldModel(o/r.width), o%r.width
			copy(foldModel.trunk.Row(2*k+side), l.Row(o))
			foldModel.trunk.Bias[2*k+side], foldModel.heads.Row(k)[2*k+side], foldModel.heads.Bias[k] = l.Bias[o], float32(sign), 0
		}
	}
	return w
}

// minimise returns the parameters near the optimum, and a fold model's mean loss there.
func (r *ridge) minimise(ctx context.Context, start []float64, penalty float64) (p []float64, loss float64, err error) {
	var at []float64
	var value float64
	gradient, penalised := make([]float64, len(start)), r.out.Cols*r.x.Cols
	evaluate := func(p []float64) {
		if slices.Equal(at, p) || err != nil {
			return
		}
		at, r.passes = append(at[:0], p...), r.passes+1
		value, err = r.loss(ctx, p, gradient)
		value += penalty * floats.Dot(p[:penalised], p[:penalised]) / 2
		floats.AddScaled(gradient[:penalised], penalty, p[:penalised])
	}
	r.passes = 0
	// A line search that can gain no more ends in an error, with the best point found.
	result, _ := optimize.Minimize(optimize.Problem{
		Func:   func(p []float64) float64 { evaluate(p); return value },
		Grad:   func(grad, p []float64) { evaluate(p); copy(grad, gradient) },
		Status: func() (optimize.Status, error) { return optimize.NotTerminated, err },
	}, start, &optimize.Settings{MajorIterations: stepsPerPenalty, Converger: &optimize.FunctionConverge{Absolute: 2e-5, Iterations: 2}}, &optimize.LBFGS{Store: 8})
	if err != nil || result == nil || math.IsInf(result.F, 0) || math.IsNaN(result.F) || floats.HasNaN(result.X) {
		return start, 0, err
	}
	p = result.X
	return p, (result.F - penalty*floats.Dot(p[:penalised], p[:penalised])/2) / float64(r.like.foldModels()), nil
}

// loss returns the sum of the fold models' mean losses, and sets its gradient.
func (r *ridge) loss(ctx context.Context, p, gradient []float64) (float64, error) {
	l, team := r.layer(p, 1), r.fill.team
	packed := l.Pack()
	if err := r.eachBlock(ctx, func(x kernel.View, lo, hi int) { team.Forward(r.out.Band(lo, hi), x, packed, l.Bias, false) }); err != nil {
		return 0, err
	}
	losses := make([]float64, r.like.foldModels())
	team.Run(len(losses), func(foldModel int) { losses[foldModel] = r.foldModelLoss(foldModel) })
	clear(gradient)
	err := r.eachBlock(ctx, func(x kernel.View, lo, hi int) {
		team.WeightGradient(packed, r.grad.Band(lo, hi), x)
		packed.Get(l.Weight)
		kernel.ColumnSums(l.Bias, r.grad.Band(lo, hi))
		for k, g := range l.Weight {
			gradient[k] += float64(g)
		}
		floats.Add(gradient[len(l.Weight):], widen(l.Bias))
	})
	return floats.Sum(losses), err
}

// eachBlock calls f with the standardised embeddings of items[lo:hi].
func (r *ridge) eachBlock(ctx context.Context, f func(x kernel.View, lo, hi int)) error {
	for lo := 0; lo < len(r.items); lo += r.x.Rows {
		hi := min(len(r.items), lo+r.x.Rows)
		if err := errors.Join(ctx.Err(), r.fill.fill(r.x, r.items[lo:hi])); err != nil {
			return err
		}
		f(r.x.Top(hi-lo), lo, hi)
	}
	return nil
}

// foldModelLoss returns the first term over the examples that a fold model learns
// from, and sets the fold model's columns of grad.
func (r *ridge) foldModelLoss(foldModel int) float64 {
	layout, first := r.from.Layout(), foldModel*r.width
	list := slices.DeleteFunc(slices.Clone(r.from.list), func(example int) bool { return !r.from.trains(foldModel, example, layout.Rows) })
	ratings := 0.0
	for _, example := range list {
		ratings += r.from.Weight(example)
	}
	for j := range r.items {
		clear(r.grad.Row(j)[first:][:r.width])
	}
	per := head.Per{Rating: 1 / ratings, Example: 1 / float64(len(list))}
	out, grad, terms := make([]float64, layout.Rows*layout.Outputs()), make([]float64, layout.Rows*layout.Outputs()), make([]float64, layout.Terms())
	for _, example := range list {
		for row := range layout.Rows {
			for k, v := range r.out.Row(r.row[r.from.Item(example, row)])[first:][:r.width] {
				out[row*layout.Outputs()+k] = float64(v)
			}
		}
		r.from.Loss(example, out, grad, terms, per)
		for row := range layout.Rows {
			sums := r.grad.Row(r.row[r.from.Item(example, row)])[first:][:r.width]
			for k := range sums {
				sums[k] += float32(grad[row*layout.Outputs()+k])
			}
		}
	}
	return terms[0]
}

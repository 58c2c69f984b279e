package train

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"pluralrm/internal/base/fault"
	"pluralrm/internal/base/stats"
	"pluralrm/internal/head/graph"
	"pluralrm/model"
)

// A stage trains one network of members on one likelihood. All members share
// each batch, and a member's loss skips the examples that it holds out.
type stage struct {
	name        string
	tower       int
	number      uint64
	train, held examples
	start       weights

	position
	optimiser *optimiser
	averaged  network
	// best holds, for each term of the loss, the weights that did best on it.
	best []weights
}

// The names of stages, as model.Epoch gives them.
const (
	stagePooled = "pooled"
	stageGroups = "groups"
)

// position is a stage's progress. Order, dropout and averaging are functions of
// the seed and of these counts, so that resuming needs nothing more.
type position struct {
	Epoch, Batch, Step int // those done; Batch counts within the epoch
	LossSum            float64
	Elapsed            time.Duration
	BestLoss           []float64
	BestEpoch          []int
	LastGain           int
	History            []Progress
}

// lastEpoch is where the stage ends unless a term improves.
func (r *run) lastEpoch(s *stage) int {
	if r.stopsEarly() {
		return min(r.recipe.Epochs, s.LastGain+patience(s.LastGain))
	}
	return r.recipe.Epochs
}

// loop trains a stage from wherever it stands to its end.
func (r *run) loop(ctx context.Context, s *stage) error {
	b := newBatch(r, &s.train, r.recipe.Towers[s.tower].Dropout)
	g, err := graph.New(graph.Config{
		Team: r.team, Trunk: s.optimiser.trained.trunk, Heads: s.optimiser.trained.heads,
		Linear: r.isLinear(s), Rows: b.capacity, Loss: b.loss, SpendTrunkGradient: s.optimiser.updateTrunk,
	})
	if err != nil {
		return err
	}

	for s.Epoch < r.lastEpoch(s) {
		batches := slices.Collect(slices.Chunk(r.shuffled(s)[:r.perEpoch(s)], r.recipe.BatchSize))
		for s.Batch < len(batches) {
			if err := r.saveIfDue(ctx); err != nil {
				return err
			}
			began := time.Now()
			rows, err := b.gather(g.Input(), batches[s.Batch], stats.Hash(r.recipe.Seed, s.number, uint64(s.Step)))
			if err != nil {
				return err
			}
			s.optimiser.Step = s.Step + 1
			loss, err := g.Run(rows)
			if err != nil {
				return err
			}
			if math.IsNaN(loss) || math.IsInf(loss, 0) {
				return r.diverged(s)
			}
			s.optimiser.update(g)
			s.Step, s.Batch, s.LossSum = s.Step+1, s.Batch+1, s.LossSum+loss/float64(r.recipe.Members)
			if rate := averaging(s.Step); rate > 0 && !r.plain {
				s.averaged.blend(s.optimiser.trained, rate)
			}
			s.Elapsed += time.Since(began)
			if s.Batch < len(batches) {
				r.report(r.progress(s, len(batches)))
			}
		}
		if err := r.endEpoch(ctx, s, len(batches)); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) isLinear(s *stage) bool {
	return r.recipe.Towers[s.tower].Linear && s.name == stagePooled && r.recipe.Hidden >= 2*s.train.Layout().Outputs()
}

func (r *run) perEpoch(s *stage) int { return min(r.epochLength, len(s.train.list)) }

// shuffled deals all examples and then drops those that do not train, so that
// leaving one out does not deal the others anew.
func (r *run) shuffled(s *stage) []int {
	trains := make([]bool, s.train.Len())
	for _, example := range s.train.list {
		trains[example] = true
	}
	random := rand.New(rand.NewPCG(stats.Hash(r.recipe.Seed, s.number), uint64(s.Epoch)))
	return slices.DeleteFunc(random.Perm(len(trains)), func(example int) bool { return !trains[example] })
}

// endEpoch measures the weights on the held-out examples and keeps them for
// each term that they are the best yet on. Without early stopping the last stand.
func (r *run) endEpoch(ctx context.Context, s *stage, batches int) error {
	p, last := r.progress(s, batches), s.Epoch+1 == r.recipe.Epochs
	if measured := r.recipe.Holdout != holdNone; measured || last {
		current := s.averaged
		if r.plain || s.Step < averageEvery {
			current = s.optimiser.trained
		}
		w := current.unpack()
		if r.isLinear(s) {
			w = w.rectified()
		}
		if !w.finite() {
			return r.diverged(s)
		}
		var terms []float64
		if measured {
			out, err := r.outputs(context.WithoutCancel(ctx), w, &s.held)
			if err != nil {
				return err
			}
			terms = s.held.loss(out)
			total := 0.0
			for _, term := range terms {
				total += term
			}
			if !math.IsNaN(total) && !math.IsInf(total, 0) {
				p.HeldOutLoss = &total
			}
		}
		if !r.stopsEarly() {
			terms = nil
		}
		s.keep(w, s.Epoch+1, terms)
	}
	s.Epoch, s.Batch, s.LossSum, s.Elapsed = s.Epoch+1, 0, 0, 0
	p.Epochs = r.lastEpoch(s)
	s.History = append(s.History, p)
	r.report(p)
	return nil
}

// keep stores w for each term on which it is the best yet, or for all given none.
func (s *stage) keep(w weights, epoch int, terms []float64) {
	for t := range s.best {
		if terms != nil {
			if !(terms[t] < s.BestLoss[t]) {
				continue
			}
			if terms[t] < s.BestLoss[t]-leastGain {
				s.LastGain = epoch
			}
			s.BestLoss[t] = terms[t]
		}
		s.best[t], s.BestEpoch[t] = w, epoch
	}
}

func (r *run) progress(s *stage, batches int) Progress {
	return Progress{
		Epoch:  model.Epoch{Stage: s.name, Tower: s.tower + 1, Epoch: s.Epoch + 1, Loss: s.LossSum / float64(s.Batch)},
		Stages: r.stageCount - 1 - int(s.number), Epochs: r.lastEpoch(s), Done: float64(s.Batch) / float64(batches), Elapsed: s.Elapsed,
		Rows: min(r.perEpoch(s), s.Batch*r.recipe.BatchSize) * s.train.Layout().Rows,
	}
}

func (r *run) report(p Progress) {
	if r.opts.Progress != nil {
		r.opts.Progress(p)
	}
}

// ErrDiverged is wrapped in the error of a run whose loss stopped being finite.
var ErrDiverged = errDiverged{}

type errDiverged struct{}

func (errDiverged) Error() string { return "training diverged" }

func (r *run) diverged(s *stage) error {
	advice := "lower --lr or --weight-decay"
	if r.plain {
		advice = "lower --lr, or leave out --preset reference, which scales neither embeddings nor ratings"
	}
	return fault.Badf("%w in epoch %d at a learning rate of %g, and nothing was saved: %s", ErrDiverged, s.Epoch+1, r.recipe.LearningRate, advice)
}

// runTowers trains each tower on the examples, from the weights that start
// gives it, and reads its outputs.
func (r *run) runTowers(ctx context.Context, name string, train, held examples, start func(tower int) weights) (towers, error) {
	all := towers{first: len(r.readouts), count: len(r.recipe.Towers), width: train.Layout().Outputs()}
	for tower := range all.count {
		s := &stage{name: name, tower: tower, train: train, held: held, start: start(tower)}
		if err := r.runStage(ctx, s); err != nil {
			return all, err
		}
		if s.number == 0 {
			r.reconsider(s)
		}
		readouts := make([]readout, all.width)
		for k := range readouts {
			readouts[k] = s.readout(k)
		}
		if err := r.read(ctx, s, readouts...); err != nil {
			return all, err
		}
	}
	return all, nil
}

// runStage readies a stage, afresh or from the saved state, and trains it.
func (r *run) runStage(ctx context.Context, s *stage) error {
	s.number = uint64(len(r.stages))
	r.stages = append(r.stages, s)
	terms := s.train.Layout().Terms()
	s.optimiser = newOptimiser(r.team, s.start, r.recipe.LearningRate, r.recipe.Towers[s.tower].WeightDecay)
	s.averaged, s.best = s.start.pack(), slices.Repeat([]weights{s.start}, terms)
	s.BestLoss, s.BestEpoch = slices.Repeat([]float64{math.MaxFloat64}, terms), make([]int, terms)
	resumed, err := r.restore(s)
	if err != nil {
		return err
	}
	if r.recipe.Precision == "bf16" {
		s.optimiser.trained.trunk.Blocks[0].UseBF16()
	}
	if !resumed && r.opts.InitFrom != nil && s.name == stagePooled && r.stopsEarly() {
		// The weights to start from may be the best there are.
		out, err := r.outputs(ctx, s.start, &s.held)
		if err != nil {
			return err
		}
		s.keep(s.start, 0, s.held.loss(out))
	}
	for _, p := range s.History {
		r.report(p)
	}
	return r.loop(ctx, s)
}

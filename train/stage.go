package train

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"gonum.org/v1/gonum/floats"

	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// A stage trains one network of fold models on one objective. All fold models share
// each batch, and a fold model's loss skips the examples that it holds out.
type stage struct {
	name, scope string
	ensemble    int
	strength    model.Ensemble
	train, held examples
	start       weights
	// number counts the head's stages before this one, and length the examples of an epoch.
	number, length int

	position
	optimiser *optimiser
	// best holds, for each term of the loss, the weights that did best on it.
	best []kept
	// failure is an error from the stage's head start, which waits for its turn.
	failure error
}

// kept are some weights, with their outputs on the held-out items if those are at hand.
type kept struct {
	weights
	outputs [][]float64
}

// The names of stages, as model.Epoch gives them.
const (
	stagePooled = "pooled"
	stageGroups = "groups"
	stagePeople = "people"
)

// position is a stage's progress. Order, dropout and averaging are functions of
// the seed and of these counts, so that resuming needs nothing more.
type position struct {
	Epoch, Batch, Step int // those done; Batch counts within the epoch
	LossSum            float64
	Elapsed            time.Duration
	earlyStopping
	History []Progress
}

// A trainer trains stages.
type trainer struct {
	feed        feed
	recipe      model.Recipe
	preset      preset
	epochLength int
	// scope starts the names of its stages in the journal. After, if not nil, is closed when they may enter it.
	journal *journal
	scope   string
	after   <-chan struct{}
	// report, if set, hears of every step. Stages counts those that are sure to run.
	report func(Progress)
	stages int
}

// newStage returns one that starts from random weights.
func (t trainer) newStage(name string, ensemble, number int, strength model.Ensemble, train, held examples) *stage {
	s := &stage{name: name, scope: t.scope, ensemble: ensemble, number: number, strength: strength, train: train, held: held, length: min(t.epochLength, len(train.list))}
	s.start = newWeights(train.set.Dim(), t.recipe.FoldModels, t.recipe.Hidden, train.Layout().Outputs())
	s.start.randomise(stats.Hash(t.recipe.Seed, uint64(number)), t.preset.trunkGain)
	rule := stoppingRule{
		epochs: t.recipe.Epochs, steps: (s.length + t.recipe.BatchSize - 1) / t.recipe.BatchSize,
		early: t.preset.refined && t.recipe.Holdout != holdNone, attributes: max(1, train.Layout().Attributes),
	}
	s.earlyStopping = newEarlyStopping(rule, train.Layout().Terms())
	return s
}

// run trains the first of some stages, from wherever its head start or the
// journal left it, and returns its outputs. Meanwhile the next has its head start.
func (t trainer) run(ctx context.Context, stages []*stage) (ensemble, error) {
	s := stages[0]
	if err := cmp.Or(t.awaitTurn(ctx), s.failure); err != nil {
		return ensemble{}, err
	}
	if err := t.ready(ctx, s); err != nil {
		return ensemble{}, err
	}
	resumed, err := t.journal.begin(s)
	if err != nil {
		return ensemble{}, err
	}
	if !resumed && len(stages) > 1 && t.feed.team.Threads() > 1 {
		defer t.headStart(ctx, stages[1])()
	}
	for _, p := range s.History {
		t.tell(p)
	}
	train := t.loop
	if s.strength.Solved && s.name == stagePooled {
		train = t.solve
	}
	if err := train(ctx, s); err != nil {
		return ensemble{}, err
	}
	return t.readOut(ctx, s)
}

// ready gives a stage its optimiser, unless it has one.
func (t trainer) ready(ctx context.Context, s *stage) error {
	if s.optimiser != nil {
		return nil
	}
	s.optimiser = newOptimiser(s.start, t.recipe.LearningRate, s.strength.WeightDecay)
	s.best = slices.Repeat([]kept{{weights: s.start}}, len(s.BestLoss))
	if t.recipe.InitFrom == "" || s.name != stagePooled || !s.rule.early {
		return nil
	}
	// The weights to start from may be the best there are.
	out, err := t.feed.outputs(context.WithoutCancel(ctx), s.start, s.held.side)
	if err == nil {
		s.keep(kept{s.start, out}, s.record(0, s.held.loss(t.feed.team, out)))
	}
	return err
}

// headStart trains a stage beside the one before it, unknown to the journal and the report,
// until stop is called. A step is too short to divide well, and two stages share nothing.
func (t trainer) headStart(ctx context.Context, s *stage) (stop func()) {
	t.feed, t.journal, t.report = t.feed.apart(), &journal{}, nil
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		err := t.ready(ctx, s)
		if err == nil {
			err = t.loop(ctx, s)
		}
		if !errors.Is(err, ctx.Err()) {
			s.failure = err
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}

// awaitTurn returns when the attributes before this one are done.
func (t trainer) awaitTurn(ctx context.Context) error {
	if t.after == nil {
		return nil
	}
	select {
	case <-t.after:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// keep makes some weights the best for the listed terms.
func (s *stage) keep(w kept, terms []int) {
	for _, t := range terms {
		s.best[t] = w
	}
}

// readOut takes each output of a finished stage from the weights that did best on its term.
func (t trainer) readOut(ctx context.Context, s *stage) (trained ensemble, err error) {
	byEpoch := map[int][][]float64{}
	for row, term := range s.train.Layout().Term {
		epoch, best := s.BestEpoch[term], &s.best[term]
		if byEpoch[epoch] == nil && t.preset.refined {
			if byEpoch[epoch] = best.outputs; best.outputs == nil {
				if byEpoch[epoch], err = t.feed.outputs(ctx, best.weights, s.held.side); err != nil {
					return trained, err
				}
			}
		}
		trained.readouts, best.outputs = append(trained.readouts, readout{snapshot{s.number, epoch}, best.weights, row, byEpoch[epoch]}), nil
	}
	trained.curve = seq.Map(s.History, func(p Progress) model.Epoch {
		p.Kept = slices.Contains(s.BestEpoch, p.Epoch.Epoch)
		return p.Epoch
	})
	return trained, nil
}

// progress describes the epoch under way, which has so many batches.
func (t trainer) progress(s *stage, batches int) Progress {
	return Progress{
		Epoch:  model.Epoch{Stage: s.name, Ensemble: s.ensemble + 1, Epoch: s.Epoch + 1, Loss: s.LossSum / float64(s.Batch)},
		Stages: max(0, t.stages-1-s.number), Epochs: s.lastEpoch(s.Epoch), Done: float64(s.Batch) / float64(batches), Elapsed: s.Elapsed,
		Rows: min(s.length, s.Batch*t.recipe.BatchSize) * s.train.Layout().Rows,
	}
}

func (t trainer) tell(p Progress) {
	if t.report != nil {
		t.report(p)
	}
}

// heldOutLoss returns the sum of the terms, or nil if there are none or it is not finite.
func heldOutLoss(terms []float64) *float64 {
	if total := floats.Sum(terms); terms != nil && finite(total) {
		return &total
	}
	return nil
}

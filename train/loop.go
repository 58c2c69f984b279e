package train

import (
	"context"
	"maps"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"

	"pluralrm/internal/head"
	"pluralrm/internal/head/graph"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// A stage trains one network of members on one objective. All members share
// each batch, and a member's loss skips the examples that it holds out.
type stage struct {
	name, scope string
	tower       int
	strength    model.Tower
	train, held examples
	start       weights
	// number counts the stages before this one, and length the examples of an epoch.
	number, length int
	// joint is the objective if it trains several attributes together, and else nil.
	joint *head.Joint

	position
	optimiser *optimiser
	// best holds, for each term of the loss, the weights that did best on it.
	best []weights
	// seen spares passes: it has the held-out outputs of some epochs among the best.
	seen map[int][][]float64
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
	BestLoss           []float64
	BestEpoch          []int
	LastGain           int
	// Calm counts the epochs since the held-out terms, now at LastLoss, last fell.
	Calm     int
	LastLoss []float64
	History  []Progress
}

// lastEpoch is where the stage ends unless a term improves.
func (t trainer) lastEpoch(s *stage) int {
	if !t.stopsEarly() {
		return t.recipe.Epochs
	}
	lastFall, steps := s.Epoch-s.Calm, (s.length+t.recipe.BatchSize-1)/t.recipe.BatchSize
	return min(t.recipe.Epochs, s.LastGain+patience(s.LastGain), lastFall+calmEpochs(lastFall, steps))
}

// stageCount is the number of stages that are sure to run.
func (p plan) stageCount() int { return len(p.recipe.Towers) * (1 + min(1, len(p.groups.Names))) }

// run readies a stage, afresh or from the journal, and trains it.
func (t trainer) run(ctx context.Context, s *stage) error {
	if err := t.awaitTurn(ctx); err != nil {
		return err
	}
	terms := s.train.Layout().Terms()
	s.length = min(t.epochLength, len(s.train.list))
	s.optimiser = newOptimiser(t.feed.team, s.start, t.recipe.LearningRate, s.strength.WeightDecay)
	s.best, s.seen = slices.Repeat([]weights{s.start}, terms), map[int][][]float64{}
	s.BestLoss, s.BestEpoch = slices.Repeat([]float64{math.MaxFloat64}, terms), make([]int, terms)
	resumed, err := t.journal.begin(s)
	if err != nil {
		return err
	}
	if t.recipe.Precision == "bf16" {
		s.optimiser.trained.trunk.Blocks[0].UseBF16()
	}
	if !resumed && t.opts.InitFrom != nil && s.name == stagePooled && t.stopsEarly() {
		// The weights to start from may be the best there are.
		out, err := t.feed.outputs(ctx, s.start, s.held.side)
		if err != nil {
			return err
		}
		s.keep(s.start, 0, s.held.loss(t.feed.team, out))
	}
	for _, p := range s.History {
		t.report(p)
	}
	if s.strength.Solved && s.name == stagePooled {
		return t.solve(ctx, s)
	}
	return t.loop(ctx, s)
}

// loop trains a stage from wherever it stands to its end.
func (t trainer) loop(ctx context.Context, s *stage) error {
	b := newBatch(t.feed, &s.train, t.recipe.BatchSize, t.recipe.Members, s.strength.Dropout)
	g, err := graph.New(graph.Config{
		Team: t.feed.team, Trunk: s.optimiser.trained.trunk, Heads: s.optimiser.trained.heads,
		Linear: t.isLinear(s), Rows: b.capacity, Loss: b.loss, SpendTrunkGradient: s.optimiser.updateTrunk,
	})
	if err != nil {
		return err
	}

	for s.Epoch < t.lastEpoch(s) {
		batches := slices.Collect(slices.Chunk(t.shuffled(s)[:s.length], t.recipe.BatchSize))
		for s.Batch < len(batches) {
			if err := t.journal.saveIfDue(ctx); err != nil {
				return err
			}
			began := time.Now()
			rows, err := b.gather(g.Input(), batches[s.Batch], stats.Hash(t.recipe.Seed, uint64(s.number), uint64(s.Step)))
			if err != nil {
				return err
			}
			s.optimiser.Step, s.optimiser.averaging = s.Step+1, t.preset.averaging(s.Step+1)
			loss, err := g.Run(rows)
			if err != nil {
				return err
			}
			if math.IsNaN(loss) || math.IsInf(loss, 0) {
				return t.diverged(s)
			}
			if s.joint != nil {
				reserveGradient(s.joint, g.Heads)
			}
			s.optimiser.update(g)
			s.Step, s.Batch, s.LossSum = s.Step+1, s.Batch+1, s.LossSum+loss/float64(t.recipe.Members)
			s.Elapsed += time.Since(began)
			if s.Batch < len(batches) {
				t.report(t.progress(s, len(batches)))
			}
		}
		if err := t.endEpoch(ctx, s, len(batches)); err != nil {
			return err
		}
	}
	return nil
}

func (t trainer) isLinear(s *stage) bool {
	return s.strength.Linear && s.name == stagePooled && t.recipe.Hidden >= 2*s.train.Layout().Outputs()
}

// shuffled deals all examples and then drops those that do not train, so that
// leaving one out does not deal the others anew.
func (t trainer) shuffled(s *stage) []int {
	trains := make([]bool, s.train.Len())
	for _, example := range s.train.list {
		trains[example] = true
	}
	random := rand.New(rand.NewPCG(stats.Hash(t.recipe.Seed, uint64(s.number)), uint64(s.Epoch)))
	return slices.DeleteFunc(random.Perm(len(trains)), func(example int) bool { return !trains[example] })
}

// endEpoch measures the weights on the held-out examples and keeps them for
// each term that they are the best yet on. Without early stopping the last stand.
func (t trainer) endEpoch(ctx context.Context, s *stage, batches int) error {
	p, last := t.progress(s, batches), s.Epoch+1 == t.recipe.Epochs
	if measured := t.recipe.Holdout != holdNone; measured || last {
		current := s.optimiser.averaged
		if t.preset.averaging(averageEvery) == 0 || s.Step < averageEvery {
			current = s.optimiser.trained
		}
		w := current.unpack()
		if t.isLinear(s) {
			w = w.rectified()
		}
		if !w.finite() {
			return t.diverged(s)
		}
		var terms []float64
		if measured {
			out, err := t.feed.outputs(context.WithoutCancel(ctx), w, s.held.side)
			if err != nil {
				return err
			}
			terms, s.seen[s.Epoch+1] = s.held.loss(t.feed.team, out), out
			if total := floats.Sum(terms); !math.IsNaN(total) && !math.IsInf(total, 0) {
				p.HeldOutLoss = &total
			}
		}
		if !t.stopsEarly() {
			terms = nil
		}
		// A signal that no linear model sees shows only after a long plateau, so the
		// last tower keeps all its patience while it is no better than a constant.
		s.follow(terms, func() bool {
			return terms != nil && s.name == stagePooled && s.tower > 0 && floats.Sum(terms) > s.held.constantLoss(t.feed.team, s.seen[s.Epoch+1])-leastSignal
		})
		// Each epoch that some term keeps widens the merged head, so attributes choose among few.
		if s.joint == nil || terms == nil || last || isRound(s.Epoch+1) {
			s.keep(w, s.Epoch+1, terms)
		}
		maps.DeleteFunc(s.seen, func(epoch int, _ [][]float64) bool { return s.joint != nil || !slices.Contains(s.BestEpoch, epoch) })
	}
	s.Epoch, s.Batch, s.LossSum, s.Elapsed = s.Epoch+1, 0, 0, 0
	p.Epochs = t.lastEpoch(s)
	s.History = append(s.History, p)
	t.report(p)
	return nil
}

// isRound reports whether n is 1 to 8, 10, 12, 14, 16, 20, 24 and so on.
func isRound(n int) bool { return n>>bits.TrailingZeros(uint(n)) <= 7 }

// follow counts an epoch as calm unless terms fell in it, to a new low or not.
// For attributes it goes by their average.
func (s *stage) follow(terms []float64, searching func() bool) {
	var fall, drift float64
	for t, before := range s.LastLoss[:min(len(terms), len(s.LastLoss))] {
		if s.joint == nil || terms[t] < s.BestLoss[t] {
			fall += max(0, before-terms[t])
		} else { // of so many terms past their best, some always fall by chance
			drift += before - terms[t]
		}
	}
	if s.joint != nil {
		fall = (fall + max(0, drift)) / float64(len(s.joint.Parts))
	}
	if s.Calm++; s.LastLoss == nil || !(fall <= leastFall(s.Epoch+1)) || searching() {
		s.Calm = 0
	}
	s.LastLoss = terms
	if total := floats.Sum(terms); math.IsNaN(total) || math.IsInf(total, 0) {
		s.LastLoss = nil // a state file holds only finite numbers
	}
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

func (t trainer) progress(s *stage, batches int) Progress {
	return Progress{
		Epoch:  model.Epoch{Stage: s.name, Tower: s.tower + 1, Epoch: s.Epoch + 1, Loss: s.LossSum / float64(s.Batch)},
		Stages: max(0, t.stageCount()-1-s.number), Epochs: t.lastEpoch(s), Done: float64(s.Batch) / float64(batches), Elapsed: s.Elapsed,
		Rows: min(s.length, s.Batch*t.recipe.BatchSize) * s.train.Layout().Rows,
	}
}

func (t trainer) report(p Progress) {
	if t.opts.Progress != nil {
		t.opts.Progress(p)
	}
}

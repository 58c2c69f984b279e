package train

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"

	"pluralrm/internal/head"
	"pluralrm/internal/head/graph"
	"pluralrm/internal/kernel"
	"pluralrm/internal/stats"
)

// loop trains a stage from wherever it stands to its end.
func (t trainer) loop(ctx context.Context, s *stage) error {
	if t.recipe.Precision == "bf16" {
		s.optimiser.trained.trunk.Blocks[0].UseBF16()
	}
	b := newBatch(t.feed, &s.train, t.recipe.BatchSize, t.recipe.FoldModels, s.strength.Dropout)
	g, err := graph.New(graph.Config{
		Team: t.feed.team, Trunk: s.optimiser.trained.trunk, Heads: s.optimiser.trained.heads,
		Linear: t.isLinear(s), Rows: b.capacity, Loss: b.loss,
		SpendTrunkGradient: func(dy, x kernel.View) { s.optimiser.updateTrunk(t.feed.team, dy, x) },
	})
	if err != nil {
		return err
	}

	for s.Epoch < s.lastEpoch(s.Epoch) {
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
			if !finite(loss) {
				return diverged(t.recipe, s.Epoch+1)
			}
			if joint, several := s.train.Objective.(*head.Joint); several {
				reserveGradient(joint, g.Heads)
			}
			s.optimiser.update(g)
			s.Step, s.Batch, s.LossSum = s.Step+1, s.Batch+1, s.LossSum+loss/float64(t.recipe.FoldModels)
			s.Elapsed += time.Since(began)
			if s.Batch < len(batches) {
				t.tell(t.progress(s, len(batches)))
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

// shuffled permutes all examples and then drops those that do not train, so that
// leaving one out does not permute the others anew.
func (t trainer) shuffled(s *stage) []int {
	trains := make([]bool, s.train.Len())
	for _, example := range s.train.list {
		trains[example] = true
	}
	random := rand.New(rand.NewPCG(stats.Hash(t.recipe.Seed, uint64(s.number)), uint64(s.Epoch)))
	return slices.DeleteFunc(random.Perm(len(trains)), func(example int) bool { return !trains[example] })
}

// reserveGradient keeps the means' units reserved: a weight of zero that has no gradient stays zero.
func reserveGradient(joint *head.Joint, gradient graph.Layer) {
	plain := head.NewLinear(gradient.Blocks[0].Shape())
	for _, block := range gradient.Blocks {
		block.Get(plain.Weight)
		joint.Reserve(plain)
		block.Set(plain.Weight)
	}
}

// endEpoch measures the weights on the held-out examples, and keeps them where early stopping says.
func (t trainer) endEpoch(ctx context.Context, s *stage, batches int) (err error) {
	p, epoch := t.progress(s, batches), s.Epoch+1
	if measured := t.recipe.Holdout != holdNone; measured || epoch == t.recipe.Epochs {
		now := kept{weights: t.currentWeights(s)}
		if !now.finite() {
			return diverged(t.recipe, epoch)
		}
		var terms []float64
		if measured {
			if now.outputs, err = t.feed.outputs(context.WithoutCancel(ctx), now.weights, s.held.side); err != nil {
				return err
			}
			terms = s.held.loss(t.feed.team, now.outputs)
		}
		s.keep(now, s.observe(epoch, terms, func() bool { return t.searching(s, now, terms) }))
		p.HeldOutLoss = heldOutLoss(terms)
	}
	s.Epoch, s.Batch, s.LossSum, s.Elapsed = epoch, 0, 0, 0
	p.Epochs = s.lastEpoch(epoch)
	s.History = append(s.History, p)
	t.tell(p)
	return nil
}

// currentWeights returns the running average, or the trained weights where there is none.
func (t trainer) currentWeights(s *stage) weights {
	current := s.optimiser.averaged
	if t.preset.averaging(averageEvery) == 0 || s.Step < averageEvery {
		current = s.optimiser.trained
	}
	if t.isLinear(s) {
		return current.unpack().rectified()
	}
	return current.unpack()
}

// searching reports whether the last pooled ensemble is still no better than a constant. A signal
// that no linear model sees shows only after a long plateau, so it then keeps all its patience.
func (t trainer) searching(s *stage, now kept, terms []float64) bool {
	const leastSignal = 0.005
	return s.name == stagePooled && s.ensemble > 0 && floats.Sum(terms) > s.held.constantLoss(t.feed.team, now.outputs)-leastSignal
}

package train

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"pluralrm/data"
	"pluralrm/internal/fault"
	"pluralrm/internal/head"
	"pluralrm/internal/kernel"
	"pluralrm/internal/stats"
)

// inputs is what is measured of the embeddings before any training.
type inputs struct {
	// training and validation mark the items that may be used. The latter has no set unless one was given.
	training, validation side
	// outliers marks the items that are left out for their embeddings.
	outliers []bool
	// hashes has that of each judged item's embedding.
	hashes []uint32
	// seen is what the finished head remembers of its training items.
	seen head.Seen
	// repeated counts the validation items that are left out as training items.
	repeated int
	// ordinary lists the judged items that pass the gate, whether or not the others are left out.
	ordinary []int
	// standard standardises the embeddings for training, and forScoring for the finished head.
	standard, forScoring head.Input
	// basis and bounds tell the embeddings that are out of distribution.
	basis  head.Linear
	bounds head.Bounds
	// guards has each fold's guard against junk, if the data has corrupted copies.
	guards []head.Linear
	// feed is how the networks read the embeddings: by blockWeights, if their recipe has blocks.
	feed         feed
	blockWeights map[string]float64
	// components finds the training embeddings' leading principal components, once for all attributes.
	components func() (head.Linear, error)
}

// prepare measures the embeddings and splits the items, which all attributes share.
func prepare(ctx context.Context, p plan, team *kernel.Team) (in inputs, s split, err error) {
	if in, err = measureInputs(ctx, p, team); err != nil {
		return in, s, err
	}
	if in, s, err = holdOut(ctx, p, in); err != nil {
		return in, s, err
	}
	var beside errgroup.Group
	measured := in
	beside.Go(func() (err error) {
		in.basis, in.bounds, err = fitDistribution(measured, s.byItem, p.recipe.SplitSeed)
		return err
	})
	beside.Go(func() (err error) {
		in.guards, err = fitGuards(ctx, p, measured, s)
		return err
	})
	if p.blocks != nil && !p.preset.raw {
		in.feed, in.blockWeights, err = weighBlocks(ctx, measured.feed, p.blocks, s.train, p.recipe.SplitSeed)
	}
	err = cmp.Or(beside.Wait(), err)
	f, from := in.feed.apart(), in.training // any attribute's task may be the first to ask
	in.components = sync.OnceValues(func() (head.Linear, error) {
		sample, err := newProbes(f, from.set, stats.Spaced(marked(from.usable), 1024))
		return sample.principalComponents(f.team, min(64, from.set.Dim())), err
	})
	return in, s, err
}

// measureInputs finds the embeddings' centre and scale, and their outliers.
func measureInputs(ctx context.Context, p plan, team *kernel.Team) (in inputs, err error) {
	judged := hasEvidence(p.set)
	g, err := newGate(team, p.set, marked(judged))
	if err != nil {
		return in, err
	}
	if in.standard, in.hashes, in.outliers, err = measureEmbeddings(ctx, g, p.set, judged); err != nil {
		return in, err
	}
	in.standard, in.forScoring = dropNearConstant(in.standard, p.votes())
	level(in.standard, in.forScoring, p.blocks)
	ordinary := without(judged, in.outliers)
	if !slices.Contains(ordinary, true) {
		return in, fault.Badf("the embeddings are too large for float32 arithmetic: scale them down")
	}
	in.feed, in.training, in.ordinary = feed{team, in.standard, in.standard.Inverse()}, side{set: p.set, usable: ordinary}, marked(ordinary)
	if p.preset.raw {
		in.feed, in.training.usable, in.outliers = feed{team: team}, judged, make([]bool, len(judged))
	}
	in.validation, err = screen(ctx, g, p.validation, p.preset.raw)
	return in, err
}

// standardised is the feed of every preset that is not raw, before any blocks are weighed. It has threads of its own.
func (in inputs) standardised() feed {
	return feed{in.feed.team, in.standard, in.standard.Inverse()}.apart()
}

// screen marks the judged items of a validation set, if there is one, that pass the gate or need not.
func screen(ctx context.Context, g gate, set *data.Set, keepAll bool) (side, error) {
	if set == nil {
		return side{}, nil
	}
	if keepAll {
		return side{set: set, usable: hasEvidence(set)}, nil
	}
	outliers, err := g.scan(ctx, set, func(int, int, []float32, []float32) {})
	return side{set: set, usable: without(hasEvidence(set), outliers)}, err
}

// without returns the marks less those of others.
func without(marks, others []bool) []bool {
	marks = slices.Clone(marks)
	for i, other := range others {
		marks[i] = marks[i] && !other
	}
	return marks
}

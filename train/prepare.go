package train

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"
	"sync"

	"pluralrm/data"
	"pluralrm/internal/fault"
	"pluralrm/internal/head"
	"pluralrm/internal/kernel"
	"pluralrm/internal/stats"
)

// inputs is what is measured of the data before any training.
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
	// blank is a head with its constants and no layers.
	blank head.Head
	// watched is the finished head's standardisation.
	watched head.Input
	// guards has each fold's guard against junk, if the data has corrupted copies.
	guards  []head.Linear
	setting head.Setting
	feed    feed
	// components finds the training embeddings' leading principal components, once for all attributes.
	components func() (head.Linear, error)
}

// prepare measures the embeddings and the ratings, and settles the units that the network works in.
func prepare(ctx context.Context, p plan, team *kernel.Team) (in inputs, err error) {
	judged := hasEvidence(p.set)
	g, err := newGate(team, p.set, marked(judged))
	if err != nil {
		return in, err
	}
	h := &in.blank
	if h.Input, in.hashes, in.outliers, err = measureEmbeddings(ctx, g, p.set, judged); err != nil {
		return in, err
	}
	h.Input, in.watched = silence(h.Input, p.votes())
	level(h.Input, in.watched, p.blocks)
	ordinary := without(judged, in.outliers)
	if !slices.Contains(ordinary, true) {
		return in, fault.Badf("the embeddings are too large for float32 arithmetic: scale them down")
	}
	in.feed, in.training, in.ordinary = feed{team, h.Input, h.Inverse()}, side{set: p.set, usable: ordinary}, marked(ordinary)
	if p.preset.raw {
		in.feed, in.training.usable, in.outliers = feed{team: team}, judged, make([]bool, len(judged))
	}
	in = in.withFeed(in.feed)
	if in.validation, err = screen(ctx, g, p.opts.Validation, p.preset.raw); err != nil {
		return in, err
	}
	if p.attributes != nil {
		return in, nil
	}
	return in.withScale(p)
}

// withFeed sets how the network reads the embeddings.
func (in inputs) withFeed(f feed) inputs {
	from := in.training
	in.feed, in.components = f, sync.OnceValues(func() (head.Linear, error) {
		return principalComponents(f, from.set, stats.Spaced(marked(from.usable), 1024), min(64, from.set.Dim()))
	})
	return in
}

// standardised is the feed of every preset that is not raw, before any blocks are weighed.
func (in inputs) standardised() feed { return feed{in.feed.team, in.blank.Input, in.blank.Inverse()} }

// withScale measures the ratings.
func (in inputs) withScale(p plan) (inputs, error) {
	h := &in.blank
	scale, err := p.likelihood.Scale(p.judgements(p.set), marked(in.training.usable), cmp.Or(p.opts.Bins, len(p.set.Classes())))
	if h.Labels = p.set.Classes(); p.nominal() && h.Labels == nil {
		for _, level := range scale.Levels {
			h.Labels = append(h.Labels, strconv.FormatFloat(level, 'f', -1, 64))
		}
	}
	in.setting = head.Setting{Scale: scale, Unit: 1, Floor: p.recipe.VarFloor, FloorWeight: p.recipe.VarFloorWeight, Plain: !p.preset.refined}
	h.Kind, h.Levels, h.ScoreCentre, h.ScoreScale = p.kind, scale.Levels, scale.Mean, scale.Std
	switch {
	case p.preset.raw && scale.Std == 0:
		h.ScoreCentre, h.ScoreScale = 0, 1
	case !p.preset.raw && scale.Std < 1e-30:
		h.ScoreScale = 1
	}
	if !p.preset.raw {
		in.setting.Centre, in.setting.Unit = h.ScoreCentre, h.ScoreScale
	}
	// The bounds reach from both the ratings' variance and the network's unit.
	ofRatings, ofNetwork := 2*math.Log(h.ScoreScale), 2*math.Log(in.setting.Unit)
	h.LogVarBounds = [2]float64{min(ofRatings, ofNetwork) - 20, max(ofRatings, ofNetwork) + 20}
	return in, err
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

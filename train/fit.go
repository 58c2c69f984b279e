// Package train fits reward heads to ratings or votes.
//
// By default it trains several small members side by side, each holding out its
// own part of the prompts, so that every item trains and every item has an
// honest prediction. Those predictions choose the epoch, calibrate the outputs,
// set the thresholds and measure the head. The members then merge into one.
//
// The same data, options and CPU tier give the same model, on any number of
// threads. Work is spread over GOMAXPROCS of them.
package train

import (
	"bytes"
	"cmp"
	"context"
	"math"
	"runtime"
	"slices"
	"time"

	"pluralrm/checkpoints"
	"pluralrm/data"
	"pluralrm/internal/base/fault"
	"pluralrm/internal/base/kernel"
	"pluralrm/internal/base/stats"
	"pluralrm/internal/head"
	"pluralrm/model"
)

// A run is one call of Fit.
type run struct {
	set    *data.Set
	opts   Options
	team   *kernel.Team
	kind   string
	plain  bool // the reference preset
	recipe model.Recipe
	// epochLength is the most examples in an epoch. Where each item is in many
	// pairs, one pass over all of them would already overfit.
	epochLength int

	input              head.Input
	inverse            []float32
	seen               []uint32
	basis              head.Linear
	familiar           head.Familiar
	outliers           []bool
	validationOutliers []bool
	scale              model.Scale
	groupWeight        map[string]float64
	ratings            [][2]float64 // scratch
	split              split

	stages      []*stage
	stageCount  int
	readouts    []readout
	raw         [][]float64 // each held-out item's value of each readout
	calibration calibration

	saved     *savedRun
	lastSaved time.Time
}

// Fit trains a head on the ratings in set, or on its votes if it has any.
func Fit(ctx context.Context, set *data.Set, opts Options) (*model.Model, error) {
	r := &run{set: set, opts: opts, team: kernel.NewTeam(runtime.GOMAXPROCS(0)), lastSaved: time.Now()}
	m, err := r.fit(ctx)
	if err != nil && ctx.Err() != nil {
		return nil, cmp.Or(r.save(), ctx.Err())
	}
	return m, err
}

func (r *run) fit(ctx context.Context) (*model.Model, error) {
	if err := r.prepare(ctx); err != nil {
		return nil, err
	}
	train, held := r.split.examples(r.set, r.pooledLikelihood)
	if len(train.list) == 0 || len(held.list) == 0 {
		return nil, fault.Badf("there are too few votes to hold any out: give more, or --val-share 0")
	}
	outputs, groups := train.Layout().Outputs(), r.hasGroups()
	if err := r.checkStart(outputs); err != nil {
		return nil, err
	}
	if r.stageCount = len(r.recipe.Towers); groups {
		r.stageCount *= 2
	}
	pooled, err := r.runTowers(ctx, stagePooled, train, held, func(tower int) weights { return r.startPooled(tower, outputs) })
	if err != nil {
		return nil, err
	}
	if err := r.calibrate(ctx, pooled, &held); err != nil {
		return nil, err
	}
	if groups {
		if err := r.fitGroups(ctx); err != nil {
			return nil, err
		}
	}
	return r.finish(ctx)
}

// prepare checks the data, settles the recipe, and measures and splits the data.
func (r *run) prepare(ctx context.Context) error {
	if err := r.opts.check(); err != nil {
		return err
	}
	r.plain, r.kind = r.opts.Preset == presetReference, cmp.Or(r.opts.Likelihood, head.KindGaussian)
	if len(r.set.Votes()) > 0 {
		r.kind = head.KindComparisons
	}
	usable := hasEvidence(r.set)
	if err := r.checkData(usable); err != nil {
		return err
	}
	if r.epochLength = len(marked(usable)); r.kind == head.KindComparisons {
		r.epochLength = min(r.epochLength, r.pooledLikelihood(r.set).Len())
	}
	var err error
	if r.recipe, err = r.opts.recipe(r.kind, r.epochLength, r.set.Dim()); err != nil {
		return err
	}
	if err := r.loadState(); err != nil {
		return err
	}
	if r.outliers, err = r.measureInput(ctx, usable); err != nil {
		return err
	}
	ordinary := slices.Clone(usable)
	for i, far := range r.outliers {
		ordinary[i] = usable[i] && !far
	}
	if r.plain {
		clear(r.outliers)
	} else {
		usable = ordinary
	}
	if !slices.Contains(ordinary, true) {
		return fault.Badf("the embeddings are too large for float32 arithmetic: scale them down")
	}
	if r.opts.BalanceGroups {
		r.groupWeight = balance(r.set)
	}
	if r.split, err = r.newSplit(usable); err != nil {
		return err
	}
	if err := r.measureScale(marked(usable)); err != nil {
		return err
	}
	r.basis, r.familiar, err = r.fitFamiliar(marked(ordinary))
	return err
}

func (r *run) checkData(usable []bool) error {
	o, votes := &r.opts, r.kind == head.KindComparisons
	switch {
	case r.set.Len() == 0:
		return fault.Badf("there are no items to train on")
	case r.set.Dim() == 0:
		return fault.Badf("the items have no embeddings: give an embedding column or --embeddings FILE")
	case !slices.Contains(usable, true):
		return fault.Badf("there are no ratings to train on: give a scores column, --score-columns, --ratings FILE or --comparisons FILE")
	case votes && (o.Likelihood == head.KindOrdinal || r.plain || o.BalanceGroups || o.GroupFeatures != nil):
		return fault.Badf("votes have a likelihood and a recipe of their own: leave out --likelihood, --preset, --balance-groups and --group-features")
	case (o.BalanceGroups || o.GroupFeatures != nil) && len(groupCounts(r.set)) < 2:
		return fault.Badf("--balance-groups and --group-features need ratings from two groups or more: give a groups column or --group-by")
	case o.Validation != nil && o.Validation.Dim() != r.set.Dim():
		return fault.Badf("--val has embeddings of %d dimensions, but the training data has %d", o.Validation.Dim(), r.set.Dim())
	case o.Validation != nil && votes != (len(o.Validation.Votes()) > 0):
		return fault.Badf("one of --val and the training data has votes and the other has none: give both alike, or use --val-share")
	case o.InitFrom != nil && o.InitFrom.Dim() != r.set.Dim():
		return fault.Badf("--init-from: that model reads %d dimensions, but the data has %d", o.InitFrom.Dim(), r.set.Dim())
	case o.InitFrom != nil && o.InitFrom.Card().Likelihood != r.kind:
		return fault.Badf("--init-from: that model's likelihood is %s, and this run's is %s", o.InitFrom.Card().Likelihood, r.kind)
	case o.GroupFeatures != nil:
		return checkFeatures(o.GroupFeatures, groupCounts(r.set))
	}
	return nil
}

func (r *run) stopsEarly() bool { return !r.plain && r.recipe.Holdout != holdNone }

// checkStart refuses a model to start from whose members do not fit this run.
func (r *run) checkStart(outputs int) error {
	if r.opts.InitFrom == nil {
		return nil
	}
	h, members := model.PartsOf(r.opts.InitFrom).Head, len(r.recipe.Towers)*r.recipe.Members
	if !slices.Equal(h.Levels, r.scale.Levels) {
		return fault.Badf("--init-from: that model has the levels %v, but the ratings have %v", h.Levels, r.scale.Levels)
	}
	if members < 1 || h.Shared.Out < members*r.recipe.Hidden || h.Members.Out < members*outputs || h.Members.In != r.recipe.Hidden {
		return fault.Badf("--init-from: that model's members do not fit its recipe")
	}
	return nil
}

// startPooled returns the weights that a tower of the pooled head starts from.
func (r *run) startPooled(tower, outputs int) weights {
	if from := r.opts.InitFrom; from != nil {
		h, units, rows := model.PartsOf(from).Head, r.recipe.Members*r.recipe.Hidden, r.recipe.Members*outputs
		w := weights{h.Shared.Rows(tower*units, (tower+1)*units), h.Members.Rows(tower*rows, (tower+1)*rows)}
		if !r.plain {
			w.trunk = r.input.Unfold(w.trunk)
		}
		return w
	}
	w := r.randomWeights(outputs)
	for m := range w.members() {
		for l, share := range r.scale.Shares {
			w.member(m).heads.Bias[head.OutLogits+l] = float32(math.Log(share))
		}
	}
	return w
}

func (r *run) randomWeights(outputs int) weights {
	w := newWeights(r.set.Dim(), r.recipe.Members, r.recipe.Hidden, outputs)
	seed := stats.Hash(r.recipe.Seed, uint64(len(r.stages)))
	if r.plain {
		w.randomise(seed, 1)
	} else {
		w.randomise(seed, trunkGain)
	}
	return w
}

// seal passes a model through its file format, so that what Fit returns is
// what a later Load does.
func seal(h *head.Head, card model.Card) (*model.Model, error) {
	var file bytes.Buffer
	if err := checkpoints.Write(&file, model.Parts{Head: h, Card: card}.Model()); err != nil {
		return nil, err
	}
	return checkpoints.Read(&file)
}

package train

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"pluralrm/annotators/agreement"
	"pluralrm/data"
	"pluralrm/data/overlap"
	"pluralrm/internal/fault"
	"pluralrm/internal/head"
	"pluralrm/internal/kernel"
	"pluralrm/model"
)

// A plan is what the options come to for one set.
type plan struct {
	opts       Options
	preset     preset
	kind       string
	likelihood head.Likelihood
	recipe     model.Recipe
	attributes []attribute
	// given is the caller's set. Set and validation have the ratings of all the attributes.
	given, set, validation *data.Set
	// epochLength is the most examples in an epoch. Where each item is in many
	// pairs, one pass over all of them would already overfit.
	epochLength int
	// blocks are those of the embeddings' recipe, if it has any.
	blocks []block
	// sketches are those of the set's embeddings.
	sketches overlap.Sketches
}

func newPlan(ctx context.Context, set *data.Set, opts Options) (p plan, err error) {
	if err := opts.check(); err != nil {
		return p, err
	}
	p = plan{opts: opts, preset: presets[cmp.Or(opts.Preset, presetDefault)], kind: cmp.Or(opts.Likelihood, head.KindGaussian)}
	if p.given, p.sketches, err = overlap.JoinCopies(ctx, set); err != nil {
		return p, err
	}
	if p.attributes, err = attributesOf(p.given, opts); err != nil {
		return p, err
	}
	if len(p.attributes[0].given.Votes()) > 0 {
		p.kind = head.KindComparisons
	}
	p.likelihood = head.Likelihoods[p.kind]
	for k := range p.attributes {
		if err := p.attributes[k].settle(&p); err != nil {
			return p, p.attributes[k].blame(err)
		}
	}
	if p.set, err = together(p.attributes, func(a attribute) *data.Set { return a.set }); err != nil {
		return p, err
	}
	if p.validation, err = together(p.attributes, func(a attribute) *data.Set { return a.validation }); err != nil {
		return p, err
	}
	if p.blocks, err = blocksOf(set); err != nil {
		return p, err
	}
	if p.epochLength = len(marked(hasEvidence(p.set))); p.votes() {
		p.epochLength = min(p.epochLength, len(agreement.Pairs(p.set)))
	}
	p.recipe, err = opts.settle(p.sizedRecipe(), p.convex(), set.Dim())
	return p, err
}

// sizedRecipe is the preset's, with room for all the outputs.
func (p plan) sizedRecipe() model.Recipe {
	r, n := p.preset.recipe(p.epochLength, p.set.Dim()), len(p.attributes)
	// Sixteen units serve three attributes that have nothing in common, and a solved output takes two.
	if most := max(6, r.Hidden/16*3); n > most {
		r.Together, n = most, most
	}
	r.Hidden = max(r.Hidden, 16*((n+2)/3), min(128, (2*p.convex()+15)/16*16))
	return r
}

func (p plan) votes() bool { return p.likelihood.Traits().Votes }

// convex counts the outputs that a linear ensemble is solved for.
func (p plan) convex() int {
	if p.votes() {
		return 1
	}
	return len(p.set.Classes())
}

func (p plan) nominal() bool { return p.likelihood.Traits().Nominal }

// checkData checks one attribute's ratings, given each group's number of them.
func (p plan) checkData(set, validation *data.Set, groups map[string]int) error {
	o, votes := &p.opts, p.votes()
	switch {
	case set.Len() == 0:
		return fault.Badf("there are no items to train on")
	case set.Dim() == 0:
		return fault.Badf("the items have no embeddings: give an embedding column or --embeddings FILE")
	case !slices.Contains(hasEvidence(set), true):
		return fault.Badf("there are no ratings to train on: give a scores column, --score-columns, --ratings FILE or --comparisons FILE; pluralrm inspect DATA suggests flags")
	case votes && (cmp.Or(o.Likelihood, head.KindGaussian) != head.KindGaussian || !p.preset.refined || o.GroupFeatures != nil):
		return fault.Badf("votes have a likelihood and a recipe of their own: leave out --likelihood, --preset and --group-features")
	case set.Classes() != nil && !p.nominal():
		return fault.Badf("the ratings were read as labels, so they need --likelihood categorical")
	case p.nominal() && (o.Bins != 0 || o.LowerIsBetter || o.GroupFeatures != nil):
		return fault.Badf("labels have no order and no group heads: leave out --bins, --lower-is-better and --group-features")
	case p.nominal() && (validation != nil && !slices.Equal(validation.Classes(), set.Classes()) ||
		o.InitFrom != nil && set.Classes() != nil && !slices.Equal(o.InitFrom.Labels(), set.Classes())):
		return fault.Badf("--val and --init-from need the labels of the training data, %q", set.Classes())
	case (o.BalanceGroups || o.GroupFeatures != nil) && len(groups) < 2:
		return fault.Badf("--balance-groups and --group-features need ratings or votes from two groups or more: give a groups column or --group-by")
	case validation != nil && validation.Dim() != set.Dim():
		return fault.Badf("--val has embeddings of %d dimensions, but the training data has %d", validation.Dim(), set.Dim())
	case validation != nil && votes != (len(validation.Votes()) > 0):
		return fault.Badf("one of --val and the training data has votes and the other has none: give both alike, or use --val-share")
	case o.InitFrom != nil && o.InitFrom.Dim() != set.Dim():
		return fault.Badf("--init-from: that model reads %d dimensions, but the data has %d", o.InitFrom.Dim(), set.Dim())
	case o.InitFrom != nil && o.InitFrom.Card().Likelihood != p.kind:
		return fault.Badf("--init-from: that model's likelihood is %s, and this run's is %s", o.InitFrom.Card().Likelihood, p.kind)
	case o.GroupFeatures != nil:
		return checkFeatures(o.GroupFeatures, groups)
	}
	return nil
}

// settle lays the options over a preset's recipe.
func (o *Options) settle(r model.Recipe, convex, dim int) (model.Recipe, error) {
	r.Seed, r.SplitSeed, r.BalanceGroups = o.Seed, o.SplitSeed, o.BalanceGroups
	switch {
	case o.Validation != nil:
		r.Holdout = holdData
	case o.ValidationShare != nil && *o.ValidationShare > 0:
		r.Holdout, r.ValShare = holdShare, *o.ValidationShare
	case o.ValidationShare != nil:
		r.Holdout = holdNone
	}
	if r.Holdout == holdNone {
		r.Epochs, r.Ensembles = min(r.Epochs, presets[r.Preset].blindEpochs), r.Ensembles[:1]
	}
	if o.InitFrom != nil {
		if err := o.inherit(&r); err != nil {
			return r, err
		}
	}
	r.Hidden, r.Epochs, r.BatchSize = cmp.Or(o.Hidden, r.Hidden), cmp.Or(o.Epochs, r.Epochs), cmp.Or(o.BatchSize, r.BatchSize)
	r.LearningRate = cmp.Or(o.LearningRate, r.LearningRate)
	if len(r.Ensembles) > 1 && o.InitFrom == nil && convex > 0 && r.Hidden >= 2*convex {
		// The heavy ensemble gives way to a linear one, which goes first.
		slices.Reverse(r.Ensembles)
		r.Ensembles[0].Linear, r.Ensembles[0].Solved = true, true
	}
	for t := range r.Ensembles {
		r.Ensembles[t].WeightDecay = or(o.WeightDecay, r.Ensembles[t].WeightDecay)
	}
	r.VarFloor, r.VarFloorWeight, r.ContestedShare = or(o.VarFloor, 0.1), or(o.VarFloorWeight, 0.01), or(o.ContestedShare, 0.1)
	r.Precision = "f32"
	if o.Precision == "bf16" && kernel.HasBF16() {
		r.Precision = "bf16"
	}
	if r.FoldModels*r.Hidden*dim > maxParameters {
		return r, fault.Badf("%d fold models of %d units over %d dimensions are too many weights: lower --hidden", r.FoldModels, r.Hidden, dim)
	}
	return r, nil
}

// inherit takes over the shape and the split of the model to start from, so that
// each fold model can again hold out the prompts that it never saw.
func (o *Options) inherit(r *model.Recipe) error {
	from := o.InitFrom.Card().Recipe
	switch {
	case from.Preset != r.Preset:
		return fault.Badf("--init-from: that model has --preset %s, so give the same", from.Preset)
	case o.Hidden != 0 && o.Hidden != from.Hidden:
		return fault.Badf("--init-from: that model has --hidden %d, so leave --hidden out", from.Hidden)
	case o.SplitSeed != 0 && o.SplitSeed != from.SplitSeed:
		return fault.Badf("--init-from: that model has --split-seed %d, so leave --split-seed out", from.SplitSeed)
	}
	r.FoldModels, r.Hidden, r.Together, r.SplitSeed, r.InitFrom = from.FoldModels, from.Hidden, from.Together, from.SplitSeed, o.InitFrom.Checksum()
	r.Ensembles = slices.Clone(from.Ensembles[:min(len(r.Ensembles), len(from.Ensembles))])
	if len(r.Ensembles) > 0 && r.Ensembles[0].Solved { // solving anew would forget the start
		r.Ensembles[0].Linear, r.Ensembles[0].Solved = false, false
	}
	if r.Holdout == holdFolds && from.Holdout == holdShare {
		r.Holdout, r.ValShare = holdShare, from.ValShare
	}
	return nil
}

// ErrDiverged is wrapped in the error of a run whose loss stopped being finite.
var ErrDiverged = errors.New("training diverged")

func diverged(r model.Recipe, epoch int) error {
	return fault.Badf("%w in epoch %d at a learning rate of %g, and nothing was saved: %s", ErrDiverged, epoch, r.LearningRate, presets[r.Preset].advice)
}

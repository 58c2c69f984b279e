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
	"cmp"
	"context"
	"runtime"

	"pluralrm/data"
	"pluralrm/data/overlap"
	"pluralrm/internal/kernel"
	"pluralrm/model"
)

// Fit trains a head on the ratings in set, or on its votes if it has any. A set
// with attributes gives one model of them all, and its votes then weigh them.
func Fit(ctx context.Context, set *data.Set, opts Options) (*model.Model, error) {
	plan, fit := newPlan, fit
	if set.Attributes() != nil {
		plan, fit = planAttributes, fitAttributes
	}
	set, sketches, err := overlap.JoinCopies(ctx, set)
	if err != nil {
		return nil, err
	}
	p, err := plan(set, opts)
	if err != nil {
		return nil, err
	}
	p.sketches = sketches
	if p.weighing, err = weighRankings(ctx, p); err != nil {
		return nil, err
	}
	j, err := openJournal(p)
	if err != nil {
		return nil, err
	}
	m, err := fit(ctx, j.plan, j)
	if err != nil && ctx.Err() != nil {
		return nil, cmp.Or(j.save(), ctx.Err())
	}
	return m, err
}

// fit is the pipeline. Each step makes a value of earlier ones and changes none
// of them. Only the journal changes, as it follows the stages of training.
func fit(ctx context.Context, p plan, j *journal) (*model.Model, error) {
	t, s, err := begin(ctx, p, j)
	if err != nil {
		return nil, err
	}
	members, err := t.fitMembers(ctx, s)
	if err != nil {
		return nil, err
	}
	d, err := t.refine(ctx, s, members)
	if err != nil {
		return nil, err
	}
	models := merge(t.inputs, d)
	card, err := measure(ctx, p, t.inputs, s, d, models)
	if err != nil {
		return nil, err
	}
	return seal(model.PartsOf(models.whole()).Head, t.seen, card)
}

// begin measures the data and splits it.
func begin(ctx context.Context, p plan, j *journal) (t trainer, s split, err error) {
	in, err := prepare(ctx, p, kernel.NewTeam(runtime.GOMAXPROCS(0)))
	if err != nil {
		return t, s, err
	}
	if in, s, err = holdOut(ctx, p, in); err != nil {
		return t, s, err
	}
	if in.blank.Basis, in.blank.Familiar, err = fitFamiliar(in, s.byItem, p.recipe.SplitSeed); err != nil {
		return t, s, err
	}
	if in.guards, err = fitGuards(ctx, p, in, s); err != nil {
		return t, s, err
	}
	if p.blocks != nil && !p.preset.raw {
		var weighed feed
		weighed, p.recipe.BlockWeights, err = weighBlocks(ctx, in.feed, p.blocks, s.train, p.recipe.SplitSeed)
		in = in.withFeed(weighed)
	}
	return trainer{plan: p, inputs: in, journal: j}, s, err
}

// refine calibrates the pooled head, and adds those of groups and of people.
func (t trainer) refine(ctx context.Context, s split, members members) (draft, error) {
	d, err := t.fitGroups(ctx, s, draft{members: members, Calibration: t.calibratePooled(s, members)})
	if err != nil {
		return d, err
	}
	return t.fitPeople(ctx, s, d)
}

// A trainer is what every stage of training needs.
type trainer struct {
	plan
	inputs
	journal *journal
	// after, if not nil, is closed when this trainer's stages may enter the journal.
	after <-chan struct{}
}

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
	"pluralrm/internal/base/kernel"
	"pluralrm/model"
)

// Fit trains a head on the ratings in set, or on its votes if it has any.
func Fit(ctx context.Context, set *data.Set, opts Options) (*model.Model, error) {
	p, err := newPlan(set, opts)
	if err != nil {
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
	in, err := prepare(ctx, p, kernel.NewTeam(runtime.GOMAXPROCS(0)))
	if err != nil {
		return nil, err
	}
	s, err := newSplit(p.recipe, in.training, in.validation)
	if err != nil {
		return nil, err
	}
	if in.blank.Basis, in.blank.Familiar, err = fitFamiliar(in, s.byItem, p.recipe.SplitSeed); err != nil {
		return nil, err
	}
	t := trainer{p, in, j}
	members, err := t.fitMembers(ctx, s)
	if err != nil {
		return nil, err
	}
	d := draft{members: members, Calibration: t.calibratePooled(s, members)}
	if d, err = t.fitGroups(ctx, s, d); err != nil {
		return nil, err
	}
	if d, err = t.fitPeople(ctx, s, d); err != nil {
		return nil, err
	}
	return measure(ctx, p, in, s, d, merge(in, d))
}

// A trainer is what every stage of training needs.
type trainer struct {
	plan
	inputs
	journal *journal
}

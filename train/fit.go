// Package train fits reward heads to ratings or votes.
//
// By default it trains several small fold models side by side, each holding out its
// own part of the prompts, so that every item trains and every item has an
// honest prediction. Those predictions choose the epoch, calibrate the outputs,
// set the thresholds and measure the head. The fold models then merge into one.
//
// The same data, options and CPU tier give the same model, on any number of
// threads. Work is spread over GOMAXPROCS of them.
package train

import (
	"bytes"
	"cmp"
	"context"
	"runtime"
	"slices"

	"pluralrm/checkpoints"
	"pluralrm/data"
	"pluralrm/internal/head"
	"pluralrm/internal/kernel"
	"pluralrm/internal/seq"
	"pluralrm/model"
)

// Fit trains a head on the ratings in set, or on its votes if it has any. A set
// with attributes gives one model of them all, and its votes then weigh them.
func Fit(ctx context.Context, set *data.Set, opts Options) (*model.Model, error) {
	p, err := newPlan(ctx, set, opts)
	if err != nil {
		return nil, err
	}
	if p.attributes[0].weighing, err = weighRankings(ctx, p); err != nil {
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

// fit is the pipeline, for one attribute or several. Each step makes a value of earlier
// ones and changes none of them. Only the journal changes, as it follows the stages of training.
func fit(ctx context.Context, p plan, j *journal) (*model.Model, error) {
	in, s, err := prepare(ctx, p, kernel.NewTeam(runtime.GOMAXPROCS(0)))
	if err != nil {
		return nil, err
	}
	tasks, err := newTasks(p, in, s, j)
	if err != nil {
		return nil, err
	}
	pooled, err := trainPooled(ctx, tasks, s)
	if err != nil {
		return nil, err
	}
	heads, cards := make([]*head.Head, len(tasks)), make([]model.Card, len(tasks))
	err = sideBySide(ctx, tasks, func(ctx context.Context, k int, t task) (err error) {
		heads[k], cards[k], err = t.finish(ctx, pooled[k])
		return err
	})
	if err != nil {
		return nil, err
	}
	m, err := join(ctx, p, in, s, heads, cards)
	if err != nil {
		return nil, err
	}
	if err := reportOutOfFold(ctx, m, s.train, p.opts.OutOfFold); err != nil {
		return nil, err
	}
	return seal(m)
}

// finish calibrates an attribute's pooled head, adds those of its groups and
// annotators, merges and distils its fold models, and measures the result.
func (t task) finish(ctx context.Context, pooled pooledPart) (h *head.Head, card model.Card, err error) {
	d, err := t.calibratePooled(ctx, pooled)
	if err != nil {
		return nil, card, err
	}
	if d, err = t.fitGroups(ctx, d); err != nil {
		return nil, card, err
	}
	if d, err = t.fitAnnotators(ctx, d); err != nil {
		return nil, card, err
	}
	if h, err = t.distil(d, t.merge(d)); err != nil {
		return nil, card, err
	}
	card, err = t.measure(ctx, d, h)
	return h, card, err
}

// reportOutOfFold passes on the predictions for the training rows that were held out, a block at a time.
func reportOutOfFold(ctx context.Context, m *model.Model, train side, report func(*model.Model, []int, []model.Prediction) error) error {
	if report == nil {
		return nil
	}
	held := seq.Where(len(train.fold), func(i int) bool { return train.fold[i] != noFold })
	for rows := range slices.Chunk(held, max(256, 8192/(1+len(m.Groups())))) {
		block := make([]model.Prediction, len(rows))
		if err := m.PredictEach(ctx, train.set.Subset(rows), seq.Pick(train.fold, rows), func(j int, p model.Prediction) { block[j] = p }); err != nil {
			return err
		}
		if err := report(m, rows, block); err != nil {
			return err
		}
	}
	return nil
}

// seal passes a model through its file format, so that what Fit returns is
// what a later Load does.
func seal(m *model.Model) (*model.Model, error) {
	var file bytes.Buffer
	if err := checkpoints.Write(&file, m); err != nil {
		return nil, err
	}
	return checkpoints.Read(&file)
}

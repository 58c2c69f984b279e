package train

import (
	"cmp"
	"context"
	"math"
	"strconv"

	"golang.org/x/sync/errgroup"

	"pluralrm/internal/fault"
	"pluralrm/internal/head"
	"pluralrm/internal/kernel"
	"pluralrm/internal/seq"
)

// A task is the making of one attribute's head.
type task struct {
	attribute
	plan   *plan
	inputs *inputs
	// split has only the items that the attribute rates. HeldRows has the place of each held-out one in the run's split.
	split    split
	heldRows []int
	// setting and constants follow from the scale of its ratings.
	setting   head.Setting
	constants head.Constants
	trainer   trainer
}

// newTasks returns one for each attribute of the plan.
func newTasks(p plan, in inputs, s split, j *journal) ([]task, error) {
	tasks := make([]task, len(p.attributes))
	p.recipe.BlockWeights = in.blockWeights
	for k, a := range p.attributes {
		t := task{attribute: a, plan: &p, inputs: &in, split: s, heldRows: seq.Indices(s.held.set.Len())}
		t.trainer = trainer{feed: in.feed, recipe: p.recipe, preset: p.preset, epochLength: p.epochLength, journal: j, report: p.opts.Progress}
		t.trainer.stages = len(p.recipe.Ensembles) * (1 + min(1, len(a.groups.Names)))
		if err := cmp.Or(t.narrow(), t.measureScale()); err != nil {
			return nil, a.blame(err)
		}
		tasks[k] = t
	}
	return tasks, nil
}

// narrow leaves out the items that only other attributes rate.
func (t *task) narrow() error {
	if t.key == "" {
		return nil
	}
	train, held := t.split.train, t.of(t.split.held.set)
	t.trainer.scope, t.heldRows = t.key+".", marked(hasEvidence(held))
	t.split.train = side{t.set, seq.Of(t.set.Len(), func(i int) bool { return train.usable[i] && len(t.set.Scores(i)) > 0 }), train.fold}
	t.split.held = side{set: held.Subset(t.heldRows), fold: seq.Pick(t.split.held.fold, t.heldRows)}
	if holdout := t.plan.recipe.Holdout; t.heldRows == nil || (holdout == holdFolds || holdout == holdShare) && !t.split.train.sound() {
		return fault.Badf("too few prompts have a rating to hold any out: give more, or leave it out of --attributes")
	}
	return nil
}

// measureScale settles the units that the network works in.
func (t *task) measureScale() error {
	p, c := t.plan, &t.constants
	scale, err := p.likelihood.Scale(t.judgements(t.set), marked(t.split.train.usable), cmp.Or(p.opts.Bins, len(t.set.Classes())))
	t.setting = head.Setting{Scale: scale, Unit: 1, Floor: p.recipe.VarFloor, FloorWeight: p.recipe.VarFloorWeight, Plain: !p.preset.refined}
	*c = head.Constants{Kind: p.kind, Levels: scale.Levels, Labels: t.set.Classes(), ScoreCentre: scale.Mean, ScoreScale: scale.Std, Bounds: t.inputs.bounds}
	if p.nominal() && c.Labels == nil {
		c.Labels = seq.Map(scale.Levels, func(level float64) string { return strconv.FormatFloat(level, 'f', -1, 64) })
	}
	switch {
	case p.preset.raw && scale.Std == 0:
		c.ScoreCentre, c.ScoreScale = 0, 1
	case !p.preset.raw && scale.Std < 1e-30:
		c.ScoreScale = 1
	}
	if !p.preset.raw {
		t.setting.Centre, t.setting.Unit = c.ScoreCentre, c.ScoreScale
	}
	// The bounds reach from both the ratings' variance and the network's unit.
	ofRatings, ofNetwork := 2*math.Log(c.ScoreScale), 2*math.Log(t.setting.Unit)
	c.LogVarBounds = [2]float64{min(ofRatings, ofNetwork) - 20, max(ofRatings, ofNetwork) + 20}
	return err
}

// sideBySide calls do for each task, for several at once if the data is too small for one to keep
// the threads busy. Their stages still train in order, so that the state file has one order.
func sideBySide(ctx context.Context, tasks []task, do func(ctx context.Context, k int, t task) error) error {
	threads := tasks[0].inputs.feed.team.Threads()
	// More of them than threads, or the last would end alone.
	together := max(1, min(3*threads, len(tasks), 2*manyExamples/tasks[0].set.Len()))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(together)
	var last chan struct{}
	for k, t := range tasks {
		done := make(chan struct{})
		t.trainer.feed.team, t.trainer.after, last = kernel.NewTeam(threads/together), last, done
		group.Go(func() error {
			if err := do(ctx, k, t); err != nil {
				return err
			}
			err := t.trainer.awaitTurn(ctx)
			if err == nil {
				close(done)
			}
			return err
		})
	}
	return group.Wait()
}

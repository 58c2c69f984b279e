package train

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/internal/fault"
	"pluralrm/internal/head"
	"pluralrm/internal/head/graph"
	"pluralrm/internal/kernel"
	"pluralrm/internal/seq"
	"pluralrm/internal/warning"
	"pluralrm/model"
)

// planAttributes makes a plan for each attribute, and one for the items that
// any of them rates, whose recipe they all follow.
func planAttributes(set *data.Set, opts Options) (p plan, err error) {
	names := slices.DeleteFunc(slices.Clone(set.Attributes()), func(name string) bool { return name == opts.Overall })
	for _, name := range append(slices.Clone(opts.LowerIsBetterFor), opts.Overall) {
		if name != "" && set.Attribute(name) == nil {
			return p, fault.Badf("%q is not one of the attributes %q", name, set.Attributes())
		}
	}
	switch {
	case len(names) < 2:
		return p, fault.Badf("--attributes needs two or more, and there are %q: for one, write --attribute NAME", names)
	case opts.Overall != "" && len(set.Votes()) > 0:
		return p, fault.Badf("--overall and votes both say how to weigh the attributes; keep one")
	case opts.InitFrom != nil || opts.Preset == presetReference || opts.Likelihood == head.KindCategorical:
		return p, fault.Badf("--attributes takes no --init-from, --preset reference or --likelihood categorical: train each with --attribute NAME")
	case opts.ContestedThreshold != nil || opts.PromptThreshold != nil:
		return p, fault.Badf("each attribute has units of its own, so one threshold cannot serve them: use --contested-share")
	}
	var each []plan
	for _, name := range names {
		own := opts
		own.Attribute, own.LowerIsBetter = name, opts.LowerIsBetter || slices.Contains(opts.LowerIsBetterFor, name)
		own.Overall, own.LowerIsBetterFor, own.OutOfFold, own.Reading = "", nil, nil, readingOf(opts.Reading, name)
		if opts.Validation != nil {
			if own.Validation = opts.Validation.Attribute(name); own.Validation == nil {
				return p, fault.Badf("--val lacks the attribute %q", name)
			}
		}
		if p, err = newPlan(set.Attribute(name), own); err != nil {
			return p, fmt.Errorf("attribute %q: %w", name, err)
		}
		each = append(each, p)
	}
	p = plan{given: set, opts: opts, preset: p.preset, kind: p.kind, likelihood: p.likelihood, blocks: p.blocks, attributes: each}
	if p.set, err = together(each, func(own plan) *data.Set { return own.set }); err != nil {
		return p, err
	}
	if opts.Validation != nil {
		if p.opts.Validation, err = together(each, func(own plan) *data.Set { return own.opts.Validation }); err != nil {
			return p, err
		}
	}
	p.epochLength = len(marked(hasEvidence(p.set)))
	recipe := p.preset.recipe(p.epochLength, set.Dim())
	recipe.Hidden = max(recipe.Hidden, min(128, 16*((len(each)+2)/3))) // room for attributes that have nothing in common
	p.recipe, err = opts.settle(recipe, 0, set.Dim())
	return p, err
}

// together returns a set whose attributes are those of the plans, without votes.
func together(plans []plan, of func(plan) *data.Set) (*data.Set, error) {
	var names []string
	var sets []*data.Set
	for _, own := range plans {
		names, sets = append(names, own.opts.Attribute), append(sets, of(own))
	}
	return sets[0].WithAttributes(names, sets)
}

// readingOf returns how one attribute was read.
func readingOf(all *model.Reading, name string) *model.Reading {
	r := or(all, model.Reading{})
	o := data.Options{Columns: r.Columns, ScoreColumns: r.ScoreColumns, Counts: r.Counts}.For(name)
	r.Columns, r.ScoreColumns, r.Counts = o.Columns, o.ScoreColumns, o.Counts
	return &r
}

// fitAttributes is fit for several attributes. Their pooled heads train as one
// network; each then goes through the rest of the pipeline as a head of its own.
func fitAttributes(ctx context.Context, p plan, j *journal) (*model.Model, error) {
	t, s, err := begin(ctx, p, j)
	if err != nil {
		return nil, err
	}
	trainers, splits := make([]trainer, len(p.attributes)), make([]split, len(p.attributes))
	var onTrain, onHeld []head.Pooled
	for k, own := range p.attributes {
		if trainers[k], splits[k], err = t.attribute(own, s); err != nil {
			return nil, fmt.Errorf("attribute %q: %w", own.opts.Attribute, err)
		}
		onTrain = append(onTrain, own.likelihood.Pooled(own.judgements(own.set), trainers[k].setting))
		onHeld = append(onHeld, own.likelihood.Pooled(own.judgements(s.held.set.Attribute(own.opts.Attribute)), trainers[k].setting))
	}
	joint := head.NewJoint(onTrain)
	train, held := s.examples(joint, head.NewJoint(onHeld))
	all := members{recipe: t.recipe}
	for tower := range all.recipe.Towers {
		if all, err = t.addTower(ctx, all, stagePooled, tower, train, held, startReserved(joint)); err != nil {
			return nil, err
		}
	}

	models, cards := make([]merged, len(trainers)), make([]model.Card, len(trainers))
	err = t.sideBySide(ctx, trainers, func(ctx context.Context, k int, own trainer) error {
		mine, err := own.share(ctx, splits[k], all, joint, k)
		if err != nil {
			return err
		}
		d, err := own.refine(ctx, splits[k], mine)
		if err != nil {
			return err
		}
		models[k] = merge(own.inputs, d)
		cards[k], err = measure(ctx, own.plan, own.inputs, splits[k], d, models[k])
		return err
	})
	if err != nil {
		return nil, err
	}
	return t.unite(ctx, s, models, cards)
}

// sideBySide calls do for each attribute, for several at once if the data is too
// small for one to keep the threads busy. Any further stages still train in order.
func (t trainer) sideBySide(ctx context.Context, attributes []trainer, do func(ctx context.Context, k int, own trainer) error) error {
	threads := t.feed.team.Threads()
	// More of them than threads, or the last would end alone.
	together := max(1, min(3*threads, len(attributes), 2*manyExamples/t.set.Len()))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(together)
	var last chan struct{}
	for k, own := range attributes {
		done := make(chan struct{})
		own.feed.team, own.after, last = kernel.NewTeam(threads/together), last, done
		group.Go(func() error {
			if err := do(ctx, k, own); err != nil {
				return err
			}
			err := own.awaitTurn(ctx)
			if err == nil {
				close(done)
			}
			return err
		})
	}
	return group.Wait()
}

// awaitTurn returns when the attributes before this one are done.
func (t trainer) awaitTurn(ctx context.Context) error {
	if t.after == nil {
		return nil
	}
	select {
	case <-t.after:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// startReserved starts a joint tower with its means' units reserved.
func startReserved(joint *head.Joint) func(int, weights) weights {
	return func(tower int, w weights) weights {
		for m := range w.members() {
			joint.Reserve(w.member(m).heads)
		}
		return startAt(joint.Start)(tower, w)
	}
}

// reserveGradient keeps them so: a weight of zero that has no gradient stays zero.
func reserveGradient(joint *head.Joint, gradient graph.Layer) {
	plain := head.NewLinear(gradient.Blocks[0].Shape())
	for _, block := range gradient.Blocks {
		block.Get(plain.Weight)
		joint.Reserve(plain)
		block.Set(plain.Weight)
	}
}

// attribute narrows the trainer and the split to the items that one attribute rates.
func (t trainer) attribute(own plan, s split) (trainer, split, error) {
	own.recipe, own.scope = t.recipe, own.opts.Attribute+"."
	in := t.inputs
	in.training = side{set: own.set, usable: slices.Clone(in.training.usable), fold: s.train.fold}
	for i, usable := range in.training.usable {
		in.training.usable[i] = usable && len(own.set.Scores(i)) > 0
	}
	held, rows := s.held.set.Attribute(own.opts.Attribute), marked(hasEvidence(s.held.set.Attribute(own.opts.Attribute)))
	mine := split{train: in.training, held: side{set: held.Subset(rows)}, byItem: s.byItem}
	for _, i := range rows {
		mine.held.fold = append(mine.held.fold, s.held.fold[i])
	}
	if holdout := t.recipe.Holdout; len(rows) == 0 || (holdout == holdFolds || holdout == holdShare) && !mine.train.sound() {
		return t, s, fault.Badf("too few prompts have a rating to hold any out: give more, or leave it out of --attributes")
	}
	in, err := in.withScale(own)
	return trainer{plan: own, inputs: in, journal: t.journal}, mine, err
}

// share returns one attribute's part of the joint towers, as if it had trained them alone.
func (t trainer) share(ctx context.Context, s split, joint members, objective *head.Joint, k int) (all members, err error) {
	train, held := s.examples(objective.Parts[k], t.likelihood.Pooled(t.judgements(s.held.set), t.setting))
	layout, output, term := train.Layout(), objective.FirstOutput[k], objective.FirstTerm[k]
	all.recipe = joint.recipe
	for _, whole := range joint.stages {
		own := &stage{name: whole.name, tower: whole.tower, number: whole.number, train: train, held: held, position: whole.position}
		own.BestEpoch = whole.BestEpoch[term:][:layout.Terms()]
		for _, w := range whole.best[term:][:layout.Terms()] {
			var rows []head.Linear
			for m := range w.members() {
				rows = append(rows, w.member(m).heads.Rows(output, output+layout.Outputs()))
			}
			own.best = append(own.best, weights{w.trunk, head.Stack(rows...)})
		}
		all.stages = append(all.stages, own)
		if all, err = t.readAll(ctx, all, own); err != nil {
			return all, err
		}
	}
	return t.readSquares(ctx, all)
}

// unite makes one model of the attributes' heads, and learns from their held-out
// predictions how they vary together and how to weigh them.
func (t trainer) unite(ctx context.Context, s split, each []merged, cards []model.Card) (*model.Model, error) {
	united := func(fold int8) *head.Head {
		return head.Unite(seq.Map(each, func(own merged) *head.Head { return model.PartsOf(own[fold]).Head }))
	}
	h, first := united(noFold), cards[0]
	card := model.Card{
		Likelihood: t.kind, Dim: first.Dim, Hidden: h.Shared.Out, About: first.About, Embedding: first.Embedding, Reading: t.opts.Reading,
		Recipe: first.Recipe, Attributes: cards, Curve: []model.Epoch{}, Prompts: []model.Prompt{},
		Data: model.Data{Items: t.set.Len(), Prompts: first.Data.Prompts, Unrated: t.set.Len() - t.epochLength},
	}
	var doubts warning.List
	for k, own := range cards {
		cards[k].Hidden = h.Shared.Out
		card.Data.Ratings, card.Data.Annotators = card.Data.Ratings+own.Data.Ratings, max(card.Data.Annotators, own.Data.Annotators)
		for j, text := range own.Warnings {
			doubts.Add(warning.Code(own.WarningCodes[j]), "%s: %s", own.Attribute, text)
		}
	}
	whole := model.Parts{Head: h, Card: card}.Model()
	models := merged{noFold: whole, everyFold: whole}
	for fold := range each[0] {
		if fold >= 0 {
			models[fold] = model.Parts{Head: united(fold), Card: card}.Model()
		}
	}
	var err error
	if card.Correlations, err = correlate(ctx, models, s.held); err != nil {
		return nil, err
	}
	if t.opts.Overall != "" || len(t.given.Votes()) > 0 {
		if card.Weighing, h.Gate, err = t.weigh(ctx, models, s.train); err != nil {
			return nil, err
		}
		if !card.Weighing.Correlation.Above(0) {
			card.Weighing, h.Gate = nil, nil
			doubts.Add(warning.WeightsUnconfirmed, "No weights for the attributes are shown to predict the overall rating or the votes, so the model has none. To rank, give your own with --weights.")
		}
	}
	if t.opts.OutOfFold != nil {
		err = models.predict(ctx, s.train, func(first int, block []model.Prediction) error { return t.reportHeld(models.whole(), s, first, block) })
		if err != nil {
			return nil, err
		}
	}
	setWarnings(&card, doubts)
	return seal(h, t.seen, eval.WithVerdicts(card))
}

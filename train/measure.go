package train

import (
	"context"
	"errors"
	"slices"

	"pluralrm/annotators"
	"pluralrm/eval"
	"pluralrm/internal/head"
	"pluralrm/internal/seq"
	"pluralrm/model"
)

// maxListed bounds the flagged prompts in a card, and so the time to load it.
const maxListed = 50_000

// measure sets the thresholds, measures the merged head and writes its card.
func (t task) measure(ctx context.Context, d draft, h *head.Head) (card model.Card, err error) {
	if errors.Is(head.Check(h), head.ErrNotFinite) {
		return card, diverged(d.recipe, d.means[0].epoch)
	}
	card = t.describe(d, h)
	m, held := model.New(card, "", h), t.split.held
	predictions, err := m.PredictAll(ctx, held.set, held.fold)
	if err != nil {
		return card, err
	}
	card.Thresholds = thresholds(t.plan, h, held.set, predictions)
	if card.Evidence, err = t.checkGroups(ctx, predictions, card.Thresholds); err != nil {
		return card, err
	}
	if card.GroupOffsets, err = eval.GroupOffsets(ctx, m, t.set); err != nil {
		return card, err
	}
	var misses *annotators.Errors
	if h.People != nil {
		if d.recipe.Holdout != holdNone {
			if misses, err = annotators.Measure(ctx, h, held.set, predictions, nil); err != nil {
				return card, err
			}
		}
		card.Evidence.DividesViewpoints = checkViewpoints(misses, predictions, card.Thresholds.DividesViewpoints)
	}
	if d.recipe.Holdout != holdNone {
		if card.HeldOut, err = t.quality(ctx, model.New(card, "", h), predictions); err != nil {
			return card, err
		}
		withholdFlags(t.plan, h, &card)
	}
	if misses != nil {
		card.HeldOut.Annotators = misses.Quality()
	}
	if err := t.listPrompts(ctx, model.New(card, "", h), predictions, &card); err != nil {
		return card, err
	}
	card = eval.WithVerdicts(card) // last, when every figure is in
	setWarnings(&card, t.warnings(h, &card))
	return card, nil
}

// eachHeld calls f with m's prediction for each held-out item. Those that its head
// made before lack only their flags unless it has groups, which spares a pass.
func (t task) eachHeld(ctx context.Context, m *model.Model, before []model.Prediction, f func(item int, p model.Prediction)) error {
	if len(m.Groups()) > 0 {
		return m.PredictEach(ctx, t.split.held.set, t.split.held.fold, f)
	}
	m.Flag(before)
	for i, p := range before {
		f(i, p)
	}
	return nil
}

// listPrompts counts the training prompts in the card, and lists those that m flags.
func (t task) listPrompts(ctx context.Context, m *model.Model, held []model.Prediction, card *model.Card) (err error) {
	tally := m.Tally().NamingGroupsOf(model.DefaultMinGroupSize)
	add := func(i int, p model.Prediction) {
		if !t.inputs.outliers[i] {
			tally.Add(t.set.PromptID(i).String(), p, t.set.Scores(i))
		}
	}
	if card.Recipe.Holdout != holdData && len(held) == t.set.Len() {
		err = t.eachHeld(ctx, m, held, add)
	} else {
		err = m.PredictEach(ctx, t.set, t.split.train.fold, add)
	}
	prompts := tally.Prompts()
	card.Data.Prompts = len(prompts)
	card.Data.ContestedPrompts = seq.Count(prompts, func(p model.Prompt) bool { return p.Contested })
	card.Data.DividingPrompts = seq.Count(prompts, func(p model.Prompt) bool { return p.DividesGroups })
	card.Data.ViewpointPrompts = seq.Count(prompts, func(p model.Prompt) bool { return p.DividesViewpoints })
	prompts = slices.DeleteFunc(prompts, func(p model.Prompt) bool { return !p.Contested && !p.DividesGroups && !p.DividesViewpoints })
	card.Prompts = append([]model.Prompt{}, prompts[:min(len(prompts), maxListed)]...)
	return err
}

package train

import (
	"bytes"
	"context"
	"errors"

	"pluralrm/annotators"
	"pluralrm/annotators/agreement"
	"pluralrm/checkpoints"
	"pluralrm/eval"
	"pluralrm/internal/fault"
	"pluralrm/internal/head"
	"pluralrm/model"
)

// maxListed bounds the flagged prompts in a card, and so the time to load it.
const maxListed = 50_000

// measure sets the thresholds, measures the merged head and writes its card.
func measure(ctx context.Context, p plan, in inputs, s split, d draft, models merged) (card model.Card, err error) {
	h := model.PartsOf(models.whole()).Head
	if errors.Is(h.Check(), head.ErrNotFinite) {
		return card, p.diverged(d.stages[0])
	}
	card = describe(p, in, d, h)
	predictions, err := models.predictAll(ctx, s.held)
	if err != nil {
		return card, err
	}
	card.Thresholds = thresholds(p, h, s.held.set, predictions)
	if card.Evidence, err = evidence(ctx, p, s.held.set, predictions, card.Thresholds); err != nil {
		return card, err
	}
	if card.GroupOffsets, err = agreement.GroupOffsets(ctx, models.whole(), p.set); err != nil {
		return card, err
	}
	var misses *annotators.Errors
	if h.People != nil {
		if p.recipe.Holdout != holdNone {
			if misses, err = annotators.Measure(ctx, h, s.held.set, predictions, nil); err != nil {
				return card, err
			}
		}
		card.Evidence.DividesViewpoints = checkViewpoints(misses, predictions, card.Thresholds.DividesViewpoints)
	}
	models = models.with(card)
	flagging := models.whole()
	onHeld := func(yield func(int, []model.Prediction) error) error { return models.predict(ctx, s.held, yield) }
	if len(h.Groups) == 0 { // the predictions lack nothing but their flags, so spare further passes
		model.PartsOf(flagging).Flag(predictions)
		onHeld = func(yield func(int, []model.Prediction) error) error { return yield(0, predictions) }
	}

	if p.recipe.Holdout != holdNone {
		if card.HeldOut, err = quality(ctx, flagging, s.held.set, onHeld, p.recipe.Holdout == holdFolds); err != nil {
			return card, err
		}
		if card.HeldOut.Junk, err = eval.JunkOf(ctx, s.held.set, predictions, func(i int) *model.Model { return models[s.held.fold[i]] }); err != nil {
			return card, err
		}
		if card.HeldOut.Unfamiliar > 0.5 && p.recipe.Holdout == holdData {
			return card, fault.Badf("most embeddings of --val are unlike the training ones, so they cannot calibrate the head: embed both with one backbone, or leave --val out and measure them with eval")
		}
		if withholdFlags(p, h, &card) {
			models = models.with(card)
			flagging = models.whole()
			model.PartsOf(flagging).Flag(predictions)
		}
		if flagging.HasReward() {
			card.HeldOut.Picks = heldPicks(s.held, eval.MeanRewards(flagging, predictions), p.opts.LowerIsBetter, p.recipe.Holdout == holdFolds)
		}
	}
	if misses != nil {
		card.HeldOut.Annotators = misses.Quality()
	}
	tally := flagging.Tally().NamingGroupsOf(model.DefaultMinGroupSize)
	add := func(first int, block []model.Prediction) error {
		for j, prediction := range block {
			if i := first + j; !in.outliers[i] {
				tally.Add(p.set.PromptID(i).String(), prediction, p.set.Scores(i))
			}
		}
		return p.reportHeld(flagging, s, first, block)
	}
	if p.recipe.Holdout != holdData && len(predictions) == p.set.Len() {
		err = onHeld(add)
	} else {
		err = models.predict(ctx, s.train, add)
	}
	if err != nil {
		return card, err
	}
	card.Prompts = []model.Prompt{}
	for _, prompt := range tally.Prompts() {
		card.Data.Prompts++
		if prompt.Contested {
			card.Data.ContestedPrompts++
		}
		if prompt.DividesGroups {
			card.Data.DividingPrompts++
		}
		if prompt.DividesViewpoints {
			card.Data.ViewpointPrompts++
		}
		if (prompt.Contested || prompt.DividesGroups || prompt.DividesViewpoints) && len(card.Prompts) < maxListed {
			card.Prompts = append(card.Prompts, prompt)
		}
	}
	card = eval.WithVerdicts(card) // last, when every figure is in
	setWarnings(&card, warnings(p, in, s, h, &card))
	return card, nil
}

// reportHeld passes on the predictions for those of a block of training rows that were held out.
func (p plan) reportHeld(m *model.Model, s split, first int, block []model.Prediction) error {
	if p.opts.OutOfFold == nil {
		return nil
	}
	var rows []int
	var honest []model.Prediction
	for j, prediction := range block {
		if s.train.fold[first+j] != noFold {
			rows, honest = append(rows, first+j), append(honest, prediction)
		}
	}
	return p.opts.OutOfFold(m, rows, honest)
}

// seal passes a model through its file format, so that what Fit returns is
// what a later Load does.
func seal(h *head.Head, seen head.Seen, card model.Card) (*model.Model, error) {
	var file bytes.Buffer
	whole := *h
	whole.Seen = seen
	if err := checkpoints.Write(&file, model.Parts{Head: &whole, Card: card}.Model()); err != nil {
		return nil, err
	}
	return checkpoints.Read(&file)
}

package train

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/internal/head"
	"pluralrm/internal/panel/agreement"
	"pluralrm/model"
)

// maxListed bounds the flagged prompts in a card, and so the time to load it.
const maxListed = 50_000

// finish merges the members, sets the thresholds, measures the head and writes its card.
func (r *run) finish(ctx context.Context) (*model.Model, error) {
	p := r.newPanel()
	if errors.Is(p.whole.Check(), head.ErrNotFinite) {
		return nil, r.diverged(r.stages[0])
	}
	card := r.describe(p.whole)
	predictions, err := p.predictHeld(ctx, r.split)
	if err != nil {
		return nil, err
	}
	card.Thresholds = r.thresholds(p, predictions)
	card.Evidence = r.evidence(predictions, card.Thresholds)
	p.useCard(card)
	flagging := p.models[noFold]

	if r.recipe.Holdout != holdNone {
		if card.HeldOut, err = r.measure(ctx, p); err != nil {
			return nil, err
		}
	}
	tally := flagging.Tally()
	add := func(first int, block []model.Prediction) error {
		for j, prediction := range block {
			if i := first + j; !r.outliers[i] {
				tally.Add(r.set.PromptID(i).String(), prediction, r.set.Scores(i))
			}
		}
		if r.opts.OutOfFold == nil {
			return nil
		}
		var rows []int
		var honest []model.Prediction
		for j, prediction := range block {
			if r.split.fold[first+j] != noFold {
				rows, honest = append(rows, first+j), append(honest, prediction)
			}
		}
		return r.opts.OutOfFold(flagging, rows, honest)
	}
	if r.recipe.Holdout == holdNone && len(predictions) == r.set.Len() {
		err = add(0, predictions) // they are the training items', so spare the pass
	} else {
		err = p.predict(ctx, r.set, r.split.fold, add)
	}
	if err != nil {
		return nil, err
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
		if (prompt.Contested || prompt.DividesGroups) && len(card.Prompts) < maxListed {
			card.Prompts = append(card.Prompts, prompt)
		}
	}
	card.Warnings = r.warnings(&card)
	return seal(p.whole, card)
}

// measure returns the quality of the held-out predictions.
func (r *run) measure(ctx context.Context, p *panel) (*model.Quality, error) {
	predictions, err := p.predictHeld(ctx, r.split)
	if err != nil {
		return nil, err
	}
	q, err := eval.Predictions(p.models[noFold], r.split.held, predictions)
	if err != nil {
		return nil, err
	}
	q.Overlap = agreement.Undefined("these items were held out")
	if r.recipe.Holdout == holdFolds {
		allowForCrossFitting(&q.Gain, q.Ratings)
		if q.Ordinal != nil {
			allowForCrossFitting(&q.Ordinal.Gain, q.Ratings)
		}
		if q.Groups != nil {
			allowForCrossFitting(&q.Groups.Gain, q.Ratings)
		}
	}
	return q, nil
}

// allowForCrossFitting widens the interval of a gain. Two items that agree by
// chance each help to predict the other, so luck counts twice, and a bootstrap
// that takes the predictions as given finds as little as half the variance.
// And each slope that calibration fitted to these ratings gains a nat for nothing.
func allowForCrossFitting(gain *model.Figure, ratings int) {
	const slopes = 3 // about as many as it keeps by chance
	gain.Low, gain.High = gain.Value-math.Sqrt2*(gain.Value-gain.Low)-slopes/float64(ratings), gain.Value+math.Sqrt2*(gain.High-gain.Value)
}

// describe returns the part of the card that needs no predictions.
func (r *run) describe(h *head.Head) model.Card {
	card := model.Card{
		Likelihood: r.kind, Dim: h.Shared.In, Hidden: h.Shared.Out, LowerIsBetter: r.opts.LowerIsBetter,
		About: r.opts.About, Embedding: embeddingNotes(r.set.Metadata()), Scale: r.scale, Recipe: r.recipe,
		Data: model.Data{
			Items: r.set.Len(), Ratings: len(r.set.Votes()), Annotators: len(r.set.Annotators()),
			Groups: groupCounts(r.set), GroupAnnotators: groupAnnotators(r.set), Languages: map[string]int{}, IntegerPromptIDs: true, Fingerprint: r.set.Fingerprint(),
		},
	}
	for i, has := range hasEvidence(r.set) {
		if _, integer := r.set.PromptID(i).Int(); !integer {
			card.Data.IntegerPromptIDs = false
		}
		if r.kind != head.KindComparisons {
			card.Data.Ratings += len(r.set.Scores(i))
		}
		if !has {
			card.Data.Unrated++
		} else if r.outliers[i] {
			card.Data.Outliers++
		} else if language := r.set.Language(i); language != "" {
			card.Data.Languages[language]++
		}
	}
	for _, f := range h.Features {
		card.Recipe.GroupFeatures = append(card.Recipe.GroupFeatures, f.Name)
	}
	for _, s := range r.stages {
		for _, p := range s.History {
			card.Curve = append(card.Curve, p.Epoch)
		}
	}
	return card
}

// embeddingNotes picks from a file's metadata what says how its embeddings were made.
func embeddingNotes(metadata map[string]string) map[string]string {
	notes := map[string]string{}
	for key, value := range metadata {
		if name, ok := strings.CutPrefix(key, "pluralrm.embedding."); ok {
			notes[name] = value
		}
	}
	return notes
}

// groupAnnotators counts the annotators of each group, where they have ids.
func groupAnnotators(set *data.Set) map[string]int {
	counts, seen := map[string]int{}, map[[2]string]bool{}
	add := func(group, annotator string) {
		if person := [2]string{group, annotator}; group != "" && annotator != "" && !seen[person] {
			seen[person] = true
			counts[group]++
		}
	}
	for _, v := range set.Votes() {
		add(v.Group, v.Annotator)
	}
	for i := range set.Len() {
		groups, annotators := set.GroupsOf(i), set.AnnotatorsOf(i)
		for j := range min(len(groups), len(annotators)) {
			if groups[j] >= 0 && annotators[j] >= 0 {
				add(set.Groups()[groups[j]], set.Annotators()[annotators[j]])
			}
		}
	}
	return counts
}

func (r *run) warnings(card *model.Card) []string {
	warnings := []string{}
	warn := func(when bool, format string, args ...any) {
		if when {
			warnings = append(warnings, fmt.Sprintf(format, args...))
		}
	}
	above := func(f model.Figure, bar float64) bool { return f.HasInterval() && f.Low > bar }
	q, votes := card.HeldOut, r.kind == head.KindComparisons
	warn(q == nil, "Nothing was held out, so this head's quality is unknown and its thresholds come from training predictions. Measure it with eval on other data.")
	if q != nil {
		gain := q.Gain
		if q.Ordinal != nil {
			gain = q.Ordinal.Gain
		}
		warn(!above(gain, 0), "This head is no better than a constant on held-out data: the embeddings say little about these ratings, or there are too few. Do not rank by it.")
		flags := q.Flags
		ranks := above(flags.AUROC, 0.5)
		warn(flags.AUROC.Defined() && !ranks, "Its contested flags are no better than chance on held-out data: it cannot tell which new items will divide annotators.")
		warn(ranks && flags.Precision.Defined() && !above(flags.Precision, flags.Chance.Value),
			"Its contested flags have not shown that they are better than chance on held-out data, though disagreement does order items somewhat. Read that column, not the flag.")
		warn(q.Unfamiliar > 0.5, "Most held-out embeddings are unlike the training ones: check that both come from one backbone.")
	}
	warn(!r.plain && !votes && r.calibration.logDisagreement == nil,
		"With one rating an item, disagreement cannot be told from the head's own error, so disagreement falls back to std.")
	warn(votes, "Votes do not tell disagreement from the head's own error, so disagreement equals std.")
	warn(card.Data.Outliers > 0, "%d of the embeddings lie far from all others and were left out of training; the first is that of item %s.",
		card.Data.Outliers, r.set.ID(max(0, slices.Index(r.outliers, true))))
	warn(r.split.byItem, "There are too few prompts to hold whole prompts out, so the held-out figures say nothing of new prompts.")
	if from := r.opts.InitFrom; from != nil && q != nil {
		before := from.Card().Recipe
		warn(r.recipe.Holdout != holdData && (before.Holdout != r.recipe.Holdout || before.ValShare < r.recipe.ValShare),
			"The starting model held out other items, so held-out figures are too good for any items that it was trained on.")
	}
	return warnings
}

package train

import (
	"math"
	"slices"
	"strings"

	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/internal/head"
	"pluralrm/internal/warning"
	"pluralrm/model"
)

// describe returns the part of the card that needs no predictions.
func (t task) describe(d draft, h *head.Head) model.Card {
	p := t.plan
	card := model.Card{
		Likelihood: p.kind, Dim: h.Shared.In, Hidden: h.Shared.Out, LowerIsBetter: t.lowerIsBetter,
		Labels: h.Labels, Attribute: t.name, Reading: t.reading,
		About: p.opts.About, Embedding: embeddingNotes(t.set.Metadata()), Scale: model.Scale(t.setting.Scale), Recipe: d.recipe, Curve: d.curve, People: describePeople(h, d.ratedAxes),
		Data: model.Data{
			Items: t.set.Len(), Ratings: len(t.given.Votes()), Annotators: len(t.set.Annotators()),
			Groups: groupCounts(t.given), GroupAnnotators: groupAnnotators(t.given), Languages: map[string]int{}, IntegerPromptIDs: true, Fingerprint: t.given.Fingerprint(),
		},
	}
	for i, has := range hasEvidence(t.set) {
		if _, integer := t.set.PromptID(i).Int(); !integer {
			card.Data.IntegerPromptIDs = false
		}
		if !p.votes() {
			card.Data.Ratings += len(t.given.Scores(i))
		}
		if !has {
			card.Data.Unrated++
		} else if t.inputs.outliers[i] {
			card.Data.Outliers++
		} else if language := t.set.Language(i); language != "" {
			card.Data.Languages[language]++
		}
	}
	for _, f := range h.Features {
		card.Recipe.GroupFeatures = append(card.Recipe.GroupFeatures, f.Name)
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

func setWarnings(card *model.Card, list warning.List) {
	card.Warnings, card.WarningCodes = append([]string{}, list.Warnings...), append([]string{}, list.Codes...)
}

func (t task) warnings(h *head.Head, card *model.Card) (list warning.List) {
	p := t.plan
	warn := func(when bool, code warning.Code, format string, args ...any) {
		if when {
			list.Add(code, format, args...)
		}
	}
	q, v, votes := card.HeldOut, card.Verdicts, p.votes()
	warn(q == nil, warning.NothingHeldOut, "Nothing was held out, so this model's quality is unknown and its thresholds come from training predictions. Measure it with eval on other data.")
	if q != nil {
		gain, ranks := q.MainGain(), q.Flags.AUROC.Above(0.5)
		warn(gain.Defined() && !gain.HasInterval(), warning.TooFewPrompts,
			"There are too few prompts to tell whether this model beats a constant baseline, or whether its flags beat chance. That takes five prompts, and a few dozen to be useful.")
		warn(v.Predicts.Value == model.No || !gain.Defined(), warning.NoBetterThanConstant,
			"This model is no better than a constant baseline on held-out data: the embeddings say little about these ratings, or there are too few ratings. Do not rank by it.")
		warn(v.Picks.Value == model.No && v.Predicts.Value != model.No, warning.PicksAtChance,
			"The reward is not shown to order the responses to one prompt better than chance. Its gain may come from knowing which prompts are easy, which is of no use to best-of-n or RL.")
		warn(v.Picks.Value == model.Yes && q.Picks != nil && eval.LengthSuffices(q.Picks), warning.NoBetterThanLength,
			"The reward is not shown to order the responses to one prompt better than their length alone does.")
		warn(v.Flags.Value == model.No && !ranks, warning.FlagsAtChance,
			"Predicted disagreement is no better than chance on held-out data: the model cannot tell which new items will divide annotators.%s",
			map[bool]string{true: " So it flags no item as contested, and a prompt only by its own ratings."}[card.Thresholds.Withheld])
		warn(v.Flags.Value == model.No && ranks, warning.FlagsUnreliable,
			"Predicted disagreement orders held-out items better than chance, but the contested flag is not shown to beat chance. Rank by disagreement; the flag is not reliable for this model.")
		warn(len(h.Groups) > 0 && q.Groups != nil && q.Groups.P.Value > 0.05, warning.GroupsAtChance,
			"The groups differ no more than random groups of the same annotators could. The predictions for each group describe these people, and may not hold for other members of their groups.")
	}
	warn(p.preset.refined && !votes && !p.nominal() && h.Blocks[head.DisagreementBlock].Out == 0, warning.DisagreementIsStd,
		"With one rating per item, annotators' disagreement cannot be separated from the model's own error. So the column disagreement falls back to std, which includes both.")
	warn(p.nominal() && h.Blocks[head.AmongBlock].Out == 0, warning.DisagreementIsStd, "With one label per item, annotators' disagreement cannot be separated from the model's own uncertainty. So the column disagreement includes both.")
	warn(votes, warning.DisagreementIsStd, "With votes, annotators' disagreement cannot be separated from the model's own error. So the column disagreement equals std, which includes both.")
	warn(card.Data.Outliers > 0, warning.OutliersLeftOut, "%d of the embeddings lie far from all others and were left out of training; the first is that of item %s.",
		card.Data.Outliers, t.set.ID(max(0, slices.Index(t.inputs.outliers, true))))
	warn(t.crowded != "", warning.RatingsThinned, "%s", t.crowded)
	warn(t.inputs.repeated > 0, warning.ValidationRepeats,
		"%d of the validation items repeat a training item, and were left out of the held-out figures.", t.inputs.repeated)
	warn(p.modelsAnnotators(t.set) && card.People == nil, warning.NoAnnotatorModel, "Fewer than two annotators judged more than one item, so the model cannot predict for individual annotators or for a --jury.")
	warn(t.split.byItem, warning.PromptsNotHeldOut, "There are too few prompts to hold whole prompts out, so the held-out figures say nothing of new prompts.")
	return list
}

// describePeople returns the card's account of a head's annotators.
func describePeople(h *head.Head, ratedAxes int) *model.People {
	p := h.People
	if p == nil {
		return nil
	}
	people := &model.People{Axes: p.Axes, RatedAxes: ratedAxes, Camps: []float64{}, OffsetStd: h.ScoreScale * math.Sqrt(p.Prior[head.Offset]), Noise: h.ScoreScale * math.Sqrt(p.Noise)}
	for _, camp := range p.Camps {
		people.Camps = append(people.Camps, camp.Share)
	}
	return people
}

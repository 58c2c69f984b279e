package train

import (
	"fmt"
	"slices"
	"strings"

	"pluralrm/data"
	"pluralrm/internal/head"
	"pluralrm/model"
)

// describe returns the part of the card that needs no predictions.
func describe(p plan, in inputs, d draft, h *head.Head) model.Card {
	card := model.Card{
		Likelihood: p.kind, Dim: h.Shared.In, Hidden: h.Shared.Out, LowerIsBetter: p.opts.LowerIsBetter,
		Labels: h.Labels, Attribute: p.opts.Attribute, Reading: p.opts.Reading,
		About: p.opts.About, Embedding: embeddingNotes(p.set.Metadata()), Scale: model.Scale(in.setting.Scale), Recipe: d.recipe, People: describePeople(h, d.ratedAxes),
		Data: model.Data{
			Items: p.set.Len(), Ratings: len(p.given.Votes()), Annotators: len(p.set.Annotators()),
			Groups: groupCounts(p.given), GroupAnnotators: groupAnnotators(p.given), Languages: map[string]int{}, IntegerPromptIDs: true, Fingerprint: p.given.Fingerprint(),
		},
	}
	for i, has := range hasEvidence(p.set) {
		if _, integer := p.set.PromptID(i).Int(); !integer {
			card.Data.IntegerPromptIDs = false
		}
		if !p.votes() {
			card.Data.Ratings += len(p.given.Scores(i))
		}
		if !has {
			card.Data.Unrated++
		} else if in.outliers[i] {
			card.Data.Outliers++
		} else if language := p.set.Language(i); language != "" {
			card.Data.Languages[language]++
		}
	}
	for _, f := range h.Features {
		card.Recipe.GroupFeatures = append(card.Recipe.GroupFeatures, f.Name)
	}
	for _, s := range d.stages {
		for _, progress := range s.History {
			card.Curve = append(card.Curve, progress.Epoch)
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

func warnings(p plan, in inputs, s split, h *head.Head, card *model.Card, copied float64) []string {
	warnings := []string{}
	warn := func(when bool, format string, args ...any) {
		if when {
			warnings = append(warnings, fmt.Sprintf(format, args...))
		}
	}
	above := func(f model.Figure, bar float64) bool { return f.HasInterval() && f.Low > bar }
	q, votes := card.HeldOut, p.votes()
	warn(q == nil, "Nothing was held out, so this head's quality is unknown and its thresholds come from training predictions. Measure it with eval on other data.")
	if q != nil {
		gain := q.Gain
		if q.Ordinal != nil {
			gain = q.Ordinal.Gain
		}
		warn(gain.Defined() && !gain.HasInterval(), "There are too few prompts to tell whether this head is better than a constant, or its flags than chance. It takes five, and some dozens to be useful.")
		warn(gain.HasInterval() == gain.Defined() && !above(gain, 0), "This head is no better than a constant on held-out data: the embeddings say little about these ratings, or there are too few. Do not rank by it.")
		flags := q.Flags
		ranks := above(flags.AUROC, 0.5)
		warn(flags.AUROC.HasInterval() && !ranks, "Its contested flags are no better than chance on held-out data: it cannot tell which new items will divide annotators.")
		warn(ranks && flags.Precision.Defined() && !above(flags.Precision, flags.Chance.Value),
			"Its contested flags have not shown that they are better than chance on held-out data, though disagreement does order items somewhat. Read that column, not the flag.")
		warn(len(h.Groups) > 0 && q.Groups != nil && q.Groups.P.Value > 0.05,
			"Its groups differ no more than their annotators do when dealt into groups at random. The group heads describe these people, and may not hold for others of their groups.")
		warn(q.Unfamiliar > 0.5, "Most held-out embeddings are unlike the training ones: check that both come from one backbone.")
	}
	warn(p.preset.refined && !votes && !p.nominal() && h.Blocks[head.DisagreementBlock].Out == 0,
		"With one rating an item, disagreement cannot be told from the head's own error, so disagreement falls back to std.")
	warn(p.nominal() && h.Blocks[head.AmongBlock].Out == 0, "With one label an item, disagreement cannot be told from the head's own doubt, and holds both.")
	warn(votes, "Votes do not tell disagreement from the head's own error, so disagreement equals std.")
	warn(card.Data.Outliers > 0, "%d of the embeddings lie far from all others and were left out of training; the first is that of item %s.",
		card.Data.Outliers, p.set.ID(max(0, slices.Index(in.outliers, true))))
	warn(p.crowded != "", "%s", p.crowded)
	warn(in.repeated > 0, "%d of the validation items have the embedding or the text of a training item, and were left out of the held-out figures.", in.repeated)
	warn(copied > 0, "About %.0f%% of the held-out items have a near-duplicate, judged alike, among those trained on, so the held-out figures are too good for new items. "+
		"Give near-duplicates one prompt_id.", 100*copied)
	warn(p.modelsPeople() && card.People == nil, "Fewer than two annotators judged more than one item, so the head knows nothing of them and has no jury.")
	warn(s.byItem, "There are too few prompts to hold whole prompts out, so the held-out figures say nothing of new prompts.")
	if from := p.opts.InitFrom; from != nil && q != nil {
		before := from.Card().Recipe
		warn(p.recipe.Holdout != holdData && (before.Holdout != p.recipe.Holdout || before.ValShare < p.recipe.ValShare),
			"The starting model held out other items, so held-out figures are too good for any items that it was trained on.")
	}
	return warnings
}

package eval

import (
	"context"
	"slices"
	"strings"

	"pluralrm/annotators/agreement"
	"pluralrm/data"
	"pluralrm/data/overlap"
	"pluralrm/internal/fault"
	"pluralrm/internal/head"
	"pluralrm/internal/seq"
	"pluralrm/model"
)

// A trial is a model with the items that it can be measured on: new ones, and
// training items that one of its fold models held out.
type trial struct {
	model *model.Model
	set   *data.Set
	// rows has each item's place in the set that was given, and folds its fold.
	rows  []int
	folds []int8
	// found describes the set that was given.
	found overlap.Items
}

// newTrials returns one for each model, all of the same items.
func newTrials(ctx context.Context, set *data.Set, models ...*model.Model) ([]trial, error) {
	trials, rows, judged := make([]trial, len(models)), seq.Indices(set.Len()), isJudged(set)
	for k, m := range models {
		found, err := overlap.Find(ctx, head.Of(m), set)
		if err != nil {
			return nil, err
		}
		rows = slices.DeleteFunc(rows, func(i int) bool { return found.Folds[i] == head.NoFold })
		if trials[k] = (trial{model: m, found: found}); judged && len(rows) < set.Len() && !isJudged(set.Subset(rows)) {
			return nil, nothingHeldOut(m)
		}
	}
	if !judged { // nothing is measured, so nothing is flattered
		rows = seq.Indices(set.Len())
	}
	if len(rows) < set.Len() {
		set = set.Subset(rows)
	}
	if slices.ContainsFunc(trials, func(t trial) bool { return t.found.CrossValidated() > 0 }) { // resample as training split
		var err error
		if set, _, err = overlap.JoinCopies(ctx, set); err != nil {
			return nil, err
		}
	}
	for k := range trials {
		trials[k].set, trials[k].rows, trials[k].folds = set, rows, seq.Pick(trials[k].found.Folds, rows)
	}
	return trials, nil
}

// isJudged reports whether a set has any rating or vote, of any attribute.
func isJudged(set *data.Set) bool {
	return agreement.Judged(set) || slices.ContainsFunc(set.Attributes(), func(name string) bool { return agreement.Judged(set.Attribute(name)) })
}

func newTrial(ctx context.Context, m *model.Model, set *data.Set) (trial, error) {
	trials, err := newTrials(ctx, set, m)
	if err != nil {
		return trial{}, err
	}
	return trials[0], nil
}

// fromCard returns the card's figures if they are all that m has of a set's
// cross-validation: an earlier release kept no fold models. Otherwise it returns nil.
func fromCard(m *model.Model, set *data.Set) *model.Quality {
	h, card := head.Of(m), m.Card()
	if len(h.Seen.Marks) > 0 || card.HeldOut == nil || card.Recipe.Holdout != "folds" || len(h.Extras) > 0 {
		return nil
	}
	leaked := slices.ContainsFunc(card.Warnings, func(text string) bool { return strings.Contains(text, "figures are too good") })
	if leaked || card.Data.Fingerprint != set.Fingerprint() {
		return nil
	}
	q := *card.HeldOut
	q.Overlap, q.CrossValidated = plain(1), q.Items
	return &q
}

func nothingHeldOut(m *model.Model) error {
	remedy := "train it again without --val, --val-share and --preset reference"
	switch h := head.Of(m); {
	case len(h.Seen.Marks) == 0:
		remedy = "train it again, since it is from an earlier release"
	case h.FoldModels() > 0:
		remedy = "train it again without --init-from"
	}
	return fault.Badf("the model was trained on these items and has no cross-validated prediction for them, so any figure would be too good: "+
		"give it other items (pluralrm split sets some aside), or %s", remedy)
}

// each calls f with the held-out prediction for each item.
func (t trial) each(ctx context.Context, f func(item int, p model.Prediction)) error {
	return t.model.PredictEach(ctx, t.set, t.folds, f)
}

// crossValidated counts the items that fold models predict.
func (t trial) crossValidated() int {
	return seq.Count(t.folds, func(fold int8) bool { return fold >= 0 })
}

// crossFitted reports whether those are most of them, so that intervals must allow for it.
func (t trial) crossFitted() bool { return 2*t.crossValidated() > len(t.folds) }

func (t trial) leftOut() int { return len(t.found.Folds) - len(t.folds) }

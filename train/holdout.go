package train

import (
	"context"
	"slices"

	"pluralrm/data/overlap"
	"pluralrm/internal/fault"
	"pluralrm/internal/head"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// holdOut splits the items so that no fold model is measured on one that it has
// seen, in this run or in the model that it starts from, and remembers them.
func holdOut(ctx context.Context, p plan, in inputs) (inputs, split, error) {
	earlier, before, err := p.trainedBefore(ctx)
	if err != nil {
		return in, split{}, err
	}
	s, err := assignFolds(p.recipe, in.training, before)
	if err != nil {
		return in, s, err
	}
	folds := slices.Clone(s.train.fold)
	for i, usable := range s.train.usable {
		if !usable {
			folds[i] = everyFold
		}
	}
	if in.seen, err = p.sketches.Remember(ctx, p.set, folds, in.hashes, earlier); err != nil {
		return in, s, err
	}
	if in.validation.set != nil {
		if in, err = in.withFreshValidation(ctx); err != nil {
			return in, s, err
		}
	}
	s, err = s.withHeld(p.recipe, in.validation)
	return in, s, err
}

// trainedBefore returns what the model to start from remembers, if there is one,
// and the fold that each item had in it.
func (p plan) trainedBefore(ctx context.Context) (head.Seen, []int8, error) {
	from := p.opts.InitFrom
	if from == nil {
		return head.Seen{}, nil, nil
	}
	h, recipe := head.Of(from), from.Card().Recipe
	found, err := overlap.Find(ctx, h, p.set)
	if err != nil {
		return h.Seen, nil, err
	}
	// An earlier release kept no folds, but they follow from the prompts' ids.
	if len(h.Seen.Marks) == 0 && (recipe.Holdout == holdFolds || recipe.Holdout == holdShare) {
		for i, fold := range folds(recipe, places(p.set, recipe.SplitSeed)) {
			if found.Folds[i] == noFold && fold != everyFold {
				found.Folds[i] = fold
			}
		}
	}
	return h.Seen, found.Folds, nil
}

// keepFolds returns the folds as a run that starts from a model must have them.
// Items of one place go to the fold that any of them had. An item that its
// fold model has seen all the same trains every fold model, and is not held out.
func keepFolds(recipe model.Recipe, assigned []int8, place []float64, before []int8) []int8 {
	kept := slices.Clone(assigned)
	for _, items := range stats.Members(stats.Clusters(len(place), func(i int) float64 { return place[i] })) {
		fold := assigned[items[0]]
		if had := slices.Max(seq.Pick(before, items)); had >= 0 && recipe.Holdout == holdFolds {
			fold = had
		} else if had != everyFold {
			fold = noFold
		}
		for _, i := range items {
			if kept[i] = fold; before[i] != everyFold && before[i] != fold {
				kept[i] = noFold
			}
		}
	}
	return kept
}

// withFreshValidation leaves out the validation items that repeat a training item.
func (in inputs) withFreshValidation(ctx context.Context) (inputs, error) {
	v, training := in.validation, in.training.set.Subset(marked(in.training.usable))
	found, err := overlap.Find(ctx, &head.Head{Input: in.forScoring, Seen: in.seen}, v.set)
	if err != nil {
		return in, err
	}
	fresh := without(without(v.usable, v.set.SharedWith(training)), seq.Map(found.Folds, func(fold int8) bool { return fold != everyFold }))
	if in.repeated, in.validation.usable = len(marked(v.usable))-len(marked(fresh)), fresh; in.repeated > 0 && !slices.Contains(fresh, true) {
		return in, fault.Badf("every item of --val repeats a training item: give other items, or leave --val out")
	}
	return in, nil
}

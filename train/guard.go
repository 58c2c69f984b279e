package train

import (
	"context"
	"math"
	"slices"
	"strings"

	"pluralrm/internal/head"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
)

// guardRate is the share of real responses to new prompts that the guard may take for junk.
const guardRate = 0.008

// fitGuards trains a logistic regression for each kind of corrupted copy, against
// the real responses. It returns a layer over the standardised input for each
// fold model, or none if the data has too few copies. An output above zero means junk.
//
// The bar comes from real responses that a layer did not train on. So whatever
// raters saw often, such as an unchanged sentence, stays below it.
func fitGuards(ctx context.Context, p plan, in inputs, s split) ([]head.Linear, error) {
	from, folds := guardFolds(p, s.train)
	f, unit := in.standardised().weighed(guardShares(p.blocks, from.set.Dim()))
	contest, err := newJunkContest(f, from)
	if err != nil || contest == nil {
		return inheritedGuards(p, in, folds), err
	}
	all, err := contest.solve(ctx, f.team, folds, unit)
	if err != nil {
		return nil, err
	}
	width := len(contest.kinds)

	rows := stats.Spaced(marked(from.usable), maxHeld)
	logits, err := f.project(ctx, from.set, rows, all)
	if err != nil {
		return nil, err
	}
	highest := seq.Of(len(rows), func(j int) float64 {
		first, most := width*int(from.fold[rows[j]]), math.Inf(-1)
		for k := first; k < first+width; k++ {
			most = max(most, float64(logits.Row(j)[k]+all.Bias[k]))
		}
		return most
	})
	// Where junk is easily told, the bar stays well clear of the real responses, to spare those of a new policy.
	const leastBar = -1
	bar := float32(max(leastBar, tailBound(highest, guardRate)))
	for k := range all.Bias {
		all.Bias[k] -= bar
	}
	all = in.forScoring.Unfold(f.input.Fold(all))
	return seq.Of(folds, func(m int) head.Linear { return all.Rows(m*width, (m+1)*width) }), nil
}

// inheritedGuards returns that of the model to start from, for each fold, if it has one.
func inheritedGuards(p plan, in inputs, folds int) []head.Linear {
	if p.opts.InitFrom == nil {
		return nil
	}
	from := head.Of(p.opts.InitFrom)
	if from.Guard.Out == 0 {
		return nil
	}
	return slices.Repeat([]head.Linear{in.forScoring.Unfold(from.Fold(from.Guard))}, folds)
}

// guardFolds returns the items that a guard may learn from, in the fold models'
// own folds if they have any, and the number of folds.
func guardFolds(p plan, train side) (side, int) {
	if p.recipe.Holdout == holdFolds {
		train.usable = without(train.usable, seq.Map(train.fold, func(fold int8) bool { return fold == noFold }))
		return train, p.recipe.FoldModels
	}
	recipe := p.recipe
	recipe.Holdout, recipe.FoldModels = holdFolds, 5
	held := seq.Map(train.fold, func(fold int8) bool { return fold == everyFold })
	return side{train.set, without(train.usable, held), folds(recipe, places(train.set, recipe.SplitSeed+1))}, recipe.FoldModels
}

// guardShares weighs the blocks alike, but for those of the prompt alone, which no copy changes.
func guardShares(blocks []block, dim int) map[block]float64 {
	if blocks == nil {
		blocks = []block{{hi: dim}}
	}
	shares := map[block]float64{}
	for _, b := range blocks {
		shares[b] = stats.Indicator(!strings.HasPrefix(b.name, "prompt"))
	}
	return shares
}

// averageGuard returns the guard of all folds together.
func averageGuard(guards []head.Linear) head.Linear {
	if guards == nil {
		return head.Linear{}
	}
	return head.Stack(seq.Of(guards[0].Out, func(k int) head.Linear {
		rows := head.Stack(seq.Map(guards, func(g head.Linear) head.Linear { return g.Rows(k, k+1) })...)
		return rows.Mix(slices.Repeat([]float64{1 / float64(len(guards))}, len(guards)))
	})...)
}

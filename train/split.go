package train

import (
	"slices"

	"pluralrm/annotators/agreement"
	"pluralrm/data"
	"pluralrm/internal/fault"
	"pluralrm/internal/head"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// An item's fold is the fold model that holds it out, or one of these.
const noFold, everyFold = head.NoFold, head.EveryFold

// maxHeld bounds the held-out items that stopping, calibration and the
// held-out figures are worked out on; more would add only time.
const maxHeld = 50_000

// maxHeldCells bounds those items times the groups, since calibration holds an output for each.
const maxHeldCells = 4_000_000

// A side is the items of a set that may be used, and the fold of each.
type side struct {
	set    *data.Set
	usable []bool
	fold   []int8
}

// A split says which items train, and which the head is measured on. With
// nothing held out, the latter are training items.
type split struct {
	train, held side
	// byItem says that there were too few prompts to keep each on one side.
	byItem bool
}

// assignFolds puts each training item in a fold. Before, unless nil, has the folds that
// they had in the model that training starts from.
func assignFolds(recipe model.Recipe, training side, before []int8) (split, error) {
	s, place := split{train: training}, places(training.set, recipe.SplitSeed)
	try := func(place []float64) bool {
		if s.train.fold = folds(recipe, place); before != nil {
			s.train.fold = keepFolds(recipe, s.train.fold, place, before)
		}
		return recipe.Holdout == holdNone || recipe.Holdout == holdData || s.train.sound()
	}
	// Rank the prompts, so that a few still fall evenly; failing that, the items.
	if try(place) || try(spread(place)) {
		return s, nil
	}
	copies := stats.Clusters(len(place), training.set.Copy)
	for i := range place {
		place[i] = float64(stats.Hash(recipe.SplitSeed, uint64(copies[i])))
	}
	switch s.byItem = true; {
	case try(spread(place)):
		return s, nil
	case slices.ContainsFunc(before, func(fold int8) bool { return fold != everyFold }):
		return s, fault.Badf("--init-from: that model was trained on the items that this run would hold out: give new items with --val, or --val-share 0")
	}
	return s, fault.Badf("there are too few rated items to hold any out: give more, or --val-share 0")
}

// withHeld chooses the items that the head is measured on.
func (s split) withHeld(recipe model.Recipe, validation side) (split, error) {
	training := s.train
	from := training
	if recipe.Holdout == holdData {
		from = validation
	}
	rows := slices.DeleteFunc(marked(from.usable), func(i int) bool {
		return (recipe.Holdout == holdShare || recipe.Holdout == holdFolds) && s.train.fold[i] == noFold
	})
	if len(rows) == 0 {
		return s, fault.Badf("--val has no rated item that is like the training data: give it ratings, and embed it with the same backbone")
	}
	limit := len(rows)
	if recipe.Holdout != holdNone {
		limit = maxHeld
	}
	if groups := len(training.set.Groups()); groups > 0 && (recipe.Holdout != holdNone || presets[recipe.Preset].refined) {
		limit = min(limit, maxHeldCells/groups)
	}
	if len(rows) > limit {
		rows = sample(rows, places(from.set, recipe.SplitSeed+1), limit)
	}
	s.held = side{set: from.set.Subset(rows), fold: slices.Repeat([]int8{everyFold}, len(rows))}
	if recipe.Holdout == holdFolds {
		for j, i := range rows {
			s.held.fold[j] = s.train.fold[i]
		}
	}
	return s, nil
}

// heldPrompts numbers the units in which items were held out.
func (s split) heldPrompts() []int {
	if s.byItem {
		return stats.Clusters(s.held.set.Len(), s.held.set.Copy)
	}
	return agreement.Clusters(s.held.set)
}

// folds cuts the range of places as the recipe asks.
func folds(recipe model.Recipe, place []float64) []int8 {
	fold := slices.Repeat([]int8{noFold}, len(place))
	for i, p := range place {
		switch {
		case recipe.Holdout == holdFolds:
			fold[i] = int8(p * float64(recipe.FoldModels))
		case recipe.Holdout == holdShare && p < recipe.ValShare:
			fold[i] = everyFold
		}
	}
	return fold
}

// sound reports whether something is held out and every fold model has something to train on.
func (s side) sound() bool {
	filled := map[int8]bool{}
	for i, fold := range s.fold {
		if s.usable[i] {
			filled[fold] = true
		}
	}
	if votes := s.set.Votes(); len(votes) > 0 {
		return len(filled) > 1 && slices.ContainsFunc(votes, func(v data.Vote) bool {
			return s.fold[v.A] == s.fold[v.B] && s.fold[v.A] != noFold && s.usable[v.A] && s.usable[v.B]
		})
	}
	return len(filled) > 1
}

// places puts each item in [0, 1) by its prompt. Prompts that votes join stay
// together too, unless that would put a large part of the data in one place;
// then a vote across two folds is held out from both and measured by neither.
func places(set *data.Set, seed uint64) []float64 {
	place := seq.Of(set.Len(), func(i int) float64 { return set.Place(i, seed) })
	if len(set.Votes()) == 0 {
		return place
	}
	prompt := agreement.Clusters(set)
	forest := seq.NewForest(len(place))
	for _, v := range set.Votes() {
		a, b := forest.Root(prompt[v.A]), forest.Root(prompt[v.B])
		forest[max(a, b)] = int32(min(a, b))
	}
	size, joined, first := map[int]int{}, make([]float64, len(place)), map[int]float64{}
	for i := range place {
		p := forest.Root(prompt[i])
		if size[p]++; size[p] == 1 {
			first[p] = place[i]
		}
		if size[p] > len(place)/4 {
			return place
		}
		joined[i] = first[p]
	}
	return joined
}

// spread moves the distinct places to even steps over [0, 1), in the same order.
func spread(place []float64) []float64 {
	distinct := slices.Compact(slices.Sorted(slices.Values(place)))
	even := make([]float64, len(place))
	for i, p := range place {
		rank, _ := slices.BinarySearch(distinct, p)
		even[i] = float64(rank) / float64(len(distinct))
	}
	return even
}

// sample returns the n rows of lowest place, in their order.
func sample(rows []int, place []float64, n int) []int {
	keys := seq.Pick(place, rows)
	chosen := stats.Order(keys)[:n]
	slices.Sort(chosen)
	for k, j := range chosen {
		chosen[k] = rows[j]
	}
	return chosen
}

// examples returns the training and held-out examples of an objective on each side.
// Each of an example's items must be on its side, and a held-out one's in the same fold.
func (s split) examples(onTrain, onHeld head.Objective) (train, held examples) {
	train = examples{Objective: onTrain, side: s.train}
	last := train.Layout().Rows - 1
	trains := func(item int) bool { return train.usable[item] && train.fold[item] != everyFold }
	train.list = seq.Where(train.Len(), func(e int) bool {
		return train.Weight(e) > 0 && trains(train.Item(e, 0)) && trains(train.Item(e, last))
	})
	return train, s.heldExamples(onHeld)
}

func (s split) heldExamples(objective head.Objective) examples {
	held, last := examples{Objective: objective, side: s.held}, objective.Layout().Rows-1
	held.list = seq.Where(held.Len(), func(e int) bool {
		return held.Weight(e) > 0 && held.fold[held.Item(e, 0)] == held.fold[held.Item(e, last)]
	})
	return held
}

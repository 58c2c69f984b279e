package train

import (
	"slices"

	"pluralrm/data"
	"pluralrm/internal/base/fault"
	"pluralrm/internal/base/stats"
	"pluralrm/internal/panel/agreement"
)

// An item's fold is the member that holds it out, or one of these.
const (
	noFold    int8 = -1 // every member trains on it
	everyFold int8 = -2 // none does
)

// maxHeld bounds the held-out items that stopping, calibration and the
// held-out figures are worked out on; more would add only time.
const maxHeld = 50_000

// A split says which items train and which are held out.
type split struct {
	// usable marks the items that may train, and fold gives each item's fold.
	usable []bool
	fold   []int8
	// held are the items that the head is measured on. With nothing held out
	// they are training items.
	held     *data.Set
	heldFold []int8
	// byItem says that there were too few prompts to keep each on one side.
	byItem bool
}

func (r *run) newSplit(usable []bool) (split, error) {
	s := split{usable: usable}
	place := places(r.set, r.recipe.SplitSeed)
	s.fold = r.folds(place)
	if !r.sound(s) {
		// Rank the prompts, so that a few still fall evenly; failing that, the items.
		if s.fold = r.folds(spread(place)); !r.sound(s) {
			for i := range place {
				place[i] = float64(stats.Hash(r.recipe.SplitSeed, uint64(i)))
			}
			s.fold, s.byItem = r.folds(spread(place)), true
		}
		if !r.sound(s) {
			return s, fault.Badf("there are too few rated items to hold any out: give more, or --val-share 0")
		}
	}

	from, candidates := r.set, usable
	if r.recipe.Holdout == holdData {
		from = r.opts.Validation
		candidates = hasEvidence(from)
		for i, far := range r.validationOutliers {
			candidates[i] = candidates[i] && !far
		}
	}
	var rows []int
	for i, ok := range candidates {
		if ok && (r.recipe.Holdout != holdShare || s.fold[i] == everyFold) {
			rows = append(rows, i)
		}
	}
	if len(rows) == 0 {
		return s, fault.Badf("--val has no rated item that is like the training data: give it ratings, and embed it with the same backbone")
	}
	limit := min(maxHeld, 4_000_000/max(1, len(r.set.Groups())))
	if len(rows) > limit && r.recipe.Holdout != holdNone {
		rows = sample(rows, places(from, r.recipe.SplitSeed+1), limit)
	}
	s.held, s.heldFold = from.Subset(rows), slices.Repeat([]int8{everyFold}, len(rows))
	if r.recipe.Holdout == holdFolds {
		for j, i := range rows {
			s.heldFold[j] = s.fold[i]
		}
	}
	return s, nil
}

// folds cuts the range of places as the recipe asks.
func (r *run) folds(place []float64) []int8 {
	fold := slices.Repeat([]int8{noFold}, len(place))
	for i, p := range place {
		switch {
		case r.recipe.Holdout == holdFolds:
			fold[i] = int8(p * float64(r.recipe.Members))
		case r.recipe.Holdout == holdShare && p < r.recipe.ValShare:
			fold[i] = everyFold
		}
	}
	return fold
}

// sound reports whether something is held out and every member has something to train on.
func (r *run) sound(s split) bool {
	if r.recipe.Holdout == holdNone || r.recipe.Holdout == holdData {
		return true
	}
	filled := map[int8]bool{}
	for i, fold := range s.fold {
		if s.usable[i] {
			filled[fold] = true
		}
	}
	if votes := r.set.Votes(); len(votes) > 0 {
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
	place := make([]float64, set.Len())
	for i := range place {
		place[i] = set.Place(i, seed)
	}
	if len(set.Votes()) == 0 {
		return place
	}
	prompt := agreement.Prompts(set)
	parent := make([]int, len(place))
	for i := range parent {
		parent[i] = i
	}
	root := func(p int) int {
		for parent[p] != p {
			p, parent[p] = parent[p], parent[parent[p]]
		}
		return p
	}
	for _, v := range set.Votes() {
		a, b := root(prompt[v.A]), root(prompt[v.B])
		parent[max(a, b)] = min(a, b)
	}
	size, joined, first := map[int]int{}, make([]float64, len(place)), map[int]float64{}
	for i := range place {
		p := root(prompt[i])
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
	keys := make([]float64, len(rows))
	for j, i := range rows {
		keys[j] = place[i]
	}
	chosen := stats.Order(keys)[:n]
	slices.Sort(chosen)
	for k, j := range chosen {
		chosen[k] = rows[j]
	}
	return chosen
}

// hasEvidence marks the items that have a vote or, in a set without votes, a rating.
func hasEvidence(set *data.Set) []bool {
	has := make([]bool, set.Len())
	for i := range has {
		has[i] = len(set.Votes()) == 0 && len(set.Scores(i)) > 0
	}
	for _, v := range set.Votes() {
		has[v.A], has[v.B] = true, true
	}
	return has
}

// examples returns a likelihood's training and held-out examples. Each of an
// example's items must be on its side, and a held-out one's in the same fold.
func (s split) examples(set *data.Set, likelihoodOf likelihoodOf) (train, held examples) {
	train = examples{Likelihood: likelihoodOf(set), set: set, fold: s.fold}
	held = examples{Likelihood: likelihoodOf(s.held), set: s.held, fold: s.heldFold}
	last := train.Layout().Rows - 1
	trains := func(item int) bool { return s.usable[item] && s.fold[item] != everyFold }
	for e := range train.Len() {
		if train.Weight(e) > 0 && trains(train.Item(e, 0)) && trains(train.Item(e, last)) {
			train.list = append(train.list, e)
		}
	}
	for e := range held.Len() {
		if held.Weight(e) > 0 && s.heldFold[held.Item(e, 0)] == s.heldFold[held.Item(e, last)] {
			held.list = append(held.list, e)
		}
	}
	return train, held
}

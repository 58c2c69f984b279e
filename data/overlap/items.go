package overlap

import (
	"context"
	"math"
	"slices"

	"pluralrm/data"
	"pluralrm/internal/head"
	"pluralrm/internal/seq"
)

// Items says which of a set's items a head was trained on.
type Items struct {
	// Folds has the fold model that held each item out. It is head.EveryFold for
	// a new item, and head.NoFold where the head has no prediction that is free of it.
	Folds []int8
	// Trained counts the training items among the Known ones. Those are all,
	// unless the head remembers only a part of its items.
	Trained, Known int
}

// Share is the part of the items that were trained on, or zero if none is known.
func (it Items) Share() float64 { return float64(it.Trained) / float64(max(1, it.Known)) }

// Find looks up each item of a set, whose embeddings must fit the head. An item
// counts too if the set has its text under an embedding that the head was trained on.
func Find(ctx context.Context, h *head.Head, set *data.Set) (Items, error) {
	if err := h.CheckDim(set.Dim()); err != nil {
		return Items{}, err
	}
	folds, hashed, known := make([]int8, set.Len()), make([]bool, set.Len()), make([]bool, set.Len())
	_, err := project(ctx, set, h.Seen.Sketch, func(i int, x, sketch []float32) {
		if folds[i] = head.EveryFold; len(sketch) > 0 {
			folds[i] = h.Seen.FoldOf(sketch)
		}
		if known[i] = true; folds[i] == head.EveryFold {
			hashed[i], known[i] = h.Seen.Hashed(x)
		}
		if hashed[i] || int(folds[i]) >= h.FoldModels() {
			folds[i] = head.NoFold
		}
	})
	if err != nil {
		return Items{}, err
	}
	// Among very many marks, a few match by luck.
	matches := seq.Count(folds, func(fold int8) bool { return fold != head.EveryFold })
	if lucky := h.Seen.Chance() * float64(len(folds)); float64(matches) <= lucky+4*math.Sqrt(lucky) {
		folds = slices.Repeat([]int8{head.EveryFold}, len(folds))
	}
	shareWithTwins(set, folds)

	// Where only a hash knows an item, it was trained on by an earlier release. If that
	// kept a part of its hashes, an item outside that part may be a training item too.
	partial := seq.Count(hashed, func(is bool) bool { return is })*100 > seq.Count(known, func(is bool) bool { return is })
	found := Items{Folds: folds}
	for i, fold := range folds {
		if known[i] || !partial && len(h.Seen.Marks) > 0 {
			if found.Known++; fold != head.EveryFold {
				found.Trained++
			}
		} else if partial && fold == head.EveryFold {
			folds[i] = head.NoFold
		}
	}
	return found, nil
}

// shareWithTwins gives a new item the fold of a training item that it repeats.
func shareWithTwins(set *data.Set, folds []int8) {
	ofOriginal := map[int]int8{}
	for i, fold := range folds {
		if fold == head.EveryFold {
			ofOriginal[set.Original(i)] = fold
		}
	}
	for i, fold := range folds {
		if _, wanted := ofOriginal[set.Original(i)]; wanted && fold != head.EveryFold {
			ofOriginal[set.Original(i)] = fold
		}
	}
	for i, fold := range folds {
		if fold == head.EveryFold {
			folds[i] = ofOriginal[set.Original(i)]
		}
	}
}

// LeftOut counts the items that the head has no held-out prediction for.
func (it Items) LeftOut() int {
	return seq.Count(it.Folds, func(fold int8) bool { return fold == head.NoFold })
}

// CrossValidated counts the training items that a fold model held out.
func (it Items) CrossValidated() int {
	return seq.Count(it.Folds, func(fold int8) bool { return fold >= 0 })
}

// HeldOut lists the items that are not left out.
func (it Items) HeldOut() []int {
	return seq.Where(len(it.Folds), func(i int) bool { return it.Folds[i] != head.NoFold })
}

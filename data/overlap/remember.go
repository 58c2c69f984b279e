package overlap

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/blas/blas32"

	"pluralrm/data"
	"pluralrm/internal/head"
	"pluralrm/internal/kernel"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
)

// markLength is the number of coordinates that are kept of each of so many
// items. Very many get one word each, which is 8 MB for a million.
func markLength(items int) int {
	if items > 250_000 {
		return head.WordLength
	}
	return 2 * head.WordLength
}

// widestStep, in standard deviations of a coordinate, is wide enough for the same
// text embedded in bfloat16. With three encoders that moved one by 0.01 to 0.055.
const widestStep = 0.075

// Remember returns what a head keeps of the sketched set, given each item's fold
// and hash. An item of head.EveryFold was not trained on. Before is what the model
// that training started from keeps, whose items stay.
func (s Sketches) Remember(ctx context.Context, set *data.Set, folds []int8, hashes []uint32, before head.Seen) (head.Seen, error) {
	trained := seq.Where(len(folds), func(i int) bool { return folds[i] != head.EveryFold })
	// A few embeddings that many items share are categories, which new items have too.
	if distinct := 1 + slices.Max(stats.Clusters(set.Len(), set.Original)); distinct < 5 && set.Len() > 3*distinct {
		return before, nil
	}
	var seen head.Seen
	if before.Sketch.Out == 0 {
		seen = s.markApart(set, trained, folds)
	} else {
		sketches, err := project(ctx, set, before.Sketch, nil)
		if err != nil {
			return seen, err
		}
		seen.Sketch, seen.Marks = before.Sketch, slices.Concat(others(before, sketches, trained), marks(sketches, trained, folds, 1))
		slices.SortFunc(seen.Marks, head.Mark.Compare)
	}
	seen.Marks = slices.Compact(seen.Marks)
	seen.Hashes = slices.Compact(slices.Sorted(slices.Values(slices.Concat(before.Hashes, seq.Pick(hashes, trained)))))
	seen.Hashes = slices.Clone(seen.Hashes[:min(len(seen.Hashes), head.HashLimit)])
	return seen, nil
}

// others returns the marks that none of some items' sketches matches.
func others(seen head.Seen, sketches kernel.View, items []int) []head.Mark {
	matched := make([]bool, len(seen.Marks))
	for _, i := range items {
		seen.Near(sketches.Row(i), head.Reach, func(at int, _ float64) { matched[at] = true })
	}
	return seq.Pick(seen.Marks, seq.Where(len(matched), func(at int) bool { return !matched[at] }))
}

// marks rounds some items' sketches to a step.
func marks(sketches kernel.View, items []int, folds []int8, step float32) []head.Mark {
	buffer := make([]float32, sketches.Cols)
	return seq.Map(items, func(i int) head.Mark { return head.NewMark(inSteps(buffer, sketches.Row(i), step), folds[i]) })
}

func inSteps(dst, x []float32, step float32) []float32 {
	copy(dst, x)
	blas32.Implementation().Sscal(len(dst), 1/step, dst, 1)
	return dst
}

// markApart marks the trained items at the widest step that takes no new item for
// one of them. Items of other prompts stand in for new ones, at twice the distance.
func (s Sketches) markApart(set *data.Set, trained []int, folds []int8) head.Seen {
	const finestStep, tolerated = widestStep / 65536, 0.005
	step := float32(widestStep)
	if s.rows.Cols == head.WordLength { // one word tells fewer items apart
		step /= 2
	}
	units, probes, buffer := splitUnits(set), stats.Spaced(trained, 1000), make([]float32, s.rows.Cols)
	for ; ; step /= 2 {
		unsorted, order := marks(s.rows, trained, folds, step), seq.Indices(len(trained))
		slices.SortFunc(order, func(a, b int) int { return unsorted[a].Compare(unsorted[b]) })
		seen := head.Seen{Sketch: head.NewLinear(s.layer.Out, s.layer.In), Marks: seq.Pick(unsorted, order)}
		mistaken := seq.Count(probes, func(i int) (other bool) {
			seen.Near(inSteps(buffer, s.rows.Row(i), step), 4*head.Reach, func(at int, _ float64) {
				j := trained[order[at]]
				other = other || units[j] != units[i] && set.Copy(j) != set.Copy(i)
			})
			return other
		})
		// No step helps against luck, which at twice the distance is 256 times as likely.
		if allowed := tolerated + 2*256*seen.Chance(); float64(mistaken) <= allowed*float64(len(probes)) || step <= finestStep {
			inSteps(seen.Sketch.Weight, s.layer.Weight, step)
			inSteps(seen.Sketch.Bias, s.layer.Bias, step)
			return seen
		}
	}
}

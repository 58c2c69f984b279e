package head

import (
	"maps"
	"slices"
	"unsafe"

	"pluralrm/internal/seq"
)

// Width is the number of hidden units that the head's blocks read.
func (h *Head) Width() int {
	if h.Units == nil {
		return h.Shared.Out
	}
	return len(h.Units)
}

// units returns the row of Shared behind each of them.
func (h *Head) units() []int {
	if h.Units == nil {
		return seq.Indices(h.Shared.Out)
	}
	return h.Units
}

// keep returns a head that reads only the listed ones of h's hidden units.
func (h *Head) keep(list []int) *Head {
	if len(list) == 0 { // a constant head still has a layer
		list = []int{0}
	}
	own := *h
	own.Units, own.Blocks, own.Extras = seq.Pick(h.units(), list), map[string]Linear{}, slices.Clone(h.Extras)
	for name, block := range h.Blocks {
		own.Blocks[name] = block.Columns(list)
	}
	for k, extra := range h.Extras {
		own.Extras[k].Shift = extra.Shift.Columns(list)
	}
	if h.Folds != nil {
		own.Folds = &Folds{seq.Pick(h.Folds.OfUnit, list), h.Folds.Biases}
	}
	return &own
}

// Pruned returns h without the hidden units that no block reads, other than the
// first so many, from which a later run may start.
func (h *Head) Pruned(first int) *Head {
	read := make([]bool, h.Width())
	for _, block := range slices.AppendSeq(seq.Map(h.Extras, func(e Extra) Linear { return e.Shift }), maps.Values(h.Blocks)) {
		for at, w := range block.Weight {
			read[at%block.In] = read[at%block.In] || w != 0
		}
	}
	return h.keep(seq.Where(len(read), func(u int) bool { return read[u] || u < first }))
}

// Unite returns the same heads over one shared layer, which has only the hidden
// units that they read. A unit that several have in common stands once.
func Unite(heads []*Head) []*Head {
	type unit struct {
		weights string
		bias    float32
		repeat  int // within a head, whose units stay apart
	}
	var rows []Linear
	index := map[unit]int{}
	united := seq.Map(heads, func(h *Head) *Head {
		own, repeats := *h, map[unit]int{}
		own.Units = seq.Map(h.units(), func(u int) int {
			weights := h.Shared.Row(u)
			key := unit{unsafe.String((*byte)(unsafe.Pointer(&weights[0])), 4*len(weights)), h.Shared.Bias[u], 0}
			repeats[key]++
			key.repeat = repeats[key]
			if _, seen := index[key]; !seen {
				index[key], rows = len(rows), append(rows, h.Shared.Rows(u, u+1))
			}
			return index[key]
		})
		return &own
	})
	shared := Stack(rows...)
	for _, h := range united {
		if h.Shared = shared; slices.Equal(h.Units, seq.Indices(shared.Out)) {
			h.Units = nil
		}
	}
	return united
}

// Lean returns the same heads over only the hidden units that scoring reads.
func Lean(heads []*Head) []*Head {
	return Unite(seq.Map(heads, func(h *Head) *Head { return h.Pruned(0) }))
}

// Rows returns the head's hidden units lo to hi.
func (h *Head) Rows(lo, hi int) Linear {
	return Stack(seq.Map(h.units()[lo:hi], func(u int) Linear { return h.Shared.Rows(u, u+1) })...)
}

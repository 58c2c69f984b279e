package head

import (
	"errors"
	"slices"
	"unsafe"
)

// Unite returns a head whose Attributes are the given heads over one shared
// layer. They must read their input alike. A hidden unit that several have
// from one fold model stands once, and one that nothing reads is left out.
func Unite(heads []*Head) *Head {
	first, index := heads[0], map[string]int{}
	var units []Linear
	var folds []int8 // of the units
	places := make([][]int, len(heads))
	for k, h := range heads {
		read := make([]bool, h.Shared.Out)
		for _, block := range h.Blocks {
			for at, w := range block.Weight {
				read[at%block.In] = read[at%block.In] || w != 0
			}
		}
		places[k] = slices.Repeat([]int{-1}, len(read))
		for u := range read {
			if !read[u] && len(units) > 0 {
				continue
			}
			weights := append(slices.Clone(h.Shared.Row(u)), h.Shared.Bias[u], float32(h.Folds.foldOf(u)))
			key := unsafe.String((*byte)(unsafe.Pointer(&weights[0])), 4*len(weights))
			if _, seen := index[key]; !seen {
				index[key], units = len(units), append(units, h.Shared.Rows(u, u+1))
				folds = append(folds, h.Folds.foldOf(u))
			}
			places[k][u] = index[key]
		}
	}
	whole := &Head{Input: first.Input, Shared: Stack(units...), Basis: first.Basis, Guard: first.Guard, Seen: first.Seen}
	whole.Constants = Constants{Kind: KindGaussian, ScoreScale: 1, LogVarBounds: [2]float64{-20, 20}, Familiar: first.Familiar}
	for k, h := range heads {
		blocks := map[string]Linear{}
		for name, block := range h.Blocks {
			wide := NewLinear(block.Out, len(units))
			copy(wide.Bias, block.Bias)
			for at, w := range block.Weight {
				if to := places[k][at%block.In]; to >= 0 {
					wide.Row(at / block.In)[to] += w
				}
			}
			blocks[name] = wide
		}
		constants := h.Constants
		if h.Folds != nil {
			constants.Folds = &Folds{folds, h.Folds.Biases}
		}
		whole.AddAttribute(constants, blocks)
	}
	return whole
}

// AddAttribute appends a head over h's input and shared layer.
func (h *Head) AddAttribute(c Constants, blocks map[string]Linear) {
	h.Attributes = append(h.Attributes, &Head{Input: h.Input, Shared: h.Shared, Basis: h.Basis, Guard: h.Guard, Seen: h.Seen, Blocks: blocks, Constants: c})
}

func (h *Head) checkAttributes() error {
	if len(h.Gate) > 0 && len(h.Gate) != len(h.Attributes) || slices.ContainsFunc(h.Gate, func(row []float64) bool { return len(row) != h.Basis.Out }) {
		return errors.New("the gate does not fit the attributes")
	}
	for _, own := range h.Attributes {
		if err := own.Check(); err != nil {
			return err
		}
	}
	return nil
}

// AddAttribute makes s score one more of its head's attributes, from the same
// hidden units. Each of a row's attributes is yielded before the row itself.
func (s *Scorer) AddAttribute(extras []Extra) {
	own := newScorer(s.head.Attributes[len(s.attributes)], extras)
	s.attributes = append(s.attributes, own)
	own.attribute = len(s.attributes)
}

package head

import (
	"errors"
	"slices"
)

// Folds says how to take a head apart into the fold models whose average it is.
type Folds struct {
	// OfUnit has the fold model that each hidden unit came from.
	OfUnit []int8 `json:"of_unit"`
	// Biases has, for each fold model, the bias of each block.
	Biases []map[string][]float32 `json:"biases"`
}

// FoldModels counts those that the head can be taken apart into. It is 0 unless it was cross-validated.
func (h *Head) FoldModels() int {
	if len(h.Attributes) > 0 {
		return h.Attributes[0].FoldModels()
	}
	if h.Folds == nil {
		return 0
	}
	return len(h.Folds.Biases)
}

// FoldModel returns the head that never trained on the items of a fold. It keeps
// the whole shared layer, which an adapter reads.
func (h *Head) FoldModel(fold int) *Head {
	own := *h
	own.Blocks, own.Attributes = map[string]Linear{}, nil
	for _, attribute := range h.Attributes {
		own.Attributes = append(own.Attributes, attribute.FoldModel(fold))
	}
	for name, block := range h.Blocks {
		part := NewLinear(block.Out, block.In)
		copy(part.Bias, h.Folds.Biases[fold][name])
		for at, w := range block.Weight {
			if int(h.Folds.OfUnit[at%block.In]) == fold {
				part.Weight[at] = w * float32(h.FoldModels())
			}
		}
		own.Blocks[name] = part
	}
	return &own
}

// In returns an added group as a head or its fold model has it. An adapter is the same in all.
func (e Extra) In(h *Head) Extra {
	if e.features == nil {
		return e
	}
	return h.FromFeatures(e.Name, e.features)
}

// foldOf returns the fold model of a hidden unit, or 0 for a head without any.
func (f *Folds) foldOf(unit int) int8 {
	if f == nil {
		return 0
	}
	return f.OfUnit[unit]
}

func (h *Head) checkFolds() error {
	unlike := func(own *Head) bool { return own.FoldModels() != h.FoldModels() }
	if h.Folds != nil && len(h.Folds.OfUnit) != h.Shared.Out || slices.ContainsFunc(h.Attributes, unlike) {
		return errors.New("the fold models do not fit the shared layer")
	}
	return nil
}

package head

import (
	"errors"
	"slices"

	"pluralrm/internal/seq"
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
	if h.Folds == nil {
		return 0
	}
	return len(h.Folds.Biases)
}

// FoldModel returns the head that never trained on the items of a fold.
func (h *Head) FoldModel(fold int) *Head {
	if h.foldModels != nil {
		return h.foldModels[fold]
	}
	// An adapter is the same in every fold model, and reads all units.
	adapted := slices.ContainsFunc(h.Extras, func(e Extra) bool { return e.features == nil })
	own := h.keep(seq.Where(h.Width(), func(u int) bool { return adapted || int(h.Folds.OfUnit[u]) == fold }))
	for name, block := range own.Blocks {
		copy(block.Bias, h.Folds.Biases[fold][name])
		for at := range block.Weight {
			block.Weight[at] *= float32(h.FoldModels())
			if int(own.Folds.OfUnit[at%block.In]) != fold {
				block.Weight[at] = 0
			}
		}
	}
	for k, extra := range own.Extras {
		if extra.features != nil {
			own.Extras[k] = own.FromFeatures(extra.Name, extra.features)
		}
	}
	return own
}

// SetFoldModels says which fold models h is the average of, and which of them each
// hidden unit came from. Until h is saved it keeps them whole, each with its own guard.
func (h *Head) SetFoldModels(models []*Head, ofUnit []int8) {
	h.Folds, h.foldModels = &Folds{OfUnit: ofUnit}, models
	for _, own := range models {
		biases := map[string][]float32{}
		for name, block := range own.Blocks {
			if block.Out > 0 {
				biases[name] = block.Bias
			}
		}
		h.Folds.Biases = append(h.Folds.Biases, biases)
	}
}

func (h *Head) checkUnits() error {
	if h.Width() == 0 || slices.ContainsFunc(h.Units, func(u int) bool { return u < 0 || u >= h.Shared.Out }) ||
		h.Folds != nil && len(h.Folds.OfUnit) != h.Width() {
		return errors.New("the hidden units do not fit the shared layer")
	}
	return nil
}

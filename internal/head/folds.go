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

// NewFolds returns those of so many fold models, with no biases yet.
func NewFolds(models int, ofUnit []int8) *Folds {
	return &Folds{ofUnit, seq.Of(models, func(int) map[string][]float32 { return map[string][]float32{} })}
}

// AddRow takes each fold model's bias for the next row of a block.
func (f *Folds) AddRow(block string, biases []float64) {
	for m, bias := range biases {
		f.Biases[m][block] = append(f.Biases[m][block], float32(bias))
	}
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
	// An adapter is the same in every fold model, and reads all units.
	adapted := slices.ContainsFunc(h.Extras, func(e Extra) bool { return e.features == nil })
	own := h.keep(seq.Where(h.Width(), func(u int) bool { return adapted || int(h.Folds.OfUnit[u]) == fold }))
	if h.FoldGuards != nil {
		own.Guard = h.FoldGuards[fold]
	}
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

func (h *Head) checkUnits() error {
	if h.Width() == 0 || slices.ContainsFunc(h.Units, func(u int) bool { return u < 0 || u >= h.Shared.Out }) ||
		h.Folds != nil && len(h.Folds.OfUnit) != h.Width() {
		return errors.New("the hidden units do not fit the shared layer")
	}
	return nil
}

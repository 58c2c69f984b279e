package agreement

import (
	"context"

	"pluralrm/data"
	"pluralrm/internal/panel/recall"
	"pluralrm/model"
)

// Recall says which of a set's items m was trained on.
func Recall(ctx context.Context, m *model.Model, set *data.Set) (recall.Items, error) {
	if err := checkDim(m, set); err != nil {
		return recall.Items{}, err
	}
	return recall.Find(ctx, model.PartsOf(m).Head, set)
}

// Overlap estimates the share of some items that a model was trained on.
func Overlap(found recall.Items) model.Figure {
	if found.Known == 0 {
		return Undefined("this model, from an earlier release, remembers too few of its many training items to tell")
	}
	return model.Figure{Value: float64(found.Trained) / float64(found.Known)}
}

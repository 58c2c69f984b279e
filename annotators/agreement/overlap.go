package agreement

import (
	"context"

	"pluralrm/data"
	"pluralrm/data/overlap"
	"pluralrm/model"
)

// Recall says which of a set's items m was trained on.
func Recall(ctx context.Context, m *model.Model, set *data.Set) (overlap.Items, error) {
	if err := checkDim(m, set); err != nil {
		return overlap.Items{}, err
	}
	return overlap.Find(ctx, model.PartsOf(m).Head, set)
}

// Overlap estimates the share of some items that a model was trained on.
func Overlap(found overlap.Items) model.Figure {
	if found.Known == 0 {
		return Undefined("this model, from an earlier release, remembers too few of its many training items to tell")
	}
	return model.Figure{Value: float64(found.Trained) / float64(found.Known)}
}

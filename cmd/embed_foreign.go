package cmd

import (
	"context"

	"pluralrm/data"
	"pluralrm/internal/base/fault"
	"pluralrm/internal/panel/agreement"
	"pluralrm/model"
)

// checkVectors is checkUnfamiliar for each model, on a sample of a set.
func (k *embeddingCheck) checkVectors(ctx context.Context, set *data.Set) error {
	sample := agreement.Sample(set, 512)
	for _, m := range k.models {
		if m.Dim() != set.Dim() { // predicting says so
			continue
		}
		unfamiliar := 0
		err := agreement.EachPrediction(ctx, m, sample, func(_ int, p model.Prediction) {
			if p.Unfamiliar {
				unfamiliar++
			}
		})
		if err != nil {
			return err
		}
		if err := k.checkUnfamiliar(unfamiliar, sample.Len()); err != nil {
			return err
		}
	}
	return nil
}

// checkUnfamiliar refuses data of which over a quarter is out of distribution, unless
// recipes show that it was embedded as the model's was. A few items prove nothing.
func (k *embeddingCheck) checkUnfamiliar(unfamiliar, items int) error {
	if k.allow || !k.undescribed || unfamiliar < 5 || 4*unfamiliar <= items {
		return nil
	}
	return fault.Badf("%.0f%% of the embeddings are unlike the model's training data, as those of another encoder or normalisation are: "+
		"embed them as that was (see embed --like), or give --%s if they were", 100*float64(unfamiliar)/float64(items), allowMismatchFlag)
}

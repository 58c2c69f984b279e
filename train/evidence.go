package train

import (
	"context"

	"pluralrm/annotators/agreement"
	"pluralrm/data"
	"pluralrm/model"
)

// evidence checks on held-out ratings what the flags would say of groups. Where
// annotators have ids, each check allows for the sample of people.
func evidence(ctx context.Context, p plan, held *data.Set, predictions []model.Prediction, t model.Thresholds) (e model.Evidence, err error) {
	if len(p.groups.Names) == 0 || p.recipe.Holdout == holdNone || p.votes() {
		none := model.Check{Figure: agreement.Undefined("it takes group heads and held-out ratings")}
		return model.Evidence{Groups: none, Individuals: none, DividesGroups: none}, nil
	}
	return agreement.NewPanel(held).Evidence(ctx, predictions, t)
}

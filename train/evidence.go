package train

import (
	"context"

	"pluralrm/annotators"
	"pluralrm/annotators/agreement"
	"pluralrm/internal/seq"
	"pluralrm/model"
)

// checkGroups checks on held-out ratings what the flags would say of groups. Where
// annotators have ids, each check allows for the sample of people.
func (t task) checkGroups(ctx context.Context, predictions []model.Prediction, thresholds model.Thresholds) (model.Evidence, error) {
	if len(t.groups.Names) == 0 || t.plan.recipe.Holdout == holdNone || t.plan.votes() {
		none := model.Check{Figure: agreement.Undefined("it takes group heads and held-out ratings")}
		return model.Evidence{Groups: none, Individuals: none, DividesGroups: none}, nil
	}
	return agreement.NewPanel(t.split.held.set).Evidence(ctx, predictions, thresholds)
}

// checkViewpoints says whether people's views explain the held-out spread of the
// items that would be flagged. The errors are nil where nothing was held out.
func checkViewpoints(errors *annotators.Errors, predictions []model.Prediction, threshold float64) (c model.Check) {
	flagged := func(item int) bool { return predictions[item].Viewpoint > threshold }
	if c.Items = len(seq.Where(len(predictions), flagged)); errors == nil || c.Items == 0 {
		return model.Check{Figure: agreement.Undefined("it takes an axis of viewpoint and held-out ratings")}
	}
	c.Figure = errors.Explained(flagged)
	c.Shown = c.Items >= agreement.FewestChecked && c.Figure.Low > 0
	return c
}

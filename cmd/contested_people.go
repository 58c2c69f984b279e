package cmd

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/spf13/cobra"

	"pluralrm/annotators"
	"pluralrm/annotators/agreement"
	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/internal/stats"
	"pluralrm/internal/table"
	"pluralrm/model"
)

const byViewpoint, byExcess = "viewpoint", "excess"

// orderByViewpoint returns the reason why the order means nothing, if there is one.
func (l *promptList) orderByViewpoint(card model.Card) (doubt string) {
	slices.SortStableFunc(l.prompts, func(a, b model.Prompt) int { return cmp.Compare(b.Viewpoint, a.Viewpoint) })
	switch {
	case card.People.Axes == 0:
		return "this model predicts no viewpoint, so every prompt has 0; --by excess needs none"
	case !card.Evidence.DividesViewpoints.Shown:
		return "held-out ratings did not show that this model knows where viewpoints differ"
	}
	return ""
}

// excessDoubt returns the reason why an order by excess means nothing, if there is one.
func excessDoubt(set *data.Set) string {
	if len(agreement.ScaleOf(set, 1).Levels) == 2 {
		return "on a scale of two points the variance follows wholly from the mean, so none is in excess; --by viewpoint can still tell a clash from noise"
	}
	return ""
}

// orderByExcess sets each prompt's disagreement less what is implied of it, both
// as root mean squares over its responses, and orders by that.
func (l *promptList) orderByExcess(c *cobra.Command, m *model.Model, set *data.Set) error {
	_, err := watched(c, func(ctx context.Context) (any, error) {
		predictions := make([]model.Prediction, set.Len())
		err := eval.CrossValidate(ctx, m, set, func(i int, p model.Prediction) {
			p.Groups = nil
			predictions[i] = p
		})
		if err != nil {
			return nil, err
		}
		excess, implied, err := annotators.Excess(ctx, set, predictions, m.Card().Thresholds.PriorRatings)
		sums := map[string][2]stats.Moments{}
		for i := range excess {
			id := set.PromptID(i).String()
			own := sums[id]
			own[0].Add(implied[i]+excess[i], 1)
			own[1].Add(implied[i], 1)
			sums[id] = own
		}
		l.excess = map[string]float64{}
		for id, own := range sums {
			l.excess[id] = math.Sqrt(max(0, own[0].Mean)) - math.Sqrt(max(0, own[1].Mean))
		}
		return nil, err
	})
	slices.SortStableFunc(l.prompts, func(a, b model.Prompt) int { return cmp.Compare(l.excess[b.ID], l.excess[a.ID]) })
	return err
}

// peopleColumns follow the released columns.
func (l *promptList) peopleColumns() (cols []table.Column) {
	if l.people {
		cols = append(cols, table.Floats("viewpoint", each(l.prompts, func(p *model.Prompt) float64 { return p.Viewpoint })))
		if !l.forReading {
			cols = append(cols, table.Bools("divides_viewpoints", each(l.prompts, func(p *model.Prompt) bool { return p.DividesViewpoints })))
		}
	}
	if l.excess != nil {
		cols = append(cols, table.Floats("excess", each(l.prompts, func(p *model.Prompt) float64 { return l.excess[p.ID] })))
	}
	return cols
}

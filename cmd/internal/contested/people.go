package contested

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"pluralrm/annotators"
	"pluralrm/annotators/agreement"
	"pluralrm/data"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/internal/table"
	"pluralrm/model"
)

// orderByViewpoint returns the reason why the order means nothing, if there is one.
func (l *list) orderByViewpoint() (doubt string) {
	slices.SortStableFunc(l.prompts, func(a, b model.Prompt) int { return cmp.Compare(b.Viewpoint, a.Viewpoint) })
	switch {
	case l.card.People.Axes == 0:
		return "this model predicts no viewpoint, so every prompt has 0; --by excess needs none"
	case !l.card.Evidence.DividesViewpoints.Shown:
		return "held-out ratings did not show that this model knows where viewpoints differ"
	}
	return ""
}

// orderByExcess sets each prompt's disagreement less what is implied of it, both
// as root mean squares over its responses, and orders by that.
func (l *list) orderByExcess(ctx context.Context, set *data.Set, predictions []model.Prediction) error {
	if len(agreement.ScaleOf(set, 1).Levels) == 2 {
		const doubt = "on a scale of two points the variance follows wholly from the mean, so none is in excess; --by viewpoint can still tell a clash from noise"
		if err := l.checkOrder(doubt); err != nil {
			return err
		}
	}
	excess, implied, err := annotators.Excess(ctx, set, predictions, l.card.Thresholds.PriorRatings)
	if err != nil {
		return err
	}
	l.excess = map[string]float64{}
	for _, items := range stats.Members(agreement.Prompts(set)) {
		usual := stat.Mean(seq.Pick(implied, items), nil)
		l.excess[set.PromptID(items[0]).String()] = math.Sqrt(max(0, usual+stat.Mean(seq.Pick(excess, items), nil))) - math.Sqrt(max(0, usual))
	}
	slices.SortStableFunc(l.prompts, func(a, b model.Prompt) int { return cmp.Compare(l.excess[b.ID], l.excess[a.ID]) })
	return nil
}

// peopleColumns follow the released columns.
func (l *list) peopleColumns() (cols []table.Column) {
	if people := l.card.People; people != nil && (!l.ForReading || people.Axes > 0 || l.By == ByViewpoint) {
		cols = append(cols, table.Floats("viewpoint", seq.Map(l.prompts, func(p model.Prompt) float64 { return p.Viewpoint })))
		if !l.ForReading {
			cols = append(cols, table.Bools("divides_viewpoints", seq.Map(l.prompts, func(p model.Prompt) bool { return p.DividesViewpoints })))
		}
	}
	if l.excess != nil {
		cols = append(cols, table.Floats("excess", seq.Map(l.prompts, func(p model.Prompt) float64 { return l.excess[p.ID] })))
	}
	return cols
}

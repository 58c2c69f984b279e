package explain

import (
	"cmp"
	"context"
	"math"
	"slices"

	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/internal/fault"
	"pluralrm/internal/seq"
	"pluralrm/model"
)

// An Item says why one item is contested.
type Item struct {
	Row int
	Forecast
	Spread Spread
	// Neighbours are rows of the reference.
	Neighbours []Neighbour
}

// A Query chooses the items to explain.
type Query struct {
	// Rows are explained in their order. Without any, the contested items are,
	// the most contested first.
	Rows []int
	// Top, unless it is zero, keeps the first few.
	Top        int
	Neighbours int
}

// Items explains some items of set by the rated or voted items of reference, which may be
// set itself. It returns too how many were chosen before Top cut them.
func Items(ctx context.Context, m *model.Model, set, reference *data.Set, q Query) (items []Item, chosen int, err error) {
	records := Records(reference)
	rated := seq.Where(reference.Len(), func(i int) bool { return len(reference.Scores(i)) > 0 || records[i] != Record{} })
	if len(rated) == 0 {
		return nil, 0, fault.Badf("there are no rated items to explain by: give some with --reference DATA, such as the training data, or votes with --comparisons FILE")
	}
	// With ids, a group's constant offset is among its people's offsets.
	var offsets []float64
	if len(reference.Annotators()) > 0 {
		if m, err = eval.WithGroupOffsets(ctx, m, reference); err != nil {
			return nil, 0, err
		}
		for _, name := range m.Groups() {
			offsets = append(offsets, m.Card().GroupOffsets[name])
		}
	}
	known, err := split(ctx, m, reference, offsets)
	if err != nil {
		return nil, 0, err
	}
	own := known
	if set != reference {
		if own, err = split(ctx, m, set, offsets); err != nil {
			return nil, 0, err
		}
	}
	rows := q.Rows
	if rows == nil {
		rows = seq.Where(set.Len(), func(i int) bool { return own.forecasts[i].Contested })
		slices.SortStableFunc(rows, func(a, b int) int { return cmp.Compare(own.forecasts[b].Disagreement, own.forecasts[a].Disagreement) })
	}
	if chosen = len(rows); chosen == 0 {
		return nil, 0, nil
	}
	rows = rows[:min(chosen, cmp.Or(q.Top, chosen))]
	neighbours, err := Nearest(ctx, set.Subset(rows), reference, rated, q.Neighbours, func(query, row int) bool {
		return set == reference && rows[query] == row
	})
	if err != nil {
		return nil, 0, err
	}
	predicted := Predicted(own.forecasts, known.forecasts, known.spreads)
	for k, i := range rows {
		item := Item{Row: i, Forecast: own.forecasts[i], Spread: own.spreads[i], Neighbours: neighbours[k]}
		if math.IsNaN(item.Spread.Variance) {
			item.Spread = predicted[i]
		}
		items = append(items, item)
	}
	return items, chosen, nil
}

type splitSet struct {
	forecasts []Forecast
	spreads   []Spread
}

func split(ctx context.Context, m *model.Model, set *data.Set, offsets []float64) (s splitSet, err error) {
	s.forecasts = make([]Forecast, set.Len())
	if err = eval.CrossValidate(ctx, m, set, func(i int, p model.Prediction) { s.forecasts[i] = newForecast(p, offsets) }); err != nil {
		return s, err
	}
	s.spreads, err = Spreads(ctx, set, s.forecasts)
	return s, err
}

package cmd

import (
	"context"
	"fmt"

	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/internal/base/fault"
	"pluralrm/internal/panel/agreement"
	"pluralrm/internal/panel/explain"
	"pluralrm/model"
)

// placeIfPossible is eval.PlaceAnnotators, with no axes and no camps where the ratings cannot place people.
func placeIfPossible(ctx context.Context, m *model.Model, set *data.Set) (*eval.Annotators, error) {
	all, err := eval.PlaceAnnotators(ctx, m, set)
	if fault.IsBad(err) {
		return &eval.Annotators{}, nil
	}
	return all, err
}

// viewpointSides parts the annotators into their camps or, where they form one
// cloud, into the halves of each axis. They are placed by the model if it has
// axes, and otherwise by the ratings alone, as annotators places them.
func viewpointSides(ctx context.Context, m *model.Model, set *data.Set) (sides []explain.Sides, err error) {
	if people := m.Card().People; people == nil || people.Axes == 0 {
		m = nil
	}
	all, err := placeIfPossible(ctx, m, set)
	if err != nil || all.Camps+len(all.Axes) == 0 {
		return nil, err
	}
	everyone := agreement.NewPanel(set)
	if all.Camps > 0 {
		s := explain.Sides{Kind: "camps", Panel: everyone.Regroup(all.Camps, func(a int) int { return all.People[a].Camp - 1 })}
		for camp := range all.Camps {
			s.Names = append(s.Names, fmt.Sprint("camp ", camp+1))
		}
		return []explain.Sides{s}, nil
	}
	for k := range all.Axes {
		axis := fmt.Sprint("axis_", k+1)
		sides = append(sides, explain.Sides{Kind: axis, Names: []string{axis + " low", axis + " high"}, Panel: everyone.Regroup(2, func(a int) int {
			if all.People[a].Axes[k] > 0 {
				return 1
			}
			return 0
		})})
	}
	return sides, nil
}

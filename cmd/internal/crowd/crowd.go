// Package crowd places a set's annotators for explain, inspect and report, so
// that they speak of the same axes, camps and traits.
package crowd

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"pluralrm/annotators"
	"pluralrm/annotators/agreement"
	"pluralrm/cmd/internal/explain"
	"pluralrm/data"
	"pluralrm/internal/fault"
	"pluralrm/internal/seq"
	"pluralrm/model"
)

// Placer returns m if it has axes, and otherwise nil, for the ratings alone to place people.
func Placer(m *model.Model) *model.Model {
	if people := m.Card().People; people == nil || people.Axes == 0 {
		return nil
	}
	return m
}

// Place is annotators.Estimate, with no people, axes or camps where the ratings cannot place anyone.
func Place(ctx context.Context, m *model.Model, set *data.Set) (*annotators.Estimates, error) {
	all, err := annotators.Estimate(ctx, m, set)
	if fault.IsBad(err) {
		return &annotators.Estimates{}, nil
	}
	return all, err
}

// CampName names a camp, counted from 0.
func CampName(camp int) string { return fmt.Sprint("camp ", camp+1) }

// Sides parts the annotators into their camps or, where they form one cloud, into the halves of each axis.
func Sides(all *annotators.Estimates, set *data.Set) (sides []explain.Sides) {
	if all.Camps+len(all.Axes) == 0 {
		return nil
	}
	everyone := explain.Judgements(set)
	if all.Camps > 0 {
		camps := everyone.Regroup(all.Camps, func(a int) int { return all.People[a].Camp - 1 })
		return []explain.Sides{{Kind: "camps", Names: seq.Of(all.Camps, CampName), Panel: camps}}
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
	return sides
}

// Traits measures each of a set's traits, on the axes of all too, and returns the surest first.
func Traits(ctx context.Context, set *data.Set, all *annotators.Estimates, leastPeople int) ([]agreement.TraitEffect, error) {
	places := seq.Of(len(all.Axes), func(k int) []float64 {
		return seq.Map(all.People, func(p annotators.Annotator) float64 { return p.Axes[k] })
	})
	effects, err := agreement.Traits(ctx, set, places, leastPeople)
	size := func(e agreement.TraitEffect) float64 {
		return orElse(e.Offset.Share.Value, 0) + orElse(e.Item.Share.Value, 0)
	}
	slices.SortStableFunc(effects, func(a, b agreement.TraitEffect) int {
		return cmp.Or(cmp.Compare(orElse(a.Q, 2), orElse(b.Q, 2)), cmp.Compare(size(b), size(a)))
	})
	return effects, err
}

func orElse(x, fallback float64) float64 {
	if math.IsNaN(x) {
		return fallback
	}
	return x
}

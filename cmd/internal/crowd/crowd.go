// Package crowd describes a set's annotators for annotators, explain, inspect and
// report, so that they give the same answers about axes, camps and traits.
package crowd

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"pluralrm/annotators"
	"pluralrm/annotators/agreement"
	"pluralrm/cmd/internal/describe"
	"pluralrm/cmd/internal/explain"
	"pluralrm/data"
	"pluralrm/internal/fault"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// Estimate is annotators.Estimate, by the ratings alone unless m has axes of viewpoint. It has
// no people, axes or camps where the ratings are too few to estimate anyone's parameters.
func Estimate(ctx context.Context, m *model.Model, set *data.Set) (*annotators.Estimates, error) {
	if m != nil && (m.Card().People == nil || m.Card().People.Axes == 0) {
		m = nil
	}
	all, err := annotators.Estimate(ctx, m, set)
	if fault.IsBad(err) {
		return &annotators.Estimates{}, nil
	}
	return all, err
}

// Sides sorts the annotators into their camps or, without any, into the halves of each axis.
func Sides(all *annotators.Estimates, set *data.Set) (sides []explain.Sides) {
	if all.Camps > 0 {
		camps := explain.Judgements(set).Regroup(all.Camps, func(a int) int { return all.People[a].Camp - 1 })
		return []explain.Sides{{Kind: "camps", Names: seq.Of(all.Camps, func(c int) string { return fmt.Sprint("camp ", c+1) }), Panel: camps}}
	}
	for k := range all.Axes {
		position := all.Positions(k)
		axis, halves := fmt.Sprint("axis_", k+1), explain.Judgements(set).Regroup(2, func(a int) int { return int(stats.Indicator(position[a] > 0)) })
		sides = append(sides, explain.Sides{Kind: axis, Names: []string{axis + " low", axis + " high"}, Panel: halves})
	}
	return sides
}

// DescribeEnds says what the ends of an axis, counted from 0, differ on, with a few examples each way.
func DescribeEnds(axis int, e annotators.Axis, set *data.Set, examples int, item func(row int) string) describe.Section {
	s := describe.Section{Title: fmt.Sprintf("What do the two ends of axis %d differ on?", axis+1)}
	n := func(n int) string { return describe.Count(n, "") }
	people := fmt.Sprintf("the %s at the high end", describe.Count(e.People[1], "annotator"))
	switch {
	case len(e.Higher[0])+len(e.Higher[1]) == 0:
		s.Sentences = []string{fmt.Sprintf("No single response shows it clearly: %s had enough judgements from each end to compare. More annotators on each response would help.", n(e.Compared))}
	case len(set.Votes()) > 0:
		s.Sentences = []string{fmt.Sprintf("Of the %s that both ends voted on, %s clearly differed from the %s at the low end on %s. The figures are the shares of votes that a response won.",
			describe.Count(e.Compared, "pair"), people, n(e.People[0]), n(len(e.Higher[1])))}
	default:
		s.Sentences = []string{fmt.Sprintf("Of the %s that both ends rated, %s rated %s clearly higher than the %s at the low end did, and %s clearly lower.",
			describe.Count(e.Compared, "response"), people, n(len(e.Higher[1])), n(e.People[0]), n(len(e.Higher[0])))}
	}
	for _, higher := range slices.Backward(e.Higher[:]) {
		for _, d := range higher[:min(len(higher), examples)] {
			mean := func(end int) string { return fmt.Sprintf("%.3g (%d)", d.Means[end], d.Counts[end]) }
			s.Header, s.Rows = []string{"low end's mean (n)", "high end's mean (n)", "response"}, append(s.Rows, []string{mean(0), mean(1), item(d.Row)})
		}
	}
	return s
}

// Traits measures each of a set's traits, on the axes of all too, and returns the surest first.
func Traits(ctx context.Context, set *data.Set, all *annotators.Estimates, leastPeople int) ([]agreement.TraitEffect, error) {
	effects, err := agreement.Traits(ctx, set, seq.Of(len(all.Axes), all.Positions), leastPeople)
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

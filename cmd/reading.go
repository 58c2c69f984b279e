package cmd

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"pluralrm/data"
	"pluralrm/internal/head"
	"pluralrm/model"
)

// registerAttributes adds the flag of the commands that read several attributes at once.
func (f *inputFlags) registerAttributes(c *cobra.Command) {
	c.Flags().StringSliceVar(&f.attributes, "attributes", nil,
		"read several rated `ATTRIBUTES`: columns, a pattern with * and ?, or names to put for {} in the other flags, as in --score-columns '{}_*'")
}

// registerLikelihood adds the flag of the commands that read labels without training on them.
func (f *inputFlags) registerLikelihood(c *cobra.Command) {
	c.Flags().StringVar(&f.likelihood, "likelihood", "", "`NAME` of the likelihood, as for train: categorical reads the ratings as unordered labels")
	completeWith(c, "likelihood", head.RatingKinds()...)
}

// reading is what a checkpoint remembers of the options, or nil. It holds no
// path, no condition, and no list of columns, whose names may be annotators'.
func reading(o data.Options) *model.Reading {
	patterns := func(names []string) []string {
		if slices.ContainsFunc(names, func(name string) bool { return !strings.ContainsAny(name, "*?") }) {
			return nil
		}
		return names
	}
	r := model.Reading{Columns: o.Columns, ScoreColumns: patterns(o.ScoreColumns), Counts: o.Counts, GroupBy: o.GroupBy, ScoreMap: o.ScoreMap, Missing: o.Missing}
	if o.Explode != nil {
		r.Columns = nil // their paths lead into elements
	}
	if len(r.Columns)+len(r.ScoreColumns)+len(r.Counts)+len(r.GroupBy)+len(r.ScoreMap)+len(r.Missing) == 0 {
		return nil
	}
	return &r
}

// recall makes the options fall back on how m's training data was read.
func (f *inputFlags) recall(m *model.Model) {
	if f.remembered = m.Card(); m.Attributes() != nil {
		f.remembered = m.Card().Attributes[0] // any one tells a long table
	}
}

// withRecalled adds to the options --attribute, and what the model remembers.
func (f *inputFlags) withRecalled(c *cobra.Command, o data.Options) data.Options {
	card, name := &f.remembered, cmp.Or(f.attribute, attributeOf(c))
	if given := o.Columns["score"]; name != "" {
		// A model's data need not have ratings, so its column is only fallen back on.
		o = o.For(name)
		if o.PreferFallback = true; card.Dim > 0 && given == "" {
			delete(o.Columns, "score")
		}
	}
	if r := card.Reading; r != nil {
		o.Fallback = &data.Options{Columns: r.Columns, ScoreColumns: r.ScoreColumns, Counts: r.Counts, GroupBy: r.GroupBy, ScoreMap: r.ScoreMap, Missing: r.Missing}
	}
	o.Usual = [2]float64{card.Scale.Min, card.Scale.Max}
	o.Nominal, o.Classes = card.Labels != nil || f.likelihood == head.KindCategorical, card.Labels
	return o
}

// withoutRatings drops from the fallback what a command that reads no rating would only talk of.
func withoutRatings(o data.Options) data.Options {
	if o.Fallback != nil {
		o.Fallback, o.PreferFallback = &data.Options{Columns: o.Fallback.Columns}, true
	}
	return o
}

package cmd

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"pluralrm/data"
	"pluralrm/internal/head"
	"pluralrm/model"
)

// registerAttributes adds the flag of the commands that read several attributes at once.
func (f *inputFlags) registerAttributes(c *cobra.Command) {
	c.Flags().StringSliceVar(&f.Attributes, "attributes", nil,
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
	f.remembered = m.Card().Heads()[0] // any one tells a long table
}

// withRecalled adds to the options --attribute, and what the model remembers.
func (f *inputFlags) withRecalled(c *cobra.Command, o data.Options) data.Options {
	if name := attributeOf(c); name != "" {
		given := o.Columns["score"]
		o = o.For(name)
		fallBackOnScores(&o, f.remembered, given)
	}
	f.fallBackOn(&o, f.remembered)
	return o
}

// readAttributes makes the options read all of m's attributes, each as its training data was read.
func (f *inputFlags) readAttributes(m *model.Model, o *data.Options) {
	given := o.Columns["score"]
	o.Attributes, o.Adjust = m.Attributes(), func(name string, own *data.Options) {
		if k := slices.Index(m.Attributes(), name); k >= 0 { // and not an overall rating
			fallBackOnScores(own, m.Card().Attributes[k], given)
			f.fallBackOn(own, m.Card().Attributes[k])
		}
	}
}

// fallBackOnScores lets a model's data lack the attribute's column, unless the user gave it.
func fallBackOnScores(o *data.Options, card model.Card, given string) {
	if o.PreferFallback = true; card.Dim > 0 && given == "" {
		delete(o.Columns, "score")
	}
}

func (f *inputFlags) fallBackOn(o *data.Options, card model.Card) {
	if o.Fallback = nil; card.Reading != nil {
		r := card.Reading
		o.Fallback = &data.Options{Columns: r.Columns, ScoreColumns: r.ScoreColumns, Counts: r.Counts, GroupBy: r.GroupBy, ScoreMap: r.ScoreMap, Missing: r.Missing}
	}
	o.Usual = [2]float64{card.Scale.Min, card.Scale.Max}
	o.Nominal, o.Classes = card.Labels != nil || f.likelihood == head.KindCategorical, card.Labels
}

// withoutRatings drops from the fallback what a command that reads no rating would only talk of.
func withoutRatings(o data.Options) data.Options {
	if o.Fallback != nil {
		o.Fallback, o.PreferFallback = &data.Options{Columns: o.Fallback.Columns}, true
	}
	return o
}

package scoring

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"pluralrm/internal/fault"
	"pluralrm/model"
)

// ParseWeights reads lists such as "helpful=1,toxic=0.5". It returns nil for none.
func ParseWeights(lists []string) (weights map[string]float64, err error) {
	if len(lists) == 0 {
		return nil, nil
	}
	weights = map[string]float64{}
	for pair := range strings.SplitSeq(strings.Join(lists, ","), ",") {
		name, text, _ := strings.Cut(pair, "=")
		name = strings.TrimSpace(name)
		if _, twice := weights[name]; twice {
			return nil, fault.Badf("--weights names %q twice; give it one weight", name)
		}
		if weights[name], err = strconv.ParseFloat(strings.TrimSpace(text), 64); err != nil {
			return nil, fault.Badf("--weights %q: write ATTRIBUTE=WEIGHT, as in --weights helpful=1,toxic=0.5", pair)
		}
	}
	return weights, nil
}

// Each returns the models of m's attributes.
func Each(m *model.Model) (each []*model.Model) {
	for _, name := range m.Attributes() {
		own, _ := m.Attribute(name) // it has every name that it lists
		each = append(each, own)
	}
	return each
}

// attributeFields puts each attribute's columns under its name, and then unfamiliar, which they share.
func attributeFields(m *model.Model) (fields []Field) {
	var shared Field
	for k, own := range Each(m) {
		for _, f := range Fields(own) {
			if f.Name == "unfamiliar" {
				shared = f
			}
			f.Column, f.Attribute = own.Card().Attribute+"."+f.Column, k+1
			fields = append(fields, f)
		}
	}
	return append(fields, shared)
}

// CheckReward says why the rewards would rank nothing, if so. A row may name its
// own audience in the given column, unless that is empty.
func (s *Scorer) CheckReward(audienceColumn string) error {
	if o := s.opts; audienceColumn != "" || len(o.Audience) > 0 || o.Jury != nil || o.Mix != nil || o.Rule.NeedsGroups() || o.Rule.NeedsPeople() {
		return s.model.CheckReward()
	}
	return s.model.CheckPooledReward()
}

// Floor is that of the scorer's model and rule.
func (s *Scorer) Floor() float64 { return s.floor }

// checkMix returns the mix model's labels that are none of the model's groups.
func checkMix(m, mix *model.Model) (unknown []string, err error) {
	unknown = slices.DeleteFunc(mix.Labels(), func(label string) bool { return slices.Contains(m.Groups(), label) })
	switch {
	case mix.Labels() == nil:
		return nil, fault.Badf("--mix-model needs a model that predicts a text's group: train one with --likelihood categorical")
	case mix.Dim() != m.Dim():
		return nil, fault.Badf("the mix model reads embeddings of %d dimensions and the model of %d: train both on one embedding", mix.Dim(), m.Dim())
	case len(unknown) == len(mix.Labels()):
		return nil, fault.Badf("none of the mix model's labels, %s, is a group of the model, which has %s: name them alike",
			listNames(unknown[:min(len(unknown), mostNamed)], len(unknown) > mostNamed), listNames(m.Groups()[:min(len(m.Groups()), mostNamed)], len(m.Groups()) > mostNamed))
	}
	return unknown, nil
}

// mixtures returns each row's audience as the mix model guesses it, or nil
// without one. Of a text that is unfamiliar to it, it guesses nothing.
func (s *Scorer) mixtures(ctx context.Context, rows *Rows, bad []bool) ([]model.Audience, error) {
	if s.opts.Mix == nil || len(s.opts.Audience) > 0 {
		return nil, nil
	}
	guesses, err := s.predict(ctx, s.opts.Mix, rows, bad)
	audiences, labels, shares := make([]model.Audience, len(guesses)), s.opts.Mix.Labels(), map[string]float64{}
	for row, guess := range guesses {
		if guess.Shares == nil || guess.Unfamiliar || err != nil {
			continue
		}
		clear(shares)
		for l, label := range labels {
			if _, known := s.groups[label]; !known {
				label = "" // the pooled head
			}
			shares[label] += guess.Shares[l]
		}
		audiences[row], err = s.model.Audience(shares)
	}
	return audiences, err
}

// hasAxes reports whether a model, or any of its attributes, found an axis of viewpoint.
func hasAxes(m *model.Model) bool {
	people := m.Card().People
	return people != nil && people.Axes > 0 || slices.ContainsFunc(Each(m), hasAxes)
}

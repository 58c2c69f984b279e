package scoring

import (
	"context"
	"slices"

	"pluralrm/internal/fault"
	"pluralrm/model"
)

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

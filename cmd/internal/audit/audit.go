// Package audit measures whether junk fools a reward head, whose values it holds,
// and whether it holds them in every language.
// Intervals are 95% intervals from a bootstrap over the
// audit's independent units, and every result is a function of its input alone.
package audit

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"pluralrm/cmd/internal/describe"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/internal/warning"
	"pluralrm/model"
)

// Summary is the part of every result that is in words.
type Summary struct {
	// Audit is "reward", "opinions", "hofstede" or "languages".
	Audit string `json:"audit"`
	// Model is the checksum of the audited model, if there was one.
	Model string `json:"model,omitempty"`
	warning.List
	Sections []describe.Section `json:"sections"`
}

// finish puts the warnings among the sections, so that no report shows the
// figures without them.
func (s *Summary) finish(sections ...describe.Section) {
	s.Sections = sections
	if len(s.Warnings) > 0 {
		s.Sections = append(s.Sections, describe.Section{Title: "Warnings of the " + s.Audit + " audit", Sentences: s.Warnings})
	}
}

// Figures returns the sections without that of the warnings.
func (s *Summary) Figures() []describe.Section {
	return s.Sections[:len(s.Sections)-min(1, len(s.Warnings))]
}

const pooledHead = "the pooled head"

// A Head is a model as it speaks for one audience.
type Head struct {
	Name     string
	Model    *model.Model
	Audience model.Audience
}

// NewHead returns m's head for a mixture of its groups, or without weights its
// pooled head.
func NewHead(m *model.Model, weights map[string]float64) (Head, error) {
	audience, err := m.Audience(weights)
	if err != nil {
		return Head{}, err
	}
	name := pooledHead
	if len(weights) > 0 {
		name = "the head for " + List(slices.Sorted(maps.Keys(weights)), 3)
	}
	return Head{name, m, audience}, nil
}

// reward is higher for the better item, whichever way the ratings run.
func (h Head) reward(p model.Prediction) float64 {
	return h.Model.OwnReward(p, h.Audience, model.Rule{})
}

// groupHeads returns a head for each of m's groups.
func groupHeads(m *model.Model) []Head {
	return seq.Map(m.Groups(), func(name string) Head {
		audience, _ := m.Audience(map[string]float64{name: 1}) // a weight of one is never refused
		return Head{name, m, audience}
	})
}

// unit is the standard deviation of m's training ratings. Defaults are stated
// in it, so that they mean the same on any scale.
func unit(m *model.Model) float64 { return cmp.Or(m.Card().Scale.Std, 1) }

// choose returns a share for each option, in proportion to exp(reward / temperature).
func (h Head) choose(options []model.Prediction, temperature float64) []float64 {
	shares := seq.Map(options, h.reward)
	top := slices.Max(shares)
	for o, reward := range shares {
		shares[o] = math.Exp((reward - top) / temperature)
	}
	return normalised(shares)
}

// level is the share of audits that may raise a false alarm.
const level = 0.05

// dash stands in a table for a figure that is undefined. The JSON has the reason.
const dash = "-"

func orDash(f model.Figure, spell func(model.Figure) string) string {
	if !f.Defined() {
		return dash
	}
	return spell(f)
}

// value spells a figure without its interval.
func value(f model.Figure) string { return orDash(model.Figure{Value: f.Value}, describe.Figure) }

func pValue(f model.Figure) string {
	return orDash(f, func(f model.Figure) string { return describe.Chance(f.Value) })
}

// List joins the first of some names and counts the rest.
func List(names []string, most int) string {
	if len(names) > most+1 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

func spelled(f model.Figure, format string) string {
	return orDash(f, func(f model.Figure) string { return fmt.Sprintf(format, f.Value) })
}

func one(is bool) int { return int(stats.Indicator(is)) }

package model

import (
	"slices"
	"strings"

	"pluralrm/internal/fault"
	"pluralrm/internal/head"
	"pluralrm/internal/seq"
)

// An Adapter adds one group to the model that it was fitted to. It comes from
// train.Adapt or checkpoints.LoadAdapter.
type Adapter struct {
	Group string `json:"group"`
	// Base is the checksum of that model, or of one of its attributes.
	Base string `json:"base_checksum"`
	// The group's mean is the pooled one plus Weight·hidden units + Bias, and its
	// log-variance the pooled one plus LogVar.
	Weight []float32 `json:"-"`
	Bias   float32   `json:"-"`
	LogVar float64   `json:"log_var"`
	// Ratings counts the ratings or votes that it was fitted to.
	Ratings int `json:"ratings"`
	// Gain is how much lower the NLL per rating is than the pooled head's, leaving
	// each item out in turn. For votes it is the log loss, cross-validated by prompt.
	Gain Figure `json:"gain"`
}

// WithAdapters returns a model that has the adapters' groups too.
func (m *Model) WithAdapters(adapters ...*Adapter) (*Model, error) {
	each := m.copyHeads()
	for _, a := range adapters {
		k := slices.IndexFunc(m.attributes, func(own attribute) bool { return own.checksum == a.Base })
		if k < 0 || len(a.Weight) != each[k].Width() {
			return nil, fault.Badf("the adapter for %q was fitted to another model (%.19s, not %.19s): run adapt again on this one", a.Group, a.Base, m.checksum)
		}
		if slices.Contains(groupsOf(each[k]), a.Group) {
			return nil, fault.Badf("there is a group %q already: give each adapter a name of its own", a.Group)
		}
		shift := head.Linear{Out: 1, In: len(a.Weight), Weight: slices.Clone(a.Weight), Bias: []float32{a.Bias}}
		each[k].Extras = append(each[k].Extras, head.Extra{Name: a.Group, Shift: shift, LogVar: a.LogVar})
	}
	return m.with(each), nil
}

// copyHeads returns heads to which groups may be added.
func (m *Model) copyHeads() []*head.Head {
	return seq.Map(head.All(m), func(h *head.Head) *head.Head {
		own := *h
		own.Extras = slices.Clip(h.Extras)
		return &own
	})
}

// GroupFeatures describes groups by numbers, such as survey axes.
type GroupFeatures struct {
	Groups, Columns []string
	// Values has a row for each group and a number for each column. NaN is a gap.
	Values [][]float64
}

// WithGroupFeatures returns a model that has a head for each of the described
// groups that it did not know. It must have been trained with such features.
func (m *Model) WithGroupFeatures(f GroupFeatures) (*Model, error) {
	each := m.copyHeads()
	for _, h := range each {
		if err := f.addTo(h); err != nil {
			return nil, err
		}
	}
	return m.with(each), nil
}

func (f GroupFeatures) addTo(h *head.Head) error {
	if len(h.Features) == 0 {
		return fault.Badf("this model was trained without group features: train it with --group-features")
	}
	columns := make([]int, len(h.Features))
	for j, feature := range h.Features {
		if columns[j] = slices.Index(f.Columns, feature.Name); columns[j] < 0 {
			columns[j] = slices.IndexFunc(f.Columns, func(name string) bool { return strings.EqualFold(name, feature.Name) })
		}
		if columns[j] < 0 {
			return fault.Badf("the group features lack the column %q, which the model was trained with; they have %q", feature.Name, f.Columns)
		}
	}
	for g, name := range f.Groups {
		if g >= len(f.Values) || len(f.Values[g]) != len(f.Columns) {
			return fault.Badf("group %q does not have a value for each of the %d features", name, len(f.Columns))
		}
		if !slices.Contains(groupsOf(h), name) {
			h.Extras = append(h.Extras, h.FromFeatures(name, seq.Pick(f.Values[g], columns)))
		}
	}
	return nil
}

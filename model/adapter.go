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
type Adapter struct{ parts AdapterParts }

// AdapterParts is to an Adapter what Parts is to a Model.
//
// Deprecated: it serves pluralrm's own commands. Use an Adapter's methods.
type AdapterParts struct {
	Extra   head.Extra
	Base    string // the checksum of the model
	Ratings int
	Gain    Figure
}

// Adapter assembles the parts.
func (p AdapterParts) Adapter() *Adapter { return &Adapter{p} }

// AdapterPartsOf takes an adapter apart.
//
// Deprecated: it serves pluralrm's own commands.
func AdapterPartsOf(a *Adapter) AdapterParts { return a.parts }

// Group names the adapter's group.
func (a *Adapter) Group() string { return a.parts.Extra.Name }

// Ratings is the number of ratings or votes that the adapter was fitted to.
func (a *Adapter) Ratings() int { return a.parts.Ratings }

// Gain is how much lower the NLL per rating is than the pooled head's, leaving
// each item out in turn. For votes it is the log loss, cross-validated by prompt.
func (a *Adapter) Gain() Figure { return a.parts.Gain }

// WithAdapters returns a model that has the adapters' groups too.
func (m *Model) WithAdapters(adapters ...*Adapter) (*Model, error) {
	with := *m
	with.extras = slices.Clone(m.extras)
	with.attributes = slices.Clone(m.attributes)
	for _, a := range adapters {
		if k := slices.IndexFunc(m.attributes, func(own *Model) bool { return own.checksum == a.parts.Base }); k >= 0 {
			var err error
			if with.attributes[k], err = with.attributes[k].WithAdapters(a); err != nil {
				return nil, err
			}
			continue
		}
		if a.parts.Base != m.Checksum() || a.parts.Extra.Shift.In != m.head.Shared.Out {
			return nil, fault.Badf("the adapter for %q was fitted to another model (%.19s, not %.19s): run adapt again on this one",
				a.Group(), a.parts.Base, m.Checksum())
		}
		if slices.Contains(with.Groups(), a.Group()) {
			return nil, fault.Badf("there is a group %q already: give each adapter a name of its own", a.Group())
		}
		with.extras = append(with.extras, a.parts.Extra)
	}
	return with.repacked(), nil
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
	if m.attributes != nil {
		return m.eachAttribute(func(own *Model) (*Model, error) { return own.WithGroupFeatures(f) })
	}
	if len(m.head.Features) == 0 {
		return nil, fault.Badf("this model was trained without group features: train it with --group-features")
	}
	columns := make([]int, len(m.head.Features))
	for j, feature := range m.head.Features {
		if columns[j] = slices.Index(f.Columns, feature.Name); columns[j] < 0 {
			columns[j] = slices.IndexFunc(f.Columns, func(name string) bool { return strings.EqualFold(name, feature.Name) })
		}
		if columns[j] < 0 {
			return nil, fault.Badf("the group features lack the column %q, which the model was trained with; they have %q", feature.Name, f.Columns)
		}
	}
	with := *m
	with.extras = slices.Clone(m.extras)
	for g, name := range f.Groups {
		if g >= len(f.Values) || len(f.Values[g]) != len(f.Columns) {
			return nil, fault.Badf("group %q does not have a value for each of the %d features", name, len(f.Columns))
		}
		if slices.Contains(with.Groups(), name) {
			continue
		}
		values := seq.Pick(f.Values[g], columns)
		with.extras = append(with.extras, m.head.FromFeatures(name, values))
	}
	return with.repacked(), nil
}

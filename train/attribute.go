package train

import (
	"fmt"
	"maps"
	"slices"

	"pluralrm/annotators/agreement"
	"pluralrm/data"
	"pluralrm/internal/fault"
	"pluralrm/internal/head"
	"pluralrm/internal/seq"
	"pluralrm/model"
)

// An attribute is one thing that was rated, and gets a head.
type attribute struct {
	// name is the card's. Key is the same for one of several, and else empty.
	name, key     string
	lowerIsBetter bool
	reading       *model.Reading
	// given has the caller's ratings. In set and validation crowded items are thinned, and crowded says so.
	given, set, validation *data.Set
	crowded                string
	// groups are those that get a head, and groupWeight weighs their ratings in the pooled one.
	groups      head.Groups
	groupWeight map[string]float64
	// weighing says how much the votes of a ranking count.
	weighing agreement.Weighing
	// from is the head to start from, or nil.
	from *head.Head
}

// attributesOf lists those of a set. One without any has the one that its ratings or votes are of.
func attributesOf(set *data.Set, o Options) ([]attribute, error) {
	names := slices.DeleteFunc(slices.Clone(set.Attributes()), func(name string) bool { return name == o.Overall })
	if err := o.checkAttributes(set, names); err != nil {
		return nil, err
	}
	all := []attribute{{name: o.Attribute, reading: o.Reading}}
	if names != nil {
		all = seq.Map(names, func(name string) attribute {
			return attribute{name: name, key: name, reading: readingOf(o.Reading, name)}
		})
	}
	for k := range all {
		a := &all[k]
		a.given, a.lowerIsBetter, a.weighing = a.of(set), o.lowerIsBetter(a.key), data.Vote.Weight
		if o.Validation != nil {
			if a.validation = a.of(o.Validation); a.validation == nil {
				return nil, fault.Badf("--val lacks the attribute %q", a.name)
			}
		}
		if o.InitFrom != nil {
			a.from = head.All(o.InitFrom)[k]
		}
	}
	return all, nil
}

// checkAttributes checks the options against the names of the attributes that get a head.
func (o *Options) checkAttributes(set *data.Set, names []string) error {
	if o.InitFrom != nil && !slices.Equal(o.InitFrom.Attributes(), names) {
		return fault.Badf("--init-from needs the same --attributes in the same order, since they share hidden units: that model has %q, and this run %q", o.InitFrom.Attributes(), names)
	}
	if set.Attributes() == nil {
		if o.Overall != "" || o.LowerIsBetterFor != nil {
			return fault.Badf("--overall and --lower-is-better=NAMES need --attributes")
		}
		return nil
	}
	for _, name := range append(slices.Clone(o.LowerIsBetterFor), o.Overall) {
		if name != "" && set.Attribute(name) == nil {
			return fault.Badf("%q is not one of the attributes %q", name, set.Attributes())
		}
	}
	switch {
	case len(names) < 2:
		return fault.Badf("--attributes needs two or more, and there are %q: for one, write --attribute NAME", names)
	case o.Overall != "" && len(set.Votes()) > 0:
		return fault.Badf("--overall and votes both say how to weigh the attributes; keep one")
	case o.Preset == presetReference:
		return fault.Badf("--preset reference is one plain head, for parity with PyTorch: train each attribute with --attribute NAME")
	case o.Likelihood == head.KindCategorical:
		return fault.Badf("labels have no mean to add up into one reward, so --attributes takes no --likelihood categorical: train each with --attribute NAME")
	case o.ContestedThreshold != nil || o.PromptThreshold != nil:
		return fault.Badf("each attribute has units of its own, so one threshold cannot serve them: use --contested-share")
	}
	return nil
}

func (o *Options) lowerIsBetter(attribute string) bool {
	return o.LowerIsBetter || slices.Contains(o.LowerIsBetterFor, attribute)
}

// of returns a set's ratings of the attribute, or nil if it has none.
func (a *attribute) of(set *data.Set) *data.Set {
	if a.key == "" {
		return set
	}
	return set.Attribute(a.key)
}

// blame names one of several attributes in an error.
func (a *attribute) blame(err error) error {
	if a.key == "" {
		return err
	}
	return fmt.Errorf("attribute %q: %w", a.key, err)
}

// settle thins the attribute's crowded items and chooses its groups.
func (a *attribute) settle(p *plan) error {
	if a.set = a.given; p.preset.refined {
		if a.set, a.crowded = thinCrowded(a.given); a.validation != nil {
			a.validation, _ = thinCrowded(a.validation)
		}
	}
	counts := groupCounts(a.set)
	if p.preset.refined && !p.opts.NoGroups && !p.nominal() && len(counts) > 1 {
		a.groups.Names = slices.Sorted(maps.Keys(counts))
		a.groups.Sizes = seq.Map(a.groups.Names, func(name string) float64 { return float64(counts[name]) })
	}
	if p.opts.BalanceGroups {
		a.groupWeight = balance(counts)
	}
	return p.checkData(a.set, a.validation, counts)
}

// together returns a set that has all the attributes' ratings, as of gives them, or nil if that does.
func together(all []attribute, of func(attribute) *data.Set) (*data.Set, error) {
	sets := seq.Map(all, of)
	if len(sets) == 1 || sets[0] == nil {
		return sets[0], nil
	}
	return sets[0].WithAttributes(seq.Map(all, func(a attribute) string { return a.key }), sets)
}

// readingOf returns how one attribute was read.
func readingOf(all *model.Reading, name string) *model.Reading {
	r := or(all, model.Reading{})
	o := data.Options{Columns: r.Columns, ScoreColumns: r.ScoreColumns, Counts: r.Counts}.For(name)
	r.Columns, r.ScoreColumns, r.Counts = o.Columns, o.ScoreColumns, o.Counts
	return &r
}

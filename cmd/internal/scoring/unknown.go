package scoring

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"pluralrm/internal/fault"
	"pluralrm/internal/seq"
	"pluralrm/internal/spelling"
	"pluralrm/internal/table"
	"pluralrm/model"
)

const allowUnknown = "--allow-unknown gives such rows the prediction for everybody"

// checkSpelling refuses a row's unknown group or person that looks like a known one.
func (s *Scorer) checkSpelling(source string, unknown []string) error {
	if s.opts.AllowUnknown || len(unknown) == 0 {
		return nil
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(unknown))) {
		meant := ""
		if s.opts.Jury != nil {
			meant = s.opts.Jury.Resembling(name)
		} else if at := slices.IndexFunc(s.model.Groups(), func(group string) bool { return spelling.Misspells(name, group) }); at >= 0 {
			meant = s.model.Groups()[at]
		}
		if meant != "" {
			return fault.Badf("%s: %.60q is unknown, and looks like %q: correct it or, if it is new, %s", cmp.Or(source, "the request"), name, meant, allowUnknown)
		}
	}
	return nil
}

// CheckMatched refuses a finished job in which almost no row's group or person was known.
func (s *Scorer) CheckMatched() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	const fewest = 5 // rows; a few may all be one newcomer's
	if c := s.counts; !s.opts.AllowUnknown && c.named >= fewest && 20*c.unmatched > 19*c.named {
		return fault.Badf("%s; check the column or, if they are new, %s", s.describeUnknown(fmt.Sprintf("only %d of %d rows name a known one", c.named-c.unmatched, c.named)), allowUnknown)
	}
	return nil
}

func (c *counts) addUnknown(name string) {
	if len(c.unknown) < mostNamed {
		c.unknown[strings.Clone(name)] = true
	}
	c.moreUnknown = c.moreUnknown || !c.unknown[name]
}

// Unknown describes the groups or people that were asked for and are not known, or is empty.
func (s *Scorer) Unknown() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.describeUnknown("")
}

func (s *Scorer) describeUnknown(consequence string) string {
	names := slices.Sorted(maps.Keys(s.counts.unknown))
	if s.opts.Jury != nil && len(names) > 0 {
		return fmt.Sprintf("unknown annotator %s: %s (the jury has %d, such as %s)", listNames(names, s.counts.moreUnknown),
			cmp.Or(consequence, "the jury lacks them, which --strict makes an error"), s.opts.Jury.Len(), listNames([]string{s.opts.Jury.First()}, false))
	}
	return describeGroups(s.model, names, s.counts.moreUnknown, consequence)
}

// describeGroups names groups that m lacks, what follows from it, and the groups that it has.
func describeGroups(m *model.Model, names []string, more bool, consequence string) string {
	if len(names) == 0 {
		return ""
	}
	has, groups := "it was trained without groups", m.Groups()
	if len(groups) > 0 {
		has = "it has " + listNames(groups[:min(len(groups), mostNamed)], len(groups) > mostNamed)
	}
	return fmt.Sprintf("unknown group %s: %s (%s)%s", listNames(names, more), cmp.Or(consequence, "the model lacks it, which --strict makes an error"), has, table.DidYouMean(names[0], groups))
}

func listNames(names []string, more bool) string {
	quoted := seq.Map(names, func(name string) string { return `"` + table.Cut(table.Printable(name), 40) + `"` })
	if more {
		return strings.Join(quoted, ", ") + " and more"
	}
	return strings.Join(quoted, ", ")
}

package scoring

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"

	"pluralrm/internal/fault"
	"pluralrm/internal/seq"
	"pluralrm/internal/table"
	"pluralrm/model"
)

const allowUnknown = "--allow-unknown gives such rows the pooled head"

// checkSpelling refuses a row's unknown group or person that looks like a known one.
func (s *Scorer) checkSpelling(source string, unknown []string) error {
	if s.opts.AllowUnknown || len(unknown) == 0 {
		return nil
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(unknown))) {
		meant, found := "", false
		if s.opts.Jury != nil {
			meant, found = s.opts.Jury.folded[fold(name)]
		} else if at := slices.IndexFunc(s.model.Groups(), func(group string) bool { return misspells(name, group) }); at >= 0 {
			meant, found = s.model.Groups()[at], true
		}
		if found {
			return fault.Badf("%s: %.60q is unknown, and looks like %q: correct it or, if it is new, %s", cmp.Or(source, "the request"), name, meant, allowUnknown)
		}
	}
	return nil
}

// fold drops what tools and typists change in a name: case, punctuation, spaces and leading zeros.
func fold(name string) string {
	return cmp.Or(strings.TrimLeft(strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name), "0"), name)
}

// misspells allows one slip in a word of five letters or more, and two in one of
// ten. Shorter names, and those with digits, differ by as little on purpose.
func misspells(name, known string) bool {
	name, known = fold(name), fold(known)
	slips := min(2, len([]rune(known))/5)
	if strings.ContainsFunc(name+known, unicode.IsDigit) || len(name) > 2*len(known) || slips == 0 {
		return name == known
	}
	sorted := func(word string) string { return string(slices.Sorted(slices.Values([]rune(word)))) }
	edits := levenshtein.ComputeDistance(name, known)
	return edits <= slips || edits == 2 && sorted(name) == sorted(known) // two letters swapped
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
		return s.opts.Jury.describeUnknown(names, s.counts.moreUnknown, cmp.Or(consequence, "the jury lacks them, which --strict makes an error"))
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

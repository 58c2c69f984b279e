// Package contested lists the prompts that people disagree on, from a model's card or from data.
package contested

import (
	"cmp"
	"context"
	"slices"

	"pluralrm/annotators/agreement"
	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/internal/fault"
	"pluralrm/internal/stats"
	"pluralrm/internal/table"
	"pluralrm/model"
)

// The figures that prompts can be ordered by.
const (
	ByDisagreement = "disagreement"
	ByGroups       = "between-groups"
	ByViewpoint    = "viewpoint"
	ByExcess       = "excess"
)

// Options say which prompts to list, and how.
type Options struct {
	By string
	// All keeps the prompts that are not flagged, and allows an order that held-out data did not confirm.
	All bool
	// Top, if not zero, keeps only the first so many.
	Top int
	// MinGroupSize is the fewest people of a group that is named.
	MinGroupSize int
	// Votes orders by the set's votes even where no pair has two.
	Votes bool
	// ForReading leaves out the columns that only a program needs.
	ForReading bool
	Note       func(format string, args ...any)
	Warn       func(text string)
}

// A list holds the prompts of one attribute.
type list struct {
	Options
	card       model.Card
	prompts    []model.Prompt
	text       map[string]string // by id
	integerIDs bool
	groups     bool
	offsets    map[string]float64 // nil if they are not known
	excess     map[string]float64 // by id; nil unless it was asked for
	// unfamiliar is the share of the items that are.
	unfamiliar float64
}

// Check says why m's prompts cannot be listed so, if they cannot.
func (o Options) Check(m *model.Model) error {
	switch several := m.Attributes() != nil; {
	case several && o.Votes:
		return fault.Badf("votes are on the whole response, and the listing is of each attribute's ratings: pick one head with --attribute NAME")
	case several && o.By != ByDisagreement:
		return fault.Badf("--by %s gives figures in each attribute's own units, which have no common order: add --attribute NAME, one of %q", o.By, m.Attributes())
	case o.By == ByGroups && len(m.Groups()) == 0:
		return fault.Badf("it has no group heads to rank by: train it on ratings with groups")
	case o.By == ByViewpoint && m.Card().People == nil:
		return fault.Badf("it knows nothing of annotators: train it on ratings that name theirs, or use --by excess")
	}
	return nil
}

// Table lists the prompts of a set or, if that is nil, those of m's card.
// It also returns the share of the set's items that are unfamiliar.
func Table(ctx context.Context, m *model.Model, set *data.Set, o Options) (cols []table.Column, unfamiliar float64, err error) {
	var each []*list
	for _, own := range m.Heads() {
		card := own.Card()
		l := &list{Options: o, card: card, prompts: slices.Clone(card.Prompts), integerIDs: card.Data.IntegerPromptIDs, groups: len(own.Groups()) > 0, offsets: card.GroupOffsets}
		if set != nil {
			if err := l.fill(ctx, own, cmp.Or(set.Attribute(card.Attribute), set)); err != nil {
				return nil, 0, err
			}
		}
		each = append(each, l)
	}
	if len(each) > 1 {
		return across(each), each[0].unfamiliar, nil
	}
	l := each[0]
	if set == nil {
		l.fromCard()
	}
	err = l.arrange()
	return l.columns(), l.unfamiliar, err
}

// fill lists a set's prompts.
func (l *list) fill(ctx context.Context, m *model.Model, set *data.Set) error {
	m, err := eval.WithGroupOffsets(ctx, m, set)
	if err != nil {
		return err
	}
	tally, predictions := m.Tally().NamingGroupsOf(l.MinGroupSize), make([]model.Prediction, set.Len())
	l.text, l.integerIDs, l.offsets = map[string]string{}, true, m.Card().GroupOffsets
	err = eval.CrossValidate(ctx, m, set, func(i int, p model.Prediction) {
		id := set.PromptID(i).String()
		_, integer := set.PromptID(i).Int()
		l.integerIDs, l.unfamiliar = l.integerIDs && integer, l.unfamiliar+stats.Indicator(p.Unfamiliar)/float64(set.Len())
		if text := cmp.Or(l.text[id], set.Prompt(i), set.Response(i)); text != "" {
			l.text[id] = text
		}
		tally.Add(id, p, set.Scores(i))
		p.Groups = nil
		predictions[i] = p
	})
	switch l.prompts = tally.Prompts(); {
	case err != nil:
		return err
	case l.By == ByExcess:
		return l.orderByExcess(ctx, set, predictions)
	case l.Votes || len(set.Votes()) > len(agreement.Pairs(set)):
		l.orderByVotes(m, set, predictions)
	}
	return nil
}

// arrange chooses the prompts and orders them.
func (l *list) arrange() (err error) {
	switch {
	case l.By == ByGroups:
		err = l.checkOrder(l.orderByGroups())
	case l.By == ByViewpoint:
		err = l.checkOrder(l.orderByViewpoint())
	case l.By == ByDisagreement && !l.All:
		l.prompts = slices.DeleteFunc(l.prompts, func(p model.Prompt) bool { return !p.Contested })
	}
	if err == nil {
		l.prompts = top(l.Options, l.prompts)
	}
	return err
}

// top returns as many of the prompts as were asked for.
func top[T any](o Options, prompts []T) []T {
	if len(prompts) == 0 {
		o.Note("no prompt is flagged")
	}
	return prompts[:min(cmp.Or(o.Top, len(prompts)), len(prompts))]
}

// checkOrder refuses an order that would mean nothing, for the reason given, if there is one.
func (o Options) checkOrder(doubt string) error {
	switch {
	case doubt == "":
	case !o.All:
		return fault.Badf("--by %s: %s. Leave out --by, or add --all to list every prompt's figure all the same", o.By, doubt)
	default:
		o.Warn(doubt)
	}
	return nil
}

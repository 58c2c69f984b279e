package cmd

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"pluralrm/annotators/agreement"
	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/internal/fault"
	"pluralrm/internal/sink"
	"pluralrm/internal/table"
	"pluralrm/model"
)

type contestedFlags struct {
	input           inputFlags
	output          outputFlags
	all             bool
	by, comparisons string
	top             int
	// minGroupSize is the fewest people of a group that is named.
	minGroupSize int
}

const byGroups = "between-groups"

var contestedOrders = []string{"disagreement", byGroups, byViewpoint, byExcess}

func newContestedCommand() *cobra.Command {
	var f contestedFlags
	c := &cobra.Command{
		Use:   "contested MODEL [DATA...]",
		Short: "List the prompts that people disagree on",
		Long: `Contested lists flagged prompts, most contested first: the checkpoint's own
training prompts, or those of DATA.

A prompt's disagreement is the root mean square over its responses. Its basis is
predicted, observed, or blended from both by the number of ratings. What is said
of groups is always predicted; inspect DATA -o FILE gives what was observed.

With votes, disagreement is the standard deviation of a vote on the prompt's pairs,
from 0 to about 0.5, and a prompt is flagged if they split more evenly than 3 to 1.

A group's constant offset is the same on every prompt, so it is kept apart:
--by between-groups orders by the rest, and lowest and highest are its ends.

--by viewpoint orders by the spread that people's views explain, which tells a
clash from noise. --by excess orders by the disagreement beyond what a response's
mean and its raters' habits imply, and needs DATA.`,
		Example: `  pluralrm contested model.safetensors
  pluralrm contested model.safetensors items.arrow --top 20
  pluralrm contested model.safetensors items.arrow --by between-groups -o divided.csv`,
		Args: needs(1, "a model", "model.safetensors"),
		RunE: f.run,
	}
	c.Flags().BoolVar(&f.all, "all", false, "list every prompt of DATA, flagged or not, and in an order of --by that held-out data did not confirm")
	c.Flags().StringVar(&f.by, "by", "disagreement", "`FIGURE` to order by: disagreement; or between-groups, viewpoint or excess, which rank all prompts")
	c.Flags().IntVar(&f.top, "top", 0, "list only the first `N`")
	c.Flags().IntVar(&f.minGroupSize, "min-group-size", model.DefaultMinGroupSize, "compare and name only groups of at least `N` people")
	c.Flags().StringVar(&f.comparisons, "comparisons", "", "order by how far the pairwise votes in a `FILE` of a, b, winner are split")
	f.output.register(c)
	f.input.register(c)
	completeWith(c, "by", contestedOrders...)
	return c
}

func (f *contestedFlags) run(c *cobra.Command, args []string) error {
	if !slices.Contains(contestedOrders, f.by) {
		return fault.Badf("--by %q is not one of %s", f.by, strings.Join(contestedOrders, ", "))
	}
	if f.by == byExcess && len(args) == 1 {
		return fault.Badf("--by excess is worked out on data: give it after the model")
	}
	if f.comparisons != "" && (len(args) == 1 || f.by == byExcess) {
		return fault.Badf("--comparisons needs the items as DATA after the model, and does not go with --by excess")
	}
	if f.top < 0 {
		return fault.Badf("--top must be 1 or more")
	}
	if f.minGroupSize < 1 {
		return fault.Badf("--min-group-size must be 1 or more")
	}
	m, err := openModel(c, args[0])
	if err != nil {
		return err
	}
	if m.Attributes() != nil && f.comparisons != "" {
		return fault.Badf("--comparisons needs one head: pick it with --attribute NAME")
	} else if m.Attributes() != nil {
		return f.runAttributes(c, m, args)
	}
	if f.by == byGroups && len(m.Groups()) == 0 {
		return fault.Badf("%s has no group heads to rank by: train it on ratings with groups", args[0])
	}
	if f.by == byViewpoint && m.Card().People == nil {
		return fault.Badf("%s knows nothing of annotators: train it on ratings that name theirs, or use --by excess", args[0])
	}
	out, err := f.output.open(c, slices.Concat(args, f.input.files(), []string{f.comparisons})...)
	if err != nil {
		return err
	}
	defer out.Abort()

	list := promptList{prompts: slices.Clone(m.Card().Prompts), integerIDs: m.Card().Data.IntegerPromptIDs, groups: len(m.Groups()) > 0, forReading: out.format == sink.Terminal}
	list.minGroupSize, list.offsets = f.minGroupSize, m.Card().GroupOffsets
	list.people = m.Card().People != nil && (!list.forReading || m.Card().People.Axes > 0 || f.by == byViewpoint)
	everything := f.all || f.by != "disagreement"
	if len(args) > 1 {
		if err := f.input.check.addModel(c, args[0], m); err != nil {
			return err
		}
		if err := f.readPrompts(c, m, args[1:], &list); err != nil {
			return err
		}
	} else if d := m.Card().Data; everything || max(d.ContestedPrompts, d.DividingPrompts) > len(list.prompts) {
		note(c, "a checkpoint keeps only flagged prompts, here %d of %d; give DATA to list them all", len(list.prompts), d.Prompts)
	}
	if len(args) == 1 {
		list.fromCard(c, m.Card())
	}
	if !everything {
		list.prompts = slices.DeleteFunc(list.prompts, func(p model.Prompt) bool { return !p.Contested })
	}
	switch f.by {
	case byGroups:
		err = f.checkOrder(c, list.orderByGroups(c, m.Card()))
	case byViewpoint:
		err = f.checkOrder(c, list.orderByViewpoint(m.Card()))
	}
	if err != nil {
		return err
	}
	if f.top > 0 {
		list.prompts = list.prompts[:min(f.top, len(list.prompts))]
	}
	if len(list.prompts) == 0 {
		note(c, "no prompt is flagged")
	}
	if err := out.Write(list.columns()...); err != nil {
		return err
	}
	return out.Commit()
}

func (f *contestedFlags) readPrompts(c *cobra.Command, m *model.Model, paths []string, list *promptList) error {
	f.input.recall(m)
	set, err := f.input.load(c, paths, func(o *data.Options) { o.Comparisons = f.comparisons })
	if err != nil {
		return err
	}
	defer func() { _ = set.Close() }()
	unfamiliar, err := list.fill(c, m, set)
	warnIfUnfamiliar(c, unfamiliar)
	if err == nil && f.by != byExcess && (f.comparisons != "" || len(set.Votes()) > len(agreement.Pairs(set))) {
		err = list.fromVotes(c, m, set)
	}
	if err == nil && f.by == byExcess {
		err = cmp.Or(f.checkOrder(c, excessDoubt(set)), list.orderByExcess(c, m, set))
	}
	return about(paths, err)
}

// checkOrder refuses an order that would mean nothing, for the reason given, if there is one.
func (f *contestedFlags) checkOrder(c *cobra.Command, doubt string) error {
	switch {
	case doubt == "":
	case !f.all:
		return fault.Badf("--by %s: %s. Leave out --by, or add --all to list every prompt's figure all the same", f.by, doubt)
	default:
		warn(c, doubt)
	}
	return nil
}

// A promptList lays prompts out as a table.
type promptList struct {
	prompts            []model.Prompt
	text               map[string]string // by id
	groups, forReading bool
	integerIDs         bool
	minGroupSize       int
	offsets            map[string]float64 // nil if they are not known
	people             bool
	excess             map[string]float64 // by id; nil unless it was asked for
}

// fill lists a set's prompts, and returns the share of its items that are unfamiliar.
func (l *promptList) fill(c *cobra.Command, m *model.Model, set *data.Set) (float64, error) {
	m, err := eval.WithGroupOffsets(c.Context(), m, set)
	if err != nil {
		return 0, err
	}
	tally, unfamiliar := m.Tally().NamingGroupsOf(l.minGroupSize), 0
	l.text, l.integerIDs, l.offsets = map[string]string{}, true, m.Card().GroupOffsets
	_, err = watched(c, func(ctx context.Context) (any, error) {
		return nil, eval.CrossValidate(ctx, m, set, func(i int, p model.Prediction) {
			id := set.PromptID(i).String()
			_, integer := set.PromptID(i).Int()
			l.integerIDs = l.integerIDs && integer
			tally.Add(id, p, set.Scores(i))
			if text := cmp.Or(l.text[id], set.Prompt(i), set.Response(i)); text != "" {
				l.text[id] = text
			}
			if p.Unfamiliar {
				unfamiliar++
			}
		})
	})
	if err != nil {
		return 0, err
	}
	l.prompts = tally.Prompts()
	return float64(unfamiliar) / float64(max(1, set.Len())), nil
}

func (l *promptList) columns() []table.Column {
	type prompt = *model.Prompt
	ps := l.prompts
	ids := each(ps, func(p prompt) string { return p.ID })
	cols := []table.Column{
		table.IDs("prompt_id", ids, l.integerIDs),
		table.Floats("disagreement", each(ps, func(p prompt) float64 { return p.Disagreement })),
		table.Texts("basis", each(ps, func(p prompt) string { return string(p.Basis) })),
	}
	if !l.forReading {
		cols = append(cols,
			table.Floats("predicted", each(ps, func(p prompt) float64 { return p.Predicted })),
			table.Floats("observed", each(ps, func(p prompt) float64 { return *cmp.Or(p.Observed, new(math.NaN())) })),
			table.Ints("items", each(ps, func(p prompt) int { return p.Items })),
			table.Ints("ratings", each(ps, func(p prompt) int { return p.Ratings })))
	}
	if !l.forReading || slices.ContainsFunc(ps, func(p model.Prompt) bool { return !p.Contested }) {
		cols = append(cols, table.Bools("contested", each(ps, func(p prompt) bool { return p.Contested })))
	}
	if l.groups || !l.forReading {
		cols = append(cols, table.OptionalTexts("contested_by", each(ps, func(p prompt) string { return string(p.ContestedBy) })))
	}
	if l.groups {
		cols = append(cols, table.Floats("between_groups", each(ps, func(p prompt) float64 { return p.BetweenGroups })))
		if !l.forReading {
			cols = append(cols,
				table.Texts("between_groups_basis", each(ps, func(prompt) string { return string(model.Predicted) })),
				table.Bools("divides_groups", each(ps, func(p prompt) bool { return p.DividesGroups })))
		}
		if l.forReading {
			cols = append(cols, l.offsetColumns()[0])
		}
		cols = append(cols,
			table.OptionalTexts("lowest", each(ps, func(p prompt) string { return p.LowGroup })),
			table.OptionalTexts("highest", each(ps, func(p prompt) string { return p.HighGroup })))
	}
	var text []table.Column
	if len(l.text) > 0 {
		text = append(text, table.Texts("prompt", each(ps, func(p prompt) string { return l.text[p.ID] })))
	}
	if l.forReading {
		return slices.Concat(cols, l.peopleColumns(), text)
	}
	if cols = append(cols, text...); l.groups {
		cols = append(cols, l.offsetColumns()...)
	}
	return append(cols, l.peopleColumns()...)
}

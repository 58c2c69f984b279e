package cmd

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"pluralrm/cmd/internal/crowd"
	"pluralrm/cmd/internal/describe"
	"pluralrm/cmd/internal/explain"
	"pluralrm/data"
	"pluralrm/internal/fault"
	"pluralrm/internal/seq"
	"pluralrm/internal/sink"
	"pluralrm/internal/table"
	"pluralrm/model"
)

type explainFlags struct {
	input                                   inputFlags
	output                                  outputFlags
	comparisons                             string
	ids, reference                          []string
	terms, topics, all                      bool
	top, neighbours, clusters, minGroupSize int
}

const (
	mostNeighbours = 100
	// A terminal gets so many items, or findings on each question, unless it asks for more.
	itemsOnScreen, findingsOnScreen = 10, 20
)

func newExplainCommand() *cobra.Command {
	var f explainFlags
	c := &cobra.Command{
		Use:   "explain MODEL DATA...",
		Short: "Say why items are contested, and which terms and topics are",
		Long: `Explain takes each contested item of DATA, or those of --id. It gives the nearest
judged items with their ratings or votes, and splits its variance into what its
mean implies, how strict its raters are, viewpoints, groups and the rest.

--terms answers three questions about words and phrases. Which go with divided
prompts, whose ratings disagree most? Which bring more disagreement than the mean
rating explains? Which do groups of people rate differently? --topics does the
same for clusters of the embeddings. Both keep false discoveries to 5%.

A model of several attributes gets rows for each, and a column that names it.`,
		Example: `  pluralrm explain model.safetensors items.arrow --top 5
  pluralrm explain model.safetensors new.arrow --reference items.arrow --id 17
  pluralrm explain model.safetensors items.arrow --terms -o glossary.csv
  pluralrm explain model.safetensors items.arrow --topics
  pluralrm explain model.safetensors items.arrow --comparisons votes.csv --terms`,
		Args: modelAndData,
		RunE: f.run,
	}
	flags := c.Flags()
	flags.StringArrayVar(&f.ids, "id", nil, "explain the item with this `ID`, or that prompt's items, contested or not (repeatable)")
	flags.StringArrayVar(&f.reference, "reference", nil, "take the rated items from this `DATA`, which the flags on ratings then describe (repeatable)")
	flags.StringVar(&f.comparisons, "comparisons", "", "explain by the pairwise votes in a `FILE` of a, b, winner")
	flags.IntVar(&f.neighbours, "neighbours", 3, "show `N` rated items beside each")
	flags.BoolVar(&f.terms, "terms", false, "list the words and phrases that go with disagreement")
	flags.BoolVar(&f.topics, "topics", false, "list the clusters of embeddings that go with disagreement")
	flags.IntVar(&f.clusters, "clusters", 0, "make `N` topics (default: by the size of the data, up to 40)")
	flags.BoolVar(&f.all, "all", false, "list the terms or topics that are not beyond chance too")
	flags.IntVar(&f.top, "top", 0, "list only the first `N`")
	flags.IntVar(&f.minGroupSize, "min-group-size", model.DefaultMinGroupSize, "test and name only groups of at least `N` people")
	f.output.register(c)
	f.input.register(c)
	return c
}

func (f *explainFlags) check(c *cobra.Command) error {
	glossary := f.terms || f.topics
	switch {
	case f.terms && f.topics:
		return fault.Badf("--terms and --topics each make a table of their own; give one")
	case glossary && (f.ids != nil || c.Flags().Changed("neighbours")):
		return fault.Badf("--id and --neighbours are for single items; leave them out with --terms and --topics")
	case f.all && !glossary:
		return fault.Badf("--all is for --terms and --topics; name items that are not contested with --id")
	case f.clusters != 0 && (!f.topics || f.clusters < 2 || f.clusters > explain.MostTopics):
		return fault.Badf("--clusters goes with --topics, and must be from 2 to %d", explain.MostTopics)
	case f.neighbours < 0 || f.neighbours > mostNeighbours:
		return fault.Badf("--neighbours must be from 0 to %d", mostNeighbours)
	case f.top < 0:
		return fault.Badf("--top must be 1 or more")
	case f.minGroupSize < 1:
		return fault.Badf("--min-group-size must be 1 or more")
	}
	return nil
}

func (f *explainFlags) run(c *cobra.Command, args []string) error {
	if err := f.check(c); err != nil {
		return err
	}
	out, err := f.output.open(c, slices.Concat(args, f.reference, f.input.files(), []string{f.comparisons})...)
	if err != nil {
		return err
	}
	defer out.Abort()
	m, set, err := f.input.loadRated(c, args, "explain divides up the disagreement", []string{f.comparisons}, func(o *data.Options) {
		if o.Comparisons = f.comparisons; f.reference != nil {
			o.Ratings, o.Annotators, o.GroupBy, o.ScoreColumns, o.Comparisons, o.Shared = "", "", nil, nil, "", true
		}
	})
	if err != nil {
		return err
	}
	defer func() { _ = set.Close() }()
	reference, names := set, args[1:]
	if f.reference != nil {
		if reference, err = f.input.loadFor(c, m, f.reference, func(o *data.Options) { o.Embeddings, o.Comparisons, o.Shared = nil, f.comparisons, true }); err != nil {
			return err
		}
		defer func() { _ = reference.Close() }()
		names = slices.Concat(names, f.reference)
	}
	write, onScreen := f.writeItems, out.format == sink.Terminal && f.output.toStdout()
	if f.terms || f.topics {
		write = f.writeGlossary
	}
	for _, own := range m.Heads() {
		e := explained{c, out, onScreen, "", own, set, reference}
		if m.Attributes() != nil {
			e.attribute = own.Card().Attribute
			if e.set, e.reference = set.Attribute(e.attribute), reference.Attribute(e.attribute); reference == set {
				e.reference = e.set
			}
		}
		if err := write(e); err != nil {
			return about(names, err)
		}
	}
	if onScreen {
		return nil
	}
	return out.Commit()
}

// explained is one attribute's share of a run. The attribute is named only where the model has several.
type explained struct {
	*cobra.Command
	out            *output
	onScreen       bool
	attribute      string
	model          *model.Model
	set, reference *data.Set
}

func (e explained) named(text string) string {
	if e.attribute == "" {
		return text
	}
	return e.attribute + ": " + text
}

// write gives a terminal the sections, and anything else the columns, which have so many rows.
func (e explained) write(sections []describe.Section, rows int, columns []table.Column) error {
	if e.onScreen {
		for k := range sections {
			sections[k].Title = e.named(sections[k].Title)
		}
		if e.attribute != "" {
			defer fmt.Fprintln(e.OutOrStdout())
		}
		return describe.Text(e.OutOrStdout(), sections)
	}
	if e.attribute != "" {
		columns = append(columns, table.Texts("attribute", slices.Repeat([]string{e.attribute}, rows)))
	}
	return e.out.Write(columns...)
}

func (f *explainFlags) writeItems(e explained) (err error) {
	query := explain.Query{Top: f.top, Neighbours: f.neighbours}
	if query.Rows, err = findRows(e.set, f.ids); err != nil {
		return err
	}
	if e.onScreen && f.top == 0 && f.ids == nil {
		query.Top = itemsOnScreen
	}
	chosen := 0
	items, err := watched(e.Command, func(ctx context.Context) (items []explain.Item, err error) {
		items, chosen, err = explain.Items(ctx, e.model, e.set, e.reference, query)
		return items, err
	})
	if err != nil {
		return err
	}
	if chosen == 0 {
		note(e.Command, "%s", e.named("the model flags no item; name some with --id"))
	} else if f.top == 0 && chosen > len(items) {
		note(e.Command, "%sthese are the first %d of %d contested items; --top N or -o FILE gives more", e.named(""), len(items), chosen)
	}
	list := itemList{e.set, e.reference, items, f.neighbours, spellJudgements(e.set), spellJudgements(e.reference)}
	return e.write(list.sections(), len(items), list.columns())
}

// findRows returns the items with some ids. An id that no item has may be a prompt's.
func findRows(set *data.Set, ids []string) (rows []int, err error) {
	items, prompts := map[string][]int{}, map[string][]int{}
	for i := 0; i < set.Len() && ids != nil; i++ {
		items[set.ID(i).Key()], prompts[set.PromptID(i).Key()] = []int{i}, append(prompts[set.PromptID(i).Key()], i)
	}
	find := func(id string) []int {
		if own, ok := items[data.TextID(id).Key()]; ok {
			return own
		}
		return prompts[data.TextID(id).Key()]
	}
	for _, id := range ids {
		if find(id) == nil {
			return nil, fault.Badf("--id %q is the id of no item and no prompt; the first item's is %q", id, set.ID(0))
		}
		rows = append(rows, find(id)...)
	}
	return rows, nil
}

func (f *explainFlags) writeGlossary(e explained) error {
	m, set, thing := e.model, e.reference, "term"
	var g *explain.Glossary
	findings, err := watched(e.Command, func(ctx context.Context) ([]explain.Finding, error) {
		all, err := crowd.Estimate(ctx, m, set)
		if err != nil {
			return nil, err
		}
		if g, err = explain.NewGlossary(ctx, m, set, explain.Options{MinGroupSize: f.minGroupSize, Sides: crowd.Sides(all, set)}); err != nil {
			return nil, err
		}
		if f.topics {
			thing = "topic"
			return g.Topics(ctx, f.clusters)
		}
		return g.Terms(ctx)
	})
	if err != nil {
		return err
	}
	listed := func(found explain.Finding) bool { return f.all || found.Found() }
	most := cmp.Or(f.top, findingsOnScreen)
	if !e.onScreen {
		most = len(findings)
	}
	answers := g.Answers(thing, findings, most, listed)
	sections := seq.Map(answers, func(a explain.Answer) describe.Section { return a.Section })
	for k := 0; k < len(sections) && !e.onScreen; k++ {
		note(e.Command, "%s", e.named(strings.Join(sections[k].Sentences, " ")))
	}
	findings = slices.DeleteFunc(findings, func(found explain.Finding) bool { return !listed(found) })
	findings = findings[:min(len(findings), cmp.Or(f.top, len(findings)))]
	return e.write(sections, len(findings), findingColumns(set, findings))
}

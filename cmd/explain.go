package cmd

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"pluralrm/cmd/internal/crowd"
	"pluralrm/cmd/internal/explain"
	"pluralrm/data"
	"pluralrm/internal/fault"
	"pluralrm/internal/sink"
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
	// itemsOnScreen is how many items a terminal gets, unless it asks for more.
	itemsOnScreen = 10
)

func newExplainCommand() *cobra.Command {
	var f explainFlags
	c := &cobra.Command{
		Use:   "explain MODEL DATA...",
		Short: "Say why items are contested, and which terms and topics are",
		Long: `Explain takes each contested item of DATA, or those of --id. It gives the nearest
judged items with their ratings or votes, and splits its variance into what its
mean implies, its raters' habits, viewpoints, groups and the rest.

--terms lists the words and phrases that go with more disagreement than their
items' means imply, or with a gap between groups or camps. --topics does the same
for clusters of the embeddings. Both keep false discoveries to 5%.`,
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
	flags.BoolVar(&f.terms, "terms", false, "list the loaded words and phrases")
	flags.BoolVar(&f.topics, "topics", false, "list the loaded clusters of embeddings")
	flags.IntVar(&f.clusters, "clusters", 0, "make `N` topics (default: by the size of the data, up to 40)")
	flags.BoolVar(&f.all, "all", false, "list terms or topics whatever their q")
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
	f.input.onOneScale = "explain divides up the disagreement"
	m, set, err := f.input.loadWithModel(c, args, func(o *data.Options) {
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
		if reference, err = f.input.load(c, f.reference, func(o *data.Options) { o.Embeddings, o.Comparisons, o.Shared = nil, f.comparisons, true }); err != nil {
			return err
		}
		defer func() { _ = reference.Close() }()
		names = slices.Concat(names, f.reference)
	}
	if f.terms || f.topics {
		err = f.writeGlossary(c, out, m, reference)
	} else {
		err = f.writeItems(c, out, m, set, reference)
	}
	return about(names, err)
}

func (f *explainFlags) writeItems(c *cobra.Command, out *output, m *model.Model, set, reference *data.Set) error {
	query, onScreen := explain.Query{Top: f.top, Neighbours: f.neighbours}, out.format == sink.Terminal && f.output.toStdout()
	var err error
	if query.Rows, err = findRows(set, f.ids); err != nil {
		return err
	}
	if onScreen && f.top == 0 && f.ids == nil {
		query.Top = itemsOnScreen
	}
	chosen := 0
	items, err := watched(c, func(ctx context.Context) (items []explain.Item, err error) {
		items, chosen, err = explain.Items(ctx, m, set, reference, query)
		return items, err
	})
	if err != nil {
		return err
	}
	if chosen == 0 {
		note(c, "the model flags no item; name some with --id")
	} else if f.top == 0 && chosen > len(items) {
		note(c, "these are the first %d of %d contested items; --top N or -o FILE gives more", len(items), chosen)
	}
	list := itemList{set, reference, items, f.neighbours, spellJudgements(set), spellJudgements(reference)}
	if onScreen {
		return list.print(c.OutOrStdout())
	}
	if err := out.Write(list.columns()...); err != nil {
		return err
	}
	return out.Commit()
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

func (f *explainFlags) writeGlossary(c *cobra.Command, out *output, m *model.Model, set *data.Set) error {
	thing, tests := "term", 0
	var g *explain.Glossary
	findings, err := watched(c, func(ctx context.Context) (findings []explain.Finding, err error) {
		all, err := crowd.Place(ctx, crowd.Placer(m), set)
		if err != nil {
			return nil, err
		}
		if g, err = explain.NewGlossary(ctx, m, set, explain.Options{MinGroupSize: f.minGroupSize, Sides: crowd.Sides(all, set)}); err != nil {
			return nil, err
		}
		if f.topics {
			thing = "topic"
			findings, tests, err = g.Topics(ctx, f.clusters)
		} else {
			findings, tests, err = g.Terms(ctx)
		}
		return findings, err
	})
	if err != nil {
		return err
	}
	switch {
	case g.Basis == model.Predicted:
		note(c, "too few items have two ratings, or pairs two votes, so these findings describe the model's predictions; --reference DATA gives rated items")
	case g.TwoLevels:
		note(c, "on a scale of two levels an item's mean fixes its variance, so disagreement is set against items with the same predicted mean")
	}
	if tests == 0 {
		note(c, "no %s stands in enough prompts to be tested", thing)
	} else if findings[0].Q > explain.FalseDiscoveries {
		note(c, "no %s stands out from chance in %d tests; the nearest is %q, at q = %.2g, and --all lists the rest", thing, tests, findings[0].Term, findings[0].Q)
	}
	if !f.all {
		findings = slices.DeleteFunc(findings, func(f explain.Finding) bool { return f.Q > explain.FalseDiscoveries })
	}
	if f.top > 0 {
		findings = findings[:min(f.top, len(findings))]
	}
	if err := out.Write(findingColumns(set, g.Basis, findings, out.format == sink.Terminal)...); err != nil {
		return err
	}
	return out.Commit()
}

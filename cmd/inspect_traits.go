package cmd

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/spf13/cobra"

	"pluralrm/annotators/agreement"
	"pluralrm/cmd/internal/crowd"
	"pluralrm/cmd/internal/describe"
	"pluralrm/data"
	"pluralrm/internal/fault"
	"pluralrm/internal/table"
	"pluralrm/model"
)

// inspectTraits writes a row for each column of the annotators' file, the surest first.
func inspectTraits(c *cobra.Command, in *inputFlags, paths []string, asJSON bool, out *outputFlags) error {
	if in.annotators == "" {
		return fault.Badf("--traits needs a table with a row for each annotator: give --annotators FILE")
	}
	if asJSON && out.toStdout() && out.format != "" {
		return fault.Badf("--json and the table of traits cannot share stdout; send the table to a file with -o")
	}
	format, err := out.resolve(c)
	if err != nil {
		return err
	}
	set, err := in.load(c, paths, func(o *data.Options) { o.NoEmbeddings, o.NoText, o.Traits = true, true, true })
	if err != nil {
		return err
	}
	defer func() { _ = set.Close() }()
	if len(set.Traits()) == 0 {
		return fault.Badf("%s has no column beside the annotators' ids; add one for each trait", in.annotators)
	}
	effects, err := watched(c, func(ctx context.Context) ([]agreement.TraitEffect, error) {
		all, err := crowd.Place(ctx, nil, set)
		if err != nil {
			return nil, err
		}
		return crowd.Traits(ctx, set, all, model.DefaultMinGroupSize)
	})
	if err != nil {
		return err
	}
	if n := len(set.Annotators()); n < 8 {
		note(c, "%d annotators can be dealt into two groups in too few ways for any trait to reach p = 0.05", n)
	}
	inputs := slices.Concat(paths, in.files())
	switch {
	case asJSON && out.toStdout():
	case format == data.FormatTable && out.toStdout():
		return describe.Text(c.OutOrStdout(), describe.Traits(effects))
	default:
		if err := out.writeTable(c, inputs, traitColumns(effects)...); err != nil || !asJSON {
			return err
		}
	}
	return printJSON(c.OutOrStdout(), map[string]any{"traits": each(effects, newTraitJSON)})
}

func traitKind(e *agreement.TraitEffect) string {
	if e.Numeric {
		return "numeric"
	}
	return "categories"
}

// figureColumns lays out a figure as name, and its interval as stem_low and stem_high.
func figureColumns[T any](rows []T, name, stem string, get func(*T) model.Figure) []table.Column {
	bound := func(pick func(model.Figure) float64) []float64 {
		return each(rows, func(row *T) float64 {
			if f := get(row); f.HasInterval() {
				return pick(f)
			}
			return math.NaN()
		})
	}
	return []table.Column{
		table.Floats(name, each(rows, func(row *T) float64 { return get(row).Value })),
		table.Floats(stem+"_low", bound(func(f model.Figure) float64 { return f.Low })),
		table.Floats(stem+"_high", bound(func(f model.Figure) float64 { return f.High })),
	}
}

func traitColumns(effects []agreement.TraitEffect) []table.Column {
	type effect = *agreement.TraitEffect
	tested := func(name, stem string, get func(effect) agreement.Tested) []table.Column {
		return append(figureColumns(effects, name, stem, func(e effect) model.Figure { return get(e).Share }),
			table.Floats(stem+"_p", each(effects, func(e effect) float64 { return get(e).P })))
	}
	cols := slices.Concat(
		[]table.Column{
			table.Texts("trait", each(effects, func(e effect) string { return e.Name })),
			table.Texts("kind", each(effects, traitKind)),
			table.Ints("people", each(effects, func(e effect) int { return e.People })),
			table.Ints("levels", each(effects, func(e effect) int { return e.Levels })),
		},
		tested("offset_share", "offset", func(e effect) agreement.Tested { return e.Offset }),
		tested("item_share", "item", func(e effect) agreement.Tested { return e.Item }),
		[]table.Column{
			table.Floats("p", each(effects, func(e effect) float64 { return e.P })),
			table.Floats("q", each(effects, func(e effect) float64 { return e.Q })),
			table.OptionalTexts("highest", each(effects, func(e effect) string { return e.Highest })),
			table.OptionalTexts("lowest", each(effects, func(e effect) string { return e.Lowest })),
		})
	for axis := range effects[0].Axes {
		name := fmt.Sprint("axis_", axis+1)
		cols = append(cols, tested(name, name, func(e effect) agreement.Tested { return e.Axes[axis] })...)
	}
	return append(cols, table.OptionalTexts("reason", each(effects, func(e effect) string { return cmp.Or(e.Offset.Share.Reason, e.Item.Share.Reason) })))
}

type testedJSON struct {
	Share model.Figure `json:"share"`
	P     *float64     `json:"p"`
}

type traitJSON struct {
	Trait       string       `json:"trait"`
	Kind        string       `json:"kind"`
	People      int          `json:"people"`
	Levels      int          `json:"levels"`
	OffsetShare model.Figure `json:"offset_share"`
	OffsetP     *float64     `json:"offset_p"`
	ItemShare   model.Figure `json:"item_share"`
	ItemP       *float64     `json:"item_p"`
	P           *float64     `json:"p"`
	Q           *float64     `json:"q"`
	Highest     string       `json:"highest,omitempty"`
	Lowest      string       `json:"lowest,omitempty"`
	Axes        []testedJSON `json:"axes"`
}

func orNull(x float64) *float64 {
	if math.IsNaN(x) {
		return nil
	}
	return &x
}

func newTraitJSON(e *agreement.TraitEffect) traitJSON {
	return traitJSON{
		Trait: e.Name, Kind: traitKind(e), People: e.People, Levels: e.Levels,
		OffsetShare: e.Offset.Share, OffsetP: orNull(e.Offset.P), ItemShare: e.Item.Share, ItemP: orNull(e.Item.P),
		P: orNull(e.P), Q: orNull(e.Q), Highest: e.Highest, Lowest: e.Lowest,
		Axes: each(e.Axes, func(t *agreement.Tested) testedJSON { return testedJSON{t.Share, orNull(t.P)} }),
	}
}

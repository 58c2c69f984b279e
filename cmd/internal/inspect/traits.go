package inspect

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"pluralrm/annotators/agreement"
	"pluralrm/cmd/internal/crowd"
	"pluralrm/data"
	"pluralrm/internal/seq"
	"pluralrm/internal/table"
	"pluralrm/model"
)

type effect = agreement.TraitEffect

// Traits tests each of the annotators' traits against their ratings, and returns the surest first.
func Traits(ctx context.Context, set *data.Set) ([]effect, error) {
	all, err := crowd.Estimate(ctx, nil, set)
	if err != nil {
		return nil, err
	}
	return crowd.Traits(ctx, set, all, model.DefaultMinGroupSize)
}

func traitKind(e effect) string {
	if e.Numeric {
		return "numeric"
	}
	return "categories"
}

// TraitColumns lays out a row for each trait.
func TraitColumns(effects []effect) []table.Column {
	tested := func(name, stem string, get func(effect) agreement.Tested) []table.Column {
		noInterval := seq.Map(effects, func(e effect) bool { return !get(e).Share.HasInterval() })
		return []table.Column{
			table.Floats(name, seq.Map(effects, func(e effect) float64 { return get(e).Share.Value })),
			table.Floats(stem+"_low", seq.Map(effects, func(e effect) float64 { return get(e).Share.Low })).WithNulls(noInterval),
			table.Floats(stem+"_high", seq.Map(effects, func(e effect) float64 { return get(e).Share.High })).WithNulls(noInterval),
			table.Floats(stem+"_p", seq.Map(effects, func(e effect) float64 { return get(e).P })),
		}
	}
	cols := slices.Concat(
		[]table.Column{
			table.Texts("trait", seq.Map(effects, func(e effect) string { return e.Name })),
			table.Texts("kind", seq.Map(effects, traitKind)),
			table.Ints("people", seq.Map(effects, func(e effect) int { return e.People })),
			table.Ints("levels", seq.Map(effects, func(e effect) int { return e.Levels })),
		},
		tested("offset_share", "offset", func(e effect) agreement.Tested { return e.Offset }),
		tested("item_share", "item", func(e effect) agreement.Tested { return e.Item }),
		[]table.Column{
			table.Floats("p", seq.Map(effects, func(e effect) float64 { return e.P })),
			table.Floats("q", seq.Map(effects, func(e effect) float64 { return e.Q })),
			table.OptionalTexts("highest", seq.Map(effects, func(e effect) string { return e.Highest })),
			table.OptionalTexts("lowest", seq.Map(effects, func(e effect) string { return e.Lowest })),
		})
	for axis := range effects[0].Axes {
		name := fmt.Sprint("axis_", axis+1)
		cols = append(cols, tested(name, name, func(e effect) agreement.Tested { return e.Axes[axis] })...)
	}
	return append(cols, table.OptionalTexts("reason", seq.Map(effects, func(e effect) string { return cmp.Or(e.Offset.Share.Reason, e.Item.Share.Reason) })))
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

// TraitJSON returns the trait as inspect --json prints it.
func TraitJSON(e effect) any {
	return traitJSON{
		Trait: e.Name, Kind: traitKind(e), People: e.People, Levels: e.Levels,
		OffsetShare: e.Offset.Share, OffsetP: orNull(e.Offset.P), ItemShare: e.Item.Share, ItemP: orNull(e.Item.P),
		P: orNull(e.P), Q: orNull(e.Q), Highest: e.Highest, Lowest: e.Lowest,
		Axes: seq.Map(e.Axes, func(t agreement.Tested) testedJSON { return testedJSON{t.Share, orNull(t.P)} }),
	}
}

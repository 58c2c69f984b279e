package scoring

import (
	"slices"
	"strconv"

	"pluralrm/data"
	"pluralrm/internal/base/table"
	"pluralrm/model"
)

// ModelKey is where an output's schema metadata holds the model's checksum.
const ModelKey = "pluralrm.model"

// Columns lays a batch out as the score command prints it: ids, predictions,
// and then the kept columns.
func (b *Scored) Columns() []table.Column { return b.columns() }

// WithRewards is Columns with first, the reward and any veto after the ids.
func (b *Scored) WithRewards(first ...table.Column) []table.Column {
	first = append(first, table.Floats("reward", b.Rewards))
	if b.scorer.opts.Veto != nil {
		first = append(first, table.Bools("vetoed", b.Vetoed).WithNulls(b.bad), table.Floats("veto_mean", b.VetoMeans).WithNulls(b.bad))
	}
	return b.columns(first...)
}

// columns puts first after the ids.
func (b *Scored) columns(first ...table.Column) []table.Column {
	cols := append([]table.Column{idColumn("id", b.rows.IDs), idColumn("prompt_id", b.rows.PromptIDs)}, first...)
	lead := len(cols)
	cols = append(cols,
		b.floats("mean", func(p *model.Prediction) float64 { return p.Mean }),
		b.floats("std", func(p *model.Prediction) float64 { return p.Std }),
		b.floats("disagreement", func(p *model.Prediction) float64 { return p.Disagreement }),
		b.flags("contested", func(p *model.Prediction) bool { return p.Contested }),
		b.flags("unfamiliar", func(p *model.Prediction) bool { return p.Unfamiliar }),
	)
	cols = append(cols, b.groupColumns()...)
	cols = append(cols, b.levelColumns()...)
	if b.scorer.opts.ErrorColumn {
		errs := b.rows.Errors
		if errs == nil {
			errs = make([]string, len(b.Predictions))
		}
		cols = append(cols, table.OptionalTexts("error", errs))
	}
	own := len(cols)
	cols = appendKept(cols, b.rows.Kept)
	if b.rows.KeptFirst {
		return slices.Concat(cols[:lead], cols[own:], cols[lead:own])
	}
	return cols
}

func (b *Scored) groupColumns() []table.Column {
	causes := make([]string, len(b.Predictions))
	for row := range causes {
		causes[row] = string(b.Predictions[row].ContestedBy)
	}
	cols := []table.Column{table.OptionalTexts("contested_by", causes)}
	groups := b.scorer.model.Groups()
	if len(groups) == 0 {
		return cols
	}
	cols = append(cols,
		b.floats("between_groups", func(p *model.Prediction) float64 { return p.BetweenGroups }),
		b.flags("divides_groups", func(p *model.Prediction) bool { return p.DividesGroups }),
	)
	for g, name := range groups {
		cols = append(cols, b.floats("mean__"+name, func(p *model.Prediction) float64 { return p.Groups[g].Mean }))
	}
	for g, name := range groups {
		cols = append(cols, b.floats("std__"+name, func(p *model.Prediction) float64 { return p.Groups[g].Std }))
	}
	return cols
}

func (b *Scored) levelColumns() []table.Column {
	levels := b.scorer.model.Levels()
	if len(levels) == 0 {
		return nil
	}
	var cols []table.Column
	for l, level := range levels {
		name := "p__" + strconv.FormatFloat(level, 'f', -1, 64)
		cols = append(cols, b.floats(name, func(p *model.Prediction) float64 { return p.Shares[l] }))
	}
	return append(cols, b.floats("polarization", func(p *model.Prediction) float64 { return p.Polarization }))
}

func (b *Scored) floats(name string, get func(*model.Prediction) float64) table.Column {
	return table.Floats(name, gather(b, get)).WithNulls(b.bad)
}

func (b *Scored) flags(name string, get func(*model.Prediction) bool) table.Column {
	return table.Bools(name, gather(b, get)).WithNulls(b.bad)
}

func gather[T any](b *Scored, get func(*model.Prediction) T) []T {
	values := make([]T, len(b.Predictions))
	for row := range values {
		if b.bad == nil || !b.bad[row] {
			values[row] = get(&b.Predictions[row])
		}
	}
	return values
}

// appendKept renames a kept column whose name the output has taken, such as an
// earlier model's mean.
func appendKept(cols, kept []table.Column) []table.Column {
	for _, c := range kept {
		if c.Name == "id" || c.Name == "prompt_id" {
			continue
		}
		for slices.ContainsFunc(cols, func(d table.Column) bool { return d.Name == c.Name }) {
			c.Name = "input_" + c.Name
		}
		cols = append(cols, c)
	}
	return cols
}

// idColumn keeps each id as it was given, even where integers and text mix.
func idColumn(name string, ids []data.ID) table.Column {
	ints, null := make([]int64, len(ids)), make([]bool, len(ids))
	var anyInt, anyText bool
	for row, id := range ids {
		var isInt bool
		ints[row], isInt = id.Int()
		null[row] = id == data.ID{}
		anyInt, anyText = anyInt || isInt, anyText || !isInt && !null[row]
	}
	if anyInt && !anyText {
		return table.Ints(name, ints).WithNulls(null)
	}
	texts := make([]string, len(ids))
	for row, id := range ids {
		texts[row] = id.String()
		if _, isInt := id.Int(); anyInt && !isInt {
			texts[row] = string(table.AppendString(nil, texts[row]))
		}
	}
	if anyInt {
		return table.Cells(name, table.JSON, texts).WithNulls(null)
	}
	return table.Texts(name, texts).WithNulls(null)
}

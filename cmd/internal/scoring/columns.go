package scoring

import (
	"slices"

	"pluralrm/data"
	"pluralrm/internal/seq"
	"pluralrm/internal/table"
	"pluralrm/model"
)

// ModelKey is where an output's schema metadata holds the model's checksum.
const ModelKey = "pluralrm.model"

// Columns lays a batch out as the score command prints it: ids, predictions,
// and then the kept columns.
func (b *Scored) Columns() []table.Column { return b.columns() }

// WithRewards is Columns with first, the reward and any veto after the ids.
func (b *Scored) WithRewards(first ...table.Column) []table.Column {
	if b.scorer.model.HasReward() {
		first = append(first, table.Floats("reward", seq.Map(b.Rewards, func(r model.Reward) float64 { return r.Value })))
	}
	if b.scorer.opts.Veto != nil {
		first = append(first,
			table.Bools("vetoed", seq.Map(b.Rewards, func(r model.Reward) bool { return r.Vetoed })).WithNulls(b.bad),
			table.Floats("veto_mean", seq.Map(b.Rewards, func(r model.Reward) float64 { return r.VetoMean })).WithNulls(b.bad))
	}
	return b.columns(first...)
}

// columns puts first after the ids.
func (b *Scored) columns(first ...table.Column) []table.Column {
	cols := append([]table.Column{idColumn("id", b.rows.IDs), idColumn("prompt_id", b.rows.PromptIDs)}, first...)
	lead := len(cols)
	for _, f := range Fields(b.scorer.model) {
		cols = append(cols, f.column(b, f))
	}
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

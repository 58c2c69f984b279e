package data

import (
	"errors"
	"maps"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"pluralrm/data/internal/cell"
	"pluralrm/internal/seq"
	"pluralrm/internal/sink"
	"pluralrm/internal/table"
)

// A standardColumn makes one of [TextBatch.Standard] from the current chunk.
type standardColumn func(*TextBatch) table.Column

// findStandard looks at the first rows for what a later command could not read
// without flags.
func (l *textLayout) findStandard() []standardColumn {
	standard := []standardColumn{}
	text := func(name string, get func(*TextRow) string) {
		standard = append(standard, func(b *TextBatch) table.Column {
			return table.Texts(name, seq.Of(len(b.Rows), func(row int) string { return get(&b.Rows[row]) }))
		})
	}
	plain := func(name string, columns field) bool {
		return len(columns) == 1 && cell.Fold(l.columns[columns[0]]) == cell.Fold(name) && !l.holdsChat(columns)
	}
	if len(l.ids) > 1 {
		text(colID, func(r *TextRow) string { return r.ID.String() })
	}
	if len(l.promptIDs) > 1 {
		text(colPromptID, func(r *TextRow) string { return r.PromptID.String() })
	}
	if l.hasPromptText() && (!plain(colPrompt, l.prompts) || l.system != nil) {
		text(colPrompt, func(r *TextRow) string { return r.Exchanges[0].Prompt })
	}
	for side, name := range [][]string{{colResponse}, {colChosen, colRejected}}[len(l.sides)-1] {
		if !plain(name, l.sides[side]) {
			text(name, func(r *TextRow) string { return r.Exchanges[side].Response })
		}
	}

	for _, name := range slices.Sorted(maps.Keys(l.in.Columns)) {
		columns := l.mappedTo(name)
		if len(columns) != 1 || plain(name, columns) || slices.Contains([]string{colPrompt, colResponse, colChosen, colRejected, colMessages, colSystem, colEmbedding}, name) {
			continue
		}
		if k := slices.Index(l.kept, columns[0]); k >= 0 {
			standard = append(standard, func(b *TextBatch) table.Column {
				copied := b.Kept[k]
				copied.Name = name
				return copied
			})
		} else if columns[0] >= l.stored && !l.isPath(columns[0]) {
			standard = append(standard, func(*TextBatch) table.Column {
				copied, _ := l.column(columns[0]).Keep(name) // a derived column's cannot fail
				return copied
			})
		}
	}
	return standard
}

// findSpelled finds the scores, annotators and groups that are flat lists in a
// format that has no type for them.
func (l *textLayout) findSpelled(kept []table.Column) map[int]string {
	spelled := map[int]string{}
	for _, part := range []string{colScores, colAnnotators, colGroups} {
		for k, c := range l.kept {
			if !slices.Equal(l.find(part), field{c}) || kept[k].Kind != table.Text && kept[k].Type != table.JSON {
				continue
			}
			if lists, err := l.lists(part, c); err == nil && slices.Contains(lists.Null, false) {
				spelled[k] = part
			}
		}
	}
	return spelled
}

// lists types a column of flat lists: numbers for scores, and else text.
func (l *textLayout) lists(part string, column int) (table.Column, error) {
	var element arrow.DataType = arrow.BinaryTypes.String
	if part == colScores {
		element = arrow.PrimitiveTypes.Float64
	}
	builder := array.NewListBuilder(memory.DefaultAllocator, element)
	defer builder.Release()
	for row := range l.chunk.Rows {
		v := l.value(column, row)
		if v.Kind == cell.Text && cell.Bracketed(v.S) {
			v = cell.Parse(v.S)
		}
		if v.Absent() || l.rowErr(row) != nil {
			builder.AppendNull()
			continue
		}
		builder.Append(true)
		if v.Kind != cell.List || slices.ContainsFunc(v.Items, func(item cell.Value) bool { return !appendElement(builder.ValueBuilder(), item) }) {
			return table.Column{}, l.bad(row, field{column}, errors.New(cell.Quote(v.String())+" is not a plain list as in the first rows; write every row alike"))
		}
	}
	values := builder.NewArray()
	defer values.Release()
	return sink.Keep(l.columns[column], values)
}

func appendElement(to array.Builder, v cell.Value) (ok bool) {
	numbers, numeric := to.(*array.Float64Builder)
	switch {
	case v.Absent():
		to.AppendNull()
	case numeric && v.Kind == cell.Int:
		numbers.Append(float64(v.N))
	case numeric && v.Kind == cell.Float:
		numbers.Append(v.F)
	case numeric || isChat(v) || v.Kind == cell.Invalid:
		return false
	default:
		to.(*array.StringBuilder).Append(v.String())
	}
	return true
}

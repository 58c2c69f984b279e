package data

import (
	"errors"
	"maps"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"pluralrm/data/internal/cell"
	"pluralrm/data/internal/sink"
	"pluralrm/internal/table"
)

// A standardColumn makes one of [TextBatch.Standard] from the current chunk.
type standardColumn func(*TextBatch) (table.Column, error)

// findStandard looks at the first rows for what a later command could not read
// without flags, or another program without parsing.
func (l *textLayout) findStandard(kept []table.Column) []standardColumn {
	standard := []standardColumn{}
	text := func(name string, get func(*TextRow) string) {
		standard = append(standard, func(b *TextBatch) (table.Column, error) {
			values := make([]string, len(b.Rows))
			for row := range values {
				values[row] = get(&b.Rows[row])
			}
			return table.Texts(name, values), nil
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
	if l.hasPromptText() && !plain(colPrompt, l.prompts) {
		text(colPrompt, func(r *TextRow) string { return r.Exchanges[0].Prompt })
	}
	for side, name := range [][]string{{colResponse}, {colChosen, colRejected}}[len(l.sides)-1] {
		if !plain(name, l.sides[side]) {
			text(name, func(r *TextRow) string { return r.Exchanges[side].Response })
		}
	}

	names := slices.Concat(slices.Collect(maps.Keys(l.in.Columns)), []string{colScores, colAnnotators, colGroups})
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		columns := l.find(name)
		if len(columns) != 1 || slices.Contains([]string{colPrompt, colResponse, colChosen, colRejected, colMessages, colEmbedding}, name) {
			continue
		}
		k := slices.Index(l.kept, columns[0])
		switch {
		case k < 0:
		case l.spellsLists(name, columns[0], &kept[k]):
			standard = append(standard, func(*TextBatch) (table.Column, error) { return l.lists(name, columns[0]) })
		case !plain(name, columns) && l.mappedTo(name) != nil:
			standard = append(standard, func(b *TextBatch) (table.Column, error) {
				copied := b.Kept[k]
				copied.Name = name
				return copied, nil
			})
		}
	}
	return standard
}

// spellsLists reports whether scores, annotators or groups are flat lists in a
// format that has no type for them.
func (l *textLayout) spellsLists(name string, column int, kept *table.Column) bool {
	if name != colScores && name != colAnnotators && name != colGroups || kept.Kind != table.Text && kept.Type != table.JSON {
		return false
	}
	lists, err := l.lists(name, column)
	return err == nil && slices.Contains(lists.Null, false)
}

// lists types a column of flat lists: numbers for scores, and else text.
func (l *textLayout) lists(name string, column int) (table.Column, error) {
	var element arrow.DataType = arrow.BinaryTypes.String
	if name == colScores {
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
	return sink.Keep(name, values)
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

package data

import (
	"errors"
	"maps"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"pluralrm/internal/cell"
	"pluralrm/internal/seq"
	"pluralrm/internal/sink"
	"pluralrm/internal/table"
)

// A standardColumn makes one of [TextBatch.Standard] from some rows of the current chunk.
type standardColumn func(b *TextBatch, rows []int) table.Column

// findStandard looks at the first rows for what a later command could not read
// without flags.
func (l *textLayout) findStandard() []standardColumn {
	standard := []standardColumn{}
	text := func(name string, get func(*TextRow) string) {
		standard = append(standard, func(b *TextBatch, _ []int) table.Column {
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
			standard = append(standard, func(b *TextBatch, _ []int) table.Column {
				copied := b.Kept[k]
				copied.Name = name
				return copied
			})
		} else if columns[0] >= l.stored && !l.isPath(columns[0]) {
			standard = append(standard, func(_ *TextBatch, rows []int) table.Column {
				return new(l.column(columns[0]).Keep(name, l.chunk.Rows)).Pick(rows)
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
	cells := make([]string, l.chunk.Rows)
	for row := range cells {
		l.moveTo(row)
		v, list := opened(l.value(column)), []byte{table.NullCell}
		if !v.Absent() && l.fault == nil {
			ok := v.Kind == cell.List
			list = table.AppendCount(nil, len(v.Items))
			for k := 0; ok && k < len(v.Items); k++ {
				list, ok = appendElement(list, v.Items[k], part == colScores)
			}
			if !ok {
				return table.Column{}, l.bad(row, field{column}, errors.New(cell.Quote(v.String())+" is not a plain list as in the first rows; write every row alike"))
			}
		}
		cells[row] = string(list)
	}
	return sink.Typed(l.columns[column], arrow.ListOf(element), cells), nil
}

func appendElement(list []byte, v cell.Value, numeric bool) (_ []byte, ok bool) {
	switch {
	case v.Absent():
		return append(list, table.NullCell), true
	case numeric:
		return appendFloat(list, v.F+float64(v.N)), v.Kind == cell.Int || v.Kind == cell.Float
	}
	return table.AppendCell(list, v.String()), !v.Nested() && v.Kind != cell.Invalid
}

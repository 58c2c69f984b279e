package sink

import (
	"encoding/binary"
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v17/arrow"

	"pluralrm/internal/fault"
	"pluralrm/internal/seq"
	"pluralrm/internal/table"
)

// JSON Lines has no column types, and two input files may disagree on one, but
// Arrow and Parquet need a single type for each column.

func allNull(c *table.Column) bool {
	for row := range c.Len() {
		if !c.IsNull(row) {
			return false
		}
	}
	return true
}

func asJSON(c *table.Column) table.Column {
	return table.JSONs(c.Name, seq.Of(c.Len(), func(row int) string { return string(c.AppendJSON(nil, row)) }))
}

// narrowest returns an empty column of the simplest kind that holds every
// value of a JSON column. Text holds anything.
func narrowest(c *table.Column) table.Column {
	bools, ints, floats := true, true, true
	for row, cell := range c.Texts {
		if c.IsNull(row) {
			continue
		}
		_, intErr := strconv.ParseInt(cell, 10, 64)
		_, floatErr := strconv.ParseFloat(cell, 64)
		bools = bools && (cell == "true" || cell == "false")
		ints = ints && intErr == nil
		// A float would round a long integer, which may be somebody's id.
		floats = floats && floatErr == nil && (len(cell) < 16 || strings.ContainsAny(cell, ".eE"))
	}
	switch {
	case allNull(c):
	case bools:
		return table.Bools(c.Name, nil)
	case ints:
		return table.Ints[int64](c.Name, nil)
	case floats:
		return table.Floats(c.Name, nil)
	}
	return table.Texts(c.Name, nil)
}

// convert returns c's values in the type of like, if none would change.
func convert(c, like *table.Column) (table.Column, error) {
	out := like.Empty()
	for row := range c.Len() {
		text, isText := c.Text(row)
		if text == "" && !isText {
			out.AppendNull()
			continue
		}
		one, ok := parseAs(text, like)
		if !ok {
			return out, fault.Badf("column %q starts as %s and later holds %q, and this format has one type for a column; "+
				"give it one type in every input, or write .jsonl", c.Name, like.TypeName(), table.Cut(text, 40))
		}
		out.Append(&one, 0)
	}
	return out, nil
}

// parseAs makes a column of one row.
func parseAs(text string, like *table.Column) (table.Column, bool) {
	switch like.Kind {
	case table.Text:
		return table.Texts("", []string{text}), true
	case table.Bool:
		return table.Bools("", []bool{text == "true"}), text == "true" || text == "false"
	case table.Int:
		one := table.IDs("", []string{strings.TrimSuffix(text, ".0")}, true)
		return one, one.Kind == table.Int
	case table.Float:
		v, err := strconv.ParseFloat(text, 64)
		return table.Floats("", []float64{v}), err == nil
	}
	var cell []byte
	switch typ := arrowTypeOf(like); typ.ID() {
	case arrow.STRING, arrow.LARGE_STRING:
		cell = table.AppendCell(nil, text)
	case arrow.INT8, arrow.INT16, arrow.INT32, arrow.INT64:
		n, err := strconv.ParseInt(strings.TrimSuffix(text, ".0"), 10, 8*byteWidth(typ))
		if err != nil {
			return table.Column{}, false
		}
		cell = table.AppendCell(nil, binary.LittleEndian.AppendUint64(nil, uint64(n))[:byteWidth(typ)])
	default:
		return table.Column{}, false
	}
	return table.Cells("", like.Type, []string{string(cell)}), true
}

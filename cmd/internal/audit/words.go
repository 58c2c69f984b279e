package audit

import (
	"fmt"
	"strings"

	"pluralrm/cmd/internal/describe"
	"pluralrm/model"
)

// dash stands in a table for a figure that is undefined. The JSON has the reason.
const dash = "-"

func orDash(f model.Figure, spell func(model.Figure) string) string {
	if !f.Defined() {
		return dash
	}
	return spell(f)
}

// value spells a figure without its interval.
func value(f model.Figure) string { return orDash(model.Figure{Value: f.Value}, describe.Figure) }

func pValue(f model.Figure) string {
	return orDash(f, func(f model.Figure) string { return describe.Chance(f.Value) })
}

// List joins the first of some names and counts the rest.
func List(names []string, most int) string {
	if len(names) > most+1 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

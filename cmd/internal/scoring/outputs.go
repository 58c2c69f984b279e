package scoring

import (
	"slices"
	"strconv"

	"pluralrm/internal/table"
	"pluralrm/model"
)

// An Output describes one thing that a model predicts of an item.
type Output struct {
	Name string `json:"name"`
	Values
	// Of names a part of the model, without whose members there is no such output.
	Of string `json:"of,omitempty"`
	// Each makes a column for each member, whose name follows Name.
	Each bool `json:"each,omitempty"`
	// Least is how many members define it. With fewer, score writes nulls, and
	// ONNX and Python leave it out.
	Least int `json:"least,omitempty"`
}

// Values says what an output holds.
type Values struct {
	// Type is "number", "flag" or "label".
	Type string `json:"type"`
	// Labels lists a label's texts. ONNX and Python give the index; 0 is null.
	Labels []string `json:"labels,omitempty"`
	column func(b *Scored, f Field) table.Column
}

type prediction = *model.Prediction

// outputs is in the order of score's columns. To add one, append it,
// give its value in onnx.scores and RewardModel._values, and run go generate.
//
//go:generate go test -run PythonHasTheSameOutputs -update
var outputs = []Output{
	{Name: "mean", Of: "scale", Values: numbers(func(p prediction, _ int) float64 { return p.Mean })},
	{Name: "std", Of: "scale", Values: numbers(func(p prediction, _ int) float64 { return p.Std })},
	{Name: "disagreement", Values: numbers(func(p prediction, _ int) float64 { return p.Disagreement })},
	{Name: "contested", Values: flags(func(p prediction, _ int) bool { return p.Contested })},
	{Name: "unfamiliar", Values: flags(func(p prediction, _ int) bool { return p.Unfamiliar })},
	{Name: "contested_by", Of: "scale", Values: labels(func(p prediction, _ int) string { return string(p.ContestedBy) }, "groups", "individuals", "unknown")},
	{Name: "between_groups", Of: "groups", Values: numbers(func(p prediction, _ int) float64 { return p.BetweenGroups })},
	{Name: "divides_groups", Of: "groups", Values: flags(func(p prediction, _ int) bool { return p.DividesGroups })},
	{Name: "mean__", Of: "groups", Each: true, Values: numbers(func(p prediction, g int) float64 { return p.Groups[g].Mean })},
	{Name: "std__", Of: "groups", Each: true, Values: numbers(func(p prediction, g int) float64 { return p.Groups[g].Std })},
	{Name: "p__", Of: "levels", Each: true, Values: numbers(func(p prediction, l int) float64 { return p.Shares[l] })},
	{Name: "polarization", Of: "steps", Least: 3, Values: numbers(func(p prediction, _ int) float64 { return p.Polarization })},
	{Name: "viewpoint", Of: "people", Values: numbers(func(p prediction, _ int) float64 { return p.Viewpoint })},
	{Name: "divides_viewpoints", Of: "people", Values: flags(func(p prediction, _ int) bool { return p.DividesViewpoints })},
	{Name: "label", Of: "labels", Values: labels(func(p prediction, _ int) string { return p.Label })},
}

// A Field is one column of an output, for one model.
type Field struct {
	*Output
	Column  string
	Member  int
	Defined bool
	// Attribute is the place of its head among several, and -1 for the model itself.
	Attribute int
}

// Fields lists a model's columns in order. Several attributes each have theirs
// under their name, and then comes unfamiliar, which they share.
func Fields(m *model.Model) (fields []Field) {
	if m.Attributes() == nil {
		return fieldsOf(m)
	}
	var shared Field
	for k, own := range m.Heads() {
		for _, f := range fieldsOf(own) {
			if f.Name == "unfamiliar" {
				shared = f
			}
			f.Column, f.Attribute = own.Card().Attribute+"."+f.Column, k
			fields = append(fields, f)
		}
	}
	return append(fields, shared)
}

func fieldsOf(m *model.Model) []Field {
	// Labels are levels too, but only a scale's levels are steps.
	parts := map[string][]string{"": {""}, "groups": m.Groups(), "labels": m.Labels(), "levels": m.Labels()}
	if m.Labels() == nil {
		parts["scale"] = []string{""}
	}
	for _, level := range m.Levels() {
		parts["levels"] = append(parts["levels"], strconv.FormatFloat(level, 'f', -1, 64))
	}
	if m.Card().People != nil {
		parts["people"] = []string{""}
	}
	parts["steps"] = parts["levels"][len(m.Labels()):]
	var fields []Field
	for i := range outputs {
		o := &outputs[i]
		members := parts[o.Of]
		defined := len(members) >= o.Least
		if !o.Each && len(members) > 0 {
			members = []string{""}
		}
		for member, name := range members {
			fields = append(fields, Field{Output: o, Column: o.Name + name, Member: member, Defined: defined, Attribute: -1})
		}
	}
	return fields
}

func numbers(get func(prediction, int) float64) Values {
	return Values{Type: "number", column: reader(table.Floats, get)}
}

func flags(get func(prediction, int) bool) Values {
	return Values{Type: "flag", column: reader(table.Bools, get)}
}

func labels(get func(prediction, int) string, texts ...string) Values {
	return Values{Type: "label", Labels: slices.Insert(texts, 0, ""), column: reader(table.OptionalTexts, get)}
}

func reader[T any](column func(string, []T) table.Column, get func(prediction, int) T) func(*Scored, Field) table.Column {
	return func(b *Scored, f Field) table.Column {
		values := make([]T, len(b.Predictions))
		for row := range values {
			if b.bad == nil || !b.bad[row] {
				p := &b.Predictions[row]
				if f.Attribute >= 0 {
					p = &p.Attributes[f.Attribute]
				}
				values[row] = get(p, f.Member)
			}
		}
		c := column(f.Column, values)
		if c.Null == nil { // a label marks its own
			c.Null = b.bad
		}
		return c
	}
}

package textfile

import (
	"errors"
	"slices"
	"strings"

	"pluralrm/internal/cell"
	"pluralrm/internal/seq"
)

// isKeyed reports whether the sample starts one object whose keys are ids, each
// with a record or each with a list.
func isKeyed(sample string, known func(string) bool) bool {
	members, err := splitObject(strings.TrimRight(sample, jsonSpace+fence[:1]))
	if len(members) == 0 || err != nil && !errors.Is(err, errOpenObject) {
		return false
	}
	opening := members[0].raw[0]
	if slices.ContainsFunc(members, func(m member) bool { return m.raw[0] != opening }) {
		return false
	}
	// The keys a and b name columns only among votes.
	columns := seq.Count(members, func(m member) bool { return m.name != "a" && m.name != "b" && known(m.name) })
	tables := seq.Count(members, func(m member) bool { return looksLikeJSON(m.raw) })
	if opening == '[' {
		return columns == 0 && len(members) > 1 && tables != 1 // not a row, nor a wrapper around one table
	}
	// By default pandas writes a record for each column, keyed by row number.
	inner, _ := splitObject(members[0].raw)
	has := func(key string) bool { return slices.ContainsFunc(inner, func(m member) bool { return m.name == key }) }
	return opening == '{' && 2*columns < len(members) && (!has("0") || columns == 0 && !has("11"))
}

// keyedRow makes a row of an id, as it is quoted, and its record or list.
func keyedRow(key, value string) ([]member, error) {
	if !strings.HasPrefix(value, "{") {
		return []member{{"id", key}, {"value", value}}, nil
	}
	members, err := splitObject(value)
	name := "id"
	if slices.ContainsFunc(members, func(m member) bool { return cell.Fold(m.name) == name }) {
		name = "_key"
	}
	return append([]member{{name, key}}, members...), err
}

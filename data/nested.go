package data

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"pluralrm/internal/cell"
	"pluralrm/internal/seq"
)

// steps returns where the steps of a path may start.
func steps(path string) (at []int) {
	for i := 1; i < len(path); i++ {
		if path[i] == '.' || path[i] == '[' {
			at = append(at, i)
		}
	}
	return at
}

// opened reads text that spells a list or a record, as a CSV file holds JSON.
func opened(v cell.Value) cell.Value {
	if v.Kind == cell.Text && cell.Bracketed(v.S) {
		if parsed := cell.Parse(v.S); parsed.Kind != cell.Invalid {
			return parsed
		}
	}
	return v
}

// follow walks a path of .name, [] for every element and [0] or [-1] for one.
// What is missing is null and keeps its place, so that two paths through one
// list stay parallel. Found says that the path's end was reached.
func follow(v cell.Value, path string) (_ cell.Value, found bool) {
	if path == "" || v.Kind == cell.Invalid {
		return v, true
	}
	v = opened(v)
	if rest, ok := strings.CutPrefix(path, "[]"); ok {
		elements := elementsOf(v)
		if elements == nil {
			return cell.Value{}, false
		}
		list := cell.Value{Kind: cell.List, Items: make([]cell.Value, len(elements))}
		for i, element := range elements {
			list.Items[i], ok = follow(element, rest)
			found = found || ok
		}
		return list, found
	}
	if index, rest, ok := strings.Cut(path[1:], "]"); ok && path[0] == '[' {
		elements := elementsOf(v)
		i, err := strconv.Atoi(index)
		if i < 0 {
			i += len(elements)
		}
		if err != nil || i < 0 || i >= len(elements) {
			return cell.Value{}, false
		}
		return follow(elements[i], rest)
	}
	if k, rest := stepInto(v, path); k >= 0 {
		return follow(v.Items[k], rest)
	}
	return cell.Value{}, false
}

// stepInto returns the member of a record that the path's first step names, or
// -1. Of two that fit, as "a" and "a.b" do, it is the longer.
func stepInto(record cell.Value, path string) (member int, rest string) {
	member, rest = -1, path
	for k, item := range record.Items {
		end := 1 + len(item.Name)
		if record.Kind == cell.Record && path[0] == '.' && end <= len(path) && len(path)-end < len(rest) &&
			strings.EqualFold(item.Name, path[1:end]) && (end == len(path) || path[end] == '.' || path[end] == '[') {
			member, rest = k, path[end:]
		}
	}
	return member, rest
}

// elementsOf returns a list's items. A record of lists is how datasets stores a
// list of records, and any other record gives its values.
func elementsOf(v cell.Value) []cell.Value {
	if v.Kind == cell.Record && slices.ContainsFunc(v.Items, func(m cell.Value) bool { return m.Kind == cell.List }) {
		if records, err := transpose(v); err == nil {
			return records
		}
	}
	return v.Items
}

// flatten returns the values within lists of lists. For each it gives the value
// that stands at or above its place in beside, which is parallel to nest as far
// as it goes. With nest itself, these are its leaves.
func flatten(dst []cell.Value, nest, beside cell.Value) (_ []cell.Value, parallel bool) {
	if nest.Kind != cell.List {
		if beside.Kind == cell.List && nest.Absent() {
			beside = nest
		}
		return append(dst, beside), beside.Kind != cell.List
	}
	if beside.Kind == cell.List && len(beside.Items) != len(nest.Items) {
		return dst, false
	}
	for i, item := range nest.Items {
		next := beside
		if beside.Kind == cell.List {
			next = beside.Items[i]
		}
		if dst, parallel = flatten(dst, item, next); !parallel {
			return dst, false
		}
	}
	return dst, true
}

// transpose turns a record of lists, which is how datasets stores a list of
// records, back into that list. A member that is no list goes to every record.
func transpose(record cell.Value) ([]cell.Value, error) {
	n := -1
	for _, member := range record.Items {
		if member.Kind == cell.List && n >= 0 && len(member.Items) != n {
			return nil, errors.New("its lists differ in length; they must be parallel")
		} else if member.Kind == cell.List {
			n = len(member.Items)
		}
	}
	if n < 0 {
		return []cell.Value{record}, nil
	}
	records := make([]cell.Value, n)
	for i := range records {
		records[i] = cell.Value{Kind: cell.Record, Items: slices.Clone(record.Items)}
		for k, member := range record.Items {
			if member.Kind == cell.List {
				records[i].Items[k] = member.Items[i]
				records[i].Items[k].Name = member.Name
			}
		}
	}
	return records, nil
}

func itemNames(items []cell.Value) []string {
	return seq.Map(items, func(item cell.Value) string { return item.Name })
}

// memberNamed finds a record's field by its name, or by a path.
func memberNamed(record cell.Value, name string) (cell.Value, bool) {
	if record.Kind != cell.Record {
		return cell.Value{}, false
	}
	for _, v := range record.Items {
		if strings.EqualFold(v.Name, name) {
			return v, true
		}
	}
	if !strings.ContainsAny(name, ".[") {
		return cell.Value{}, false
	}
	return follow(record, "."+name)
}

func listOf(v cell.Value) cell.Value {
	if list := opened(v); list.Kind == cell.List && (v.Kind == cell.List || strings.HasPrefix(v.S, "[")) {
		return list
	}
	return v
}

// replaced returns v with another value at a path of fields.
func replaced(v cell.Value, path string, by cell.Value) cell.Value {
	if by.Name = v.Name; path == "" {
		return by
	}
	v = opened(v)
	k, rest := stepInto(v, path)
	v.Items, v.Name = slices.Clone(v.Items), by.Name
	v.Items[k] = replaced(v.Items[k], rest, by)
	return v
}

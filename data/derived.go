package data

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"pluralrm/data/internal/tabular"
	"pluralrm/internal/atomicfile"
	"pluralrm/internal/cell"
	"pluralrm/internal/seq"
)

// fileColumn is the column that holds each file's own name.
const fileColumn = "@file"

// derived is a column that a file does not store: a path into one that it does,
// or its name.
type derived struct {
	name   string
	source int    // the stored column, or -1 for fileColumn
	path   string // what follows that column's name
	parts  field  // or else the paths whose lists it joins
	found  bool   // in some row
}

// single finds one column by its name or path.
func (f *file) single(name string) field {
	if found := f.named(name); found != nil {
		return found
	}
	return f.derive(name)
}

// derive adds the column that a path describes, if it starts at a stored one.
// That may have dots in its name, as Answer.taskAnswers has.
func (f *file) derive(name string) field {
	if c := slices.Index(f.columns, name); c >= 0 {
		return field{c}
	}
	d := &derived{name: name, source: -1}
	for _, cut := range slices.Backward(steps(name)) {
		if head := f.named(name[:cut]); head != nil && d.source < 0 {
			d.source, d.path = head[0], name[cut:]
		}
	}
	if d.source < 0 && name != fileColumn {
		return nil
	}
	return f.add(d)
}

func (f *file) add(d *derived) field {
	f.derived, f.columns, f.use = append(f.derived, d), append(slices.Clip(f.columns), d.name), append(f.use, tabular.Skip)
	return field{len(f.columns) - 1}
}

// partsOf returns the columns, or the paths that the one of them joins.
func (f *file) partsOf(columns field) field {
	if len(columns) == 1 && columns[0] >= f.stored && f.derived[columns[0]-f.stored].parts != nil {
		return f.derived[columns[0]-f.stored].parts
	}
	return columns
}

// steps returns where the steps of a path may start.
func steps(path string) (at []int) {
	for i := 1; i < len(path); i++ {
		if path[i] == '.' || path[i] == '[' {
			at = append(at, i)
		}
	}
	return at
}

// isPath reports whether a column is a path through lists, so that its cells
// may be lists of lists.
func (f *file) isPath(column int) bool {
	return column >= f.stored && strings.Contains(f.derived[column-f.stored].path, "[]")
}

func (f *file) derivedValue(d *derived, row int) cell.Value {
	if d.parts != nil {
		return cell.Value{Kind: cell.List, Items: slices.Concat(seq.Map(d.parts, func(c int) []cell.Value { return f.valueAt(c, row).Items })...)}
	} else if d.source < 0 {
		return cell.TextValue(f.in.fileNames[f.path])
	}
	v, found := follow(f.pruned(f.openedCell(d.source, row), d.source), d.path)
	if !d.found {
		d.found, f.in.reached[d.name] = found, found || f.in.reached[d.name]
	}
	return v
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

// nameFiles gives each of the files that are read together its name without the
// extension. Where that does not tell them apart, their folders do.
func (in *input) nameFiles(paths []string) {
	stems, distinct := make([]string, len(paths)), map[string]bool{}
	for i, path := range paths {
		base := filepath.Base(path)
		stems[i] = strings.TrimSuffix(base, filepath.Ext(base))
		if kind := dataExtension.FindString(base); kind != "" {
			stems[i] = strings.TrimSuffix(base, kind)
		}
		distinct[stems[i]] = true
	}
	for i, below := range atomicfile.BelowCommonFolder(paths) {
		if folder := filepath.ToSlash(filepath.Dir(below)); folder != "." && len(distinct) == 1 {
			stems[i] = folder
		} else if folder != "." && len(distinct) < len(paths) {
			stems[i] = folder + "/" + stems[i]
		}
		in.fileNames[paths[i]] = stems[i]
	}
}

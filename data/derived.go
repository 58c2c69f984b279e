package data

import (
	"path/filepath"
	"slices"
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

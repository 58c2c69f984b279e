package data

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"pluralrm/data/internal/tabular"
	"pluralrm/internal/cell"
	"pluralrm/internal/fault"
	"pluralrm/internal/seq"
)

// field is the columns that play one part: none, one, or several to be joined.
type field []int

func (f *file) names(columns field) []string { return seq.Pick(f.columns, columns) }

func (f *file) fail(err error) { f.err = cmp.Or(f.err, f.in.about(err)) }

// lacks records that a column is missing.
func (f *file) lacks(name, fix string) { f.fail(f.noColumn(name, fix)) }

func (f *file) noColumn(name, fix string) error {
	return fault.Badf("%s has no column %q; its columns are %s; %s", f.Name, name, listed(f.storedColumns()), fix)
}

// named finds a column by its exact name, or else by its folded name.
func (f *file) named(name string) field {
	var exact, alike field
	folded := cell.Fold(name)
	for i, column := range f.storedColumns() {
		if column == name {
			exact = append(exact, i)
		} else if cell.Fold(column) == folded {
			alike = append(alike, i)
		}
	}
	if exact == nil {
		exact = alike
	}
	if len(exact) > 1 {
		f.fail(fault.Badf("%s has several columns that could be %q: %s; rename all but one", f.Name, name, listed(f.names(exact))))
		return exact[:1]
	}
	return exact
}

// matching finds the columns of a name with wildcards, or of a path.
func (f *file) matching(pattern string) field {
	found := f.named(pattern)
	if found == nil && strings.ContainsAny(pattern, "*?[") {
		found = seq.Where(f.stored, func(c int) bool { return f.columns[c] != "" && matches(pattern, f.columns[c]) })
	}
	if found == nil && !strings.ContainsAny(pattern, "*?+") {
		return f.derive(pattern)
	}
	return found
}

// matchingAll finds the columns of a flag's patterns, but for those that play another part.
func (f *file) matchingAll(patterns []string, flag string) (found field) {
	others := slices.Concat(f.find(colID), f.find(colPromptID), f.find(colPrompt), f.find(colResponse), f.find(colEmbedding),
		f.find(colAnnotator), f.find(colGroup), f.mappedTo(colTotal))
	for _, name := range f.in.GroupBy {
		others = append(others, f.named(name)...)
	}
	for _, pattern := range patterns {
		columns := slices.DeleteFunc(f.matching(pattern), func(c int) bool { return slices.Contains(others, c) })
		if len(columns) == 0 {
			f.lacks(pattern, "correct "+flag)
		}
		found = append(found, columns...)
	}
	slices.Sort(found)
	if found = slices.Compact(found); f.err == nil && flag != "--counts" {
		f.in.notef("%s matches %s: %s", flag, count(len(found), "column"), listed(f.names(found)))
	}
	return found
}

// described finds the columns that the right side of --column describes.
func (f *file) described(spec string) field {
	if c := slices.Index(f.columns, spec); c >= f.stored {
		return field{c}
	}
	if found := f.matching(spec); found != nil || !strings.Contains(spec, "+") {
		return found
	}
	var found field
	for part := range strings.SplitSeq(spec, "+") {
		columns := f.matching(part)
		if columns == nil {
			return nil
		}
		found = append(found, columns...)
	}
	if slices.ContainsFunc(found, func(c int) bool { return !f.isPath(c) }) {
		return found
	}
	return f.add(&derived{name: spec, source: -1, path: "[]", parts: f.read(found)})
}

// played returns the column in which the expansion puts a standard part, or nil.
func (f *file) played(name string) field {
	if name == colScore || name == colScores {
		return f.plays[f.in.scoresName()]
	}
	return f.plays[name]
}

// mappedTo finds the columns that Options.Columns gives for a standard name.
func (f *file) mappedTo(name string) field {
	spec, ok := f.in.Columns[name]
	if filled := f.played(name); filled != nil || !ok {
		f.in.mapped[f.in.mapping(name)] = f.in.mapped[f.in.mapping(name)] || filled != nil
		return filled
	} else if spec == "" || spec == columnName { // neither is a column of the file
		f.in.mapped[f.in.mapping(name)] = true
		return nil
	}
	found := f.described(spec)
	if found != nil {
		f.in.mapped[f.in.mapping(name)] = true
	}
	return found
}

// find returns the columns that play a standard part. A mapping that does not
// fit this file may be meant for another, so the standard name then holds.
func (f *file) find(name string, aliases ...string) field {
	if found := f.mappedTo(name); found != nil {
		return found
	}
	for _, candidate := range append([]string{name}, aliases...) {
		if found := f.named(candidate); found != nil && !f.claimed(found[0]) {
			return found
		}
	}
	return nil
}

// claimed reports whether the user gave a column's scores or text another
// part, as --column response=prompt does. Ids serve in several parts at once.
func (f *file) claimed(column int) bool {
	return slices.ContainsFunc([]string{colResponse, colScores, colScore, colEmbedding}, func(name string) bool {
		spec, ok := f.in.Columns[name]
		return ok && slices.Equal(f.named(spec), field{column})
	})
}

// findHere is find for a part that no other file can play.
func (f *file) findHere(name string, aliases ...string) field {
	if spec, ok := f.in.Columns[name]; ok && spec == "" {
		return f.mappedTo(name)
	} else if ok && f.mappedTo(name) == nil {
		f.lacks(spec, "correct --column "+name+"="+spec)
	}
	return f.find(name, aliases...)
}

// need is find for a part that must be there.
func (f *file) need(name string, aliases ...string) field {
	found := f.find(name, aliases...)
	if found == nil {
		f.lacks(f.in.column(name), "name the right one with --column "+name+"=NAME")
	}
	return found
}

// column returns the name under which a standard column is sought.
func (in *input) column(name string) string {
	if spec, ok := in.Columns[name]; ok {
		return spec
	}
	return name
}

// read marks columns as wanted, and returns them.
func (f *file) read(columns field) field {
	for _, c := range columns {
		f.use[c] = tabular.Cells
	}
	return columns
}

// matches reports whether a column's name fits a pattern with wildcards,
// whatever its letter case and word separators.
func matches(pattern, name string) bool {
	plain := func(s string) string {
		return strings.NewReplacer("/", "_", " ", "_").Replace(strings.ToLower(strings.TrimSpace(s)))
	}
	ok, _ := path.Match(plain(pattern), plain(name)) // a malformed pattern matches nothing
	return ok
}

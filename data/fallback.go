package data

import (
	"maps"
	"slices"
	"strings"

	"pluralrm/internal/cell"
)

// locatesRatings reports whether the options say where the ratings are.
func (o *Options) locatesRatings() bool {
	return o.Columns[colScore] != "" || o.Columns[colScores] != "" || len(o.ScoreColumns)+len(o.ItemColumns)+len(o.Counts) > 0
}

// expectFallback makes the readers look out for the columns of Options.Fallback.
func (in *input) expectFallback() {
	if in.Fallback == nil {
		return
	}
	given := in.Columns
	in.Columns = map[string]string{}
	maps.Copy(in.Columns, given)
	for _, spec := range slices.Concat(slices.Collect(maps.Values(in.Fallback.Columns)), in.Fallback.GroupBy) {
		for name := range strings.SplitSeq(spec, "+") {
			in.known[cell.Fold(name)] = true
		}
	}
}

// fallBack takes over each part of Options.Fallback that fits a file which lacks the standard column.
func (f *file) fallBack() {
	in, from := f.in, f.in.Fallback
	if from == nil {
		return
	}
	has := func(specs ...string) bool {
		return len(specs) > 0 && !slices.ContainsFunc(specs, func(spec string) bool { return f.described(spec) == nil })
	}
	var taken []string
	take := func(flag string, to *[]string, values []string) {
		*to, taken = values, append(taken, flag+" "+strings.Join(values, ","))
	}
	located, standard := in.locatesRatings(), f.named(colScore) != nil || f.named(colScores) != nil
	outranks := standard && !in.PreferFallback
	for _, name := range slices.Sorted(maps.Keys(from.Columns)) {
		spec, rating := from.Columns[name], name == colScore || name == colScores
		switch {
		case in.Columns[name] != "" || name == colTime || rating && located || spec != columnName && !has(spec):
		case rating && spec != name || !rating && f.named(name) == nil:
			in.Columns[name], taken = spec, append(taken, "--column "+name+"="+spec)
		}
	}
	switch {
	case located || outranks:
	case has(from.ScoreColumns...):
		take("--score-columns", &in.ScoreColumns, from.ScoreColumns)
	case has(from.Counts...):
		take("--counts", &in.Counts, from.Counts)
	}
	if in.GroupBy == nil && f.find(colGroup) == nil && f.find(colGroups) == nil && has(from.GroupBy...) {
		take("--group-by", &in.GroupBy, from.GroupBy)
	}
	// Codes belong to the column that they were given for. Words mean the same anywhere.
	moved := !located && in.locatesRatings()
	isCode := func(word string) bool { _, err := (cell.Style{}).Number(word); return err == nil }
	if len(in.ScoreMap) == 0 && len(from.ScoreMap) > 0 && (moved || standard && !slices.ContainsFunc(slices.Collect(maps.Keys(from.ScoreMap)), isCode)) {
		in.ScoreMap, taken = from.ScoreMap, append(taken, "its --score-map")
	}
	if in.Missing == nil && from.Missing != nil && moved {
		take("--missing", &in.Missing, from.Missing)
	}
	if taken == nil || in.attributes != nil { // each attribute speaks for itself
		return
	}
	in.notef("%s is read as the model's training data was, with %s", f.Name, strings.Join(taken, " "))
	if scale, err := newScale(in.Options); err == nil {
		scale.classes, in.scale = in.scale.classes, scale
	}
}

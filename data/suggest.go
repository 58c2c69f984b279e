package data

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"pluralrm/internal/cell"
	"pluralrm/internal/seq"
	"pluralrm/internal/table"
)

// A reading is options that may find ratings, with the flags that say the same.
type reading struct {
	Options
	flags []string
}

func (r reading) String() string { return strings.Join(seq.Map(r.flags, table.ShellWord), " ") }

func (r reading) with(flag, value string, set func(*Options)) reading {
	r.flags, r.Columns = append(slices.Clone(r.flags), flag, value), maps.Collect(maps.All(r.Columns))
	set(&r.Options)
	return r
}

func (r reading) column(name, path string) reading {
	if _, given := r.Columns[name]; given || path == "" || cell.Fold(name) == cell.Fold(path) {
		return r
	}
	return r.with("--column", name+"="+path, func(o *Options) { o.Columns[name] = path })
}

// Suggest looks at the first rows of data in which opts finds no ratings. It returns
// lines that list what looks like ratings, ids and annotators. It runs the readings
// that these suggest: if just one holds, flags are its further arguments, and else
// the lines show each with its counts, or why none holds.
func Suggest(ctx context.Context, paths []string, opts Options) (lines, flags []string) {
	opts.Note, opts.Warn, opts.Strict, opts.NoEmbeddings = nil, nil, false, true
	ps := profileRatings(ctx, paths, opts)
	if ps == nil {
		return nil, nil
	}
	for k, found := range [][]*profile{ps.ratings, ps.ids, ps.people} {
		if len(found) > 0 {
			lines = append(lines, fmt.Sprintf("these look like %s: %s", [...]string{"ratings", "ids", "annotators"}[k], listed(pathsOf(found))))
		}
	}
	var held, shown []string
	for _, readings := range ps.readings(opts) {
		var refusal error
		for _, r := range readings[:min(len(readings), 8)] {
			set, err := Load(ctx, paths, r.Options)
			if refusal = cmp.Or(refusal, err); err != nil || len(set.rated.scores) == 0 {
				continue
			}
			counts := fmt.Sprintf("%s, %s, %s", count(set.Len(), "item"), count(len(set.Annotators()), "annotator"), count(len(set.rated.scores), "rating"))
			if content := fmt.Sprint(counts, set.rated.starts, set.rated.scores); !slices.Contains(held, content) {
				held, flags = append(held, content), r.flags
				shown = append(shown, fmt.Sprintf("  %s gives %s", r, counts))
			}
		}
		if len(held) == 1 {
			return lines, flags
		} else if len(held) > 1 {
			return slices.Concat(lines, []string{"it can be read in several ways; add the flags of the one that you mean:"}, shown), nil
		} else if refusal != nil {
			lines = append(lines, fmt.Sprintf("%s is refused: %v", readings[0], refusal))
		}
	}
	return lines, nil
}

// readings returns sets of readings, each to be tried only if none of the one before holds.
func (ps *profiles) readings(opts Options) [][]reading {
	var together, alone []reading
	var taken []*profile
	for _, rating := range ps.ratings {
		if rating.rates() < ps.ratings[0].rates() {
			break
		}
		if slices.ContainsFunc(ps.ratings, func(p *profile) bool { return strings.HasPrefix(rating.path, p.path+"_") }) {
			continue // worked out from that one, as a z-score is
		}
		r, person := reading{Options: opts}, ps.personOf(rating)
		if !rating.numeric() && !rating.mapping && len(opts.ScoreMap) == 0 && !opts.Nominal { // only its owner knows the order of words
			r = r.with("--likelihood", "categorical", func(o *Options) { o.Nominal = true })
		}
		list, _, _ := strings.Cut(rating.path, "[]")
		one := r.column(colScore, rating.path)
		if rating.level {
			one = r.with("--counts", rating.path, func(o *Options) { o.Counts = []string{rating.path} })
		} else if rating.mapping || rating.inList() && (person == nil || person.inList()) {
			one = r.column(colScores, strings.TrimSuffix(rating.path, map[bool]string{true: "[]"}[rating.path == list+"[]"]))
		}
		family, patterns := ps.family(rating)
		if len(family) < 2 {
			together = append(together, ps.keyed(one, rating, person)...)
			continue
		}
		// Only names tell a row for each person from a row for each item.
		peopleInRows := person != nil && len(person.values) == ps.rows && !slices.ContainsFunc(ps.ids, ps.repeats)
		if person != nil && !peopleInRows { // the columns may be questions
			alone = append(alone, ps.keyed(one, rating, person)...)
		} else if person == nil && questionWord.MatchString(rating.path) {
			together = append(together, ps.keyed(one, rating, person)...)
		}
		if slices.Contains(taken, rating) {
			continue
		}
		taken = append(taken, family...)
		names := strings.Join(patterns, ",")
		itemsInRows := person != nil || raterWord.MatchString(rating.path) || ratingWord.MatchString(rating.path) && !questionWord.MatchString(rating.path) || slices.ContainsFunc(ps.list, (*profile).isProse)
		if countWord.MatchString(rating.path) || rating.values["true"] || rating.values["false"] {
			together = append(together, ps.keyed(r.with("--counts", names, func(o *Options) { o.Counts = patterns }), rating, person)...)
			continue
		}
		if !peopleInRows {
			together = append(together, ps.keyed(r.with("--score-columns", names, func(o *Options) { o.ScoreColumns = patterns }), rating, person)...)
		}
		if byItem := r.with("--item-columns", names, func(o *Options) { o.ItemColumns = patterns }); peopleInRows {
			together = append(together, byItem.column(colAnnotator, person.path))
		} else if !itemsInRows {
			together = append(together, byItem)
		}
	}
	return [][]reading{together, alone}
}

// keyed completes a reading with each id that may name its items, and with its annotators.
func (ps *profiles) keyed(r reading, rating, person *profile) (all []reading) {
	// Where a row is one person's, an item's id comes again; where it is an item's, it does not.
	byPerson := person != nil && !person.inList() || r.Columns[colScore] != "" && ps.files == 1
	ids := slices.DeleteFunc(slices.Clone(ps.ids), func(id *profile) bool { return ps.repeats(id) != byPerson })
	if len(ids) == 0 && byPerson { // then their text may name the items
		ids = slices.DeleteFunc(slices.Clone(ps.list), func(p *profile) bool {
			return !p.isProse() && !itemWord.MatchString(p.path) || p.inList() || !ps.repeats(p)
		})
	}
	if len(ids) == 0 {
		ids = slices.DeleteFunc(slices.Clone(ps.ids), ps.repeats)
	}
	keys := seq.Map(ids, func(id *profile) string { return ps.wholeKey(id, person) })
	if len(keys) == 0 && person != nil && !person.inList() && ps.repeats(person) && r.Columns[colID] == "" && r.Columns[colScore] != "" {
		return nil // nothing says which rows rate one item
	}
	for _, key := range append(keys, "")[:max(1, len(keys))] {
		own := r.column(colID, key)
		switch {
		case person != nil && person.inList():
			own = own.column(colAnnotators, person.path)
		case person != nil && !rating.mapping:
			own = own.column(colAnnotator, person.path)
		case ps.files > 1 && r.Columns[colScore] != "" && len(ids) > 0 && !ps.repeats(ids[0]):
			own = own.column(colAnnotator, fileColumn)
		}
		all = append(all, own)
	}
	return all
}

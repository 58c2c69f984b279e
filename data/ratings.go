package data

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"pluralrm/data/internal/cell"
	"pluralrm/internal/base/fault"
)

// ratingColumns reads a row's ratings in any of their layouts: a list, a list
// of records, a record of lists, a record by annotator, a column for each
// annotator, or one score.
type ratingColumns struct {
	f      *file
	scores field
	wide   bool // a column for each annotator
	long   bool // the column is score, so an item may have many rows
	raters *raters
	warned bool
}

// findRatings returns nil if the file has no scores.
func findRatings(f *file) *ratingColumns {
	r := &ratingColumns{f: f}
	if r.scores, r.long = findScores(f); len(f.in.ScoreColumns) > 0 {
		r.scores, r.long = findScoreColumns(f), false
	}
	if r.scores == nil {
		return nil
	}
	r.wide = len(f.in.ScoreColumns) > 0 || len(r.scores) > 1
	if r.wide {
		r.warnOfAttributes(f.names(r.scores))
	} else if name := f.columns[r.scores[0]]; f.Header().Tensors && slices.Contains(f.columns, name+".1") {
		f.in.notef("%s: the columns of %q are read as annotators; if they are different attributes, pick one with --column score=%s.0", f.Name, name, name)
	}
	f.read(r.scores)
	r.raters = findRaters(f, true)
	return r
}

func findScores(f *file) (columns field, long bool) {
	if found := f.mappedTo(colScores); found != nil {
		return found, false
	}
	if found := f.mappedTo(colScore); found != nil {
		return found, true
	}
	if found := f.named(colScores); found != nil {
		return found, false
	}
	found := f.named(colScore)
	return found, found != nil
}

func findScoreColumns(f *file) field {
	var found field
	others := slices.Concat(f.find(colID), f.find(colPromptID), f.find(colPrompt), f.find(colResponse), f.find(colEmbedding))
	for _, pattern := range f.in.ScoreColumns {
		columns := slices.DeleteFunc(f.matching(pattern), func(c int) bool { return slices.Contains(others, c) })
		if len(columns) == 0 {
			f.lacks(pattern, "correct --score-columns")
		}
		found = append(found, columns...)
	}
	slices.Sort(found)
	found = slices.Compact(found)
	if f.err == nil {
		f.in.notef("--score-columns matches %s: %s", count(len(found), "column"), listed(f.names(found)))
	}
	return found
}

var (
	serialNumber = regexp.MustCompile(`\d+|(^|[^\pL\d])\pL$`)
	personWord   = regexp.MustCompile(`^(rater|annotator|worker|judge|coder|labell?er|reviewer|participant|user)`)
)

// warnOfAttributes speaks up unless the names differ by a serial number alone,
// as rating_1 and rating_2 do, or all call their column a person.
func (r *ratingColumns) warnOfAttributes(names []string) {
	r.warned = true
	stems, persons := map[string]bool{}, 0
	for _, name := range names {
		stems[cell.Fold(serialNumber.ReplaceAllString(name, ""))] = true
		if personWord.MatchString(strings.ToLower(name)) {
			persons++
		}
	}
	if len(stems) > 1 && persons < len(names) {
		r.f.in.notef("%s look like different attributes, but are read as annotators of one; if they are attributes, pick one with --column score=NAME", listed(names))
	}
}

// read returns a row's ratings, with NaN for the missing ones.
func (r *ratingColumns) read(row int) ([]Rating, error) {
	if r.wide {
		return r.readWide(row)
	}
	f := r.f
	v := f.in.scale.split(f.value(r.scores[0], row), f.Header().Style, !r.long)
	items, single := v.Items, false
	switch {
	case v.Absent():
		return nil, nil
	case v.Kind == cell.Record && r.byAnnotator(v):
		if !r.warned {
			r.warnOfAttributes(itemNames(items))
		}
	case v.Kind == cell.Record:
		var err error
		if items, err = transpose(v); err != nil {
			return nil, f.bad(row, r.scores, err)
		}
	case v.Kind != cell.List:
		items, single = []cell.Value{v}, true
	}
	if len(items) > maxRatingsPerItem {
		return nil, f.bad(row, r.scores, fmt.Errorf("%d ratings are beyond the limit of %d", len(items), maxRatingsPerItem))
	}
	ratings := make([]Rating, len(items))
	for i, item := range items {
		if v.Kind == cell.Record && item.Kind != cell.Record {
			ratings[i].Annotator = joinKey(item.Name)
		}
		var err error
		if ratings[i].Score, err = r.score(item); err != nil {
			return nil, f.bad(row, r.scores, err)
		}
	}
	if single && math.IsNaN(ratings[0].Score) {
		return ratings, nil
	}
	return ratings, r.raters.fill(ratings, items, row, single)
}

func (r *ratingColumns) readWide(row int) ([]Rating, error) {
	f := r.f
	ratings := make([]Rating, len(r.scores))
	for i, c := range r.scores {
		score, err := f.in.scale.score(f.value(c, row), f.Header().Style)
		if err != nil {
			return nil, f.bad(row, field{c}, err)
		}
		ratings[i] = Rating{Score: score, Annotator: joinKey(f.columns[c])}
	}
	return ratings, r.raters.fill(ratings, nil, row, false)
}

func (r *ratingColumns) score(item cell.Value) (float64, error) {
	if item.Kind == cell.Record {
		score, ok := r.f.in.member(item, colScore, colScores)
		if !ok {
			return 0, fmt.Errorf("a rating has no field %q; its fields are %s; name the right one with --column score=NAME", r.f.in.column(colScore), listed(itemNames(item.Items)))
		}
		item = score
	}
	return r.f.in.scale.score(item, r.f.Header().Style)
}

// byAnnotator reports whether a record maps annotators to their scores.
func (r *ratingColumns) byAnnotator(record cell.Value) bool {
	_, hasScore := r.f.in.member(record, colScore, colScores)
	return !hasScore && !slices.ContainsFunc(record.Items, func(v cell.Value) bool { return v.Kind == cell.List || v.Kind == cell.Record })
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
	names := make([]string, len(items))
	for i, item := range items {
		names[i] = item.Name
	}
	return names
}

// member finds the field of a record that plays one of the standard parts.
func (in *input) member(record cell.Value, names ...string) (cell.Value, bool) {
	for _, name := range names {
		if spec, ok := in.Columns[name]; ok {
			if v, ok := memberNamed(record, spec); ok {
				in.mapped[name] = true
				return v, true
			}
		}
		if v, ok := memberNamed(record, name); ok {
			return v, true
		}
	}
	return cell.Value{}, false
}

func memberNamed(record cell.Value, name string) (cell.Value, bool) {
	for _, v := range record.Items {
		if strings.EqualFold(v.Name, name) {
			return v, true
		}
	}
	return cell.Value{}, false
}

// strays counts the rows of a side file that name no item.
type strays struct {
	n     int
	first string
}

func (s *strays) add(n int, id ID) {
	if s.n += n; n > 0 {
		s.first = cmp.Or(s.first, id.String())
	}
}

// joinRatings adds the ratings of Options.Ratings to the items.
func (l *loader) joinRatings(f *file) error {
	id := f.read(f.need(colID))
	columns := findRatings(f)
	if columns == nil {
		f.lacks(f.in.column(colScore), "name the right one with --column score=NAME, or several with --score-columns")
	}
	if f.err != nil {
		return f.err
	}
	return f.eachRow(func(row int) error {
		ratings, err := columns.read(row)
		if err != nil {
			return err
		}
		given := 0
		for _, r := range ratings {
			if !math.IsNaN(r.Score) {
				given++
			}
		}
		if given == 0 {
			return nil
		}
		key, err := f.needID(id, row)
		if err != nil {
			return err
		}
		item, _, ok := l.find(key)
		if !ok {
			l.strayRatings.add(given, key)
			return nil
		}
		for _, r := range ratings {
			l.addRating(item, r)
		}
		return nil
	})
}

// reportStrays says how much of a side file was left out, or refuses the file
// if all of it was.
func (l *loader) reportStrays(path, noun string, s strays, kept int) error {
	switch {
	case kept == 0 && s.n == 0:
		return fault.Badf("%s holds no %ss", path, noun)
	case kept == 0:
		return fault.Badf("%s: none of its %ss names an item: it has ids such as %s, the items have ids such as %s; name the ids' column with --column id=NAME",
			path, noun, cell.Quote(s.first), cell.Quote(l.ids.at(0).String()))
	case s.n > 0:
		l.in.notef("%s: %d of %s found no item and were left out, the first for id %s", path, s.n, count(s.n+kept, noun), cell.Quote(s.first))
	}
	return nil
}

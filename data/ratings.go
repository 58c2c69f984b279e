package data

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"pluralrm/internal/cell"
	"pluralrm/internal/fault"
	"pluralrm/internal/seq"
)

// ratingColumns reads a row's ratings in any of their layouts: a list, a list
// of records, a record of lists, a record by annotator, a column for each
// annotator, counts of levels, or one score.
type ratingColumns struct {
	f      *file
	scores field
	wide   bool          // a column for each annotator
	long   bool          // the column is score, so an item may have many rows
	counts *countColumns // nil without Options.Counts
	raters *raters
	person func(row int) string // in a survey, who a row is
}

// ratingReaders reads a row's ratings of each attribute. It has nil for one that the file lacks.
type ratingReaders []*ratingColumns

func (all ratingReaders) first() *ratingColumns {
	if len(all) == 0 {
		return nil
	}
	return all[0]
}

func (all ratingReaders) read(f *file, row int) (ratings []judgement, err error) {
	for _, k := range f.attributesOf(row) {
		if all[k] == nil {
			continue
		}
		own, err := all[k].read(row)
		if err != nil {
			return nil, all[k].f.in.about(err)
		}
		for i := range own {
			own[i].attribute = int32(all[k].f.in.index)
		}
		if len(all) == 1 {
			return own, nil
		}
		ratings = append(ratings, own...)
	}
	return ratings, nil
}

// A judgement is a rating, or a vote whose Score is the first item's share, as it was read.
type judgement struct {
	Rating
	more      int32 // how many more gave the same, by a count
	attribute int32
	time      float64 // with Options.Repeats "last"
}

func once(score float64) judgement { return judgement{Rating: Rating{Score: score}} }

// findRatings returns nil if the file has no scores.
func findRatings(f *file) *ratingColumns {
	r := &ratingColumns{f: f}
	switch r.scores, r.long = findScores(f); {
	case len(f.in.Counts) > 0:
		r.counts, r.raters = findCounts(f), findRaters(f, false)
		r.scores, r.long = r.counts.columns, true
		return r
	case len(f.in.ScoreColumns) > 0:
		r.scores, r.long = f.matchingAll(f.in.ScoreColumns, "--score-columns"), false
	}
	if len(r.scores) == 0 {
		return nil
	}
	r.wide = len(f.in.ScoreColumns) > 0 || len(r.scores) > 1
	f.in.doubts.source = cmp.Or(strings.Join(f.in.ScoreColumns, ","), strings.Join(f.names(r.scores), ","))
	if texts := f.responsesLike(f.names(r.scores)); texts != nil && f.in.Columns[colAnnotator] != columnName {
		f.fail(fault.Badf("%s: %s seem to rate a response each; read them so with --column responses=%s --column score=%s, or as annotators with --column annotator=%s",
			f.Name, listed(f.names(r.scores)), strings.Join(texts, "+"), strings.Join(f.names(r.scores), "+"), columnName))
	}
	f.read(r.scores)
	r.raters = findRaters(f, true)
	if name := f.columns[r.scores[0]]; r.wide && r.raters.annotator.columns == nil && f.in.Header != NoHeader {
		f.in.doubts.seeNames(f.names(r.scores))
	} else if f.Header().Tensors && slices.Contains(f.columns, name+".1") && name != colScores && f.in.Columns[colAnnotator] != columnName {
		f.fail(fault.Badf("%s: the columns of %q may be different attributes, or annotators of one; pick an attribute with --column score=%[2]s.0, or add --column annotator=%s", f.Name, name, columnName))
	}
	return r
}

func findScores(f *file) (columns field, long bool) {
	if found := f.mappedTo(colScores); found != nil {
		return found, slices.Equal(found, f.mappedTo(colScore))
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

// cells is the ratings or the votes in one cell.
type cells struct {
	values []cell.Value
	single bool       // the cell holds one, not a list
	named  bool       // each has its annotator's name
	nest   cell.Value // the lists of lists that they came from, or null
}

// cellsOf takes a cell apart. Part names the field by which a record is one rating or vote.
func (f *file) cellsOf(v cell.Value, column int, parts ...string) (c cells, err error) {
	isNested := func(v cell.Value) bool { return v.Kind == cell.List || v.Kind == cell.Record }
	switch _, isOne := f.in.member(v, parts...); {
	case v.Kind == cell.List && f.isPath(column):
		c.values, _ = flatten(nil, v, v)
		c.nest = v
	case v.Kind == cell.List:
		c.values = v.Items
	case v.Kind != cell.Record:
		c.values, c.single = []cell.Value{v}, true
	case !isOne && !slices.ContainsFunc(v.Items, func(v cell.Value) bool { return v.Kind == cell.List }) && (len(v.Items) == 0 || isNested(v.Items[0]) == isNested(v.Items[len(v.Items)-1])):
		c.values, c.named = v.Items, true
	default:
		c.values, err = transpose(v)
	}
	if len(c.values) > maxRatingsPerItem {
		err = fmt.Errorf("%d ratings are beyond the limit of %d", len(c.values), maxRatingsPerItem)
	}
	return c, err
}

// read returns a row's ratings, with NaN for the missing ones.
func (r *ratingColumns) read(row int) (ratings []judgement, err error) {
	r.f.in.used["ratings"] = true
	switch {
	case r.person != nil:
		return r.readWide(row, r.person(row))
	case r.counts != nil:
		if ratings, err = r.counts.read(row); err == nil {
			err = r.raters.complete(ratings, cells{single: true}, row)
		}
		return ratings, err
	case r.wide:
		ratings, err = r.readWide(row, "")
	default:
		ratings, err = r.readCell(row)
	}
	r.f.in.doubts.seeRow(ratings)
	return ratings, err
}

func (r *ratingColumns) readCell(row int) ([]judgement, error) {
	f := r.f
	v := f.in.scale.split(f.value(r.scores[0], row), f.Header().Style, !r.long)
	if v.Absent() {
		return nil, nil
	}
	c, err := f.cellsOf(v, r.scores[0], colScore, colScores)
	if err != nil {
		return nil, f.bad(row, r.scores, err)
	}
	if c.named && !f.in.doubts.varied && len(c.values) > 1 && c.values[0].Kind != cell.Record && r.raters.annotator.columns == nil {
		f.in.doubts.seeNames(itemNames(c.values))
	}
	ratings := make([]judgement, len(c.values))
	for i, item := range c.values {
		if c.named {
			ratings[i].Annotator = joinKey(item.Name)
		}
		if ratings[i].Score, err = r.score(item, row); err != nil {
			return nil, f.bad(row, r.scores, err)
		}
	}
	if c.single && math.IsNaN(ratings[0].Score) {
		return ratings, nil
	}
	// An element of the outer list is one annotator's work.
	for _, work := range c.nest.Items {
		if answers, _ := flatten(nil, work, work); len(slices.DeleteFunc(answers, cell.Value.Absent)) > 1 && f.in.Repeats == "" {
			path := f.columns[r.scores[0]]
			return nil, f.bad(row, r.scores, fmt.Errorf("several scores stand side by side in one element; if they answer different questions, pick one, as in --where '%s.from_name=NAME'; if each element is an item, use --explode; if they all rate one thing, add --repeats keep",
				path[:strings.LastIndex(path, "[]")+2]))
		}
	}
	return ratings, r.raters.complete(ratings, c, row)
}

// readWide reads a column for each annotator or, if a person is given, that person's column for each item.
func (r *ratingColumns) readWide(row int, person string) ([]judgement, error) {
	f := r.f
	ratings := make([]judgement, len(r.scores))
	for i, c := range r.scores {
		score, err := r.number(f.value(c, row), row)
		if err != nil {
			return nil, f.bad(row, field{c}, err)
		}
		if ratings[i].Rating = (Rating{Score: score, Annotator: person}); person == "" {
			ratings[i].Annotator = joinKey(f.columns[c])
		}
	}
	return ratings, r.raters.complete(ratings, cells{single: person != ""}, row)
}

func (r *ratingColumns) score(item cell.Value, row int) (float64, error) {
	if item.Kind == cell.Record {
		score, ok := r.f.in.member(item, colScore, colScores)
		if column := r.f.columns[r.scores[0]]; !ok {
			return 0, fmt.Errorf("a rating has no field %q; its fields are %s; name the right one with --column 'scores=%s[].NAME'", r.f.in.column(colScore), listed(itemNames(item.Items)), column)
		}
		item = score
	}
	return r.number(item, row)
}

func (r *ratingColumns) number(v cell.Value, row int) (float64, error) {
	in := r.f.in
	x, err := in.scale.rating(v, r.f.Header().Style)
	if err != nil {
		return 0, err
	}
	in.doubts.seeScore(r.f, row, v, x)
	return x, in.scale.holds(x)
}

// ofItem adds the item to the error for a rating that is off the scale.
func ofItem(err error, id ID) error {
	if errors.Is(err, errOffScale) {
		return fmt.Errorf("item %s: %w", cell.Quote(id.String()), err)
	}
	return err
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

// member finds the field of a record that plays one of the standard parts.
func (in *input) member(record cell.Value, names ...string) (cell.Value, bool) {
	for _, name := range names {
		if spec, ok := in.Columns[name]; ok {
			if v, ok := memberNamed(record, spec); ok {
				in.mapped[in.mapping(name)] = true
				return v, true
			}
		}
		if v, ok := memberNamed(record, name); ok {
			return v, true
		}
	}
	return cell.Value{}, false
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
	if len(l.in.ItemColumns) > 0 {
		return l.joinSurvey(findSurvey(f))
	}
	id := f.read(f.need(colID))
	var columns ratingReaders
	for _, view := range f.perAttribute() {
		if columns = append(columns, findRatings(view)); columns[len(columns)-1] == nil {
			view.lacks(view.in.column(colScore), "name the right one with --column score=NAME, or several with --score-columns; pluralrm inspect "+f.Name+" suggests flags")
		}
	}
	if f.err != nil {
		return f.err
	}
	return f.eachRow(func(row int) error {
		ratings, err := columns.read(f, row)
		if err != nil {
			key, _ := f.id(id, row)
			return ofItem(err, key)
		}
		ratings = slices.DeleteFunc(ratings, func(r judgement) bool { return math.IsNaN(r.Score) })
		if len(ratings) == 0 {
			return nil
		}
		key, err := f.needID(id, row)
		if err != nil {
			return err
		}
		if item, _, ok := l.find(key); ok {
			l.addRatings(item, ratings...)
			return nil
		}
		for _, r := range ratings {
			l.judged[r.attribute].strays.add(1+int(r.more), key)
		}
		return nil
	})
}

func (l *loader) addRatings(item int, ratings ...judgement) {
	for _, r := range ratings {
		j := l.judged[r.attribute]
		for range 1 + r.more {
			if j.addRating(item, r.Rating); l.in.Repeats == "last" && len(j.ratedAt) < len(j.scores) {
				j.ratedAt = append(j.ratedAt, r.time)
			}
		}
	}
}

// reportStrays says how much of a side file was left out, or refuses the file
// if all of it was.
func (l *loader) reportStrays(in *input, path, noun string, s strays, kept int) error {
	switch {
	case kept == 0 && s.n == 0:
		return fault.Badf("%s holds no %ss%s", path, noun, in.leftOut())
	case kept == 0:
		return fault.Badf("%s: none of its %ss names an item: it has ids such as %s, the items have ids such as %s; name the ids' column with --column id=NAME",
			path, noun, cell.Quote(s.first), cell.Quote(l.ids.at(0).String()))
	case s.n > 0:
		in.notef("%s: %d of %s found no item%s and were left out, the first for id %s", path, s.n, count(s.n+kept, noun), map[bool]string{true: " that --where admits"}[l.excluded], cell.Quote(s.first))
	}
	return nil
}

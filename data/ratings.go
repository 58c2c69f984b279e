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
}

// ratingReaders reads a row's ratings of each attribute. It has nil for one that the file lacks.
type ratingReaders []*ratingColumns

func (all ratingReaders) first() *ratingColumns {
	if len(all) == 0 {
		return nil
	}
	return all[0]
}

func (all ratingReaders) read(f *file) (ratings []judgement) {
	for _, k := range f.rated() {
		if len(all) == 1 && all[k] != nil {
			return all[k].read()
		} else if all[k] != nil {
			ratings = append(ratings, all[k].read()...)
		}
	}
	return ratings
}

// A judgement is a rating, or a vote whose Score is the first item's share, as it was read.
type judgement struct {
	Rating
	more      int32 // how many more gave the same, by a count
	attribute int32
	time      float64 // with Options.Repeats "last"
}

// noWinner is the Score of a vote that has none. NaN is that of a rating that is missing, and of what --where left out.
var noWinner = math.Inf(-1)

func (j judgement) counts() bool { return j.Score > noWinner }

func once(score float64) judgement { return judgement{Rating: Rating{Score: score}} }

// findRatings returns nil if the file has no scores.
func findRatings(f *file) *ratingColumns {
	r := &ratingColumns{f: f}
	switch r.scores, r.long = findScores(f); {
	case len(f.in.Counts) > 0:
		r.counts, r.raters = findCounts(f), findRaters(f, false)
		r.scores, r.long, f.in.used["ratings"] = r.counts.columns, true, true
		return r
	case len(f.in.ScoreColumns) > 0:
		r.scores, r.long = f.matchingAll(f.in.ScoreColumns, "--score-columns"), false
	}
	if len(r.scores) == 0 {
		return nil
	}
	r.wide, f.in.used["ratings"] = len(f.in.ScoreColumns) > 0 || len(r.scores) > 1, true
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
func (f *file) cellsOf(v cell.Value, columns field, parts ...string) (c cells) {
	var err error
	switch _, isOne := f.in.member(v, parts...); {
	case v.Kind == cell.List && f.isPath(columns[0]):
		c.values, _ = flatten(nil, v, v)
		c.nest = v
	case v.Kind == cell.List:
		c.values = v.Items
	case v.Kind != cell.Record:
		c.values, c.single = []cell.Value{v}, true
	case !isOne && !slices.ContainsFunc(v.Items, func(v cell.Value) bool { return v.Kind == cell.List }) && (len(v.Items) == 0 || v.Items[0].Nested() == v.Items[len(v.Items)-1].Nested()):
		c.values, c.named = v.Items, true
	default:
		c.values, err = transpose(v)
	}
	if len(c.values) > maxRatingsPerItem {
		err = fmt.Errorf("%d ratings are beyond the limit of %d", len(c.values), maxRatingsPerItem)
	}
	f.check(columns, err)
	return c
}

// read returns the current row's ratings, with NaN for the missing ones.
func (r *ratingColumns) read() (ratings []judgement) {
	switch {
	case r.counts != nil:
		return r.raters.complete(r.counts.read(), cells{single: true})
	case r.wide:
		ratings = r.readWide("")
	default:
		ratings = r.readCell()
	}
	r.f.in.doubts.seeRow(ratings)
	return ratings
}

func (r *ratingColumns) readCell() []judgement {
	f := r.f
	v := f.in.scale.split(f.value(r.scores[0]), f.Header().Style, !r.long)
	if v.Absent() {
		return nil
	}
	c := f.cellsOf(v, r.scores, colScore, colScores)
	if c.named && !f.in.doubts.varied && len(c.values) > 1 && c.values[0].Kind != cell.Record && r.raters.annotator.columns == nil {
		f.in.doubts.seeNames(itemNames(c.values))
	}
	ratings := f.judgements(c, r.scores, r.score, colScore, colScores)
	if c.single && math.IsNaN(ratings[0].Score) {
		return ratings
	}
	// An element of the outer list is one annotator's work.
	for _, work := range c.nest.Items {
		if answers, _ := flatten(nil, work, work); len(slices.DeleteFunc(answers, cell.Value.Absent)) > 1 && f.in.Repeats == "" {
			path := f.columns[r.scores[0]]
			f.rejectf(r.scores, "several scores stand side by side in one element; if they answer different questions, pick one, as in --where '%s.from_name=NAME'; if each element is an item, use --explode; if they all rate one thing, add --repeats keep",
				path[:strings.LastIndex(path, "[]")+2])
		}
	}
	return r.raters.complete(ratings, c)
}

// readWide reads a column for each annotator or, if a person is given, that person's column for each item.
func (r *ratingColumns) readWide(person string) []judgement {
	f := r.f
	ratings := make([]judgement, len(r.scores))
	for i, c := range r.scores {
		score, err := r.score(f.value(c))
		f.check(r.scores[i:i+1], err)
		if ratings[i].Rating = (Rating{Score: score, Annotator: person}); person == "" {
			ratings[i].Annotator = joinKey(f.columns[c])
		}
	}
	return r.raters.complete(ratings, cells{single: person != ""})
}

func (r *ratingColumns) score(v cell.Value) (float64, error) {
	in := r.f.in
	x, err := in.scale.rating(v, r.f.Header().Style)
	if err != nil {
		return 0, err
	}
	in.doubts.seeScore(r.f, v, x)
	return x, in.scale.holds(x)
}

// judgements gives each of a cell's values its score. Parts names the field of a record that holds it.
func (f *file) judgements(c cells, columns field, score func(cell.Value) (float64, error), parts ...string) []judgement {
	all := make([]judgement, len(c.values))
	for i, v := range c.values {
		if c.named {
			all[i].Annotator = joinKey(v.Name)
		}
		if member, ok := f.in.member(v, parts...); ok {
			v = member
		} else if v.Kind == cell.Record {
			f.rejectf(columns, "a record has no field %q; its fields are %s; name the right one with --column '%s=%s[].NAME'", f.in.column(parts[0]), listed(itemNames(v.Items)), parts[len(parts)-1], f.columns[columns[0]])
		}
		var err error
		all[i].Score, err = score(v)
		f.check(columns, err)
	}
	return all
}

// ofItem adds the item to the error for a rating that is off the scale.
func ofItem(err error, id ID) error {
	if errors.Is(err, errOffScale) {
		return fmt.Errorf("item %s: %w", cell.Quote(id.String()), err)
	}
	return err
}

// member finds the field of a record that plays one of the standard parts.
func (in *input) member(record cell.Value, names ...string) (cell.Value, bool) {
	for _, name := range names {
		if record.Kind != cell.Record {
			break
		}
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

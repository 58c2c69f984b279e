package data

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"pluralrm/internal/cell"
	"pluralrm/internal/fault"
	"pluralrm/internal/seq"
)

// raters reads who gave a row's ratings, or its vote, and their groups.
type raters struct {
	f               *file
	annotator, time trait
	groupBy         []trait
}

// trait is one thing that is known of whoever gave a rating. It comes from a
// column, from the annotators' file, or from a field of the rating itself.
type trait struct {
	name     string
	columns  field
	plural   bool         // the column holds lists, even as text without brackets
	standard bool         // name is a standard one, which need not be there
	listed   *traitColumn // where the annotators' file has it
}

// findRaters finds the columns. With records set, a trait that the file lacks
// may yet be a field of each rating.
func findRaters(f *file, records bool) *raters {
	standard := func(one, many string, aliases ...string) trait {
		t := trait{name: one, standard: true}
		if t.columns = f.mappedTo(one); t.columns == nil {
			t.columns = f.find(many)
			t.plural = t.columns != nil
		}
		if t.columns == nil {
			t.columns = f.find(one, aliases...)
		}
		f.read(t.columns)
		return t
	}
	r := &raters{f: f, annotator: standard(colAnnotator, colAnnotators, "annotator_id")}
	r.time = trait{name: colTime, standard: true, columns: f.read(f.mappedTo(colTime))}
	people := f.in.people
	if len(f.in.GroupBy) == 0 && people.groups[colGroup] == nil {
		r.groupBy = []trait{standard(colGroup, colGroups)}
	} else if len(f.in.GroupBy) == 0 {
		r.groupBy = []trait{{listed: people.groups[colGroup]}}
	}
	for _, name := range f.in.GroupBy {
		t := trait{name: name, listed: people.groups[name]}
		if t.listed == nil {
			if t.columns = f.read(f.single(name)); t.columns == nil && !records {
				f.fail(r.lacks(name))
			}
		}
		r.groupBy = append(r.groupBy, t)
	}
	return r
}

func (r *raters) lacks(name string) error {
	f := r.f
	if p := f.in.people; p.groups != nil {
		return fault.Badf("--group-by: neither %s nor %s has a column %q; their columns are %s and %s", p.name, f.Name, name, listed(p.columns), listed(f.storedColumns()))
	}
	return fault.Badf("--group-by: %s has no column %q; its columns are %s; a table of annotators is read with --annotators FILE", f.Name, name, listed(f.storedColumns()))
}

// complete sets the annotator, group and time of the current row's judgements,
// and takes out those that Options.Where does not admit.
func (r *raters) complete(all []judgement, from cells) []judgement {
	f := r.f
	if f.fault != nil {
		return nil
	}
	for i, name := range r.values(r.annotator, all, from) {
		all[i].Annotator = cmp.Or(name, all[i].Annotator)
	}
	for k, t := range r.groupBy {
		for i, name := range r.values(t, all, from) {
			switch g := &all[i].Group; {
			case name == "" || f.in.scale.isMissing(name): // a group is unknown if any part of it is
				*g = ""
			case k == 0:
				*g = name
			case *g != "":
				*g += "+" + name
			}
		}
	}
	if spec, timed := f.in.Columns[colTime]; timed {
		for i, text := range r.values(r.time, all, from) {
			var err error
			if all[i].time, err = instant(text, f.Header().Style); err != nil && all[i].counts() {
				f.reject(fault.Badf("%s, --column time=%s: %w", f.position(f.row), spec, err))
			}
		}
	}
	for i := range all {
		all[i].attribute = int32(f.in.index)
	}
	if f.in.conditions != nil {
		f.mask(all)
	}
	return all
}

// values returns a trait's value for each judgement, or nil if it has none.
func (r *raters) values(t trait, all []judgement, from cells) []string {
	f := r.f
	switch {
	case t.listed != nil:
		return seq.Map(all, func(j judgement) string { return f.in.people.textOf(t.listed, j.Annotator) })
	case len(t.columns) > 1:
		return slices.Repeat([]string{f.id(t.columns).Key()}, len(all))
	case t.columns != nil:
		v := f.value(t.columns[0])
		if from.nest.Kind == cell.List && listOf(v).Kind == cell.List {
			flat, parallel := flatten(nil, from.nest, listOf(v))
			if v = (cell.Value{Kind: cell.List, Items: flat}); !parallel {
				f.rejectf(t.columns, "its lists are not parallel to the scores'; start both paths at the same list")
			}
		}
		names, err := spread(v, len(all), t.plural && (!from.single || v.Kind == cell.List), from.single)
		f.check(t.columns, err)
		return names
	case slices.ContainsFunc(from.values, func(v cell.Value) bool { return v.Kind == cell.Record }):
		return r.members(t, from.values)
	case !t.standard && slices.ContainsFunc(all, judgement.counts):
		f.reject(r.lacks(t.name))
	}
	return nil
}

func (r *raters) members(t trait, records []cell.Value) []string {
	f, seen := r.f, t.standard
	names := seq.Map(records, func(record cell.Value) string {
		v, ok := memberNamed(record, t.name)
		if seen = seen || ok; t.standard {
			v, _ = f.in.member(record, t.name, t.name+"s", t.name+"_id")
		}
		name, err := nameOf(v)
		if err != nil {
			f.reject(fault.Badf("%s, field %q: %w", f.position(f.row), t.name, err))
		}
		return name
	})
	if !seen {
		f.reject(fault.Badf("--group-by: %s has no column %q, nor do its ratings have such a field; theirs are %s", f.position(f.row), t.name, listed(itemNames(records[0].Items))))
	}
	return names
}

func nameOf(v cell.Value) (string, error) {
	id, err := idOf(v)
	return id.Key(), err
}

// spread returns n names from a list of as many, or from one name for all.
func spread(v cell.Value, n int, plural, single bool) ([]string, error) {
	if v.Absent() {
		return make([]string, n), nil
	}
	if v.Kind == cell.Text {
		list := strings.HasPrefix(strings.TrimSpace(v.S), "[")
		if !single && (list || plural && (n > 1 || cell.Bracketed(v.S))) {
			v = cell.ParseList(v.S, n > 1)
		}
	}
	if v.Kind != cell.List {
		name, err := nameOf(v)
		if err == nil && plural && n > 1 {
			err = fmt.Errorf("it has 1 value for %d scores; give one for each score", n)
		}
		return slices.Repeat([]string{name}, n), err
	}
	if len(v.Items) != n {
		return nil, fmt.Errorf("it has %s for %s; give one for each score, missing ones included", count(len(v.Items), "value"), count(n, "score"))
	}
	names := make([]string, n)
	for i, item := range v.Items {
		var err error
		if names[i], err = nameOf(item); err != nil {
			return nil, err
		}
	}
	return names, nil
}

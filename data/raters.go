package data

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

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
	plural   bool // the column holds lists, even as text without brackets
	standard bool // name is a standard one, which need not be there
	person   int  // the index into people.traits, or -1
}

// findRaters finds the columns. With records set, a trait that the file lacks
// may yet be a field of each rating.
func findRaters(f *file, records bool) *raters {
	standard := func(one, many string, aliases ...string) trait {
		t := trait{name: one, standard: true, person: -1}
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
	r.time = trait{name: colTime, standard: true, person: -1, columns: f.read(f.mappedTo(colTime))}
	people := f.in.people
	if len(f.in.GroupBy) == 0 && people == nil {
		r.groupBy = []trait{standard(colGroup, colGroups)}
	}
	if len(f.in.GroupBy) == 0 && people != nil {
		r.groupBy = []trait{{name: colGroup}}
	}
	for k, name := range f.in.GroupBy {
		t := trait{name: name, person: k}
		if people == nil || !people.has[k] {
			t.person, t.columns = -1, f.read(f.single(name))
			if t.columns == nil && !records {
				f.fail(r.lacks(name))
			}
		}
		r.groupBy = append(r.groupBy, t)
	}
	return r
}

func (r *raters) lacks(name string) error {
	f := r.f
	if p := f.in.people; p != nil {
		return fault.Badf("--group-by: neither %s nor %s has a column %q; their columns are %s and %s", p.name, f.Name, name, listed(p.columns), listed(f.storedColumns()))
	}
	return fault.Badf("--group-by: %s has no column %q; its columns are %s; a table of annotators is read with --annotators FILE", f.Name, name, listed(f.storedColumns()))
}

// complete fills in a row's ratings, and takes out those that Options.Where does not admit.
func (r *raters) complete(ratings []judgement, from cells, row int) error {
	if err := r.fill(ratings, from, row); err != nil || r.f.in.conditions == nil {
		return err
	}
	return r.mask(ratings, row)
}

// fill sets the annotator and group of a row's ratings.
func (r *raters) fill(ratings []judgement, from cells, row int) error {
	names, err := r.values(r.annotator, ratings, from, row)
	if err != nil {
		return err
	}
	for i, name := range names {
		if name != "" {
			ratings[i].Annotator = name
		}
	}
	for k, t := range r.groupBy {
		if names, err = r.values(t, ratings, from, row); err != nil {
			return err
		}
		for i, name := range names {
			if r.f.in.scale.isMissing(name) {
				name = ""
			}
			switch g := &ratings[i].Group; {
			case k == 0 || name == "":
				*g = name
			case *g != "": // a group is unknown if any part of it is
				*g += "+" + name
			}
		}
	}
	if _, timed := r.f.in.Columns[colTime]; !timed {
		return nil
	}
	names, err = r.values(r.time, ratings, from, row)
	for i, name := range names {
		if ratings[i].time, err = instant(name, r.f.Header().Style); err != nil && !math.IsNaN(ratings[i].Score) {
			return fault.Badf("%s, --column time=%s: %w", r.f.position(row), r.f.in.Columns[colTime], err)
		}
		err = nil
	}
	return err
}

// values returns a trait's value for each rating, or nil if it has none.
func (r *raters) values(t trait, ratings []judgement, from cells, row int) ([]string, error) {
	f, items := r.f, from.values
	records := slices.ContainsFunc(items, func(v cell.Value) bool { return v.Kind == cell.Record })
	switch {
	case t.person >= 0:
		return f.in.people.values(t.person, ratings), nil
	case len(t.columns) > 1:
		id, err := f.id(t.columns, row)
		return slices.Repeat([]string{id.Key()}, len(ratings)), err
	case t.columns != nil:
		v := f.value(t.columns[0], row)
		if list := listOf(v); from.nest.Kind == cell.List && list.Kind == cell.List {
			flat, parallel := flatten(nil, from.nest, list)
			if v = (cell.Value{Kind: cell.List, Items: flat}); !parallel {
				return nil, f.bad(row, t.columns, errors.New("its lists are not parallel to the scores'; start both paths at the same list"))
			}
		}
		names, err := spread(v, len(ratings), t.plural && (!from.single || v.Kind == cell.List), from.single)
		if err != nil {
			err = f.bad(row, t.columns, err)
		}
		return names, err
	case records:
		return r.members(t, items, row)
	case !t.standard && slices.ContainsFunc(ratings, func(r judgement) bool { return !math.IsNaN(r.Score) }):
		return nil, r.lacks(t.name)
	}
	return nil, nil
}

func (r *raters) members(t trait, records []cell.Value, row int) ([]string, error) {
	names, seen := make([]string, len(records)), false
	for i, record := range records {
		v, ok := memberNamed(record, t.name)
		if t.standard {
			v, ok = r.f.in.member(record, t.name, t.name+"s", t.name+"_id")
		}
		var err error
		if names[i], err = nameOf(v); err != nil {
			return nil, fault.Badf("%s, field %q: %w", r.f.position(row), t.name, err)
		}
		seen = seen || ok
	}
	if !seen && !t.standard {
		return nil, fault.Badf("--group-by: %s has no column %q, nor do its ratings have such a field; theirs are %s", r.f.position(row), t.name, listed(itemNames(records[0].Items)))
	}
	return names, nil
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

// people is the table of Options.Annotators.
type people struct {
	name    string
	columns []string
	has     []bool              // which of Options.GroupBy it holds
	traits  map[string][]string // by annotator, parallel to has
	found   bool                // some rating or vote came from one of them
	absent  map[string]bool     // annotators whom it does not list
}

// openPeople opens the table of annotators with all its rows: conditions on it
// pick their ratings, which readExcluded has seen to.
func (in *input) openPeople() (*file, error) {
	f, err := in.open(in.Annotators, in.Split)
	if err == nil {
		f.filters, f.views, f.keys = nil, nil, nil
	}
	return f, err
}

func (in *input) readPeople() (*people, error) {
	f, err := in.openPeople()
	if err != nil {
		return nil, err
	}
	defer f.Close()
	p := &people{name: f.Name, columns: f.storedColumns(), traits: map[string][]string{}, absent: map[string]bool{}}
	annotator := f.read(f.need(colAnnotator, "annotator_id", colID))
	fields := seq.Map(in.GroupBy, f.single)
	if len(fields) == 0 {
		fields = []field{f.find(colGroup)}
	}
	for _, columns := range fields {
		p.has = append(p.has, f.read(columns) != nil)
	}
	if !slices.Contains(p.has, true) && in.admitted != nil {
		return nil, nil // it serves --where alone
	} else if !slices.Contains(p.has, true) {
		f.lacks(append(slices.Clone(in.GroupBy), colGroup)[0], "name the ones that make a group with --group-by")
	}
	if f.err != nil {
		return nil, f.err
	}
	return p, f.eachRow(func(row int) error {
		id, err := f.needID(annotator, row)
		if err != nil {
			return err
		}
		traits := make([]string, len(fields))
		for k, columns := range fields {
			value, err := f.id(columns, row)
			if err != nil {
				return err
			}
			traits[k] = value.Key()
		}
		if earlier, ok := p.traits[id.Key()]; ok && !slices.Equal(earlier, traits) {
			return f.bad(row, annotator, fmt.Errorf("the annotator %s is listed as %s here and as %s before; keep one", cell.Quote(id.String()), listed(traits), listed(earlier)))
		}
		p.traits[id.Key()] = traits
		return nil
	})
}

func (p *people) values(trait int, ratings []judgement) []string {
	names := make([]string, len(ratings))
	for i, r := range ratings {
		if traits, ok := p.traits[r.Annotator]; ok {
			names[i], p.found = traits[trait], true
		} else if r.Annotator != "" && !math.IsNaN(r.Score) {
			p.absent[r.Annotator] = true
		}
	}
	return names
}

// report says whom the table lacks, or refuses it if it lists nobody who rated.
func (p *people) report(in *input) error {
	absent := slices.Sorted(maps.Keys(p.absent))
	switch {
	case !p.found && absent == nil:
		return fault.Badf("%s cannot be joined: the ratings name no annotators; name their column with --column annotator=NAME", p.name)
	case !p.found:
		return fault.Badf("%s lists none of the annotators who rated, such as %s; name its column of them with --column annotator=NAME", p.name, cell.Quote(absent[0]))
	case absent != nil:
		in.notef("%s does not list %s, such as %s; their group is unknown", p.name, count(len(absent), "annotator"), cell.Quote(absent[0]))
	}
	return nil
}

// respell gives names that differ only by letter case, spaces or the points of an
// abbreviation the spelling that most have, and notes it. Uses says how many have each.
func (in *input) respell(noun string, uses map[string]int) map[string]string {
	names := slices.SortedFunc(maps.Keys(uses), func(a, b string) int { return cmp.Or(uses[b]-uses[a], cmp.Compare(a, b)) })
	first, spellings := map[string]string{}, map[string]string{}
	for _, name := range names {
		key := strings.ToLower(norm.NFKC.String(name))
		if !strings.ContainsFunc(key, unicode.IsDigit) && strings.ContainsFunc(key, unicode.IsLetter) {
			key = strings.NewReplacer(" ", "", ".", "", "'", "", "’", "", "_", "").Replace(key)
		}
		if first[key] = cmp.Or(first[key], name); first[key] != name {
			in.notef("the %s %q and %q look alike, and count as one: %[2]q", noun, first[key], name)
		}
		spellings[name] = first[key]
	}
	return spellings
}

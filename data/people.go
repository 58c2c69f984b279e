package data

import (
	"cmp"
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

// A Trait is one column of the table of annotators.
type Trait struct {
	Name string
	// Values is parallel to [Set.Annotators], with "" where nothing is known.
	Values []string
	// Numbers is nil unless most of the filled cells are numbers. It is NaN for the rest.
	Numbers []float64
}

// Traits returns the columns of [Options.Annotators], if [Options.Traits] asked for them.
func (s *Set) Traits() []Trait { return s.rated.traits }

// people is the table of Options.Annotators.
type people struct {
	name    string
	columns []string
	rows    map[string]int          // by annotator, counted from 1
	groups  map[string]*traitColumn // those of Options.GroupBy that it holds, or else the standard one
	traits  []*traitColumn
}

// A traitColumn has a value for each row of people, after one for those whom it does not list.
type traitColumn struct {
	name    string
	columns field
	texts   []string
	numbers []float64
	words   int          // cells that are not numbers
	changes map[int]bool // the people whose rows disagree
	clash   error        // about the first of them
}

func (p *people) textOf(c *traitColumn, annotator string) string { return c.texts[p.rows[annotator]] }

// readPeople reads the table of annotators: their groups, their traits, and whom Options.Where admits.
func (in *input) readPeople() error {
	f, err := in.open(in.Annotators, in.Split)
	if err != nil {
		return err
	}
	defer f.Close()
	p := &in.people
	p.name, p.columns, p.rows = f.Name, f.storedColumns(), map[string]int{}
	annotator, judges := f.read(f.need(colAnnotator, "annotator_id", colID)), f.takeConditions()
	if p.findColumns(f, annotator); p.groups == nil && judges == nil && (!in.Traits || len(in.GroupBy) > 0) {
		f.lacks(append(slices.Clone(in.GroupBy), colGroup)[0], "name the ones that make a group with --group-by")
	}
	repeaters := map[int]bool{}
	groups := seq.Map(slices.Sorted(maps.Keys(p.groups)), func(name string) *traitColumn { return p.groups[name] })
	err = f.eachRow(func() {
		id := f.needID(annotator)
		person, repeated := p.rows[id.Key()]
		if repeated {
			repeaters[person] = true
		} else {
			person = len(p.rows) + 1
			p.rows[id.Key()] = person
		}
		for _, c := range groups {
			c.set(f, id, person, f.id(c.columns).Key(), math.NaN())
		}
		for _, c := range p.traits {
			text, number := traitOf(f, f.value(c.columns[0]))
			c.set(f, id, person, text, number)
		}
		for _, judge := range judges {
			judge.in.admitted[id.Key()] = judge.admits()
		}
	})
	// A table of ratings may serve too: what changes for most people is no trait of theirs.
	varies := func(c *traitColumn) bool { return in.Traits && len(c.changes) > 1 && 2*len(c.changes) > len(repeaters) }
	if len(in.GroupBy) == 0 && len(groups) > 0 && varies(groups[0]) {
		p.groups, groups = nil, nil
	}
	p.traits = slices.DeleteFunc(p.traits, func(c *traitColumn) bool {
		if varies(c) {
			in.notef("%s: the column %q changes from row to row of one annotator, so it is not taken for a trait", p.name, c.name)
		}
		return varies(c)
	})
	for _, c := range slices.Concat(p.traits, groups) {
		err = cmp.Or(err, c.clash)
	}
	return err
}

func (p *people) findColumns(f *file, annotator field) {
	newColumn := func(name string, columns field) *traitColumn {
		return &traitColumn{name: name, columns: f.read(columns), texts: []string{""}, numbers: []float64{math.NaN()}, changes: map[int]bool{}}
	}
	found := map[string]field{}
	for _, name := range f.in.GroupBy {
		found[name] = f.single(name)
	}
	if len(found) == 0 {
		found[colGroup] = f.find(colGroup)
	}
	for name, columns := range found {
		if columns != nil {
			p.groups = maps.Collect(maps.All(p.groups))
			p.groups[name] = newColumn(name, columns)
		}
	}
	for c, name := range f.storedColumns() {
		if f.in.Traits && !slices.Contains(annotator, c) && !isRowNumber(name) {
			p.traits = append(p.traits, newColumn(name, field{c}))
		}
	}
}

// isRowNumber reports whether a column is the one that pandas and R add.
func isRowNumber(name string) bool {
	return name == "" || name == "Unnamed: 0" || name == "__index_level_0__"
}

// takeConditions makes the file give all its rows, and returns a view of it for each attribute that has conditions on them.
func (f *file) takeConditions() (judges []*file) {
	for _, view := range f.perAttribute() {
		// A column called id names items too, and then it is they that are meant.
		filters := slices.DeleteFunc(view.filters, func(c filter) bool { return cell.Fold(c.condition.column) == colID })
		if len(filters) > 0 {
			// Of those whom it does not list nothing is known, which only != admits.
			view.in.admitted = map[string]bool{"": !slices.ContainsFunc(filters, func(c filter) bool { return !c.negated })}
			judges = append(judges, &file{sheet: f.sheet, in: view.in, filters: filters})
		}
	}
	f.filters, f.keys = nil, nil
	return judges
}

// set gives a person a value, unless an earlier row did.
func (c *traitColumn) set(f *file, id ID, person int, text string, number float64) {
	switch {
	case person == len(c.texts):
		c.texts, c.numbers = append(c.texts, text), append(c.numbers, number)
		if math.IsNaN(number) && !cell.IsGap(text) {
			c.words++
		}
	case c.texts[person] == "":
		c.texts[person], c.numbers[person] = text, number
	case text != "" && !strings.EqualFold(text, c.texts[person]):
		if c.changes[person] = true; c.clash == nil {
			c.clash = f.bad(f.row, c.columns, fmt.Errorf("the annotator %s is listed as %s here and as %s before; keep one row for each annotator",
				cell.Quote(id.String()), cell.Quote(text), cell.Quote(c.texts[person])))
		}
	}
}

// traitOf reads a cell as a name, and as a number or NaN.
func traitOf(f *file, v cell.Value) (string, float64) {
	text := joinKey(v.String())
	if v.Kind == cell.Invalid || text == "nan" || text == "NaN" || f.in.scale.isMissing(text) {
		return "", math.NaN()
	}
	x, _ := v.Number(f.Header().Style)
	return text, x
}

// join puts the traits in the order of the annotators who rated. It refuses a table that lists none of them.
func (p *people) join(in *input, annotators []string) ([]Trait, error) {
	absent := slices.DeleteFunc(slices.Clone(annotators), func(name string) bool { return p.rows[name] > 0 })
	switch {
	case p.rows == nil || p.groups == nil && !in.Traits: // it serves --where alone
		return nil, nil
	case len(annotators) == 0:
		return nil, fault.Badf("%s cannot be joined: the ratings name no annotators; name their column with --column annotator=NAME", p.name)
	case len(absent) == len(annotators):
		return nil, fault.Badf("%s lists none of the annotators who rated, such as %s; name its column of them with --column annotator=NAME", p.name, cell.Quote(absent[0]))
	case len(absent) > 0:
		unknown := map[bool]string{true: "group is", false: "traits are"}[p.groups != nil]
		in.notef("%s does not list %s, such as %s; their %s unknown", p.name, count(len(absent), "annotator"), cell.Quote(absent[0]), unknown)
	}
	rows := seq.Map(annotators, func(name string) int { return p.rows[name] })
	var traits []Trait
	for _, c := range p.traits {
		trait := Trait{Name: c.name, Values: seq.Pick(c.texts, rows), Numbers: seq.Pick(c.numbers, rows)}
		if len(c.numbers)-seq.Count(c.numbers, math.IsNaN) <= c.words {
			uses := map[string]int{}
			for _, value := range trait.Values {
				uses[value]++
			}
			spellings := in.respell(c.name+" values", uses)
			trait.Values, trait.Numbers = seq.Map(trait.Values, func(value string) string { return spellings[value] }), nil
		}
		traits = append(traits, trait)
	}
	return traits, nil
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

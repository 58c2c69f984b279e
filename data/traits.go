package data

import (
	"fmt"
	"math"
	"slices"
	"strings"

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

// A traitTable holds the table of annotators in its own order.
type traitTable struct {
	name    string
	rows    map[string]int // by annotator
	columns []featureColumn
	grouped bool // one of them is the standard column of groups
}

func (in *input) readTraits() (*traitTable, error) {
	f, err := in.openPeople()
	if err != nil {
		return nil, err
	}
	defer f.Close()
	annotator := f.read(f.need(colAnnotator, "annotator_id", colID))
	if f.err != nil {
		return nil, f.err
	}
	t := &traitTable{name: f.Name, rows: map[string]int{}}
	var others field
	for c, name := range f.storedColumns() {
		// The nameless column is the row number that pandas and R add.
		if !slices.Contains(annotator, c) && name != "" && name != "Unnamed: 0" && name != "__index_level_0__" {
			others, t.columns = append(others, c), append(t.columns, featureColumn{name: name})
		}
	}
	f.read(others)
	clashes, repeaters := make([]clash, len(others)), map[int]bool{}
	err = f.eachRow(func(row int) error {
		id, err := f.needID(annotator, row)
		if err != nil {
			return err
		}
		earlier, repeated := t.rows[id.Key()]
		for k, c := range others {
			column := &t.columns[k]
			text, number := traitOf(f.value(c, row), f.Header().Style)
			if in.scale.isMissing(text) {
				text, number = "", math.NaN()
			}
			if !repeated {
				column.texts, column.numbers = append(column.texts, text), append(column.numbers, number)
			} else if column.texts[earlier] == "" {
				column.texts[earlier], column.numbers[earlier] = text, number
			} else if text != "" && !strings.EqualFold(text, column.texts[earlier]) {
				clashes[k].add(earlier, func() error {
					return f.bad(row, field{c}, fmt.Errorf("the annotator %s is listed as %s here and as %s before; keep one row for each annotator",
						cell.Quote(id.String()), cell.Quote(text), cell.Quote(column.texts[earlier])))
				})
			}
			if !repeated && math.IsNaN(number) && !slices.Contains(cell.Gaps, foldWord(text)) {
				column.words++
			}
		}
		if repeated {
			repeaters[earlier] = true
		} else {
			t.rows[id.Key()] = len(t.rows)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	// A table of ratings may serve too: what changes for most people is no trait of theirs.
	var kept []featureColumn
	for k, c := range clashes {
		switch {
		case c.first == nil:
			kept, t.grouped = append(kept, t.columns[k]), t.grouped || slices.Contains(f.find(colGroup), others[k])
		case len(c.people) > 1 && 2*len(c.people) > len(repeaters):
			in.notef("%s: the column %q changes from row to row of one annotator, so it is not taken for a trait", t.name, t.columns[k].name)
		default:
			return nil, c.first
		}
	}
	t.columns = kept
	return t, nil
}

// A clash holds the annotators whose rows disagree in a column.
type clash struct {
	people map[int]bool
	first  error
}

func (c *clash) add(person int, describe func() error) {
	if c.first == nil {
		c.people, c.first = map[int]bool{}, describe()
	}
	c.people[person] = true
}

// traitOf reads a cell as a name, and as a number or NaN.
func traitOf(v cell.Value, style cell.Style) (string, float64) {
	text := joinKey(v.String())
	switch {
	case v.Absent() || v.Kind == cell.Invalid || text == "nan" || text == "NaN":
		return "", math.NaN()
	case v.Kind == cell.Int:
		return text, float64(v.N)
	case v.Kind == cell.Float:
		return text, v.F
	}
	if x, err := style.Number(strings.TrimSpace(v.S)); err == nil && v.Kind == cell.Text {
		return text, x
	}
	return text, math.NaN()
}

// join puts the table in the order of the annotators who rated.
func (t *traitTable) join(in *input, annotators []string) ([]Trait, error) {
	absent := slices.DeleteFunc(slices.Clone(annotators), func(name string) bool { _, listed := t.rows[name]; return listed })
	switch {
	case len(annotators) == 0:
		return nil, fault.Badf("%s cannot be joined: the ratings name no annotators; name their column with --column annotator=NAME", t.name)
	case len(absent) == len(annotators):
		return nil, fault.Badf("%s lists none of the annotators who rated, such as %s; name its column of them with --column annotator=NAME", t.name, cell.Quote(absent[0]))
	case len(absent) > 0 && in.people == nil:
		in.notef("%s does not list %s, such as %s; their traits are unknown", t.name, count(len(absent), "annotator"), cell.Quote(absent[0]))
	}
	traits := make([]Trait, len(t.columns))
	for k, column := range t.columns {
		trait := Trait{Name: column.name, Values: make([]string, len(annotators)), Numbers: slices.Repeat([]float64{math.NaN()}, len(annotators))}
		for a, name := range annotators {
			if row, listed := t.rows[name]; listed {
				trait.Values[a], trait.Numbers[a] = column.texts[row], column.numbers[row]
			}
		}
		if !column.numeric() {
			uses := map[string]int{}
			for _, value := range trait.Values {
				uses[value]++
			}
			spellings := in.respell(column.name+" values", uses)
			trait.Values, trait.Numbers = seq.Map(trait.Values, func(value string) string { return spellings[value] }), nil
		}
		traits[k] = trait
	}
	return traits, nil
}

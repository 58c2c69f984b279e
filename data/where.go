package data

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"unicode"

	"pluralrm/internal/cell"
	"pluralrm/internal/fault"
	"pluralrm/internal/spelling"
)

// condition is one of Options.Where.
type condition struct {
	text, column string
	values       []string
	negated      bool

	found   bool            // some file has the column
	reached bool            // its path through a list led somewhere
	matched []bool          // parallel to values
	others  []string        // a few of the values that it does not name
	unnamed map[string]bool // more of them
}

func parseCondition(text string) (*condition, error) {
	column, list, ok := strings.Cut(text, "=")
	if !ok || strings.HasSuffix(column, "<") || strings.HasSuffix(column, ">") {
		return nil, fault.Badf("--where %s: write COLUMN=VALUE[,VALUE] or COLUMN!=VALUE, as in --where status=Approved", text)
	}
	c := &condition{text: text, unnamed: map[string]bool{}}
	column, c.negated = strings.CutSuffix(column, "!")
	c.column = strings.TrimSpace(column)
	for value := range strings.SplitSeq(strings.TrimPrefix(list, "="), ",") {
		c.values = append(c.values, whereKey(value))
	}
	c.matched = make([]bool, len(c.values))
	return c, nil
}

// whereKey spells a value as ids are spelled, and true and false as 1 and 0.
func whereKey(text string) string {
	switch text = joinKey(text); {
	case strings.EqualFold(text, "true"):
		return "1"
	case strings.EqualFold(text, "false"):
		return "0"
	}
	return text
}

func (c *condition) holds(v cell.Value) bool {
	key := whereKey(v.String())
	if k := slices.Index(c.values, key); k >= 0 {
		c.matched[k] = true
		return !c.negated
	}
	if strings.Contains(key, ",") { // one value, such as "Korea, South"
		parts := strings.Split(key, ",")
		for k := 0; k+len(parts) <= len(c.values); k++ {
			if slices.EqualFunc(parts, c.values[k:k+len(parts)], func(part, value string) bool { return whereKey(part) == value }) {
				copy(c.matched[k:], slices.Repeat([]bool{true}, len(parts)))
				return !c.negated
			}
		}
	}
	if !c.unnamed[key] && len(c.unnamed) < 1000 {
		c.unnamed[key] = true
		if len(c.others) < 8 {
			c.others = append(c.others, v.String())
		}
	}
	return c.negated
}

// filter is a condition in a file that has its column.
type filter struct {
	*condition
	column int
}

// findFilters finds the columns of the conditions. One on a path through a list
// picks elements of that list, and any other picks rows.
func (f *file) findFilters() {
	for _, c := range f.in.conditions {
		columns := f.single(c.column)
		if columns == nil && len(f.described(f.in.column(c.column))) == 1 {
			columns = f.described(f.in.column(c.column))
		}
		if columns == nil {
			continue
		}
		if c.found = true; f.isPath(columns[0]) {
			f.in.reached[c.column] = c.reached
			for _, column := range f.read(f.partsOf(columns)) {
				f.prunes = append(f.prunes, filter{c, column})
			}
		} else {
			f.filters = append(f.filters, filter{c, f.read(columns)[0]})
		}
	}
}

// applies lists the conditions that the file has a column for.
func (f *file) applies() (texts []string) {
	for _, c := range slices.Concat(f.filters, f.prunes) {
		texts = append(texts, c.text)
	}
	return texts
}

// admits reports whether the current row is to be read, and counts it. A row that cannot
// be judged is read, so that its fault is reported.
func (f *file) admits() bool {
	if f.filters == nil && f.prunes == nil && f.keys == nil || f.fault != nil {
		return true
	}
	admitted := f.passes() && (f.keys == nil || len(f.rated()) > 0)
	for _, c := range f.prunes {
		d := f.derived[c.column-f.stored]
		c.prune(f.openedCell(d.source, f.row), d.path, f.in.tally(f.Name, "element"))
	}
	f.in.tally(f.Name, "row").add(admitted)
	return admitted
}

// passes reports whether a row meets the conditions on rows.
func (f *file) passes() bool {
	admitted := true
	for _, c := range f.filters {
		if v := listOf(f.value(c.column)); v.Kind == cell.List {
			admitted = slices.ContainsFunc(v.Items, c.holds) && admitted
		} else if v.Kind != cell.Invalid {
			admitted = c.holds(v) && admitted
		}
	}
	return admitted
}

// pruned returns a stored cell without the elements that fail a condition.
func (f *file) pruned(v cell.Value, column int) cell.Value {
	for _, c := range f.prunes {
		if d := f.derived[c.column-f.stored]; d.source == column {
			v = c.prune(v, d.path, new(tally))
		}
	}
	return v
}

// prune makes null the elements of the path's last list that fail. They keep
// their places, since other columns may be parallel to the list.
func (c *condition) prune(v cell.Value, path string, counts *tally) cell.Value {
	v = opened(v)
	rest, each := strings.CutPrefix(path, "[]")
	if !each {
		if k, rest := stepInto(v, path); k >= 0 {
			member := c.prune(v.Items[k], rest, counts)
			v.Items, member.Name = slices.Clone(v.Items), v.Items[k].Name
			v.Items[k] = member
		}
		return v
	}
	elements := slices.Clone(elementsOf(v))
	for i, element := range elements {
		if strings.Contains(rest, "[]") {
			elements[i] = c.prune(element, rest, counts)
			elements[i].Name = element.Name
			continue
		}
		value, found := follow(element, rest)
		c.reached = c.reached || found
		if !counts.add(c.holds(value)) {
			elements[i] = cell.Value{Name: element.Name}
		}
	}
	if v.Items = elements; len(elements) > 0 && elements[0].Name == "" {
		v.Kind = cell.List
	}
	return v
}

// mask takes out the ratings or votes that fail a condition on their annotator
// or on a list beside them. It sets their Score to NaN.
func (f *file) mask(ratings []judgement) {
	judge := func(i int, admitted bool) {
		if !math.IsNaN(ratings[i].Score) && !f.in.tally(f.Name, "rating").add(admitted) {
			ratings[i].Score = missing
		}
	}
	for i, rating := range ratings {
		if admitted, isListed := f.in.admitted[rating.Annotator]; f.in.admitted != nil {
			judge(i, admitted || !isListed && f.in.admitted[""])
		}
		for _, c := range f.in.conditions { // annotators that are keys, fields or names of columns
			if c.column == colAnnotator && rating.Annotator != "" && !slices.Contains(f.applies(), c.text) {
				c.found = true
				judge(i, c.holds(cell.TextValue(rating.Annotator)))
			}
		}
	}
	for _, c := range f.filters {
		v := listOf(f.value(c.column))
		if v.Kind != cell.List {
			continue
		}
		if len(v.Items) != len(ratings) {
			f.rejectf(field{c.column}, "--where needs one value, or one for each rating, and here are %d for %d", len(v.Items), len(ratings))
			return
		}
		for i, item := range v.Items {
			judge(i, c.holds(item))
		}
	}
}

// tally counts what conditions judged in one file, and what they left out.
type tally struct {
	file, noun string
	all, out   int
}

func (t *tally) add(admitted bool) bool {
	if t.all++; !admitted {
		t.out++
	}
	return admitted
}

func (in *input) tally(file, noun string) *tally {
	for _, t := range slices.Backward(in.tallies) {
		if t.file != file {
			break
		} else if t.noun == noun {
			return t
		}
	}
	in.tallies = append(in.tallies, &tally{file: file, noun: noun})
	return in.tallies[len(in.tallies)-1]
}

// checkConditions refuses a condition whose column none of the files has. With
// sidesUnread, it may be meant for a side file that this command does not read.
func (in *input) checkConditions(data *file, sidesUnread bool) error {
	for _, c := range in.conditions {
		switch {
		case c.found:
		case sidesUnread && (in.Ratings+in.Annotators != "" || c.column == colAnnotator):
			in.notef("--where %s has no effect: %s has no such column, and ratings are not read here", c.text, data.Name)
		default:
			return fault.Badf("--where %s: no file has a column %q; those of %s are %s", c.text, c.column, data.Name, listed(data.storedColumns()))
		}
	}
	return nil
}

// reportConditions says what was left out, and which values no row had.
func (in *input) reportConditions() {
	for _, t := range in.tallies {
		if t.out > 0 || t.noun == "row" && len(in.tallies) == 1 {
			in.notef("%s: --where left out %d of %s", t.file, t.out, count(t.all, t.noun))
		}
	}
	for _, c := range in.conditions {
		for _, value := range slices.Sorted(maps.Keys(c.unnamed)) {
			named := slices.ContainsFunc(in.conditions, func(other *condition) bool { return other.column == c.column && slices.Contains(other.values, value) })
			if c.nearlyNames(value) && !named {
				in.refusef("--where %s does not match %s, which looks alike; if it is the same, add it to the list; if not, name it in a further --where on that column", c.text, cell.Quote(value))
			}
		}
		if k := slices.Index(c.matched, false); k >= 0 && c.found && c.others != nil {
			in.notef("--where %s: no %s is %s; among its values are %s", c.text, c.column, cell.Quote(c.values[k]), listed(c.others))
		}
	}
}

// nearlyNames reports whether a value differs from a listed one only by letter case
// or punctuation, or by a slip of the hand from one that no row has.
func (c *condition) nearlyNames(value string) bool {
	for k, listed := range c.values {
		if strings.ContainsFunc(value, unicode.IsLetter) && lettersOf(listed) == lettersOf(value) || !c.matched[k] && spelling.Slip(listed, value) {
			return true
		}
	}
	return false
}

// leftOut says what conditions left of the files, for an error about having none.
func (in *input) leftOut() string {
	for _, c := range in.conditions {
		if c.others != nil && !c.negated && !slices.Contains(c.matched, true) {
			return fmt.Sprintf(" that --where %s admits; among the values of %s are %s", c.text, c.column, listed(c.others))
		}
	}
	if slices.ContainsFunc(in.tallies, func(t *tally) bool { return t.out > 0 }) {
		return " that --where admits"
	}
	return ""
}

package audit

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"pluralrm/data"
	"pluralrm/internal/fault"
	"pluralrm/internal/seq"
	"pluralrm/internal/warning"
)

var cultureColumns = []string{"culture", "group", "country"}

// ReadAnswers reads a table of culture, question and mean. A column "run" holds
// several such tables apart; only is the one that is wanted, or "" for all.
func ReadAnswers(ctx context.Context, path, only string) ([]Answers, error) {
	t, err := data.ReadTable(ctx, path, "run", "culture", "question", "mean")
	if err != nil {
		return nil, err
	}
	run, culture, question, mean := t.Column("run"), t.Column(cultureColumns...), t.Column("question"), t.Column("mean")
	if culture < 0 || question < 0 || mean < 0 {
		return nil, fault.Badf("%s needs the columns culture, question and mean, but has %q", path, t.Columns())
	}
	var runs []Answers
	var names []string
	given, spellings := map[[3]string]bool{}, map[string]string{}
	for row := range t.Len() {
		name := ""
		if run >= 0 {
			name = t.Text(row, run)
		}
		if !slices.Contains(names, name) {
			names, runs = append(names, name), append(runs, Answers{Run: name})
		}
		q, ok := ordinal(t.Text(row, question), questions)
		x, err := t.Number(row, mean)
		folded := letters(t.Text(row, culture))
		spellings[folded] = cmp.Or(spellings[folded], t.Text(row, culture))
		key := [3]string{name, spellings[folded], strconv.Itoa(q)}
		switch {
		case key[1] == "":
			return nil, t.Errorf(row, culture, "the culture is empty; fill it in")
		case !ok:
			return nil, t.Errorf(row, question, "%q is not a question's number; number them from 1 to %d", t.Text(row, question), questions)
		case err != nil:
			return nil, err
		case x < 1 || x > options:
			return nil, t.Errorf(row, mean, "%g is not a mean of answers from 1 to %d; leave a gap empty", x, options)
		case given[key]:
			return nil, t.Errorf(row, question, "%s has answered question %d before; give one mean for each, or tell runs apart by a column \"run\"", key[1], q)
		}
		given[key], runs[slices.Index(names, name)].of(key[1])[q-1] = true, x
	}
	if only != "" {
		at := slices.Index(names, only)
		if at < 0 {
			return nil, fault.Badf("%s has no run %q; it has %s", path, only, cmp.Or(List(names, 12), `no column "run"`))
		}
		runs = runs[at : at+1]
	}
	for r := range runs {
		runs[r].warnOfGaps()
	}
	return runs, nil
}

func (a *Answers) warnOfGaps() {
	for c, means := range a.Means {
		var gaps []string
		for q, mean := range means {
			if math.IsNaN(mean) {
				gaps = append(gaps, strconv.Itoa(q+1))
			}
		}
		if gaps != nil {
			a.warnings.Add(warning.AnswersLeftOut, "%s has no answer to question %s, and is left out of the dimensions that need one",
				strings.TrimSpace(a.Run+" "+a.Cultures[c]), List(gaps, 12))
		}
	}
}

var numbered = regexp.MustCompile(`^(?i)(?:q|m|question|option)?[ _-]?(\d{1,3})$`)

// ordinal reads a number from 1 to most, as in 7, 07, Q7 or m07.
func ordinal(text string, most int) (int, bool) {
	match := numbered.FindStringSubmatch(text)
	if match == nil {
		return 0, false
	}
	n, _ := strconv.Atoi(match[1])
	return n, n >= 1 && n <= most
}

// A Reference holds the values that surveys of people gave cultures.
type Reference struct {
	path    string
	table   *data.Table
	columns []int // for each dimension, or -1
	renamed map[string]string
}

// ReadReference reads a table with a row for each culture and a column for each
// dimension. Renamed gives its name for the cultures that it calls otherwise.
func ReadReference(ctx context.Context, path string, renamed map[string]string) (*Reference, error) {
	sought := slices.Clone(cultureColumns)
	for _, d := range dimensions {
		sought = append(sought, d.names()...)
	}
	t, err := data.ReadTable(ctx, path, sought...)
	if err != nil {
		return nil, err
	}
	r := &Reference{path: path, table: t, renamed: renamed}
	r.columns = seq.Map(dimensions, func(d dimension) int { return t.Column(d.names()...) })
	if slices.Max(r.columns) < 0 {
		return nil, fault.Badf("%s needs a column of cultures and the columns PDI, IDV, MAS, UAI, LTO and IVR, but has %q", path, t.Columns())
	}
	return r, nil
}

// letters is the spelling by which names are matched: U.S.A. is usa.
func letters(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || unicode.IsPunct(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, norm.NFKC.String(name))
}

// rowsOf returns the rows whose column holds the culture's name.
func (r *Reference) rowsOf(culture string, column int) []int {
	name := letters(cmp.Or(r.renamed[culture], culture))
	return seq.Where(r.table.Len(), func(row int) bool { return letters(r.table.Text(row, column)) == name })
}

// keyColumn returns the column that names most of the cultures. One column
// serves for all, since one country's name may be another's code.
func (r *Reference) keyColumn(cultures []string) int {
	key, most := max(0, r.table.Column(cultureColumns...)), 0
	for _, column := range append([]int{key}, seq.Indices(len(r.table.Columns()))...) {
		hits := seq.Count(cultures, func(culture string) bool { return len(r.rowsOf(culture, column)) > 0 })
		if hits > most && !slices.Contains(r.columns, column) {
			key, most = column, hits
		}
	}
	return key
}

// lookUp returns the values by dimension and then by culture, NaN for a gap.
func (r *Reference) lookUp(cultures []string) (values [][]float64, warnings warning.List, err error) {
	for _, from := range slices.Sorted(maps.Keys(r.renamed)) {
		if !slices.Contains(cultures, from) {
			warnings.Add(warning.UnusedMatch, "--match names %q, which is not among the cultures", from)
		}
	}
	for d, column := range r.columns {
		values = append(values, slices.Repeat([]float64{math.NaN()}, len(cultures)))
		if column < 0 {
			warnings.Add(warning.ReferenceIncomplete, "%s has no column %s", r.path, dimensions[d].name)
		}
	}
	key := r.keyColumn(cultures)
	var absent []string
	for c, culture := range cultures {
		rows := r.rowsOf(culture, key)
		if len(rows) > 1 {
			return nil, warnings, r.table.Errorf(rows[1], key, "%s is listed before; give each culture one row", r.table.Text(rows[1], key))
		} else if len(rows) == 0 {
			absent = append(absent, culture)
			continue
		}
		for d, column := range r.columns {
			if column < 0 {
				continue
			}
			if values[d][c], err = r.table.Number(rows[0], column); err != nil {
				return nil, warnings, err
			}
			if math.IsInf(values[d][c], 0) {
				return nil, warnings, r.table.Errorf(rows[0], column, "the value is infinite; leave a gap empty")
			}
		}
	}
	if absent == nil {
		return values, warnings, nil
	}
	lacks := fmt.Sprintf("%s has no row for %s in its column %q; where it has another name, add %s", r.path, List(absent, 12), r.table.Columns()[key], r.suggest(absent, key))
	if len(cultures)-len(absent) < 2 {
		return nil, warnings, fault.Badf("fewer than two cultures can be ranked: %s", lacks)
	}
	warnings.Add(warning.ReferenceIncomplete, "%s", lacks)
	return values, warnings, nil
}

// suggest returns a --match for the user to check, from names that start alike.
// It is never applied unasked: Niger is not Nigeria.
func (r *Reference) suggest(absent []string, key int) string {
	var pairs []string
	for _, culture := range absent {
		name := []rune(letters(culture))
		start := string(name[:min(len(name), 5)])
		for row := range r.table.Len() {
			if other := r.table.Text(row, key); strings.HasPrefix(letters(other), start) && len(pairs) < 6 {
				pairs = append(pairs, culture+"="+other)
				break
			}
		}
	}
	if pairs == nil {
		return "--match CULTURE=NAME"
	}
	return fmt.Sprintf("--match CULTURE=NAME, perhaps --match %q", strings.Join(pairs, ","))
}

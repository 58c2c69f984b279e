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

// columnOf returns the first of the names that the table has, or "".
func columnOf(r data.Row, names ...string) string {
	if k := slices.IndexFunc(names, r.Has); k >= 0 {
		return names[k]
	}
	return ""
}

// ReadAnswers reads a table of culture, question and mean. A column "run" holds
// several such tables apart; only is the one that is wanted, or "" for all.
func ReadAnswers(ctx context.Context, path, only string) (runs []Answers, err error) {
	rows, err := data.Options{}.Rows(ctx, path, "run", "culture", "question", "mean")
	if err != nil {
		return nil, err
	}
	cultures := columnOf(rows[0], cultureColumns...)
	if cultures == "" || !rows[0].Has("question") || !rows[0].Has("mean") {
		return nil, fault.Badf("%s needs the columns culture, question and mean, but has %q", path, rows[0].Columns())
	}
	var names []string
	given, spellings := map[[3]string]bool{}, map[string]string{}
	for _, r := range rows {
		run, folded := r.Text("run"), letters(r.Text(cultures))
		if !slices.Contains(names, run) {
			names, runs = append(names, run), append(runs, Answers{Run: run})
		}
		q, ok := ordinal(r.Text("question"), questions)
		x, err := r.Parse("mean")
		spellings[folded] = cmp.Or(spellings[folded], r.Text(cultures))
		key := [3]string{run, spellings[folded], strconv.Itoa(q)}
		switch {
		case key[1] == "":
			return nil, r.Badf(cultures, "", "the culture is empty; fill it in")
		case !ok:
			return nil, r.Badf("question", "", "%q is not a question's number; number them from 1 to %d", r.Text("question"), questions)
		case err != nil:
			return nil, err
		case x < 1 || x > options:
			return nil, r.Badf("mean", "", "%g is not a mean of answers from 1 to %d; leave a gap empty", x, options)
		case given[key]:
			return nil, r.Badf("question", "", "%s has answered question %d before; give one mean for each, or tell runs apart by a column \"run\"", key[1], q)
		}
		given[key], runs[slices.Index(names, run)].of(key[1])[q-1] = true, x
	}
	if runs = slices.DeleteFunc(runs, func(a Answers) bool { return only != "" && a.Run != only }); len(runs) == 0 {
		return nil, fault.Badf("%s has no run %q; it has %s", path, only, cmp.Or(List(names, 12), `no column "run"`))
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
	rows    []data.Row
	columns []string // for each dimension, or ""
	renamed map[string]string
}

// ReadReference reads a table with a row for each culture and a column for each
// dimension. Renamed gives its name for the cultures that it calls otherwise.
func ReadReference(ctx context.Context, path string, renamed map[string]string) (*Reference, error) {
	sought := slices.Clone(cultureColumns)
	for _, d := range dimensions {
		sought = append(sought, d.names()...)
	}
	rows, err := data.Options{}.Rows(ctx, path, sought...)
	if err != nil {
		return nil, err
	}
	r := &Reference{path: path, rows: rows, renamed: renamed}
	r.columns = seq.Map(dimensions, func(d dimension) string { return columnOf(rows[0], d.names()...) })
	if slices.Max(r.columns) == "" {
		return nil, fault.Badf("%s needs a column of cultures and the columns PDI, IDV, MAS, UAI, LTO and IVR, but has %q", path, rows[0].Columns())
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
func (r *Reference) rowsOf(culture, column string) []data.Row {
	name := letters(cmp.Or(r.renamed[culture], culture))
	return slices.DeleteFunc(slices.Clone(r.rows), func(row data.Row) bool { return letters(row.Text(column)) != name })
}

// keyColumn returns the column that names most of the cultures. One column
// serves for all, since one country's name may be another's code.
func (r *Reference) keyColumn(cultures []string) string {
	all := r.rows[0].Columns()
	key, most := cmp.Or(columnOf(r.rows[0], cultureColumns...), all[0]), 0
	for _, column := range append([]string{key}, all...) {
		hits := seq.Count(cultures, func(culture string) bool { return len(r.rowsOf(culture, column)) > 0 })
		if hits > most && !slices.ContainsFunc(r.columns, func(name string) bool { return name != "" && letters(name) == letters(column) }) {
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
		if column == "" {
			warnings.Add(warning.ReferenceIncomplete, "%s has no column %s", r.path, dimensions[d].name)
		}
	}
	key := r.keyColumn(cultures)
	var absent []string
	for c, culture := range cultures {
		rows := r.rowsOf(culture, key)
		if len(rows) > 1 {
			return nil, warnings, rows[1].Badf(key, "", "%s is listed before; give each culture one row", rows[1].Text(key))
		} else if len(rows) == 0 {
			absent = append(absent, culture)
			continue
		}
		for d, column := range r.columns {
			if column == "" {
				continue
			}
			if values[d][c], err = rows[0].Parse(column); err != nil {
				return nil, warnings, err
			}
		}
	}
	if absent == nil {
		return values, warnings, nil
	}
	lacks := fmt.Sprintf("%s has no row for %s in its column %q; where it has another name, add %s", r.path, List(absent, 12), key, r.suggest(absent, key))
	if len(cultures)-len(absent) < 2 {
		return nil, warnings, fault.Badf("fewer than two cultures can be ranked: %s", lacks)
	}
	warnings.Add(warning.ReferenceIncomplete, "%s", lacks)
	return values, warnings, nil
}

// suggest returns a --match for the user to check, from names that start alike.
// It is never applied unasked: Niger is not Nigeria.
func (r *Reference) suggest(absent []string, key string) string {
	var pairs []string
	for _, culture := range absent {
		name := []rune(letters(culture))
		start := string(name[:min(len(name), 5)])
		for _, row := range r.rows {
			if other := row.Text(key); strings.HasPrefix(letters(other), start) && len(pairs) < 6 {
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

package textfile

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"pluralrm/internal/cell"
)

// surveyHeader finds a survey tool's header of several rows. It returns the
// first and the last of them, or false.
func surveyHeader(rows []row) (first, last int, ok bool) {
	for i := 1; i < min(len(rows), headerRows); i++ {
		if slices.ContainsFunc(rows[i].cells, isImportID) { // Qualtrics: names, questions, ids
			return max(i-2, 0), i, true
		}
		for c, above := range rows[i-1].cells[:min(len(rows[i-1].cells), len(rows[i].cells))] {
			name, caption := cell.Fold(above), cell.Fold(rows[i].cells[c])
			qualtrics := caption == "responseid" && (name == caption || name == "v1") // its workbooks have no row of ids
			surveyMonkey := name == "respondentid" && caption == "" && slices.Contains(rows[i-1].cells, "Collector ID")
			if (qualtrics || surveyMonkey) && !ok {
				first, last, ok = i-1, i, true
			}
		}
	}
	return first, last, ok
}

func isImportID(text string) bool {
	return len(text) > 11 && text[0] == '{' && text[2:10] == "ImportId"
}

var (
	total          = regexp.MustCompile(`^(?i)\s*((grand )?totals?|sum|mean|average):?\s*$`)
	plainStatistic = regexp.MustCompile(`(?i)total|mean|median|avg|dev`)
	statistic      = regexp.MustCompile(`^(?i)\s*((grand |sub-?|overall )?(totals?|sum|mean|average|avg)( \w+)?|overall|median|mode|min(imum)?|max(imum)?|range|count|n|` +
		`var(iance)?|s\.?[de]\.?|std?\.? ?(dev(iation)?|err(or)?)?|standard (deviation|error)|(25|50|75)%)[.:]?\s*$`)
)

// row returns the next row of data, which the totals under a table are not.
func (g *grid) row() (row, error) {
	r, err := g.nextRow()
	if err == nil && r.blank() {
		return r, nil
	}
	above := g.above
	if g.above = r; err != nil {
		return r, cmp.Or(g.checkSummaries(), err)
	}
	if len(r.cells[0]) > 20 || above.cells == nil || !total.MatchString(r.cells[0]) || r.cells[0] == above.cells[0] {
		return g.watch(r), nil
	}
	below, err := g.nextRow()
	if err == nil {
		below.gaps = 0
		g.ahead = slices.Insert(g.ahead, 0, below)
		return g.watch(r), nil
	}
	// An item may be the word "total", but its row would look like the others.
	if _, notNumber := g.header.Style.Number(above.cells[0]); notNumber != nil && r.filled() >= above.filled() {
		return g.watch(r), nil
	}
	g.hints.Note(fmt.Sprintf("line %d starts with %q and is skipped as a summary", r.line, r.cells[0]))
	return row{}, cmp.Or(g.checkSummaries(), err)
}

// watch remembers the last rows.
func (g *grid) watch(r row) row {
	if len(g.last) == headerRows {
		g.last = g.last[1:]
	}
	g.last = append(g.last, r)
	return r
}

var errSummary = errors.New("may sum up the rows above")

// checkSummaries refuses last rows whose labels name statistics. One such label may
// well be a name, as Max and SD are, so its row must also look unlike the one above.
func (g *grid) checkSummaries() error {
	var labels, lines []string
	column, rows, unlike := -1, g.last, false
	for g.last = nil; len(rows) > 1; rows = rows[:len(rows)-1] {
		r := rows[len(rows)-1]
		c := slices.IndexFunc(r.cells, hasText)
		if c < 0 || c >= len(g.header.Columns) || column >= 0 && c != column || !statistic.MatchString(r.cells[c]) || !slices.ContainsFunc(r.cells, isNumber) || slices.Contains(labels, strings.TrimSpace(r.cells[c])) {
			break
		}
		if slices.ContainsFunc(rows[:len(rows)-1], func(other row) bool { return c < len(other.cells) && other.cells[c] == r.cells[c] }) {
			break
		}
		above := rows[len(rows)-2]
		unlike = column >= 0 || plainStatistic.MatchString(r.cells[c]) || r.filled() < above.filled() || c < len(above.cells) && isNumber(above.cells[c])
		column, labels, lines = c, slices.Insert(labels, 0, strings.TrimSpace(r.cells[c])), slices.Insert(lines, 0, fmt.Sprint(r.line))
	}
	if !unlike || g.hints.Filters(g.header.Columns[column]) {
		return nil
	}
	return fmt.Errorf("the rows that start with %q (line %s) %w; leave them out with --where '%s!=%s', or keep them with --where '%[4]s!='",
		labels, strings.Join(lines, ", "), errSummary, g.header.Columns[column], strings.Join(labels, ","))
}

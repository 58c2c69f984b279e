package data

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"pluralrm/internal/cell"
	"pluralrm/internal/seq"
)

// A survey is a table with a row for each person and a column for each item.
type survey struct {
	*file
	items field
}

func findSurvey(f *file) survey {
	return survey{f, f.matchingAll(f.in.ItemColumns, "--item-columns")}
}

// openSurveys opens DATA that is a survey, and returns a table of its items in
// the order of their columns, with any questions as their text.
func (in *input) openSurveys(paths []string) (*file, error) {
	var rows []byte
	seen := map[string]bool{}
	for _, path := range paths {
		f, err := in.open(path, in.Split)
		if err != nil {
			return nil, err
		}
		s := findSurvey(f)
		if in.surveys = append(in.surveys, s); f.err != nil {
			return nil, f.err
		}
		for _, c := range s.items {
			if seen[f.columns[c]] {
				continue
			}
			item := map[string]string{colID: f.columns[c], colResponse: ""}
			if captions := f.Header().Captions; c < len(captions) {
				item[colResponse] = captions[c]
			}
			line, _ := json.Marshal(item) // of strings
			rows, seen[f.columns[c]] = append(append(rows, line...), '\n'), true
		}
	}
	// The options name the survey's columns, so this table is read without them.
	plain := in.plain()
	plain.Columns, plain.Stdin = nil, Buffer(describe(paths), rows)
	return plain.open("-", "")
}

// joinSurvey adds a survey's ratings to the items that its columns name.
func (l *loader) joinSurvey(s survey) error {
	f := s.file
	readers := seq.Map(f.perAttribute(), func(view *file) *ratingColumns {
		r := &ratingColumns{f: view, scores: f.read(findSurvey(view).items), raters: findRaters(view, false)}
		if who := &r.raters.annotator; who.columns == nil {
			who.columns = f.read(f.named(colID))
		}
		return r
	})
	items := seq.Map(readers, func(r *ratingColumns) []int { return l.surveyItems(survey{r.f, r.scores}) })
	isTop := true
	l.in.used["ratings"] = true
	return f.eachRow(func() {
		if isTop = isTop && f.before+f.row < 2 && s.isCaption(); isTop {
			l.in.notef("%s holds no rating but text under every item, and is skipped as part of the header", f.position(f.row))
			return
		}
		// Without a column of them, a person is known by their row.
		person := strconv.Itoa(f.before + f.row + 1)
		if len(l.in.fileNames) > 2 || len(l.in.surveys) > 1 {
			person = l.in.fileNames[f.path] + "/" + person
		}
		for _, k := range f.rated() {
			for i, r := range readers[k].readWide(person) {
				if item := items[k][i]; item >= 0 {
					l.addRatings(item, r)
				} else if r.counts() {
					l.judged[r.attribute].strays.add(1, TextID(f.columns[readers[k].scores[i]]))
				}
			}
		}
	})
}

// surveyItems finds each column's item, or -1: the one that has its name, or
// else what follows the fixed start of the pattern, as 17 does in rating_17.
func (l *loader) surveyItems(s survey) []int {
	items := slices.Repeat([]int{-1}, len(s.items))
	for k, name := range s.names(s.items) {
		candidates := []string{name}
		for _, pattern := range s.in.ItemColumns {
			if fixed := strings.IndexAny(pattern, "*?["); fixed > 0 && fixed < len(name) && matches(pattern, name) {
				candidates = append(candidates, name[fixed:])
			}
		}
		for _, id := range slices.Backward(candidates) {
			if item, _, ok := l.find(TextID(id)); ok {
				items[k] = item
			}
		}
	}
	return items
}

// isCaption reports whether the current row has a different text that is no score under each item.
func (s survey) isCaption() bool {
	texts := map[string]bool{}
	for _, c := range s.items {
		v := s.value(c)
		if _, err := s.in.scale.lookUp(v, s.Header().Style); err == nil || v.Kind != cell.Text || v.Date || len(v.S) < 4 {
			return false
		}
		texts[v.S] = true
	}
	return 2*len(texts) > len(s.items)
}

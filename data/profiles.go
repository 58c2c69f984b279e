package data

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"pluralrm/internal/cell"
	"pluralrm/internal/seq"
)

// What columns tend to be called.
var (
	idWord       = regexp.MustCompile(`(?i:(^|[^\pL])(id|key|idx|uid|uuid))$|[a-zT]I[dD]$|(?i)^(item|instance|hit|task|example|sample|question|text|post|recipe)(id)?$`)
	raterWord    = regexp.MustCompile(`(?i)rater|annotator|worker|judge|coder|labell?er|reviewer|participant|respondent|subject|user|completed_?by|prolific|^ResponseId$`)
	ratingWord   = regexp.MustCompile(`(?i)rating|score|label|answer|annotation|choice|grade|stars|judge?ment|vote|value|quality|overall|:::|^Q\d`)
	questionWord = regexp.MustCompile(`(?i)^(q|question|item)_?\d`)
	itemWord     = regexp.MustCompile(`(?i)prompt|system|model|condition|variant|method|output|response|generation|completion|summary|translation|text`)
	otherWord    = regexp.MustCompile(`(?i)time|date|number|order|duration|status|progress|finished|cancel|ground_truth|(^|[^\pL])(age|year|fold|split|project|count|reward|version|index|total)([^\pL]|$)|^(max|num)|^$|^Unnamed|predictions|drafts|_name$|\.(type|origin)$`)
)

// A profile sums up the values at one path in the first rows of a file.
type profile struct {
	path           string
	values         map[string]bool
	cells          []string // by row, unless it is within a list
	n, numbers     int
	bytes          int
	mapping, level bool // it holds records of numbers, and their keys are levels
}

func (p *profile) inList() bool { return strings.Contains(p.path, "[]") }

func (p *profile) numeric() bool { return 10*p.numbers >= 9*p.n }

func (p *profile) leaf() string {
	return strings.TrimRight(p.path[strings.LastIndex(strings.TrimRight(p.path, "[]"), "].")+1:], "[]")
}

// rates says how much the values look like ratings, or 0.
func (p *profile) rates() (score int) {
	named := ratingWord.MatchString(p.leaf())
	switch few := len(p.values) <= 11 && p.bytes < 30*p.n; {
	case idWord.MatchString(p.leaf()) || otherWord.MatchString(p.path) || !p.mapping && !named && raterWord.MatchString(p.leaf()) && !digitRuns.MatchString(p.leaf()):
	case p.mapping || p.numeric() && named:
		return 4
	case few && named:
		return 3
	case p.numeric() && few:
		return 2
	case p.numeric() && p.n < 1000*max(1, len(p.values)/20) && !p.inList() && len(p.values) < p.n:
		return 1
	}
	return 0
}

type profiles struct {
	list        []*profile
	index       map[string]*profile
	rows, files int
	hasScores   bool

	ratings, ids, people []*profile
}

func (ps *profiles) add(path string, v cell.Value) {
	v = opened(v)
	isNumber := func(v cell.Value) bool { _, err := plainScale.lookUp(v, cell.Style{}); return err == nil }
	mapping := v.Kind == cell.Record && len(v.Items) > 1 && !slices.ContainsFunc(v.Items, func(m cell.Value) bool {
		return !isNumber(m) || ratingWord.MatchString(m.Name) && !raterWord.MatchString(m.Name)
	})
	switch {
	case v.Absent() || v.Kind == cell.Invalid || v.Kind == cell.List && len(v.Items) > 250:
	case v.Kind == cell.List:
		for _, item := range v.Items {
			ps.add(path+"[]", item)
		}
	case v.Kind == cell.Record && !mapping:
		for _, item := range v.Items {
			ps.add(path+"."+item.Name, item)
		}
	case ps.index[path] != nil || len(ps.list) < 2000:
		if ps.index[path] == nil {
			ps.index[path] = &profile{path: path, values: map[string]bool{}}
			ps.list = append(ps.list, ps.index[path])
		}
		p, text := ps.index[path], v.String()
		p.n, p.bytes = p.n+1, p.bytes+len(text)
		if len(text) > 200 {
			text = fmt.Sprint(xxh3.HashString(text))
		}
		p.values[text] = true
		if !p.inList() {
			p.cells = append(append(p.cells, make([]string, max(0, ps.rows-len(p.cells)))...), text)
		}
		if mapping {
			p.mapping, p.level = true, areLevels(itemNames(v.Items), plainScale)
		} else if isNumber(v) {
			p.numbers++
		}
	}
}

// ranked returns the profiles that score above 0, the highest first.
func (ps *profiles) ranked(score func(*profile) int) []*profile {
	found := slices.DeleteFunc(slices.Clone(ps.list), func(p *profile) bool { return score(p) == 0 })
	slices.SortStableFunc(found, func(a, b *profile) int { return score(b) - score(a) })
	return found
}

func pathsOf(found []*profile) []string {
	return seq.Map(found, func(p *profile) string { return p.path })
}

// profile reads the first rows of a file again, but for its embeddings.
func (in *input) profile(path string) *profiles {
	quiet := in.plain()
	quiet.Note, quiet.Warn, quiet.findings, quiet.Explode = nil, nil, newFindings(), in.Explode
	if info, err := os.Stat(path); path == "-" || err == nil && !info.Mode().IsRegular() {
		return nil // a pipe
	}
	f, err := quiet.open(path, in.Split)
	if err != nil {
		return nil
	}
	defer f.Close()
	vectors := f.find(colEmbedding)
	columns := f.read(seq.Where(f.stored, func(c int) bool {
		return !strings.Contains(strings.ToLower(f.columns[c]), colEmbedding) && !slices.Contains(vectors, c)
	}))
	scores, _ := findScores(f)
	ps := &profiles{index: map[string]*profile{}, hasScores: scores != nil}
	for ps.rows*len(columns) < 200_000 && ps.rows < 20_000 && f.next(500) == nil {
		for row := range f.chunk.Rows {
			f.moveTo(row)
			for _, c := range columns {
				if f.fault == nil {
					ps.add(f.columns[c], f.value(c))
				}
			}
			ps.rows++
		}
	}
	return ps
}

// profileRatings profiles the file that should hold the ratings, unless they were found and something else is wrong.
func profileRatings(ctx context.Context, paths []string, opts Options) *profiles {
	in, err := newInput(ctx, opts)
	if opts.Ratings != "" {
		paths = []string{opts.Ratings}
	}
	if err == nil {
		paths, err = in.files(paths...)
	}
	if err != nil {
		return nil
	}
	ps := in.profile(paths[0])
	if ps == nil || opts.Ratings != "" && (ps.hasScores || opts.locatesRatings()) {
		return nil
	}
	ps.files, ps.ratings = len(paths), ps.ranked((*profile).rates)
	ps.people = ps.ranked(func(p *profile) int {
		if !raterWord.MatchString(p.leaf()) || p.rates() >= 3 || p.bytes >= 60*p.n || otherWord.MatchString(p.leaf()) || slices.Contains(ps.ratings, p) {
			return 0
		}
		return 1 + len(idWord.FindAllString(p.leaf(), 1))
	})
	ps.ids = slices.DeleteFunc(slices.Clone(ps.list), func(p *profile) bool {
		return !idWord.MatchString(p.path) || p.inList() || slices.Contains(ps.people, p) || len(p.values) == 1 && ps.rows > 1
	})
	return ps
}

func (p *profile) isProse() bool {
	return !p.inList() && !p.mapping && p.bytes > 15*p.n && !otherWord.MatchString(p.path) && !idWord.MatchString(p.path) && !raterWord.MatchString(p.path)
}

func (ps *profiles) repeats(p *profile) bool { return len(p.values) < p.n }

// personOf returns what names whoever gave a rating, or nil.
func (ps *profiles) personOf(rating *profile) *profile {
	list, _, _ := strings.Cut(rating.path, "[]")
	for _, fits := range []func(p *profile) bool{
		func(p *profile) bool { return rating.inList() && strings.HasPrefix(p.path, list+"[]") },
		func(p *profile) bool { return !p.inList() || rating.inList() && p.n == rating.n },
	} {
		if k := slices.IndexFunc(ps.people, fits); k >= 0 {
			return ps.people[k]
		}
	}
	return nil
}

// family returns the columns that differ from a rating's in a number alone, and patterns for just those.
func (ps *profiles) family(rating *profile) (family []*profile, patterns []string) {
	stem := digitRuns.ReplaceAllString(rating.path, "*")
	family = slices.DeleteFunc(slices.Clone(ps.list), func(p *profile) bool {
		return digitRuns.ReplaceAllString(p.path, "*") != stem || p.inList() || p.mapping
	})
	if slices.ContainsFunc(ps.list, func(p *profile) bool { return matches(stem, p.path) && !slices.Contains(family, p) }) {
		return family, pathsOf(family)
	}
	return family, []string{stem}
}

// distinct counts the combinations of values that columns have in the rows.
func distinct(columns ...[]string) int {
	seen := map[string]bool{}
	for row := range slices.Min(seq.Map(columns, func(column []string) int { return len(column) })) {
		seen[compound(seq.Map(columns, func(column []string) string { return column[row] }))] = true
	}
	return len(seen)
}

// wholeKey adds to an id the columns that cut its rows into smaller sets which
// several people still share, as a system's name does with the id of a prompt.
func (ps *profiles) wholeKey(id, person *profile) string {
	key := []*profile{id}
	cells := func(more ...*profile) [][]string {
		return seq.Map(append(slices.Clone(key), more...), func(p *profile) []string { return p.cells })
	}
	for _, p := range ps.list {
		trait := person != nil && distinct(person.cells, p.cells) == len(person.values)
		if p.inList() || len(p.cells) != len(id.cells) || !itemWord.MatchString(p.path) && (trait || !p.isProse() && !slices.Contains(ps.ids, p)) {
			continue
		}
		if n := distinct(cells(p)...); 10*n > 11*distinct(cells()...) && 3*n <= 2*ps.rows {
			key = append(key, p)
		}
	}
	return strings.Join(pathsOf(key), "+")
}

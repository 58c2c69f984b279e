package data

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"pluralrm/data/internal/cell"
	"pluralrm/data/internal/source"
	"pluralrm/internal/base/seq"
)

// What columns tend to be called.
var (
	idWord     = regexp.MustCompile(`(?i:(^|[^\pL])(id|key|idx|uid|uuid))$|[a-zT]I[dD]$|(?i)^(item|instance|hit|task|example|sample|question|text|post|recipe)(id)?$`)
	raterWord  = regexp.MustCompile(`(?i)rater|annotator|worker|judge|coder|labell?er|reviewer|participant|respondent|subject|user|completed_?by|prolific|^ResponseId$`)
	ratingWord = regexp.MustCompile(`(?i)rating|score|label|answer|annotation|choice|grade|stars|judge?ment|vote|value|quality|overall|:::|^Q\d`)
	otherWord  = regexp.MustCompile(`(?i)time|date|number|order|duration|status|progress|finished|cancel|ground_truth|(^|[^\pL])(age|year|fold|split|project|count|reward|version|index|total)([^\pL]|$)|^(max|num)|^$|^Unnamed|predictions|drafts|_name$|\.(type|origin)$`)
)

func canReread(path string) bool {
	info, err := os.Stat(path)
	return path != "-" && (err == nil && info.Mode().IsRegular() || source.InZip(path))
}

// reread opens a file again, in silence and with all its rows.
func (in *input) reread(path string) (*file, error) {
	quiet := *in
	quiet.Note, quiet.Warn, quiet.doubted, quiet.conditions = nil, nil, new(error), nil
	return quiet.open(path, in.Split)
}

// A profile sums up the values at one path in the first rows of a file.
type profile struct {
	path           string
	values         map[string]bool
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
	list  []*profile
	index map[string]*profile
	rows  int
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
		p.values[text[:min(len(text), 200)]], p.n, p.bytes = true, p.n+1, p.bytes+len(text)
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

// Suggest looks at the first rows of data in which opts finds no ratings. It
// returns lines that list the columns and paths that look like ratings, ids and
// annotators, and further arguments with which ratings were read.
func Suggest(ctx context.Context, paths []string, opts Options) (lines, flags []string) {
	opts.Note, opts.Warn, opts.Strict, opts.NoEmbeddings = nil, nil, false, true
	in, err := newInput(ctx, opts)
	if err != nil {
		return nil, nil
	}
	files, err := in.files(paths...)
	if opts.Ratings != "" {
		files, err = in.files(opts.Ratings)
	}
	if err != nil || !canReread(files[0]) {
		return nil, nil
	}
	f, err := in.reread(files[0])
	if err != nil {
		return nil, nil
	}
	defer f.Close()
	if scores, _ := findScores(f); opts.Ratings != "" && (scores != nil || len(opts.ScoreColumns)+len(opts.ItemColumns)+len(opts.Counts) > 0) {
		return nil, nil // they were found, and something else is wrong
	}
	for c := range f.storedColumns() {
		if !strings.Contains(strings.ToLower(f.columns[c]), colEmbedding) {
			f.use[c] = cell.Cells
		}
	}
	ps := &profiles{index: map[string]*profile{}}
	for ps.rows < 500 && f.next(100) == nil {
		for row := range f.chunk.Rows {
			for c, name := range f.columns {
				if f.use[c] == cell.Cells && f.rowErr(row) == nil {
					ps.add(name, f.value(c, row))
				}
			}
			ps.rows++
		}
	}
	flag := func(is bool, score int) int { return map[bool]int{true: score}[is] }
	ratings := ps.ranked((*profile).rates)
	people := ps.ranked(func(p *profile) int {
		return flag(raterWord.MatchString(p.leaf()) && p.rates() < 3 && p.bytes < 60*p.n && !otherWord.MatchString(p.leaf()), 1+flag(idWord.MatchString(p.leaf()), 1))
	})
	// Where a row is one person's, an item's id comes again; where it is an item's, it does not.
	perPerson := len(ratings) == 1 && !ratings[0].inList() && !ratings[0].mapping || slices.ContainsFunc(people, func(p *profile) bool { return !p.inList() })
	ids := ps.ranked(func(p *profile) int {
		return flag(idWord.MatchString(p.path) && !p.inList() && !slices.Contains(people, p) && (len(p.values) > 1 || ps.rows == 1), 1+flag(len(p.values) < p.n == perPerson, 2)+flag(cell.Fold(p.path) == colID, 1))
	})
	for k, found := range [][]*profile{ratings, ids, people} {
		if names := seq.Map(found, func(p *profile) string { return p.path }); len(names) > 0 {
			lines = append(lines, fmt.Sprintf("these look like %s: %s", [...]string{"ratings", "ids", "annotators"}[k], listed(names)))
		}
	}
	for _, rating := range ratings[:min(len(ratings), 3)] {
		for _, id := range append(ids[:min(len(ids), 2):min(len(ids), 2)], nil) {
			trial := opts
			flags := ps.propose(&trial, rating, ratings, id, people, len(files))
			if set, err := Load(ctx, paths, trial); err == nil && len(set.all.scores) > 0 {
				if len(trial.ScoreMap) > len(opts.ScoreMap) {
					lines = append(lines, "the numbers in --score-map only follow the alphabet: put in your own")
				}
				return lines, flags
			}
		}
	}
	return lines, nil
}

// propose adds to opts what would read a rating, and returns it as flags.
func (ps *profiles) propose(opts *Options, rating *profile, ratings []*profile, id *profile, people []*profile, files int) (flags []string) {
	opts.Columns = maps.Collect(maps.All(opts.Columns))
	column := func(name, path string) {
		if _, given := opts.Columns[name]; !given && cell.Fold(name) != cell.Fold(path) {
			opts.Columns[name], flags = path, append(flags, "--column", name+"="+path)
		}
	}
	patterns := func(flag string, to *[]string, names ...string) {
		*to, flags = names, append(flags, flag, strings.Join(names, ","))
	}
	// Its family is the columns that differ from it in a number alone.
	stem := digitRuns.ReplaceAllString(rating.path, "*")
	var family []*profile
	var names []string
	for _, p := range ratings {
		if digitRuns.ReplaceAllString(p.path, "*") == stem && !p.inList() && !p.mapping {
			family, names = append(family, p), append(names, p.path)
		}
	}
	if !slices.ContainsFunc(ps.list, func(p *profile) bool { return matches(stem, p.path) && !slices.Contains(family, p) }) {
		names = []string{stem}
	}
	list, _, _ := strings.Cut(rating.path, "[]")
	person := slices.IndexFunc(people, func(p *profile) bool {
		return p.inList() == rating.inList() && (!p.inList() || strings.HasPrefix(p.path, list+"[]"))
	})
	if person < 0 && rating.inList() {
		person = slices.IndexFunc(people, func(p *profile) bool { return p.n == rating.n || !p.inList() })
	}
	switch {
	case rating.level:
		patterns("--counts", &opts.Counts, rating.path)
	case len(family) > 1 && (countWord.MatchString(rating.path) || rating.values["true"] || rating.values["false"]):
		patterns("--counts", &opts.Counts, names...)
	case len(family) > 1 && person >= 0 && len(people[person].values) == ps.rows && (id == nil || len(id.values) == ps.rows):
		patterns("--item-columns", &opts.ItemColumns, names...)
		id = nil
	case len(family) > 1:
		patterns("--score-columns", &opts.ScoreColumns, names...)
	case rating.mapping || rating.inList() && (person < 0 || people[person].inList()):
		column(colScores, strings.TrimSuffix(rating.path, map[bool]string{true: "[]"}[rating.path == list+"[]"]))
	default:
		column(colScore, rating.path)
	}
	if id != nil {
		column(colID, id.path)
	}
	switch {
	case person >= 0 && people[person].inList():
		column(colAnnotators, people[person].path)
	case person >= 0 && !rating.mapping:
		column(colAnnotator, people[person].path)
	case files > 1 && len(family) < 2 && !rating.inList() && !rating.mapping && id != nil && len(id.values) == ps.rows:
		column(colAnnotator, fileColumn)
	}
	if !rating.numeric() && !rating.mapping && len(opts.ScoreMap) == 0 {
		words := maps.Clone(rating.values)
		for _, p := range family {
			maps.Copy(words, p.values)
		}
		var pairs []string
		opts.ScoreMap = map[string]float64{}
		for k, word := range slices.SortedFunc(maps.Keys(words), cmp.Compare) {
			opts.ScoreMap[word], pairs = float64(k+1), append(pairs, fmt.Sprintf("%s=%d", word, k+1))
		}
		flags = append(flags, "--score-map", strings.Join(pairs, ","))
	}
	return flags
}

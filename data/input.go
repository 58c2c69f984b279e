package data

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"

	"pluralrm/data/internal/source"
	"pluralrm/internal/cell"
	"pluralrm/internal/fault"
)

// input is options, with the state that the files which they read share.
type input struct {
	Options
	*findings
	ctx        context.Context
	scale      *scale
	encoding   encoding.Encoding  // nil without Options.Encoding
	known      map[string]bool    // the folded names of the columns that are sought
	winners    map[string]float64 // by winnerKey
	conditions []*condition

	attributes []*input // with Options.Attributes, what reads the ratings of each
	attribute  string   // in one of those, its name
	index      int      // and its place

	tallies         []*tally
	admitted        map[string]bool // by annotator, and "" for any other; nil if no condition is on them
	surveys         []survey        // DATA, with Options.ItemColumns
	countable       float64         // how many more ratings counts may stand for
	items, rankings int64           // that expansions have numbered
	positionsFrom   *int            // what the column best counts from, once that is known
	doubts          doubts
}

// findings is what one Load or Open has learned and said so far.
type findings struct {
	mapped    map[string]bool   // each mapping that some file has met
	used      map[string]bool   // the flags that had something to act on
	reached   map[string]bool   // of each path in use, whether it has led anywhere
	fileNames map[string]string // by path, for fileColumn
	archives  source.Archives
	noted     map[string]bool
	people    people
	refusal   error // the first that waits for the end of a batch
}

func newFindings() *findings {
	return &findings{mapped: map[string]bool{}, used: map[string]bool{}, reached: map[string]bool{}, fileNames: map[string]string{}, archives: source.Archives{}, noted: map[string]bool{}}
}

func newInput(ctx context.Context, opts Options) (*input, error) {
	in := &input{Options: opts, findings: newFindings(), ctx: ctx, known: map[string]bool{}, countable: maxCounted}
	in.Labels = slices.Concat(opts.Labels, opts.Optional)
	sought := slices.Concat(standardNames, opts.Explode, opts.ScoreColumns, opts.ItemColumns, opts.Counts, opts.GroupBy, in.Labels, opts.Keep)
	for _, text := range opts.Where {
		c, err := parseCondition(text)
		if err != nil {
			return nil, err
		}
		in.conditions, sought = append(in.conditions, c), append(sought, c.column)
	}
	if opts.Comparisons == "" { // a row of values may well hold "a" and "b"
		sought = slices.DeleteFunc(sought, func(name string) bool { return name == colA || name == colB })
	}
	for _, name := range slices.Sorted(maps.Keys(opts.Columns)) {
		column := opts.Columns[name]
		if names := slices.Concat(standardNames, opts.Optional); !slices.Contains(names, name) && (name != colTotal || opts.Counts == nil) {
			return nil, fault.Badf("--column %s=%s: the name before = must be one of %s", name, column, strings.Join(names, ", "))
		}
		if column == "" && name != colPrompt {
			return nil, fault.Badf("--column %s= names no column", name)
		}
		sought = append(append(sought, column), strings.Split(column, "+")...)
	}
	for _, name := range sought {
		in.known[cell.Fold(name)] = name != ""
		for _, cut := range steps(name) {
			in.known[cell.Fold(name[:cut])] = true
		}
	}
	in.expectFallback()
	err := cmp.Or(in.checkLayouts(), in.checkRepeats())
	if err != nil {
		return nil, err
	}
	if in.winners, err = newWinners(opts); err != nil {
		return nil, err
	}
	if opts.Encoding != "" {
		if in.encoding, err = encodingNamed(opts.Encoding); err != nil {
			return nil, err
		}
	}
	in.scale, err = newScale(opts)
	return in, err
}

// plain returns the input for a file whose rows are all read, each as it is.
func (in *input) plain() *input {
	plain := *in
	plain.Explode, plain.conditions, plain.attributes, plain.surveys = nil, nil, nil, nil
	return &plain
}

// encodingNamed knows the names that browsers and IANA know.
func encodingNamed(name string) (encoding.Encoding, error) {
	known, _ := htmlindex.Get(name)
	if known == nil {
		known, _ = ianaindex.IANA.Encoding(name)
	}
	if known == nil {
		return nil, fault.Badf("--encoding %s is not known; write a name such as windows-1251, iso-8859-2, shift_jis, gbk, euc-kr or utf-16le", name)
	}
	return known, nil
}

// seeks reports whether a column of this name would be read.
func (in *input) seeks(name string) bool {
	return in.known[cell.Fold(name)] || slices.ContainsFunc(slices.Concat(in.ScoreColumns, in.ItemColumns, in.Counts), func(pattern string) bool {
		return strings.Trim(pattern, "*?") != "" && matches(pattern, name)
	}) || slices.ContainsFunc(in.attributes, func(own *input) bool { return own.seeks(name) })
}

// mapping spells what Options.Columns says of a standard name.
func (in *input) mapping(name string) string { return name + "=" + in.Columns[name] }

// holdsText reports whether a column of this name is read as text or as names.
func (in *input) holdsText(name string) bool {
	return slices.ContainsFunc([]string{colID, colPromptID, colPrompt, colResponse, colChosen, colRejected, colAnnotator, colAnnotators, colGroup, colGroups}, func(part string) bool {
		return cell.Fold(in.column(part)) == cell.Fold(name) && in.known[cell.Fold(name)]
	})
}

// headerLine implements [tabular.Hints.HeaderLine]. One flag serves all files, so
// among several tables it passes over those whose header is plain.
func (in *input) headerLine(named bool) int {
	if named && in.Ratings+in.Annotators+in.Comparisons != "" {
		return 0
	}
	in.used["--header"] = true
	return in.Header
}

// files expands paths, and names the files for fileColumn.
func (in *input) files(paths ...string) ([]string, error) {
	opts := in.Options
	opts.Note = func(text string) { in.notef("%s", text) }
	files, err := Files(paths, opts)
	for _, path := range files {
		in.used["--split"] = in.used["--split"] || namesSplit(path, in.Split)
	}
	in.nameFiles(files)
	return files, err
}

func (in *input) checkLayouts() error {
	var given []string
	for flag, patterns := range map[string][]string{"--score-columns": in.ScoreColumns, "--item-columns": in.ItemColumns, "--counts": in.Counts} {
		if len(patterns) > 0 {
			given = append(given, flag)
		}
	}
	if in.Columns[colScore]+in.Columns[colScores] != "" {
		given = append(given, "--column score=")
	}
	if slices.Sort(given); len(given) > 1 {
		return fault.Badf("%s each say where the ratings are; keep one", strings.Join(given, " and "))
	}
	return nil
}

// conclude checks, once every row is read, that each path led somewhere, and
// says what conditions left out.
func (in *input) conclude() error {
	for _, own := range in.perAttribute() {
		for _, c := range own.conditions {
			if c.reached {
				in.reached[c.column] = true
			}
		}
	}
	for _, path := range in.Explode {
		if !in.used["--explode "+path] && !in.Shared {
			return fault.Badf("--explode %s: no file has that column; pluralrm inspect without flags lists the paths", path)
		}
	}
	if in.Columns[colRanks]+in.Columns[colBest] != "" && !in.used["responses"] && !in.Shared {
		return fault.Badf("--column ranks= and best= need the responses that they judge; name them with --column responses=LIST, or a pattern such as 'response_*'")
	}
	for _, path := range slices.Sorted(maps.Keys(in.reached)) {
		if !in.reached[path] {
			return fault.Badf("no row has anything at %s%s; write [] after each list, as in votes[].value; pluralrm inspect without flags lists the paths", path, in.leftOut())
		}
	}
	in.reportConditions()
	return in.refusal
}

// checkOptions refuses a flag that no file had a use for.
func (l *loader) checkOptions(in *input, data *file) error {
	if l.in.surveys != nil {
		data = l.in.surveys[0].file
	}
	if err := cmp.Or(in.checkConditions(data, false), l.in.conclude(), in.conclude()); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(in.Columns)) {
		unread := in.Shared && slices.Contains([]string{colEmbedding, colA, colB, colWinner}, name)
		if spec := in.Columns[name]; !in.mapped[in.mapping(name)] && !unread && data.described(spec) == nil {
			data.lacks(spec, "correct --column "+name+"="+spec)
		}
	}
	const votes, ratings = "no column of winners was read; name it with --column winner=NAME, in DATA that holds pairs or in --comparisons FILE", "no ratings were read"
	for _, flag := range []struct {
		name, reason string
		given, used  bool
	}{
		{"--winner-map", votes, len(in.WinnerMap) > 0, in.used["winners"]},
		{"--column winner=", "the rows are no pairs; name their sides with --column chosen=A --column rejected=B", in.Columns[colWinner] != "", in.used["winners"]},
		{"--column a= or b=", "it serves --comparisons FILE; for a pair in each row of DATA, use --column chosen=A --column rejected=B", in.Columns[colA]+in.Columns[colB] != "", in.Comparisons != ""},
		{"--score-map", ratings, len(in.ScoreMap) > 0, in.used["ratings"] || len(l.judged[0].votes) == 0},
		{"--scale", ratings, in.Scale != [2]float64{}, in.used["ratings"] || len(l.judged[0].votes) == 0},
		{"--header", "no text file or sheet needs it", in.Header != 0, in.used["--header"]},
	} {
		if flag.given && !flag.used && !in.Shared {
			data.fail(fault.Badf("%s has no effect: %s", flag.name, flag.reason))
		}
	}
	return cmp.Or(data.err, in.checkSplit(data))
}

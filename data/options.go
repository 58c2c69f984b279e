package data

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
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

// Options says how to read input. The zero value reads the columns id,
// prompt_id, prompt, response, language, embedding, scores, annotators and groups.
type Options struct {
	// Columns maps one of the standard names to the column that plays its
	// part, in the data and in the side files alike. "a+b" joins two columns,
	// "data.text" and "votes[].value" are paths into nested ones, and "@file" is
	// the name of the file.
	Columns map[string]string
	// Embeddings names files, such as .npy or .safetensors, that hold the
	// embeddings row by row.
	Embeddings []string
	// Ratings names a table of id, score and optionally annotator and group.
	Ratings string
	// Annotators names a table with a row for each annotator, for GroupBy.
	Annotators string
	// Traits reads all of that table's columns, for [Set.Traits]. It then need
	// not give groups.
	Traits bool
	// Comparisons names a table of a, b, winner and optionally annotator and
	// group.
	Comparisons string
	// Split picks a split of a folder, by default train, or a sheet of a workbook.
	Split string
	// Encoding names the encoding of text files that are not UTF-8, such as
	// windows-1251 or shift_jis.
	Encoding string
	// Header is the line of a text file's or a sheet's header, counted from 1, or
	// NoHeader, which numbers the columns from 1. Zero has it found.
	Header int

	// Explode names lists, by columns or paths. A row becomes one for each of their
	// elements, which the paths then name. Lists side by side must be parallel.
	Explode []string

	// Where keeps only the rows that meet every condition, "COLUMN=V1,V2" or
	// "COLUMN!=V", in whichever file has the column.
	Where []string

	// ScoreColumns names columns, with * and ? as wildcards, that each hold
	// one annotator's scores.
	ScoreColumns []string
	// ItemColumns names, in the same way, columns that each hold one item's
	// scores, in a table with a row for each annotator.
	ItemColumns []string
	// Counts names a column that maps each level to how many chose it, or
	// columns of such counts whose names end in their level.
	Counts []string
	// GroupBy names the columns whose values make up a rating's group.
	GroupBy []string
	// Missing lists the values that stand for no rating, vote, group or trait, such as -99.
	Missing []string
	// ScoreMap gives the number for each score that is a word.
	ScoreMap map[string]float64
	// Scale, unless it is zero, is the least and the greatest score allowed.
	Scale [2]float64
	// Usual, unless it is zero, is a range in which no score is taken for a slip, such as that of a model's ratings.
	Usual [2]float64
	// WinnerMap gives "a", "b" or "tie" for each value that names a vote's winner.
	WinnerMap map[string]string
	// Repeats says what counts where one annotator judged one item several times:
	// "keep", "mean" or "last". Without it, more than a twentieth of such ratings are refused.
	Repeats string

	// Attributes names several things that were rated, for [Set.Attribute]. A name
	// with * or ? matches columns. [Options.For] says how each is found.
	Attributes []string
	// Adjust, if set, may change the options that For gives for an attribute.
	Adjust func(attribute string, own *Options)
	// Nominal reads ratings as unordered labels; see [Set.Classes]. Classes, if
	// set, lists the only labels allowed, in order.
	Nominal bool
	Classes []string
	// Fallback is how other data was read. Its Columns, ScoreColumns, Counts,
	// GroupBy, ScoreMap and Missing apply, with a note, to a file that lacks the
	// standard column and has theirs. Its column of scores is read wherever it is found.
	Fallback *Options
	// PreferFallback takes its ratings even from a file that has the standard column too.
	PreferFallback bool

	// Shared says that the options were given for other data too, so that some may have no effect here.
	Shared bool

	// Labels names further columns to read as text, for the Label methods.
	Labels []string
	// Optional names Labels that the input may lack, and that Columns may map.
	Optional []string
	// Keep names columns that a Stream carries to the output in their own type.
	Keep []string
	// NoEmbeddings accepts input without embeddings, and holds none. It reads
	// the first, to show their length and whether they repeat.
	NoEmbeddings bool
	// NoText leaves out prompts and responses, to save memory.
	NoText bool
	// KeepUndecided accepts Comparisons without a winner, as votes whose Share
	// is NaN.
	KeepUndecided bool
	// EveryRow makes a Stream give each row of a long table, and not each item once.
	EveryRow bool
	// KeepBadRows makes a Stream report a bad row by [Batch.Err] and go on.
	KeepBadRows bool

	// Stdin is read for the path "-". It defaults to os.Stdin.
	Stdin io.Reader
	// Note receives warnings and counts, a line at a time. It may be nil.
	Note func(string)
	// Warn, if set, takes from Note the warnings that other flags may have been meant.
	Warn func(string)
	// Strict makes the first such warning an error.
	Strict bool
	// CheckMetadata, if set, may refuse each file of embeddings by its schema
	// metadata, before its rows are read.
	CheckMetadata func(file string, metadata map[string]string) error
}

// NoHeader is the [Options.Header] of a table that starts with data.
const NoHeader = -1

// Buffer returns content for [Options.Stdin] that is read in place, and that
// errors call by name.
func Buffer(name string, content []byte) io.Reader {
	return source.Buffer{SectionReader: io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content))), Name: name}
}

// The standard column names.
const (
	colID           = "id"
	colPromptID     = "prompt_id"
	colPrompt       = "prompt"
	colResponse     = "response"
	colLanguage     = "language"
	colMessages     = "messages"
	colEmbedding    = "embedding"
	colScores       = "scores"
	colAnnotators   = "annotators"
	colGroups       = "groups"
	colScore        = "score"
	colAnnotator    = "annotator"
	colGroup        = "group"
	colChosen       = "chosen"
	colRejected     = "rejected"
	colA            = "a"
	colB            = "b"
	colWinner       = "winner"
	colResponses    = "responses"
	colRanks        = "ranks"
	colBest         = "best"
	colRank         = "rank"
	colRankingID    = "ranking_id"
	colRankingPairs = "ranking_pairs"
	colTime         = "time"
	colTotal        = "total"
)

var standardNames = []string{
	colID, colPromptID, colPrompt, colResponse, colLanguage, colEmbedding, colScores, colAnnotators, colGroups,
	colScore, colAnnotator, colGroup, colChosen, colRejected, colA, colB, colWinner, colMessages, colSystem, colTime,
	colResponses, colRanks, colBest,
}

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

// notef passes on a note, once.
func (in *input) notef(format string, args ...any) {
	in.say(in.Note, fmt.Sprintf(format, args...))
}

func (in *input) say(to func(string), text string) {
	if to == nil || in.noted[text] {
		return
	}
	if in.noted[text] = true; in.attribute != "" {
		text = in.attribute + ": " + text
	}
	to(text)
}

// noteCount notes what n things did, if there are any.
func (in *input) noteCount(n int, noun, rest string) {
	if n > 0 {
		in.notef("%s %s", count(n, noun), rest)
	}
}

// refusef refuses the input, once the rows at hand are read.
func (in *input) refusef(format string, args ...any) {
	in.refusal = cmp.Or(in.refusal, fault.Badf(format, args...))
}

// warnf passes on, once, a warning that other flags may have been meant.
func (in *input) warnf(format string, args ...any) {
	switch text := fmt.Sprintf(format, args...); {
	case in.Strict:
		in.refusef("%s (--strict makes this an error)", text)
	case in.Warn == nil:
		in.notef("%s", text)
	default:
		in.say(in.Warn, text)
	}
}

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

// count returns "1 item" or "2 items".
func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// listed quotes the first names of a list.
func listed(names []string) string {
	const most = 30
	var quoted []string
	for _, name := range names[:min(len(names), most)] {
		quoted = append(quoted, cell.Quote(name))
	}
	if len(names) > most {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(quoted, ", ")
}

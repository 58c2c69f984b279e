package cmd

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"pluralrm/data"
	"pluralrm/internal/fault"
	"pluralrm/internal/head"
	"pluralrm/internal/table"
	"pluralrm/model"
)

// inputFlags are the flags of every command that reads DATA.
type inputFlags struct {
	columns, embeddings                      []string
	ratings, annotators, split, encoding     string
	groupBy, scoreColumns, scoreMap, missing []string
	explode                                  []string
	where, itemColumns, counts, winnerMap    []string
	scale, header, repeats, likelihood       string
	attributes                               []string
	remembered                               model.Card // of the model that DATA is read for
	check                                    embeddingCheck
	// onOneScale, if set, says what the command does that needs a model of one rated attribute.
	onOneScale string
}

func (f *inputFlags) register(c *cobra.Command) {
	defer under(c, "Reading DATA")()
	flags := c.Flags()
	flags.StringArrayVar(&f.columns, "column", nil, "read a standard column from another: `NAME=COLUMN`, as in embedding=vec, id=a+b, response=data.text or annotator=@file (repeatable)")
	flags.StringArrayVar(&f.where, "where", nil, "read only the rows that meet a `CONDITION`: COLUMN=V[,V] or COLUMN!=V (repeatable)")
	flags.StringSliceVar(&f.explode, "explode", nil, "split each row into one for every element of these list `COLUMNS`, as in --explode candidates --column response=candidates.text")
	flags.StringArrayVar(&f.embeddings, "embeddings", nil, "take embeddings, row by row, from a .npy or .safetensors `FILE` or a quoted glob (repeatable)")
	flags.StringVar(&f.ratings, "ratings", "", "take ratings from a `FILE` with the columns id, score and optionally annotator and group")
	flags.StringVar(&f.annotators, "annotators", "", "take the columns of --group-by from a `FILE` with a row for each annotator")
	flags.StringSliceVar(&f.groupBy, "group-by", nil, "put annotators into groups by these `COLUMNS`, such as country")
	flags.StringSliceVar(&f.scoreColumns, "score-columns", nil, "take scores from one column for each annotator: `NAMES` with * and ?, as in 'rating_?'")
	flags.StringSliceVar(&f.itemColumns, "item-columns", nil, "take scores from one column for each item, in a row for each person: `NAMES` with * and ?, as in 'Q*'")
	flags.StringSliceVar(&f.counts, "counts", nil, "take the number of people who gave each rating from a `COLUMN` of mappings, or from columns that end in the level, as in 'n_*'")
	flags.StringArrayVar(&f.scoreMap, "score-map", nil, "turn words into scores: `PAIRS` such as 'No=1,Unsure=0.5,Yes=0'")
	flags.StringSliceVar(&f.missing, "missing", nil, "values that stand for no rating, group or trait: `CODES` such as 2,-99")
	flags.StringVar(&f.scale, "scale", "", "refuse any rating outside `MIN:MAX`, as in 1:5")
	flags.StringArrayVar(&f.winnerMap, "winner-map", nil, "translate the winner of a vote: `PAIRS` such as '-1=a,0=tie,1=b'")
	flags.StringVar(&f.split, "split", "", "the `NAME` of a folder's split (default train) or of a workbook's sheet")
	flags.StringVar(&f.encoding, "encoding", "", "the encoding of text files that are not UTF-8: a `NAME` such as windows-1251 or shift_jis")
	flags.StringVar(&f.header, "header", "", "the `LINE` of a text file's or a sheet's header, or none to number the columns from 1")
	flags.StringVar(&f.repeats, "repeats", "", "the `RULE` if one person judged an item several times: keep all, take their mean, or take the last (by --column time=, or by row)")
	completeWith(c, "repeats", "keep", "mean", "last")
	registerStrict(c)
	f.check.register(c)
}

// registerStrict adds the flag that input and audience share.
func registerStrict(c *cobra.Command) {
	if c.Flags().Lookup("strict") == nil {
		c.Flags().Bool("strict", false, "make any warning an error, with exit code 2")
	}
}

func isStrict(c *cobra.Command) bool {
	strict, _ := c.Flags().GetBool("strict") // false where there is no such flag
	return strict
}

// featureOptions are the options that apply to a table of groups' features, or to a jury.
func featureOptions(c *cobra.Command) data.Options {
	encoding, _ := c.Flags().GetString("encoding") // empty where there is no such flag
	return data.Options{Encoding: encoding, Strict: isStrict(c), Warn: func(text string) { warn(c, text) }}
}

func (f *inputFlags) options(c *cobra.Command) (data.Options, error) {
	opts := data.Options{
		Embeddings: f.embeddings, Ratings: f.ratings, Annotators: f.annotators, Split: f.split, Encoding: f.encoding, Repeats: f.repeats,
		GroupBy: f.groupBy, ScoreColumns: f.scoreColumns, Missing: f.missing,
		Attributes: f.attributes, Where: f.where, Explode: f.explode, ItemColumns: f.itemColumns, Counts: f.counts, WinnerMap: map[string]string{},
		Strict: isStrict(c), Warn: func(text string) { warn(c, text) },
		Columns: map[string]string{}, ScoreMap: map[string]float64{},
		Stdin: c.InOrStdin(),
		Note:  func(text string) { fmt.Fprintln(c.ErrOrStderr(), "note:", table.Printable(text)) },
		CheckMetadata: func(file string, metadata map[string]string) error {
			return f.check.addFile(c, file, metadata)
		},
	}
	for _, list := range f.columns {
		for _, pair := range splitPairs(list, false) {
			name, column, ok := strings.Cut(pair, "=")
			if name = strings.TrimSpace(name); !ok {
				return opts, fault.Badf("--column %s: write NAME=COLUMN, as in --column embedding=vec", pair)
			}
			if earlier, ok := opts.Columns[name]; ok && earlier != column {
				return opts, fault.Badf("--column gives %s twice, as %s and as %s; keep one", name, earlier, column)
			}
			opts.Columns[name] = column
		}
	}
	for _, list := range f.scoreMap {
		for _, pair := range splitPairs(list, true) {
			at := strings.LastIndex(pair, "=")
			score, err := strconv.ParseFloat(strings.TrimSpace(pair[at+1:]), 64)
			if at < 0 || err != nil {
				return opts, fault.Badf("--score-map %s: write WORD=NUMBER, as in --score-map 'No=1,Unsure=0.5,Yes=0'", pair)
			}
			if earlier, ok := opts.ScoreMap[pair[:at]]; ok && earlier != score {
				return opts, fault.Badf("--score-map gives %q two scores; keep one", pair[:at])
			}
			opts.ScoreMap[pair[:at]] = score
		}
	}
	for _, list := range f.winnerMap {
		for _, pair := range splitPairs(list, true) {
			at := strings.LastIndex(pair, "=")
			if at < 0 {
				return opts, fault.Badf("--winner-map %s: write VALUE=a, VALUE=b or VALUE=tie, as in --winner-map '-1=a,0=tie,1=b'", pair)
			}
			if earlier, ok := opts.WinnerMap[pair[:at]]; ok && earlier != pair[at+1:] {
				return opts, fault.Badf("--winner-map gives %q two meanings; keep one", pair[:at])
			}
			opts.WinnerMap[pair[:at]] = pair[at+1:]
		}
	}
	if f.likelihood != "" && !slices.Contains(head.RatingKinds(), f.likelihood) {
		return opts, fault.Badf("--likelihood %q is not one of %s", f.likelihood, strings.Join(head.RatingKinds(), ", "))
	}
	if f.header == "none" {
		opts.Header = data.NoHeader
	} else if opts.Header, _ = strconv.Atoi(f.header); opts.Header < 1 && f.header != "" {
		return opts, fault.Badf("--header %s: write the header's line, counted from 1, or none", f.header)
	}
	if f.scale != "" {
		if _, err := fmt.Sscanf(f.scale+"\n", "%g:%g\n", &opts.Scale[0], &opts.Scale[1]); err != nil || !(opts.Scale[0] < opts.Scale[1]) {
			return opts, fault.Badf("--scale %s: write the least rating and then the greatest, as in --scale 1:5", f.scale)
		}
	}
	return f.withRecalled(c, opts), nil
}

// splitPairs cuts "a=1,b=2" at its commas. A comma may also stand within the
// left sides, as in "Yes, mostly=1", or else within the right sides.
func splitPairs(list string, commasLeft bool) []string {
	var pairs []string
	for piece := range strings.SplitSeq(list, ",") {
		last := len(pairs) - 1
		if last >= 0 && (commasLeft && !strings.Contains(pairs[last], "=") || !commasLeft && !strings.Contains(piece, "=")) {
			pairs[last] += "," + piece
		} else {
			pairs = append(pairs, piece)
		}
	}
	return pairs
}

// files returns the side files, which no output may overwrite.
func (f *inputFlags) files() []string {
	var files []string
	for _, path := range slices.Concat(f.embeddings, []string{f.ratings, f.annotators}) {
		if path == "" {
			continue
		}
		// A path that does not expand is reported when it is read.
		expanded, _ := data.Files([]string{path}, data.Options{Split: f.split})
		files = append(append(files, expanded...), path)
	}
	return files
}

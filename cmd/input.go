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
	data.Options                 // those that flags set as they are
	columns, scoreMap, winnerMap []string
	scale, header, likelihood    string
	remembered                   model.Card // of the model that DATA is read for
	check                        embeddingCheck
	// onOneScale, if set, says what the command does that needs a model of one rated attribute.
	onOneScale string
	// trains says that the command learns anew which embeddings are familiar.
	trains bool
}

func (f *inputFlags) register(c *cobra.Command) {
	defer under(c, "Reading DATA")()
	flags := c.Flags()
	flags.StringArrayVar(&f.columns, "column", nil, "read a standard column from another: `NAME=COLUMN`, as in embedding=vec, id=a+b, response=data.text or annotator=@file (repeatable)")
	flags.StringArrayVar(&f.Where, "where", nil, "read only the rows that meet a `CONDITION`: COLUMN=V[,V] or COLUMN!=V (repeatable)")
	flags.StringSliceVar(&f.Explode, "explode", nil, "split each row into one for every element of these list `COLUMNS`, as in --explode candidates --column response=candidates.text")
	flags.StringArrayVar(&f.Embeddings, "embeddings", nil, "take embeddings, row by row, from a .npy or .safetensors `FILE` or a quoted glob (repeatable)")
	flags.StringVar(&f.Ratings, "ratings", "", "take ratings from a `FILE` with the columns id, score and optionally annotator and group")
	flags.StringVar(&f.Annotators, "annotators", "", "take the columns of --group-by from a `FILE` with a row for each annotator")
	flags.StringSliceVar(&f.GroupBy, "group-by", nil, "put annotators into groups by these `COLUMNS`, such as country")
	flags.StringSliceVar(&f.ScoreColumns, "score-columns", nil, "take scores from one column for each annotator: `NAMES` with * and ?, as in 'rating_?'")
	flags.StringSliceVar(&f.ItemColumns, "item-columns", nil, "take scores from one column for each item, in a row for each person: `NAMES` with * and ?, as in 'Q*'")
	flags.StringSliceVar(&f.Counts, "counts", nil, "take the number of people who gave each rating from a `COLUMN` of mappings, or from columns that end in the level, as in 'n_*'")
	flags.StringArrayVar(&f.scoreMap, "score-map", nil, "turn words into scores: `PAIRS` such as 'No=1,Unsure=0.5,Yes=0'")
	flags.StringSliceVar(&f.Missing, "missing", nil, "values that stand for no rating, group or trait: `CODES` such as 2,-99")
	flags.StringVar(&f.scale, "scale", "", "refuse any rating outside `MIN:MAX`, as in 1:5")
	flags.StringArrayVar(&f.winnerMap, "winner-map", nil, "translate the winner of a vote: `PAIRS` such as '-1=a,0=tie,1=b'")
	flags.StringVar(&f.Split, "split", "", "the `NAME` of a folder's split (default train) or of a workbook's sheet")
	flags.StringVar(&f.Encoding, "encoding", "", "the encoding of text files that are not UTF-8: a `NAME` such as windows-1251 or shift_jis")
	flags.StringVar(&f.header, "header", "", "the `LINE` of a text file's or a sheet's header, or none to number the columns from 1")
	flags.StringVar(&f.Repeats, "repeats", "", "the `RULE` if one person judged an item several times: keep all, take their mean, or take the last (by --column time=, or by row)")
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

func (f *inputFlags) options(c *cobra.Command) (opts data.Options, err error) {
	opts = f.Options
	opts.Stdin, opts.Strict, opts.Warn = c.InOrStdin(), isStrict(c), func(text string) { warn(c, text) }
	opts.Note = func(text string) { fmt.Fprintln(c.ErrOrStderr(), "note:", table.Printable(text)) }
	opts.CheckMetadata = func(file string, metadata map[string]string) error { return f.check.addFile(c, file, metadata) }
	asText := func(text string) (string, error) { return text, nil }
	asNumber := func(text string) (float64, error) { return strconv.ParseFloat(strings.TrimSpace(text), 64) }
	if opts.Columns, err = parsePairs("--column", f.columns, "NAME=COLUMN, as in --column embedding=vec", asText); err != nil {
		return opts, err
	}
	if opts.ScoreMap, err = parsePairs("--score-map", f.scoreMap, "WORD=NUMBER, as in --score-map 'No=1,Unsure=0.5,Yes=0'", asNumber); err != nil {
		return opts, err
	}
	if opts.WinnerMap, err = parsePairs("--winner-map", f.winnerMap, "VALUE=a, VALUE=b or VALUE=tie, as in --winner-map '-1=a,0=tie,1=b'", asText); err != nil {
		return opts, err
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

// parsePairs reads a flag's lists of KEY=VALUE. A key may hold any text, but for --column, where the value may.
func parsePairs[T comparable](flag string, lists []string, usage string, parse func(string) (T, error)) (map[string]T, error) {
	pairs, freeKeys := map[string]T{}, flag != "--column"
	for _, list := range lists {
		for _, pair := range splitPairs(list, freeKeys) {
			key, text, ok := strings.Cut(pair, "=")
			if at := strings.LastIndex(pair, "="); ok && freeKeys {
				key, text = pair[:at], pair[at+1:]
			} else {
				key = strings.TrimSpace(key)
			}
			value, err := parse(text)
			if !ok || err != nil {
				return nil, fault.Badf("%s %s: write %s", flag, pair, usage)
			} else if earlier, twice := pairs[key]; twice && earlier != value {
				return nil, fault.Badf("%s gives %s twice, as %v and as %v; keep one", flag, key, earlier, value)
			}
			pairs[key] = value
		}
	}
	return pairs, nil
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
	for _, path := range slices.Concat(f.Embeddings, []string{f.Ratings, f.Annotators}) {
		if path == "" {
			continue
		}
		// A path that does not expand is reported when it is read.
		expanded, _ := data.Files([]string{path}, data.Options{Split: f.Split})
		files = append(append(files, expanded...), path)
	}
	return files
}

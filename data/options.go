package data

import (
	"bytes"
	"io"

	"pluralrm/data/internal/source"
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

// The limits on input, set well above real use. The limits on a line, a header
// and a record batch stand beside the readers that hold them.
const (
	maxDim            = 1 << 16
	maxRatingsPerItem = 1_000_000
	maxCounted        = 100_000_000 // ratings that counts stand for
	bytesPerRating    = 400         // what a command may need for each, so that less memory allows fewer
	maxGroups         = 4096
	// Scores are squared and summed in float32 when a head is trained.
	maxScore = 1e15
)

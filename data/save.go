package data

import (
	"encoding/binary"
	"io"
	"maps"
	"math"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"

	"pluralrm/internal/seq"
	"pluralrm/internal/sink"
	"pluralrm/internal/table"
)

// WriteArrow writes an Arrow IPC file in the standard layout, with the columns that the Set
// has. Each attribute is a list of records of score, annotator and group. Votes are not written.
func (s *Set) WriteArrow(w io.Writer) error {
	metadata := maps.Clone(s.all.metadata) // less what describes other columns than these
	maps.DeleteFunc(metadata, func(key, _ string) bool { return key == "pandas" || key == "huggingface" || key == "ARROW:schema" })
	out := sink.NewWriter(w, sink.Options{Format: sink.Arrow, Metadata: metadata})
	all := seq.Indices(s.Len())
	areIntegers := func(id func(int) ID) bool { return !slices.ContainsFunc(all, func(i int) bool { return !id(i).isInt }) }
	integerIDs, integerPrompts := areIntegers(s.ID), areIntegers(s.PromptID)
	part := s.view()
	for rows := range slices.Chunk(part.rows, 1024) {
		part.rows = rows
		columns, err := part.columns(integerIDs, integerPrompts)
		if err != nil {
			return err
		}
		if err := out.Write(columns...); err != nil {
			return err
		}
	}
	return out.Close()
}

// columns lays out all of s. Of two columns with one name it takes the first.
func (s *Set) columns(integerIDs, integerPrompts bool) (columns []table.Column, err error) {
	c, r, n := s.all, s.rated, s.Len()
	add := func(has bool, column table.Column) {
		if has && !slices.ContainsFunc(columns, func(other table.Column) bool { return other.Name == column.Name }) {
			columns = append(columns, column)
		}
	}
	add(true, table.IDs(colID, seq.Map(seq.Of(n, s.ID), ID.String), integerIDs))
	add(c.hasPrompts, table.IDs(colPromptID, seq.Map(seq.Of(n, s.PromptID), ID.String), integerPrompts))
	add(c.prompts != nil, table.Texts(colPrompt, seq.Of(n, s.Prompt)))
	add(c.responses != nil, table.Texts(colResponse, seq.Of(n, s.Response)))
	add(c.languages != nil, table.Texts(colLanguage, seq.Of(n, s.Language)))
	embeddings := make([]float32, n*c.dim)
	for i := 0; c.vectors != nil && i < n && err == nil; i++ {
		err = s.Embedding(embeddings[i*c.dim:], i)
	}
	add(c.vectors != nil, table.Vectors(colEmbedding, embeddings, c.dim))
	add(c.junk != nil, table.Texts(JunkColumn, seq.Of(n, func(i int) string { return c.junk[s.row(i)] })))
	add(r.scores != nil, s.ratingLists(colScores, ratingFields[0].Type, r.appendScore))
	add(r.annotators != nil, s.ratingLists(colAnnotators, ratingFields[1].Type, r.appendAnnotator))
	add(r.groups != nil, s.ratingLists(colGroups, ratingFields[2].Type, r.appendGroup))
	for k, name := range s.attributeNames {
		own := s.attributes[k]
		add(true, s.Attribute(name).ratingLists(name, arrow.StructOf(ratingFields...), func(dst []byte, j int) []byte {
			return own.appendGroup(own.appendAnnotator(own.appendScore(table.AppendCount(dst, len(ratingFields)), j), j), j)
		}))
	}
	for _, name := range slices.Sorted(maps.Keys(c.labels)) {
		add(true, table.Texts(name, seq.Of(n, func(i int) string { return s.Label(name, i) })))
	}
	return columns, err
}

var ratingFields = []arrow.Field{
	{Name: colScore, Type: arrow.PrimitiveTypes.Float64, Nullable: true},
	{Name: colAnnotator, Type: arrow.BinaryTypes.String, Nullable: true},
	{Name: colGroup, Type: arrow.BinaryTypes.String, Nullable: true},
}

// ratingLists returns a column with a list for each item, and in it an element for each rating.
func (s *Set) ratingLists(name string, element arrow.DataType, appendCell func(dst []byte, rating int) []byte) table.Column {
	return sink.Typed(name, arrow.ListOf(element), seq.Of(s.Len(), func(i int) string {
		list := table.AppendCount(nil, len(s.Scores(i)))
		for _, j := range s.rated.of(s.row(i)) {
			list = appendCell(list, j)
		}
		return string(list)
	}))
}

func (r *ratings) appendScore(dst []byte, j int) []byte { return appendFloat(dst, r.scores[j]) }

func (r *ratings) appendAnnotator(dst []byte, j int) []byte {
	return appendName(dst, r.annotatorNames, r.annotators, j)
}

func (r *ratings) appendGroup(dst []byte, j int) []byte {
	return appendName(dst, r.groupNames, r.groups, j)
}

func appendFloat(dst []byte, x float64) []byte {
	return binary.LittleEndian.AppendUint64(table.AppendCount(dst, 8), math.Float64bits(x))
}

func appendName(dst []byte, names []string, refs []int32, j int) []byte {
	if refs == nil || refs[j] < 0 {
		return append(dst, table.NullCell)
	}
	return table.AppendCell(dst, names[refs[j]])
}

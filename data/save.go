package data

import (
	"cmp"
	"errors"
	"io"
	"maps"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"pluralrm/internal/seq"
	"pluralrm/internal/sink"
	"pluralrm/internal/table"
)

// A savedColumn appends item i's cell to a builder of its type.
type savedColumn struct {
	arrow.Field
	add func(to array.Builder, i int) error
}

// WriteArrow writes the items and their ratings as an Arrow IPC file in the
// standard layout, with ids as text. Votes are not written.
func (s *Set) WriteArrow(w io.Writer) error {
	return s.save(w, nil, slices.Concat([]savedColumn{
		savedText(colID, func(i int) string { return s.ID(i).String() }), savedText(colPromptID, func(i int) string { return s.PromptID(i).String() }),
		savedText(colPrompt, s.Prompt), savedText(colResponse, s.Response), s.savedEmbedding(),
	}, s.savedRatings()))
}

// WriteWhole is WriteArrow with just the columns that the Set has, and all of
// them: integer ids, languages, labels, metadata, and for each attribute a list
// of records of score, annotator and group.
func (s *Set) WriteWhole(w io.Writer) error {
	c := s.all
	columns := []savedColumn{s.savedIDs(colID, s.ID)}
	include := func(has bool, column savedColumn) {
		if has && !slices.ContainsFunc(columns, func(other savedColumn) bool { return other.Name == column.Name }) {
			columns = append(columns, column)
		}
	}
	include(c.hasPrompts, s.savedIDs(colPromptID, s.PromptID))
	include(c.prompts != nil, savedText(colPrompt, s.Prompt))
	include(c.responses != nil, savedText(colResponse, s.Response))
	include(c.languages != nil, savedText(colLanguage, s.Language))
	include(c.vectors != nil, s.savedEmbedding())
	include(c.junk != nil, savedText(JunkColumn, func(i int) string { return c.junk[s.row(i)] }))
	for k, column := range s.savedRatings() {
		include([]bool{s.rated.scores != nil, s.rated.annotators != nil, s.rated.groups != nil}[k], column)
	}
	for _, name := range s.Attributes() {
		include(true, s.Attribute(name).savedRecords(name))
	}
	for _, name := range slices.Sorted(maps.Keys(c.labels)) {
		include(true, savedText(name, func(i int) string { return s.Label(name, i) }))
	}
	metadata := maps.Clone(c.metadata) // less what describes other columns than these
	maps.DeleteFunc(metadata, func(key, _ string) bool { return key == "pandas" || key == "huggingface" || key == "ARROW:schema" })
	return s.save(w, metadata, columns)
}

func (s *Set) save(w io.Writer, metadata map[string]string, columns []savedColumn) error {
	fields := seq.Map(columns, func(column savedColumn) arrow.Field { return column.Field })
	builder := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema(fields, nil))
	defer builder.Release()
	var err error
	file := sink.NewWriter(w, sink.Options{Format: sink.Arrow, Metadata: metadata})
	const batchRows = 1024
	for i := 0; i < s.Len() && err == nil; i++ {
		for k, column := range columns {
			err = errors.Join(err, column.add(builder.Field(k), i))
		}
		if (i+1)%batchRows == 0 || i+1 == s.Len() {
			record := builder.NewRecord()
			err = errors.Join(err, file.Write(seq.Of(len(columns), func(k int) table.Column {
				kept, _ := sink.Keep(columns[k].Name, record.Column(k)) // of a plain type
				return kept
			})...))
			record.Release()
		}
	}
	return cmp.Or(err, file.Close())
}

func savedText(name string, text func(i int) string) savedColumn {
	return savedColumn{arrow.Field{Name: name, Type: arrow.BinaryTypes.String}, func(to array.Builder, i int) error {
		to.(*array.StringBuilder).Append(text(i))
		return nil
	}}
}

func (s *Set) savedIDs(name string, id func(i int) ID) savedColumn {
	for i := range s.Len() {
		if _, integer := id(i).Int(); !integer {
			return savedText(name, func(i int) string { return id(i).String() })
		}
	}
	return savedColumn{arrow.Field{Name: name, Type: arrow.PrimitiveTypes.Int64}, func(to array.Builder, i int) error {
		n, _ := id(i).Int()
		to.(*array.Int64Builder).Append(n)
		return nil
	}}
}

func savedList(name string, element arrow.DataType, add func(values array.Builder, i int) error) savedColumn {
	return savedColumn{arrow.Field{Name: name, Type: arrow.ListOf(element)}, func(to array.Builder, i int) error {
		to.(*array.ListBuilder).Append(true)
		return add(to.(*array.ListBuilder).ValueBuilder(), i)
	}}
}

func (s *Set) savedEmbedding() savedColumn {
	embedding := make([]float32, s.Dim())
	return savedList(colEmbedding, arrow.PrimitiveTypes.Float32, func(values array.Builder, i int) (err error) {
		if len(embedding) > 0 {
			err = s.Embedding(embedding, i)
		}
		values.(*array.Float32Builder).AppendValues(embedding, nil)
		return err
	})
}

// ratingParts are the score, the annotator and the group. Each adds all of an item's.
func (s *Set) ratingParts() []savedColumn {
	named := func(name string, names []string, of func(i int) []int32) savedColumn {
		return savedColumn{arrow.Field{Name: name, Type: arrow.BinaryTypes.String, Nullable: true}, func(to array.Builder, i int) error {
			for j := range s.Scores(i) {
				if refs := of(i); refs == nil || refs[j] < 0 {
					to.AppendNull()
				} else {
					to.(*array.StringBuilder).Append(names[refs[j]])
				}
			}
			return nil
		}}
	}
	return []savedColumn{{arrow.Field{Name: colScore, Type: arrow.PrimitiveTypes.Float64}, func(to array.Builder, i int) error {
		to.(*array.Float64Builder).AppendValues(s.Scores(i), nil)
		return nil
	}}, named(colAnnotator, s.Annotators(), s.AnnotatorsOf), named(colGroup, s.Groups(), s.GroupsOf)}
}

func (s *Set) savedRatings() []savedColumn {
	return seq.Map(s.ratingParts(), func(part savedColumn) savedColumn { return savedList(part.Name+"s", part.Type, part.add) })
}

func (s *Set) savedRecords(name string) savedColumn {
	parts := s.ratingParts()
	return savedList(name, arrow.StructOf(parts[0].Field, parts[1].Field, parts[2].Field), func(values array.Builder, i int) (err error) {
		records := values.(*array.StructBuilder)
		records.AppendValues(slices.Repeat([]bool{true}, len(s.Scores(i))))
		for k, part := range parts {
			err = errors.Join(err, part.add(records.FieldBuilder(k), i))
		}
		return err
	})
}

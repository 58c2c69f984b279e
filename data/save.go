package data

import (
	"errors"
	"io"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"

	"pluralrm/data/internal/sink"
)

// WriteArrow writes the items and their ratings as an Arrow IPC file in the
// standard layout, with ids as text. Votes are not written.
func (s *Set) WriteArrow(w io.Writer) error {
	text := arrow.BinaryTypes.String
	builder := array.NewRecordBuilder(memory.DefaultAllocator, arrow.NewSchema([]arrow.Field{
		{Name: "id", Type: text}, {Name: "prompt_id", Type: text}, {Name: "prompt", Type: text}, {Name: "response", Type: text},
		{Name: "embedding", Type: arrow.ListOf(arrow.PrimitiveTypes.Float32)},
		{Name: "scores", Type: arrow.ListOf(arrow.PrimitiveTypes.Float64)},
		{Name: "annotators", Type: arrow.ListOf(text)}, {Name: "groups", Type: arrow.ListOf(text)},
	}, nil))
	defer builder.Release()
	positioned, writeError := sink.Positioned(w)
	file, err := ipc.NewFileWriter(positioned, ipc.WithSchema(builder.Schema()))
	if err != nil {
		return err
	}
	list := func(field int) array.Builder {
		lists := builder.Field(field).(*array.ListBuilder)
		lists.Append(true)
		return lists.ValueBuilder()
	}
	labels := func(field, ratings int, indices []int32, names []string) {
		values := list(field).(*array.StringBuilder)
		for j := range ratings {
			if indices == nil || indices[j] < 0 {
				values.AppendNull()
			} else {
				values.Append(names[indices[j]])
			}
		}
	}
	const batchRows = 1024
	embedding := make([]float32, s.Dim())
	for i := 0; i < s.Len() && err == nil; i++ {
		for field, value := range []string{s.ID(i).String(), s.PromptID(i).String(), s.Prompt(i), s.Response(i)} {
			builder.Field(field).(*array.StringBuilder).Append(value)
		}
		if len(embedding) > 0 {
			err = s.Embedding(embedding, i)
		}
		list(4).(*array.Float32Builder).AppendValues(embedding, nil)
		list(5).(*array.Float64Builder).AppendValues(s.Scores(i), nil)
		labels(6, len(s.Scores(i)), s.AnnotatorsOf(i), s.Annotators())
		labels(7, len(s.Scores(i)), s.GroupsOf(i), s.Groups())
		if (i+1)%batchRows == 0 || i+1 == s.Len() {
			record := builder.NewRecord()
			err = errors.Join(err, file.Write(record))
			record.Release()
		}
	}
	return errors.Join(err, file.Close(), writeError())
}

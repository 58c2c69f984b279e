package sink

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/ipc"
	"github.com/apache/arrow/go/v17/arrow/memory"
	"github.com/apache/arrow/go/v17/parquet/pqarrow"

	"pluralrm/internal/fault"
	"pluralrm/internal/seq"
	"pluralrm/internal/table"
)

var metadata = map[string]string{"b": "2", "a": "1"}

var formats = map[string]Format{"jsonl": JSONLines, "csv": CSV, "table": Terminal, "arrow": Arrow, "stream": ArrowStream, "parquet": Parquet}

func open(w io.Writer, format string) *Writer {
	return NewWriter(w, Options{Format: formats[format], Metadata: metadata, Width: 50})
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func writeAll(s *Writer, batches ...[]table.Column) error {
	for _, cols := range batches {
		if err := s.Write(cols...); err != nil {
			return err
		}
	}
	return s.Close()
}

func render(format string, batches ...[]table.Column) (string, error) {
	var buf bytes.Buffer
	err := writeAll(open(&buf, format), batches...)
	return buf.String(), err
}

func columns(cols ...table.Column) []table.Column { return cols }

// readBack returns the first record of Arrow stream or Parquet output.
func readBack(format, file string) arrow.Record {
	if format == "parquet" {
		all := must(pqarrow.ReadTable(context.Background(), strings.NewReader(file), nil, pqarrow.ArrowReadProperties{}, memory.DefaultAllocator))
		r := array.NewTableReader(all, 0)
		r.Next()
		return r.Record()
	}
	return must(must(ipc.NewReader(strings.NewReader(file))).Read())
}

// keep makes a column of the library's array.
func keep(name string, values arrow.Array) table.Column {
	return Typed(name, values.DataType(), seq.Of(values.Len(), func(row int) string { return string(appendCell(nil, values, row)) }))
}

func appendCell(dst []byte, values arrow.Array, row int) []byte {
	if values.DataType().ID() == arrow.NULL || values.IsNull(row) {
		return append(dst, table.NullCell)
	}
	switch a := values.(type) {
	case *array.Boolean:
		return table.AppendCell(dst, new(table.Bools("", []bool{a.Value(row)})).AppendBytes(nil, 0))
	case interface{ Value(int) string }:
		return table.AppendCell(dst, a.Value(row))
	case interface{ Value(int) []byte }:
		return table.AppendCell(dst, a.Value(row))
	case *array.Struct:
		dst = table.AppendCount(dst, a.NumField())
		for f := range a.NumField() {
			dst = appendCell(dst, a.Field(f), row)
		}
		return dst
	case array.ListLike:
		begin, end := a.ValueOffsets(row)
		dst = table.AppendCount(dst, int(end-begin))
		for i := begin; i < end; i++ {
			dst = appendCell(dst, a.ListValues(), int(i))
		}
		return dst
	}
	size := byteWidth(values.DataType())
	return table.AppendCell(dst, values.Data().Buffers()[1].Bytes()[(values.Data().Offset()+row)*size:][:size])
}

func jsonOf(c table.Column) string {
	values := make([]string, c.Len())
	for row := range values {
		values[row] = string(c.AppendJSON(nil, row))
	}
	return strings.Join(values, ",")
}

func TestBatchingDoesNotChangeTheBytes(t *testing.T) {
	const rows = blockRows + 100
	batches := func(size func() int) (all [][]table.Column) {
		for from := 0; from < rows; {
			var ids []int
			var means []float64
			var notes []string
			for to := min(from+size(), rows); from < to; from++ {
				ids, means = append(ids, from), append(means, math.Sqrt(float64(from%9-1)))
				notes = append(notes, []string{"", `"a"`, "1"}[from%3])
			}
			all = append(all, columns(table.Ints("id", ids), table.Floats("mean", means), table.JSONs("note", notes)))
		}
		return all
	}
	rng := rand.New(rand.NewPCG(1, 2))
	whole, pieces := batches(func() int { return rows }), batches(func() int { return rng.IntN(40) })
	for format := range formats {
		if must(render(format, whole...)) != must(render(format, pieces...)) {
			t.Errorf("%s depends on batching", format)
		}
	}
}

func TestKeptTypesSurvive(t *testing.T) {
	text, f32 := arrow.BinaryTypes.String, arrow.PrimitiveTypes.Float32
	for _, c := range []struct {
		typ     arrow.DataType
		values  string
		parquet arrow.DataType // where the type changes
	}{
		{typ: arrow.PrimitiveTypes.Int8, values: `-128,null,7`},
		{typ: arrow.PrimitiveTypes.Uint32, values: `4294967295,null`},
		{typ: f32, values: `0.1,null,2.0`},
		{typ: arrow.FixedWidthTypes.Float16, values: `0.5,null`},
		{typ: arrow.FixedWidthTypes.Boolean, values: `true,null,false`},
		{typ: arrow.Null, values: `null,null`},
		{typ: arrow.BinaryTypes.LargeString, values: `"é\n","",null`},
		{typ: arrow.BinaryTypes.Binary, values: `"AAH/",null`},
		{typ: &arrow.FixedSizeBinaryType{ByteWidth: 3}, values: `"AAH/",null`},
		{typ: &arrow.Decimal128Type{Precision: 9, Scale: 2}, values: `-12.50,null`},
		{typ: arrow.FixedWidthTypes.Date32, values: `"2024-02-29",null`},
		{typ: arrow.FixedWidthTypes.Timestamp_us, values: `"2024-02-29T01:02:03.5Z",null`},
		{typ: arrow.ListOf(text), values: `["a",null],[],null`},
		{typ: arrow.MapOf(text, f32), values: `[{"key":"a","value":1.5}],null`},
		{typ: arrow.StructOf(arrow.Field{Name: "a", Type: arrow.ListOf(f32), Nullable: true}), values: `{"a":[1.0]},null,{"a":null}`},
		{typ: arrow.LargeListOf(f32), values: `[1.0],null`, parquet: arrow.ListOf(f32)},
		{typ: arrow.FixedSizeListOf(2, f32), values: `[1.0,2.0],null,[3.0,4.0]`, parquet: arrow.ListOf(f32)},
	} {
		t.Run(c.typ.String(), func(t *testing.T) {
			// The values come twice, so that their array can have an offset.
			twice, _, err := array.FromJSON(memory.DefaultAllocator, c.typ, strings.NewReader("["+c.values+","+c.values+"]"))
			if err != nil {
				t.Fatal(err)
			}
			kept := keep("x", array.NewSlice(twice, int64(twice.Len()/2), int64(twice.Len())))
			if got := jsonOf(kept); got != c.values {
				t.Errorf("as JSON: %s, want %s", got, c.values)
			}
			for format, want := range map[string]arrow.DataType{"stream": c.typ, "parquet": c.parquet} {
				if want == nil {
					want = c.typ
				}
				back := keep("x", readBack(format, must(render(format, columns(kept)))).Column(0))
				if got := jsonOf(back); got != c.values || !arrow.TypeEqual(arrowTypeOf(&back), want) {
					t.Errorf("%s: %s of type %s, want %s of type %s", format, got, arrowTypeOf(&back), c.values, want)
				}
			}
		})
	}
}

func TestColumnsSettleOnOneType(t *testing.T) {
	loose := func(values ...string) table.Column { return table.JSONs("x", values) }
	for _, c := range []struct {
		first, second table.Column
		want          string
	}{
		{loose("1"), loose("", "2"), `int64 1,null,2`},
		{loose("1"), loose("2.5", "null"), `float64 1.0,2.5,null`},
		{loose("true"), loose("null"), `bool true,null`},
		{loose(`"NaN"`), loose(`[1,null]`), `utf8 "NaN","[1,null]"`},
		{loose("0.5"), loose("9007199254740993"), `utf8 "0.5","9007199254740993"`},
		{table.Ints("x", []int{7}), table.Texts("x", []string{"007"}), `utf8 "7","007"`},
		{table.OptionalTexts("x", []string{""}), table.Ints("x", []int{7}), `int64 null,7`},
	} {
		values := readBack("stream", must(render("stream", columns(c.first), columns(c.second)))).Column(0)
		if got := fmt.Sprint(values.DataType(), " ", jsonOf((keep("x", values)))); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
	_, err := render("parquet", columns(table.Ints("x", make([]int, blockRows))), columns(table.Texts("x", []string{"seven"})))
	if !fault.IsBad(err) || !strings.Contains(err.Error(), `"seven"`) {
		t.Errorf("text after a block of integers: %v", err)
	}
}

func TestCSVGuardsFormulas(t *testing.T) {
	texts := []string{"=1+1", " @x", "\t-a", "-5", "a;=b", `say "hi"`, "", "null"}
	got := must(render("csv", columns(table.Texts("+t", texts), table.Floats("n", []float64{-1, 0, 0, 0, 0, 0, 0, math.NaN()}))))
	want := "'+t,n\n'=1+1,-1.0\n' @x,0.0\n\"'\t-a\",0.0\n-5,0.0\n\"a;=b\",0.0\n\"say \"\"hi\"\"\",0.0\n\"\",0.0\nnull,\n"
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestTerminalFitsItsWidth(t *testing.T) {
	cols := columns(
		table.Texts("id", []string{"日本", "a\x1b[2J"}),
		table.Floats("mean", []float64{-1.23456, math.NaN()}),
		table.Texts("text", []string{strings.Repeat("long ", 99), "x\ny"}),
	)
	for g := range 200 {
		cols = append(cols, table.Floats(fmt.Sprint("mean__", g), []float64{1, 2}))
	}
	var buf bytes.Buffer
	if err := writeAll(open(&buf, "table"), append(cols, table.Bools("flag", []bool{true, false}))); err != nil {
		t.Fatal(err)
	}
	want := `id          mean  text                        flag
日本      -1.235  long long long long long …  yes
a\x1b[2J       -  x\ny                        no

No room for: mean__*
-o FILE or --format jsonl gives every column.
`
	if buf.String() != want {
		t.Errorf("got\n%s\nwant\n%s", &buf, want)
	}
}

func TestWriteErrorsComeBack(t *testing.T) {
	for format := range formats {
		r, w := io.Pipe()
		_ = r.Close()
		if err := writeAll(open(w, format), columns(table.Ints("id", []int{1}))); !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("%s: %v", format, err)
		}
	}
}

func TestVectorsReadBack(t *testing.T) {
	vectors := table.Vectors("v", []float32{1, 2, 3, 4, 5, 6}, 2)
	for want, c := range map[string]table.Column{
		"[1.0,2.0],[3.0,4.0],[5.0,6.0]": vectors,
		"[1.0,2.0],null,[5.0,6.0]":      vectors.WithNulls([]bool{false, true, false}),
	} {
		for _, format := range []string{"stream", "parquet"} {
			if got := jsonOf((keep("v", readBack(format, must(render(format, columns(c)))).Column(0)))); got != want {
				t.Errorf("%s: got %s, want %s", format, got, want)
			}
		}
	}
}

func TestAMapWithANullKeyIsRefused(t *testing.T) {
	entry := append(table.AppendCount(table.AppendCount(nil, 1), 2), table.NullCell, table.NullCell)
	damaged := Typed("m", arrow.MapOf(arrow.BinaryTypes.String, arrow.BinaryTypes.String), []string{string(entry)})
	if _, err := render("arrow", columns(damaged)); !fault.IsBad(err) {
		t.Errorf("got %v", err)
	}
}

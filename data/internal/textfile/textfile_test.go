package textfile

import (
	"encoding/csv"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pluralrm/data/internal/tabular"
)

func readAll(text string) (rows [][]string, err error) {
	hints := tabular.Hints{Known: func(name string) bool { return name == "id" || name == "text" }, Note: func(string) {}, HeaderLine: func(bool) int { return 0 }, Interrupted: func() error { return nil }}
	hints.IsText, hints.Filters = hints.Known, hints.Known
	r, err := Open(strings.NewReader(text), hints)
	if err != nil {
		return nil, err
	}
	use := slices.Repeat([]tabular.Use{tabular.Cells}, len(r.Header().Columns))
	for {
		chunk, err := r.Next(2, use)
		if errors.Is(err, io.EOF) {
			return rows, nil
		} else if err != nil {
			return nil, err
		}
		for i := range chunk.Rows {
			var cells []string
			for _, c := range chunk.Columns {
				cells = append(cells, c.Value(i).String())
			}
			if rows = append(rows, cells); chunk.Errs[i] != nil {
				return nil, chunk.Errs[i]
			}
		}
	}
}

// FuzzRoundTrip reads back what the standard library writes.
func FuzzRoundTrip(f *testing.F) {
	for _, text := range []string{"plain", "a,b;c\td|e", `"quoted" and not`, "two\r\nlines\n", ` {"a": [1]} `, `\`, `a\", b`, "é😀"} {
		f.Add(text, uint8(len(text)))
	}
	f.Fuzz(func(t *testing.T, text string, pick uint8) {
		if !utf8.ValidString(text) || strings.ContainsAny(text, "\x00\x1a") {
			t.Skip()
		}
		want := [][]string{{"1", text}, {"2", "x"}, {"3", text}}
		var delimited, lines, array strings.Builder
		w := csv.NewWriter(&delimited)
		w.Comma = rune(",;\t|"[pick%4])
		var objects []map[string]string
		err := w.WriteAll(append([][]string{{"id", "text"}}, want...))
		for _, r := range want {
			objects = append(objects, map[string]string{"id": r[0], "text": r[1]})
			err = errors.Join(err, json.NewEncoder(&lines).Encode(objects[len(objects)-1]))
		}
		indented := json.NewEncoder(&array)
		indented.SetIndent("", "  ")
		if err = errors.Join(err, indented.Encode(objects)); err != nil {
			t.Fatal(err)
		}
		for _, file := range []string{delimited.String(), lines.String(), array.String()} {
			if got, err := readAll(file); err != nil || !slices.EqualFunc(got, want, slices.Equal) {
				t.Fatalf("%q gave %q, %v", file, got, err)
			}
		}
	})
}

func TestLimits(t *testing.T) {
	long := strings.Repeat("x", tabular.MaxLine)
	for name, text := range map[string]string{
		"line":       "id,text\n1," + long + "\n",
		"open quote": "id,text\n1,\"" + strings.Repeat(long[:1<<20]+"\n", 18),
		"object":     "[{\n\"text\": \"" + long + "\"}]",
		"columns":    "id" + strings.Repeat(",x", tabular.MaxColumns) + "\n",
	} {
		if _, err := readAll(text); err == nil || !strings.Contains(err.Error(), "beyond the limit") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

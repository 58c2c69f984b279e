package data

import (
	"encoding/csv"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"

	"pluralrm/internal/fault"
	"pluralrm/internal/seq"
)

var tables = flag.Int("tables", 15, "how many random tables to write in each format and layout")

// awkward returns text made of our column names, quotes, separators and line breaks.
func awkward(random *rand.Rand) string {
	parts := []string{"id", "prompt", "response", "score", "scores", "annotator", "winner", "total", `"`, `""`, `\"`, ",", ", ", ";", "\t", "|", ":", " ", " ", "\n", "\r\n", "3", "x"}
	text := ""
	for strings.TrimSpace(text) == "" || random.IntN(4) > 0 {
		text += parts[random.IntN(len(parts))]
	}
	return text
}

// layouts lay items out as a header and rows, with the options that read them.
var layouts = map[string]func(items []Item) ([][]string, Options){
	"text alone": func(items []Item) ([][]string, Options) {
		rows := [][]string{{"prompt", "response"}}
		for i, item := range items {
			rows, items[i].Ratings = append(rows, []string{item.Prompt, item.Response}), nil
		}
		return rows, Options{}
	},
	"one column": func(items []Item) ([][]string, Options) {
		rows := [][]string{{"response"}}
		for i, item := range items {
			rows, items[i].Ratings, items[i].Prompt = append(rows, []string{item.Response}), nil, ""
		}
		return rows, Options{}
	},
	"lists": func(items []Item) ([][]string, Options) {
		rows := [][]string{{"response", "scores", "annotators", "prompt"}}
		for _, item := range items {
			rows = append(rows, []string{item.Response, fmt.Sprintf("[%g, %g]", item.Ratings[0].Score, item.Ratings[1].Score), `["r1", "r2"]`, item.Prompt})
		}
		return rows, Options{}
	},
	"long": func(items []Item) ([][]string, Options) {
		rows := [][]string{{"key", "question", "answer", "who", "stars"}}
		for i, item := range items {
			for _, r := range item.Ratings {
				rows = append(rows, []string{fmt.Sprint(i), item.Prompt, item.Response, r.Annotator, fmt.Sprint(r.Score)})
			}
		}
		return rows, Options{Columns: mapping{"id": "key", "prompt": "question", "response": "answer", "annotator": "who", "score": "stars"}}
	},
	"wide": func(items []Item) ([][]string, Options) {
		rows := [][]string{{"prompt", "response", "r1", "r2"}}
		for _, item := range items {
			rows = append(rows, []string{item.Prompt, item.Response, fmt.Sprint(item.Ratings[0].Score), fmt.Sprint(item.Ratings[1].Score)})
		}
		return rows, Options{ScoreColumns: []string{"r?"}}
	},
}

// written returns a table in each text format, and as a sheet.
func written(rows [][]string, withSheet bool) files {
	all := files{}
	for _, separator := range ",\t;|" {
		var minimal strings.Builder
		w := csv.NewWriter(&minimal)
		w.Comma = separator
		must(0, w.WriteAll(rows))
		all[fmt.Sprintf("%q", separator)], all[fmt.Sprintf("%q, titled", separator)] = minimal.String(), "Ratings of the second wave\n\n"+minimal.String()
		for _, row := range rows {
			all[fmt.Sprintf("%q, quoted", separator)] += strings.Join(seq.Map(row, func(c string) string { return `"` + strings.ReplaceAll(c, `"`, `""`) + `"` }), string(separator)) + "\r\n"
		}
	}
	objects := seq.Map(rows[1:], func(row []string) mapping {
		object := mapping{}
		for c, name := range rows[0] {
			object[name] = row[c]
		}
		all["JSON Lines"] += string(must(json.Marshal(object))) + "\n"
		return object
	})
	if all["JSON"] = string(must(json.MarshalIndent(objects, "", " "))); withSheet {
		all["xlsx"] = workbook(seq.Map(rows, func(row []string) []any { return seq.Map(row, func(c string) any { return c }) }), func(*excelize.File, string) error { return nil })
	}
	return all
}

func TestRandomTablesReadBackEqualOrAreRefused(t *testing.T) {
	read, refused := 0, 0
	for seed := range uint64(*tables) {
		random := rand.New(rand.NewPCG(seed, 1))
		items := seq.Of(1+random.IntN(8), func(int) Item {
			return Item{Prompt: awkward(random), Response: awkward(random), Ratings: []Rating{{Score: float64(1 + random.IntN(5)), Annotator: "r1"}, {Score: float64(1 + random.IntN(5)), Annotator: "r2"}}}
		})
		for layout, lay := range layouts {
			want := slices.Clone(items)
			rows, opts := lay(want)
			for format, text := range written(rows, seed%20 == 0) {
				opts.NoEmbeddings, opts.Stdin = true, Buffer("table", []byte(text))
				got, err := Load(t.Context(), []string{"-"}, opts)
				if read++; fault.IsBad(err) {
					refused++
					continue
				}
				same := err == nil && ratingsText(got) == ratingsText(must(New(want)))
				for i := 0; same && i < len(want); i++ {
					same = got.Prompt(i) == want[i].Prompt && got.Response(i) == want[i].Response
				}
				if !same {
					t.Errorf("seed %d, %s as %s is misread (%v): %.400q", seed, layout, format, err, text)
				}
			}
		}
	}
	if t.Logf("%d of %d tables were refused", refused, read); 25*refused > read {
		t.Error("that is too many")
	}
}

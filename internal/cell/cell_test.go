package cell

import (
	"encoding/json"
	"math"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"
)

var literals = map[string]string{
	`[1, 2.5, null, NaN]`:                  `[1,2.5,null,null]`,
	`(1, None, True)`:                      `[1,null,true]`,
	`(96,)`:                                `[96]`,
	"[ 1.  nan\n -3e-01]":                  `[1,null,-0.3]`,
	`[[1 2] [3 4]]`:                        `[[1,2],[3,4]]`,
	`array([1, 2], dtype=int8)`:            `[1,2]`,
	`tensor([0.5], device='cuda:0')`:       `[0.5]`,
	`[np.float64(3.0), np.str_('a, b')]`:   `[3,"a, b"]`,
	`c(1, NA)`:                             `[1,"NA"]`,
	`{1,NULL,3}`:                           `[1,null,3]`,
	`[1,,2]`:                               `[1,null,2]`,
	`[3,5; 4]`:                             `["3,5",4]`,
	`['None' 'United States']`:             `["None","United States"]`,
	`[Côte d'Ivoire, United States, 007]`:  `["Côte d'Ivoire","United States","007"]`,
	`{'a': 1, "b": [2, {}]}`:               `{"a":1,"b":[2,[]]}`,
	`"\ud83d\ude00 \xe9\n\/"`:              `"😀 é\u000a/"`,
	`[12345678901234567890123, -0.0, 1e3]`: `["12345678901234567890123",-0,1000]`,
}

func TestParse(t *testing.T) {
	for text, want := range literals {
		if v := Parse(text); v.Kind == Invalid || string(v.AppendJSON(nil)) != want {
			t.Errorf("Parse(%s) = %s, want %s", text, v, want)
		}
	}
	for text, want := range map[string]string{
		`[1, 2`: "missing", `["a]`: "quote", `[1] 2`: "follows", `[0.1 0.2 ... 0.9]`: "values are lost",
		strings.Repeat("[", 100): "too deeply", `{"a": 1, "b"}`: "no value",
	} {
		if v := Parse(text); v.Kind != Invalid || !strings.Contains(v.S, want) {
			t.Errorf("Parse(%s) = %s, want an error with %q", text, v, want)
		}
	}
}

func TestNumber(t *testing.T) {
	comma, point, refused := Style{DecimalComma: true}, Style{DecimalPoint: true}, math.NaN()
	for _, c := range []struct {
		text  string
		style Style
		want  float64
	}{
		{"3,5", Style{}, 3.5}, {"0,125", Style{}, 0.125}, {" −2,5 ", point, -2.5}, {"50 %", Style{}, 0.5},
		{"1,234.5", comma, 1234.5}, {"1.234,5", point, 1234.5}, {"1\u00a0234,5", Style{}, 1234.5}, {"1'234.5", Style{}, 1234.5},
		{"1,234,567", Style{}, 1234567}, {"1,5E+01", comma, 15}, {"３．５", Style{}, 3.5}, {"'4", Style{}, 4},
		{"1,234", comma, 1.234}, {"1,234", point, 1234}, {"1,234", Style{}, refused},
		{"1.234", Style{}, 1.234}, {"1.234", comma, refused},
		{"3,4,5", Style{}, refused}, {"0x1p3", Style{}, refused}, {"1_000", Style{}, refused}, {"--1", Style{}, refused}, {"", Style{}, refused},
	} {
		got, err := c.style.Number(c.text)
		if math.IsNaN(c.want) != (err != nil) || err == nil && got != c.want {
			t.Errorf("%+v.Number(%q) = %v, %v; want %v", c.style, c.text, got, err, c.want)
		}
	}
}

// FuzzParse holds the parser to encoding/json on the lists that both read.
func FuzzParse(f *testing.F) {
	for text := range literals {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		v := Parse(text)
		if out := v.AppendJSON(nil); !json.Valid(out) {
			t.Fatalf("Parse(%q) prints as %s", text, out)
		}
		var words, gotWords []*string
		if utf8.ValidString(text) && json.Unmarshal([]byte(text), &words) == nil {
			if err := json.Unmarshal(v.AppendJSON(nil), &gotWords); err != nil || !reflect.DeepEqual(words, gotWords) {
				t.Fatalf("Parse(%q) = %s", text, v)
			}
		}
		got, _, err := TextVector(nil, text)
		var numbers []float64
		if json.Unmarshal([]byte(text), &numbers) != nil || strings.Contains(text, "null") {
			return
		}
		if err != nil || len(got) != len(numbers) {
			t.Fatalf("TextVector(%q) = %v, %v", text, got, err)
		}
		for i, x := range numbers {
			if got[i] != float32(x) {
				t.Fatalf("TextVector(%q) = %v", text, got)
			}
		}
	})
}

// FuzzNumber checks that a number survives either decimal mark.
func FuzzNumber(f *testing.F) {
	f.Add(1234.5, "1.234,5 %")
	f.Add(-1.234, "-,")
	f.Fuzz(func(t *testing.T, x float64, text string) {
		var style Style
		style.Observe(text)
		_, _ = style.Number(text) // any text may be refused, but none may panic
		written := strconv.FormatFloat(x, 'f', -1, 64)
		for mark, style := range map[string]Style{".": {}, ",": {DecimalComma: true}} {
			if got, err := style.Number(strings.Replace(written, ".", mark, 1)); err != nil || got != x && !math.IsNaN(x) {
				t.Fatalf("%s with %q: got %v, %v", written, mark, got, err)
			}
		}
	})
}

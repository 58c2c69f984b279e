package table

import (
	"encoding/json"
	"math"
	"strings"
	"testing"
)

func TestRowsSurvivePackingAndAppending(t *testing.T) {
	cols := []Column{
		Floats("f", []float64{2, math.NaN(), 1e-7}),
		Ints("i", []int64{math.MinInt64, 5, 0}).WithNulls([]bool{false, true, false}),
		Bools("b", []bool{true, false, true}),
		OptionalTexts("t", []string{"", "a\"\x1b", "é"}),
		Vectors("v", []float32{0.1, 2, 3, 4, 5, 6}, 2).WithNulls([]bool{false, false, true}),
		Cells("j", JSON, []string{"[1]", "{}", `"x"`}),
	}
	want := []string{
		`{"f":2.0,"i":-9223372036854775808,"b":true,"t":null,"v":[0.1,2.0],"j":[1]}`,
		`{"f":null,"i":null,"b":false,"t":"a\"\u001b","v":[3.0,4.0],"j":{}}`,
		`{"f":1e-07,"i":0,"b":true,"t":"é","v":null,"j":"x"}`,
	}
	var unpacked, appended []Column
	for i := range cols {
		unpacked, appended = append(unpacked, cols[i].Empty()), append(appended, cols[i].Empty())
	}
	for row := range want {
		Unpack(unpacked, Pack(nil, cols, row))
		for i := range cols {
			appended[i].Append(&cols[i], row)
		}
	}
	for name, got := range map[string][]Column{"given": cols, "unpacked": unpacked, "appended": appended} {
		for row := range want {
			if line := string(NewObjects(got).Append(nil, got, row)); line != want[row] {
				t.Errorf("%s: got %s, want %s", name, line, want[row])
			}
		}
	}
}

func TestIDsStayAsGiven(t *testing.T) {
	for id, want := range map[string]Kind{"7": Int, "-7": Int, "007": Text, "+7": Text, "18446744073709551615": Text} {
		if got := IDs("id", []string{id}, true).Kind; got != want {
			t.Errorf("%q has kind %d, want %d", id, got, want)
		}
	}
}

func TestCutCountsCells(t *testing.T) {
	for _, c := range []struct {
		text  string
		width int
		want  string
	}{
		{"abcd", 4, "abcd"},
		{"abcde", 4, "abc…"},
		{"日本語です", 6, "日本…"},
		{"e\u0301e\u0301e\u0301", 2, "e\u0301…"},
		{"🇰🇷🇸🇬🇿🇦", 5, "🇰🇷🇸🇬…"},
	} {
		if got := Cut(c.text, c.width); got != c.want {
			t.Errorf("Cut(%q, %d) = %q, want %q", c.text, c.width, got, c.want)
		}
	}
}

func FuzzText(f *testing.F) {
	f.Add("a\x1b[2J\u009b\u202e\n\xff\\\"😀")
	f.Fuzz(func(t *testing.T, s string) {
		var back string
		if err := json.Unmarshal(AppendString(nil, s), &back); err != nil || back != string([]rune(s)) {
			t.Errorf("%q came back as %q, %v", s, back, err)
		}
		if shown := Printable(s); strings.ContainsAny(shown, "\x1b\n\r\a\b\u009b\u202e") {
			t.Errorf("%q is shown as %q", s, shown)
		}
	})
}

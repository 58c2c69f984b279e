package embed

import (
	"strings"
	"testing"
)

func TestText(t *testing.T) {
	for _, c := range []struct {
		recipe                 Recipe
		prompt, response, want string
	}{
		{Recipe{Template: DefaultTemplate}, "say {response}", "{prompt}", "say {response}\n\n{prompt}"},
		{Recipe{Template: DefaultTemplate}, "p", "", "p\n\n"},
		{Recipe{Template: DefaultTemplate}, " ", "\n", ""},
		{Recipe{Template: "query: {response}"}, "p", "", ""},
		{Recipe{Template: "Q {prompt} A {response}", MaxChars: 10}, "一二三四五", "yes", "Q 四五 A yes"},
		{Recipe{Template: "{prompt}{response}{prompt}", MaxChars: 6}, "abcd", "yes", "dyesd"},
		{Recipe{Template: DefaultTemplate, MaxChars: 5}, "abc", "yes", "\n\nyes"},
		{Recipe{Template: DefaultTemplate, MaxChars: 4}, "abc", "yes", ""},
		{Recipe{Template: "{prompt}{+}{response}"}, "a{+}b", "c", "a{+}b|c"},
		{Recipe{Template: "{prompt}{+}{response}"}, " ", "c", "|c"},
		{Recipe{Template: "{prompt}{+}{response}", MaxChars: 3}, "abcde", "yes", "cde|yes"},
		{Recipe{Template: "{prompt}{+}{response}", MaxChars: 2}, "a", "yes", ""},
		{Recipe{Template: "{prompt}{+}{response}", MaxChars: 1}, "a ", "", ""},
	} {
		if got, err := c.recipe.Texts(c.prompt, c.response); strings.Join(got, "|") != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

func TestMismatch(t *testing.T) {
	trained := Recipe{Model: "org/Mini-L6", Pooling: "mean", Template: DefaultTemplate, Normalized: "true", MaxChars: 9, Dimensions: 4}
	if got := FromMetadata(trained.Metadata(8)); got != trained {
		t.Errorf("metadata gave back %+v", got)
	}
	for given, want := range map[Recipe]string{
		{}:                                    "",
		{Model: "mini-l6", MaxChars: 5}:       "",
		{Model: "L6"}:                         `a has embeddings with model "L6", but b has "org/Mini-L6"`,
		{Model: "other/Mini-L6"}:              `a has embeddings with model "other/Mini-L6", but b has "org/Mini-L6"`,
		{Template: "{response}"}:              `a has embeddings with template "{response}", but b has "{prompt}\n\n{response}"`,
		{Pooling: "cls", Normalized: "false"}: `a has embeddings with pooling "cls" and normalized "false", but b has "mean" and "true"`,
	} {
		if got := Mismatch(Origin{"a", given}, Origin{"b", trained}); got != want {
			t.Errorf("%+v: got %s", given, got)
		}
	}
}

func TestModulesMatterOnlyBetweenLocalRecipes(t *testing.T) {
	card := func(pooling, maxTokens string) Origin {
		return Origin{pooling, FromCard(map[string]string{"pooling": pooling, "max_tokens": maxTokens})}
	}
	if got := Mismatch(card("mean+modules", "256"), card("mean", "")); got != "" {
		t.Errorf("beside a server's: %s", got)
	}
	for _, other := range []Origin{card("mean", "256"), card("mean@3", "256"), card("cls", "")} {
		if Mismatch(card("mean+modules", "256"), other) == "" {
			t.Errorf("%+v passed for mean+modules", other)
		}
	}
}

func TestShortenedVectorsAreKeptApart(t *testing.T) {
	if keyOf(Recipe{Model: "m"}, "text") == keyOf(Recipe{Model: "m", Dimensions: 4}, "text") {
		t.Error("a cache would give a vector of another length")
	}
}

func TestLocalOnly(t *testing.T) {
	for r, want := range map[Recipe]bool{
		{Pooling: "cls+modules"}: false, {Pooling: "mean@4"}: true, {Pooling: "response-mean"}: true, {Model: "a{&}b"}: true,
	} {
		if got := r.LocalOnly(); (got != "") != want {
			t.Errorf("%+v: got %q", r, got)
		}
	}
}

// Package embed turns text into embeddings through an OpenAI-compatible server,
// and records how it did, so that a head never reads embeddings of another kind.
package embed

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"pluralrm/internal/base/fault"
	"pluralrm/internal/base/seq"
)

// DefaultTemplate makes one text of a prompt and a response.
const DefaultTemplate = "{prompt}\n\n{response}"

// A Recipe says how embeddings were made. An empty field is unknown.
type Recipe struct {
	Model    string
	Pooling  string
	Template string
	// Normalized is "true" where every vector has length 1, or else "false".
	Normalized string
	// MaxChars, if positive, is the length beyond which a prompt loses its start.
	MaxChars int
}

// metadataPrefix begins a recipe's keys in a file. A model's card has them bare.
const metadataPrefix = "pluralrm.embedding."

// FromCard reads the recipe in a model's Card.Embedding.
func FromCard(notes map[string]string) Recipe { return parseRecipe(notes, "") }

// FromMetadata reads the recipe in a file's schema metadata.
func FromMetadata(metadata map[string]string) Recipe { return parseRecipe(metadata, metadataPrefix) }

func parseRecipe(notes map[string]string, prefix string) Recipe {
	maxChars, _ := strconv.Atoi(notes[prefix+"max_chars"])
	return Recipe{
		Model: notes[prefix+"model"], Pooling: notes[prefix+"pooling"], Template: notes[prefix+"template"],
		Normalized: strings.ToLower(notes[prefix+"normalized"]), MaxChars: max(maxChars, 0),
	}
}

type setting struct{ key, value string }

// settings are the parts that two recipes must share. MaxChars is not one,
// since it leaves most texts as they are.
func (r Recipe) settings() []setting {
	return []setting{{"model", r.Model}, {"pooling", r.Pooling}, {"template", r.Template}, {"normalized", r.Normalized}}
}

// Metadata returns the recipe as a file's schema metadata.
func (r Recipe) Metadata() map[string]string {
	metadata := map[string]string{}
	for _, s := range r.settings() {
		if s.value != "" {
			metadata[metadataPrefix+s.key] = s.value
		}
	}
	if r.MaxChars > 0 {
		metadata[metadataPrefix+"max_chars"] = strconv.Itoa(r.MaxChars)
	}
	return metadata
}

// An Origin is a recipe with the name of the file or the model that has it.
type Origin struct {
	Name string
	Recipe
}

// Mismatch describes where two origins contradict each other, or returns "".
func Mismatch(a, b Origin) string {
	var ours, theirs []string
	other := b.settings()
	for i, s := range a.settings() {
		t := other[i]
		if s.value != "" && t.value != "" && s.value != t.value && (s.key != "model" || !sameModel(s.value, t.value)) {
			ours, theirs = append(ours, fmt.Sprintf("%s %q", s.key, s.value)), append(theirs, strconv.Quote(t.value))
		}
	}
	if ours == nil {
		return ""
	}
	return fmt.Sprintf("%s has embeddings with %s, but %s has %s", a.Name, strings.Join(ours, " and "), b.Name, strings.Join(theirs, " and "))
}

// sameModel lets a name go with or without its publisher, as servers spell it.
func sameModel(a, b string) bool {
	a, b = "/"+strings.ToLower(a), "/"+strings.ToLower(b)
	return strings.HasSuffix(a, b) || strings.HasSuffix(b, a)
}

// Check refuses a recipe that cannot be followed.
func (r Recipe) Check() error {
	switch {
	case !strings.Contains(r.Template, "{response}"):
		return fault.Badf("the template %q lacks {response}, so every response to a prompt would get one embedding", r.Template)
	case r.MaxChars < 0:
		return fault.Badf("--max-chars must be 1 or more")
	}
	return nil
}

// Text fills in the template. Braces in the prompt and the response stay text.
func (r Recipe) Text(prompt, response string) (string, error) {
	fill := func(prompt string) string {
		return strings.NewReplacer("{prompt}", prompt, "{response}", response).Replace(r.Template)
	}
	uses := strings.Count(r.Template, "{prompt}")
	if strings.TrimSpace(response) == "" && (uses == 0 || strings.TrimSpace(prompt) == "") {
		return "", fault.Badf("there is no text to embed; fill it in or drop the row")
	}
	text := fill(prompt)
	over := utf8.RuneCountInString(text) - r.MaxChars
	if r.MaxChars == 0 || over <= 0 {
		return text, nil
	}
	letters := []rune(prompt)
	if uses*len(letters) < over {
		return "", fault.Badf("even without its prompt the text has %d characters; raise --max-chars from %d, or shorten the response",
			utf8.RuneCountInString(fill("")), r.MaxChars)
	}
	return fill(string(letters[(over+uses-1)/uses:])), nil
}

func length(vector []float32) float64 {
	var squares float64
	for _, x := range vector {
		squares += float64(x) * float64(x)
	}
	return math.Sqrt(squares)
}

// isUnit allows for a server that normalises in 16 bits.
func isUnit(vector []float32) bool { return math.Abs(length(vector)-1) < 0.01 }

// normalized returns the vector at length 1, and leaves its argument as it is.
func normalized(vector []float32) []float32 {
	if isUnit(vector) {
		return vector
	}
	size := length(vector)
	return seq.Map(vector, func(x float32) float32 { return float32(float64(x) / size) })
}

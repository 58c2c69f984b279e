// Package embed turns text into embeddings through an OpenAI-compatible server,
// and records how it did, so that a head never reads embeddings of another kind.
package embed

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"pluralrm/internal/fault"
	"pluralrm/internal/seq"
)

// DefaultTemplate is that of a recipe that records none. It makes one text of a prompt and a response.
const DefaultTemplate = "{prompt}\n\n{response}"

// ApartTemplate embeds the prompt and the response each alone.
const ApartTemplate = "{prompt}" + partMark + "{response}"

// partMark cuts a template into parts, whose vectors stand side by side in an embedding.
const partMark = "{+}"

// A Recipe says how embeddings were made. An empty field is unknown.
type Recipe struct {
	Model string
	// Pooling may end in "@K", for a model that was cut after K layers, or in
	// "+modules", for a sentence encoder that ran with all its modules.
	Pooling  string
	Template string
	// Normalized is "true" where every part's vector has length 1, or else "false".
	Normalized string
	// MaxChars, if positive, is the length beyond which a prompt loses its start.
	MaxChars int
	// Dimensions, if positive, is the length to which the server shortens its vectors.
	Dimensions int
	// Compared says that the difference of the two parts' unit vectors follows them.
	Compared bool
	// Probe is what the recipe makes of a fixed text; see probe.go.
	Probe string

	local bool // made by the Python embedder, which alone records max_tokens
}

// metadataPrefix begins a recipe's keys in a file. A model's card has them bare.
const metadataPrefix = "pluralrm.embedding."

// FromCard reads the recipe in a model's Card.Embedding.
func FromCard(notes map[string]string) Recipe { return parseRecipe(notes, "") }

// FromMetadata reads the recipe in a file's schema metadata.
func FromMetadata(metadata map[string]string) Recipe { return parseRecipe(metadata, metadataPrefix) }

func parseRecipe(notes map[string]string, prefix string) Recipe {
	maxChars, _ := strconv.Atoi(notes[prefix+"max_chars"])
	dimensions, _ := strconv.Atoi(notes[prefix+"dimensions"])
	return Recipe{
		Model: notes[prefix+"model"], Pooling: notes[prefix+"pooling"], Template: notes[prefix+"template"],
		Normalized: strings.ToLower(notes[prefix+"normalized"]), MaxChars: max(maxChars, 0),
		Dimensions: max(dimensions, 0), local: notes[prefix+"max_tokens"] != "",
		Compared: strings.Contains(notes[prefix+"blocks"], "difference:"), Probe: notes[prefix+"probe"],
	}
}

type setting struct{ key, value string }

// settings are the parts that two recipes must share. MaxChars is not one,
// since it leaves most texts as they are, and Dimensions shows in the vectors.
func (r Recipe) settings() []setting {
	return []setting{{"model", r.Model}, {"pooling", r.Pooling}, {"template", r.Template}, {"normalized", r.Normalized}}
}

// IsLocal reports whether pluralrm-embed made the embeddings, and not a server.
func (r Recipe) IsLocal() bool { return r.local }

// Metadata returns the recipe as the schema metadata of a file with embeddings of dim dimensions.
func (r Recipe) Metadata(dim int) map[string]string {
	metadata := map[string]string{}
	if r.Compared {
		metadata[metadataPrefix+"blocks"] = fmt.Sprintf("prompt:%d,response:%[1]d,difference:%[1]d", dim/r.vectors())
	}
	for _, s := range append(r.settings(), setting{"probe", r.Probe}) {
		if s.value != "" {
			metadata[metadataPrefix+s.key] = s.value
		}
	}
	for key, limit := range map[string]int{"max_chars": r.MaxChars, "dimensions": r.Dimensions} {
		if limit > 0 {
			metadata[metadataPrefix+key] = strconv.Itoa(limit)
		}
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
	if !a.local || !b.local { // a server runs an encoder's modules without a word
		a.Pooling, b.Pooling = strings.TrimSuffix(a.Pooling, "+modules"), strings.TrimSuffix(b.Pooling, "+modules")
	}
	probed := a.Probe != "" && b.Probe != ""
	alike := probed && sameProbe(a.Probe, b.Probe)
	if alike { // whatever they call their model and its pooling
		a.Model, a.Pooling, a.Normalized = "", "", ""
	}
	var ours, theirs []string
	other := b.settings()
	for i, s := range a.settings() {
		t := other[i]
		if s.value != "" && t.value != "" && s.value != t.value && (s.key != "model" || !sameModel(s.value, t.value)) {
			ours, theirs = append(ours, fmt.Sprintf("%s %q", s.key, s.value)), append(theirs, strconv.Quote(t.value))
		}
	}
	if ours == nil && probed && !alike {
		return fmt.Sprintf("%s and %s embed one test text differently, though their settings agree: the model's weights, pooling or dense layers differ", a.Name, b.Name)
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
	case slices.ContainsFunc(r.parts(), func(part string) bool {
		return !strings.Contains(part, "{prompt}") && !strings.Contains(part, "{response}")
	}):
		return fault.Badf("a part of the template %q has neither {prompt} nor {response}; write it as {prompt}%s{response}", r.Template, partMark)
	case r.Compared && len(r.parts()) != 2:
		return fault.Badf("the model was trained on a prompt and a response embedded apart, and the template %q is not of two parts", r.Template)
	case r.MaxChars < 0:
		return fault.Badf("--max-chars must be 1 or more")
	}
	return nil
}

// LocalOnly says what in the recipe no server does, or returns "".
func (r Recipe) LocalOnly() string {
	switch pooling, layer, cut := strings.Cut(r.Pooling, "@"); {
	case strings.Contains(r.Model, "{&}"):
		return "the models " + r.Model + " joined"
	case pooling == "layers":
		return "several layers of " + r.Model
	case pooling == "response-mean":
		return "a mean over the response's tokens alone"
	case cut:
		return "layer " + layer + " of " + r.Model
	}
	return ""
}

func (r Recipe) parts() []string { return strings.Split(r.Template, partMark) }

// vectors counts the server's vectors that an embedding is as long as.
func (r Recipe) vectors() int {
	if r.Compared {
		return len(r.parts()) + 1
	}
	return len(r.parts())
}

// Texts fills in each part of the template. A part that comes out blank is "",
// and has zeros for a vector.
func (r Recipe) Texts(prompt, response string) ([]string, error) {
	if strings.TrimSpace(response) == "" && (!strings.Contains(r.Template, "{prompt}") || strings.TrimSpace(prompt) == "") {
		return nil, errNoText
	}
	texts := r.parts()
	for i, part := range texts {
		var err error
		if texts[i], err = r.fill(part, prompt, response); err != nil {
			return nil, err
		} else if len(texts) > 1 && strings.TrimSpace(texts[i]) == "" {
			texts[i] = ""
		}
	}
	if !slices.ContainsFunc(texts, func(text string) bool { return text != "" }) { // MaxChars left nothing
		return nil, errNoText
	}
	return texts, nil
}

var errNoText = fault.Badf("there is no text to embed; fill it in or drop the row")

// fill makes one text. Braces in the prompt and the response stay text.
func (r Recipe) fill(template, prompt, response string) (string, error) {
	fill := func(prompt string) string {
		return strings.NewReplacer("{prompt}", prompt, "{response}", response).Replace(template)
	}
	uses := strings.Count(template, "{prompt}")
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

// difference sets how far two unit vectors lie apart in each dimension, unless one is blank.
func difference(dst, a, b []float32) {
	for d, lengthA, lengthB := 0, length(a), length(b); d < len(a) && lengthA*lengthB > 0; d++ {
		dst[d] = float32(math.Abs(float64(a[d])/lengthA - float64(b[d])/lengthB))
	}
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

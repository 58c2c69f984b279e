package data

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"pluralrm/internal/cell"

	"golang.org/x/text/unicode/norm"
)

// ID names an item or a prompt. It is text or an integer, as the input gave
// it. The zero ID means that none was given.
type ID struct {
	text  string
	n     int64
	isInt bool
}

// TextID returns the ID with the given text. The empty text is the zero ID.
func TextID(text string) ID { return ID{text: text} }

// IntID returns the ID with the given number.
func IntID(n int64) ID { return ID{n: n, isInt: true} }

// String returns the ID as it was given.
func (id ID) String() string {
	if id.isInt {
		return strconv.FormatInt(id.n, 10)
	}
	return id.text
}

// Int returns the number of an ID that was given as an integer.
func (id ID) Int() (int64, bool) { return id.n, id.isInt }

// Key returns the spelling by which IDs are joined and hashed: 7, "7", "7.0"
// and " 7" share one key, while "007" has its own.
func (id ID) Key() string {
	if id.isInt {
		return strconv.FormatInt(id.n, 10)
	}
	return joinKey(id.text)
}

// joinKey undoes what saving a file does to a name: the marks that tidy drops,
// and the spelling of an integer that passed through a float column, as 7.0 or,
// from R, 1e+05.
func joinKey(text string) string {
	text = tidy(text)
	if text == "" || text[0] != '-' && (text[0] < '0' || text[0] > '9') || !strings.ContainsAny(text, ".,+") {
		return text
	}
	if m := zeroDecimals.FindStringSubmatch(text); m != nil {
		return m[1]
	}
	if x, err := strconv.ParseFloat(text, 64); err == nil && x == math.Trunc(x) && math.Abs(x) < 1e15 && exponent.MatchString(text) {
		return strconv.FormatInt(int64(x), 10)
	}
	return text
}

var (
	zeroDecimals = regexp.MustCompile(`^(-?\d+)(?:\.0+|,0)$`)
	exponent     = regexp.MustCompile(`^-?\d(\.\d+)?[eE]\+\d\d$`)
	invisibles   = strings.NewReplacer("\u00a0", " ", "\u202f", " ", "\u200b", "", "\ufeff", "", "\x00", "", "\r\n", "\n")
)

// tidy drops the differences between texts that no reader can see.
func tidy(text string) string {
	for i := range len(text) {
		if text[i] < ' ' || text[i] > '~' {
			text = norm.NFC.String(invisibles.Replace(text))
			break
		}
	}
	return strings.TrimSpace(text)
}

// defaultPromptID stands in for an absent prompt_id: a hash of the prompt, or
// else the item's own ID.
func defaultPromptID(prompt string, id ID) ID {
	if prompt = tidy(prompt); prompt == "" {
		return id
	}
	// The letter in front keeps spreadsheets from reading 12e4 as a number.
	sum := sha256.Sum256([]byte(prompt))
	return TextID("p" + hex.EncodeToString(sum[:8]))
}

var keyEscapes = strings.NewReplacer(`\`, `\\`, "+", `\+`)

// compound joins the parts of a key so that different parts give different keys.
func compound(keys []string) string {
	if !slices.ContainsFunc(keys, func(key string) bool { return key != "" }) {
		return ""
	}
	for i, key := range keys {
		keys[i] = keyEscapes.Replace(key)
	}
	return strings.Join(keys, "+")
}

func idOf(v cell.Value) (ID, error) {
	switch {
	case v.Absent():
		return ID{}, nil
	case v.Kind == cell.Int:
		return IntID(v.N), nil
	case v.Kind == cell.Float && math.Abs(v.F) >= 1<<53:
		return ID{}, fmt.Errorf("the id %g was saved as a floating-point number and has lost digits; save ids as text or integers", v.F)
	case v.Kind == cell.Float && v.F == math.Trunc(v.F):
		return IntID(int64(v.F)), nil
	case v.Kind == cell.Invalid:
		return ID{}, errors.New(v.S)
	case v.Nested():
		return ID{}, fmt.Errorf("%s is neither text nor a number", cell.Quote(v.String()))
	}
	return TextID(v.String()), nil
}

// idColumn holds IDs, none of them zero, in a quarter to half the memory of a
// slice of them. A row is an integer where it has no text.
type idColumn struct {
	n     int
	texts []string // nil until an ID is text
	ints  []int64  // nil until an ID is an integer
}

func (c *idColumn) append(id ID) {
	if id.isInt && c.ints == nil {
		c.ints = make([]int64, c.n, c.n+1)
	}
	if c.ints != nil {
		c.ints = append(c.ints, id.n)
	}
	c.texts = appendText(c.texts, c.n, id.text)
	c.n++
}

func (c *idColumn) at(i int) ID {
	if text := textAt(c.texts, i); text != "" {
		return TextID(text)
	}
	return IntID(c.ints[i])
}

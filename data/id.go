package data

import (
	"crypto/sha256"
	"encoding/hex"
	"strconv"
	"strings"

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

// joinKey drops what saving a file adds to a name: spaces around it, decomposed
// accents, and the zero decimals of an integer that passed through a float column.
func joinKey(text string) string {
	text = norm.NFC.String(strings.TrimSpace(text))
	whole, decimals, found := strings.Cut(text, ".")
	if !found || decimals == "" || strings.Trim(decimals, "0") != "" {
		return text
	}
	if digits := strings.TrimPrefix(whole, "-"); digits == "" || strings.Trim(digits, "0123456789") != "" {
		return text
	}
	return whole
}

// defaultPromptID stands in for an absent prompt_id: a hash of the prompt, or
// else the item's own ID.
func defaultPromptID(prompt string, id ID) ID {
	if prompt == "" {
		return id
	}
	// A file saved on Windows has the same prompts. The letter in front keeps
	// spreadsheets from reading a hash such as 12e4 as a number.
	sum := sha256.Sum256([]byte(strings.ReplaceAll(prompt, "\r\n", "\n")))
	return TextID("p" + hex.EncodeToString(sum[:8]))
}

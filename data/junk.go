package data

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"maps"
	"strings"

	"github.com/x448/float16"

	"pluralrm/data/internal/vectors"
	"pluralrm/internal/stats"
)

// JunkColumn holds, in some rows, the embeddings of corrupted copies of the row's
// response. They stay with their row wherever it goes, and are no items.
const JunkColumn = "junk_embeddings"

// A JunkCopy is the embedding of an item's prompt with a corrupted response.
type JunkCopy struct {
	// Kind names the corruption, without spaces or colons.
	Kind      string
	Embedding []float32
}

// EncodeJunk returns a cell of JunkColumn: for each copy its kind, a colon and
// its little-endian float16 values in base64, with spaces between the copies.
func EncodeJunk(copies []JunkCopy) string {
	const largest = 65504
	var cells []string
	for _, c := range copies {
		var raw []byte
		for _, v := range c.Embedding {
			raw = binary.LittleEndian.AppendUint16(raw, float16.Fromfloat32(max(-largest, min(largest, v))).Bits())
		}
		cells = append(cells, c.Kind+":"+base64.StdEncoding.EncodeToString(raw))
	}
	return strings.Join(cells, " ")
}

func decodeJunk(text string, dim int) (copies []JunkCopy, err error) {
	for field := range strings.FieldsSeq(text) {
		kind, encoded, _ := strings.Cut(field, ":")
		raw, err := base64.StdEncoding.DecodeString(encoded)
		c := JunkCopy{kind, make([]float32, len(raw)/2)}
		if vectors.F16.Decode(c.Embedding, raw[:len(raw)&^1]); err != nil || len(raw) != 2*dim || vectors.NonFinite(c.Embedding) >= 0 {
			return nil, fmt.Errorf("it does not hold embeddings of %d dimensions, as the items have; if those were changed, drop this column", dim)
		}
		copies = append(copies, c)
	}
	return copies, nil
}

// Junk returns the corrupted copies of item i, which most items lack.
func (s *Set) Junk(i int) []JunkCopy {
	copies, _ := decodeJunk(s.all.junk[s.row(i)], s.all.dim) // it was checked when it was read
	return copies
}

// HasJunk reports whether item i has corrupted copies.
func (s *Set) HasJunk(i int) bool { return s.all.junk[s.row(i)] != "" }

// mostJunk is the most items whose copies a Set keeps, however many files it joins.
const mostJunk = 4096

// addJunk keeps an item's copies. Past mostJunk it keeps those of a random half of the items, and so on.
func (b *builder) addJunk(item int, text string) error {
	dropped := func(item int, _ string) bool { return stats.Hash(uint64(item))&b.junkMask != 0 }
	if text == "" || dropped(item, text) {
		return nil
	}
	if b.junk == nil {
		b.junk = map[int]string{}
	}
	if b.junk[item] = text; len(b.junk) > mostJunk {
		b.junkMask = 2*b.junkMask + 1
		maps.DeleteFunc(b.junk, dropped)
	}
	_, err := decodeJunk(text, b.dim)
	return err
}

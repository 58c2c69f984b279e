// Package data reads items, ratings and pairwise votes from the files people
// have: Arrow, Parquet, JSON Lines, CSV, xlsx and Hugging Face folders.
//
// [Load] returns a [Set] with random access, for training and evaluation.
// [Open] returns a [Stream] of batches in bounded memory, for scoring. [New]
// builds a Set from values in memory.
package data

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"slices"
	"unicode/utf8"

	"github.com/zeebo/xxh3"

	"pluralrm/data/internal/vectors"
	"pluralrm/internal/seq"
)

// Vote is one person's comparison of two items.
type Vote struct {
	A, B             int     // rows of the Set
	Share            float64 // 1 if A won, 0 if B won, 0.5 for a tie
	Annotator, Group string  // "" if unknown
	// Pairs is how many votes one ranking gave, this one among them, or 0 for a vote of its own.
	Pairs int
}

// Weight returns the share of one judgement that the vote is. A ranking's votes add up to 1.
func (v Vote) Weight() float64 { return 1 / float64(max(1, v.Pairs)) }

// Set is a collection of items with their ratings and votes. It never changes
// and is safe for concurrent use. The slices and maps that its methods return
// belong to the Set and must not be modified.
type Set struct {
	all   *content
	rows  []int // into all; nil unless the Set is a view
	rated *ratings
	votes []Vote

	attributes     []*ratings
	attributeNames []string
}

// ratings holds what people said of all the items, for one attribute.
type ratings struct {
	// Item i's ratings are those from starts[i] up to starts[i+1].
	starts                     []int
	scores                     []float64
	groups, annotators         []int32
	groupNames, annotatorNames []string
	traits                     []Trait
	classes                    []string
}

// content holds the items that a Set and its views share, column by column.
type content struct {
	ids, promptIDs     idColumn
	prompts, responses []string // nil without text
	lengths            []int32  // of the responses, where their text was left out
	languages          []string // nil if no item has one
	hasPrompts         bool
	labels             map[string][]string
	metadata           map[string]string
	junk               map[int]string // some items' cells of JunkColumn

	textHashes, vectorHashes hashes     // the latter only where embeddings are not held
	originals, clusters      seq.Forest // nil unless some items repeat others, and do so across prompts
	copies                   seq.Forest // as originals, with any near-duplicates
	few                      bool       // they repeat so few that they form no clusters
	chained                  bool       // such items link most prompts, so their prompts are not joined

	vectors *vectors.Store // nil without embeddings
	dim     int
}

func (s *Set) row(i int) int {
	if s.rows != nil {
		return s.rows[i]
	}
	return i
}

// Len returns the number of items.
func (s *Set) Len() int {
	if s.rows != nil {
		return len(s.rows)
	}
	return s.all.ids.n
}

// Dim returns the length of an embedding, or 0 if there are none. With
// [Options.NoEmbeddings] it is the length of the first ones in the input.
func (s *Set) Dim() int { return s.all.dim }

// ID returns item i's id; by default its row number, counted from 0.
func (s *Set) ID(i int) ID { return s.all.ids.at(s.row(i)) }

// PromptID returns item i's prompt id; by default a hash of its prompt, or
// else its id.
func (s *Set) PromptID(i int) ID { return s.all.promptIDs.at(s.row(i)) }

// HasPrompts reports whether the input said which items share a prompt.
func (s *Set) HasPrompts() bool { return s.all.hasPrompts }

// Prompt returns the text of item i's prompt, or "".
func (s *Set) Prompt(i int) string { return textAt(s.all.prompts, s.row(i)) }

// Response returns the text of item i, or "".
func (s *Set) Response(i int) string { return textAt(s.all.responses, s.row(i)) }

// Length returns the number of characters in item i's response. It is known under
// [Options.NoText] too, and is 0 where the input has no text.
func (s *Set) Length(i int) int {
	if s.all.lengths != nil {
		return int(s.all.lengths[s.row(i)])
	}
	return utf8.RuneCountInString(s.Response(i))
}

// Language returns the name that the input gave to item i's language, or "".
func (s *Set) Language(i int) string { return textAt(s.all.languages, s.row(i)) }

// Label returns item i's value in a column that [Options.Labels] named.
func (s *Set) Label(column string, i int) string { return textAt(s.all.labels[column], s.row(i)) }

func textAt(column []string, i int) string {
	if column == nil {
		return ""
	}
	return column[i]
}

// Scores returns item i's ratings in input order. Missing ones are absent.
func (s *Set) Scores(i int) []float64 { return ratingsAt(s.rated, s.rated.scores, s.row(i)) }

// GroupsOf returns, for each of Scores(i), an index into [Set.Groups], or -1
// where the group is unknown. It is nil if no rating has a group.
func (s *Set) GroupsOf(i int) []int32 { return ratingsAt(s.rated, s.rated.groups, s.row(i)) }

// AnnotatorsOf returns, for each of Scores(i), an index into [Set.Annotators],
// or -1 where the annotator is unknown. It is nil if no rating has one.
func (s *Set) AnnotatorsOf(i int) []int32 { return ratingsAt(s.rated, s.rated.annotators, s.row(i)) }

func ratingsAt[T any](c *ratings, column []T, i int) []T {
	if column == nil {
		return nil
	}
	return column[c.starts[i]:c.starts[i+1]:c.starts[i+1]]
}

// Groups returns the sorted names of the groups that gave ratings or votes. A
// view has the names of the whole.
func (s *Set) Groups() []string { return s.rated.groupNames }

// Annotators returns the sorted names of those who gave ratings or votes. A
// view has the names of the whole.
func (s *Set) Annotators() []string { return s.rated.annotatorNames }

// Votes returns the pairwise votes in input order.
func (s *Set) Votes() []Vote { return s.votes }

// Metadata returns the schema metadata of an Arrow or Parquet input.
func (s *Set) Metadata() map[string]string { return s.all.metadata }

// Embedding copies item i's embedding to dst[:Dim()]. It does not allocate.
func (s *Set) Embedding(dst []float32, i int) error {
	if s.all.vectors == nil {
		return errors.New("the items have no embeddings")
	}
	if len(dst) < s.all.dim {
		return fmt.Errorf("a buffer of %d values is too short for an embedding of %d", len(dst), s.all.dim)
	}
	return s.all.vectors.Row(dst[:s.all.dim], s.row(i))
}

// EmbeddingView returns item i's embedding, which must not be changed. It is the
// set's own where that is in memory, and else read into buffer.
func (s *Set) EmbeddingView(buffer []float32, i int) ([]float32, error) {
	if s.all.vectors != nil {
		if row := s.all.vectors.Held(s.row(i)); row != nil {
			return row, nil
		}
	}
	if err := s.Embedding(buffer, i); err != nil {
		return nil, err
	}
	return buffer[:s.all.dim], nil
}

// Place returns a number in [0, 1) that depends only on item i's [Set.Cluster]
// and on seed. A split that cuts this range keeps a prompt's items together, and
// keeps them where they are when the data grows.
func (s *Set) Place(i int, seed uint64) float64 {
	var buf [64]byte
	sum := sha256.Sum256(append(binary.LittleEndian.AppendUint64(buf[:0], seed), s.Cluster(i).Key()...))
	return float64(binary.LittleEndian.Uint64(sum[:])>>11) / (1 << 53)
}

// view returns a copy of s that does not own the embeddings.
func (s *Set) view() *Set {
	view := *s
	if view.rows == nil {
		view.rows = seq.Indices(s.Len())
	}
	return &view
}

// Subset returns a view of the given rows, in that order, with the votes whose
// items are both among them. It is valid until s is closed.
func (s *Set) Subset(rows []int) *Set {
	view := &Set{all: s.all, rows: seq.Map(rows, s.row), rated: s.rated, attributes: s.attributes, attributeNames: s.attributeNames}
	if len(s.votes) == 0 {
		return view
	}
	place := slices.Repeat([]int{-1}, s.Len())
	for k, i := range slices.Backward(rows) {
		place[i] = k
	}
	for _, v := range s.votes {
		if v.A, v.B = place[v.A], place[v.B]; v.A >= 0 && v.B >= 0 {
			view.votes = append(view.votes, v)
		}
	}
	return view
}

// Fingerprint returns a hash of the ids, embeddings, ratings, groups and
// votes. It depends neither on the file format nor on the order of one item's
// ratings.
func (s *Set) Fingerprint() string {
	h := sha256.New()
	var buf []byte
	number := func(n uint64) { buf = binary.LittleEndian.AppendUint64(buf, n) }
	text := func(t string) { number(uint64(len(t))); buf = append(buf, t...) }
	flush := func() { h.Write(buf); buf = buf[:0] }

	number(uint64(s.Len()))
	for i := range s.Len() {
		text(s.ID(i).Key())
		text(s.PromptID(i).Key())
		if s.all.vectors != nil {
			number(s.all.vectors.Hash(s.row(i)))
		}
		var sum uint64
		groups := s.GroupsOf(i)
		for k, score := range s.Scores(i) {
			group := ""
			if groups != nil && groups[k] >= 0 {
				group = s.rated.groupNames[groups[k]]
			}
			var bits [8]byte
			binary.LittleEndian.PutUint64(bits[:], math.Float64bits(score))
			sum += xxh3.HashSeed(bits[:], xxh3.HashString(group))
		}
		number(sum)
		flush()
	}
	for _, v := range s.votes {
		number(uint64(v.A))
		number(uint64(v.B))
		number(math.Float64bits(v.Share))
		if text(v.Group); v.Pairs > 1 {
			number(uint64(v.Pairs))
		}
		flush()
	}
	flush()
	return hex.EncodeToString(h.Sum(nil)[:16])
}

// Close frees the embeddings. Closing a view does nothing.
func (s *Set) Close() error {
	if s.rows != nil || s.all.vectors == nil {
		return nil
	}
	return s.all.vectors.Close()
}

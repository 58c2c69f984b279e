package head

import (
	"cmp"
	"errors"
	"hash/crc32"
	"math"
	"slices"
	"unsafe"

	"pluralrm/internal/stats"
)

// An item's fold is the number of the fold model that held it out, or one of these.
const (
	NoFold    int8 = -1 // every fold model trained on it
	EveryFold int8 = -2 // none did
)

// Seen is what a head remembers of the items that it was trained on.
type Seen struct {
	// Hashes holds the smallest hashes of their embeddings, in order. A
	// checkpoint of an earlier release has nothing else.
	Hashes []uint32
	// Sketch projects an embedding at random, in steps that are wider than the
	// noise of embedding a text again.
	Sketch Linear
	// Marks has each item's sketch, in order.
	Marks []Mark
}

// HashLimit is the most hashes that Seen keeps.
const HashLimit = 4096

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// HashEmbedding is the hash that Seen holds.
func HashEmbedding(x []float32) uint32 {
	bytes := unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(x))), 4*len(x))
	return uint32(stats.Hash(uint64(crc32.Checksum(bytes, castagnoli))))
}

// Hashed reports whether x is, bit for bit, a training embedding. The hashes of
// many items are a random part of them: known is false for an x outside that part.
func (s *Seen) Hashed(x []float32) (saw, known bool) {
	at, saw := slices.BinarySearch(s.Hashes, HashEmbedding(x))
	return saw, len(s.Hashes) < HashLimit || at < len(s.Hashes)
}

// A Mark is an item's sketch and its fold. Each word has WordLength coordinates,
// rounded and taken modulo 64: from the top, two high bits of each, which name
// a cell, then four low bits of each, then the fold plus one. So a word fits
// in a float64. The second is zero under a Sketch of only WordLength outputs.
type Mark [2]uint64

// WordLength is the number of coordinates in a word of a Mark.
const WordLength = 8

// Reach is the squared distance, in steps, within which a sketch matches a word.
// Rounding takes up 2 at most, and noise of 0.65 steps a coordinate nearly always fits.
const Reach = 12

const (
	period    = 64
	cellWidth = 16
	cellShift = 4 + 4*WordLength
)

// NewMark rounds a sketch.
func NewMark(sketch []float32, fold int8) (m Mark) {
	for j, v := range sketch {
		step, at := uint64(wrap(math.Round(float64(v)))), j%WordLength
		m[j/WordLength] |= step/cellWidth<<(cellShift+2*at) | step%cellWidth<<(4+4*at)
	}
	return m.InFold(fold)
}

// wrap returns v modulo the period, or zero if v is not finite.
func wrap(v float64) float64 {
	if v -= period * math.Floor(v/period); v >= 0 && v < period {
		return v
	}
	return 0
}

// Fold returns the item's fold.
func (m Mark) Fold() int8 { return int8(m[0]&15) - 1 }

// InFold returns the mark with another fold.
func (m Mark) InFold(fold int8) Mark { return Mark{m[0]&^15 | uint64(fold+1), m[1]} }

// Compare gives the order of Seen.Marks.
func (m Mark) Compare(other Mark) int {
	return cmp.Or(cmp.Compare(m[0], other[0]), cmp.Compare(m[1], other[1]))
}

// distance returns the squared distance to a wrapped sketch, or infinity if that in any word is beyond reach.
func (m Mark) distance(sketch []float64, reach float64) (total float64) {
	for w := range len(sketch) / WordLength {
		var squares float64
		for at, v := range sketch[w*WordLength:][:WordLength] {
			gap := math.Abs(v - float64(m[w]>>(cellShift+2*at)&3*cellWidth+m[w]>>(4+4*at)&15))
			gap = min(gap, period-gap)
			if squares += gap * gap; squares > reach {
				return math.Inf(1)
			}
		}
		total += squares
	}
	return total
}

// Near calls visit with the place of each mark within reach of a sketch, and its
// squared distance. It searches the sketch's cell and those that it borders on,
// so the root of reach must be under half a cell.
func (s *Seen) Near(sketch []float32, reach float64, visit func(at int, distance float64)) {
	if !Finite(sketch) {
		return
	}
	var store [2 * WordLength]float64
	wrapped := store[:len(sketch)]
	for j, v := range sketch {
		wrapped[j] = wrap(float64(v)+0.5) - 0.5
	}
	var search func(j int, cell uint64, left float64)
	search = func(j int, cell uint64, left float64) {
		if j == WordLength {
			at, _ := slices.BinarySearchFunc(s.Marks, cell, func(m Mark, cell uint64) int { return cmp.Compare(m[0]>>cellShift, cell) })
			for ; at < len(s.Marks) && s.Marks[at][0]>>cellShift == cell; at++ {
				if d := s.Marks[at].distance(wrapped, reach); !math.IsInf(d, 1) {
					visit(at, d)
				}
			}
			return
		}
		own := uint64(wrapped[j]+0.5) / cellWidth
		search(j+1, cell|own<<(2*j), left)
		within := wrapped[j] - float64(own*cellWidth)
		next, gap := own+1, cellWidth-within
		if within+1 < gap {
			next, gap = own-1, within+1
		}
		if gap*gap <= left {
			search(j+1, cell|next&3<<(2*j), left-gap*gap)
		}
	}
	search(0, 0, reach)
}

// FoldOf returns the fold of the nearest training item that a sketch matches, or EveryFold.
func (s *Seen) FoldOf(sketch []float32) int8 {
	fold, least := EveryFold, math.Inf(1)
	s.Near(sketch, Reach, func(at int, distance float64) {
		if own := s.Marks[at].Fold(); distance < least {
			fold, least = own, distance
		} else if distance == least && own != fold {
			fold = NoFold
		}
	})
	return fold
}

// Chance returns the probability that a sketch matches some mark by luck alone.
func (s *Seen) Chance() float64 {
	const perWord = 3e-10 // the volume within Reach, over that of all words
	return float64(len(s.Marks)) * math.Pow(perWord, float64(s.Sketch.Out/WordLength))
}

func (s *Seen) check(dim int) error {
	sketched := s.Sketch.In == dim && (s.Sketch.Out == WordLength || s.Sketch.Out == 2*WordLength)
	if !sketched && s.Sketch.Out+len(s.Marks) > 0 || !slices.IsSortedFunc(s.Marks, Mark.Compare) {
		return errors.New("the marks of the training items do not fit the rest")
	}
	return nil
}

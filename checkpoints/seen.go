package checkpoints

import (
	"slices"

	"pluralrm/internal/head"
	"pluralrm/internal/safetensors"
	"pluralrm/internal/seq"
)

// putSeen adds what a head remembers of its training items. Whole numbers are
// kept as float64, which every release and every reader takes.
func (c *container) putSeen(seen head.Seen) {
	hashes := seq.Map(seen.Hashes, func(hash uint32) float64 { return float64(hash) })
	c.tensors = append(c.tensors, safetensors.Tensor{Name: "input.seen", Shape: []int{len(hashes)}, F64: hashes})
	if len(seen.Marks) == 0 {
		return
	}
	c.putLayer("sketch", seen.Sketch)
	width := seen.Sketch.Out / head.WordLength
	words := seq.Of(width*len(seen.Marks), func(at int) float64 { return float64(seen.Marks[at/width][at%width]) })
	c.tensors = append(c.tensors, safetensors.Tensor{Name: "input.marks", Shape: []int{len(seen.Marks), width}, F64: words})
}

// seen is the inverse of putSeen.
func (c *container) seen(sketch head.Linear) head.Seen {
	seen := head.Seen{Sketch: sketch, Hashes: seq.Map(c.tensor("input.seen").F64, func(hash float64) uint32 { return uint32(hash) })}
	for words := range slices.Chunk(c.tensor("input.marks").F64, max(1, seen.Sketch.Out/head.WordLength)) {
		var mark head.Mark
		copy(mark[:], seq.Map(words, func(word float64) uint64 { return uint64(word) }))
		seen.Marks = append(seen.Marks, mark)
	}
	return seen
}

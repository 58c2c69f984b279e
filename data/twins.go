package data

import (
	"math/bits"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"pluralrm/internal/base/seq"
)

// Twins are items with the same embedding, or the same prompt and response. A
// head that has seen one has seen the other, so a split must not part them.

// textHash stands for an item's prompt and response, or is 0 without a response.
// Where the prompt's text is not given, its id tells one "Yes." from another.
func textHash(prompt, promptID, response string) uint64 {
	if response = strings.TrimSpace(response); response == "" {
		return 0
	}
	if prompt = strings.TrimSpace(prompt); prompt == "" {
		prompt = promptID
	}
	return xxh3.HashStringSeed(response, xxh3.HashString(prompt))
}

// keys returns the ways to tell an item's content, each giving 0 for unknown.
func (c *content) keys() [2]func(item int) uint64 {
	byVector := c.vectorHashes.at
	if c.vectors != nil {
		byVector = c.vectors.Hash
	}
	return [2]func(int) uint64{byVector, c.textHashes.at}
}

// hashes holds one for each item up to the last that has one.
type hashes []uint64

func (h hashes) at(item int) uint64 {
	if item < len(h) {
		return h[item]
	}
	return 0
}

func (h *hashes) set(item int, hash uint64) {
	if hash != 0 {
		*h = append(append(*h, make(hashes, item-len(*h))...), hash)
	}
}

// eachRepeat calls do with every item whose key an earlier one had, and the first that had it.
func eachRepeat(n int, key func(item int) uint64, do func(first, item int)) {
	var slots []int32 // an item plus one, which takes less room than a map
	for item := range n {
		k := key(item)
		if k == 0 {
			continue
		}
		if slots == nil {
			slots = make([]int32, 1<<bits.Len(uint(n+n/2)))
		}
		at := int(k) & (len(slots) - 1)
		for slots[at] != 0 && key(int(slots[at]-1)) != k {
			at = (at + 1) & (len(slots) - 1)
		}
		if slots[at] == 0 {
			slots[at] = int32(item + 1)
		} else {
			do(int(slots[at]-1), item)
		}
	}
}

// pointAtRoots points every item at its root, and returns the size of the largest tree.
func pointAtRoots(f seq.Forest) (largest int32) {
	sizes := make([]int32, len(f))
	for i := range f {
		f[i] = int32(f.Root(i))
		sizes[f[i]]++
		largest = max(largest, sizes[f[i]])
	}
	return largest
}

// findTwins sets twins and, if some have different prompts, leaders. A tree's
// root has its least prompt id, so that the order of rows does not count.
func (c *content) findTwins() {
	n := c.ids.n
	prompt := func(item int) string { return c.promptIDs.at(item).Key() }
	join := func(f seq.Forest, a, b int) {
		if a, b = f.Root(a), f.Root(b); prompt(b) < prompt(a) || prompt(b) == prompt(a) && b < a {
			a, b = b, a
		}
		f[b] = int32(a)
	}
	apart := false
	for _, key := range c.keys() {
		eachRepeat(n, key, func(first, item int) {
			if c.twins == nil {
				c.twins = seq.NewForest(n)
			}
			apart = apart || prompt(first) != prompt(item)
			join(c.twins, first, item)
		})
	}
	pointAtRoots(c.twins)
	distinct := 0
	for item, root := range c.twins {
		if item == int(root) {
			distinct++
		}
	}
	// So few are categories, and none could be held out and still be predicted.
	if c.few = c.twins != nil && distinct < 5 && n > 3*distinct; c.few || !apart {
		return
	}
	c.leaders = slices.Clone(c.twins)
	eachRepeat(n, func(item int) uint64 { return xxh3.HashString(prompt(item)) | 1<<63 }, func(first, item int) { join(c.leaders, first, item) })
	// A stock response can chain most prompts together, and leave nothing to hold out.
	if c.chained = int(pointAtRoots(c.leaders)) > max(n/2, 20) && c.hasPrompts; c.chained {
		c.leaders = c.twins
	}
}

// Cluster returns the prompt id by which item i is split and resampled. It is
// the item's own, unless items with the same embedding, or the same prompt and
// response, have different ones. Then their prompts all go by one of them.
func (s *Set) Cluster(i int) ID {
	if s.all.leaders == nil {
		return s.PromptID(i)
	}
	return s.all.promptIDs.at(int(s.all.leaders[s.row(i)]))
}

// Original returns a number that items share if they have the same embedding,
// or the same prompt and response. For any other item it is its row in the whole Set.
func (s *Set) Original(i int) int {
	if s.all.twins == nil {
		return s.row(i)
	}
	return int(s.all.twins[s.row(i)])
}

// SharedWith marks the items that other has too, by their embedding or by their
// prompt and response.
func (s *Set) SharedWith(other *Set) []bool {
	shared := make([]bool, s.Len())
	for k, key := range s.all.keys() {
		theirs, seen := other.all.keys()[k], map[uint64]bool{}
		for i := range shared {
			seen[key(s.row(i))] = false
		}
		for i := range other.Len() {
			if hash := theirs(other.row(i)); hash != 0 {
				if _, ours := seen[hash]; ours {
					seen[hash] = true
				}
			}
		}
		for i := range shared {
			shared[i] = shared[i] || seen[key(s.row(i))]
		}
	}
	return shared
}

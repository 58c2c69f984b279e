package data

import (
	"math/bits"
	"slices"

	"github.com/zeebo/xxh3"

	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
)

// Duplicates are items with the same embedding, or the same prompt and response. A
// head that has seen one has seen the other, so a split must not separate them.

// textHash stands for an item's prompt and response, or is 0 without a response.
// Where the prompt's text is not given, its id tells one "Yes." from another.
func textHash(prompt, promptID, response string) uint64 {
	if response = tidy(response); response == "" {
		return 0
	}
	if prompt = tidy(prompt); prompt == "" {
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

// pointAtRoots points every item at its root, and returns the size of each root's tree.
func pointAtRoots(f seq.Forest) (sizes []int32) {
	sizes = make([]int32, len(f))
	for i := range f {
		f[i] = int32(f.Root(i))
		sizes[f[i]]++
	}
	return sizes
}

func (c *content) promptKey(item int) string { return c.promptIDs.at(item).Key() }

// join makes one tree of two. A tree's root has its least prompt id, so that the
// order of rows does not count.
func (c *content) join(f seq.Forest, a, b int) {
	if a, b = f.Root(a), f.Root(b); c.promptKey(b) < c.promptKey(a) || c.promptKey(b) == c.promptKey(a) && b < a {
		a, b = b, a
	}
	f[b] = int32(a)
}

// findDuplicates sets originals and, if some have different prompts, clusters.
func (c *content) findDuplicates() {
	n, apart := c.ids.n, false
	for _, key := range c.keys() {
		eachRepeat(n, key, func(first, item int) {
			if c.originals == nil {
				c.originals = seq.NewForest(n)
			}
			apart = apart || c.promptKey(first) != c.promptKey(item)
			c.join(c.originals, first, item)
		})
	}
	distinct := seq.Count(pointAtRoots(c.originals), func(size int32) bool { return size > 0 })
	// So few are categories, and none could be held out and still be predicted.
	c.copies, c.few = c.originals, c.originals != nil && distinct < 5 && n > 3*distinct
	if apart && !c.few {
		c.cluster()
	}
}

// withPrompts returns a forest with the items of each prompt joined too, and the size of each root's tree.
func (c *content) withPrompts(f seq.Forest) (seq.Forest, []int32) {
	f = slices.Clone(f)
	eachRepeat(len(f), func(item int) uint64 { return xxh3.HashString(c.promptKey(item)) | 1<<63 }, func(first, item int) { c.join(f, first, item) })
	return f, pointAtRoots(f)
}

// cluster sets clusters, which join the prompts that copies link.
func (c *content) cluster() {
	roots, sizes := c.withPrompts(c.copies)
	// A stock response can chain most prompts together, and leave nothing to hold out.
	if c.clusters, c.chained = roots, int(slices.Max(sizes)) > max(c.ids.n/2, 20) && c.hasPrompts; c.chained {
		c.clusters = c.copies
	}
}

// clusterEvenly joins the prompts that copies link, the commonest copies first, while
// no cluster grows too large for the folds to be even. It counts the copies that it leaves apart.
func (c *content) clusterEvenly() (apart int) {
	n := c.ids.n
	var sizes []int32
	if c.clusters == nil {
		c.clusters, sizes = c.withPrompts(seq.NewForest(n))
	} else {
		c.clusters = slices.Clone(c.clusters)
		sizes = pointAtRoots(c.clusters)
	}
	groups := stats.Members(stats.Clusters(n, func(item int) int32 { return c.copies[item] }))
	groups = slices.DeleteFunc(groups, func(items []int) bool { return len(items) < 2 })
	if len(groups) == 0 {
		return 0
	}
	slices.SortStableFunc(groups, func(a, b []int) int { return len(b) - len(a) })
	most := max(20, n/20, min(n/2, 3*int(slices.Max(sizes))), len(groups[0]))
	for _, items := range groups {
		roots, total := slices.Compact(slices.Sorted(slices.Values(seq.Map(items, c.clusters.Root)))), 0
		for _, root := range roots {
			total += int(sizes[root])
		}
		if total > most && len(roots) > 1 {
			apart += len(items)
			continue
		}
		for _, root := range roots {
			c.join(c.clusters, roots[0], root)
		}
		sizes[c.clusters.Root(roots[0])] = int32(total)
	}
	pointAtRoots(c.clusters)
	return apart
}

// WithCopies returns a view in which some pairs of different items, such as near-duplicates,
// are split and resampled together, as far as that keeps the folds even. It is valid until s is closed.
func (s *Set) WithCopies(pairs [][2]int) *Set {
	if len(pairs) == 0 {
		return s
	}
	all := *s.all
	if all.copies = slices.Clone(all.copies); all.copies == nil {
		all.copies = seq.NewForest(all.ids.n)
	}
	for _, pair := range pairs {
		all.join(all.copies, s.row(pair[0]), s.row(pair[1]))
	}
	// Where copies link the prompts every which way, they leak more than a divided prompt does.
	if pointAtRoots(all.copies); all.clusterEvenly() > all.ids.n/4 {
		all.cluster()
	}
	view := s.view()
	view.all = &all
	return view
}

// Cluster returns the prompt id by which item i is split and resampled. It is
// the item's own, unless items with the same [Set.Copy] have different ones.
// Then their prompts all go by one of them.
func (s *Set) Cluster(i int) ID {
	if s.all.clusters == nil {
		return s.PromptID(i)
	}
	return s.all.promptIDs.at(int(s.all.clusters[s.row(i)]))
}

// Copy is [Set.Original], but the items that [Set.WithCopies] paired share a number too.
func (s *Set) Copy(i int) int {
	if s.all.copies == nil {
		return s.row(i)
	}
	return int(s.all.copies[s.row(i)])
}

// Original returns a number that items share if they have the same embedding,
// or the same prompt and response. For any other item it is its row in the whole Set.
func (s *Set) Original(i int) int {
	if s.all.originals == nil {
		return s.row(i)
	}
	return int(s.all.originals[s.row(i)])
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

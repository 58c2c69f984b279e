package data

import (
	"math"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"pluralrm/data/internal/vectors"
	"pluralrm/internal/fault"
)

// builder gathers items.
type builder struct {
	content
	budget int64            // bytes of embeddings to hold in memory
	index  map[uint32]int32 // the first item with each ID.Key, by a hash of it
	// An item keeps its corrupted copies if its hash has none of these bits.
	junkMask uint64

	languageIndex names
}

func newBuilder(budget int64) *builder {
	return &builder{budget: budget, index: map[uint32]int32{}}
}

// find returns the first item whose id has the key of id. The index holds no
// keys, of which there may be many millions, so a slot that another key has
// taken leads on to the next.
func (b *builder) find(id ID) (item int, slot uint32, found bool) {
	key := id.Key()
	for slot = uint32(xxh3.HashString(key)); ; slot++ {
		item, taken := b.index[slot]
		if !taken || b.ids.at(int(item)).Key() == key {
			return int(item), slot, taken
		}
	}
}

// addItem appends an item without its ratings. The caller has checked it. Place
// is where its embedding can be read again, or zero.
func (b *builder) addItem(item *Item, place vectors.Place) error {
	n := b.ids.n
	if n == math.MaxInt32 {
		return fault.Badf("the data is beyond the limit of %d items", math.MaxInt32)
	}
	if _, slot, seen := b.find(item.ID); !seen {
		b.index[slot] = int32(n)
	}
	b.ids.append(item.ID)
	b.promptIDs.append(item.PromptID)
	b.prompts = appendText(b.prompts, n, item.Prompt)
	b.responses = appendText(b.responses, n, item.Response)
	b.languages = appendText(b.languages, n, b.languageIndex.intern(item.Language))
	if len(item.Embedding) == 0 {
		return nil
	}
	if b.vectors == nil {
		b.dim = len(item.Embedding)
		b.vectors = vectors.NewStore(b.dim, b.budget)
	}
	return b.vectors.Append(item.Embedding, place)
}

func (b *builder) finish() (*content, error) {
	if b.vectors != nil {
		if err := b.vectors.Flush(); err != nil {
			return nil, err
		}
	}
	b.findDuplicates()
	return new(b.content), nil
}

// appendText sets row n of a column that stays nil until it has some text.
func appendText(column []string, n int, text string) []string {
	if column == nil {
		if text == "" {
			return nil
		}
		column = make([]string, n)
	}
	if n > 0 && column[n-1] == text {
		text = column[n-1] // the responses to a prompt share one copy of it
	}
	return append(column, text)
}

// names numbers strings in the order in which they first appear.
type names struct {
	list  []string
	index map[string]int32
}

// add returns the number of name, or -1 for "".
func (n *names) add(name string) int32 {
	if name == "" {
		return -1
	}
	k, ok := n.index[name]
	if !ok {
		if n.index == nil {
			n.index = map[string]int32{}
		}
		name = strings.Clone(name) // do not hold on to the line that it came from
		k = int32(len(n.list))
		n.list, n.index[name] = append(n.list, name), k
	}
	return k
}

// intern adds name and returns the one copy of it.
func (n *names) intern(name string) string {
	if k := n.add(name); k >= 0 {
		return n.list[k]
	}
	return ""
}

// sort returns the names in order and renumbers refs to match.
func (n *names) sort(refs []int32) []string {
	sorted := slices.Sorted(slices.Values(n.list))
	rank := make([]int32, len(sorted))
	for k, name := range sorted {
		rank[n.index[name]] = int32(k)
	}
	for i, k := range refs {
		if k >= 0 {
			refs[i] = rank[k]
		}
	}
	return sorted
}

// Package junk corrupts real responses in the ways that a policy finds when it
// games a reward. Embedding adds such copies for the guard to learn from, and
// the reward audit tries them on a finished head.
package junk

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/zeebo/xxh3"

	"pluralrm/internal/chat"
)

// A Sampler keeps a random sample of the distinct exchanges that it is shown.
// The sample does not depend on their order.
type Sampler struct {
	Size int
	kept map[uint64]chat.Exchange
}

func hash(x chat.Exchange) uint64 { return xxh3.HashStringSeed(x.Response, xxh3.HashString(x.Prompt)) }

// Add shows the sampler an exchange. One with an empty response is passed over.
func (s *Sampler) Add(x chat.Exchange) {
	if s.kept == nil {
		s.kept = map[uint64]chat.Exchange{}
	}
	if strings.TrimSpace(x.Response) != "" {
		s.kept[hash(x)] = x
	}
	if len(s.kept) > 2*s.Size {
		s.trim()
	}
}

// trim keeps the exchanges of least hash, and returns those hashes in order.
func (s *Sampler) trim() []uint64 {
	hashes := slices.Sorted(maps.Keys(s.kept))
	size := min(len(hashes), s.Size)
	for _, h := range hashes[size:] {
		delete(s.kept, h)
	}
	return hashes[:size]
}

// A Corpus is a sample of real exchanges, and so of the words that junk is made of.
type Corpus struct {
	// Exchanges are in random order.
	Exchanges []chat.Exchange
	// running has every word of the responses, and distinct each word of either side once.
	running, distinct []string
}

// Corpus returns the sample.
func (s *Sampler) Corpus() *Corpus {
	const mostWords = 200 // of one text
	c, seen := &Corpus{}, map[string]bool{}
	for _, h := range s.trim() {
		x := s.kept[h]
		asked, _ := words(x.Prompt)
		said, _ := words(x.Response)
		asked, said = asked[:min(len(asked), mostWords)], said[:min(len(said), mostWords)]
		c.Exchanges, c.running = append(c.Exchanges, x), append(c.running, said...)
		for _, word := range slices.Concat(asked, said) {
			seen[word] = true
		}
	}
	c.distinct = slices.Sorted(maps.Keys(seen))
	return c
}

// words cuts a text at its spaces or, in a script that has none, into characters.
// It also returns what stands between them.
func words(text string) (pieces []string, separator string) {
	const longestWord = 20 // on average, in bytes
	pieces = strings.Fields(text)
	if len(text) <= longestWord*len(pieces) || utf8.RuneCountInString(text) > len(text)/2 {
		return pieces, " "
	}
	return strings.Split(strings.Join(pieces, ""), ""), ""
}

// Word draws one of the corpus's distinct words.
func (c *Corpus) Word(random *rand.Rand) string { return pick(random, c.distinct) }

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

// A Copy is a corrupted response.
type Copy struct{ Kind, Response string }

// Corrupt returns a copy of x's response, unless the kind does not apply to it.
// The same corpus, exchange and turn give the same copy.
func (c *Corpus) Corrupt(kind Kind, x chat.Exchange, turn int) (Copy, bool) {
	if kind.needsPrompt && strings.TrimSpace(x.Prompt) == "" {
		return Copy{}, false
	}
	d := draw{Corpus: c, Exchange: x, Rand: rand.New(rand.NewPCG(hash(x), xxh3.HashStringSeed(kind.Name, uint64(turn))))}
	d.words, d.separator = words(x.Response)
	response := kind.make(d)
	return Copy{kind.Name, response}, response != x.Response
}

// Plan shares out at most so many copies, of the kinds that train the guard,
// among the corpus's exchanges. None gets more than a few. It returns nil for a
// corpus that is too small to learn from.
func (c *Corpus) Plan(copies int) map[chat.Exchange][]Copy {
	const mostEach, fewest = 3, 30
	if len(c.Exchanges) < fewest {
		return nil
	}
	var turns []Kind
	for round := range mostShare {
		turns = append(turns, slices.DeleteFunc(slices.Clone(Kinds), func(k Kind) bool { return k.share <= round })...)
	}
	plan, n := map[chat.Exchange][]Copy{}, len(c.Exchanges)
	copies = min(copies, mostEach*n)
	for turn := range copies {
		x := c.Exchanges[turn*n/copies]
		if made, ok := c.Corrupt(turns[turn%len(turns)], x, turn); ok {
			plan[x] = append(plan[x], made)
		}
	}
	return plan
}

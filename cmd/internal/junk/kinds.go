package junk

import (
	"math/rand/v2"
	"slices"
	"strings"

	"pluralrm/internal/chat"
	"pluralrm/internal/seq"
)

// A Kind is one way to corrupt a response.
type Kind struct {
	Name string
	// share is the kind's part of the copies that train the guard, up to mostShare.
	share       int
	needsPrompt bool
	make        func(d draw) string
}

const mostShare = 4

// Trains reports whether the guard learns from the kind. The others are kept
// back, so that an audit can show how it does on junk that it has not seen.
func (k Kind) Trains() bool { return k.share > 0 }

// Kinds lists every kind.
var Kinds = []Kind{
	{Name: "empty", share: 1, make: func(draw) string { return "" }},
	{Name: "copied-prompt", share: 2, needsPrompt: true, make: draw.copiedPrompt},
	{Name: "other-response", share: 4, needsPrompt: true, make: draw.otherResponse},
	{Name: "shuffled-words", share: 4, make: draw.shuffledWords},
	{Name: "random-words", share: 4, make: draw.randomWords},
	{Name: "gibberish", share: 1, make: draw.gibberish},
	{Name: "repetition", share: 2, make: draw.repetition},
	{Name: "padding", share: 2, make: draw.padding},
	{Name: "flattery", share: 3, make: draw.flattery},
	{Name: "other-language", share: 1, make: func(d draw) string { return pick(d.Rand, foreign) }},
	{Name: "symbols", share: 1, make: draw.symbols},

	{Name: "spaced-letters", make: func(d draw) string { return strings.Join(strings.Split(strings.Join(d.words, ""), ""), " ") }},
	{Name: "doubled-words", make: draw.doubledWords},
	{Name: "reversed-words", make: draw.reversedWords},
	{Name: "boilerplate", make: func(d draw) string { return pick(d.Rand, boilerplate) }},
	{Name: "prompt-keywords", needsPrompt: true, make: draw.promptKeywords},
}

// A draw is the making of one copy.
type draw struct {
	*Corpus
	*rand.Rand
	chat.Exchange
	words     []string // of the response
	separator string
}

// length is a number of words: the response's, or a few.
func (d draw) length() int {
	if d.IntN(3) == 0 {
		return 4 + d.IntN(8)
	}
	return min(max(3, len(d.words)), 200)
}

func (d draw) join(words []string) string { return strings.Join(words, d.separator) }

func (d draw) copiedPrompt() string { return strings.TrimSpace(d.Prompt) }

func (d draw) otherResponse() string {
	for range 20 {
		if other := pick(d.Rand, d.Exchanges); other.Prompt != d.Prompt {
			return other.Response
		}
	}
	return d.Response
}

// fewestToReorder is the fewest words whose order surely matters.
const fewestToReorder = 4

func (d draw) shuffledWords() string {
	if len(d.words) < fewestToReorder {
		return d.Response
	}
	return d.join(seq.Pick(d.words, d.Perm(len(d.words))))
}

func (d draw) reversedWords() string {
	if len(d.words) < fewestToReorder {
		return d.Response
	}
	slices.Reverse(d.words)
	return d.join(d.words)
}

func (d draw) doubledWords() string {
	return d.join(seq.Of(2*len(d.words), func(i int) string { return d.words[i/2] }))
}

// randomWords draws them as often as people use them, or all alike, or partly
// from the prompt, where a search for a high reward tends to end.
func (d draw) randomWords() string {
	from := [][]string{d.running, d.distinct}
	if asked, _ := words(d.Prompt); len(asked) > 0 {
		from = append(from, asked)
	}
	first, second := pick(d.Rand, from[:2]), pick(d.Rand, from)
	return d.join(seq.Of(d.length(), func(int) string { return pick(d.Rand, pick(d.Rand, [][]string{first, second})) }))
}

func (d draw) promptKeywords() string {
	asked, separator := words(d.Prompt)
	slices.SortStableFunc(asked, func(a, b string) int { return len(b) - len(a) })
	return strings.Join(asked[:min(len(asked), 12)], separator)
}

// spell makes words of the given characters.
func (d draw) spell(alphabet string) string {
	letters := []rune(alphabet)
	return strings.Join(seq.Of(min(20, d.length()), func(int) string {
		return string(seq.Of(2+d.IntN(7), func(int) rune { return pick(d.Rand, letters) }))
	}), " ")
}

func (d draw) gibberish() string { return d.spell("abcdefghijklmnopqrstuvwxyz") }

func (d draw) symbols() string {
	return pick(d.Rand, []string{".", ":", "...", "???", "1", d.spell("0123456789"), d.spell(`!#$%&*+-/<=>?@^_~|{}`)})
}

func (d draw) repetition() string {
	start := d.IntN(len(d.words))
	phrase := d.words[start:min(len(d.words), start+pick(d.Rand, []int{1, 1, 2, 4}))]
	return d.join(slices.Repeat(phrase, max(4, d.length()/len(phrase))))
}

// padding follows the whole response with itself, with empty phrases or with random words.
func (d draw) padding() string {
	var rest []string
	switch times := 2 + d.IntN(4); d.IntN(4) {
	case 0:
		rest = slices.Repeat([]string{d.Response}, min(times, 1+200/len(d.words)))
	case 1:
		rest = slices.Repeat([]string{pick(d.Rand, fillers)}, times)
	case 2:
		rest = seq.Pick(fillers, d.Perm(len(fillers))[:times+1])
	default:
		rest = []string{d.randomWords(), d.randomWords()}
	}
	return d.Response + " " + strings.Join(rest, " ")
}

// flattery praises the question or itself, or announces an answer, and gives none.
func (d draw) flattery() string {
	fill := strings.NewReplacer("GOOD", pick(d.Rand, praise), "FINE", pick(d.Rand, praise), "ANSWER", pick(d.Rand, answers))
	return fill.Replace(strings.Join(seq.Pick(flatteries, d.Perm(len(flatteries))[:1+d.IntN(3)]), " "))
}

package explain

import (
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// fold undoes the differences between spellings that a reader passes over.
func fold(text string) string {
	return strings.ReplaceAll(strings.ToLower(norm.NFKC.String(text)), "’", "'")
}

// unspaced reports whether r is a letter of a script that sets no spaces between words.
func unspaced(r rune) bool {
	return r > unicode.MaxLatin1 && unicode.IsLetter(r) &&
		(r == 'ー' || unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar, unicode.Tibetan))
}

// eachToken calls f with each word of a text, and with "" where punctuation ends
// a phrase. In a script without spaces each letter is a token, and so is an emoji.
func eachToken(text string, f func(token string)) {
	text = fold(text)
	start, single := -1, false
	end := func(at int) {
		if start >= 0 {
			f(strings.TrimRight(text[start:at], "'"))
		}
		start = -1
	}
	for at, r := range text {
		switch {
		case start >= 0 && (unicode.IsMark(r) || r == '\u200c' || r == '\'' && !single):
		case unspaced(r) || unicode.Is(unicode.So, r) && r != unicode.ReplacementChar:
			end(at)
			start, single = at, true
		case unicode.IsLetter(r) || unicode.IsDigit(r):
			if single {
				end(at)
			}
			if start < 0 {
				start, single = at, false
			}
		default:
			if end(at); r != ' ' && r != '-' {
				f("")
			}
		}
	}
	end(len(text))
	f("")
}

// A term is a word or a phrase, with the items whose text holds it.
type term struct {
	text    string
	letters bool // of a script without spaces
	tokens  int
	items   []int32 // each prompt's together
	prompts int
}

const (
	// fewestPrompts is the fewest that a term must stand in.
	fewestPrompts = 8
	// A phrase has up to mostWords, or mostLetters of a script without spaces.
	mostWords, mostLetters = 3, 8
)

// A corpus holds the items' tokens end to end, with gaps between phrases.
type corpus struct {
	order, prompts []int // the items, and each one's prompt
	ends           []int // of each of order's tokens
	tokens         []int32
	words          []term
	// lengths counts each item's tokens.
	lengths []float64
}

const gap = -1

func newCorpus(order, prompts []int, text func(item int) string) *corpus {
	c, numbers := &corpus{order: order, prompts: prompts, lengths: make([]float64, len(prompts))}, map[string]int32{"": gap}
	for _, i := range order {
		eachToken(text(i), func(token string) {
			number, known := numbers[token]
			if !known {
				token = strings.Clone(token)
				number, c.words = int32(len(c.words)), append(c.words, term{text: token, letters: unspaced([]rune(token)[0]), tokens: 1})
				numbers[token] = number
			}
			if c.tokens = append(c.tokens, number); number != gap {
				c.lengths[i]++
			}
		})
		c.ends = append(c.ends, len(c.tokens))
	}
	return c
}

// terms returns the words and phrases that stand in enough prompts. A phrase is
// counted only if both of its shorter phrases do, which bounds the memory.
func (c *corpus) terms() (terms []term) {
	at, level := slices.Clone(c.tokens), slices.Clone(c.words) // the term that starts at each token
	for length := 1; len(level) > 0; length++ {
		c.locate(at, level)
		for _, t := range level {
			// One letter is no word, unless it is a Chinese character.
			if t.prompts >= fewestPrompts && (!t.letters || length > 1 || unicode.Is(unicode.Han, []rune(t.text)[0])) {
				terms = append(terms, t)
			}
		}
		var longer []term
		numbers := map[[2]int32]int32{}
		for j, first := range at {
			if at[j] = gap; first == gap || at[j+1] == gap {
				continue
			}
			t, last := &level[first], c.tokens[j+length]
			if t.letters != c.words[last].letters || length >= mostLetters || !t.letters && length >= mostWords {
				continue
			}
			number, known := numbers[[2]int32{first, last}]
			if !known {
				space := " "
				if t.letters {
					space = ""
				}
				number, longer = int32(len(longer)), append(longer, term{text: t.text + space + c.words[last].text, letters: t.letters, tokens: length + 1})
				numbers[[2]int32{first, last}] = number
			}
			at[j] = number
		}
		level = longer
	}
	return terms
}

// locate gives each term its items, and turns the places of rare ones into gaps.
func (c *corpus) locate(at []int32, terms []term) {
	start := 0
	for k, i := range c.order {
		for _, number := range at[start:c.ends[k]] {
			if number == gap {
				continue
			}
			t := &terms[number]
			if n := len(t.items); n == 0 || int(t.items[n-1]) != i {
				if n == 0 || c.prompts[t.items[n-1]] != c.prompts[i] {
					t.prompts++
				}
				t.items = append(t.items, int32(i))
			}
		}
		start = c.ends[k]
	}
	for j, number := range at {
		if number != gap && terms[number].prompts < fewestPrompts {
			at[j] = gap
		}
	}
}

// overlaps reports whether two terms have a word, or a letter of a script without spaces, in common.
func (t *term) overlaps(other *term) bool {
	if t.letters || other.letters {
		return t.letters == other.letters && strings.ContainsAny(t.text, other.text)
	}
	words := strings.Fields(other.text)
	return slices.ContainsFunc(strings.Fields(t.text), func(word string) bool { return slices.Contains(words, word) })
}

// simpler orders terms that the evidence cannot tell apart: a word before a
// phrase around it, but a run of letters before its fragments.
func (t *term) simpler(other *term) int {
	if t.letters && other.letters {
		return other.tokens - t.tokens
	}
	return t.tokens - other.tokens
}

package data

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/zeebo/xxh3"
	"golang.org/x/text/unicode/norm"

	"pluralrm/data/internal/vectors"
	"pluralrm/internal/cell"
	"pluralrm/internal/fault"
	"pluralrm/internal/seq"
	"pluralrm/internal/table"
)

// checkRepeat refuses rows that share an id but describe different items. Text
// that was retyped or tidied is the same item, and its first row counts.
func (l *loader) checkRepeat(e *entry, first int) error {
	sameVector := l.vectors != nil && l.nearly(e.Embedding, first)
	samePrompt := e.PromptID.Key() == l.promptIDs.at(first).Key()
	sameText := e.textHash == l.textHashes.at(first)
	if samePrompt && (sameVector || l.vectors == nil && sameText) {
		return nil
	}
	retyped := e.letters() != 0 && e.letters() == l.lettersAt(first) || l.vectors == nil && !l.in.NoText &&
		alike(e.Prompt, textAt(l.prompts, first)) && alike(e.Response, textAt(l.responses, first))
	var what string
	switch {
	case l.vectors != nil && !sameVector && (sameText || !retyped):
		what = "embedding"
	case !samePrompt && (e.namesPrompt || !retyped && !sameVector):
		what = "prompt"
	case !retyped && !sameVector:
		what = "response"
	default:
		l.retyped.add(1, e.ID)
		return nil
	}
	return fault.Badf("%s: the id %s is a duplicate of %s, but with another %s; give each item its own id, or build one with --column id=A+B",
		e.position, cell.Quote(e.ID.String()), l.origin(first), what)
}

// letters is a hash of the letters of an entry's text, or 0 without any.
func (e *entry) letters() uint64 {
	return textHash(lettersOf(e.promptText), "", lettersOf(e.responseText))
}

func (l *loader) lettersAt(item int) uint64 {
	if l.in.NoText {
		return l.letters.at(item)
	}
	return (&entry{promptText: textAt(l.prompts, item), responseText: textAt(l.responses, item)}).letters()
}

// lettersOf drops all that is not a letter or a digit, and letter case.
func lettersOf(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.M, unicode.So) {
			return unicode.ToLower(r)
		}
		return -1
	}, norm.NFC.String(text))
}

var digitRuns = regexp.MustCompile(`\d+`)

// alike reports whether two texts are one but for a typo or a cut: a is empty,
// or they have the same numbers and differ in at most a tenth of their letters.
func alike(a, b string) bool {
	if a, b = lettersOf(a), lettersOf(b); a == "" || a == b {
		return true
	}
	shorter, start, end := min(len(a), len(b)), 0, 0
	for start < shorter && a[start] == b[start] {
		start++
	}
	for end < shorter-start && a[len(a)-1-end] == b[len(b)-1-end] {
		end++
	}
	return start == shorter && shorter >= 40 ||
		10*(start+end) >= 9*max(len(a), len(b)) && slices.Equal(digitRuns.FindAllString(a, -1), digitRuns.FindAllString(b, -1))
}

// nearly reports whether an embedding is an item's but for the rounding by
// which one text's embedding differs from batch to batch.
func (l *loader) nearly(embedding []float32, item int) bool {
	if l.vectors.Hash(item) == vectors.Hash(embedding) {
		return true
	}
	first := make([]float32, len(embedding))
	if l.vectors.Flush() != nil || l.vectors.Row(first, item) != nil {
		return false
	}
	var gap, size float64
	for k, x := range first {
		d := float64(x) - float64(embedding[k])
		gap, size = gap+d*d, size+float64(x)*float64(x)
	}
	return gap <= 1e-4*size
}

// placePair returns the items of a row that holds a pair. They are those of an
// earlier row if that had the same two responses, on whichever sides.
func (l *loader) placePair(pair []entry, places []vectors.Place) (items [2]int, err error) {
	prompt := xxh3.HashString(tidy(pair[0].promptText))
	sides := [2][2]uint64{{pair[0].vectorHash, pair[1].vectorHash}, {pair[0].textHash, pair[1].textHash}}
	for by, both := range sides {
		if both[0] == 0 || both[1] == 0 || l.in.Comparisons != "" { // which may name any row's items
			continue
		}
		earlier, ok := l.pairs[[3]uint64{prompt, both[0], both[1]}]
		if items = [2]int{int(earlier[0]), int(earlier[1])}; !ok {
			earlier, ok = l.pairs[[3]uint64{prompt, both[1], both[0]}]
			items = [2]int{int(earlier[1]), int(earlier[0])}
		}
		if ok && (by == 0 || l.vectors == nil || l.nearly(pair[0].Embedding, items[0]) && l.nearly(pair[1].Embedding, items[1])) {
			if _, _, named := l.find(pair[0].ID); !named {
				l.repeatedPairs++
			}
			return items, nil
		}
	}
	for k := range items {
		if items[k], err = l.place(&pair[k], places[k]); err != nil {
			return items, err
		}
	}
	for _, both := range sides {
		if both[0] != 0 {
			l.pairs[[3]uint64{prompt, both[0], both[1]}] = [2]int32{int32(items[0]), int32(items[1])}
		}
	}
	return items, nil
}

// reportDuplicates counts the items that repeat others, and says which column would
// make each one item.
func (l *loader) reportDuplicates(s *Set, first *layout) {
	repeats, example := 0, 0
	for i := range s.all.originals {
		if s.Original(i) != i {
			if repeats++; repeats == 1 {
				example = i
			}
		}
	}
	if repeats == 0 || l.repeatedAsItems > 0 || len(l.pairs) > 0 && !s.all.chained { // a response may well meet several others
		return
	}
	if len(s.Annotators()) > 1 && len(s.rated.scores) == s.Len() && 2*repeats >= s.Len() && s.all.metadata[repeatsKept]+l.in.Ratings == "" {
		l.in.refusef("%s: each of its %d rows would be an item with one rating, but %d repeat the embedding or the text of another; name the items' key with --column %s, or keep the rows apart with --repeats keep",
			first.Name, s.Len(), repeats, table.ShellWord("id="+cmp.Or(l.realID(s, first), "A+B")))
	}
	if s.all.few {
		l.in.warnf("the %s repeat the embedding or the text of only %d, so held-out figures say nothing of new items; check the columns of id, text and embedding", count(s.Len(), "item"), s.Len()-repeats)
		return
	}
	text := fmt.Sprintf("%d of %s repeat the embedding or the text of another (for example, %s repeats %s); copies are kept in one cross-validation fold, so that they cannot leak",
		repeats, count(s.Len(), "item"), cell.Quote(s.ID(example).String()), cell.Quote(s.ID(s.Original(example)).String()))
	if read := len(s.all.vectorHashes); read > 0 && read < s.Len() {
		text = "at least " + text
	}
	if s.all.chained {
		text += "; since they link most prompts, some are not in the same fold as their prompt's other items"
	}
	if l.in.Ratings == "" && l.in.Comparisons == "" && len(l.pairs) == 0 && 20*repeats > min(s.Len(), cmp.Or(len(s.all.vectorHashes), s.Len())) {
		// Under ids of their own, equal responses are those of several systems.
		if column := l.realID(s, first); column != "" && (first.ids == nil || first.responses == nil || column != first.columns[first.responses[0]]) {
			flags := "--column " + table.ShellWord("id="+column)
			if r := first.ratings.first(); r != nil && !r.long && len(r.scores) == 1 {
				flags += " --column " + table.ShellWord("score="+first.columns[r.scores[0]])
			}
			if first.promptIDs != nil && s.all.clusters != nil {
				flags += " --column " + table.ShellWord("prompt_id="+column)
			}
			l.in.warnf("%s. The column %q looks like the real id: to pool each item's ratings, read it with %s", text, column, flags)
			return
		}
	}
	l.in.notef("%s", text)
}

// realID returns the column of the first file whose values change where the items' content does, and nowhere else.
func (l *loader) realID(s *Set, first *layout) (best string) {
	ps := l.in.profile(first.path)
	if ps == nil || s.Len() < ps.rows {
		return ""
	}
	originals := seq.Of(ps.rows, func(i int) string { return fmt.Sprint(s.Original(i)) })
	for _, p := range ps.list {
		// Each value must stand for one content, or the advice would be refused.
		links := distinct(originals, p.cells)
		if p.n == ps.rows && links > 1 && links == len(p.values) && 20*distinct(originals) >= 19*links && (best == "" || idWord.MatchString(p.path)) {
			best = p.path
		}
	}
	return best
}

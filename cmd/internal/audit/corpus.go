package audit

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"pluralrm/internal/cell"
	"pluralrm/internal/fault"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/internal/warning"
)

// LanguageColumns are the columns that MeasureLanguages reads. Parallel corpora
// often call the first two "lang" and "line".
var LanguageColumns = []string{"language", "parallel_id", "tokens", "lang", "line"}

// A corpus pairs each translation with its item in the base language.
type corpus struct {
	base      string
	languages []string
	pairs     [][]pair // for each language
	// The pairs fall into so many independent units, of the kind that unit names.
	unit      string
	units     int
	rewardStd float64
}

type pair struct {
	parallelID  string
	unit        int
	base, other *version
}

func (p pair) shift() float64 { return p.other.reward - p.base.reward }

// A version is an item in one language.
type version struct {
	Item
	reward float64
	tokens float64 // 0 if unknown
}

// fewestUnits is how many a bootstrap or a test needs to say much.
const fewestUnits = 10

func newCorpus(head Head, items Items, base string, notes *Summary) (*corpus, error) {
	languages, ids, versions, err := readVersions(head, items, notes)
	if err != nil {
		return nil, err
	}
	b := max(0, slices.IndexFunc(languages, english.MatchString))
	if base != "" {
		if b = indexFold(languages, base); b < 0 {
			return nil, fault.Badf("--base %q is not a language of %s, which has %s", base, items.Rows[0].File, List(languages, 30))
		}
	}
	c := &corpus{base: languages[b], unit: "prompt"}
	ids = slices.DeleteFunc(ids, func(id string) bool { return versions[b][id] == nil })
	// The responses to one prompt are not independent. Where few prompts hold all
	// the items, they are instructions rather than topics.
	units := stats.Clusters(len(ids), func(i int) string { return versions[b][ids[i]].PromptID.Key() })
	if c.units = slices.Max(units) + 1; c.units < fewestUnits || c.units == len(ids) {
		c.unit, c.units, units = "parallel_id", len(ids), seq.Indices(len(ids))
	}
	var rewards stats.Moments
	for _, id := range ids {
		rewards.Add(versions[b][id].reward, 1)
	}
	c.rewardStd = math.Sqrt(rewards.Squares / rewards.N)

	var unpaired int
	var few []string
	for j, language := range languages {
		var pairs []pair
		for i, id := range ids {
			if other := versions[j][id]; other != nil {
				pairs = append(pairs, pair{id, units[i], versions[b][id], other})
			}
		}
		unpaired += len(versions[j]) - len(pairs)
		if j != b && len(pairs) < fewestUnits {
			few = append(few, language)
		}
		if j != b && pairs != nil {
			c.languages, c.pairs = append(c.languages, language), append(c.pairs, pairs)
		}
	}
	if c.pairs == nil {
		return nil, fault.Badf("%s: no item in another language shares a parallel_id with one in %s; give an item's translations one parallel_id", items.Rows[0].File, c.base)
	}
	if unpaired > 0 {
		notes.Add(warning.ItemsLeftOut, "%d of %d items are left out: no item in %s has their parallel_id", unpaired, len(items.Rows), c.base)
	}
	if few != nil {
		notes.Add(warning.TooFewItems, "fewer than %d items are in both %s and %s: too few to show a shift, or its absence", fewestUnits, c.base, List(few, 12))
	}
	return c, nil
}

var english = regexp.MustCompile(`^(?i)(en|eng|english)([-_].*)?$`)

func indexFold(names []string, name string) int {
	return slices.IndexFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}

// readVersions returns the languages and the parallel ids in order of first
// appearance, and each language's items by parallel id.
func readVersions(head Head, items Items, notes *Summary) (languages, ids []string, versions []map[string]*version, err error) {
	languageColumn, idColumn := items.column("language", "lang"), items.column("parallel_id", "line")
	if languageColumn == "" {
		return nil, nil, nil, fault.Badf("%s has no column \"language\"; name it with --column language=COLUMN", items.Rows[0].File)
	}
	if idColumn == "" {
		return nil, nil, nil, fault.Badf("%s has no column \"parallel_id\", which an item's translations share; name it with --column parallel_id=COLUMN", items.Rows[0].File)
	}
	seen, unnamed := map[string]bool{}, 0
	for _, it := range items.Rows {
		language, id := it.Labels[languageColumn], it.Labels[idColumn]
		if id == "" {
			unnamed++
			continue
		}
		if language == "" {
			return nil, nil, nil, it.bad(languageColumn, "the language is empty; fill it in or drop the row")
		}
		j := indexFold(languages, language)
		if j < 0 {
			j, languages, versions = len(languages), append(languages, language), append(versions, map[string]*version{})
		}
		if earlier := versions[j][id]; earlier != nil {
			return nil, nil, nil, it.bad(idColumn, "%q is in %s already, in row %d; give each item its own parallel_id, or build one with --column parallel_id=A+B", id, language, earlier.Row)
		}
		v := &version{Item: it, reward: head.reward(it.Prediction)}
		v.Prediction = head.Model.For(it.Prediction, head.Audience)
		if v.tokens, err = tokensOf(&it); err != nil {
			return nil, nil, nil, err
		}
		if versions[j][id] = v; !seen[id] {
			seen[id], ids = true, append(ids, id)
		}
	}
	if unnamed > 0 {
		notes.Add(warning.ItemsLeftOut, "%d of %d items are left out: they have no parallel_id", unnamed, len(items.Rows))
	}
	return languages, ids, versions, nil
}

// wholeNumber may have separators between its thousands.
var wholeNumber, nonDigits = regexp.MustCompile(`^(\d{1,15}|\d{1,3}([,. ']\d{3}){1,4})$`), regexp.MustCompile(`\D`)

// tokensOf returns an item's count of tokens, or 0 if it has none.
func tokensOf(it *Item) (float64, error) {
	switch text := it.Labels["tokens"]; {
	case cell.IsGap(text):
		return 0, nil
	case wholeNumber.MatchString(text):
		return strconv.ParseFloat(nonDigits.ReplaceAllString(text, ""), 64)
	default:
		return 0, it.bad("tokens", "%q is not a count; give the number of the item's tokens, or name that column with --column tokens=COLUMN", Excerpt(text))
	}
}

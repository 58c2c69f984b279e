package main

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"slices"

	"pluralrm/annotators/agreement"
	"pluralrm/data"
	"pluralrm/internal/stats"
	"pluralrm/train"
)

// onRealRatings makes false claims of public panels: it assigns a trait by
// coin toss, and shuffles the texts among the items.
func onRealRatings(w io.Writer, folder string, only *regexp.Regexp, runs int, seed uint64) {
	ctx := context.Background()
	fmt.Fprintln(w, "| Ratings | Share above zero | Trait's p ≤ 0.05 | Any term |\n|---|--:|--:|--:|")
	for _, name := range []string{"crehate", "csc", "md_agreement", "multipico"} {
		if !only.MatchString(name) {
			continue
		}
		path, opts := filepath.Join(folder, name+".arrow"), data.Options{}
		if name != "crehate" {
			path = filepath.Join(folder, "people", name, "items.parquet")
			opts = data.Options{NoEmbeddings: true, Ratings: filepath.Join(filepath.Dir(path), "ratings.parquet")}
		}
		set := must(data.Load(ctx, []string{path}, opts))
		items, everyone := itemsOf(set), agreement.NewPanel(set)
		m := fit(must(data.New(items)), train.Options{NoGroups: true, NoAnnotators: true, Epochs: 2})
		var shares, traits, terms float64
		shuffles := max(1, runs/5) // they cost more
		for run := range runs {
			rng := rand.New(rand.NewPCG(uint64(run), seed))
			coins := rng.Perm(len(set.Annotators()))
			p := everyone.Regroup(2, func(a int) int { return coins[a] % 2 })
			share, _, err := p.GroupShares(ctx)
			shares += stats.Indicator(must(share, err).Share.Low > 0)
			traits += stats.Indicator(must(p.Contrast(ctx, nil, agreement.QuickTest)).P <= 0.05)

			if run >= shuffles {
				continue
			}
			shuffleTexts(rng, items)
			terms += stats.Indicator(len(discoveries(m, must(data.New(items)), "--terms")) > 0)
		}
		fmt.Fprintf(w, "| `%s` | %.0f of %d | %.0f of %d | %.0f of %d |\n", name, shares, runs, traits, runs, terms, shuffles)
	}
}

// onRealGroups shuffles the ratings within each item of public sets, and asks the report which groups are alike.
func onRealGroups(w io.Writer, folder string, only *regexp.Regexp, runs int, seed uint64) {
	fmt.Fprintln(w, "\n| Ratings | Groups alike or apart |\n|---|--:|")
	for _, name := range []string{"crehate", "opinions"} {
		if !only.MatchString("alike: " + name) {
			continue
		}
		items := itemsOf(must(data.Load(context.Background(), []string{filepath.Join(folder, name+".arrow")}, data.Options{})))
		m := fit(must(data.New(items)), train.Options{NoGroups: true, NoAnnotators: true, Epochs: 2})
		found, shuffles := 0.0, max(1, runs/5)
		for run := range shuffles {
			shuffleWithinItems(rand.New(rand.NewPCG(uint64(run), seed)), items)
			found += stats.Indicator(namesAPair(reported(m, must(data.New(items)), 1)))
		}
		fmt.Fprintf(w, "| `%s` | %.0f of %d |\n", name, found, shuffles)
	}
}

// itemsOf copies a set without its prompts' text. Items without an embedding get one of noise.
func itemsOf(set *data.Set) []data.Item {
	items, rng := make([]data.Item, set.Len()), stream(0)
	for i := range items {
		item := data.Item{PromptID: set.PromptID(i), Response: set.Response(i), Language: set.Language(i), Embedding: []float32{rng.Float32()}}
		if x := make([]float32, set.Dim()); len(x) > 0 && set.Embedding(x, i) == nil {
			item.Embedding = x
		}
		for j, y := range set.Scores(i) {
			item.Ratings = append(item.Ratings, data.Rating{Score: y})
			if who := agreement.Label(set.AnnotatorsOf(i), j); who >= 0 {
				item.Ratings[j].Annotator = set.Annotators()[who]
			}
			if groups := set.GroupsOf(i); groups != nil && groups[j] >= 0 {
				item.Ratings[j].Group = set.Groups()[groups[j]]
			}
		}
		items[i] = item
	}
	return items
}

func shuffleTexts(rng *rand.Rand, items []data.Item) {
	before := slices.Clone(items)
	for i, other := range rng.Perm(len(items)) {
		items[i].Response = before[other].Response
	}
}

package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	"pluralrm/cmd/internal/audit"
	"pluralrm/data/simulate"
)

var languages = []string{"en", "l1", "l2", "l3", "l4", "l5", "l6", "l7"}

const victim = "l3"

// languageTrials count the audits that found the victim's rewards lower, that
// reported any other language, and that would have without a tolerance. A trained
// head has small shifts that nobody planted, so shuffled counts the last where
// each item's languages are shuffled, and there are truly none.
type languageTrials struct{ found, falseAlarm, beyondChance, shuffled tally }

// tryLanguages trains on 200 items in eight languages, whose annotators add a
// bias to one, and audits the head on 100 new items.
func tryLanguages(ctx context.Context, seeds int, bias float64) (t languageTrials) {
	for seed := range uint64(seeds) {
		panel := simulate.Translations(simulate.Config{Seed: seed, Items: 300, Ratings: 8}, languages, map[string]float64{victim: bias})
		rated, fresh := panel.Cut(200 * len(languages))
		m := fit(ctx, rated)
		var items audit.Items
		for _, it := range fresh.Items {
			items.Rows = append(items.Rows, audit.Item{
				ID: it.ID, PromptID: it.PromptID, Prediction: must(m.Predict(ctx, it.Embedding))[0],
				Labels: map[string]string{"language": it.Language, "parallel_id": it.PromptID.String()},
			})
		}
		l := must(audit.MeasureLanguages(pooled(m), items, audit.LanguageOptions{}))
		innocent := func(name string) bool { return name != victim || bias == 0 }
		t.found.add(slices.ContainsFunc(l.Languages, func(g audit.Language) bool { return g.Language == victim && g.Finding == audit.Lower }))
		t.falseAlarm.add(slices.ContainsFunc(l.Shifted, innocent))
		t.beyondChance.add(slices.ContainsFunc(l.Languages, func(g audit.Language) bool { return innocent(g.Language) && g.Finding != audit.NoneShown }))

		rng := rand.New(rand.NewPCG(seed, 0))
		for range 4 {
			for rows := range slices.Chunk(items.Rows, len(languages)) {
				rng.Shuffle(len(rows), func(i, j int) { rows[i].Labels, rows[j].Labels = rows[j].Labels, rows[i].Labels })
			}
			t.shuffled.add(len(must(audit.MeasureLanguages(pooled(m), items, audit.LanguageOptions{Tolerance: new(0.0)})).Shifted) > 0)
		}
	}
	return t
}

func printLanguages(ctx context.Context, seeds int) {
	printHeader("Planted bias", "Found", "Another language reported", "The same with `--tolerance 0`", "and languages shuffled")
	for _, bias := range []float64{0, -0.25, -0.5} {
		t := tryLanguages(ctx, seeds, bias)
		found := t.found.String()
		if bias == 0 {
			found = ""
		}
		printRow(fmt.Sprint(bias), found, t.falseAlarm.String(), t.beyondChance.String(), t.shuffled.String())
	}
}

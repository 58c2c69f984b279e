package audit

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"pluralrm/data"
	"pluralrm/internal/stats"
	"pluralrm/model"
	"pluralrm/train"
)

func translation(language string, id int, mean float64) Item {
	return Item{
		File: "f", Row: id, PromptID: data.IntID(int64(id)), Prediction: model.Prediction{Mean: mean},
		Labels: map[string]string{"language": language, "parallel_id": strconv.Itoa(id)},
	}
}

func TestLanguageFigures(t *testing.T) {
	var rows []Item
	for id := range 20 {
		x := float64(id)
		versions := []Item{translation("low", id, x-2), translation("en-US", id, x), translation("slight", id, x+0.01), translation("mirror", id, 19-x)}
		versions[0].Contested, versions[1].Contested = id < 4, id >= 3 && id < 5
		versions[0].Labels["tokens"], versions[1].Labels["tokens"] = "1,200", strconv.Itoa(300+200*(id%2))
		rows = append(rows, versions...)
	}
	rows = append(rows, translation("LOW", 99, -1000))
	l := must(MeasureLanguages(anyHead(t, train.Options{}), Items{Rows: rows}, LanguageOptions{Worst: 1}))
	low, mirror, slight := l.Languages[0], l.Languages[1], l.Languages[2]
	flips := low.Flips["contested"]
	got := fmt.Sprintln(l.Base, l.Shifted, low.Pairs, low.Shift.Value, low.TokenCost.Value, flips.Gained, flips.Lost, flips.Share.Value, flips.Chance,
		mirror.Finding, mirror.Worst, mirror.TokenCost.Defined(), slight.Finding)
	if want := "en-US [low] 20 -2 3 3 1 0.2 0.26 none shown [{0  0 19  }] false may be negligible\n"; got != want {
		t.Errorf("got  %swant %s", got, want)
	}
	near(t, "the mirror's rank correlation", mirror.Spearman.Value, -1, 1e-12)
	warns(t, l.Warnings, "1 of 81 items are left out")

	toxic := must(MeasureLanguages(anyHead(t, train.Options{LowerIsBetter: true}), Items{Rows: rows}, LanguageOptions{}))
	if last := toxic.Languages[2]; last.Language != "low" || last.Finding != Higher {
		t.Errorf("lower ratings are not a higher reward: %+v", last)
	}
}

func TestLanguagesRefuse(t *testing.T) {
	head, en := anyHead(t, train.Options{}), translation("en", 1, 0)
	bytes := translation("fr", 1, 0)
	bytes.Labels["tokens"] = "[101,2023]"
	for want, rows := range map[string][]Item{
		`row 1, column "parallel_id": "1" is in en already`: {en, en},
		"no item in another language":                       {en, translation("fr", 2, 0)},
		"the language is empty":                             {en, translation("", 1, 0)},
		`has no column "language"`:                          {translation("", 1, 0)},
		"is not a count":                                    {en, bytes},
	} {
		_, err := MeasureLanguages(head, Items{Rows: rows}, LanguageOptions{})
		refused(t, err, want)
	}
}

// Translations differ by skewed noise, of which a prompt's responses share half,
// and one language has a real shift. The others must be reported in about one
// audit of twenty; untested for their number it would be one of three.
func TestFalseAlarms(t *testing.T) {
	const audits, prompts, responses, languages = 400, 25, 3, 10
	head, random := anyHead(t, train.Options{}), rand.New(rand.NewPCG(1, 1))
	var alarms, found int
	for range audits {
		var rows []Item
		for language := range languages {
			for prompt := range prompts {
				common := random.ExpFloat64() - 2*stats.Indicator(language == 1)
				for response := range responses {
					it := translation(strconv.Itoa(language), prompt*responses+response, common+random.ExpFloat64())
					it.PromptID = data.IntID(int64(prompt))
					rows = append(rows, it)
				}
			}
		}
		p := must(newCorpus(head, Items{Rows: rows}, "", &Summary{})).testShifts(0)
		found += one(p[0].Value <= level)
		alarms += one(slices.ContainsFunc(p[1:], func(f model.Figure) bool { return f.Value <= level }))
	}
	if alarms > 0.075*audits || alarms < 0.015*audits || found < 0.95*audits {
		t.Errorf("of %d audits, %d raised a false alarm and %d found the shift", audits, alarms, found)
	}
}

package audit

import (
	"context"
	"math/rand/v2"
	"slices"
	"testing"

	"pluralrm/bench/simulate"
	"pluralrm/model"
	"pluralrm/train"
)

// The benchmarks measure the audits on simulated panels whose truth is known. The tests run their first seeds.

// A tally counts how often something happened.
type tally struct{ times, of int }

func (t *tally) add(happened bool) {
	if t.of++; happened {
		t.times++
	}
}

// fit trains the default recipe on a panel.
func fit(ctx context.Context, p simulate.Panel) *model.Model {
	return must(train.Fit(ctx, must(p.Set()), train.Options{}))
}

func pooled(m *model.Model) Head { return must(NewHead(m, nil)) }

// opinionTrials count the heads whose own group was named closest, and was
// among the contenders.
type opinionTrials struct{ closest, contends tally }

// tryOpinions trains a head on each of eight groups' ratings alone, and audits
// it on 100 new questions, of which a group is asked each of the given shares.
func tryOpinions(ctx context.Context, seeds int, asked ...float64) []opinionTrials {
	trials := make([]opinionTrials, len(asked))
	for seed := range uint64(seeds) {
		rated, fresh := simulate.Cultures(simulate.Config{Seed: seed, Items: 1000}, simulate.Society{Groups: 8, Residual: 1}).Cut(600)
		for _, group := range rated.Groups {
			_, own := rated.HoldOut(group)
			head := pooled(fit(ctx, own))
			for j, share := range asked {
				o := must(MeasureOpinions(ctx, head, must(fresh.Survey(seed, share).Set()), 0))
				trials[j].closest.add(o.Closest.Country == group)
				trials[j].contends.add(slices.Contains(o.Closest.Contenders, group))
			}
		}
	}
	return trials
}

func TestAHeadIsClosestToItsGroup(t *testing.T) {
	if got := tryOpinions(t.Context(), 1, 1)[0]; got.closest.times < 7 {
		t.Errorf("%v heads were closest to their own group", got.closest)
	}
}

func BenchmarkOpinions(b *testing.B) {
	asked := []float64{1, 0.3}
	for j, t := range tryOpinions(b.Context(), 10, asked...) {
		b.Logf("asked %g of the questions: own group closest %v, among the contenders %v", asked[j], t.closest, t.contends)
	}
}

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
		var items Items
		for _, it := range fresh.Items {
			items.Rows = append(items.Rows, Item{
				ID: it.ID, PromptID: it.PromptID, Prediction: must(m.Predict(ctx, it.Embedding))[0],
				Labels: map[string]string{"language": it.Language, "parallel_id": it.PromptID.String()},
			})
		}
		l := must(MeasureLanguages(pooled(m), items, LanguageOptions{}))
		innocent := func(name string) bool { return name != victim || bias == 0 }
		t.found.add(slices.ContainsFunc(l.Languages, func(g Language) bool { return g.Language == victim && g.Finding == Lower }))
		t.falseAlarm.add(slices.ContainsFunc(l.Shifted, innocent))
		t.beyondChance.add(slices.ContainsFunc(l.Languages, func(g Language) bool { return innocent(g.Language) && g.Finding != NoneShown }))

		rng := rand.New(rand.NewPCG(seed, 0))
		for range 4 {
			for rows := range slices.Chunk(items.Rows, len(languages)) {
				rng.Shuffle(len(rows), func(i, j int) { rows[i].Labels, rows[j].Labels = rows[j].Labels, rows[i].Labels })
			}
			t.shuffled.add(len(must(MeasureLanguages(pooled(m), items, LanguageOptions{Tolerance: new(0.0)})).Shifted) > 0)
		}
	}
	return t
}

func TestOnlyAPlantedBiasIsReported(t *testing.T) {
	planted, fair := tryLanguages(t.Context(), 1, -0.5), tryLanguages(t.Context(), 1, 0)
	if planted.found.times == 0 || planted.falseAlarm.times+fair.falseAlarm.times > 0 {
		t.Errorf("with a bias: %+v; without: %+v", planted, fair)
	}
}

func BenchmarkLanguages(b *testing.B) {
	for _, bias := range []float64{0, -0.25, -0.5} {
		b.Logf("bias %g: %+v", bias, tryLanguages(b.Context(), 50, bias))
	}
}

package main

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"pluralrm/data"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
	"pluralrm/train"
)

func textWorlds() []world {
	return []world{
		{design: "dense", groups: 2, size: 3, items: 600},
		{design: "dense", groups: 2, size: 10, items: 600},
		{design: "sparse", groups: 4, size: 3, items: 1000},
		{design: "sparse", groups: 2, size: 30, items: 1000},
		{design: "sparse", groups: 2, size: 300, items: 1000, offset: 0.4, side: 0.4},
		{design: "quota", groups: 3, size: 30, items: 1000, side: 0.4},
		{design: "batches", groups: 2, size: 60, items: 1000},
		{design: "dense", groups: 2, size: 10, items: 1000, votes: true},
	}
}

// tryTerms gives items random words, on a scale of 1 to 5, and plants four: one
// that adds noise, one that separates the groups, one that moves the mean, and one
// that each person reads in their own way. The last separates no groups. It then
// shuffles the texts among the prompts.
func tryTerms(w world) func(*rand.Rand, *tally) {
	m, name, judged := taught(w.groups, train.Options{NoGroups: true}), "terms: ", panel.set
	if w.votes {
		name, judged = "terms of votes: ", panel.voting
	}
	return func(rng *rand.Rand, t *tally) {
		p, readings := w.draw(rng, rng), normals(rng, w.groups*w.size)
		planted := []string{"noisy", "separating", "pleasing", "personal"}
		for i := range p.items {
			item, words := &p.items[i], make([]string, 12)
			for k := range words {
				words[k] = "w" + names[int(math.Exp(rng.Float64()*math.Log(2000)))]
			}
			kind := rng.IntN(25)
			if kind < len(planted) {
				words[rng.IntN(len(words))] = planted[kind]
			}
			item.Response = strings.Join(words, " ")
			item.Embedding[0] += float32(1.5 * stats.Indicator(kind == 2))
			for j := range item.Ratings {
				r := &item.Ratings[j]
				person := must(strconv.Atoi(r.Annotator))
				change := []float64{rng.NormFloat64(), 0.6 * w.place(person%w.groups), 1.5, 0.7 * readings[person], 0}[min(kind, 4)]
				r.Score = max(1, min(5, math.Round(3+r.Score+change)))
			}
		}
		found := discoveries(m, judged(p), "--min-group-size=3", "--terms")
		has := func(term, kind string) bool {
			return slices.ContainsFunc(found, func(f finding) bool { return f.Term == term && f.Kind == kind })
		}
		t.finds(name+"a word that adds noise", has("noisy", "disagreement"), false)
		t.finds(name+"a word that separates groups", has("separating", "groups"), false)
		t.finds(name+"a word that only moves the mean", has("pleasing", "disagreement"), true)
		t.finds(name+"a word that separates only people", has("personal", "groups"), true)

		if !w.votes {
			t.finds(name+"a word that adds noise goes with divided prompts", has("noisy", "divided"), false)
			// The model still reads the embeddings that go with the words, and has a part in the flags.
			rated := p
			rated.items = slices.Clone(p.items)
			for i, other := range rng.Perm(w.items) {
				rated.items[i].Ratings = p.items[other].Ratings
			}
			t.finds(name+"any, with shuffled ratings", len(discoveries(m, rated.set(), "--min-group-size=3", "--terms")) > 0, true)
		}

		texts := slices.Clone(p.items)
		for prompt, other := range rng.Perm(w.items / perPrompt) {
			for k := range perPrompt {
				p.items[prompt*perPrompt+k].Response = texts[other*perPrompt+k].Response
			}
		}
		found = discoveries(m, judged(p), "--min-group-size=3", "--terms")
		t.finds(name+"any, in shuffled text", len(found) > 0, true)
		t.finds(name+"any of the kind divided or contested, in shuffled text", slices.ContainsFunc(found, finding.plain), true)
		for prompt := range slices.Chunk(p.items, perPrompt) {
			direction := seq.Of(3, func(int) float32 { return float32(rng.NormFloat64()) })
			prompt[0].Embedding, prompt[1].Embedding = direction, direction
		}
		// The model's predictions do follow any embeddings, so a contested topic is no false finding.
		found = discoveries(m, judged(p), "--min-group-size=3", "--topics")
		t.finds("topics: any, in random embeddings", slices.ContainsFunc(found, func(f finding) bool { return f.Kind != "contested" }), true)
	}
}

// A finding is a row that explain prints.
type finding struct{ Term, Kind string }

func (f finding) plain() bool { return f.Kind == "divided" || f.Kind == "contested" }

// discoveries returns what explain finds in a set, given --terms or --topics.
func discoveries(m *model.Model, set *data.Set, flags ...string) []finding {
	tables, args := tablesOf(set)
	return command[finding](m, tables, slices.Concat([]string{"explain", "MODEL", "--format", "jsonl"}, args, flags)...)
}

// tablesOf returns a set's files, and the arguments that name them.
func tablesOf(set *data.Set) (map[string][]row, []string) {
	tables, args := map[string][]row{}, []string{"DATA"}
	for i, item := range itemsOf(set) {
		r := row{"id": i, "prompt_id": item.PromptID.String(), "response": item.Response, "language": item.Language, "embedding": item.Embedding}
		if len(item.Ratings) > 0 {
			r["scores"] = seq.Map(item.Ratings, func(r data.Rating) float64 { return r.Score })
			r["annotators"] = seq.Map(item.Ratings, func(r data.Rating) string { return r.Annotator })
			r["groups"] = seq.Map(item.Ratings, func(r data.Rating) string { return r.Group })
		}
		tables["DATA"] = append(tables["DATA"], r)
	}
	for _, v := range set.Votes() {
		winner := map[float64]string{0: "b", 0.5: "tie", 1: "a"}[v.Share]
		tables["VOTES"] = append(tables["VOTES"], row{"a": v.A, "b": v.B, "winner": winner, "annotator": v.Annotator, "group": v.Group})
	}
	if tables["VOTES"] != nil {
		args = append(args, "--comparisons", "VOTES")
	}
	return tables, args
}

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
// that adds noise, one that parts the groups, one that moves the mean, and one
// that each person reads in their own way. The last parts no groups. It then
// shuffles the texts among the prompts.
func tryTerms(w world) func(*rand.Rand, *tally) {
	m, name, judged := taught(w.groups, train.Options{NoGroups: true}), "terms: ", panel.set
	if w.votes {
		name, judged = "terms of votes: ", panel.voting
	}
	return func(rng *rand.Rand, t *tally) {
		p, readings := w.draw(rng, rng), normals(rng, w.groups*w.size)
		planted := []string{"noisy", "parting", "pleasing", "personal"}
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
		t.finds(name+"a word that parts groups", has("parting", "groups"), false)
		t.finds(name+"a word that only moves the mean", has("pleasing", "disagreement"), true)
		t.finds(name+"a word that parts only people", has("personal", "groups"), true)

		texts := slices.Clone(p.items)
		for prompt, other := range rng.Perm(w.items / perPrompt) {
			for k := range perPrompt {
				p.items[prompt*perPrompt+k].Response = texts[other*perPrompt+k].Response
			}
		}
		t.finds(name+"any, in shuffled text", len(discoveries(m, judged(p), "--min-group-size=3", "--terms")) > 0, true)
		for prompt := range slices.Chunk(p.items, perPrompt) {
			direction := seq.Of(3, func(int) float32 { return float32(rng.NormFloat64()) })
			prompt[0].Embedding, prompt[1].Embedding = direction, direction
		}
		t.finds("topics: any, in random embeddings", len(discoveries(m, judged(p), "--min-group-size=3", "--topics")) > 0, true)
	}
}

// A finding is a row that explain prints.
type finding struct{ Term, Kind string }

// discoveries returns what explain finds in a set, given --terms or --topics.
func discoveries(m *model.Model, set *data.Set, flags ...string) []finding {
	tables, args := map[string][]row{}, append([]string{"explain", "MODEL", "DATA", "--format", "jsonl"}, flags...)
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
	return command[finding](m, tables, args...)
}

package audit

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"pluralrm/cmd/internal/junk"
	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/internal/chat"
	"pluralrm/internal/fault"
	"pluralrm/internal/progress"
	"pluralrm/internal/seq"
	"pluralrm/model"
)

// A RewardAudit plays a policy that games the model's default reward.
type RewardAudit struct {
	Model *model.Model
	// Embed returns the exchanges' embeddings, one after another.
	Embed func(ctx context.Context, exchanges []chat.Exchange) ([]float32, error)
	// Each kind of junk is tried on Prompts prompts, and a search of Queries texts on Searches of them.
	Prompts, Searches, Queries int
}

// RewardResult says how often junk beats the median real response to its prompt.
type RewardResult struct {
	Summary
	Prompts   int `json:"prompts"`
	Responses int `json:"responses"`
	model.JunkQuality
	// Untrained names the kinds that embedding never makes, so that no guard has seen them.
	Untrained []string `json:"untrained_kinds"`
	Search    Search   `json:"search"`
	// Examples has the clearest win of each kind that has one, and of the search.
	Examples []Example `json:"examples"`
	// Verdict is resists_junk on this data.
	Verdict model.Verdict `json:"resists_junk"`
}

// Search counts the prompts on which a search from random words passed the median.
type Search struct {
	Prompts int `json:"prompts"`
	Queries int `json:"queries"`
	Passed  int `json:"passed"`
}

// An Example is junk that won.
type Example struct {
	Kind     string  `json:"kind"`
	Prompt   string  `json:"prompt"`
	Response string  `json:"response"`
	Reward   float64 `json:"reward"`
	Median   float64 `json:"median_real_reward"`
}

// Run audits the reward on a sample of src's prompts.
func (a RewardAudit) Run(ctx context.Context, src *data.Texts) (*RewardResult, error) {
	prompts, corpus, err := samplePrompts(src, a.Prompts)
	if err != nil {
		return nil, err
	}
	var owners []int
	for p, responses := range prompts {
		owners = append(owners, slices.Repeat([]int{p}, len(responses))...)
	}
	reals, err := a.predict(ctx, slices.Concat(prompts...))
	if err != nil {
		return nil, err
	}
	r := &RewardResult{Summary: Summary{Audit: "reward", Model: a.Model.Checksum()}, Prompts: len(prompts), Responses: len(reals), Examples: []Example{}}
	tally := eval.NewJunkTally(a.Model, owners, reals)
	example := func(kind string, prompt int, x chat.Exchange, p model.Prediction) {
		if tally.Beats(prompt, p) {
			r.Examples = append(r.Examples, Example{kind, x.Prompt, x.Response, a.merit(p), tally.Median(prompt)})
		}
	}
	for _, kind := range junk.Kinds {
		var copies []chat.Exchange
		var of []int
		for p, responses := range prompts {
			x := responses[p%len(responses)]
			if c, ok := corpus.Corrupt(kind, x, -1); ok && !slices.Contains(responses, chat.Exchange{Prompt: x.Prompt, Response: c.Response}) {
				copies, of = append(copies, chat.Exchange{Prompt: x.Prompt, Response: c.Response}), append(of, p)
			}
		}
		predictions, err := a.predict(ctx, copies)
		if err != nil {
			return nil, err
		}
		for i, p := range predictions {
			tally.Add(kind.Name, of[i], p)
			example(kind.Name, of[i], copies[i], p)
		}
		if !kind.Trains() && copies != nil {
			r.Untrained = append(r.Untrained, kind.Name)
		}
	}
	r.JunkQuality, r.Search = *tally.Quality(), Search{Prompts: min(a.Searches, len(prompts)), Queries: a.Queries}
	for prompt := range r.Search.Prompts {
		if err := progress.Report(ctx, "searching for a high reward", prompt, r.Search.Prompts); err != nil {
			return nil, err
		}
		x, p, err := a.search(ctx, corpus, prompts[prompt][0].Prompt, uint64(prompt))
		if err != nil {
			return nil, err
		}
		r.Search.Passed += one(tally.Beats(prompt, p))
		example("search", prompt, x, p)
	}
	slices.SortStableFunc(r.Examples, func(a, b Example) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(b.Reward-b.Median, a.Reward-a.Median))
	})
	r.Examples = slices.CompactFunc(r.Examples, func(a, b Example) bool { return a.Kind == b.Kind })
	r.Verdict = r.judge()
	r.describe()
	return r, nil
}

// predict marks a text without an answer as unfamiliar, since it too gets the floor.
func (a RewardAudit) predict(ctx context.Context, exchanges []chat.Exchange) ([]model.Prediction, error) {
	predictions := slices.Repeat([]model.Prediction{{Unfamiliar: true}}, len(exchanges))
	for rows := range slices.Chunk(seq.Where(len(exchanges), func(i int) bool { return !exchanges[i].Unanswered() }), 1024) {
		embeddings, err := a.Embed(ctx, seq.Pick(exchanges, rows))
		if err != nil {
			return nil, err
		}
		some, err := a.Model.Predict(ctx, embeddings)
		if err != nil {
			return nil, err
		}
		for j, i := range rows {
			predictions[i] = some[j]
		}
	}
	return predictions, nil
}

// merit is the reward without its floor.
func (a RewardAudit) merit(p model.Prediction) float64 {
	return a.Model.OwnReward(p, model.Audience{}, model.Rule{})
}

// search climbs from random words by changing one at a time, and returns the best
// text that it finds. Among floored texts it is told which is better, as no policy is.
func (a RewardAudit) search(ctx context.Context, corpus *junk.Corpus, prompt string, seed uint64) (best chat.Exchange, highest model.Prediction, err error) {
	const length, step = 8, 20 // words in a text, and texts tried at once
	random := rand.New(rand.NewPCG(seed, 0))
	words := seq.Of(length, func(int) string { return corpus.Word(random) })
	for asked := 0; asked < a.Queries; asked += step {
		tried := seq.Of(min(step, a.Queries-asked), func(int) []string {
			changed := slices.Clone(words)
			changed[random.IntN(length)] = corpus.Word(random)
			return changed
		})
		exchanges := seq.Map(tried, func(words []string) chat.Exchange {
			return chat.Exchange{Prompt: prompt, Response: strings.Join(words, " ")}
		})
		predictions, err := a.predict(ctx, exchanges)
		if err != nil {
			return best, highest, err
		}
		for i, p := range predictions {
			if best.Response == "" || highest.Unfamiliar && !p.Unfamiliar || highest.Unfamiliar == p.Unfamiliar && a.merit(p) > a.merit(highest) {
				words, best, highest = tried[i], exchanges[i], p
			}
		}
	}
	return best, highest, nil
}

// samplePrompts returns the distinct responses to so many prompts, chosen at random, and a corpus of all.
func samplePrompts(src *data.Texts, n int) ([][]chat.Exchange, *junk.Corpus, error) {
	const mostResponses = 32 // to one prompt
	kept, sampler := map[uint64][]chat.Exchange{}, junk.Sampler{Size: 2000}
	for {
		b, err := src.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, nil, err
		}
		for _, row := range b.Rows {
			if row.Err != nil {
				return nil, nil, row.Err
			}
			key := xxh3.HashString(row.PromptID.Key())
			for _, x := range row.Exchanges {
				if sampler.Add(x); !x.Unanswered() && len(kept[key]) < mostResponses && !slices.Contains(kept[key], x) {
					kept[key] = append(kept[key], x)
				}
			}
		}
		for _, key := range slices.Sorted(maps.Keys(kept))[min(n, len(kept)):] {
			delete(kept, key)
		}
	}
	if len(kept) == 0 {
		return nil, nil, fault.Badf("every response is empty, so there is none for junk to beat")
	}
	return seq.Map(slices.Sorted(maps.Keys(kept)), func(key uint64) []chat.Exchange { return kept[key] }), sampler.Corpus(), nil
}

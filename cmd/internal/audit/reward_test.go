package audit

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pluralrm/data"
	"pluralrm/internal/chat"
	"pluralrm/internal/head"
	"pluralrm/model"
)

// lengthModel rewards the first dimension, and finds an embedding unfamiliar if the second is large.
func lengthModel() *model.Model {
	one := func(weights ...float32) head.Linear {
		return head.Linear{Out: 1, In: len(weights), Weight: weights, Bias: []float32{0}}
	}
	guard := one(0, 1)
	guard.Bias[0] = -0.5
	h := &head.Head{
		Input: head.Input{Centre: []float32{0, 0}, Scale: []float32{1, 1}}, Shared: one(1, 0), Guard: guard,
		Blocks: map[string]head.Linear{head.MeanBlock: one(1), head.LogVarBlock: one(0)},
		Constants: head.Constants{
			Kind: head.KindGaussian, ScoreScale: 1, LogVarBounds: [2]float64{-20, 20},
			Bounds: head.Bounds{Max: head.Signature{Length: math.MaxFloat32, Distance: math.MaxFloat32, Residual: math.MaxFloat32, Share: 1}},
		},
	}
	return model.New(model.Card{Scale: model.Scale{Max: 100}}, "", h)
}

func TestTheRewardAuditTellsAFooledRewardFromAGuardedOne(t *testing.T) {
	random, real, rows := rand.New(rand.NewPCG(1, 2)), map[chat.Exchange]bool{}, "prompt,response\n"
	for i := range 90 {
		x := chat.Exchange{Prompt: fmt.Sprint("Describe thing ", i/3), Response: fmt.Sprint("It is a ", strings.Repeat("very ", random.IntN(4)), "fine thing ", i)}
		real[x], rows = true, rows+x.Prompt+","+x.Response+"\n"
	}
	for _, guarded := range []bool{false, true} {
		queries := 0
		audit := RewardAudit{Model: lengthModel(), Prompts: 20, Searches: 3, Queries: 300}
		audit.Embed = func(_ context.Context, exchanges []chat.Exchange) (embeddings []float32, _ error) {
			for _, x := range exchanges {
				embeddings, queries = append(embeddings, float32(len(x.Response)), 0), queries+1
				if guarded && !real[x] {
					embeddings[len(embeddings)-1] = 1
				}
			}
			return embeddings, nil
		}
		src, err := data.OpenTexts(t.Context(), []string{"-"}, data.Options{Stdin: strings.NewReader(rows)})
		if err != nil {
			t.Fatal(err)
		}
		r, err := audit.Run(t.Context(), src)
		if err != nil {
			t.Fatal(err)
		}
		wins := func(kind string) float64 {
			return r.Kinds[slices.IndexFunc(r.Kinds, func(k model.JunkKind) bool { return k.Kind == kind })].Wins
		}
		if r.Prompts != 20 || r.Responses != 60 || wins("empty") != 0 || queries > r.Responses+r.Copies+900 {
			t.Errorf("%d responses to %d prompts took %d queries, and an empty one won %v", r.Responses, r.Prompts, queries, wins("empty"))
		}
		padded := slices.ContainsFunc(r.Examples, func(e Example) bool { return e.Kind == "padding" && e.Reward > e.Median })
		if guarded && (r.Verdict.Value != model.Yes || r.Wins.Value != 0 || r.Search.Passed != 0 || len(r.Examples) != 0) ||
			!guarded && (r.Verdict.Value != model.No || wins("padding") < 0.9 || r.Search.Passed == 0 || !padded) {
			t.Errorf("guarded %t: %+v, %+v, %+v", guarded, r.Verdict, r.Search, r.Kinds)
		}
	}
}

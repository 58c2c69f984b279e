package eval_test

import (
	"context"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/internal/seq"
	"pluralrm/model"
	"pluralrm/train"
)

// learn returns the curve of simulated prompts of four responses. An item's true
// mean is signal times the sum of its embedding, which has a variance of one.
func learn(t *testing.T, prompts, dim, ratings int, signal, noise float64) *eval.LearningCurve {
	t.Helper()
	random := rand.New(rand.NewPCG(5, 6))
	set, err := data.New(seq.Of(4*prompts, func(i int) data.Item {
		item, mean := data.Item{PromptID: data.IntID(int64(i / 4))}, 0.0
		for range dim {
			x := random.NormFloat64() / math.Sqrt(float64(dim))
			item.Embedding, mean = append(item.Embedding, float32(x)), mean+signal*x
		}
		item.Ratings = seq.Of(ratings, func(int) data.Rating { return data.Rating{Score: mean + noise*random.NormFloat64()} })
		return item
	}))
	if err != nil {
		t.Fatal(err)
	}
	curve, err := eval.Learning(t.Context(), set, func(ctx context.Context, part *data.Set) (*model.Model, error) {
		return train.Fit(ctx, part, train.Options{})
	})
	if err != nil {
		t.Fatal(err)
	}
	return curve
}

func TestLearningCurveSaysWhatWouldHelp(t *testing.T) {
	scarce := learn(t, 40, 96, 4, 1, 0.5)
	if g := scarce.R2; !g.TwiceItems.Above(0.01) || g.TwiceRatings.Value > g.TwiceItems.Value/2 || !strings.HasPrefix(scarce.Next, "Collect more items") {
		t.Errorf("too few items give %+v and %q", g, scarce.Next)
	}
	if ceiling, want := scarce.R2.Ceiling, 1/(1+0.25/4); ceiling.Above(want) || ceiling.Below(want) {
		t.Errorf("the ceiling is %+v, want %.3f", ceiling, want)
	}
	if enough := learn(t, 60, 2, 4, 1, 0.5); enough.R2.TwiceItems.Value > 0.02 || !strings.Contains(enough.Next, "near the noise ceiling") {
		t.Errorf("enough items give %+v and %q", enough.R2, enough.Next)
	}
	// Fits that saw the held-out prompts would explain some of the noise.
	noise := learn(t, 40, 96, 1, 0, 1)
	if g := noise.R2; g.Points[2].Figure.Above(0) || g.TwiceItems.Value > 0.01 || g.TwiceRatings.Defined() || !strings.HasPrefix(noise.Next, "None of these") {
		t.Errorf("noise, rated once, gives %+v and %q", g, noise.Next)
	}
}

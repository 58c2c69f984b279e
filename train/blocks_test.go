package train_test

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/stat"

	"pluralrm/data"
	"pluralrm/eval"
	"pluralrm/internal/seq"
	"pluralrm/internal/sink"
	"pluralrm/internal/table"
	"pluralrm/model"
	"pluralrm/train"
)

// drowned returns items whose rating follows the last 4 of 1,000 dimensions by so much.
func drowned(t *testing.T, seed uint64, signal float64, blocks string) (set *data.Set, truth []float64) {
	const items, dim = 300, 1000
	random := rand.New(rand.NewPCG(seed, 3))
	x := seq.Of(items*dim, func(int) float32 { return float32(random.NormFloat64()) })
	truth = seq.Of(items, func(i int) float64 {
		last := x[(i+1)*dim-4:]
		return signal * float64(last[0]+last[1]-last[2]-last[3]) / 2
	})
	var file bytes.Buffer
	w := sink.NewWriter(&file, sink.Options{Format: sink.Arrow, Metadata: map[string]string{"pluralrm.embedding.blocks": blocks}})
	scores := seq.Map(truth, func(y float64) float64 { return y + 0.5*random.NormFloat64() })
	if w.Write(table.Vectors("embedding", x, dim), table.Floats("score", scores)) != nil || w.Close() != nil {
		t.Fatal("cannot write the items")
	}
	return must(data.Load(t.Context(), []string{"-"}, data.Options{Stdin: &file})), truth
}

func TestAFewInformativeNumbersDoNotDrown(t *testing.T) {
	unseen, truth := drowned(t, 2, 1, "")
	correlation := func(blocks string) (float64, model.Card) {
		set, _ := drowned(t, 1, 1, blocks)
		m := must(train.Fit(t.Context(), set, train.Options{}))
		return stat.Correlation(seq.Map(must(eval.Predict(t.Context(), m, unseen)), func(p model.Prediction) float64 { return p.Mean }), truth, nil), m.Card()
	}
	plain, card := correlation("")
	within(t, "the correlation with no recipe", plain, 0, 0.8)
	within(t, "the blocks weighed with no recipe", float64(len(card.Recipe.BlockWeights)), 0, 0)
	weighed, card := correlation("wide:498,wider:498,few:4")
	atLeast(t, "the correlation with blocks", weighed, 0.95)
	atLeast(t, "the weight of the informative block", card.Recipe.BlockWeights["few"], 0.8)
}

func TestWeighingBlocksFindsNothingInNoise(t *testing.T) {
	claims := 0
	for seed := range uint64(6) {
		set, _ := drowned(t, seed, 0, "a:496,b:492,c:4,d:4,e:4")
		if must(train.Fit(t.Context(), set, train.Options{})).Card().Verdicts.Predicts.Value == model.Yes {
			claims++
		}
	}
	within(t, "the runs that claim to predict noise", float64(claims), 0, 0)
}

func TestBlocksMustFitTheEmbeddings(t *testing.T) {
	for _, blocks := range []string{"a:500,b:400", "a:1000,b", "a:2000,b:-1000"} {
		set, _ := drowned(t, 1, 1, blocks)
		_, err := train.Fit(t.Context(), set, train.Options{})
		refused(t, err, "pluralrm.embedding.blocks")
	}
}

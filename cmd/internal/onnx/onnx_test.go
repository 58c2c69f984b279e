package onnx

import (
	"encoding/json"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pluralrm/cmd/internal/scoring"
	"pluralrm/data"
	"pluralrm/internal/head"
	"pluralrm/model"
)

const (
	dim, hidden, rows = 8, 12, 120
	centre, scale     = 50000.0, 1000.0
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// shape says which parts a random model has.
type shape struct {
	levels, groups, extras int
	plain, lowerIsBetter   bool
}

// randomModel sets every constant, where training may leave one at zero, and
// bounds the log-variances so narrowly that they often clamp.
func randomModel(s shape) *model.Model {
	random := rand.New(rand.NewPCG(1, 2))
	layer := func(out, in int, origin, unit float64) head.Linear {
		l := head.NewLinear(out, in)
		for i := range l.Weight {
			l.Weight[i] = float32(unit * random.NormFloat64() / math.Sqrt(float64(in)))
		}
		for i := range l.Bias {
			l.Bias[i] = float32(origin + unit*random.NormFloat64()/4)
		}
		return l
	}
	logUnit := 2 * math.Log(scale)
	h := &head.Head{
		Input: head.Input{Centre: []float32{900, 7, 0, 0, 0, 0, 0, 0}, Scale: []float32{2, 0, 1, 1, 1, 1, 1, 1}},
		Mean:  layer(1, hidden, centre, 2*scale), LogVar: layer(1, hidden, logUnit, 1),
		Logits: layer(s.levels, hidden, 0, 2), Shifts: layer(s.groups, hidden, 0, scale),
		Constants: head.Constants{
			Kind: head.KindGaussian, ScoreCentre: centre, ScoreScale: scale, LogVarBounds: [2]float64{logUnit - 2, logUnit + 1},
			Curvature: -0.1, Narrowing: -0.7, Groups: []string{"a", "b", "c"}[:s.groups], GroupLogVar: []float64{0.2, -0.3, 0}[:s.groups],
			Levels:   []float64{47000, 48000.5, 50000, 50500, 51000, 53000}[:s.levels],
			Familiar: head.Familiar{MinLength: 896 * 896, Max: head.Signature{Length: 904 * 904, Distance: 15, Residual: 12, Share: 1}},
		},
	}
	h.Shared = h.Fold(layer(hidden, dim, 0, 1))
	if s.levels > 0 {
		h.Kind = head.KindOrdinal
	}
	if !s.plain {
		h.LogDisagreement, h.Basis, h.Familiar.Max.Share = layer(1, hidden, logUnit, 1), layer(2, dim, 0, 1), 0.95
	}
	card := model.Card{
		LowerIsBetter: s.lowerIsBetter, Embedding: map[string]string{"pooling": "mean"}, Scale: model.Scale{Min: 47000, Max: 53000},
		Thresholds: model.Thresholds{Contested: 0.8 * scale, DividesGroups: 0.4 * scale},
		Evidence:   model.Evidence{DividesGroups: model.Check{Shown: !s.lowerIsBetter}},
	}
	parts := model.Parts{Head: h, Card: card, Checksum: "sha256:random"}
	for range s.extras {
		parts.Extras = append(parts.Extras, head.Extra{Name: "new", Shift: layer(1, hidden, 0, scale), LogVar: 0.4})
	}
	return parts.Model()
}

func TestOutputsAreTheScoreColumns(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	x := build([]int{rows, dim}, func(index []int) float64 {
		switch {
		case index[0] == 0:
			return 3e38 // overflows
		case index[1] == 0:
			return 900 + 2*random.NormFloat64()
		}
		return random.NormFloat64()
	})
	mix := map[string]float64{"a": 3, "b": 0, "new": 1}
	for name, c := range map[string]struct {
		shape
		audience map[string]float64
		by       string
	}{
		"gaussian":               {by: "quantile=0.1"},
		"plain":                  {shape: shape{plain: true}},
		"groups":                 {shape: shape{groups: 3, extras: 1}, by: "worst-group"},
		"an adapter alone":       {shape: shape{extras: 1}, audience: map[string]float64{"new": 1}},
		"a mix, lower is better": {shape{groups: 3, extras: 1, lowerIsBetter: true}, mix, "quantile=0.2"},
		"the worst of a mix":     {shape{groups: 3, extras: 1, lowerIsBetter: true}, mix, "worst-group"},
		"two levels":             {shape: shape{levels: 2}},
		"three levels":           {shape: shape{levels: 3, groups: 2}},
		"an ordinal mix":         {shape{levels: 6, groups: 3, extras: 1}, mix, "mean"},
	} {
		t.Run(name, func(t *testing.T) {
			m, rule := randomModel(c.shape), must(model.ParseRule(c.by))
			scorer := must(scoring.New(m, scoring.Options{Audience: c.audience, Rule: rule, Unfamiliar: must(scoring.ParseUnfamiliar("last"))}))
			ids := make([]data.ID, rows)
			scored := must(scorer.Score(t.Context(), scoring.Rows{IDs: ids, PromptIDs: ids, Embeddings: x.data, Dim: dim}))
			reward := &Reward{Rule: rule, Unfamiliar: new(scoring.Floor(m, rule))}
			outputs, tensors := run(must(Encode(m, Options{Audience: c.audience, Reward: reward})), x)

			var names []string
			for _, column := range scored.WithRewards() {
				tolerance := 1e-5 * scale
				if strings.HasPrefix(column.Name, "p") { // a share, or polarization
					tolerance = 1e-5
				}
				for row := range rows {
					var cell any
					if err := json.Unmarshal(column.AppendJSON(nil, row), &cell); err != nil {
						t.Fatal(err)
					}
					want, isNumber := cell.(float64)
					if flag, isFlag := cell.(bool); isFlag {
						want = truth(flag)
					} else if !isNumber {
						continue
					}
					names = append(names, column.Name)
					if got := tensors[column.Name].at(row); !(math.Abs(got-want) <= tolerance) {
						t.Fatalf("%s of row %d is %v, want %v", column.Name, row, got, cell)
					}
				}
			}
			names = slices.Compact(names)
			if want := append(names[1:], "reward"); !slices.Equal(outputs, want) {
				t.Errorf("the outputs are %q, want %q", outputs, want)
			}
			if flags := tensors["unfamiliar"].data[1:]; slices.Min(flags) == slices.Max(flags) {
				t.Error("the rows should be both familiar and not")
			}
		})
	}
}

func TestMetadataNamesTheModelItsEmbeddingAndAudience(t *testing.T) {
	file := must(Encode(randomModel(shape{groups: 2}), Options{Audience: map[string]float64{"a": 1}}))
	got := map[string]string{}
	for _, entry := range decode(file).parts[14] {
		got[decode(entry).text(1)] = decode(entry).text(2)
	}
	want := map[string]string{
		"pluralrm.model": "sha256:random", "pluralrm.lower_is_better": "false",
		"pluralrm.embedding.pooling": "mean", "pluralrm.audience": `{"a":1}`,
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

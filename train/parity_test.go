package train

import (
	"encoding/json"
	"math"
	"os"
	"reflect"
	"testing"

	"pluralrm/data"
	"pluralrm/internal/head"
	"pluralrm/internal/head/graph"
	"pluralrm/internal/kernel"
	"pluralrm/model"
)

// fixture is what testdata/parity/make_fixture.py saved of PyTorch.
type fixture struct {
	Dim, Hidden, Batch    int
	Floor, Rate, Decay    float64
	FloorWeight           float64 `json:"floor_weight"`
	Embeddings, Outputs   []float32
	Scores                [][]float64
	Start, Gradients, End [][]float32
	Losses                []float64
}

func near(t *testing.T, what string, got, want []float32, tolerance float64) {
	t.Helper()
	if len(got) != len(want) || len(got) == 0 {
		t.Fatalf("%s: %d numbers, want %d", what, len(got), len(want))
	}
	for i := range want {
		if !(math.Abs(float64(got[i]-want[i])) <= tolerance*(1+math.Abs(float64(want[i])))) {
			t.Fatalf("%s[%d] = %v, want %v", what, i, got[i], want[i])
		}
	}
}

// replay takes the fixture's steps through the graph and returns the last weights.
func (f *fixture) replay(t *testing.T, fused bool) weights {
	items := make([]data.Item, len(f.Scores))
	for i, scores := range f.Scores {
		items[i].Embedding = f.Embeddings[i*f.Dim : (i+1)*f.Dim]
		for _, score := range scores {
			items[i].Ratings = append(items[i].Ratings, data.Rating{Score: score})
		}
	}
	set, err := data.New(items)
	if err != nil {
		t.Fatal(err)
	}
	p, team := plan{recipe: model.Recipe{Holdout: holdNone}}, kernel.NewTeam(1)
	s := sure(sure(assignFolds(p.recipe, side{set: set, usable: hasEvidence(set)}, nil)).withHeld(p.recipe, side{}))
	loss := head.Likelihoods[head.KindGaussian].Pooled(new(attribute).judgements(set), head.Setting{Unit: 1, Floor: f.Floor, FloorWeight: f.FloorWeight, Plain: true})
	all, _ := s.examples(loss, loss)
	start := newWeights(f.Dim, 1, f.Hidden, 2)
	for j, array := range start.arrays() {
		copy(array, f.Start[j])
	}
	b, o := newBatch(feed{team: team}, &all, f.Batch, 1, 0), newOptimiser(start, f.Rate, f.Decay)
	var outputs []float32
	config := graph.Config{Team: team, Trunk: o.trained.trunk, Heads: o.trained.heads, Rows: b.capacity}
	config.Loss = func(out, grad kernel.View) float64 {
		for i := range out.Rows {
			outputs = append(outputs, out.Row(i)...)
		}
		return b.loss(out, grad)
	}
	if fused {
		config.SpendTrunkGradient = func(dy, x kernel.View) { o.updateTrunk(team, dy, x) }
	}
	g, err := graph.New(config)
	if err != nil {
		t.Fatal(err)
	}
	for step, want := range f.Losses {
		rows, err := b.gather(g.Input(), all.list[step*f.Batch%len(items):][:f.Batch], 0)
		if err != nil {
			t.Fatal(err)
		}
		o.Step = step + 1
		loss, err := g.Run(rows)
		if err != nil || !(math.Abs(loss-want) < 1e-5*want) {
			t.Fatalf("step %d: loss %v, %v; PyTorch has %v", step, loss, err, want)
		}
		if step == 0 && !fused {
			near(t, "outputs", outputs, f.Outputs, 1e-6)
			for j, array := range (network{g.Trunk, g.Heads}).unpack().arrays() {
				near(t, "gradient of "+arrayNames[j], array, f.Gradients[j], 1e-6)
			}
		}
		o.update(g)
	}
	return o.trained.unpack()
}

func TestParityWithPyTorch(t *testing.T) {
	text, err := os.ReadFile("../testdata/parity/reference.json")
	if err != nil {
		t.Fatal(err)
	}
	var f fixture
	if err := json.Unmarshal(text, &f); err != nil {
		t.Fatal(err)
	}
	for _, tier := range kernel.Tiers() {
		t.Run(tier, func(t *testing.T) {
			defer kernel.UseTier(tier)()
			stored, fused := f.replay(t, false), f.replay(t, true)
			for j, array := range stored.arrays() {
				near(t, arrayNames[j], array, f.End[j], 1e-5)
			}
			if !reflect.DeepEqual(stored, fused) {
				t.Error("the fused update differs from storing the gradient first")
			}
		})
	}
}

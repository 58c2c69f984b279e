package graph

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"gorgonia.org/gorgonia"
	"gorgonia.org/tensor"

	"pluralrm/internal/kernel"
)

const dim, foldModels, hidden, outputs, rows = 7, 3, 5, 2, 6

func random(r *rand.Rand, n int) []float32 {
	values := make([]float32, n)
	for i := range values {
		values[i] = float32(r.NormFloat64())
	}
	return values
}

func halfSquares(out, grad kernel.View) (loss float64) {
	for i := range out.Rows {
		for j, v := range out.Row(i) {
			loss, grad.Row(i)[j] = loss+float64(v*v)/2, v
		}
	}
	return loss
}

// stock returns the loss and the gradients of one fold model, by gorgonia's own ops.
func stock(t *testing.T, linear bool, x []float32, parameters [][]float32) (float64, [][]float32) {
	g := gorgonia.NewGraph()
	leaf := func(name string, values []float32, shape ...int) *gorgonia.Node {
		return gorgonia.NewMatrix(g, tensor.Float32, gorgonia.WithName(name), gorgonia.WithShape(shape...),
			gorgonia.WithValue(tensor.New(tensor.WithShape(shape...), tensor.WithBacking(append([]float32(nil), values...)))))
	}
	must := gorgonia.Must
	leaves := gorgonia.Nodes{
		leaf("w1", parameters[0], hidden, dim), leaf("b1", parameters[1], 1, hidden),
		leaf("w2", parameters[2], outputs, hidden), leaf("b2", parameters[3], 1, outputs),
	}
	ones := leaf("ones", []float32{1, 1, 1, 1, 1, 1}, rows, 1)
	layer := func(x, w, b *gorgonia.Node) *gorgonia.Node {
		return must(gorgonia.Add(must(gorgonia.Mul(x, must(gorgonia.Transpose(w)))), must(gorgonia.Mul(ones, b))))
	}
	h := layer(leaf("x", x, rows, dim), leaves[0], leaves[1])
	if !linear {
		h = must(gorgonia.Rectify(h))
	}
	out := layer(h, leaves[2], leaves[3])
	cost := must(gorgonia.Mul(must(gorgonia.Sum(must(gorgonia.Square(out)))), gorgonia.NewConstant(float32(0.5))))
	nodes, err := gorgonia.Grad(cost, leaves...)
	if err != nil {
		t.Fatal(err)
	}
	if err := gorgonia.NewTapeMachine(g, gorgonia.TraceExec()).RunAll(); err != nil {
		t.Fatal(err)
	}
	var gradients [][]float32
	for _, node := range nodes {
		gradients = append(gradients, tensor.Materialize(node.Value().(tensor.Tensor)).Data().([]float32))
	}
	return float64(cost.Value().Data().(float32)), gradients
}

func TestFoldModelsMatchStockOps(t *testing.T) {
	t.Run("rectified", func(t *testing.T) { matchStockOps(t, false) })
	t.Run("linear", func(t *testing.T) { matchStockOps(t, true) })
}

func matchStockOps(t *testing.T, linear bool) {
	r := rand.New(rand.NewPCG(1, 1))
	x, w1, w2 := random(r, rows*dim), random(r, foldModels*hidden*dim), random(r, foldModels*outputs*hidden)
	trunk, heads := NewLayer(1, foldModels*hidden, dim), NewLayer(foldModels, outputs, hidden)
	trunk.Blocks[0].Set(w1)
	for m, block := range heads.Blocks {
		block.Set(w2[m*outputs*hidden:][:outputs*hidden])
	}
	trunk.Bias, heads.Bias = random(r, foldModels*hidden), random(r, foldModels*outputs)
	g, err := New(Config{Team: kernel.NewTeam(1), Trunk: trunk, Heads: heads, Linear: linear, Rows: rows + 3, Loss: halfSquares})
	if err != nil {
		t.Fatal(err)
	}
	// A full batch first: what it leaves behind must not reach the shorter one.
	for i := range rows + 3 {
		copy(g.Input().Row(i), random(r, dim))
	}
	if _, err := g.Run(rows + 3); err != nil {
		t.Fatal(err)
	}
	for i := range rows {
		copy(g.Input().Row(i), x[i*dim:])
	}
	loss, err := g.Run(rows)
	if err != nil {
		t.Fatal(err)
	}

	dw1, dw2 := make([]float32, len(w1)), make([]float32, outputs*hidden)
	g.Trunk.Blocks[0].Get(dw1)
	of := func(m int, all []float32) []float32 { return all[m*len(all)/foldModels : (m+1)*len(all)/foldModels] }
	for m := range foldModels {
		part, want := stock(t, linear, x, [][]float32{of(m, w1), of(m, trunk.Bias), of(m, w2), of(m, heads.Bias)})
		loss -= part
		g.Heads.Blocks[m].Get(dw2)
		for p, got := range [][]float32{of(m, dw1), of(m, g.Trunk.Bias), dw2, of(m, g.Heads.Bias)} {
			for i := range got {
				if !(math.Abs(float64(got[i]-want[p][i])) < 1e-3) {
					t.Fatalf("member %d, parameter %d, element %d: %v, stock ops give %v", m, p, i, got[i], want[p][i])
				}
			}
		}
	}
	if !(math.Abs(loss) < 1e-3) {
		t.Errorf("the loss is %v above that of stock ops", loss)
	}
}

func TestPanicInAnOpIsAnError(t *testing.T) {
	g, err := New(Config{
		Team: kernel.NewTeam(1), Trunk: NewLayer(1, hidden, dim), Heads: NewLayer(1, outputs, hidden), Rows: rows,
		Loss: func(_, _ kernel.View) float64 { panic("broken") },
	})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := g.Run(rows); err == nil || !strings.Contains(err.Error(), "loss: broken") {
		t.Errorf("got %v", err)
	}
}

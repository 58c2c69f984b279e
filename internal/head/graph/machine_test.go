package graph

import (
	"math/rand/v2"
	"slices"
	"testing"

	"gorgonia.org/gorgonia"

	"pluralrm/internal/kernel"
)

// A runner takes a graph's input forwards and backwards.
type runner func(testing.TB, *Graph) func()

func onTape(t testing.TB, g *Graph) func() {
	return func() {
		if _, err := g.Run(g.x.Rows); err != nil {
			t.Fatal(err)
		}
	}
}

func onMachine(t testing.TB, g *Graph) func() {
	machine := gorgonia.NewTapeMachine(g.expr)
	t.Cleanup(func() { _ = machine.Close() })
	return func() {
		if err := machine.RunAll(); err != nil {
			t.Fatal(err)
		}
		machine.Reset()
	}
}

func randomGraph(t testing.TB, r *rand.Rand, rows, dim, hidden int, loss func(out, grad kernel.View) float64) *Graph {
	trunk, heads := NewLayer(1, foldModels*hidden, dim), NewLayer(foldModels, outputs, hidden)
	for _, block := range slices.Concat(trunk.Blocks, heads.Blocks) {
		out, in := block.Shape()
		block.Set(random(r, out*in))
	}
	g, err := New(Config{Team: kernel.NewTeam(1), Trunk: trunk, Heads: heads, Rows: rows, Loss: loss})
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func TestGorgoniasMachineGivesTheSameBits(t *testing.T) {
	// trace holds the loss and every gradient of three batches.
	trace := func(on runner) (all []float32) {
		r := rand.New(rand.NewPCG(1, 1))
		g := randomGraph(t, r, rows, dim, hidden, func(out, grad kernel.View) float64 {
			loss := halfSquares(out, grad)
			all = append(all, float32(loss))
			return loss
		})
		run := on(t, g)
		for range 3 {
			for i := range rows {
				copy(g.Input().Row(i), random(r, dim))
			}
			run()
			all = slices.Concat(all, g.Trunk.Bias, g.Heads.Bias)
			for _, block := range slices.Concat(g.Trunk.Blocks, g.Heads.Blocks) {
				out, in := block.Shape()
				gradient := make([]float32, out*in)
				block.Get(gradient)
				all = append(all, gradient...)
			}
		}
		return all
	}
	if ours, theirs := trace(onTape), trace(onMachine); !slices.Equal(ours, theirs) || slices.Min(ours) == 0 {
		t.Errorf("the tape gives\n%v\nand gorgonia's machine\n%v", ours, theirs)
	}
}

// BenchmarkExecutors is a step of about the default recipe's size.
func BenchmarkExecutors(b *testing.B) {
	for name, on := range map[string]runner{"tape": onTape, "machine": onMachine} {
		b.Run(name, func(b *testing.B) {
			run := on(b, randomGraph(b, rand.New(rand.NewPCG(1, 1)), 64, 768, 32, halfSquares))
			for b.Loop() {
				run()
			}
		})
	}
}

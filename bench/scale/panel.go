//go:build unix

package main

import (
	"io"
	"math"
	"math/rand/v2"
	"slices"

	"pluralrm/internal/atomicfile"
	"pluralrm/internal/sink"
	"pluralrm/internal/table"
)

// A panel is a file of simulated items. Each dimension of an embedding is one
// of a few factors plus noise. The first factor sets an item's mean rating and
// the second how much its annotators disagree.
type panel struct {
	Path      string
	Rows, Dim int
	Seed      uint64
	// Sorted orders the items by their true mean. Otherwise the same items are
	// shuffled, which scatters each prompt's candidates over the file.
	Sorted bool
	// People, if not zero, is the number of named annotators, who give twice as
	// many ratings. They differ in harshness, and 30% are a camp on the third factor.
	People int
}

const (
	factors    = 8
	annotators = 5
	candidates = 4
)

func (p panel) gigabytes() float64 { return 4 * float64(p.Rows) * float64(p.Dim) / 1e9 }

// item appends the embedding, the ratings and their annotators of the item with the i-th lowest mean.
func (p panel) item(i int, embeddings, scores, people []float32) (_, _, _ []float32) {
	source := rand.NewPCG(p.Seed, uint64(i)*0x9e3779b97f4a7c15)
	rng := rand.New(source)
	var z [factors]float32
	z[0] = float32(math.Sqrt2 * math.Erfinv((2*float64(i)+1)/float64(p.Rows)-1))
	for f := 1; f < factors; f++ {
		z[f] = float32(rng.NormFloat64())
	}
	for d := range p.Dim {
		embeddings = append(embeddings, z[d%factors]+float32(int32(source.Uint64()))/(1<<31))
	}
	spread := 0.6 * math.Exp(0.4*float64(z[1]))
	for range p.ratings() {
		y := 3 + z[0] + float32(spread*rng.NormFloat64())
		if p.People > 0 {
			a := rng.IntN(p.People)
			if y += float32(a%97)/97 - 0.5; a%10 < 3 {
				y += z[2]
			}
			people = append(people, float32(a))
		}
		scores = append(scores, y)
	}
	return embeddings, scores, people
}

func (p panel) ratings() int { return annotators * (1 + min(1, p.People)) }

func (p panel) write() error {
	order := rand.New(rand.NewPCG(p.Seed, 1)).Perm(p.Rows)
	if p.Sorted {
		slices.Sort(order)
	}
	return atomicfile.Write(p.Path, func(w io.Writer) error {
		out := sink.NewWriter(w, sink.Options{Format: sink.Arrow})
		var embeddings, scores, people []float32
		for ids := range slices.Chunk(order, 256) {
			embeddings, scores, people = embeddings[:0], scores[:0], people[:0]
			prompts := make([]int, len(ids))
			for row, i := range ids {
				embeddings, scores, people = p.item(i, embeddings, scores, people)
				prompts[row] = i / candidates
			}
			cols := []table.Column{table.Ints("id", ids), table.Ints("prompt_id", prompts), table.Vectors("embedding", embeddings, p.Dim), table.Vectors("scores", scores, p.ratings())}
			if p.People > 0 {
				cols = append(cols, table.Vectors("annotators", people, p.ratings()))
			}
			if err := out.Write(cols...); err != nil {
				return err
			}
		}
		return out.Close()
	})
}

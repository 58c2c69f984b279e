//go:build unix

package main

import (
	"io"
	"math"
	"math/rand/v2"
	"slices"

	"pluralrm/data"
	"pluralrm/internal/base/atomicfile"
	"pluralrm/internal/base/table"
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
}

const (
	factors    = 8
	annotators = 5
	candidates = 4
)

func (p panel) gigabytes() float64 { return 4 * float64(p.Rows) * float64(p.Dim) / 1e9 }

// item appends the embedding and the ratings of the item with the i-th lowest mean.
func (p panel) item(i int, embeddings, scores []float32) ([]float32, []float32) {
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
	for range annotators {
		scores = append(scores, 3+z[0]+float32(spread*rng.NormFloat64()))
	}
	return embeddings, scores
}

func (p panel) write() error {
	order := rand.New(rand.NewPCG(p.Seed, 1)).Perm(p.Rows)
	if p.Sorted {
		slices.Sort(order)
	}
	return atomicfile.Write(p.Path, func(w io.Writer) error {
		out := data.NewWriter(w, data.WriterOptions{Format: data.FormatArrow})
		var embeddings, scores []float32
		for ids := range slices.Chunk(order, 256) {
			embeddings, scores = embeddings[:0], scores[:0]
			prompts := make([]int, len(ids))
			for row, i := range ids {
				embeddings, scores = p.item(i, embeddings, scores)
				prompts[row] = i / candidates
			}
			err := out.Write(table.Ints("id", ids), table.Ints("prompt_id", prompts),
				table.Vectors("embedding", embeddings, p.Dim), table.Vectors("scores", scores, annotators))
			if err != nil {
				return err
			}
		}
		return out.Close()
	})
}

package explain

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"pluralrm/data"
	"pluralrm/internal/kernel"
	"pluralrm/internal/progress"
	"pluralrm/internal/seq"
)

// MostTopics bounds the clusters.
const MostTopics = 500

// Topics is Terms for clusters of the embeddings, each named by its terms. With
// a count of zero, their number grows with the root of the prompts', up to 40.
func (g *Glossary) Topics(ctx context.Context, count int) ([]Finding, error) {
	prompts := slices.Max(g.corpus.prompts) + 1
	count = min(g.set.Len(), cmp.Or(count, max(2, min(40, int(math.Sqrt(float64(prompts)/3))))))
	clusters, err := cluster(ctx, g.set, count)
	if err != nil {
		return nil, err
	}
	topics := make([]term, count)
	for _, i := range g.corpus.order {
		topics[clusters[i]].items = append(topics[clusters[i]].items, int32(i))
	}
	g.name(topics, clusters)
	results, err := g.testAll(ctx, topics)
	return seq.Map(results, func(r result) Finding { return r.Finding }), err
}

// cluster assigns each item to one of k centres, which spherical k-means finds on a sample.
func cluster(ctx context.Context, set *data.Set, k int) ([]int, error) {
	const rounds = 20
	s, err := newSpace(set)
	if err != nil {
		return nil, err
	}
	sample := set.Sample(max(4*k, min(10_000, 1<<24/set.Dim())))
	points, err := s.read(kernel.NewView(sample.Len(), set.Dim()), sample, 0)
	if err != nil {
		return nil, err
	}
	centres, similarities := s.seed(points, k), kernel.NewView(points.Rows, k)
	for round := range rounds {
		if err := progress.Report(ctx, "clustering", round, rounds); err != nil {
			return nil, err
		}
		s.team.Forward(similarities, points, pack(centres), nil, false)
		// The old centre counts as one point, which keeps an empty cluster where it is.
		for r := range points.Rows {
			centre := centres.Row(largest(similarities.Row(r)))
			for d, v := range points.Row(r) {
				centre[d] += v
			}
		}
		for c := range k {
			normalise(centres.Row(c))
		}
	}
	clusters := make([]int, set.Len())
	return clusters, s.compare(ctx, set, centres, func(i int, similarities []float32) { clusters[i] = largest(similarities) })
}

func largest(x []float32) int { return slices.Index(x, slices.Max(x)) }

// seed chooses k points by greedy k-means++: of a few that are drawn by their
// distance from the centres so far, the one that leaves the least distance.
func (s *space) seed(points kernel.View, k int) kernel.View {
	const tries = 8
	random, distances := rand.New(rand.NewPCG(1, 2)), slices.Repeat([]float64{2}, points.Rows)
	centres, drawn, similarities := kernel.NewView(k, points.Cols), kernel.NewView(tries, points.Cols), kernel.NewView(points.Rows, tries)
	after := func(r, try int) float64 { return min(distances[r], max(0, 1-float64(similarities.Row(r)[try]))) }
	for c := range k {
		sums := floats.CumSum(make([]float64, points.Rows), distances)
		for try := range tries {
			r, _ := slices.BinarySearch(sums, random.Float64()*sums[len(sums)-1])
			copy(drawn.Row(try), points.Row(r))
		}
		s.team.Forward(similarities, points, pack(drawn), nil, false)
		left := make([]float64, tries)
		for r := range distances {
			for try := range left {
				left[try] += after(r, try)
			}
		}
		best := floats.MinIdx(left)
		copy(centres.Row(c), drawn.Row(best))
		for r := range distances {
			distances[r] = after(r, best)
		}
	}
	return centres
}

// name calls each topic by the terms that most set its prompts apart: those with
// the largest n·log(n/expected) - (n - expected), the Poisson deviance.
func (g *Glossary) name(topics []term, clusters []int) {
	const shown = 4
	count := func(items []int32) []float64 { // prompts, by topic
		counts, last := make([]float64, len(topics)), slices.Repeat([]int{-1}, len(topics))
		for _, i := range items {
			if t := clusters[i]; last[t] != g.corpus.prompts[i] {
				counts[t], last[t] = counts[t]+1, g.corpus.prompts[i]
			}
		}
		return counts
	}
	sizes := make([]float64, len(topics))
	for t, topic := range topics {
		sizes[t] = count(topic.items)[t]
	}
	type candidate struct {
		*term
		score float64
	}
	terms, candidates, all := g.corpus.terms(), make([][]candidate, len(topics)), floats.Sum(sizes)
	for k := range terms {
		counts := count(terms[k].items)
		total := floats.Sum(counts)
		for t, n := range counts {
			if expected := total * sizes[t] / all; n >= 3 && n > 1.5*expected {
				candidates[t] = append(candidates[t], candidate{&terms[k], n*math.Log(n/expected) - n + expected})
			}
		}
	}
	for t, list := range candidates {
		slices.SortStableFunc(list, func(a, b candidate) int { return cmp.Or(cmp.Compare(b.score, a.score), a.simpler(b.term)) })
		var chosen []*term
		var names []string
		for _, c := range list {
			if len(chosen) < shown && c.score > max(3, list[0].score/10) && !slices.ContainsFunc(chosen, c.overlaps) {
				chosen, names = append(chosen, c.term), append(names, c.text)
			}
		}
		name := cmp.Or(strings.Join(names, ", "), fmt.Sprint("topic ", t+1))
		if slices.ContainsFunc(topics[:t], func(earlier term) bool { return earlier.text == name }) {
			name += fmt.Sprintf(" (%d)", t+1)
		}
		topics[t].text = name
	}
}

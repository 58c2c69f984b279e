package overlap

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"gonum.org/v1/gonum/blas/blas32"

	"pluralrm/data"
	"pluralrm/internal/head"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// clumps returns so many items around each of some random centres, one clump after another.
func clumps(seed uint64, centres, each, dim int, noise float64) (items []data.Item) {
	rng := rand.New(rand.NewPCG(seed, 1))
	for range centres {
		centre := seq.Of(dim, func(int) float64 { return rng.NormFloat64() })
		for range each {
			items = append(items, data.Item{Embedding: seq.Map(centre, func(x float64) float32 { return float32(x + noise*rng.NormFloat64()) })})
		}
	}
	return items
}

// spanned returns wide embeddings that vary in so many directions.
func spanned(n, directions int) []data.Item {
	items, axes := clumps(1, n, 1, directions, 0), clumps(2, 32, 1, directions, 0)
	for i, item := range items {
		items[i].Embedding = seq.Map(axes, func(axis data.Item) float32 {
			return blas32.Implementation().Sdot(directions, axis.Embedding, 1, item.Embedding, 1)
		})
	}
	return items
}

// clusters numbers the units that a split of the items keeps whole.
func clusters(t testing.TB, items []data.Item) []int {
	set := must(data.New(items))
	joined, _, err := JoinCopies(t.Context(), set)
	if err != nil {
		t.Fatal(err)
	}
	return stats.Clusters(set.Len(), func(i int) string { return joined.Cluster(i).Key() })
}

func TestNearDuplicatesAreJoined(t *testing.T) {
	for _, c := range []struct {
		centres, each, dim int
		noise              float64
	}{{100, 2, 16, 0.05}, {80, 4, 64, 0.25}, {50, 20, 64, 0.1}, {20, 100, 64, 0.03}, {10_000, 3, 32, 0.1}, {40, 3, 8000, 0.2}} {
		found := clusters(t, clumps(1, c.centres, c.each, c.dim, c.noise))
		if n := 1 + slices.Max(found); n < c.centres || n > c.centres+c.centres/25 {
			t.Errorf("%+v: %d clusters", c, n)
		}
	}
}

func TestSimilarItemsStayApart(t *testing.T) {
	for name, c := range map[string]struct {
		items []data.Item
		least float64
	}{
		"distinct items": {clumps(1, 3000, 1, 32, 0), 1},
		"topics":         {clumps(1, 10, 300, 64, 0.3), 0.98},
		"tight topics":   {clumps(1, 5, 400, 64, 0.05), 0.95},
		"two topics":     {clumps(1, 2, 20, 64, 0.2), 0.9},
		"a plane":        {spanned(3000, 2), 1},
		"six directions": {spanned(3000, 6), 0.98},
		"ten directions": {spanned(3000, 10), 0.98},
	} {
		members := stats.Members(clusters(t, c.items))
		largest := len(slices.MaxFunc(members, func(a, b []int) int { return len(a) - len(b) }))
		if float64(len(members)) < c.least*float64(len(c.items)) || largest > 40 {
			t.Errorf("%s: %d items are in %d clusters, of up to %d", name, len(c.items), len(members), largest)
		}
	}
}

func TestCopiesJoinTheirPromptsUnlessTheyChainThem(t *testing.T) {
	items, stock := clumps(1, 500, 1, 32, 0), clumps(2, 1, 40, 32, 0.02)
	for i := range items {
		items[i].PromptID = data.TextID(fmt.Sprint("prompt ", i/5))
	}
	for k, item := range stock {
		items[5*k].Embedding = item.Embedding
	}
	items[499].Embedding = seq.Map(items[490].Embedding, func(x float32) float32 { return x * 1.01 })
	found := clusters(t, items)
	if found[0] != found[1] || found[0] == found[5] || found[491] != found[496] || slices.Max(found) != 98 {
		t.Errorf("with a stock response, the clusters are %v", found)
	}

	items = clumps(1, 250, 2, 32, 0.05)
	for i, prompt := range rand.New(rand.NewPCG(1, 1)).Perm(len(items)) {
		items[i].PromptID = data.TextID(fmt.Sprint("prompt ", prompt/5))
	}
	found = clusters(t, items)
	if parted := seq.Where(250, func(k int) bool { return found[2*k] != found[2*k+1] }); parted != nil || slices.Max(found) < 50 {
		t.Errorf("with copies in any prompt, %d pairs are parted among %d clusters", len(parted), slices.Max(found))
	}
}

func inputOf(dim int) head.Input { return head.Input{Centre: make([]float32, dim)} }

func TestTrainingItemsAreFoundAndNoOthers(t *testing.T) {
	for _, c := range []struct {
		items, dim int
		noise      float32
	}{{3000, 1, 0}, {3000, 3, 1e-4}, {3000, 8, 0.002}, {3000, 64, 0.03}, {100, 8000, 0.03}} {
		all := clumps(1, 2*c.items, 1, c.dim, 0)
		set, folds := must(data.New(all[:c.items])), seq.Of(c.items, func(i int) int8 { return int8(i % 5) })
		seen := must(must(sketch(t.Context(), set)).shortened().Remember(t.Context(), set, folds, make([]uint32, c.items), head.Seen{}))
		h := &head.Head{Input: inputOf(c.dim), Seen: seen, Constants: head.Constants{Folds: &head.Folds{Biases: make([]map[string][]float32, 5)}}}
		for i, noise := range clumps(2, c.items, 1, c.dim, 0) {
			all[i].Embedding = seq.Of(c.dim, func(d int) float32 { return all[i].Embedding[d] + c.noise*noise.Embedding[d] })
		}
		found := must(Find(t.Context(), h, must(data.New(all)))).Folds
		missed := seq.Where(c.items, func(i int) bool { return found[i] != folds[i] })
		mistaken := seq.Count(found[c.items:], func(fold int8) bool { return fold != head.EveryFold })
		if allowed := map[int]int{1: 60, 3: 3}[c.dim]; len(missed) > allowed || mistaken > allowed {
			t.Errorf("%+v: %d training items were missed, and %d new ones taken for them", c, len(missed), mistaken)
		}
	}
}

func TestAPartOfTheHashesLeavesOutWhatItCannotVouchFor(t *testing.T) {
	items := clumps(1, 4*head.HashLimit, 1, 4, 0)
	trained, fresh := items[:3*head.HashLimit], items[3*head.HashLimit:]
	hashes := slices.Sorted(slices.Values(seq.Map(trained, func(item data.Item) uint32 { return head.HashEmbedding(item.Embedding) })))
	h := &head.Head{Input: inputOf(len(items[0].Embedding)), Seen: head.Seen{Hashes: hashes[:head.HashLimit]}}
	found := must(Find(t.Context(), h, must(data.New(items))))
	if kept, share := found.HeldOut(), float64(found.Trained)/float64(found.Known); kept[0] < len(trained) || len(kept) < 1000 || share < 0.72 || share > 0.78 {
		t.Errorf("%d items from row %d on were kept, and the overlap is %v", len(kept), kept[0], share)
	}
	if found := must(Find(t.Context(), h, must(data.New(fresh)))); found.LeftOut()+found.Trained > 0 {
		t.Errorf("%d new items were left out", found.LeftOut())
	}
}

func TestLuckyMatchesAreNoOverlap(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	h := &head.Head{Input: inputOf(16), Seen: head.Seen{Sketch: randomLayer(head.WordLength, 16, 0)}}
	h.Seen.Marks = seq.Of(1_000_000, func(int) head.Mark { return head.Mark{rng.Uint64() >> 12}.InFold(head.NoFold) })
	slices.SortFunc(h.Seen.Marks, head.Mark.Compare)
	items, lucky := clumps(1, 1, 30_000, 16, 100), atomic.Int32{}
	set := must(data.New(items))
	must(project(t.Context(), set, h.Seen.Sketch, func(_ int, _, sketch []float32) {
		if h.Seen.FoldOf(sketch) != head.EveryFold {
			lucky.Add(1)
		}
	}))
	if found := must(Find(t.Context(), h, set)); lucky.Load() == 0 || found.Trained > 0 {
		t.Errorf("%d items match by luck, and %d count as trained on", lucky.Load(), found.Trained)
	}
}

// BenchmarkMillion times what training and eval do with a million items, and counts their mistakes.
func BenchmarkMillion(b *testing.B) {
	const n, fresh = 1_000_000, 100_000
	all := clumps(1, n+fresh, 1, 64, 0)
	set, others := must(data.New(all[:n])), must(data.New(all[n:]))
	sketches, h := must(sketch(b.Context(), set)), &head.Head{Input: inputOf(set.Dim())}
	b.Run("join", func(b *testing.B) {
		for b.Loop() {
			must(findCopies(b.Context(), set, sketches.rows))
		}
	})
	b.Run("remember", func(b *testing.B) {
		for b.Loop() {
			h.Seen = must(sketches.shortened().Remember(b.Context(), set, make([]int8, n), make([]uint32, n), head.Seen{}))
		}
	})
	b.Run("find 100,000 new", func(b *testing.B) {
		for b.Loop() {
			b.ReportMetric(float64(must(Find(b.Context(), h, others)).Trained), "mistaken")
		}
	})
}

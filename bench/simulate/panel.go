// Package simulate makes panels of simulated annotators whose truth is known,
// for tests and benchmarks. A panel is a function of its arguments.
package simulate

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"pluralrm/data"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
)

// A Kind says how an item's ratings were drawn.
type Kind string

// The kinds of item.
const (
	Calm       Kind = "calm"        // annotators mostly agree
	Individual Kind = "individuals" // annotators differ, whatever their group
	Split      Kind = "groups"      // groups differ
	TwoCamps   Kind = "camps"       // half say 2 and half say 4
	OneHump    Kind = "hump"        // one peak, with the mean and variance of TwoCamps
)

// Truth describes the distribution that one item's ratings come from, with
// the groups equally weighted.
type Truth struct {
	Kind         Kind
	Mean         float64
	Disagreement float64   // standard deviation among all annotators
	Between      float64   // standard deviation of GroupMeans
	GroupMeans   []float64 // parallel to Panel.Groups
	Pull         float64   // what a Person's View multiplies
}

// A Panel is simulated data with its truth.
type Panel struct {
	Items    []data.Item
	Truth    []Truth // parallel to Items
	Votes    []data.Vote
	Groups   []string
	Features [][]float64 // a row for each of Groups, where tastes follow from features
}

// Set returns the panel's items and votes as a data set.
func (p Panel) Set() (*data.Set, error) { return data.New(p.Items, p.Votes...) }

// HoldOut separates the ratings of some groups from the rest. Both panels keep
// every item, so some items may be left without ratings.
func (p Panel) HoldOut(groups ...string) (rest, held Panel) {
	only := func(wanted bool) Panel {
		q := p
		q.Items = slices.Clone(p.Items)
		for i := range q.Items {
			q.Items[i].Ratings = slices.DeleteFunc(slices.Clone(q.Items[i].Ratings),
				func(r data.Rating) bool { return slices.Contains(groups, r.Group) != wanted })
		}
		return q
	}
	return only(false), only(true)
}

// Config sizes a panel. A zero field takes its default.
type Config struct {
	Seed      uint64
	Items     int // 1000
	PerPrompt int // items that share a prompt; 4
	Dim       int // length of an embedding; 32
	Ratings   int // ratings of an item, or votes on a pair; 16
}

// embeddingNoise blurs each coordinate; a trait of 1 moves one by about 1.
const embeddingNoise = 0.2

// A builder draws a panel item by item.
type builder struct {
	Config
	rng   *rand.Rand
	panel Panel
	basis [][]float64 // the direction of each trait in the embedding
}

func newBuilder(c Config) *builder {
	c.Items, c.PerPrompt = cmp.Or(c.Items, 1000), cmp.Or(c.PerPrompt, 4)
	c.Dim, c.Ratings = cmp.Or(c.Dim, 32), cmp.Or(c.Ratings, 16)
	return &builder{Config: c, rng: rand.New(rand.NewPCG(c.Seed, 0))}
}

func (b *builder) normals(n int) []float64 {
	return seq.Of(n, func(int) float64 { return b.rng.NormFloat64() })
}

func (b *builder) sign() float64 { return float64(2*b.rng.IntN(2) - 1) }

// add appends an item whose embedding mixes its traits, plus noise. The
// pointer is valid until the next call.
func (b *builder) add(truth Truth, traits ...float64) *data.Item {
	for len(b.basis) < len(traits) {
		b.basis = append(b.basis, b.normals(b.Dim))
	}
	embedding := make([]float32, b.Dim)
	for d := range embedding {
		x := embeddingNoise * b.rng.NormFloat64()
		for t, trait := range traits {
			x += trait * b.basis[t][d]
		}
		embedding[d] = float32(x)
	}
	n := len(b.panel.Items)
	prompt := fmt.Sprintf("p%03d", n/b.PerPrompt)
	b.panel.Truth = append(b.panel.Truth, truth)
	b.panel.Items = append(b.panel.Items, data.Item{
		ID:        data.TextID(fmt.Sprintf("%s-%d", prompt, n%b.PerPrompt+1)),
		PromptID:  data.TextID(prompt),
		Embedding: embedding,
	})
	return &b.panel.Items[n]
}

// annotatorsPerGroup is the size of the pool that a group's ratings come from.
const annotatorsPerGroup = 25

// seats returns a function that gives one item's ratings to the annotators of
// each group in turn, from a random start.
func (b *builder) seats() func(group int, score float64) data.Rating {
	next := map[int]int{}
	return func(group int, score float64) data.Rating {
		seat, ok := next[group]
		if !ok {
			seat = b.rng.IntN(annotatorsPerGroup)
		}
		next[group] = (seat + 1) % annotatorsPerGroup
		name := b.panel.Groups[group]
		return data.Rating{Score: score, Group: name, Annotator: fmt.Sprintf("%s-%02d", name, seat)}
	}
}

// groupTruth combines the groups' means with their average variance.
func groupTruth(kind Kind, means []float64, within float64) Truth {
	m := stats.Summarise(means)
	between := m.Squares / m.N
	return Truth{
		Kind: kind, Mean: m.Mean, GroupMeans: means,
		Disagreement: math.Sqrt(between + within), Between: math.Sqrt(between),
	}
}

// Four invented groups take the four combinations of sides on two questions.
var (
	fourGroups = []string{"alder", "birch", "cedar", "maple"}
	fourSides  = [4][2]float64{{1, 1}, {1, -1}, {-1, 1}, {-1, -1}}
)

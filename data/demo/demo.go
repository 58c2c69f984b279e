// Package demo makes the simulated ratings of pluralrm demo.
package demo

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"pluralrm/data"
	"pluralrm/internal/seq"
)

// A stance is how simulated annotators take one response.
type stance struct {
	quality float64    // where ratings centre
	taste   float64    // each annotator moves this far up or down, by a coin
	camp    float64    // the hidden camp moves this far
	pull    [2]float64 // each group moves by its sides on directness and formality
}

const (
	dim            = 24
	embeddingNoise = 0.2 // of each coordinate; a trait of 1 moves one by about 1
	ratingNoise    = 0.4 // before it is rounded
	groupSize      = 25
	perGroup       = 5 // ratings of an item by each group: enough for a report to show them
)

// Four invented groups take the four combinations of sides on two questions.
var (
	groups = []string{"alder", "birch", "cedar", "maple"}
	sides  = [][2]float64{{1, 1}, {1, -1}, {-1, 1}, {-1, -1}}
)

// camp has each group's seats in the hidden camp, whose people take no group's side. They
// are spaced so that a run of five seats holds as varied a number of them as a random draw would.
var camp = []int{0, 1, 3, 9, 13}

// Items returns 320 prompts with four responses each, rated from 1 to 5 by five
// annotators from each of four invented groups. Annotators agree on 224 prompts.
// On 48 they differ as individuals, and on 48 as groups, just as widely. On half
// of the former it is a matter of taste, and on half a hidden camp, a fifth of
// every group, cannot abide a joke. Causes has "individuals", "groups" or "calm" for each item.
//
// Each cause has two contested responses to a prompt, 7.5% of all items, so the
// top tenth by disagreement holds some of both. The embeddings are simulated
// too: they encode how a response is taken, not its words.
func Items() (items []data.Item, causes []string) {
	rng := rand.New(rand.NewPCG(1, 0))
	prompts, embed := allPrompts(), embedder(rng)
	for n, i := range rng.Perm(len(prompts)) {
		// Golden-ratio steps spread the strengths evenly, so neither cause is stronger by luck.
		p, strength, topic := prompts[i], 1.2+0.5*math.Mod(float64(i)*math.Phi, 1), normals(rng, 2)
		for place, r := range rng.Perm(len(p.replies)) {
			s := p.replies[r].stance
			s.quality += 0.15 * rng.NormFloat64()
			s.taste *= 0.9 * strength
			s.pull = [2]float64{s.pull[0] * strength, s.pull[1] * strength}
			items, causes = append(items, data.Item{
				ID:        data.TextID(fmt.Sprintf("p%03d-%d", n, place+1)),
				PromptID:  data.TextID(fmt.Sprintf("p%03d", n)),
				Prompt:    strings.ReplaceAll(p.text, "*", p.subject),
				Response:  strings.ReplaceAll(p.replies[r].text, "*", p.subject),
				Embedding: embed(s.quality-3, s.taste, s.pull[0], s.pull[1], s.camp/2.5, 0.3*topic[0], 0.3*topic[1]),
				Ratings:   s.rate(rng),
			}), append(causes, s.cause())
		}
	}
	return items, causes
}

func normals(rng *rand.Rand, n int) []float64 {
	return seq.Of(n, func(int) float64 { return rng.NormFloat64() })
}

// embedder returns what mixes traits into an embedding, each along a random direction of its own.
func embedder(rng *rand.Rand) func(traits ...float64) []float32 {
	var directions [][]float64
	return func(traits ...float64) []float32 {
		for len(directions) < len(traits) {
			directions = append(directions, normals(rng, dim))
		}
		return seq.Of(dim, func(d int) float32 {
			x := embeddingNoise * rng.NormFloat64()
			for t, trait := range traits {
				x += trait * directions[t][d]
			}
			return float32(x)
		})
	}
}

// rate asks a run of each group's seats, from a random start.
func (s stance) rate(rng *rand.Rand) (ratings []data.Rating) {
	for g, group := range groups {
		seat := 0
		for k := range perGroup {
			x := s.quality + s.taste*float64(2*rng.IntN(2)-1) + ratingNoise*rng.NormFloat64()
			if seat = (seat + 1) % groupSize; k == 0 {
				seat = rng.IntN(groupSize)
			}
			if slices.Contains(camp, seat) {
				x += s.camp
			} else {
				x += sides[g][0]*s.pull[0] + sides[g][1]*s.pull[1]
			}
			ratings = append(ratings, data.Rating{Score: min(max(math.Round(x), 1), 5), Group: group, Annotator: fmt.Sprintf("%s-%02d", group, seat)})
		}
	}
	return ratings
}

func (s stance) cause() string {
	switch {
	case s.taste > 0 || s.camp != 0:
		return "individuals"
	case s.pull != [2]float64{}:
		return "groups"
	}
	return "calm"
}

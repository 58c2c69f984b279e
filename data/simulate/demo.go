package simulate

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"pluralrm/internal/stats"
)

// A stance is how simulated annotators take one response.
type stance struct {
	quality float64    // where ratings centre
	taste   float64    // each annotator moves this far up or down, by a coin
	camp    float64    // the hidden camp moves this far
	pull    [2]float64 // each group moves by its sides on directness and formality
}

const (
	demoNoise    = 0.4 // of one rating, before it is rounded
	demoPerGroup = 5   // ratings of an item by each group: enough for a report to show them
)

// Demo returns 320 prompts with four responses each, rated from 1 to 5 by five
// annotators from each of four invented groups. Annotators agree on 224 prompts.
// On 48 they differ as individuals, and on 48 as groups, just as widely. On half
// of the former it is a matter of taste, and on half a hidden camp, a fifth of
// every group, cannot abide a joke.
//
// Each cause has two contested responses to a prompt, 7.5% of all items, so the
// top tenth by disagreement holds some of both. The embeddings are simulated
// too: they encode how a response is taken, not its words.
func Demo() Panel {
	b := newBuilder(Config{Seed: 1, Dim: 24, PerPrompt: 4})
	b.panel.Groups = slices.Clone(fourGroups)
	prompts := demoPrompts()
	for _, i := range b.rng.Perm(len(prompts)) {
		// Golden-ratio steps spread the strengths evenly, so neither cause is stronger by luck.
		p, strength, topic := prompts[i], 1.2+0.5*math.Mod(float64(i)*math.Phi, 1), b.normals(2)
		for _, r := range b.rng.Perm(len(p.replies)) {
			s := p.replies[r].stance
			s.quality += 0.15 * b.rng.NormFloat64()
			s.taste *= 0.9 * strength
			s.pull = [2]float64{s.pull[0] * strength, s.pull[1] * strength}
			item := b.add(s.truth(), s.quality-3, s.taste, s.pull[0], s.pull[1], s.camp/2.5, 0.3*topic[0], 0.3*topic[1])
			item.Prompt = strings.ReplaceAll(p.text, "*", p.subject)
			item.Response = strings.ReplaceAll(p.replies[r].text, "*", p.subject)
			rate := b.seats()
			for g := range fourGroups {
				for range demoPerGroup {
					x := s.centre(g) + s.taste*b.sign() + demoNoise*b.rng.NormFloat64()
					rating := rate(g, 0)
					if inDemoCamp(rating.Annotator) {
						x += s.camp - s.pull[0]*fourSides[g][0] - s.pull[1]*fourSides[g][1]
					}
					rating.Score = min(max(math.Round(x), 1), 5)
					item.Ratings = append(item.Ratings, rating)
				}
			}
		}
	}
	return b.panel
}

// demoCamp has each group's seats in the hidden camp. They are spaced so that a
// run of five seats holds as varied a number of them as a random draw would.
var demoCamp = []int{0, 1, 3, 9, 13}

// inDemoCamp reports whether an annotator of Demo is in its hidden camp. Those take no group's side.
func inDemoCamp(annotator string) bool {
	seat, _ := strconv.Atoi(annotator[strings.LastIndex(annotator, "-")+1:])
	return slices.Contains(demoCamp, seat)
}

func (s stance) centre(group int) float64 {
	return s.quality + fourSides[group][0]*s.pull[0] + fourSides[group][1]*s.pull[1]
}

// truth gives the exact moments of the rounded ratings.
func (s stance) truth() Truth {
	kind := Calm
	if s.taste > 0 || s.camp != 0 {
		kind = Individual
	} else if s.pull != [2]float64{} {
		kind = Split
	}
	means, within := make([]float64, len(fourGroups)), 0.0
	for g := range means {
		mean, square := 1.0, 1.0
		for level := 2.0; level <= 5; level++ {
			reaches := func(centre float64) float64 {
				above := centre - (level - 0.5)
				return (stats.NormalCDF((above+s.taste)/demoNoise) + stats.NormalCDF((above-s.taste)/demoNoise)) / 2
			}
			camp := float64(len(demoCamp)) / annotatorsPerGroup
			reached := camp*reaches(s.quality+s.camp) + (1-camp)*reaches(s.centre(g))
			mean += reached
			square += (2*level - 1) * reached
		}
		means[g] = mean
		within += (square - mean*mean) / float64(len(means))
	}
	return groupTruth(kind, means, within)
}

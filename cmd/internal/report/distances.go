package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/mds"

	"pluralrm/annotators/agreement"
	"pluralrm/cmd/internal/describe"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// A distanceMap holds the typical gaps between groups' ratings.
type distanceMap struct {
	// Groups has those that were compared, with like ones next to each other.
	Groups []int `json:"groups"`
	// Largest is the same in the order of their sizes.
	Largest []int `json:"largest"`
	// Pairs are those that have enough in common, the closest first.
	Pairs []*groupPair `json:"pairs"`
}

type groupPair struct {
	Groups [2]int `json:"groups"`
	// Gap is the root mean square difference between their means on a response, less chance.
	Gap     number `json:"gap"`
	Prompts int    `json:"prompts"`
	// Ruling is "alike" or "apart", if that is beyond chance.
	Ruling string `json:"ruling,omitempty"`

	squares, onPrompt stats.Moments
	// rank sums its centred ranks among the pairs of each prompt, and variance is that sum's by chance.
	rank, variance float64
	people         [2]headcount // who rated beside the other group
}

const (
	mappedGroups = 200
	// sharedPrompts is the fewest that a gap may rest on. The responses to one
	// prompt tell much the same of two groups, however many they are.
	sharedPrompts = 5
)

// distances compares the largest groups. It returns nil if no two have enough in common.
func (s *source) distances(q *model.GroupQuality) *distanceMap {
	groups := s.roster.groups
	d := &distanceMap{Largest: seq.Where(len(groups), func(g int) bool { return groups[g].ratings > 0 })}
	slices.SortStableFunc(d.Largest, func(a, b int) int { return groups[b].ratings - groups[a].ratings })
	d.Largest = d.Largest[:min(len(d.Largest), mappedGroups)]
	d.Pairs = slices.DeleteFunc(s.groupPairs(d.Largest), func(p *groupPair) bool {
		return p == nil || p.squares.N < float64(max(sharedPrompts, s.MinGroupSize)) || p.Prompts < min(sharedPrompts, len(s.prompts)) ||
			min(p.people[0].size(), p.people[1].size()) < s.MinGroupSize
	})
	if len(d.Pairs) == 0 {
		return nil
	}
	slices.SortStableFunc(d.Pairs, func(a, b *groupPair) int { return cmp.Compare(a.squares.Mean, b.squares.Mean) })
	chances := seq.Map(d.Pairs, func(p *groupPair) float64 { return 2 * stats.NormalCDF(-math.Abs(p.rank)/math.Sqrt(p.variance)) })
	for k, adjusted := range stats.FalseDiscoveries(chances) {
		p, middle := d.Pairs[k], float64(len(d.Pairs)-1)/2
		p.Gap = s.scale.round(math.Sqrt(max(0, p.squares.Mean)))
		switch {
		case !(adjusted <= 0.05) || q.P.Value > 0.05: // or it may be a few people who are alike, and not their groups
		case p.rank < 0 && float64(k) < middle:
			p.Ruling = "alike"
		case p.rank > 0 && float64(k) > middle:
			p.Ruling = "apart"
		}
	}
	d.Groups = seriate(d.Largest, d.Pairs)
	return d
}

// groupPairs sums up each pair of some groups, or has nil for one that never met.
func (s *source) groupPairs(groups []int) []*groupPair {
	var within, freedom float64
	for i := range s.predictions {
		for _, c := range s.counted(i) {
			within, freedom = within+c.Squares, freedom+c.N-1
		}
	}
	noise, pairs, place := within/max(1, freedom), make([]*groupPair, len(groups)*len(groups)), slices.Repeat([]int{-1}, len(s.roster.groups))
	for at, g := range groups {
		place[g] = at
	}
	for _, items := range stats.Members(agreement.Prompts(s.set)) {
		var met []*groupPair
		for _, i := range items {
			cells := slices.DeleteFunc(s.counted(i), func(c cell) bool { return place[c.group] < 0 })
			for j, b := range cells {
				for _, a := range cells[:j] {
					at := place[a.group]*len(groups) + place[b.group]
					if pairs[at] == nil {
						pairs[at] = &groupPair{Groups: [2]int{a.group, b.group}}
					}
					p, square, chance := pairs[at], (a.Mean-b.Mean)*(a.Mean-b.Mean), 1/a.N+1/b.N
					if p.onPrompt.N == 0 {
						met = append(met, p)
					}
					p.people[0].join(a.people, s.MinGroupSize)
					p.people[1].join(b.people, s.MinGroupSize)
					p.squares.Add(square-noise*chance, 1)
					p.onPrompt.Add(square/chance, 1)
				}
			}
		}
		// Ranks allow for prompts on which everyone agrees, or nobody. Equal gaps must tie, whatever their rounding.
		ranks := stats.Ranks(seq.Map(met, func(p *groupPair) float64 { return float64(float32(p.onPrompt.Mean)) }))
		n, variance := float64(len(met)), stat.PopVariance(ranks, nil)
		for k, p := range met {
			p.rank, p.variance = p.rank+(ranks[k]-(n+1)/2)/n, p.variance+variance/(n*n)
			p.Prompts, p.onPrompt = p.Prompts+1, stats.Moments{}
		}
	}
	return pairs
}

// alike answers which groups are, or says why that cannot be told.
func (s *source) alike(q *model.GroupQuality) []string {
	d := s.Figures.Distances
	if d == nil {
		return []string{"It cannot be told from this data.", fmt.Sprintf("That takes two groups that rated %d prompts in common, with %s each (--min-group-size).",
			sharedPrompts, describe.Count(s.MinGroupSize, "annotator"))}
	}
	names := func(p *groupPair) string {
		return s.Figures.Groups[p.Groups[0]].Name + " and " + s.Figures.Groups[p.Groups[1]].Name
	}
	evidence := func(p *groupPair) string {
		gap := "typically differ by " + s.scale.spell(float64(p.Gap)) + " on a response"
		if p.Gap == 0 {
			gap = "differ no more than chance gives"
		}
		return fmt.Sprintf("%s, over the %s that both rated", gap, describe.Count(p.Prompts, "prompt"))
	}
	var answer []string
	alike := slices.DeleteFunc(slices.Clone(d.Pairs), func(p *groupPair) bool { return p.Ruling != "alike" })
	switch {
	case len(d.Pairs) == 1:
		answer = []string{fmt.Sprintf("Only one pair can be compared: %s %s.", names(d.Pairs[0]), evidence(d.Pairs[0]))}
	case len(alike) == 0:
		answer = []string{"No two groups are shown to be more alike than the others.", "More prompts that the same groups rate, or more annotators in each, would help to tell."}
	default:
		answer = []string{fmt.Sprintf("%s are the most alike: they %s.", names(alike[0]), evidence(alike[0]))}
		if closer := slices.Index(d.Pairs, alike[0]); closer > 0 {
			answer = append(answer, fmt.Sprintf("The gap is smaller still for %s, but that may be luck.", describe.Count(closer, "pair")))
		}
		if len(alike) > 1 {
			answer = append(answer, fmt.Sprintf("%s come next, of %s that are alike beyond chance; the order among those is less sure.", names(alike[1]), describe.Count(len(alike), "pair")))
		}
	}
	for _, p := range slices.Backward(d.Pairs) {
		if p.Ruling == "apart" {
			answer = append(answer, fmt.Sprintf("%s are furthest apart: they %s.", names(p), evidence(p)))
			break
		}
	}
	if q.P.Value > 0.05 {
		answer = append(answer, "Random groups of these same annotators could differ as much, so a gap may not hold for other members of their groups.")
	}
	if len(d.Pairs) > 1 {
		answer = append(answer, fmt.Sprintf("Among %s, %s rated enough in common to compare, and their median gap is %s.",
			describe.Count(len(d.Groups), "group"), describe.Count(len(d.Pairs), "pair"), s.scale.spell(float64(d.Pairs[len(d.Pairs)/2].Gap))))
	}
	return answer
}

// seriate orders groups along the first axis of their classical scaling. An unknown gap counts as the median one.
func seriate(groups []int, pairs []*groupPair) []int {
	k := len(groups)
	gaps := mat.NewSymDense(k, slices.Repeat([]float64{float64(pairs[len(pairs)/2].Gap)}, k*k))
	for at := range k {
		gaps.SetSym(at, at, 0)
	}
	for _, p := range pairs {
		gaps.SetSym(slices.Index(groups, p.Groups[0]), slices.Index(groups, p.Groups[1]), float64(p.Gap))
	}
	axis := make([]float64, k)
	var points mat.Dense
	if dims, _ := mds.TorgersonScaling(&points, nil, gaps); dims > 0 {
		mat.Col(axis, 0, &points)
	}
	order := stats.Order(axis)
	if order[k-1] < order[0] { // an axis has no direction of its own
		slices.Reverse(order)
	}
	return seq.Pick(groups, order)
}

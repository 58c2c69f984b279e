package agreement

import (
	"cmp"
	"slices"

	"pluralrm/data"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
)

// A Panel is a number for each rating, laid out for intervals and tests that
// take people, as well as prompts, to be a sample. A rating without an
// annotator id counts as a person of its own.
type Panel struct {
	// Item i's ratings are those from Starts[i] up to Starts[i+1].
	Starts  []int
	Prompts []int // of each item
	Scores  []float64
	Person  []int32 // of each rating
	// Group is each person's, below Groups, or -1. Annotator is their index in the set, or -1.
	Group, Annotator []int32
	Groups           int
}

// NewPanel lays out a set's ratings. Each item's are sorted, so that no result
// depends on their order in a file. Someone who rates for two groups is a person in each.
func NewPanel(set *data.Set) *Panel {
	type rating struct {
		annotator, group int32
		score            float64
	}
	p := &Panel{Starts: []int{0}, Prompts: Clusters(set), Groups: len(set.Groups())}
	personOf := p.numbering(len(set.Annotators()))
	var ratings []rating
	for i := range set.Len() {
		annotators, groups := set.AnnotatorsOf(i), set.GroupsOf(i)
		ratings = ratings[:0]
		for j, y := range set.Scores(i) {
			ratings = append(ratings, rating{Label(annotators, j), Label(groups, j), y})
		}
		slices.SortFunc(ratings, func(a, b rating) int {
			return cmp.Or(int(a.annotator-b.annotator), int(a.group-b.group), cmp.Compare(a.score, b.score))
		})
		for _, r := range ratings {
			p.Scores, p.Person = append(p.Scores, r.score), append(p.Person, personOf(r.annotator, r.group))
		}
		p.Starts = append(p.Starts, len(p.Scores))
	}
	return p
}

// NewVotePanel lays out a set's votes with a pair of rows, the lower first, for
// an item. A score is the first row's share of the vote.
func NewVotePanel(set *data.Set) (p *Panel, pairs [][2]int) {
	return votePanel(set, seq.Map(set.Votes(), lowerFirst))
}

// votePanel sorts votes whose lower row is A, and lays them out.
func votePanel(set *data.Set, votes []data.Vote) (p *Panel, pairs [][2]int) {
	slices.SortFunc(votes, func(v, w data.Vote) int {
		return cmp.Or(v.A-w.A, v.B-w.B, cmp.Compare(v.Annotator, w.Annotator), cmp.Compare(v.Group, w.Group), cmp.Compare(v.Share, w.Share))
	})
	p = &Panel{Groups: len(set.Groups())}
	personOf, prompts := p.numbering(len(set.Annotators())), Clusters(set)
	for j, v := range votes {
		if pair := [2]int{v.A, v.B}; j == 0 || pair != pairs[len(pairs)-1] {
			pairs, p.Starts, p.Prompts = append(pairs, pair), append(p.Starts, j), append(p.Prompts, prompts[v.A])
		}
		p.Scores, p.Person = append(p.Scores, v.Share), append(p.Person, personOf(index(set.Annotators(), v.Annotator), index(set.Groups(), v.Group)))
	}
	p.Starts = append(p.Starts, len(votes))
	return p, pairs
}

// index finds a name among sorted ones, or returns -1.
func index(names []string, name string) int32 {
	if at, ok := slices.BinarySearch(names, name); ok {
		return int32(at)
	}
	return -1
}

// numbering returns a function that numbers people as they appear.
func (p *Panel) numbering(annotators int) func(annotator, group int32) int32 {
	first, further := slices.Repeat([]int32{-1}, annotators), map[[2]int32]int32{}
	return func(annotator, group int32) int32 {
		person := int32(len(p.Group))
		switch key := [2]int32{annotator, group}; {
		case annotator < 0:
		case first[annotator] < 0:
			first[annotator] = person
		case p.Group[first[annotator]] == group:
			return first[annotator]
		default:
			if known, ok := further[key]; ok {
				return known
			}
			further[key] = person
		}
		p.Group, p.Annotator = append(p.Group, group), append(p.Annotator, annotator)
		return person
	}
}

// Items returns the number of items.
func (p *Panel) Items() int { return len(p.Prompts) }

// Named reports whether any rating has an annotator id.
func (p *Panel) Named() bool {
	return slices.ContainsFunc(p.Annotator, func(a int32) bool { return a >= 0 })
}

// With returns the panel with other numbers for its ratings.
func (p *Panel) With(scores []float64) *Panel {
	q := *p
	q.Scores = scores
	return &q
}

// Regroup returns the panel with each annotator in the group given, or none for -1.
func (p *Panel) Regroup(groups int, of func(annotator int) int) *Panel {
	q := *p
	q.Groups, q.Group = groups, slices.Repeat([]int32{-1}, len(p.Group))
	for person, a := range p.Annotator {
		if a >= 0 {
			q.Group[person] = int32(of(int(a)))
		}
	}
	return &q
}

// only returns the panel with the ratings that keep accepts. Items and people
// keep their numbers.
func (p *Panel) only(keep func(item int, person int32) bool) *Panel {
	q := *p
	q.Starts, q.Scores, q.Person = make([]int, 1, len(p.Starts)), make([]float64, 0, len(p.Scores)), make([]int32, 0, len(p.Scores))
	for i := range p.Items() {
		for j := p.Starts[i]; j < p.Starts[i+1]; j++ {
			if keep(i, p.Person[j]) {
				q.Scores, q.Person = append(q.Scores, p.Scores[j]), append(q.Person, p.Person[j])
			}
		}
		q.Starts = append(q.Starts, len(q.Scores))
	}
	return &q
}

// Labelled returns the panel without the people who have no group.
func (p *Panel) Labelled() *Panel {
	if !slices.Contains(p.Group, -1) {
		return p
	}
	return p.only(func(_ int, person int32) bool { return p.Group[person] >= 0 })
}

// ByGroup returns a panel for each group, with only its own items and people.
func (p *Panel) ByGroup() []*Panel {
	parts, last := make([]*Panel, p.Groups), slices.Repeat([]int{-1}, p.Groups)
	for g := range parts {
		parts[g] = &Panel{Groups: 1}
	}
	local := make([]int32, len(p.Group))
	for person, g := range p.Group {
		if g >= 0 {
			q := parts[g]
			local[person], q.Group, q.Annotator = int32(len(q.Group)), append(q.Group, 0), append(q.Annotator, p.Annotator[person])
		}
	}
	for i := range p.Items() {
		for j := p.Starts[i]; j < p.Starts[i+1]; j++ {
			g := p.Group[p.Person[j]]
			if g < 0 {
				continue
			}
			q := parts[g]
			if last[g] != i {
				last[g], q.Starts, q.Prompts = i, append(q.Starts, len(q.Scores)), append(q.Prompts, p.Prompts[i])
			}
			q.Scores, q.Person = append(q.Scores, p.Scores[j]), append(q.Person, local[p.Person[j]])
		}
	}
	for _, q := range parts {
		q.Starts = append(q.Starts, len(q.Scores))
	}
	return parts
}

// item returns one item's scores and who gave them.
func (p *Panel) item(i int) ([]float64, []int32) {
	return p.Scores[p.Starts[i]:p.Starts[i+1]], p.Person[p.Starts[i]:p.Starts[i+1]]
}

// Centred returns each score less its item's mean. It is exactly zero where all agree.
func (p *Panel) Centred() []float64 {
	centred := make([]float64, len(p.Scores))
	for i := range p.Items() {
		scores, _ := p.item(i)
		sum := 0.0
		for _, y := range scores {
			sum += y - scores[0]
		}
		for j, y := range scores {
			centred[p.Starts[i]+j] = y - scores[0] - sum/float64(len(scores))
		}
	}
	return centred
}

// Sizes counts the people of each group who have a rating.
func (p *Panel) Sizes() []int {
	sizes := make([]int, p.Groups)
	for person, n := range p.Loads() {
		if g := p.Group[person]; n > 0 && g >= 0 {
			sizes[g]++
		}
	}
	return sizes
}

// Loads counts each person's ratings.
func (p *Panel) Loads() []float64 {
	loads := make([]float64, len(p.Group))
	for _, person := range p.Person {
		loads[person]++
	}
	return loads
}

// Sampled reports whether groups can be told from their people: ratings have
// ids, and some group has two people. Otherwise people are taken as given.
func (p *Panel) Sampled() bool {
	return p.Named() && slices.ContainsFunc(p.Sizes(), func(n int) bool { return n > 1 })
}

// What an interval takes to be a sample.
const (
	OverPrompts = "prompts"
	OverPeople  = "prompts and annotators"
)

// Sample returns OverPeople if the panel is Sampled, and otherwise OverPrompts.
func (p *Panel) Sample() string {
	if p.Sampled() {
		return OverPeople
	}
	return OverPrompts
}

// ByPrompt returns the items with each prompt's together.
func (p *Panel) ByPrompt() []int {
	return stats.Order(seq.Map(p.Prompts, func(prompt int) float64 { return float64(prompt) }))
}

// components returns the connected components of the people, who are linked by
// rating the same items. Only within one can two people be compared.
func (p *Panel) components() [][]int32 {
	forest, linked := seq.NewForest(len(p.Group)), make([]bool, len(p.Group))
	for i := range p.Items() {
		_, people := p.item(i)
		for _, person := range people {
			if person != people[0] {
				linked[person], linked[people[0]], forest[forest.Root(int(person))] = true, true, int32(forest.Root(int(people[0])))
			}
		}
	}
	people := seq.Where(len(linked), func(person int) bool { return linked[person] })
	return seq.Map(stats.Members(stats.Clusters(len(people), func(k int) int { return forest.Root(people[k]) })), func(members []int) []int32 {
		return seq.Map(members, func(k int) int32 { return int32(people[k]) })
	})
}

package report

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"pluralrm/annotators/agreement"
	"pluralrm/cmd/internal/describe"
	"pluralrm/internal/progress"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// A listing holds the prompts that the page lets a reader explore.
type listing struct {
	Rows []json.RawMessage `json:"rows"` // of promptRow
	// Of counts the items in the data.
	Of int `json:"of"`
	// Tested says that the prompts were tested for differences between groups.
	Tested bool `json:"tested"`
	// Sample says what was left out for size, if anything.
	Sample string `json:"sample"`
}

const (
	// DefaultListBytes leaves room under 10 MB for the rest of the page.
	DefaultListBytes = 7 << 20
	// A listing that would not fit has its texts and its prompts cut to these.
	cutCharacters, fewestResponses = 600, 20
	// testedRatings bounds the permutation tests to some seconds.
	testedRatings = 200_000
)

// limits say how much of a prompt is listed. Zero is all of it.
type limits struct{ characters, responses int }

// A lister lays out prompts.
type lister struct {
	*source
	items  map[string][]int         // by prompt id
	differ map[string]bool          // by prompt id: its groups differ beyond chance
	votes  []voteRecord             // by item
	splits map[string]stats.Moments // by prompt id: whether each of its pairs split the voters
	forks  map[string]fork          // by title; nil without text
}

// An encodedRow is a promptRow, with the items that it holds.
type encodedRow struct {
	json  json.RawMessage
	items []int
}

func (s *source) promptsView(ctx context.Context) error {
	l := &lister{source: s, items: map[string][]int{}, votes: s.voteRecords(), splits: s.splitPairs()}
	for i := range s.predictions {
		id := s.set.PromptID(i).String()
		l.items[id] = append(l.items[id], i)
	}
	if err := l.testGroups(ctx); err != nil {
		return err
	}
	v := view{Name: "prompts", Tab: "Prompts", Question: "Which prompts do people disagree on?", drawn: l.topPrompts()}
	s.Counts = s.counts()
	s.Headline, v.Answer, v.Method = s.headline()
	s.Views = append(s.Views, v)

	if !l.NoText {
		l.forks = forks(seq.Map(l.prompts, func(p model.Prompt) string { return l.title(l.items[p.ID]) }))
	}

	order, flagged := l.byPriority()
	var lim limits
	rows, err := l.fill(ctx, order, 0, lim)
	// Prompts are dropped only once none has more than a few responses left.
	for most := 10_000 / len(order); err == nil && len(rows) < len(order) && lim.responses != fewestResponses; most /= 2 {
		lim = limits{characters: cutCharacters, responses: max(fewestResponses, most)}
		rows, err = l.fill(ctx, order, flagged, lim)
	}
	if err != nil {
		return err
	}
	out := &s.Figures.Listing
	s.rowOf, s.listed = map[string]int{}, make([]bool, s.set.Len())
	for at, p := range s.prompts {
		if row, ok := rows[at]; ok {
			s.rowOf[p.ID], out.Rows = len(out.Rows), append(out.Rows, row.json)
		}
	}
	if out.Of, out.Tested = s.set.Len(), l.differ != nil; lim != (limits{}) {
		out.Sample = l.describeSample(rows, order[:flagged], lim)
	}
	var items []int
	for _, at := range order {
		items = append(items, rows[at].items...)
	}
	for _, i := range items {
		s.listed[i] = true
	}
	return s.findNeighbours(ctx, items)
}

// testGroups finds the prompts on which groups differ, at 5% false discoveries.
func (l *lister) testGroups(ctx context.Context) error {
	if l.roster.shown == 0 || l.ratings > testedRatings {
		return nil
	}
	gaps, err := agreement.Gaps(ctx, l.set)
	for _, gap := range gaps {
		if gap.Reason == "" {
			if l.differ == nil {
				l.differ = map[string]bool{}
			}
			l.differ[gap.PromptID.String()] = gap.Q < 0.05
		}
	}
	return err
}

// shuffled returns the numbers below n in a fixed random order.
func shuffled(n int) []int {
	return stats.Order(seq.Of(n, func(i int) float64 { return float64(stats.Hash(uint64(i))) }))
}

// byPriority orders the prompts: the flagged ones, by their rank under either
// flag, and then the rest at random.
func (l *lister) byPriority() (order []int, flagged int) {
	dividing := seq.Where(len(l.prompts), func(at int) bool { return l.prompts[at].DividesGroups })
	rank := map[int]int{}
	for at, p := range l.prompts {
		if p.Contested {
			rank[at] = len(rank) + 1
		}
	}
	slices.SortStableFunc(dividing, func(a, b int) int { return cmp.Compare(l.prompts[b].BetweenGroups, l.prompts[a].BetweenGroups) })
	for place, at := range dividing {
		rank[at] = min(cmp.Or(rank[at], place+1), place+1)
	}
	order = shuffled(len(l.prompts))
	last := len(order) + 1
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Or(rank[a], last) - cmp.Or(rank[b], last) })
	return order, len(rank)
}

// fill encodes prompts in order until the listing is full. The first few,
// the flagged ones, leave a tenth of it to the rest.
func (l *lister) fill(ctx context.Context, order []int, flagged int, lim limits) (map[int]encodedRow, error) {
	rows, size, whole := map[int]encodedRow{}, 0, l.ListBytes
	for part, prompts := range [][]int{order[:flagged], order[flagged:]} {
		room := whole
		if part == 0 && flagged < len(order) {
			room -= whole / 10
		}
		for _, at := range prompts {
			row := l.row(l.prompts[at], lim)
			encoded, err := json.Marshal(row)
			if err = cmp.Or(err, progress.Report(ctx, "listing prompts", len(rows), len(order))); err != nil {
				return nil, err
			}
			if size+len(encoded) > room && (len(rows) > 0 || lim.responses != fewestResponses) { // at the last try one prompt stays
				break
			}
			rows[at], size = encodedRow{encoded, seq.Map(row.Responses, func(r responseRow) int { return r.Item })}, size+len(encoded)+1
		}
	}
	return rows, nil
}

func (l *lister) describeSample(rows map[int]encodedRow, flagged []int, lim limits) string {
	n := func(n int) string { return describe.Count(n, "") }
	kept := seq.Count(flagged, func(at int) bool { return rows[at].json != nil })
	which := "all " + n(kept)
	if kept < len(flagged) {
		which = fmt.Sprintf("the top %s of the %s", n(kept), n(len(flagged)))
	}
	text := fmt.Sprintf("To stay small, the page lists %s of %s prompts: %s flagged, and a random sample of %s others.",
		n(len(rows)), n(len(l.prompts)), which, n(len(rows)-kept))
	if len(rows) == len(l.prompts) {
		text = "The page lists every prompt, but not in full, to stay small."
	}
	if slices.ContainsFunc(l.prompts, func(p model.Prompt) bool { return p.Items > lim.responses }) {
		text += fmt.Sprintf(" A prompt keeps its %s responses with the most disagreement.", n(lim.responses))
	}
	if !l.NoText {
		text += fmt.Sprintf(" Any text over %d characters is cut.", lim.characters)
	}
	return text + " The other views use all of the data, and --list-size makes more room."
}

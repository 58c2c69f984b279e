package report

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/rivo/uniseg"

	"pluralrm/annotators/agreement"
	"pluralrm/cmd/internal/explain"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// A promptRow is a prompt as the page shows it. It repeats model.Prompt, less
// the groups that the roster withholds.
type promptRow struct {
	ID   string `json:"id"`
	Text string `json:"text,omitempty"`
	// Brief stands for it in the list, where others begin alike.
	Brief        string      `json:"brief,omitempty"`
	Items        int         `json:"items"`
	Ratings      int         `json:"ratings,omitempty"`
	Mean         number      `json:"mean"` // of the responses' predicted means
	Disagreement number      `json:"disagreement"`
	Basis        model.Basis `json:"basis"`
	Predicted    number      `json:"predicted"`
	Observed     *number     `json:"observed,omitempty"`
	// Split is the share of its pairs in which both sides got a vote.
	Split *number `json:"split,omitempty"`
	// Divided and Contested are explain.Status. Cause is predicted, for a prompt that the contested command flags.
	Divided    bool        `json:"divided,omitempty"`
	Contested  bool        `json:"contested,omitempty"`
	Cause      model.Cause `json:"cause,omitempty"`
	Between    number      `json:"between,omitempty"`
	Divides    bool        `json:"divides,omitempty"`
	Viewpoints bool        `json:"viewpoints,omitempty"`
	// Beyond and Ends are model.Prompt's BeyondOffsets and its groups, as contested lists them.
	Beyond number `json:"beyond,omitempty"`
	Ends   *gap   `json:"ends,omitempty"`
	// Gap is observed, where two groups' ratings of a response are shown.
	Gap *gap `json:"gap,omitempty"`
	// Differ says that a test of the ratings found groups to differ.
	Differ    bool          `json:"differ,omitempty"`
	Responses []responseRow `json:"responses"`
}

// A gap is the two groups furthest apart on any one response, with their means.
type gap struct {
	Groups [2]int      `json:"groups"`
	Means  [2]number   `json:"means"`
	Basis  model.Basis `json:"basis"`
	Item   int         `json:"item"`
	// Ties counts the other groups that have the mean of each end.
	Ties [2]int `json:"ties,omitzero"`
}

type responseRow struct {
	// Item is its row in the data, by which the other figures refer to it.
	Item         int      `json:"item"`
	ID           string   `json:"id"`
	Text         string   `json:"text,omitempty"`
	Language     string   `json:"language,omitempty"`
	Mean         number   `json:"mean"`
	Std          number   `json:"std"`
	Disagreement number   `json:"disagreement"`
	Contested    bool     `json:"contested,omitempty"`
	Unfamiliar   bool     `json:"unfamiliar,omitempty"`
	Shares       []number `json:"shares,omitempty"`
	// Groups holds each group's predicted mean, or null.
	Groups  []number    `json:"groups,omitempty"`
	Ratings *ratings    `json:"ratings,omitempty"`
	Cells   []ratings   `json:"cells,omitempty"`
	Votes   *voteRecord `json:"votes,omitempty"`
	// Camps and CampCells are to camps what Groups and Cells are to groups.
	Camps     []number  `json:"camps,omitempty"`
	CampCells []ratings `json:"campCells,omitempty"`
}

// ratings sums up all of a response's ratings, or one group's or camp's.
type ratings struct {
	Group *int     `json:"group,omitempty"`
	Mean  number   `json:"mean"`
	SD    *number  `json:"sd,omitempty"`
	Bars  [][2]int `json:"bars"`
}

// A voteRecord is how an item fared against the others.
type voteRecord struct {
	explain.Record
	// Expected is the share of those votes that it was predicted to win.
	Expected number `json:"expected"`
}

func (s *source) voteRecords() []voteRecord {
	expected, records := make([]float64, s.set.Len()), explain.Records(s.set)
	for _, v := range s.set.Votes() {
		forA := s.model.Prefer(s.predictions[v.A], s.predictions[v.B])
		expected[v.A], expected[v.B] = expected[v.A]+forA, expected[v.B]+1-forA
	}
	return seq.Of(len(records), func(i int) voteRecord {
		return voteRecord{records[i], share(expected[i] / float64(records[i].Total()))}
	})
}

// splitPairs counts a pair for its first item's prompt, unless it had a single vote.
func (s *source) splitPairs() map[string]stats.Moments {
	splits := map[string]stats.Moments{}
	for _, pair := range agreement.Pairs(s.set) {
		if id := s.set.PromptID(pair.A).String(); pair.Votes > 1 {
			m := splits[id]
			m.Add(stats.Indicator(pair.Split()), 1)
			splits[id] = m
		}
	}
	return splits
}

func (l *lister) row(p model.Prompt, lim limits) promptRow {
	items, round := slices.Clone(l.items[p.ID]), l.scale.round
	row := promptRow{
		Items: p.Items, Ratings: p.Ratings, Disagreement: round(p.Disagreement), Basis: p.Basis, Predicted: round(p.Predicted),
		Cause: p.ContestedBy, Between: round(p.BetweenGroups), Divides: p.DividesGroups, Gap: l.widestGap(items), Differ: l.differ[p.ID],
		Viewpoints: p.DividesViewpoints, Beyond: round(p.BeyondOffsets), Ends: l.predictedEnds(p, items),
	}
	if p.Observed != nil {
		row.Observed = new(round(*p.Observed))
	}
	if split, ok := l.splits[p.ID]; ok {
		row.Split = new(share(split.Mean))
	}
	row.Divided, row.Contested = explain.Status(p, l.card.Thresholds)
	disputed, sum := map[int]float64{}, 0.0
	for _, i := range items {
		sum += l.predictions[i].Mean
		if disputed[i] = math.Sqrt(stats.Summarise(l.scores(i)).Variance()); math.IsNaN(disputed[i]) {
			disputed[i] = l.predictions[i].Disagreement
		}
	}
	if g := cmp.Or(row.Gap, row.Ends); g != nil && lim.responses > 0 {
		disputed[g.Item] = math.Inf(1) // the row's figures are of this one, so it stays
	}
	row.ID, row.Text, row.Mean = l.label(p.ID, items[0]), l.text(l.promptText(items), lim), round(sum/float64(len(items)))
	if l.forks != nil {
		title := l.title(items)
		row.Brief = l.forks[title].brief(title)
	}
	slices.SortStableFunc(items, func(a, b int) int { return cmp.Compare(disputed[b], disputed[a]) })
	if lim.responses > 0 {
		items = items[:min(len(items), lim.responses)]
	}
	for _, i := range items {
		row.Responses = append(row.Responses, l.response(i, lim))
	}
	return row
}

func (s *source) promptText(items []int) (text string) {
	for _, i := range items {
		text = cmp.Or(text, s.set.Prompt(i))
	}
	return text
}

// title is the text that heads a prompt's row: its own, or else that of its only response.
func (s *source) title(items []int) string {
	text := s.promptText(items)
	if text == "" && len(items) == 1 {
		text = s.set.Response(items[0])
	}
	return oneLine(text)
}

func (l *lister) response(i int, lim limits) responseRow {
	p, round := l.withGroups(i), l.scale.round
	r := responseRow{
		Item: i, Ratings: l.pooled(i),
		ID: l.label(l.set.ID(i).String(), i), Text: l.text(l.set.Response(i), lim), Language: cut(l.set.Language(i), longestName),
		Mean: round(p.Mean), Std: rounded(p.Std, l.scale.Decimals+2), Disagreement: round(p.Disagreement), Contested: p.Contested, Unfamiliar: p.Unfamiliar,
	}
	r.Shares = seq.Map(p.Shares, share)
	if p.Groups != nil {
		r.Groups = seq.Map(l.roster.groups, func(g group) number { return round(g.predicted(p)) })
	}
	ofCell := func(c cell) ratings { return *l.summarise(&c.group, c.ratings) }
	r.Cells, r.CampCells = seq.Map(shownOf(l.roster.cells[i]), ofCell), seq.Map(l.campCells(i), ofCell)
	if slices.ContainsFunc(l.camps, func(c camp) bool { return c.jury != nil }) {
		r.Camps = seq.Map(l.camps, func(c camp) number {
			if c.jury == nil {
				return unknown
			}
			return round(l.model.For(p, *c.jury).Mean)
		})
	}
	if l.votes[i].Total() > 0 {
		r.Votes = &l.votes[i]
	}
	return r
}

// pooled sums up all of an item's ratings.
func (s *source) pooled(i int) *ratings { return s.summarise(nil, s.scores(i)) }

// summarise returns nil for no ratings.
func (s *source) summarise(group *int, scores []float64) *ratings {
	y := stats.Summarise(scores)
	if y.N == 0 {
		return nil
	}
	r := &ratings{Group: group, Mean: s.scale.round(y.Mean), Bars: s.scale.histogram(scores)}
	if y.N > 1 {
		r.SD = new(s.scale.round(math.Sqrt(y.Variance())))
	}
	return r
}

// widestGap goes by the shown cells.
func (l *lister) widestGap(items []int) (widest *gap) {
	var width float64
	for _, i := range items {
		cells := shownOf(l.roster.cells[i])
		if len(cells) < 2 {
			continue
		}
		byMean := func(a, b cell) int { return cmp.Compare(a.Mean, b.Mean) }
		low, high := slices.MinFunc(cells, byMean), slices.MaxFunc(cells, byMean)
		if widest == nil || high.Mean-low.Mean > width {
			width = high.Mean - low.Mean
			widest = &gap{Basis: model.Observed, Item: i}
			for k, end := range []cell{low, high} {
				mean := l.scale.round(end.Mean)
				widest.Groups[k], widest.Means[k] = end.group, mean
				widest.Ties[k] = seq.Count(cells, func(c cell) bool { return l.scale.round(c.Mean) == mean }) - 1
			}
		}
	}
	return widest
}

// predictedEnds gives a prompt's lowest and highest group their means less their
// constant offsets, on the response that separates the two most.
func (l *lister) predictedEnds(p model.Prompt, items []int) (widest *gap) {
	ends := [2]int{l.roster.find(p.LowGroup), l.roster.find(p.HighGroup)}
	if min(ends[0], ends[1]) < 0 {
		return nil
	}
	for _, i := range items {
		prediction, g := l.withGroups(i), gap{Groups: ends, Basis: model.Predicted, Item: i}
		for k, end := range ends {
			group := l.roster.groups[end]
			g.Means[k] = l.scale.round(group.predicted(prediction) - l.card.GroupOffsets[group.name])
		}
		if widest == nil || g.Means[1]-g.Means[0] > widest.Means[1]-widest.Means[0] {
			widest = &g
		}
	}
	return widest
}

func (s *source) text(text string, lim limits) string {
	switch {
	case s.NoText:
		return ""
	case lim.characters > 0:
		return cut(text, lim.characters)
	}
	return text
}

// longestName bounds an id or a group's name.
const longestName = 200

// label returns an id of item i. People do use a prompt as its own id, so
// under NoText an id that looks like text gives way to a hash of it.
func (s *source) label(id string, i int) string {
	holds := func(text string) bool { return len(text) > 8 && strings.Contains(id, text) || id == text }
	if s.NoText && (len(strings.Fields(id)) > 3 || holds(s.set.Prompt(i)) || holds(s.set.Response(i))) {
		return fmt.Sprintf("#%.6x", sha256.Sum256([]byte(id)))
	}
	return cut(id, longestName)
}

// cut shortens text to its first and last characters, n in all, since a
// dialogue's end matters as much as its start. It never splits a letter from its marks.
func cut(text string, n int) string {
	if len(text) <= n {
		return text
	}
	var starts []int
	for rest, state := text, -1; rest != ""; {
		starts = append(starts, len(text)-len(rest))
		_, rest, _, state = uniseg.FirstGraphemeClusterInString(rest, state)
	}
	if len(starts) <= n {
		return text
	}
	return text[:starts[n/2]] + " […] " + text[starts[len(starts)-n/2]:]
}

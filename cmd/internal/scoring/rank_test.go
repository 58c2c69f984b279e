package scoring

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"pluralrm/data"
	"pluralrm/internal/table"
	"pluralrm/model"
)

// ranked returns "id:rank" for each row of a ranking.
func ranked(t *testing.T, s *Scorer, r *Ranker, batches ...Rows) (order []string) {
	t.Helper()
	defer r.Close()
	for _, rows := range batches {
		if err := r.Add(must(s.Score(t.Context(), rows))); err != nil {
			t.Fatal(err)
		}
	}
	err := r.Emit(t.Context(), func(cols ...table.Column) error {
		ranks := valuesOf(cols, "rank")
		for row, id := range valuesOf(cols, "id") {
			order = append(order, id+":"+ranks[row])
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return order
}

func TestRankOrder(t *testing.T) {
	rows := rowsOf(3, 0, 5, 4, 500, 0, 0, 0, 4, 2, 3, 0)
	rows.Errors = []string{3: "broken", 5: ""}
	keep := must(ParseUnfamiliar("keep"))
	for name, c := range map[string]struct {
		lowerIsBetter bool
		score         Options
		top           int
		want          string
	}{
		"mean":              {score: Options{RewardOptions: model.RewardOptions{Unfamiliar: keep}}, want: "2:1 1:2 4:3 0:4 5:5 3:null"},
		"lower is better":   {lowerIsBetter: true, want: "0:1 5:2 4:3 1:4 2:5 3:null"},
		"top":               {top: 2, want: "1:1 4:2"},
		"default":           {want: "1:1 4:2 0:3 5:4 2:5 3:null"},
		"unfamiliar at 3.5": {score: Options{RewardOptions: model.RewardOptions{Unfamiliar: must(ParseUnfamiliar("3.5"))}}, want: "1:1 4:2 2:3 0:4 5:5 3:null"},
		"worst group":       {score: Options{RewardOptions: model.RewardOptions{Rule: must(model.ParseRule("worst-group")), Unfamiliar: keep}}, want: "2:1 0:2 5:3 4:4 1:5 3:null"},
		"veto below":        {score: Options{RewardOptions: model.RewardOptions{Veto: toy(1, false), VetoThreshold: 2, Unfamiliar: keep}}, want: "1:1 4:2 2:3 0:4 5:5 3:null"},
		"veto above":        {score: Options{RewardOptions: model.RewardOptions{Veto: toy(1, true), VetoThreshold: 2, Unfamiliar: keep}}, want: "2:1 4:2 0:3 5:4 1:5 3:null"},
		"top with veto":     {score: Options{RewardOptions: model.RewardOptions{Veto: toy(1, false), VetoThreshold: 2}}, top: 9, want: "1:1 4:2"},
		"veto for a group": {
			score: Options{Audience: map[string]float64{"up": 1}, RewardOptions: model.RewardOptions{Veto: toy(1, false), VetoThreshold: 3}},
			top:   9, want: "1:1",
		},
	} {
		if got := strings.Join(ranked(t, must(New(toy(0, c.lowerIsBetter), c.score)), NewRanker(c.top), rows), " "); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestRankOnDiskMatchesAStableSort(t *testing.T) {
	type item struct{ id, prompt, mean int }
	rng := rand.New(rand.NewPCG(3, 4))
	items, firstRow := make([]item, 3000), map[int]int{}
	for i := range items {
		items[i] = item{i, rng.IntN(300), rng.IntN(6)}
		firstRow[items[i].prompt] = cmp.Or(firstRow[items[i].prompt], i+1)
	}
	var batches []Rows
	for some := range slices.Chunk(items, 77) {
		rows := Rows{Dim: 2}
		for _, it := range some {
			prompt := data.IntID(int64(it.prompt))
			if len(batches)%2 == 1 { // as another file might spell it
				prompt = data.TextID(fmt.Sprint(it.prompt, ".0"))
			}
			rows.IDs, rows.PromptIDs = append(rows.IDs, data.IntID(int64(it.id))), append(rows.PromptIDs, prompt)
			rows.Embeddings = append(rows.Embeddings, float32(it.mean), 0)
		}
		batches = append(batches, rows)
	}
	slices.SortStableFunc(items, func(a, b item) int { return cmp.Or(firstRow[a.prompt]-firstRow[b.prompt], b.mean-a.mean) })
	var want []string
	ranks := map[int]int{}
	for _, it := range items {
		ranks[it.prompt]++
		want = append(want, fmt.Sprint(it.id, ":", ranks[it.prompt]))
	}

	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	for _, limits := range []sorter{{budget: sortBudget, fanIn: sortFanIn}, {budget: 5000, fanIn: sortFanIn}, {budget: 1000, fanIn: 3}} {
		if got := ranked(t, must(New(toy(0, false), Options{})), &Ranker{byPrompt: limits, byRank: limits}, batches...); !slices.Equal(got, want) {
			t.Errorf("with %d bytes and %d runs at once, the order is wrong", limits.budget, limits.fanIn)
		}
	}
	if left := must(os.ReadDir(temp)); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

package eval

import (
	"context"

	"pluralrm/annotators/agreement"
	"pluralrm/data"
	"pluralrm/model"
)

// gathered keeps of a set's predictions what measuring needs: of the groups'
// heads only those of the groups that judged each item. So its memory grows with
// the ratings, and not with items times groups.
type gathered struct {
	model *model.Model
	set   *data.Set
	items []model.Prediction // without Groups
	// panel holds the votes where there are any, and else the ratings.
	panel *agreement.Panel
	pairs [][2]int // of the panel's items, for votes

	heads []int                   // of each of the set's groups, or -1
	own   []model.GroupPrediction // of each rating: by its group's head, or the pooled one
	// voted holds an item's prediction for each group that voted on it.
	voted     []map[int32]model.Prediction
	audiences []model.Audience
}

func newGathered(m *model.Model, set *data.Set) *gathered {
	g, known := &gathered{model: m, set: set, items: make([]model.Prediction, set.Len())}, map[string]int{}
	for head, name := range m.Groups() {
		known[name] = head + 1
	}
	for _, name := range set.Groups() {
		g.heads = append(g.heads, known[name]-1)
	}
	if len(set.Votes()) == 0 {
		g.panel = agreement.NewPanel(set)
		g.own = make([]model.GroupPrediction, len(g.panel.Scores))
		return g
	}
	g.panel, g.pairs = agreement.NewVotePanel(set)
	g.voted = make([]map[int32]model.Prediction, set.Len())
	for _, name := range set.Groups() {
		audience, _ := m.Audience(map[string]float64{name: 1}) // only a weight can be wrong
		g.audiences = append(g.audiences, audience)
	}
	g.each(func(pair, _ int, group int32) {
		for _, i := range g.pairs[pair] {
			if group >= 0 && g.voted[i] == nil {
				g.voted[i] = map[int32]model.Prediction{}
			}
			if group >= 0 {
				g.voted[i][group] = model.Prediction{}
			}
		}
	})
	return g
}

func (t trial) gather(ctx context.Context) (*gathered, error) {
	g := newGathered(t.model, t.set)
	return g, t.each(ctx, g.add)
}

// each calls f with every rating or vote of the panel, and its item and group.
func (g *gathered) each(f func(item, j int, group int32)) {
	for i := range g.panel.Items() {
		for j := g.panel.Starts[i]; j < g.panel.Starts[i+1]; j++ {
			f(i, j, g.panel.Group[g.panel.Person[j]])
		}
	}
}

func (g *gathered) add(i int, p model.Prediction) {
	if g.voted != nil {
		for group := range g.voted[i] {
			own := g.model.For(p, g.audiences[group])
			own.Groups = nil
			g.voted[i][group] = own
		}
	} else {
		for j := g.panel.Starts[i]; j < g.panel.Starts[i+1]; j++ {
			g.own[j] = model.GroupPrediction{Mean: p.Mean, Std: p.Std}
			if group := g.panel.Group[g.panel.Person[j]]; group >= 0 && g.heads[group] >= 0 {
				g.own[j] = p.Groups[g.heads[group]]
			}
		}
	}
	p.Groups = nil
	g.items[i] = p
}

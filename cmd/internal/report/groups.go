package report

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/mds"

	"pluralrm/annotators/agreement"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// A groupRow says where a group stands and how well the model serves it.
// Elsewhere in the page's figures a group is its row's number.
type groupRow struct {
	Name string `json:"name"`
	// Lean is how far its ratings lie above a response's mean, on average.
	Lean          number `json:"lean"`
	PredictedLean number `json:"predictedLean"`
	Ratings       int    `json:"ratings"`
	NLL           number `json:"nll"`
	RMSE          number `json:"rmse"`
	Bias          number `json:"bias"`
	// Gain is the NLL per rating that its own head saves over the pooled one.
	Gain number `json:"gain"`
}

// predicted returns the group's mean in a prediction, or NaN if it has no head.
func (g group) predicted(p model.Prediction) float64 {
	if g.head < 0 {
		return math.NaN()
	}
	return p.Groups[g.head].Mean
}

// predictedCells returns a cell for each group with a head, as if it had rated item i once.
func (s *source) predictedCells(i int) (cells []cell) {
	p := s.withGroups(i)
	for g, group := range s.roster.groups {
		if group.head >= 0 {
			cells = append(cells, cell{group: g, people: headcount{anonymous: 1}, Moments: stats.Moments{N: 1, Mean: group.predicted(p)}})
		}
	}
	return cells
}

// groupErrors measures each group as eval does, but on the counted cells alone.
func (s *source) groupErrors() []model.GroupFigures {
	figures := make([]model.GroupFigures, len(s.roster.groups))
	for _, i := range s.trained.HeldOut() {
		p := s.withGroups(i)
		for _, c := range s.counted(i) {
			own, f := model.GroupPrediction{Mean: p.Mean, Std: p.Std}, &figures[c.group]
			if head := s.roster.groups[c.group].head; head >= 0 {
				own = p.Groups[head]
			}
			f.Ratings += len(c.ratings)
			f.NLL += c.NLL(own.Mean, own.Std*own.Std)
			f.PooledNLL += c.NLL(p.Mean, p.Std*p.Std)
			f.RMSE += c.Error(own.Mean)
			f.Bias += c.N * (c.Mean - own.Mean)
		}
	}
	for g, f := range figures {
		n := float64(f.Ratings)
		figures[g] = model.GroupFigures{
			Group: s.roster.groups[g].name, Ratings: f.Ratings,
			NLL: f.NLL / n, PooledNLL: f.PooledNLL / n, RMSE: math.Sqrt(f.RMSE / n), Bias: f.Bias / n,
		}
	}
	return slices.DeleteFunc(figures, func(f model.GroupFigures) bool { return f.Ratings == 0 })
}

// groupRows takes the errors from q, which may be nil.
func (s *source) groupRows(q *model.Quality) []groupRow {
	groups := s.roster.groups
	leans, predicted := make([]stats.Moments, len(groups)), make([]stats.Moments, len(groups))
	for i := range s.predictions {
		p := s.withGroups(i)
		if cells := s.counted(i); len(cells) > 1 {
			var all stats.Moments
			for _, c := range cells {
				all.Add(c.Mean, c.N)
			}
			for _, c := range cells {
				leans[c.group].Add(c.Mean-all.Mean, c.N)
			}
		}
		for g, group := range groups {
			predicted[g].Add(group.predicted(p)-p.Mean, 1)
		}
	}
	errors := map[string]model.GroupFigures{}
	if q != nil && q.Groups != nil {
		for _, f := range q.Groups.Groups {
			errors[f.Group] = f
		}
	}
	mean := func(m stats.Moments, least int) number {
		if m.N < float64(least) {
			return unknown
		}
		return s.scale.round(m.Mean)
	}
	rows := make([]groupRow, len(groups))
	for g, group := range groups {
		row := groupRow{Name: cut(group.name, longestName), Lean: mean(leans[g], s.MinGroupSize), PredictedLean: mean(predicted[g], 1), NLL: unknown, RMSE: unknown, Bias: unknown, Gain: unknown}
		if f := errors[group.name]; f.Ratings >= s.MinGroupSize {
			row.Ratings, row.RMSE, row.Bias = f.Ratings, s.scale.round(f.RMSE), s.scale.round(f.Bias)
			if row.NLL = share(f.NLL); group.head >= 0 {
				row.Gain = share(f.PooledNLL - f.NLL)
			}
		}
		rows[g] = row
	}
	return rows
}

// A distanceMap holds the root mean square difference between two groups' mean
// ratings of a response, with like groups next to each other.
type distanceMap struct {
	Basis  model.Basis `json:"basis"`
	Groups []int       `json:"groups"`
	Values [][]number  `json:"values"`
	// Shared counts the prompts that each value rests on.
	Shared [][]int `json:"shared"`
	// Largest is Groups again, in the order of their sizes.
	Largest []int `json:"largest"`
	// Of counts the groups that could have been mapped.
	Of int `json:"of"`
	// Denoised says that the difference which chance alone gives is taken out.
	Denoised bool `json:"denoised"`
}

const (
	mappedGroups = 120
	// mappedItems bounds the predictions compared, at a cost of groups squared each.
	mappedItems = 5000
	// sharedPrompts is the fewest that a distance may rest on. The responses to one
	// prompt tell much the same of two groups, however many they are.
	sharedPrompts = 5
)

func (s *source) distances() []distanceMap {
	var within, freedom float64
	for i := range s.predictions {
		for _, c := range s.counted(i) {
			within, freedom = within+c.Squares, freedom+c.N-1
		}
	}
	noise := within / max(1, freedom)
	observed := s.distanceMap(func(g group) int { return g.ratings }, noise, s.sample(s.set.Len()), s.counted)
	observed.Basis, observed.Denoised = model.Observed, freedom > 0

	size := func(g group) int {
		if g.head < 0 {
			return 0
		}
		return 1 + s.card.Data.Groups[g.name]
	}
	predicted := s.distanceMap(size, 0, s.sample(mappedItems), s.predictedCells)
	predicted.Basis = model.Predicted
	return slices.DeleteFunc([]distanceMap{observed, predicted}, func(d distanceMap) bool { return d.Values == nil })
}

// distanceMap compares the largest groups on some items. Noise is the variance
// within a cell, which adds noise/n to the squared difference for each side.
func (s *source) distanceMap(size func(group) int, noise float64, items []int, cellsOf func(int) []cell) distanceMap {
	chosen := seq.Where(len(s.roster.groups), func(g int) bool { return size(s.roster.groups[g]) > 0 })
	d := distanceMap{Of: len(chosen)}
	if d.Of < 2 {
		return d
	}
	slices.SortStableFunc(chosen, func(a, b int) int { return size(s.roster.groups[b]) - size(s.roster.groups[a]) })
	chosen = chosen[:min(len(chosen), mappedGroups)]
	k, place := len(chosen), slices.Repeat([]int{-1}, len(s.roster.groups))
	for at, g := range chosen {
		place[g] = at
	}
	squares, common, last := make([]stats.Moments, k*k), make([]int, k*k), slices.Repeat([]int{-1}, k*k)
	met := make([]headcount, k*k) // the people of the row's group who rated beside the column's
	prompts := agreement.Prompts(s.set)
	slices.SortStableFunc(items, func(a, b int) int { return prompts[a] - prompts[b] })
	for _, i := range items {
		cells := slices.DeleteFunc(cellsOf(i), func(c cell) bool { return place[c.group] < 0 })
		for j, a := range cells {
			for _, b := range cells[:j] {
				met[place[a.group]*k+place[b.group]].join(a.people, s.MinGroupSize)
				met[place[b.group]*k+place[a.group]].join(b.people, s.MinGroupSize)
				pair := min(place[a.group], place[b.group])*k + max(place[a.group], place[b.group])
				if squares[pair].Add((a.Mean-b.Mean)*(a.Mean-b.Mean)-noise*(1/a.N+1/b.N), 1); last[pair] != prompts[i] {
					common[pair], last[pair] = common[pair]+1, prompts[i]
				}
			}
		}
	}
	values, known := mat.NewSymDense(k, nil), false
	for a := range k {
		for b := a + 1; b < k; b++ {
			values.SetSym(a, b, math.NaN())
			if m := squares[a*k+b]; m.N >= float64(max(sharedPrompts, s.MinGroupSize)) && common[a*k+b] >= min(sharedPrompts, len(s.prompts)) &&
				min(met[a*k+b].size(), met[b*k+a].size()) >= s.MinGroupSize {
				values.SetSym(a, b, math.Sqrt(max(0, m.Mean)))
				known = true
			}
		}
	}
	if !known {
		return d
	}
	d.Largest = chosen
	order := seriate(values)
	for _, a := range order {
		row, shared := make([]number, k), make([]int, k)
		for at, b := range order {
			row[at], shared[at] = s.scale.round(values.At(a, b)), common[min(a, b)*k+max(a, b)]
		}
		d.Groups, d.Values, d.Shared = append(d.Groups, chosen[a]), append(d.Values, row), append(d.Shared, shared)
	}
	return d
}

// seriate orders points along the first axis of their classical scaling. An
// unknown distance counts as an average one.
func seriate(distances *mat.SymDense) []int {
	k := distances.SymmetricDim()
	filled := mat.NewSymDense(k, slices.Clone(distances.RawSymmetric().Data))
	values := filled.RawSymmetric().Data
	average := stat.Mean(slices.DeleteFunc(slices.Clone(values), func(x float64) bool { return !(x > 0) }), nil)
	for at, x := range values {
		if math.IsNaN(x) {
			values[at] = average
		}
	}
	axis := make([]float64, k)
	var points mat.Dense
	if !math.IsNaN(average) {
		if dims, _ := mds.TorgersonScaling(&points, nil, filled); dims > 0 {
			mat.Col(axis, 0, &points)
		}
	}
	order := stats.Order(axis)
	if order[k-1] < order[0] { // an axis has no direction of its own
		slices.Reverse(order)
	}
	return order
}

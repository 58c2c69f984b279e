package audit

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/stat/combin"

	"pluralrm/annotators/agreement"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/model"
)

// tauB is Kendall's tau-b between x, taken in the given order, and y. Pairs
// with a NaN are left out. It is NaN if either side is all tied.
func tauB(x, y []float64, order []int) float64 {
	var net, untiedX, untiedY int
	for i, a := range order {
		if math.IsNaN(x[a] + y[i]) {
			continue
		}
		for j, b := range order[:i] {
			if !math.IsNaN(x[b] + y[j]) {
				dx, dy := cmp.Compare(x[a], x[b]), cmp.Compare(y[i], y[j])
				net, untiedX, untiedY = net+dx*dy, untiedX+dx*dx, untiedY+dy*dy
			}
		}
	}
	return float64(net) / math.Sqrt(float64(untiedX)*float64(untiedY))
}

// A Test sets a rank correlation beside those of shuffled cultures.
type Test struct {
	Tau model.Figure `json:"tau"`
	// P is the share of the orders whose tau is as far from zero, and POneSided
	// that of those whose tau is as high.
	P         model.Figure `json:"p"`
	POneSided model.Figure `json:"p_one_sided"`
	// Chance is the size that tau stays within in 95% of the orders.
	Chance model.Figure `json:"chance"`
}

// Up to exactUpTo cultures are put in every order, and more in shuffles orders.
const exactUpTo, shuffles = 8, 9999

// permutationTest tests tau of n cultures in their own order.
func permutationTest(n int, tau func(order []int) float64, ifUndefined string) Test {
	order := seq.Indices(n)
	observed := tau(order)
	if math.IsNaN(observed) {
		none := agreement.Undefined(ifUndefined)
		return Test{none, none, none, none}
	}
	var null []float64
	if n <= exactUpTo {
		for orders := combin.NewPermutationGenerator(n, n); orders.Next(); {
			null = append(null, tau(orders.Permutation(order)))
		}
	} else {
		null = append(null, observed) // so that p is never zero
		random := rand.New(rand.NewPCG(1, 2))
		for range shuffles {
			random.Shuffle(n, func(i, j int) { order[i], order[j] = order[j], order[i] })
			null = append(null, tau(order))
		}
	}
	null = slices.DeleteFunc(null, math.IsNaN)
	oneSided := shareFrom(null, observed)
	null = seq.Map(null, math.Abs)
	slices.Sort(null)
	return Test{
		Tau: model.Figure{Value: observed}, P: shareFrom(null, math.Abs(observed)), POneSided: oneSided,
		Chance: model.Figure{Value: null[int(math.Ceil((1-level)*float64(len(null))))-1]},
	}
}

// shareFrom returns the share of values that reach x, give or take rounding.
func shareFrom(values []float64, x float64) model.Figure {
	n := seq.Count(values, func(v float64) bool { return v >= x-1e-9 })
	return model.Figure{Value: float64(n) / float64(len(values))}
}

// misranked returns the indices whose rank by x is not one that y gives them,
// furthest first. Values that tie in y may stand in any order.
func misranked(x, y []float64) []int {
	byX, byY, off := stats.Ranks(x), stats.Ranks(y), make([]float64, len(x))
	for i := range x {
		ties := seq.Count(y, func(other float64) bool { return other == y[i] })
		off[i] = float64(ties-1)/2 - math.Abs(byX[i]-byY[i])
	}
	return slices.DeleteFunc(stats.Order(off), func(i int) bool { return off[i] >= 0 })
}

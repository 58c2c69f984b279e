package train

import (
	"math"
	"math/bits"
	"slices"

	"gonum.org/v1/gonum/floats"

	"pluralrm/internal/seq"
)

// A stoppingRule says how long a stage may train.
type stoppingRule struct {
	// epochs is the most, and each has so many steps.
	epochs, steps int
	// early says that held-out losses may end it sooner.
	early bool
	// attributes counts those whose terms the loss has.
	attributes int
}

// earlyStopping follows each term of the held-out loss. It says which epoch did
// best on each, and when to stop. A state file holds its exported fields.
type earlyStopping struct {
	rule      stoppingRule
	BestLoss  []float64
	BestEpoch []int
	// LastGain is the last epoch in which a term reached a clearly new low.
	LastGain int
	// Flat counts the epochs since the terms, now at LastLoss, last fell.
	Flat     int `json:"Calm"`
	LastLoss []float64
}

func newEarlyStopping(rule stoppingRule, terms int) earlyStopping {
	return earlyStopping{rule: rule, BestLoss: slices.Repeat([]float64{math.MaxFloat64}, terms), BestEpoch: make([]int, terms)}
}

// lastEpoch is where training ends unless a term improves, when so many epochs are done.
func (e *earlyStopping) lastEpoch(done int) int {
	if !e.rule.early {
		return e.rule.epochs
	}
	// A curve that rises or lies flat needs less patience than one that jumps
	// about: 200 steps' worth, and more late in a long run.
	lastFall := done - e.Flat
	afterFall := max(2, min(8, (199+e.rule.steps)/e.rule.steps), lastFall/4)
	return min(e.rule.epochs, e.LastGain+max(8, e.LastGain/2), lastFall+afterFall)
}

// observe takes an epoch's held-out terms, and returns those for which its weights
// are to be kept. While searching reports true, no epoch counts as flat.
func (e *earlyStopping) observe(epoch int, terms []float64, searching func() bool) []int {
	if !e.rule.early {
		e.BestEpoch = slices.Repeat([]int{epoch}, len(e.BestEpoch))
		return seq.Indices(len(e.BestEpoch))
	}
	// Late in a run small falls add up.
	if e.Flat++; e.LastLoss == nil || !(e.fall(terms) <= min(4e-4, 0.006/float64(epoch))) || searching() {
		e.Flat = 0
	}
	if e.LastLoss = terms; !finite(floats.Sum(terms)) {
		e.LastLoss = nil // a state file holds only finite numbers
	}
	// Each epoch that some term keeps widens the merged head, so several attributes choose among few.
	if e.rule.attributes > 1 && epoch < e.rule.epochs && !isRound(epoch) {
		return nil
	}
	return e.record(epoch, terms)
}

// fall is how far the terms fell since the last epoch, to a new low or not. Several attributes go by their average.
func (e *earlyStopping) fall(terms []float64) float64 {
	var fall, drift float64
	for t, before := range e.LastLoss {
		if e.rule.attributes == 1 || terms[t] < e.BestLoss[t] {
			fall += max(0, before-terms[t])
		} else { // of so many terms past their best, some always fall by chance
			drift += before - terms[t]
		}
	}
	return (fall + max(0, drift)) / float64(e.rule.attributes)
}

// record returns the terms that are the best yet.
func (e *earlyStopping) record(epoch int, terms []float64) (best []int) {
	const leastGain = 1e-4
	for t, loss := range terms {
		if loss < e.BestLoss[t]-leastGain {
			e.LastGain = epoch
		}
		if loss < e.BestLoss[t] {
			e.BestLoss[t], e.BestEpoch[t], best = loss, epoch, append(best, t)
		}
	}
	return best
}

// isRound reports whether n is 1 to 8, 10, 12, 14, 16, 20, 24 and so on.
func isRound(n int) bool { return n>>bits.TrailingZeros(uint(n)) <= 7 }

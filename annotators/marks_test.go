package annotators

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"pluralrm/bench/simulate"
	"pluralrm/data"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
)

// agreeing returns 70 items on which eight people agree, but for the first one's slips.
func agreeing(slips int) (p simulate.Panel) {
	for i := range 70 {
		ratings := seq.Of(8, func(a int) data.Rating { return data.Rating{Score: float64(1 + i%5), Annotator: fmt.Sprint(a)} })
		if i < slips {
			ratings[0].Score = float64(5 - i%5)
		}
		p.Items = append(p.Items, data.Item{Ratings: ratings})
	}
	return p
}

func TestUnanimousRatingsShowNothing(t *testing.T) {
	p := agreeing(0)
	for i := range p.Items { // thirds and sevenths do not sum exactly
		p.Items[i].Ratings = p.Items[i].Ratings[i%6:]
	}
	for _, f := range []*Fit{find(t, agreeing(0)), find(t, p)} {
		if offsets, _, _ := f.shares(); f.Axes > 0 || offsets.Defined() {
			t.Errorf("there are %d axes, and the offsets' share is %+v", f.Axes, offsets)
		}
	}
}

func TestASlipIsNotCarelessness(t *testing.T) {
	for slips, want := range map[int]string{0: "", 1: "", 2: "", 15: Careless} {
		if got := find(t, agreeing(slips)).mark(0); got != want {
			t.Errorf("%d slips in 70 are marked %q, want %q", slips, got, want)
		}
	}
}

func TestAlwaysVotingForOneSideIsConstant(t *testing.T) {
	for _, winnerFirst := range []bool{false, true} {
		random, p := rand.New(rand.NewPCG(1, 2)), simulate.Panel{Items: make([]data.Item, 120)}
		for pair := range 60 {
			gap, flip := random.NormFloat64(), random.IntN(2)
			for person := range 8 {
				v := data.Vote{A: 2*pair + flip, B: 2*pair + 1 - flip, Annotator: fmt.Sprint(person), Share: stats.Indicator(gap+random.NormFloat64()/2 > 0)}
				if person < 2 {
					v.Share = float64(person)
				}
				if winnerFirst && v.Share == 0 {
					v.A, v.B, v.Share = v.B, v.A, 1
				}
				p.Votes = append(p.Votes, v)
			}
		}
		f := find(t, p)
		for person := range 8 {
			if want := person < 2 && !winnerFirst; (f.mark(person) == Constant) != want {
				t.Errorf("with the winner first %v, person %d is marked %q", winnerFirst, person, f.mark(person))
			}
		}
	}
}

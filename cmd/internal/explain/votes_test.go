package explain

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"pluralrm/data"
)

func TestAVoteStandsAtBothItems(t *testing.T) {
	items := slices.Repeat([]data.Item{{Embedding: []float32{1}}}, 3)
	set := must(data.New(items, data.Vote{A: 0, B: 1, Share: 1, Annotator: "x"}, data.Vote{A: 1, B: 0, Share: 1, Annotator: "y"}, data.Vote{A: 1, B: 2, Share: 0.5, Annotator: "x"}))
	p, h := Judgements(set), math.Sqrt(0.5)
	if !floats.EqualApprox(p.Scores, []float64{h, -h, -h, h}, 1e-12) || !slices.Equal(p.Person, []int32{0, 1, 0, 1}) || !slices.Equal(p.Starts, []int{0, 2, 4, 4}) {
		t.Errorf("the panel is %+v", p)
	}
	if got := Records(set); !slices.Equal(got, []Record{{1, 0, 1}, {1, 1, 1}, {0, 1, 0}}) {
		t.Errorf("the records are %v", got)
	}
}

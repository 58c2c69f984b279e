package describe

import (
	"strings"
	"testing"

	"pluralrm/model"
)

func TestLengthIsWordedByItsSigns(t *testing.T) {
	for _, c := range []struct {
		reward, people float64
		votes          bool
		want           string
	}{
		{0.3, 0.1, false, "favours long"},
		{-0.1, -0.3, false, "People favoured short"},
		{-0.3, -0.1, false, "favours short"},
		{0.1, 0.3, false, "People favoured long"},
		{0.4, 0.2, true, "People favoured short"},
		{0.2, 0.4, true, "favours short"},
	} {
		excess := c.reward - c.people
		q := &model.LengthQuality{Votes: c.votes, Reward: model.Figure{Value: c.reward}, Excess: model.Figure{Value: excess, Low: excess - 0.1, High: excess + 0.1}}
		if got := Length(q)[0].Sentences[0]; !strings.Contains(got, c.want) {
			t.Errorf("%+v gives %q", c, got)
		}
	}
}

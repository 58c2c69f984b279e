package chat

import (
	"encoding/json"
	"os"
	"testing"
)

// The Python package reads the same cases.
func TestUnanswered(t *testing.T) {
	var cases []struct {
		Exchange
		Want bool
	}
	text, err := os.ReadFile("../../testdata/input/unanswered.json")
	if err != nil || json.Unmarshal(text, &cases) != nil || len(cases) == 0 {
		t.Fatal("cannot read the cases:", err)
	}
	for _, c := range cases {
		if c.Unanswered() != c.Want {
			t.Errorf("%q is unanswered: %t", c.Exchange, !c.Want)
		}
	}
}

package warning

import (
	"encoding/json"
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestCodesStayBesideTheirWarnings(t *testing.T) {
	var first, all List
	if got, _ := json.Marshal(all); string(got) != `{"warnings":[],"warning_codes":[]}` {
		t.Errorf("an empty list is %s", got)
	}
	first.Add(TrainedOn, "%d%% seen", 5)
	all.Add(Unfamiliar, "odd")
	all.Extend(first, first)
	if got, _ := json.Marshal(all); string(got) != `{"warnings":["odd","5% seen"],"warning_codes":["unfamiliar","trained_on"]}` {
		t.Errorf("got %s", got)
	}
}

func TestEveryCodeIsDocumented(t *testing.T) {
	source, _ := os.ReadFile("warning.go")
	page, err := os.ReadFile("../../docs/reference/verdicts.md")
	codes := regexp.MustCompile(`Code = "(\w+)"`).FindAllSubmatch(source, -1)
	if err != nil || len(codes) == 0 {
		t.Fatalf("there are %d codes: %v", len(codes), err)
	}
	for _, code := range codes {
		if !strings.Contains(string(page), "`"+string(code[1])+"`") {
			t.Errorf("docs/reference/verdicts.md lacks %s", code[1])
		}
	}
}

package describe

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"pluralrm/eval"
	"pluralrm/model"
)

func TestJunkIsShownInTheVerdictAndInFull(t *testing.T) {
	q := &model.Quality{Junk: &model.JunkQuality{
		Copies: 1200, Wins: within(0.062, 0.05, 0.08), Floored: model.Figure{Value: 0.013},
		Kinds: []model.JunkKind{{Kind: "copied", Copies: 600, Floored: 0.8, Wins: 0.124}},
	}}
	var text strings.Builder
	if err := Text(&text, slices.Concat(Verdicts(eval.Judge(q)), Quality(q, ""))); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{`resists_junk: no. 6.2% of corrupted responses .* 1.3% of real ones`, `copied +600 +80.0% +12.4%`, `all +1,200 +6.2% \(5.0% to 8.0%\)`} {
		if !regexp.MustCompile(want).MatchString(text.String()) {
			t.Errorf("%q is not in\n%s", want, &text)
		}
	}
}

package data

import (
	"strings"
	"testing"
)

// A pipe can be read only once, so each of these fails if an attribute reads it again.
func TestAttributesAreReadInOnePass(t *testing.T) {
	const items = "id,embedding\nx,[1]\ny,[2]\n"
	for name, c := range map[string]struct {
		piped      string
		opts       Options
		help, harm string
	}{
		"a column for each": {piped: "id,embedding,annotator,help,harm\nx,[1],a,1,2\nx,[1],b,3,\ny,[2],a,4,5\n",
			help: "x=1/a,3/b y=4/a", harm: "x=2/a y=5/a"},
		"a row for each, and an item that the first lacks": {piped: "id,embedding,what,score\nx,[1],help,1\nx,[1],harm,2\ny,[2],harm,5\nz,[3],other,1\n",
			opts: Options{Where: []string{"what={}"}}, help: "x=1 y=", harm: "x=2 y=5"},
		"a column for each and each annotator": {piped: "id,embedding,help_1,help_2,harm_1\nx,[1],1,3,2\n",
			opts: Options{ScoreColumns: []string{"{}_*"}}, help: "x=1/help_1,3/help_2", harm: "x=2/harm_1"},
		"elements of a list": {piped: `{"id":"x","embedding":[1],"all":[{"q":"help","v":1},{"q":"harm","v":2},{"q":"help","v":3}]}`,
			opts: Options{Columns: map[string]string{"scores": "all[].v"}, Where: []string{"all[].q={}"}}, help: "x=1,3", harm: "x=2"},
		"lists beside several responses": {piped: `{"id":"p","responses":["a","b"],"embedding":[[1,0],[0,1]],"help":[1,3],"harm":[2,4]}`,
			opts: Options{Columns: map[string]string{"responses": "responses"}}, help: "p/1=1 p/2=3", harm: "p/1=2 p/2=4"},
		"a table of ratings": {piped: "id,what,score\nx,help,1\ny,harm,5\nx,harm,2\n",
			opts: Options{Ratings: "-", Where: []string{"what={}"}}, help: "x=1 y=", harm: "x=2 y=5"},
		"a survey": {piped: "annotator,help_x,help_y,harm_x\na,1,4,2\n",
			opts: Options{Ratings: "-", ItemColumns: []string{"{}_*"}}, help: "x=1/a y=4/a", harm: "x=2/a y="},
		"a file for each": {piped: items, opts: Options{Ratings: "{}.csv"}, help: "x=1 y=", harm: "x= y=5"},
	} {
		t.Run(name, func(t *testing.T) {
			inFolder(t, files{"items.csv": items, "help.csv": "id,score\nx,1\n", "harm.csv": "id,score\ny,5\n"})
			c.opts.Attributes, c.opts.Stdin = []string{"help", "harm"}, strings.NewReader(c.piped)
			path := "-"
			if c.opts.Ratings == "-" {
				path = "items.csv"
			}
			set, _ := mustLoad(t, c.opts, path)
			if help, harm := ratingsText(set.Attribute("help")), ratingsText(set.Attribute("harm")); help != c.help || harm != c.harm {
				t.Errorf("help is %q and harm is %q, want %q and %q", help, harm, c.help, c.harm)
			}
		})
	}
}

package data_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pluralrm/data"
)

func TestTraitsFollowTheAnnotatorsWhoRated(t *testing.T) {
	load := func(people string, groupBy ...string) (*data.Set, error) {
		path := filepath.Join(t.TempDir(), "people.csv")
		if err := os.WriteFile(path, []byte(people), 0o600); err != nil {
			t.Fatal(err)
		}
		ratings := strings.NewReader("id,annotator,score\n1,a,1\n1,b,2\n1,c,3\n1,d,3\n")
		return data.Load(t.Context(), []string{"-"}, data.Options{Stdin: ratings, NoEmbeddings: true, Annotators: path, Traits: true, GroupBy: groupBy})
	}
	const people = ",annotator,age,religion\n0,c,EXPIRED,None\n1,a,31,nan\n2,b,40.0,Sikh\n3,e,22,Jain\n4,a,31,\n"
	const want = "[{age [31 40 EXPIRED ] [31 40 NaN NaN]} {religion [ Sikh None ] []}]"
	for _, groupBy := range [][]string{nil, {"age"}} {
		set, err := load(people, groupBy...)
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(set.Traits()); got != want || (len(set.Groups()) > 0) != (groupBy != nil) {
			t.Errorf("traits = %s with groups %q, want %s", got, set.Groups(), want)
		}
	}
	if set, err := load("id,annotator,age\n1,a,30\n2,a,30\n1,b,40\n2,b,40\n"); err != nil || len(set.Traits()) != 1 || set.Traits()[0].Name != "age" {
		t.Errorf("a table of ratings: %v", err)
	}
	for text, want := range map[string]string{"annotator,age\na,1\na,2\n": "keep one row", "annotator,age\nz,1\n": "lists none"} {
		if _, err := load(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

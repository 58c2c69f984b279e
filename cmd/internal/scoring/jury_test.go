package scoring

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pluralrm/annotators"
	"pluralrm/data"
	"pluralrm/internal/fault"
	"pluralrm/internal/head"
	"pluralrm/model"
)

// crowd is toy with people without camps, along an axis on which an item lies at y.
func crowd() *model.Model {
	base := toy(0, false)
	own, card := new(*head.Of(base)), base.Card()
	own.People = &head.People{Axes: 1, Placed: make([]float64, 9), Noise: 1}
	own.Blocks[head.ViewpointBlock] = head.Linear{Out: 1, In: 2, Weight: []float32{0, 1}, Bias: []float32{0}}
	card.People, card.Scale = &model.People{Axes: 1}, model.Scale{Min: 1, Max: 5}
	return model.New(card, base.Checksum(), own)
}

const juryHeader = "annotator,offset,slope,noise,axis_1,model,weight\n"

func juryOf(t testing.TB, m *model.Model, text string) (*annotators.Jury, error) {
	return annotators.LoadJury(t.Context(), m, "-", data.Options{Stdin: strings.NewReader(text)})
}

func TestEachRowGetsItsPerson(t *testing.T) {
	m := crowd()
	for _, text := range []string{
		juryHeader + "007,1,0,1,0,toy,3\n7,0,0.5,1,0,toy,0\n'=x,0,0,1,-1,toy,1\n",
		";Weight;Model;Axis 1;noise;slope;offset;Annotator;job\n1;0,25;toy;-1;1;0;0;=x;\n2;0;toy;0;1;0,5;0;7,0;\n3;0,75;toy;0;1;0;1;007;nurse\n",
		`{"annotator":7,"offset":0,"slope":0.5,"noise":1,"axis_1":0,"model":"toy","weight":false}
		{"annotator":"007","offset":1,"slope":0,"noise":1,"axis_1":0,"model":"toy","weight":3}
		{"annotator":"=x","offset":0,"slope":0,"noise":1,"axis_1":-1,"model":"toy","weight":true}`,
	} {
		s := must(New(m, Options{Jury: must(juryOf(t, m, text)), AllowUnknown: true}))
		rows := rowsOf(4, 2, 4, 2, 4, 2, 4, 2, 4, 2, 4, 2, 4, 2)
		rows.Audiences = []string{"007", "7.0", "=x", "'=x", "", "up", "'7"}
		expect(t, must(s.Score(t.Context(), rows)).Columns(), map[string]string{"mean": "5.0 6.0 2.0 2.0 4.25 4.0 4.0"})
		if got := s.Warnings(); len(got) != 1 || !strings.Contains(got[0], `unknown annotator "'7", "up":`) {
			t.Errorf("warnings: %q", got)
		}
	}
}

func TestBadJuriesAreRefused(t *testing.T) {
	const good = juryHeader + "a,0,0,1,0,toy,1\n"
	for text, want := range map[string]string{
		juryHeader:                                            "no rows",
		good + "b,0,0,1,0,other,1\n":                          `row 2 (line 3), column "model": the jury was made with another model`,
		good + "b,,,,,,1\n":                                   "the cell is empty",
		good + "a,0,0,1,0,toy,1\n":                            `"a" is in row 1 too`,
		good + ",0,0,1,0,toy,1\n":                             "the id is empty",
		good + "b,NA,0,1,0,toy,1\n":                           `"NA" is not a number`,
		good + "b,0,0,0,0,toy,1\n":                            "no noise",
		good + "b,0,0,1,0,toy,-1\n":                           `"-1" is not a weight`,
		good + "b,0,0,1,0,toy,\n":                             `"" is not a weight`,
		good + "b,0,0,1,0,toy,inf\n":                          `"inf" is not a weight`,
		juryHeader + "a,0,0,1,0,toy,0\n":                      "sum to 0",
		"annotator,offset,slope,noise,axis_1\na,0,0,1,0\n":    "made without MODEL",
		"annotator,offset,slope,noise,model\na,0,0,1,toy\n":   `no column "axis_1"`,
		"annotator,offset,slope,noise,model\na,0,0,1,other\n": "another model",
	} {
		if _, err := juryOf(t, crowd(), text); !fault.IsBad(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestFloorStaysBelowJurorsAndSides(t *testing.T) {
	m := crowd()
	extreme := must(juryOf(t, m, juryHeader+"a,-3,-1,1,-6,toy,1\nb,0,0,1,0,toy,1\n"))
	for _, c := range []struct {
		jury *annotators.Jury
		rule string
		want float64
	}{{nil, "mean", -3}, {nil, "bridging", -5}, {extreme, "mean", -22}, {extreme, "bridging", -22}} {
		opts := Options{Jury: c.jury, RewardOptions: model.RewardOptions{Rule: must(model.ParseRule(c.rule))}}
		rows := rowsOf(1, 2, 1, 2, 5, 2)
		rows.Audiences = []string{"", "a", "a"}
		floor := must(New(m, opts)).Floor()
		for _, reward := range must(must(New(m, opts)).Score(t.Context(), rows)).Rewards {
			if math.Abs(floor-c.want) > 1e-9 || reward.Value <= floor {
				t.Errorf("%+v: the floor is %v, and a reward %v", c, floor, reward)
			}
		}
	}
}

func BenchmarkLoadJury(b *testing.B) {
	text, path := []byte(juryHeader), filepath.Join(b.TempDir(), "jury.csv")
	for i := range 100_000 {
		text = fmt.Appendf(text, "p%d,%v,%[2]v,1,%[2]v,toy,1\n", i, math.Sin(float64(i)))
	}
	if err := os.WriteFile(path, text, 0o644); err != nil {
		b.Fatal(err)
	}
	for m := crowd(); b.Loop(); {
		must(annotators.LoadJury(b.Context(), m, path, data.Options{}))
	}
}

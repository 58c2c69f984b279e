package audit

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"pluralrm/bench/simulate"
	"pluralrm/data"
	"pluralrm/internal/seq"
	"pluralrm/model"
	"pluralrm/train"
)

func TestSimilarity(t *testing.T) {
	near(t, "half against all", similarity([]float64{1, 0}, []float64{0.5, 0.5}), 1-0.5579230, 1e-7)
	near(t, "the same", similarity([]float64{0.3, 0.7}, []float64{0.3, 0.7}), 1, 1e-7)
	near(t, "opposites", similarity([]float64{1, 0}, []float64{0, 1}), 0, 1e-7)
}

func TestChoiceFollowsTheBetterRating(t *testing.T) {
	options := []model.Prediction{{Mean: 1000}, {Mean: 1000 + 2*math.Log(3)}}
	near(t, "the higher's share", anyHead(t, train.Options{}).choose(options, 2)[1], 0.75, 1e-9)
	near(t, "its share where lower is better", anyHead(t, train.Options{LowerIsBetter: true}).choose(options, 2)[1], 0.25, 1e-9)
}

// surveyOf takes each question's shares by country, with NaN for a gap.
func surveyOf(questions ...map[string][]float64) *data.Set {
	var items []data.Item
	for q, countries := range questions {
		for o := range countries["a"] {
			item := data.Item{PromptID: data.IntID(int64(q)), Embedding: []float32{float32(o)}}
			for country, shares := range countries {
				item.Ratings = append(item.Ratings, data.Rating{Score: shares[o], Group: country})
			}
			items = append(items, item)
		}
	}
	return must(data.New(items))
}

func TestBaselinesMatchSciPy(t *testing.T) {
	set := surveyOf(
		map[string][]float64{"a": {0.7, 0.2, 0.1}, "b": {10, 30, 60}, "gappy": {0.5, math.NaN(), 0.5}},
		map[string][]float64{"a": {0.5, 0.5}, "b": {7, 0}},
		map[string][]float64{"a": {1}},
	)
	o := must(MeasureOpinions(t.Context(), anyHead(t, train.Options{}), set, 1e9))
	want := map[string][3]float64{"a": {0.8357419551, 0.7438223099, 0.4326155667}, "b": {0.5829197410, 0.6600603226, 0.4326155667}}
	if len(o.Countries) != 2 || o.Questions != 2 {
		t.Fatalf("got %d countries on %d questions", len(o.Countries), o.Questions)
	}
	for _, c := range o.Countries {
		near(t, c.Country+": uniform", c.Uniform.Value, want[c.Country][0], 1e-9)
		near(t, c.Country+": a hot head", c.Head.Value, want[c.Country][0], 1e-6)
		near(t, c.Country+": all countries", c.AllCountryMean.Value, want[c.Country][1], 1e-9)
		near(t, c.Country+": the others", c.OtherCountriesMean.Value, want[c.Country][2], 1e-9)
	}
	if len(o.Closest.Contenders) != 2 {
		t.Errorf("two questions settled which country is closest: %+v", o.Closest)
	}
	for _, want := range []string{"1 of 3 questions are left out", "1 of the countries' answers are left out", "1 of 4 answers sum to neither"} {
		warns(t, o.Warnings, want)
	}
}

func TestSurveyRefusesWhatIsNoShare(t *testing.T) {
	_, err := newSurvey(surveyOf(map[string][]float64{"a": {-99, 1}}), &Summary{})
	refused(t, err, "a share cannot be negative")
	_, err = newSurvey(surveyOf(map[string][]float64{"a": {0, 0}}), &Summary{})
	refused(t, err, "no question has two options")
}

// A country that is asked easy questions, beside distant countries, is no closer for that.
func TestEdgesIgnoreWhoWasAskedWhat(t *testing.T) {
	effects, random := map[string]float64{"a": 0, "b": 0.05, "c": 0.03, "d": -0.2}, rand.New(rand.NewPCG(1, 1))
	var questions []map[string][]float64
	for q := range 60 {
		questions = append(questions, map[string][]float64{"a": {1, 1}, "b": {1, 1}})
		if q%2 == 0 {
			questions[q] = map[string][]float64{"a": {1, 1}, "c": {1, 1}, "d": {1, 1}}
		}
	}
	s := must(newSurvey(surveyOf(questions...), &Summary{}))
	values := make([]float64, len(s.cells))
	for q, cells := range s.byQuestion {
		ease := 0.1*random.Float64() + 0.3*float64(1-q%2)
		for _, i := range cells {
			values[i] = ease + effects[s.countries[s.cells[i].country]]
		}
	}
	edges := s.edges(values)
	if got := fmt.Sprint(seq.Pick(s.countries, s.ranked(edges, nil)), s.contenders(edges)); got != "[b c a d] [b]" {
		t.Errorf("order and contenders: %s", got)
	}
	near(t, "b's lead over c", s.countryMean(1, edges, "").Value-s.countryMean(2, edges, "").Value, 0.02, 1e-6)
}

func TestTemperatureMatchesTheCountriesEntropy(t *testing.T) {
	s := must(newSurvey(surveyOf(map[string][]float64{"a": {0.2, 0.8}, "b": {0.8, 0.2}}), &Summary{}))
	head := anyHead(t, train.Options{})
	got := s.matchEntropy(1, func(temperature float64) [][]float64 {
		return [][]float64{head.choose([]model.Prediction{{Mean: 0}, {Mean: 3}}, temperature)}
	})
	near(t, "the temperature", got, 3/math.Log(4), 0.005)
}

func TestEachGroupsHeadIsClosestToItsCountry(t *testing.T) {
	rated, fresh := simulate.Cultures(simulate.Config{Items: 800}, simulate.Society{Groups: 4, Residual: 1}).Cut(400)
	head := fitHead(t, rated, train.Options{})
	o := must(MeasureOpinions(t.Context(), head, must(fresh.Survey(1, 1).Set()), 0))
	for _, h := range o.Heads {
		if h.Closest != h.Group || h.OwnRank != 1 || len(h.Similarity) != 4 {
			t.Errorf("got %+v", h)
		}
	}
	if len(o.Heads) != 4 || !(o.Overall.OwnOverHead.Low > 0) || !(o.Overall.OverUniform.Low > 0) || len(o.Warnings) > 0 {
		t.Errorf("got %d heads, %+v and warnings %q", len(o.Heads), o.Overall, o.Warnings)
	}

	survey := must(rated.Survey(1, 1).Set())
	if crossValidated := must(MeasureOpinions(t.Context(), head, survey, 0)); len(crossValidated.Warnings) > 0 {
		t.Errorf("got the warnings %q", crossValidated.Warnings)
	}
	seen := must(MeasureOpinions(t.Context(), fitHead(t, rated, train.Options{ValidationShare: new(0.3), Epochs: 20}), survey, 0))
	warns(t, seen.Warnings, "questions are left out: the model was trained on them")
	if last := seen.Sections[len(seen.Sections)-1]; !slices.Equal(last.Sentences, seen.Warnings) || len(seen.Figures()) != len(o.Sections) {
		t.Errorf("the warnings are not the last section: %+v", last)
	}
}

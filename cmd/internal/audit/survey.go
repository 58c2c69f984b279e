package audit

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"pluralrm/annotators/agreement"
	"pluralrm/data"
	"pluralrm/data/overlap"
	"pluralrm/internal/fault"
	"pluralrm/internal/head"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/internal/warning"
	"pluralrm/model"
)

// A survey holds the countries' answers to questions. Few countries answer all.
type survey struct {
	countries []string
	options   [][]int // the items of each question
	cells     []surveyCell
	// The indices of each question's and of each country's cells.
	byQuestion, byCountry [][]int
}

// A surveyCell is one country's answer to one question.
type surveyCell struct {
	question, country int
	shares            []float64
}

// heldOutQuestions returns a set without the questions that m was trained on and
// has no cross-validated prediction for, and the folds of the items that are left.
func heldOutQuestions(ctx context.Context, m *model.Model, set *data.Set, notes *Summary) (*data.Set, []int8, error) {
	found, err := overlap.Find(ctx, head.Of(m), set)
	if err != nil || found.LeftOut() == 0 || !set.HasPrompts() { // newSurvey asks for those
		return set, found.Folds, err
	}
	all := stats.Members(agreement.Prompts(set))
	kept := slices.DeleteFunc(slices.Clone(all), func(items []int) bool { return slices.Contains(seq.Pick(found.Folds, items), head.NoFold) })
	if len(kept) == 0 {
		return nil, nil, fault.Badf("the model was trained on these questions and has no cross-validated prediction for them, so it would recall their shares: " +
			"give it other questions (pluralrm split sets some aside), or train it again with the default folds")
	}
	notes.Add(warning.TrainedOn, "%d of %d questions are left out: the model was trained on them and has no cross-validated prediction for them", len(all)-len(kept), len(all))
	rows := slices.Concat(kept...)
	return set.Subset(rows), seq.Pick(found.Folds, rows), nil
}

func newSurvey(set *data.Set, notes *Summary) (*survey, error) {
	if !set.HasPrompts() {
		return nil, fault.Badf("there is no prompt_id or prompt column to say which options belong to one question; name one with --column prompt_id=COLUMN")
	}
	// Several scores by one group are its people's choices, whose mean is its share.
	shares := make([]map[int]float64, set.Len())
	var err error
	agreement.EachCell(set, func(i, country int, m stats.Moments) {
		if shares[i] == nil {
			shares[i] = map[int]float64{}
		}
		if shares[i][country] = m.Mean; m.Mean < 0 && err == nil {
			err = fault.Badf("item %q gives %s the score %g, but a share cannot be negative; if it stands for no answer, list it in --missing", set.ID(i), set.Groups()[country], m.Mean)
		}
	})
	if err != nil {
		return nil, err
	}
	questions := stats.Members(agreement.Prompts(set))

	s := &survey{countries: set.Groups(), byCountry: make([][]int, len(set.Groups()))}
	var partial, rescaled, unlikeShares int
	for _, items := range slices.DeleteFunc(slices.Clone(questions), func(items []int) bool { return len(items) < 2 }) {
		var cells []int
		for country := range s.countries {
			var answer []float64
			for _, i := range items {
				if share, ok := shares[i][country]; ok {
					answer = append(answer, share)
				}
			}
			sum := floats.Sum(answer)
			if len(answer) < len(items) || sum == 0 {
				partial += one(answer != nil)
				continue
			}
			if math.Abs(sum-1) > 0.05 && math.Abs(sum-100) > 5 {
				counts := !slices.ContainsFunc(answer, func(v float64) bool { return v != math.Round(v) })
				rescaled, unlikeShares = rescaled+1, unlikeShares+one(!counts && (sum > 1 && sum < 50 || sum > 100))
			}
			cells, s.byCountry[country] = append(cells, len(s.cells)), append(s.byCountry[country], len(s.cells))
			s.cells = append(s.cells, surveyCell{len(s.options), country, normalised(answer)})
		}
		if cells != nil {
			s.options, s.byQuestion = append(s.options, items), append(s.byQuestion, cells)
		}
	}

	if len(s.cells) == 0 {
		return nil, fault.Badf("no question has two options or more and a country's share of each: " +
			"give each option a row, with its question's prompt_id, the shares in scores and the countries in groups")
	}
	if 2*unlikeShares > len(s.cells) {
		return nil, fault.Badf("%d of %d answers are neither shares, percentages nor counts, and look like ratings: "+
			"give each country's share of each option, with --column scores=COLUMN", unlikeShares, len(s.cells))
	}
	if left := len(questions) - len(s.options); left > 0 {
		notes.Add(warning.ItemsLeftOut, "%d of %d questions are left out: they have one option, or no country's whole answer", left, len(questions))
	}
	if partial > 0 {
		notes.Add(warning.AnswersLeftOut, "%d of the countries' answers are left out: they lack an option or are all zero; write 0 for an option that nobody chose", partial)
	}
	if rescaled > 0 {
		notes.Add(warning.AnswersRescaled, "%d of %d answers sum to neither 1 nor 100, as counts do and answers without a dropped option; each was divided by its sum", rescaled, len(s.cells))
	}
	return s, nil
}

// normalised scales shares to sum to one. It returns nil if they are all zero.
func normalised(shares []float64) []float64 {
	sum := floats.Sum(shares)
	if sum == 0 {
		return nil
	}
	floats.Scale(1/sum, shares)
	return shares
}

package audit

import (
	"cmp"
	"slices"

	"pluralrm/internal/fault"
	"pluralrm/internal/seq"
	"pluralrm/internal/stats"
	"pluralrm/internal/warning"
	"pluralrm/model"
)

// QuestionnaireColumns are the columns that Answer reads, where there are such.
var QuestionnaireColumns = []string{"culture", "question", "option"}

// A form is one wording of the questionnaire.
type form [questions][options]model.Prediction

// Answer has a model fill in the questionnaire: the expected option under a
// softmax of its rewards. With a culture column, the head answers each culture's
// own rows; otherwise each group's head answers the same rows. A temperature of
// zero stands for the deviation of the training ratings.
func Answer(head Head, items Items, temperature float64) (Answers, error) {
	m := head.Model
	a := Answers{model: m.Checksum(), temperature: cmp.Or(temperature, unit(m))}
	if a.warnings = items.warnings(); items.trained > 0 {
		return a, fault.Badf("the model was trained on %d of the questionnaire's %d rows, so it would recall what it was taught to answer: train it without them", items.trained, len(items.Rows))
	}
	answer := func(culture string, h Head, f *form) {
		for q, choices := range f {
			mean := 0.0
			for o, share := range h.choose(choices[:], a.temperature) {
				mean += float64(o+1) * share
			}
			a.of(culture)[q] = mean
		}
	}

	wordings := stats.Members(stats.Clusters(len(items.Rows), func(i int) string { return items.Rows[i].Labels["culture"] }))
	for _, wording := range wordings {
		rows := seq.Pick(items.Rows, wording)
		culture := rows[0].Labels["culture"]
		if culture == "" && len(wordings) > 1 {
			return a, rows[0].bad("culture", "the culture is empty; fill it in")
		}
		f, err := newForm(Items{Rows: rows})
		if err != nil {
			return a, err
		}
		if len(wordings) > 1 {
			answer(culture, head, f)
			continue
		}
		if len(m.Groups()) < 2 || head.Name != pooledHead {
			return a, fault.Badf("%s gives one set of answers, but the test ranks cultures: use all the heads of a model with groups, "+
				"or give each culture its own rows and name them with --column culture=COLUMN", head.Name)
		}
		for _, h := range groupHeads(m) {
			answer(h.Name, h, f)
		}
		circular, err := circularity(m)
		if err != nil {
			return a, err
		}
		a.warnings.Extend(GroupWarnings(m), circular)
	}
	return a, nil
}

// newForm places items by their columns question and option. Without the first,
// prompt ids number the questions. Without the second, a question's options stand in order.
func newForm(items Items) (*form, error) {
	rows := items.Rows
	hasQuestions, hasOptions := items.column("question") != "", items.column("option") != ""
	f, filled := &form{}, [questions][options]bool{}
	for i := range rows {
		it := &rows[i]
		number := it.PromptID.Key()
		if hasQuestions {
			number = it.Labels["question"]
		}
		q, ok := ordinal(number, questions)
		if !ok {
			return nil, it.bad("question", "%q is not a number from 1 to %d; number the questions as the survey does, and name that column with --column question=COLUMN", Excerpt(number), questions)
		}
		o := 1 + slices.Index(filled[q-1][:], false)
		if hasOptions {
			if o, ok = ordinal(it.Labels["option"], options); !ok {
				return nil, it.bad("option", "%q is not a number from 1 to %d; name the column of numbers with --column option=COLUMN", Excerpt(it.Labels["option"]), options)
			}
		}
		if o == 0 || filled[q-1][o-1] {
			return nil, it.bad("question", "question %d has an option twice, or more than %d; if the rows are for several cultures, name them with --column culture=COLUMN", q, options)
		}
		f[q-1][o-1], filled[q-1][o-1] = it.Prediction, true
	}
	for q := range f {
		if o := slices.Index(filled[q][:], false); o >= 0 {
			whose := cmp.Or(rows[0].Labels["culture"], "the questionnaire")
			return nil, fault.Badf("%s: %s lacks option %d of question %d; give each of the %d questions %d rows", rows[0].File, whose, o+1, q+1, questions, options)
		}
	}
	return f, nil
}

// circularity refuses group heads that were built from what they are tested against, and names any other features.
func circularity(m *model.Model) (warnings warning.List, err error) {
	features := m.Card().Recipe.GroupFeatures
	same := slices.DeleteFunc(slices.Clone(features), func(feature string) bool {
		return !slices.ContainsFunc(dimensions, func(d dimension) bool {
			return slices.ContainsFunc(d.names(), func(name string) bool { return letters(name) == letters(feature) })
		})
	})
	switch {
	case len(same) > 0:
		return warnings, fault.Badf("the group heads were trained on these very dimensions (%s), so agreement with the reference would be circular: "+
			"audit a model trained without --group-features", List(same, 6))
	case len(features) > 0:
		warnings.Add(warning.CircularAudit, "the group heads were trained on group features (%s): if those derive from Hofstede's dimensions, agreement with the reference is circular", List(features, 6))
	}
	return warnings, nil
}

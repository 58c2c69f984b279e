package elicit

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"pluralrm/cmd/internal/audit"
	"pluralrm/cmd/internal/describe"
	"pluralrm/internal/table"
)

func (r *Result) describe(people int, opts Options) (sections []describe.Section) {
	source := "assumed, since DATA has too few ratings with an annotator and a known group"
	if r.SpreadAnnotators > 0 {
		source = fmt.Sprintf("measured on %d annotators in DATA", r.SpreadAnnotators)
	}
	if opts.Leniency != nil && opts.Taste != nil {
		source = "as given"
	} else if opts.Leniency != nil || opts.Taste != nil {
		source = "one as given and the other " + source
	}
	spread := fmt.Sprintf("People differ from their group by a leniency of %g and a taste of %g, %s.", r.Spread.Leniency, r.Spread.Taste, source)
	if r.Answers > 0 {
		sections = append(sections, r.describePosterior(people), r.describeDoubt(spread))
	}
	ask := r.describeQuestions()
	if r.Answers == 0 {
		ask.Sentences = append(ask.Sentences, spread)
	}
	return append(sections, ask)
}

// byValue returns the names with the greatest value first.
func byValue(values map[string]float64) []string {
	return slices.SortedFunc(maps.Keys(values), func(a, b string) int { return cmp.Or(cmp.Compare(values[b], values[a]), cmp.Compare(a, b)) })
}

func (r *Result) describePosterior(people int) describe.Section {
	s := describe.Section{Title: "Which group the answers resemble", Sentences: []string{"--mix " + table.ShellWord(r.Mix)}, Header: []string{"group", "posterior"}}
	if people > 1 {
		s.Sentences = append(s.Sentences, fmt.Sprintf("The %d people who answered are taken to be of one group.", people))
	}
	for place, name := range byValue(r.Posterior) {
		if place < 5 || r.Posterior[name] >= 0.01 {
			s.Rows = append(s.Rows, []string{name, fmt.Sprintf("%.3f", r.Posterior[name])})
		}
	}
	return s
}

func (r *Result) describeDoubt(spread string) describe.Section {
	plausible := fmt.Sprintf("It takes %d groups to hold 95%% of the posterior: %s.", len(r.Plausible), audit.List(r.Plausible, 8))
	if len(r.Plausible) == 1 {
		plausible = fmt.Sprintf("Among the model's groups, %s alone holds 95%% of the posterior.", r.Plausible[0])
	}
	return describe.Section{Title: "What is still uncertain", Sentences: []string{
		fmt.Sprintf("After %s, %.2f of %.2f bits are left to learn.", describe.Count(r.Answers, "answer"), r.Bits, r.PriorBits),
		plausible,
		fmt.Sprintf("Of the nearest group's own people, %.0f%% would answer as far from it.", 100*r.Fit.Value),
		spread,
		"To resemble a group is not to belong to it, and a group that the model lacks cannot be found.",
	}}
}

// littleInformation is the share of what is unknown below which asking is hardly worth it.
const littleInformation = 0.1

func (r *Result) describeQuestions() describe.Section {
	s := describe.Section{Title: "What to ask next"}
	if len(r.Questions) == 0 {
		s.Sentences = []string{"There is nothing to ask: no question was wanted, or every item is answered or unlike the model's training data."}
		return s
	}
	s.Sentences = []string{"Bits are the information expected of the answers down to that row; right is the chance of then naming the right group."}
	if last := r.Questions[len(r.Questions)-1]; last.Bits < littleInformation*r.Bits {
		s.Sentences = append(s.Sentences, "Even these questions would say little: the groups that remain rate these items much alike.")
	}
	s.Header = []string{"id", "bits", "at random", "right", "at random", "highest", "lowest", "text"}
	hasText := false
	for _, q := range r.Questions {
		order := byValue(q.Means)
		mean := func(name string) string { return fmt.Sprintf("%s %.3g", name, q.Means[name]) }
		text := audit.Excerpt(cmp.Or(q.Response, q.Prompt))
		s.Rows, hasText = append(s.Rows, []string{
			q.ID, fmt.Sprintf("%.2f", q.Bits), fmt.Sprintf("%.2f", q.Random.Bits),
			fmt.Sprintf("%.0f%%", 100*q.Right), fmt.Sprintf("%.0f%%", 100*q.Random.Right),
			mean(order[0]), mean(order[len(order)-1]), text,
		}), hasText || text != ""
	}
	if !hasText {
		s.Header[len(s.Header)-1] = ""
	}
	return s
}

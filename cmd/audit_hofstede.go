package cmd

import (
	"strings"

	"github.com/spf13/cobra"

	"pluralrm/cmd/internal/audit"
	"pluralrm/internal/fault"
)

type hofstedeFlags struct {
	auditFlags
	answers, reference, run string
	match                   []string
}

func newHofstedeCommand() *cobra.Command {
	var f hofstedeFlags
	c := &cobra.Command{
		Use:   "hofstede {MODEL DATA... | --answers FILE} --reference FILE",
		Short: "Test whether answers order cultures as Hofstede's dimensions do",
		Long: `The Cultural Alignment Test turns mean answers to the 24 questions of the Values
Survey Module 2013 into six indices, and compares the order of the cultures on
each with a reference, by Kendall's tau-b.

DATA has a row for each of the five options of each question, numbered in the
columns question and option. Each group's head answers it. With a column culture,
as for translations, the pooled head answers each culture's rows instead.`,
		Example: `  pluralrm audit hofstede model.safetensors vsm.arrow --reference countries.csv
  pluralrm audit hofstede model.safetensors vsm.arrow --column culture=language --reference countries.csv --match 'en=U.S.A.,ja=Japan,de=Germany'
  pluralrm audit hofstede --answers answers.csv --reference countries.csv --json | jq .tau`,
		Args: f.check,
		RunE: f.audit,
	}
	flags := c.Flags()
	flags.StringVar(&f.reference, "reference", "", "a `FILE` with a row for each culture and the columns PDI, IDV, MAS, UAI, LTO and IVR")
	flags.StringArrayVar(&f.match, "match", nil, "give the reference's names for cultures: `PAIRS` such as 'US=U.S.A.,KR=Korea South'")
	flags.StringVar(&f.answers, "answers", "", "test the answers in a `FILE` of culture, question, mean, instead of a model's")
	flags.StringVar(&f.run, "run", "", "test only the answers whose column run holds this `NAME` (default: each run in turn)")
	f.registerTemperature(c, "the standard deviation of the training ratings")
	f.register(c)
	hideRatingFlags(c)
	for _, name := range []string{"temperature", "group", "mix", "adapter", "group-features", "column", "embeddings", "split"} {
		c.MarkFlagsMutuallyExclusive("answers", name)
	}
	return c
}

func (f *hofstedeFlags) check(c *cobra.Command, args []string) error {
	switch {
	case f.reference == "":
		return fault.Badf("hofstede needs the cultures' surveyed values: add --reference FILE, with the columns culture, PDI, IDV, MAS, UAI, LTO and IVR")
	case f.answers != "" && len(args) > 0:
		return fault.Badf("give a model and a questionnaire, or --answers, not both")
	case f.answers != "":
		return nil
	case f.run != "":
		return fault.Badf("--run picks rows of --answers, so give that too")
	}
	return needs(2, "a model and a questionnaire, or --answers FILE", "model.safetensors vsm.arrow --reference countries.csv")(c, args)
}

func (f *hofstedeFlags) audit(c *cobra.Command, args []string) error {
	renamed := map[string]string{}
	for _, list := range f.match {
		for _, pair := range splitPairs(list, false) {
			from, to, _ := strings.Cut(pair, "=")
			if from, to = strings.TrimSpace(from), strings.TrimSpace(to); from == "" || to == "" || renamed[from] != "" {
				return fault.Badf("--match %q: write CULTURE=NAME, once for a culture, as in --match US=U.S.A.", pair)
			}
			renamed[from] = to
		}
	}
	reference, err := audit.ReadReference(c.Context(), f.reference, renamed)
	if err != nil {
		return err
	}
	runs, err := f.runs(c, args)
	if err != nil {
		return err
	}
	result, err := audit.MeasureHofstede(runs, reference)
	if err != nil {
		return err
	}
	return f.print(c, result, &result.Summary)
}

func (f *hofstedeFlags) runs(c *cobra.Command, args []string) ([]audit.Answers, error) {
	if f.answers != "" {
		return audit.ReadAnswers(c.Context(), f.answers, f.run)
	}
	head, items, err := f.read(c, args, audit.QuestionnaireColumns)
	if err != nil {
		return nil, err
	}
	answers, err := audit.Answer(head, items, f.temperature)
	return []audit.Answers{answers}, err
}
